//! Getting back to normal after an outage, in one action.

use crate::support::*;

on_both_databases!(
    a_recovery_sends_waiting_retries_too,
    enabling_again_sends_what_was_missed_first_and_stays_enabled,
    a_letter_counts_towards_disabling_only_once,
    a_replay_takes_the_kinds_and_types_that_it_is_asked_for,
    fresh_events_pass_a_replay,
    stopping_a_replay_puts_back_what_it_has_not_sent,
    a_long_replay_sends_nothing_once_it_is_stopped,
    catching_up_gives_waiting_retries_one_attempt_and_heeds_retry_after,
    a_deleted_webhooks_dead_letters_can_be_dismissed_in_bulk,
);

fn sent_ids(hook: &Hook, from: usize) -> Vec<String> {
    let requests = hook.receiver.requests().split_off(from);
    requests.iter().map(|it| text(&it.json()["id"])).collect()
}

async fn a_recovery_sends_waiting_retries_too(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let (hook, since) = (acme.webhook().await, app.now());
    hook.receiver.answer(500);
    acme.publish_many(4).await;
    app.advance("10s").await;
    hook.receiver.answer(200);
    let recover =
        async |since| app.admin.post("/v1/recover", json!({ "since": since })).await.expect(202);

    assert_eq!(recover(app.now() + duration("1s")).await["retriesSent"], Value::Null);
    let recovered = recover(since).await;
    app.settle().await;

    assert_eq!([&recovered["retriesSent"], &recovered["deliveriesReplayed"]], [4, 0]);
    assert_eq!(acme.deliveries("status=delivered").await.len(), 4);
}

async fn enabling_again_sends_what_was_missed_first_and_stays_enabled(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook_with(json!({ "maxConcurrency": 1 })).await;
    for status in [400, 200, 400, 200, 400, 200, 400, 200, 400, 200, 410] {
        hook.receiver.script([status]);
        acme.publish().await;
        app.advance("1s").await;
    }
    let missed = acme.publish_many(20).await;
    hook.receiver.script([200; 20]);
    hook.receiver.answer(400);

    hook.post("enable", json!({ "replay": true })).await.expect(200);
    app.settle().await;

    let missed: Vec<_> = missed.iter().map(Published::delivery).collect();
    assert_eq!(sent_ids(&hook, 11)[..20], missed);
    assert_eq!((hook.receiver.count(), &hook.get().await["isActive"]), (37, &json!(true)));
}

async fn a_letter_counts_towards_disabling_only_once(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    hook.receiver.script([400, 500]);
    hook.receiver.answer(400);
    let event = acme.publish().await;
    app.settle().await;
    acme.replay(event.delivery()).await.expect(202);
    app.settle().await;
    hook.post("disable", json!({})).await.expect(200);

    hook.post("enable", json!({ "replay": true })).await.expect(200);
    app.settle().await;

    assert_eq!(acme.state(event.delivery()).await, "dead: rejected");
    assert_eq!(hook.get().await["consecutiveFailures"], 0);
}

/// One delivery each that is delivered, dead and pending, of each of two types.
async fn one_of_each(app: &TestApp, acme: &Tenant, hook: &Hook) {
    for event_type in ["envelope.sent", "envelope.voided"] {
        for status in [200, 400, 500] {
            hook.receiver.script([status]);
            acme.publish_with(json!({ "type": event_type })).await;
            app.advance("1s").await;
        }
    }
}

async fn a_replay_takes_the_kinds_and_types_that_it_is_asked_for(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    one_of_each(&app, &acme, &hook).await;
    let mut replay =
        json!({ "include": ["dead", "pending", "delivered"], "types": ["*.sent"], "dryRun": true });

    let counted = hook.post("replay", replay.clone()).await.expect(202);
    assert_eq!(["count", "dead", "pending", "delivered"].map(|it| &counted[it]), [3, 1, 1, 1]);
    app.settle().await;
    assert_eq!((hook.receiver.count(), &counted["job"]), (6, &Value::Null));
    replay["dryRun"] = false.into();
    let started = hook.post("replay", replay).await.expect(202);
    app.settle().await;

    let (mut again, first) = (sent_ids(&hook, 6), sent_ids(&hook, 0));
    again.sort();
    assert_eq!(again, first[..3]);
    let path = format!("/v1/jobs/{}", text(&started["job"]));
    let job = acme.api.get(&path).await.expect(200);
    assert_eq!((&job["status"], &job["done"]), (&json!("done"), &json!(3)));
    let stranger = acme.sandbox().await;
    stranger.api.get(&path).await.refused(404, "not_found", "job");
    stranger.api.delete(&path).await.refused(404, "not_found", "job");
    assert!(stranger.api.list("/v1/jobs").await.is_empty());
    for (field, value) in
        [("include", json!(["all"])), ("include", json!([])), ("types", json!(["x"]))]
    {
        hook.post("replay", json!({ field: value })).await.refused(422, "invalid_field", field);
    }
}

