//! When a webhook is disabled, and what becomes of its events meanwhile.

use crate::support::*;

on_both_databases!(
    five_dead_letters_in_a_row_disable_and_a_success_or_enabling_starts_the_count_again,
    a_status_that_says_gone_disables_at_once,
    five_days_of_failures_without_a_success_disable,
    what_is_pending_or_in_flight_when_disabled_becomes_dead_letters,
    a_long_backlog_is_closed_to_its_end,
    after_thirty_days_disabled_a_webhook_collects_no_more_events,
);

async fn five_dead_letters_in_a_row_disable_and_a_success_or_enabling_starts_the_count_again(
    setup: Setup,
) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    for (status, events, count) in [(401, 4, 4), (200, 1, 0), (500, 6, 0), (401, 4, 4)] {
        hook.receiver.answer(status);
        acme.publish_many(events).await;
        app.settle().await;
        let webhook = hook.get().await;
        assert_eq!(
            (&webhook["consecutiveFailures"], &webhook["isActive"]),
            (&json!(count), &json!(true))
        );
    }

    acme.publish().await;
    app.settle().await;

    let webhook = hook.get().await;
    assert_eq!((&webhook["consecutiveFailures"], &webhook["isActive"]), (&json!(5), &json!(false)));
    assert_eq!(webhook["disabledReason"], "consecutive_failures");
    let enabled = hook.post("enable", json!({})).await.expect(200);
    assert_eq!(
        (&enabled["consecutiveFailures"], &enabled["disabledReason"]),
        (&json!(0), &Value::Null)
    );
    app.advance("1d").await;
    assert_eq!(acme.deliveries("status=dead").await.len(), 15, "enabling alone replays nothing");
}

async fn a_status_that_says_gone_disables_at_once(setup: Setup) {
    let app = setup.start().await;
    for (contract, status, reason, state) in [
        ("certyneo", 404, json!("endpoint_gone"), "dead: rejected"),
        ("certyneo", 410, json!("endpoint_gone"), "dead: rejected"),
        ("standard-webhooks", 410, json!("endpoint_gone"), "dead: rejected"),
        ("standard-webhooks", 404, Value::Null, "pending"),
    ] {
        let tenant = app.tenant(&format!("{contract}-{status}"), contract).await;
        let (hook, healthy) = (tenant.webhook().await, tenant.webhook().await);
        hook.receiver.answer(status);
        let event = tenant.publish().await;
        app.settle().await;
        assert_eq!(hook.get().await["disabledReason"], reason, "{}", tenant.id);
        assert_eq!(tenant.state(&event.deliveries[0]).await, state);
        assert_eq!(healthy.get().await["isActive"], true);
    }
}

async fn five_days_of_failures_without_a_success_disable(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let (broken, flaky) = (acme.webhook().await, acme.webhook().await);
    broken.receiver.answer(500);
    for (wait, flaky_answers) in [("0s", 500), ("3d", 200), ("47h 59m 59s", 500)] {
        app.move_clock(duration(wait));
        flaky.receiver.answer(flaky_answers);
        acme.publish().await;
        app.settle().await;
        assert_eq!(broken.get().await["isActive"], true);
    }

    app.advance("1s").await;
    acme.publish().await;
    app.settle().await;

    assert_eq!(broken.get().await["disabledReason"], "failing_too_long");
    assert_eq!(flaky.get().await["isActive"], true);
}

async fn what_is_pending_or_in_flight_when_disabled_becomes_dead_letters(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "firmalo").await;
    let hook = acme.webhook().await;
    hook.receiver.script([500.into(), Answer::status(500).held()]);
    let pending = acme.publish().await;
    app.settle().await;
    let in_flight = acme.publish().await;
    hook.receiver.wait_until_held(1).await;

    assert_eq!(hook.post("disable", json!({})).await.expect(200)["disabledReason"], "manual");
    let new = acme.publish().await;
    hook.receiver.release();
    app.settle().await;

    for event in [&pending, &in_flight, &new] {
        assert_eq!(acme.state(event.delivery()).await, "dead: webhook_disabled");
    }
    acme.replay(new.delivery()).await.refused(409, "webhook_disabled", "enable");
    hook.post("replay", json!({})).await.refused(409, "webhook_disabled", "enable");
    assert_eq!(app.admin.get("/v1/status").await.expect(200)["noticesWaiting"], 0);
    hook.post("enable", json!({ "replay": true })).await.expect(200);
    app.settle().await;
    assert_eq!(acme.deliveries("status=delivered").await.len(), 3);
}

async fn a_long_backlog_is_closed_to_its_end(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let (disabled, deleted) = (acme.webhook().await, acme.webhook().await);
    app.admin.post("/v1/pause", json!({})).await.expect(200);
    acme.publish_many(2100).await;

    disabled.post("disable", json!({})).await.expect(200);
    acme.api.delete(&deleted.path).await.expect(200);
    // Closing yields to other work: each look for due webhooks does one batch.
    for _ in 0..4 {
        app.step().await;
    }

    let status = app.admin.get("/v1/status").await.expect(200);
    assert_eq!((&status["backlog"], &status["deadLetters"]), (&json!(0), &json!(2100)));
}

async fn after_thirty_days_disabled_a_webhook_collects_no_more_events(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    hook.post("disable", json!({})).await.expect(200);

    app.advance("29d 23h 59m 59s").await;
    let last = acme.publish().await;
    app.advance("1s").await;
    assert!(acme.publish().await.deliveries.is_empty());

    hook.post("enable", json!({ "replay": true })).await.expect(200);
    let next = acme.publish().await;
    app.settle().await;
    assert_eq!(acme.deliveries("status=delivered").await, [next.delivery(), last.delivery()]);
}
