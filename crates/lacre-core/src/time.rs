use std::{
    borrow::Cow,
    fmt,
    ops::{Add, Sub},
    str::FromStr,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use utoipa::ToSchema;

/// A moment in UTC, to the millisecond, between the years 1970 and 9999.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, ToSchema)]
#[schema(value_type = String, format = DateTime, example = "2026-11-11T18:30:00.000Z")]
pub struct Timestamp(i64);

#[derive(Debug, thiserror::Error)]
#[error("expected an RFC 3339 time from 1970 onward, such as 2026-11-11T18:30:00.000Z")]
pub struct InvalidTime;

impl Timestamp {
    pub const MIN: Self = Self(0);
    /// The last moment that can be printed with any offset.
    pub const MAX: Self = Self(253_402_207_200_000);

    /// Saturates outside the supported years.
    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(Self::MIN.0, Self::MAX.0))
    }

    pub fn millis(self) -> i64 {
        self.0
    }

    pub fn seconds(self) -> i64 {
        self.0 / 1000
    }

    /// Zero when `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.0 - earlier.0).unwrap_or(0))
    }

    /// The start of the period, counted from 1970, that holds this moment.
    pub fn floor(self, period: Duration) -> Self {
        Self(self.0 - self.0 % whole_millis(period).max(1))
    }
}

fn whole_millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_add(whole_millis(duration)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self::from_millis(self.0 - whole_millis(duration))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self::MIN + time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    }
}

impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        Self::UNIX_EPOCH + time.since(Timestamp::MIN)
    }
}

impl From<Timestamp> for jiff::Timestamp {
    fn from(time: Timestamp) -> Self {
        Self::from_millisecond(time.0).expect("a Timestamp is within jiff's range")
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", jiff::Timestamp::from(*self))
    }
}

impl FromStr for Timestamp {
    type Err = InvalidTime;

    fn from_str(text: &str) -> Result<Self, InvalidTime> {
        let millis = text.parse::<jiff::Timestamp>().map_err(|_| InvalidTime)?.as_millisecond();
        (Self::MIN.0..=Self::MAX.0).contains(&millis).then_some(Self(millis)).ok_or(InvalidTime)
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Cow::<str>::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_offset_is_read_and_printed_as_utc_with_milliseconds() {
        let time: Timestamp = "2026-11-11T15:30:00-03:00".parse().unwrap();
        assert_eq!(time.to_string(), "2026-11-11T18:30:00.000Z");
        assert_eq!(time.seconds(), 1_794_421_800);
    }

    #[test]
    fn a_time_without_an_offset_or_before_1970_is_refused() {
        assert!("2026-11-11T18:30:00".parse::<Timestamp>().is_err());
        assert!("1969-12-31T23:59:59Z".parse::<Timestamp>().is_err());
    }

    #[test]
    fn arithmetic_saturates_at_times_that_still_print() {
        assert_eq!((Timestamp::MIN + Duration::MAX).to_string(), "9999-12-30T22:00:00.000Z");
        assert_eq!(Timestamp::MAX - Duration::MAX, Timestamp::MIN);
    }
}
