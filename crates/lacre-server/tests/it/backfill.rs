//! Giving a webhook the events from before it was created or subscribed.

use std::collections::BTreeSet;

use crate::support::*;

on_both_databases!(
    a_new_webhook_gets_earlier_events_once_under_their_own_ids,
    a_backfill_obeys_types_and_erasures,
    a_backfill_sends_nothing_twice_after_retention,
    a_long_backfill_survives_a_restart_and_is_listed_whole,
);

async fn backfill(hook: &Hook) -> Value {
    hook.post("replay", json!({ "include": ["missing"] })).await.expect(202)
}

async fn a_new_webhook_gets_earlier_events_once_under_their_own_ids(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let unmatched = acme.publish_with(json!({ "subject": "doc" })).await;
    let _old = acme.webhook().await;
    let delivered = acme.publish().await;
    app.advance("1d").await;
    let new = acme.webhook().await;
    acme.publish().await;
    app.settle().await;

    let started = backfill(&new).await;
    app.settle().await;

    assert_eq!([&started["count"], &started["deliveredElsewhere"]], [2, 1]);
    let added =
        acme.api.list(&format!("/v1/deliveries?webhookId={}&status=delivered", new.id)).await;
    assert_eq!(column(&added[1..], "eventId"), [delivered.id.as_str(), &unmatched.id]);
    assert_ne!(added[1]["id"], delivered.delivery());
    assert_eq!(acme.deliveries(&format!("eventId={}", delivered.id)).await.len(), 2);
    assert_eq!(acme.deliveries("subject=doc").await, [text(&added[2]["id"])]);
    assert_eq!(acme.api.list("/v1/events").await.len(), 3);
    assert_eq!(backfill(&new).await["count"], 0);
    app.settle().await;
    assert_eq!(new.receiver.count(), 3);
}

async fn a_backfill_obeys_types_and_erasures(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let hook = acme.webhook_with(json!({ "events": ["a"] })).await;
    for (event_type, subject) in
        [("a", "got"), ("b", "before"), ("b", "after"), ("b", "sent"), ("c", "other")]
    {
        acme.publish_with(json!({ "type": event_type, "subject": subject })).await;
    }
    let erase = async |subject| {
        app.admin
            .post("/v1/erasures", json!({ "tenant": "acme", "subject": subject }))
            .await
            .expect(200)
    };
    erase("before").await;
    app.settle().await;
    hook.edit(json!({ "events": ["a", "b"] })).await.expect(200);
    app.admin.post("/v1/pause", json!({})).await.expect(200);

    assert_eq!(backfill(&hook).await["count"], 2);
    app.settle().await;
    erase("after").await;
    app.admin.post("/v1/resume", json!({})).await.expect(200);
    app.settle().await;

    assert_eq!((hook.receiver.count(), acme.deliveries("status=cancelled").await.len()), (2, 1));
    app.admin.delete("/v1/tenants/acme").await.expect(200);
    for table in ["events", "history", "attempts", "added_deliveries", "job_records"] {
        assert_eq!(app.count(table).await, 0, "{table}");
    }
}

async fn a_backfill_sends_nothing_twice_after_retention(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let first = acme.webhook().await;
    let event = acme.publish().await;
    app.advance("1s").await;
    let (second, failing) = (acme.webhook().await, acme.webhook().await);
    failing.receiver.answer(400);
    backfill(&second).await;
    backfill(&failing).await;
    app.advance("31d").await;
    app.expire().await;
    let kept = acme.api.list("/v1/deliveries").await;
    assert_eq!(
        (column(&kept, "status"), &kept[0]["eventId"]),
        (vec!["dead".into()], &json!(event.id))
    );

    for hook in [&first, &second, &failing] {
        assert_eq!(backfill(hook).await["count"], 0);
    }

    failing.post("dismiss", json!({})).await.expect(202);
    app.advance("31d").await;
    app.expire().await;
    for table in ["events", "history", "attempts", "added_deliveries", "job_records"] {
        assert_eq!(app.count(table).await, 0, "{table}");
    }
}

/// The webhooks together need more row ids than one millisecond has spare.
async fn a_long_backfill_survives_a_restart_and_is_listed_whole(setup: Setup) {
    let mut app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let batch = json!({ "events": vec![acme.event(json!({ "subject": "doc" })); 300] });
    app.admin.post("/v1/events/batch", batch).await.expect(202);
    acme.publish_many(800).await;
    let events = BTreeSet::from_iter(column(&acme.api.list("/v1/events").await, "id"));
    app.admin.post("/v1/pause", json!({})).await.expect(200);
    let mut hooks = Vec::new();
    for _ in 0..4 {
        hooks.push(acme.webhook().await);
        backfill(hooks.last().unwrap()).await;
    }

    app.restart().await;
    app.settle().await;

    let last = acme.api.list(&format!("/v1/deliveries?webhookId={}", hooks[3].id)).await;
    assert_eq!((last.len(), BTreeSet::from_iter(column(&last, "eventId"))), (1100, events));
    assert_eq!(acme.deliveries("").await.len(), 4400);
    assert_eq!(acme.deliveries("subject=doc").await.len(), 1200);
}
