//! Shades of the platform's colour that stay readable, by WCAG 2's measure of contrast.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Color([u8; 3]);

const WHITE: Color = Color([0xff; 3]);
const BLACK: Color = Color([0; 3]);
/// No background of the stylesheet's is darker in light mode, nor lighter in dark mode.
const DARKEST_LIGHT: Color = Color([0xea; 3]);
const LIGHTEST_DARK: Color = Color([0x30; 3]);
const READABLE: f64 = 4.5;

impl Color {
    pub fn from_hex(digits: &str) -> Option<Self> {
        let [_, rgb @ ..] = u32::from_str_radix(digits, 16).ok()?.to_be_bytes();
        (digits.len() == 6).then_some(Self(rgb))
    }

    fn luminance(self) -> f64 {
        let [red, green, blue] = self.0.map(|channel| match f64::from(channel) / 255.0 {
            low @ ..=0.04045 => low / 12.92,
            high => ((high + 0.055) / 1.055).powf(2.4),
        });
        0.2126 * red + 0.7152 * green + 0.0722 * blue
    }

    fn contrast(self, other: Self) -> f64 {
        let ratio = (self.luminance() + 0.05) / (other.luminance() + 0.05);
        ratio.max(ratio.recip())
    }

    /// The nearest shade, on the way to `extreme`, that can be read on `background`.
    fn readable_on(self, background: Self, extreme: Self) -> Self {
        let mut shades = (0..=50).map(|step| {
            let mix = |own, other| (u16::from(own) * (50 - step) + u16::from(other) * step) / 50;
            Self(std::array::from_fn(|channel| mix(self.0[channel], extreme.0[channel]) as u8))
        });
        shades.find(|shade| shade.contrast(background) >= READABLE).unwrap_or(extreme)
    }

    /// For text on this colour.
    fn ink(self) -> Self {
        if self.contrast(WHITE) >= READABLE { WHITE } else { BLACK }
    }

    pub fn stylesheet(self) -> String {
        format!(
            ":root {{ --brand: {self}; --on-brand: {}; --link: light-dark({}, {}); }}\n",
            self.ink(),
            self.readable_on(DARKEST_LIGHT, BLACK),
            self.readable_on(LIGHTEST_DARK, WHITE),
        )
    }
}

impl fmt::Display for Color {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [red, green, blue] = self.0;
        write!(f, "#{red:02x}{green:02x}{blue:02x}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contrast_is_measured_as_wcag_does() {
        assert!((BLACK.contrast(WHITE) - 21.0).abs() < 1e-9);
        assert!((Color([0x76; 3]).contrast(WHITE) - 4.54).abs() < 0.01);
    }

    #[test]
    fn every_colour_gives_readable_buttons_and_links() {
        for rgb in (0..1 << 24).step_by(4099) {
            let color = Color::from_hex(&format!("{rgb:06x}")).unwrap();
            assert!(color.ink().contrast(color) >= READABLE, "{color}");
            for (background, extreme) in [(DARKEST_LIGHT, BLACK), (LIGHTEST_DARK, WHITE)] {
                assert!(color.readable_on(background, extreme).contrast(background) >= READABLE);
            }
        }
    }
}
