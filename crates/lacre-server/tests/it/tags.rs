//! Tags: routing events, finding them and erasing them.

use crate::support::*;

on_both_databases!(
    a_webhook_with_tags_gets_only_events_that_share_one,
    events_are_listed_and_erased_by_a_tag,
    tags_are_checked_and_count_as_content,
    a_rare_delivery_of_a_common_tag_is_found_over_several_pages,
);

async fn a_webhook_with_tags_gets_only_events_that_share_one(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let (all, some) = (
        acme.webhook().await,
        acme.webhook_with(json!({ "tags": ["folder:1", "folder:2"] })).await,
    );
    for tags in [json!(null), json!(["folder:3"]), json!(["folder:3", "folder:2"])] {
        acme.publish_with(json!({ "tags": tags })).await;
    }
    app.settle().await;
    assert_eq!([all.receiver.count(), some.receiver.count()], [3, 1]);
    assert!(!format!("{:?}{}", some.last(), some.last().text()).contains("folder"));

    some.edit(json!({ "tags": ["folder:3"] })).await.expect(200);
    let backfill = some.post("replay", json!({ "include": ["missing"] })).await.expect(202);
    app.settle().await;
    assert_eq!((&backfill["count"], some.receiver.count()), (&json!(1), 2));
}

async fn events_are_listed_and_erased_by_a_tag(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let _hook = acme.webhook().await;
    let tagged =
        acme.publish_with(json!({ "subject": "a", "tags": ["signer:eva", "a", "a"] })).await;
    let other = acme.publish_with(json!({ "subject": "a", "tags": ["signer:ev"] })).await;
    acme.publish_with(json!({ "subject": "signer:eva" })).await;
    for query in ["tag=signer:eva", "tag=a", "subject=a&tag=signer:eva"] {
        assert_eq!(
            column(&acme.api.list(&format!("/v1/events?{query}")).await, "id"),
            [&*tagged.id]
        );
        assert_eq!(acme.deliveries(query).await, tagged.deliveries);
    }
    assert_eq!(acme.deliveries(&format!("eventId={}&tag=a", other.id)).await, [""; 0]);

    let erase = async |body| app.admin.post("/v1/erasures", body).await;
    assert_eq!(
        erase(json!({ "tenant": "acme", "tag": "signer:ev" })).await.expect(200)["count"],
        1
    );
    assert_eq!(
        erase(json!({ "tenant": "acme", "subject": "signer:eva" })).await.expect(200)["count"],
        1
    );
    assert_eq!(erase(json!({ "tenant": "acme", "tag": "a" })).await.expect(200)["count"], 1);
    assert!(!app.store_holds("signer:ev").await);
    assert_eq!(app.count("terms").await + app.count("new_terms").await, 0);
    erase(json!({ "tenant": "acme" })).await.expect(422);
    erase(json!({ "tenant": "acme", "subject": "a", "tag": "a" })).await.expect(422);
}

async fn tags_are_checked_and_count_as_content(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    for tags in [json!(vec!["a"; 11]), json!([""]), json!(["a\nb"]), json!([" a"]), json!("a")] {
        let refusal = acme.try_publish(json!({ "tags": tags })).await.expect(422);
        assert!(text(&refusal["error"]).contains("tags"), "{refusal}");
    }
    acme.publish_with(json!({ "idempotencyKey": "k", "tags": ["a"] })).await;
    acme.try_publish(json!({ "idempotencyKey": "k", "tags": ["b"] })).await.expect(409);
}

async fn a_rare_delivery_of_a_common_tag_is_found_over_several_pages(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let _hook = acme.webhook_with(json!({ "events": ["rare"] })).await;
    let rare = acme.publish_with(json!({ "type": "rare", "tags": ["a"] })).await;
    let events = vec![acme.event(json!({ "tags": ["a"] })); 1000];
    for _ in 0..7 {
        app.advance("2s").await;
        app.admin.post("/v1/events/batch", json!({ "events": events })).await.expect(202);
    }

    assert_eq!(acme.api.get("/v1/deliveries?tag=a").await.expect(200)["data"], json!([]));
    assert_eq!(acme.deliveries("tag=a").await, rare.deliveries);
}
