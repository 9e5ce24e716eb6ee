//! Accepting events: what is refused, and what happens when a publisher repeats itself.

use futures_util::future::join_all;

use crate::support::*;

on_both_databases!(
    a_bad_event_is_refused_by_field_and_stores_nothing,
    a_body_as_an_editor_saves_it_is_accepted,
    a_repeated_key_gives_the_first_answer_and_other_content_conflicts,
    a_batch_honours_keys_and_is_whole_or_absent,
    fifty_publishes_with_one_key_over_two_nodes_make_one_event,
    restarts_within_one_millisecond_lose_no_event,
);

async fn a_bad_event_is_refused_by_field_and_stores_nothing(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    for (fields, words) in [
        (json!({ "environment": null }), "`environment`"),
        (json!({ "environment": "prod" }), "`environment`"),
        (json!({ "type": 7 }), "`type`"),
        (json!({ "data": null }), "`data`"),
        (json!({ "occurredAt": "2026-11-11 18:30" }), "`occurredAt`"),
        (json!({ "idempotencyKey": "k".repeat(256) }), "`idempotencyKey`"),
        (json!({ "subject": "s".repeat(256) }), "limit of 255"),
        (json!({ "idempotency_key": "k" }), "idempotency_key"),
    ] {
        acme.try_publish(fields).await.refused(422, "invalid_field", words);
    }
    let no_environment = json!({ "tenant": "acme", "type": "a.b", "data": {} });
    app.admin.post("/v1/events", no_environment).await.refused(422, "invalid_field", "environment");
    acme.try_publish(json!({ "tenant": "nobody" })).await.refused(404, "not_found", "tenant");
    for twice in [r#"{"a":1,"a":2}"#, r#"{"b":[{"a":1,"\u0061":2}]}"#] {
        acme.try_publish_raw(twice).await.refused(422, "invalid_field", "duplicate key");
    }
    for body in [&b"{\"tenant\":"[..], b"[]", b"{} {", b"{\"tenant\":\"\xf1\"}"] {
        app.admin.send("POST", "/v1/events", body).await.refused(400, "malformed_json", "");
    }
    let empty = app.admin.post("/v1/events/batch", json!({ "events": [] })).await;
    empty.refused(422, "invalid_field", "`events`");

    assert!(acme.api.list("/v1/events").await.is_empty());
}

async fn a_body_as_an_editor_saves_it_is_accepted(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let event =
        acme.event(json!({ "subject": "doc", "occurredAt": "2026-01-01T01:00:00.5+01:00" }));
    let saved = format!("\u{feff}{event:#}\n\n").replace('\n', "\r\n");

    let id = text(&app.admin.send("POST", "/v1/events", saved).await.expect(202)["id"]);

    assert_eq!(
        acme.api.get(&format!("/v1/events/{id}")).await.expect(200),
        json!({ "id": id, "type": "invoice.paid", "environment": "live", "subject": "doc",
                "tags": [], "idempotencyKey": null, "occurredAt": "2026-01-01T00:00:00.500Z",
                "createdAt": "2026-11-11T18:30:00.000Z", "data": { "invoice": 1 } })
    );
}

async fn a_repeated_key_gives_the_first_answer_and_other_content_conflicts(setup: Setup) {
    let mut app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let hook = acme.webhook().await;
    let first = acme.try_publish(json!({ "idempotencyKey": "k" })).await.expect(202);
    assert_eq!(first["deliveries"][0]["webhookId"], hook.id);
    app.advance("1d").await;
    app.restart().await;
    let later = acme.webhook().await;

    assert_eq!(acme.try_publish(json!({ "idempotencyKey": "k" })).await.expect(202), first);
    for (field, value) in [
        ("type", json!("invoice.voided")),
        ("data", json!({ "invoice": 2 })),
        ("subject", json!("doc")),
        ("occurredAt", json!(app.now())),
    ] {
        let changed = acme.try_publish(json!({ "idempotencyKey": "k", field: value })).await;
        changed.refused(409, "idempotency_conflict", "`idempotencyKey`");
    }

    app.admin.delete(&format!("/v1/events/{}", text(&first["id"]))).await.expect(200);
    assert_eq!(acme.try_publish(json!({ "idempotencyKey": "k" })).await.expect(202), first);
    app.settle().await;
    assert_eq!((hook.receiver.count(), later.receiver.count()), (1, 0));
}

async fn a_batch_honours_keys_and_is_whole_or_absent(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let batch = async |events: &[(&str, u32)]| {
        let event = |(key, n): &_| acme.event(json!({ "idempotencyKey": key, "data": { "n": n } }));
        let events: Vec<_> = events.iter().map(event).collect();
        app.admin.post("/v1/events/batch", json!({ "events": events })).await
    };
    let first = batch(&[("a", 1)]).await.expect(202);

    batch(&[("b", 1), ("a", 2)]).await.refused(409, "idempotency_conflict", "events[1]");
    batch(&[("b", 1), ("b", 2)]).await.refused(409, "idempotency_conflict", "events[1]");
    let answers = &batch(&[("b", 3), ("a", 1), ("b", 3)]).await.expect(202)["data"];

    assert_eq!((&answers[1], &answers[2]), (&first["data"][0], &answers[0]));
    assert_eq!(column(&acme.api.list("/v1/events").await, "idempotencyKey"), ["b", "a"]);
}

async fn fifty_publishes_with_one_key_over_two_nodes_make_one_event(setup: Setup) {
    let mut app = setup.start().await;
    let second = app.second_node().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let (hook, nodes) = (acme.webhook().await, [acme.clone(), acme.on(second)]);
    acme.publish_with(json!({ "idempotencyKey": "taken" })).await;
    let publish = async |n: usize| match n % 5 {
        0 => nodes[n % 2].try_publish(json!({ "idempotencyKey": "taken", "data": {} })).await,
        _ => nodes[n % 2].try_publish(json!({ "idempotencyKey": "raced" })).await,
    };

    let replies = join_all((0..63).map(publish)).await;

    for (n, reply) in replies.iter().enumerate() {
        match n % 5 {
            0 => reply.refused(409, "idempotency_conflict", "other content"),
            _ => assert_eq!(reply.expect(202), replies[1].expect(202)),
        }
    }
    app.settle().await;
    assert_eq!((acme.api.list("/v1/events").await.len(), hook.receiver.count()), (2, 2));
}

/// As when the system's clock is set back.
async fn restarts_within_one_millisecond_lose_no_event(setup: Setup) {
    let mut app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    for _ in 0..3 {
        acme.publish_many(5).await;
        app.restart().await;
    }
    assert_eq!(acme.api.list("/v1/events").await.len(), 15);
}