async fn fresh_events_pass_a_replay(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook_with(json!({ "isActive": false, "maxConcurrency": 1 })).await;
    acme.publish_many(10).await;
    hook.receiver.script([Answer::ok().held()]);
    hook.post("enable", json!({ "replay": true })).await.expect(200);
    hook.receiver.wait_until_held(1).await;

    let fresh = acme.publish().await;
    let waiting = &acme.api.list("/v1/deliveries").await[1];
    assert_eq!(time(&waiting["nextAttemptAt"]), app.now());
    hook.receiver.release();
    app.settle().await;

    assert_eq!((sent_ids(&hook, 1)[0].as_str(), hook.receiver.count()), (fresh.delivery(), 11));
}

async fn stopping_a_replay_puts_back_what_it_has_not_sent(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    acme.publish().await;
    let hook = acme.webhook().await;
    one_of_each(&app, &acme, &hook).await;
    app.admin.post("/v1/pause", json!({})).await.expect(200);
    let before = acme.api.list("/v1/deliveries").await;
    let all = json!({ "include": ["dead", "pending", "delivered", "missing"] });
    let job =
        format!("/v1/jobs/{}", text(&hook.post("replay", all.clone()).await.expect(202)["job"]));
    app.settle().await;
    let running = acme.api.get(&job).await.expect(200);
    assert_eq!((&running["status"], &running["waiting"]), (&json!("running"), &json!(7)));

    assert_eq!(acme.api.delete(&job).await.expect(200)["status"], "stopped");
    app.admin.post("/v1/resume", json!({})).await.expect(200);
    app.settle().await;

    assert_eq!((acme.api.list("/v1/deliveries").await, hook.receiver.count()), (before, 6));
    assert_eq!(acme.api.get(&job).await.expect(200)["done"], 0);
    app.admin.post("/v1/pause", json!({})).await.expect(200);
    let again = hook.post("replay", all).await.expect(202);
    app.settle().await;
    hook.post("disable", json!({})).await.expect(200);
    let ended = acme.api.get(&format!("/v1/jobs/{}", text(&again["job"]))).await.expect(200);
    assert_eq!(
        [&again["count"], &ended["status"], &ended["done"]],
        [&json!(7), &json!("stopped"), &json!(0)]
    );
    assert_eq!(acme.deliveries("status=delivered").await.len(), 2);
}

async fn a_long_replay_sends_nothing_once_it_is_stopped(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook_with(json!({ "isActive": false })).await;
    acme.publish_many(1100).await;
    hook.post("enable", json!({})).await.expect(200);
    app.admin.post("/v1/pause", json!({})).await.expect(200);
    let job = text(&hook.post("replay", json!({})).await.expect(202)["job"]);
    app.settle().await;

    assert_eq!(acme.api.delete(&format!("/v1/jobs/{job}")).await.expect(200)["done"], 0);
    app.admin.post("/v1/resume", json!({})).await.expect(200);
    app.settle().await;

    assert_eq!((hook.receiver.count(), app.count("history WHERE status = 2").await), (0, 1100));
}

async fn catching_up_gives_waiting_retries_one_attempt_and_heeds_retry_after(setup: Setup) {
    let contract = "name = 'ours'\nextends = 'standard-webhooks'\n\
                    delivery = { catch_up = true, retry_delays = ['1h'], jitter_percent = 0 }";
    let app = setup.contract(contract).start().await;
    let (acme, plain) = (app.tenant("acme", "ours").await, app.tenant("plain", "certyneo").await);
    let (hook, plain_hook) = (acme.webhook().await, plain.webhook().await);
    plain_hook.receiver.script([500, 500]);
    plain.publish().await;
    let mut events = Vec::new();
    for answer in [500.into(), Answer::status(500).header("Retry-After", "600")] {
        hook.receiver.script([answer]);
        events.push(acme.publish().await);
        app.settle().await;
    }
    app.advance("1m").await;

    hook.receiver.script([200, 500]);
    acme.publish().await;
    plain.publish().await;
    app.settle().await;

    assert_eq!((hook.receiver.count(), plain_hook.receiver.count()), (4, 3));
    assert_eq!(acme.delivery(events[0].delivery()).await["attemptsLeft"], 1);
    app.advance("8m 59s").await;
    assert_eq!(acme.state(events[1].delivery()).await, "pending");
    app.advance("1s").await;
    assert_eq!(acme.state(events[1].delivery()).await, "delivered");
}

async fn a_deleted_webhooks_dead_letters_can_be_dismissed_in_bulk(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let (hook, until) = (acme.webhook_with(json!({ "isActive": false })).await, app.now());
    acme.publish_many(1100).await;
    app.advance("1s").await;
    let spared = acme.publish().await;
    acme.api.delete(&hook.path).await.expect(200);

    let started = hook.post("dismiss", json!({ "until": until })).await.expect(202);
    app.settle().await;

    let job = acme.api.get(&format!("/v1/jobs/{}", text(&started["job"]))).await.expect(200);
    assert_eq!([&started["count"], &job["done"]], [1100, 1100]);
    assert_eq!(acme.deliveries("status=dead").await, [spared.delivery()]);
    assert_eq!(app.admin.get("/v1/status").await.expect(200)["deadLetters"], 1);
}
