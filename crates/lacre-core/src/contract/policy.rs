//! The sections of a contract that the rules read.

use std::{fmt, ops::RangeInclusive, time::Duration};

use serde::{Deserialize, Deserializer, Serialize, de};

use super::value::{Spelled, at_least_one, duration, durations, optional_duration};

const LONGEST_TIMEOUT: Duration = Duration::from_mins(5);
const MOST_JITTER_PERCENT: u8 = 10;

/// HTTP statuses, written as `[429, "5xx", "301-308"]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct StatusSet(Vec<StatusRange>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct StatusRange(RangeInclusive<u16>);

impl StatusSet {
    pub fn contains(&self, status: u16) -> bool {
        self.0.iter().any(|range| range.0.contains(&status))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn successful() -> Self {
        Self(vec![StatusRange(200..=299)])
    }
}

/// As in `5xx, 429`.
impl fmt::Display for StatusSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, StatusRange(range)) in self.0.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { ", " })?;
            match (*range.start(), *range.end()) {
                (first, last) if first == last => write!(f, "{first}"),
                (first, last) if first % 100 == 0 && last == first + 99 => {
                    write!(f, "{}xx", first / 100)
                }
                (first, last) => write!(f, "{first}-{last}"),
            }?;
        }
        Ok(())
    }
}

impl<'de> Deserialize<'de> for StatusRange {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            match (first.replace("xx", "00").parse(), last.replace("xx", "99").parse()) {
                (Ok(first @ 200..), Ok(last @ ..600)) if first <= last => Some(Self(first..=last)),
                _ => None,
            }
        };
        let expected = r#"a status from 200 to 599, as in 429, "5xx" or "500-504""#;
        deserializer.deserialize_any(Spelled { expected, parse })
    }
}

/// When an attempt succeeds, and when and how often a failed one is repeated.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeliveryPolicy {
    #[serde(default = "default_timeout", deserialize_with = "timeout")]
    pub timeout: Duration,
    /// The least time from the end of each attempt to the start of the next.
    #[serde(deserialize_with = "durations")]
    pub retry_delays: Vec<Duration>,
    #[serde(default = "StatusSet::successful")]
    pub success: StatusSet,
    /// The failing statuses that are retried; `None` means all. No answer is always retried.
    pub retry: Option<StatusSet>,
    /// Exceptions to `retry`.
    #[serde(default)]
    pub never_retry: StatusSet,
    /// Up to this share of each delay is added to it at random.
    #[serde(default, deserialize_with = "jitter_percent")]
    pub jitter_percent: u8,
    /// Whether a receiver's `Retry-After` can lengthen a delay.
    #[serde(default)]
    pub retry_after: bool,
    /// Whether waiting retries get an extra attempt once the receiver is back from an outage.
    #[serde(default)]
    pub catch_up: bool,
}

fn default_timeout() -> Duration {
    Duration::from_secs(10)
}

fn timeout<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let timeout = duration(deserializer)?;
    let valid = !timeout.is_zero() && timeout <= LONGEST_TIMEOUT;
    valid.then_some(timeout).ok_or_else(|| de::Error::custom("a timeout is from 1ms to 5m"))
}

fn jitter_percent<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
    let percent = u8::try_from(i64::deserialize(deserializer)?).ok();
    let percent = percent.filter(|percent| *percent <= MOST_JITTER_PERCENT);
    percent.ok_or_else(|| de::Error::custom("jitter is from 0 to 10 percent"))
}

impl DeliveryPolicy {
    pub fn is_success(&self, status: u16) -> bool {
        self.success.contains(status)
    }

    /// Whether an answer with this status is a failure that is tried again.
    pub fn retries(&self, status: u16) -> bool {
        // A status that HTTP does not have counts as a server error (RFC 9110, 15).
        let status = if status > 599 { 500 } else { status };
        !self.is_success(status)
            && !self.never_retry.contains(status)
            && self.retry.as_ref().is_none_or(|retried| retried.contains(status))
    }

    /// The sum of the retry delays.
    pub fn schedule_length(&self) -> Duration {
        self.retry_delays.iter().sum()
    }
}

/// What an earlier secret does during its window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RotationMode {
    /// It signs the deliveries that were pending when it was replaced.
    #[default]
    Pin,
    /// It signs every request, beside the current secret.
    Overlap,
}

/// The order of several signatures in one request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SignatureOrder {
    #[default]
    NewestFirst,
    OldestFirst,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RotationPolicy {
    pub mode: RotationMode,
    /// How long a replaced secret still signs.
    #[serde(deserialize_with = "duration")]
    pub grace: Duration,
    pub order: SignatureOrder,
}

impl Default for RotationPolicy {
    fn default() -> Self {
        let grace = Duration::from_hours(24);
        Self { mode: RotationMode::default(), grace, order: SignatureOrder::default() }
    }
}

/// When a webhook is disabled without anyone asking. The default is never.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DisablePolicy {
    /// One answer with such a status disables.
    pub statuses: StatusSet,
    /// So many dead-lettered deliveries in a row disable.
    #[serde(deserialize_with = "at_least_one")]
    pub after_dead_letters: Option<u32>,
    /// Failing for so long, with no success, disables.
    #[serde(deserialize_with = "optional_duration")]
    pub after_failing_for: Option<Duration>,
}

/// When a tenant and the operator are warned.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NoticePolicy {
    /// A webhook that has only failed for so long is reported.
    #[serde(deserialize_with = "duration")]
    pub failing_after: Duration,
}

impl Default for NoticePolicy {
    fn default() -> Self {
        Self { failing_after: Duration::from_hours(1) }
    }
}

/// Which webhooks a tenant may have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WebhookPolicy {
    /// In each environment.
    #[serde(deserialize_with = "at_least_one")]
    pub max: Option<u32>,
    /// Empty means any.
    pub ports: Vec<u16>,
}
