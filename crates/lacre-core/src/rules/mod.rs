//! What happens next to a delivery, a webhook or a secret, as functions of a contract's policies.

mod health;
mod hold;
mod retry;
mod rotation;
mod warning;

pub use health::{Health, assess, collects_events};
pub use hold::{Hold, hold_after};
pub use retry::{
    Decision, LONGEST_RETRY_AFTER, Outcome, attempts_left, decide, decide_extra, not_before,
};
pub use rotation::{Keyring, Secret, signing_secrets};
pub use warning::{LONGEST_WARNING_HOLD, Warning, is_platform_outage, note_failure, warn};

/// Whether a webhook with these patterns gets that type of event. No patterns means every type.
pub fn subscribes(patterns: &[String], event_type: &str) -> bool {
    patterns.is_empty() || patterns.iter().any(|pattern| matches(pattern, event_type))
}

/// Whether a webhook with these tags gets an event with those. One without tags gets any event.
pub fn shares_tag(of_webhook: &[String], of_event: &[String]) -> bool {
    of_webhook.is_empty() || of_webhook.iter().any(|tag| of_event.contains(tag))
}

/// Whether the type is the pattern, in which each `*` stands for any text, dots included.
pub fn matches(pattern: &str, event_type: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else { return pattern == event_type };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let between = event_type.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    let after_each = |text| middle.split('*').try_fold(text, after);
    between.and_then(after_each).is_some()
}

fn after<'t>(text: &'t str, part: &str) -> Option<&'t str> {
    text.split_once(part).map(|(_, rest)| rest)
}
