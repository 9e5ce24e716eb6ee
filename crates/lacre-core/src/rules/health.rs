use std::time::Duration;

use super::Decision;
use crate::{DeadReason, DisabledReason, FailureKind, Timestamp, contract::DisablePolicy};

const OUTAGE: Duration = Duration::from_mins(1);
const COLLECTS_WHILE_DISABLED: Duration = Duration::from_hours(30 * 24);

/// How a webhook has fared since its last success.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Health {
    /// Deliveries, not attempts, that were dead-lettered in a row.
    pub consecutive_failures: u32,
    /// The first failed attempt since the last success.
    pub failing_since: Option<Timestamp>,
    /// When it is reported, unless it succeeds first.
    pub warn_at: Option<Timestamp>,
    /// The operator has been told that it fails, and so is told when it recovers.
    pub is_reported: bool,
    /// Its tenant has been sent a warning, or is about to be.
    pub is_warned: bool,
    /// It began to fail under a release that raised no warnings.
    pub is_inherited: bool,
    /// Of the latest attempt.
    pub last_failure: Option<FailureKind>,
    pub last_status: Option<u16>,
}

/// A webhook's health after one attempt, and the reason to disable it, if there is one. A letter that
/// `has_counted` when it died before does not count again.
pub fn assess(
    policy: &DisablePolicy,
    health: Health,
    status: Option<u16>,
    (decision, has_counted): (Decision, bool),
    now: Timestamp,
) -> (Health, Option<DisabledReason>) {
    let died = match decision {
        Decision::Delivered => return (Health::default(), None),
        Decision::Dead(DeadReason::WebhookDisabled) => return (health, None),
        Decision::Dead(_) => !has_counted,
        Decision::Retry(_) => false,
    };
    let failures = health.consecutive_failures.saturating_add(died.into());
    let since = health.failing_since.unwrap_or(now);
    let reason = if status.is_some_and(|status| policy.statuses.contains(status)) {
        Some(DisabledReason::Gone)
    } else if died && policy.after_dead_letters.is_some_and(|most| failures >= most) {
        Some(DisabledReason::ConsecutiveFailures)
    } else if policy.after_failing_for.is_some_and(|longest| now.since(since) >= longest) {
        Some(DisabledReason::FailingTooLong)
    } else {
        None
    };
    (Health { consecutive_failures: failures, failing_since: Some(since), ..health }, reason)
}

impl Health {
    /// Whether a success now would end a run of failures so long that the receiver was down.
    pub fn is_outage(self, now: Timestamp) -> bool {
        self.failing_since.is_some_and(|since| now.since(since) >= OUTAGE)
    }
}

/// Whether new events still match a webhook. An abandoned one must not gather personal data for ever.
pub fn collects_events(disabled_at: Option<Timestamp>, now: Timestamp) -> bool {
    disabled_at.is_none_or(|time| now.since(time) < COLLECTS_WHILE_DISABLED)
}
