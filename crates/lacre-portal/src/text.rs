//! Words in the reader's language, and the spelling of numbers and times.

use std::{borrow::Cow, collections::HashMap, fmt, time::Duration};

use fluent_templates::{Loader, fluent_bundle::FluentValue, langid, static_loader};
use lacre_core::Locale;

static_loader! {
    static TEXTS = {
        locales: "./locales",
        fallback_language: "en",
        // Isolation marks would be copied along with an id or an address.
        customise: |bundle| bundle.set_use_isolating(false),
    };
}

/// A message and its arguments. It is plain text, which a template escapes like any other.
pub struct Phrase {
    locale: Locale,
    key: String,
    arguments: HashMap<Cow<'static, str>, FluentValue<'static>>,
}

impl Phrase {
    pub fn new(locale: Locale, key: impl Into<String>) -> Self {
        Self { locale, key: key.into(), arguments: HashMap::new() }
    }

    pub fn with(mut self, name: &'static str, value: impl fmt::Display) -> Self {
        self.arguments.insert(name.into(), value.to_string().into());
        self
    }

    /// Sets `$count`, which chooses the plural form.
    pub fn count(mut self, count: impl fmt::Display) -> Self {
        let count = FluentValue::try_number(&count.to_string()).into_owned();
        self.arguments.insert("count".into(), count);
        self
    }

    /// None when there is no such message.
    pub fn text(&self) -> Option<String> {
        let language = match self.locale {
            Locale::En => langid!("en"),
            Locale::Es => langid!("es"),
        };
        TEXTS.try_lookup_with_args(&language, &self.key, &self.arguments)
    }
}

impl fmt::Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.text() {
            Some(text) => f.write_str(&text),
            None => write!(f, "[missing text: {}]", self.key),
        }
    }
}

/// The first language of an `Accept-Language` header that the portal speaks.
pub fn preferred_locale(header: &str) -> Option<Locale> {
    header.split(',').find_map(|range| range.trim().split(['-', ';']).next()?.parse().ok())
}

/// In units that read the same in both languages, and at most `units` of them: `27 h 36 min`.
pub fn spell(duration: Duration, units: usize) -> String {
    let mut rest = duration.as_millis();
    let in_days = duration > Duration::from_hours(48);
    let sizes = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "min"), (1000, "s"), (1, "ms")];
    let parts = sizes.into_iter().skip(usize::from(!in_days)).filter_map(|(size, unit)| {
        let whole = rest / size;
        rest %= size;
        (whole > 0).then(|| format!("{whole}\u{a0}{unit}"))
    });
    let spelled = parts.take(units).collect::<Vec<_>>().join(" ");
    if spelled.is_empty() { "0\u{a0}s".into() } else { spelled }
}

pub fn group_thousands(locale: Locale, digits: &str) -> String {
    let mut grouped = String::new();
    for (index, digit) in digits.char_indices() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            grouped.push(if locale == Locale::En { ',' } else { '\u{202f}' });
        }
        grouped.push(digit);
    }
    grouped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_use_days_only_past_two_of_them() {
        let spelled = |minutes| spell(Duration::from_mins(minutes), 3).replace('\u{a0}', " ");
        assert_eq!([spelled(0), spelled(1656), spelled(7200)], ["0 s", "27 h 36 min", "5 d"]);
    }

    #[test]
    fn the_first_known_language_is_preferred() {
        assert_eq!(preferred_locale("fr-CH, es-419;q=0.9, en;q=0.8"), Some(Locale::Es));
        assert_eq!(preferred_locale("de, *"), None);
    }
}
