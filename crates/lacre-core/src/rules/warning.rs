//! When a webhook that only fails is reported, and to whom.

use std::time::Duration;

use super::Health;
use crate::{FailureKind, Timestamp, contract::NoticePolicy};

/// The least time between two emails that warn of one webhook, so that flapping causes no stream.
const BETWEEN_EMAILS: Duration = Duration::from_hours(24);
/// How long warnings wait while the fault seems to be the platform's own.
pub const LONGEST_WARNING_HOLD: Duration = Duration::from_hours(3);
/// The warnings of failures from before an upgrade are spread over this time.
const INHERITED_SPREAD_HOURS: u64 = 6 * 24 + 5;
/// Fewer tenants may well fail together by chance.
const FEWEST_IN_AN_OUTAGE: u64 = 10;

/// Who is told now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Warning {
    pub to_operator: bool,
    pub to_tenant: bool,
}

/// Notes a failed attempt, before [`assess`](super::assess) does, and when the warning is then due.
/// Without a policy there is none. `serial` is any number that differs between webhooks.
pub fn note_failure(
    (policy, serial): (Option<&NoticePolicy>, u64),
    health: Health,
    (failure, status): (FailureKind, Option<u16>),
    now: Timestamp,
) -> Health {
    let warn_at = policy.filter(|_| !health.is_warned).map(|policy| match health.warn_at {
        Some(planned) if health.is_reported || health.is_inherited => planned,
        // Or an upgrade would write to all of those tenants at once.
        None if health.is_inherited => {
            now + Duration::from_hours(24 + serial % INHERITED_SPREAD_HOURS)
        }
        _ => health.failing_since.unwrap_or(now) + policy.failing_after,
    });
    Health { warn_at, last_failure: Some(failure), last_status: status, ..health }
}

/// For a webhook whose warning is due. An email that would follow the last too soon is put off.
pub fn warn(health: Health, last_email: Option<Timestamp>, now: Timestamp) -> (Health, Warning) {
    let warn_at = last_email.map(|at| at.min(now) + BETWEEN_EMAILS).filter(|next| now < *next);
    let warning = Warning { to_operator: !health.is_reported, to_tenant: warn_at.is_none() };
    (Health { warn_at, is_reported: true, is_warned: warning.to_tenant, ..health }, warning)
}

/// Whether so many tenants have begun to fail that the fault is probably the platform's own.
pub fn is_platform_outage(failing: u64, succeeding: u64) -> bool {
    failing >= FEWEST_IN_AN_OUTAGE && failing > succeeding
}
