//! A failed attempt in plain words, with its likely fix.

use std::time::Duration;

use askama::Template;
use lacre_core::{FailureKind, Timestamp};
use lacre_service::WebhookView;

use super::Visit;
use crate::frame::Frame;

/// How long after a rotation a refusal is put down to it. A receiver that still has the old secret
/// may fail only once the grace period is over.
const SUSPECT_ROTATION_FOR: Duration = Duration::from_hours(48);

#[derive(Template)]
#[template(path = "tenant/explanation.html")]
pub struct Explanation<'a> {
    page: &'a Frame,
    name: &'static str,
    timeout: Duration,
}

impl askama::filters::HtmlSafe for Explanation<'_> {}

impl<'a> Explanation<'a> {
    pub fn of(
        visit: &'a Visit,
        webhook: Option<&WebhookView>,
        failure: (FailureKind, Option<u16>),
        attempted_at: Timestamp,
    ) -> Self {
        let contract = &visit.who.contract;
        let rotated_at = webhook.and_then(|webhook| webhook.secret_rotated_at);
        let rotation = rotated_at.map(|time| (time, contract.rotation.grace));
        let name = diagnose(failure, attempted_at, rotation);
        Self { page: &visit.page, name, timeout: contract.delivery.timeout }
    }
}

/// The name of the messages `cause-<name>` and `fix-<name>`.
fn diagnose(
    (failure, status): (FailureKind, Option<u16>),
    attempted_at: Timestamp,
    rotation: Option<(Timestamp, Duration)>,
) -> &'static str {
    let just_rotated = rotation.is_some_and(|(rotated_at, grace)| {
        (rotated_at..rotated_at + grace + SUSPECT_ROTATION_FOR).contains(&attempted_at)
    });
    match (failure, status.unwrap_or_default()) {
        (FailureKind::Status, 300..400) => "redirect",
        (FailureKind::Status, 400 | 401 | 403) if just_rotated => "rotation",
        (FailureKind::Status, 401 | 403) => "unauthorized",
        (FailureKind::Status, 404 | 410) => "missing",
        (FailureKind::Status, 405) => "method",
        (FailureKind::Status, 413) => "too_large",
        (FailureKind::Status, 429) => "throttled",
        (FailureKind::Status, 502..=504) => "gateway",
        (FailureKind::Status, 500..) => "server_error",
        _ => failure.as_str(),
    }
}

#[cfg(test)]
mod tests {
    use lacre_core::Locale;

    use super::*;
    use crate::text::Phrase;

    const DAY: Duration = Duration::from_hours(24);
    const REFUSED: (FailureKind, Option<u16>) = (FailureKind::Status, Some(401));

    #[test]
    fn a_refusal_is_put_down_to_a_rotation_only_soon_after_it() {
        let on_day = |day| Timestamp::MIN + DAY * day;
        let diagnosed =
            [9, 10, 12, 13].map(|day| diagnose(REFUSED, on_day(day), Some((on_day(10), DAY))));
        assert_eq!(diagnosed, ["unauthorized", "rotation", "rotation", "unauthorized"]);
    }

    #[test]
    fn every_failure_has_a_cause_and_a_fix() {
        let statuses = (200..600).map(|status| (FailureKind::Status, Some(status)));
        for failure in FailureKind::ALL.iter().map(|kind| (*kind, None)).chain(statuses) {
            for rotation in [None, Some((Timestamp::MIN, DAY))] {
                let name = diagnose(failure, Timestamp::MIN, rotation);
                for key in [format!("cause-{name}"), format!("fix-{name}")] {
                    let phrase = Phrase::new(Locale::En, &key).with("timeout", "10 s");
                    assert!(phrase.text().is_some(), "{key}");
                }
            }
        }
    }
}
