//! The spellings of single values in a contract file.

use std::{num::NonZeroU32, time::Duration};

use serde::{Deserialize, Deserializer, de};

const LONGEST: Duration = Duration::from_hours(366 * 24);
const EXPECTED: &str = r#"expected a duration of at most a year, as in "200ms", "5m" or "1h 30m""#;

/// A duration, written with its unit.
#[derive(Clone, Copy)]
pub struct Period(pub Duration);

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        // A capital M would mean months, and is far more likely to be meant as minutes.
        let text = value.as_str().filter(|text| !text.contains('M'));
        let duration = text.and_then(|text| humantime::parse_duration(text).ok());
        let valid =
            duration.filter(|time| *time <= LONGEST && time.subsec_nanos() % 1_000_000 == 0);
        valid.map(Self).ok_or_else(|| de::Error::custom(EXPECTED))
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
