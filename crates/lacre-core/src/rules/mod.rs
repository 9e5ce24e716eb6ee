//! What happens next to a delivery, a webhook or a secret, as functions of a contract's policies.

mod health;
mod retry;
mod rotation;

pub use health::{Health, assess, collects_events};
pub use retry::{Decision, LONGEST_RETRY_AFTER, Outcome, decide};
pub use rotation::{Keyring, Secret, signing_secrets};

/// Whether a webhook with these patterns gets that type of event. No patterns means every type.
pub fn subscribes(patterns: &[String], event_type: &str) -> bool {
    patterns.is_empty() || patterns.iter().any(|pattern| matches(pattern, event_type))
}

pub(crate) fn matches(pattern: &str, event_type: &str) -> bool {
    match pattern.strip_suffix(".*") {
        Some(family) => event_type.strip_prefix(family).is_some_and(|rest| rest.starts_with('.')),
        None => pattern == "*" || pattern == event_type,
    }
}
