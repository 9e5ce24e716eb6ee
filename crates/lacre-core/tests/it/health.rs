use std::time::Duration;

use lacre_core::{
    DeadReason, DisabledReason,
    rules::{Decision, Health, assess, collects_events, subscribes},
};

use crate::support::*;

const DEAD: Decision = Decision::Dead(DeadReason::RetriesExhausted);
const DAY: Duration = Duration::from_hours(24);

/// The verdict after each step. Steps are a day apart.
fn verdicts(contract: &str, steps: &[(u16, Decision)]) -> Vec<Option<DisabledReason>> {
    let (policy, mut health, mut clock) = (&builtin(contract).disabling, Health::default(), now());
    let step = |&(status, decision): &(u16, Decision)| {
        let reason;
        (health, reason) = assess(policy, health, Some(status), (decision, false), clock);
        clock = clock + DAY;
        reason
    };
    steps.iter().map(step).collect()
}

fn assert_only_the_last_disables(
    contract: &str,
    steps: &[(u16, Decision)],
    reason: DisabledReason,
) {
    let mut expected = vec![None; steps.len() - 1];
    expected.push(Some(reason));
    assert_eq!(verdicts(contract, steps), expected);
}

#[test]
fn certyneo_disables_after_five_dead_deliveries_in_a_row_however_many_attempts() {
    let mut steps = vec![(500, DEAD); 4];
    steps.push((200, Decision::Delivered));
    steps.extend([(500, Decision::Retry(now())); 20]);
    steps.extend([(500, DEAD); 4]);
    steps.push((401, Decision::Dead(DeadReason::Rejected)));
    assert_only_the_last_disables("certyneo", &steps, DisabledReason::ConsecutiveFailures);
}

#[test]
fn a_gone_endpoint_is_disabled_at_once() {
    for (contract, status) in [("certyneo", 404), ("certyneo", 410), ("standard-webhooks", 410)] {
        assert_only_the_last_disables(
            contract,
            &[(403, DEAD), (status, DEAD)],
            DisabledReason::Gone,
        );
    }
}

#[test]
fn standard_webhooks_disables_after_five_days_without_a_success() {
    let mut steps = vec![(404, DEAD); 5];
    steps.push((200, Decision::Delivered));
    steps.extend([(404, Decision::Retry(now())); 6]);
    assert_only_the_last_disables("standard-webhooks", &steps, DisabledReason::FailingTooLong);
}

#[test]
fn firmalo_never_disables() {
    assert_eq!(verdicts("firmalo", &[(410, DEAD); 50]), [None; 50]);
}

#[test]
fn a_letter_that_died_of_a_disabled_webhook_is_no_failure() {
    let decision = Decision::Dead(DeadReason::WebhookDisabled);
    let after =
        assess(&builtin("certyneo").disabling, Health::default(), None, (decision, false), now());
    assert_eq!(after, (Health::default(), None));
}

#[test]
fn a_disabled_webhook_collects_events_for_thirty_days() {
    assert!(collects_events(None, now()));
    assert!(collects_events(Some(now()), now() + DAY * 30 - Duration::from_millis(1)));
    assert!(!collects_events(Some(now()), now() + DAY * 30));
}

#[test]
fn a_subscription_is_a_type_a_family_or_everything() {
    let matches = |pattern: &str, event_type| subscribes(&[pattern.into()], event_type);
    assert!(subscribes(&[], "a.b") && matches("*", "a.b") && matches("a.b", "a.b"));
    assert!(matches("a.*", "a.b") && matches("a.*", "a.b.c"));
    assert!(!matches("a.*", "ab.c") && !matches("a.*", "a") && !matches("a.b", "a.b.c"));
}

#[test]
fn an_asterisk_stands_for_any_text_wherever_it_is() {
    for (pattern, matching, other) in [
        ("orders/*", "orders/create", "orders_v2/create"),
        ("repo:*", "repo:push", "repository:push"),
        ("*.created", "v2.account.created", "account.created.late"),
        ("a.*.b.*.c", "a.1.b.2.c", "a.b.c"),
        ("ab*ba", "abba", "aba"),
        ("account[identity].*", "account[identity].updated", "accounti.updated"),
        ("* Hook", "Push Hook", "PushHook"),
    ] {
        assert!(subscribes(&[pattern.into()], matching), "{pattern}");
        assert!(!subscribes(&[pattern.into()], other), "{pattern}");
    }
}

#[test]
fn a_subscription_must_match_the_catalogue_where_there_is_one() {
    let (catalogued, open) = (builtin("certyneo"), builtin("standard-webhooks"));
    for pattern in ["*", "envelope.*", "recipient.signed"] {
        assert!(catalogued.has_type_matching(pattern));
    }
    for pattern in ["document.*", "envelope.signed"] {
        assert!(!catalogued.has_type_matching(pattern) && open.has_type_matching(pattern));
    }
}
