//! The spellings of single values in a contract file.

use std::{fmt, num::NonZeroU32, time::Duration};

use serde::{Deserialize, Deserializer, de};

const LONGEST: Duration = Duration::from_hours(366 * 24);
const EXPECTED: &str = r#"a duration of at most a year, as in "200ms", "5m" or "1h 30m""#;

/// A duration, written with its unit.
#[derive(Clone, Copy)]
pub struct Period(pub Duration);

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |text: &str| {
            // A capital M would mean months, and is far more likely to be meant as minutes.
            let time = humantime::parse_duration(text).ok().filter(|_| !text.contains('M'))?;
            (time <= LONGEST && time.subsec_nanos() % 1_000_000 == 0).then_some(Self(time))
        };
        deserializer.deserialize_any(Spelled { expected: EXPECTED, parse })
    }
}

/// Parses a string or an integer. Refusing it in a visitor gives an array's item its own line.
pub struct Spelled<T> {
    pub expected: &'static str,
    pub parse: fn(&str) -> Option<T>,
}

impl<T> de::Visitor<'_> for Spelled<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.expected)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        (self.parse)(text).ok_or_else(|| E::custom(format!("expected {}", self.expected)))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Ok(Period::deserialize(deserializer)?.0)
}

pub fn optional_duration<'de, D: Deserializer<'de>>(d: D) -> Result<Option<Duration>, D::Error> {
    duration(d).map(Some)
}

pub fn durations<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Duration>, D::Error> {
    Ok(Vec::<Period>::deserialize(deserializer)?.into_iter().map(|period| period.0).collect())
}

pub fn at_least_one<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
    Ok(Some(NonZeroU32::deserialize(deserializer)?.get()))
}

/// Letters, digits, `-` and `_`: safe in a header, a URL and a JSON string.
pub fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}
