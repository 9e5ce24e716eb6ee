use std::time::Duration;

use crate::{DeadReason, Timestamp, contract::DeliveryPolicy};

/// The most that a receiver's `Retry-After` can ask for.
pub const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(10);

/// What came of one attempt.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// `None` when there was no answer.
    pub status: Option<u16>,
    pub retry_after: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Delivered,
    Retry(Timestamp),
    Dead(DeadReason),
}

/// Settles an attempt that ended at `now`. `attempts_made` counts this schedule's attempts, this
/// one included, and `jitter` is a random number from 0 to 1.
pub fn decide(
    policy: &DeliveryPolicy,
    attempts_made: u32,
    outcome: &Outcome,
    now: Timestamp,
    jitter: f64,
) -> Decision {
    if let Some(ending) = ending(policy, outcome) {
        return ending;
    }
    let Some(delay) = policy.retry_delays.get(attempts_made.saturating_sub(1) as usize) else {
        return Decision::Dead(DeadReason::RetriesExhausted);
    };
    let share = f64::from(policy.jitter_percent) / 100.0 * jitter.clamp(0.0, 1.0);
    let extra = Duration::try_from_secs_f64(delay.as_secs_f64() * share).unwrap_or_default();
    let asked = not_before(policy, outcome, now).unwrap_or(now);
    Decision::Retry(asked.max(now + delay.saturating_add(extra)))
}

/// Settles an extra attempt, which leaves the schedule as it was: its next attempt is `scheduled_at`.
pub fn decide_extra(
    policy: &DeliveryPolicy,
    scheduled_at: Timestamp,
    outcome: &Outcome,
    now: Timestamp,
) -> Decision {
    let asked = not_before(policy, outcome, now).unwrap_or(now);
    ending(policy, outcome).unwrap_or(Decision::Retry(asked.max(scheduled_at)))
}

fn ending(policy: &DeliveryPolicy, outcome: &Outcome) -> Option<Decision> {
    match outcome.status? {
        status if policy.is_success(status) => Some(Decision::Delivered),
        status if !policy.retries(status) => Some(Decision::Dead(DeadReason::Rejected)),
        _ => None,
    }
}

/// The time that the receiver asked for, if the contract heeds that.
pub fn not_before(policy: &DeliveryPolicy, outcome: &Outcome, now: Timestamp) -> Option<Timestamp> {
    heeded_wait(policy, outcome, now).map(|wait| now + wait.min(LONGEST_RETRY_AFTER))
}

/// How many of a pending delivery's scheduled attempts are still to come.
pub fn attempts_left(policy: &DeliveryPolicy, attempts_made: u32) -> u32 {
    (policy.retry_delays.len() as u32 + 1).saturating_sub(attempts_made).max(1)
}

pub(super) fn heeded_wait(
    policy: &DeliveryPolicy,
    outcome: &Outcome,
    now: Timestamp,
) -> Option<Duration> {
    requested_wait(outcome.retry_after.as_deref().filter(|_| policy.retry_after)?.trim(), now)
}

/// Seconds, or a date. HTTP allows whole seconds only, but rate limiters also send fractions.
fn requested_wait(header: &str, now: Timestamp) -> Option<Duration> {
    if header.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        return Some(Duration::from_secs(header.parse::<f64>().ok()?.ceil() as u64));
    }
    Some(Timestamp::from(httpdate::parse_http_date(header).ok()?).since(now))
}
