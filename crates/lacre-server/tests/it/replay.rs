//! Dead letters, and sending again by hand.

use crate::support::*;

on_both_databases!(
    a_dead_letter_waits_for_a_replay_which_starts_a_fresh_schedule,
    an_attempt_by_hand_costs_none_of_the_scheduled_ones,
    a_replay_during_an_attempt_yields_another_and_never_two_schedules,
    a_dismissed_letter_is_cancelled_for_good,
    the_audit_log_holds_an_id_and_not_the_text_that_named_it,
    a_bulk_replay_takes_the_dead_letters_of_its_range,
    a_long_bulk_replay_survives_a_restart_and_sends_each_letter_once,
);

async fn a_dead_letter_waits_for_a_replay_which_starts_a_fresh_schedule(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    hook.receiver.script([500, 401]);
    hook.receiver.answer(500);
    let event = acme.publish().await;
    app.advance("1m").await;
    app.advance("10d").await;
    assert_eq!(acme.deliveries("status=dead").await, [event.delivery()]);
    assert_eq!(hook.receiver.count(), 2);

    acme.replay(event.delivery()).await.expect(202);
    app.expect_retries(&hook, &["1m", "5m", "15m", "60m"]).await;

    assert_eq!(acme.state(event.delivery()).await, "dead: retries_exhausted");
    let delivery = acme.delivery(event.delivery()).await;
    assert_eq!(delivery["attempts"].as_array().unwrap().len(), 7);
    assert_eq!(delivery["attemptCount"], 7);
}

async fn an_attempt_by_hand_costs_none_of_the_scheduled_ones(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    hook.receiver.answer(500);
    let event = acme.publish().await;
    app.settle().await;

    for attempts in [2, 3] {
        acme.replay(event.delivery()).await.expect(202);
        app.settle().await;
        assert_eq!(hook.receiver.count(), attempts);
        assert_eq!(acme.delivery(event.delivery()).await["attemptsLeft"], 4);
    }

    app.expect_retries(&hook, &["1m", "5m", "15m", "60m"]).await;
    assert_eq!(acme.state(event.delivery()).await, "dead: retries_exhausted");
}

async fn a_replay_during_an_attempt_yields_another_and_never_two_schedules(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    hook.receiver.script([200.into(), Answer::status(500).held()]);
    hook.receiver.answer(500);
    let event = acme.publish().await;
    app.settle().await;

    acme.replay(event.delivery()).await.expect(202);
    hook.receiver.wait_until_held(1).await;
    acme.replay(event.delivery()).await.expect(202);
    app.step().await;
    assert_eq!(hook.receiver.count(), 2);
    hook.receiver.release();

    app.expect_retries(&hook, &["1m", "5m", "15m", "60m"]).await;
    app.advance("1d").await;
    assert_eq!(hook.receiver.count(), 7);
}

async fn a_dismissed_letter_is_cancelled_for_good(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    hook.receiver.script([401, 500]);
    let dead = acme.publish().await;
    app.settle().await;
    let pending = acme.publish().await;
    app.settle().await;
    let dismiss = async |id: &str| acme.api.delete(&format!("/v1/deliveries/{id}")).await;

    dismiss(dead.delivery()).await.expect(200);
    dismiss(pending.delivery()).await.refused(409, "not_a_dead_letter", "pending");

    assert_eq!(acme.state(dead.delivery()).await, "cancelled");
    acme.replay(dead.delivery()).await.refused(409, "delivery_cancelled", "cancelled");
    assert_eq!(hook.post("replay", json!({})).await.expect(202)["count"], 0);
    assert_eq!(app.admin.get("/v1/status").await.expect(200)["deadLetters"], 0);
}

async fn the_audit_log_holds_an_id_and_not_the_text_that_named_it(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    hook.receiver.answer(401);
    let event = acme.publish().await;
    app.settle().await;
    let padded = |id: &str| format!("ana@example.com%00{id}");

    acme.replay(&padded(event.delivery())).await.expect(202);
    app.settle().await;
    acme.api.delete(&format!("/v1/deliveries/{}", padded(event.delivery()))).await.expect(200);
    app.admin.delete(&format!("/v1/events/{}", padded(&event.id))).await.expect(200);

    let log = app.admin.list("/v1/audit-log?tenant=acme").await;
    assert_eq!(
        column(&log[..3], "target"),
        [event.id.as_str(), event.delivery(), event.delivery()]
    );
}

async fn a_bulk_replay_takes_the_dead_letters_of_its_range(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let (hook, other) = (acme.webhook().await, acme.webhook().await);
    let mut times = Vec::new();
    for status in [401, 401, 200, 401, 401] {
        hook.receiver.answer(status);
        other.receiver.answer(status);
        times.push(app.now());
        acme.publish().await;
        app.advance("1h").await;
    }
    hook.receiver.answer(200);

    let backwards = hook.post("replay", json!({ "since": times[1], "until": times[0] })).await;
    backwards.refused(422, "invalid_field", "`until`");
    let answer = hook.post("replay", json!({ "since": times[1], "until": times[3] })).await;
    app.settle().await;

    assert_eq!(answer.expect(202)["count"], 2);
    let deliveries = acme.api.list(&format!("/v1/deliveries?webhookId={}", hook.id)).await;
    assert_eq!(
        column(&deliveries, "status"),
        ["dead", "delivered", "delivered", "delivered", "dead"]
    );
    assert_eq!((hook.receiver.count(), other.receiver.count()), (7, 5));
}

async fn a_long_bulk_replay_survives_a_restart_and_sends_each_letter_once(setup: Setup) {
    const LETTERS: usize = 1100;
    let one_try = "name = 'one-try'\nextends = 'standard-webhooks'\ndelivery.retry_delays = []";
    let mut app = setup.contract(one_try).start().await;
    let acme = app.tenant("acme", "one-try").await;
    let hook = acme.webhook_with(json!({ "isActive": false })).await;
    acme.publish_many(LETTERS).await;
    hook.post("enable", json!({})).await.expect(200);
    hook.receiver.answer(500);
    app.admin.post("/v1/pause", json!({})).await.expect(200);

    assert_eq!(hook.post("replay", json!({})).await.expect(202)["count"], LETTERS);
    let status = app.admin.get("/v1/status").await.expect(200);
    assert!(status["deadLetters"].as_u64().unwrap() > 0, "it is longer than one batch");
    app.restart().await;
    app.admin.post("/v1/resume", json!({})).await.expect(200);
    app.settle().await;

    let requests = hook.receiver.requests();
    let ids: std::collections::HashSet<_> =
        requests.iter().map(|it| it.header("webhook-id")).collect();
    assert_eq!((requests.len(), ids.len()), (LETTERS, LETTERS));
    let status = app.admin.get("/v1/status").await.expect(200);
    assert_eq!((&status["deadLetters"], &status["backlog"]), (&json!(LETTERS), &json!(0)));
}
