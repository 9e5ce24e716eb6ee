//! Nothing crosses between tenants, nor between live and test.

use crate::support::*;

on_both_databases!(
    no_route_or_filter_reaches_another_account,
    an_event_goes_to_its_own_tenant_and_environment_only,
    a_tenant_that_keeps_changing_holds_up_no_batch_that_it_is_in,
);

async fn no_route_or_filter_reaches_another_account(setup: Setup) {
    let app = setup.start().await;
    let (owner, other) =
        (app.tenant("owner", "certyneo").await, app.tenant("other", "certyneo").await);
    let (sandbox, hook) = (owner.sandbox().await, owner.webhook().await);
    hook.receiver.script([401]);
    let event = owner.publish_with(json!({ "subject": "doc" })).await;
    app.settle().await;
    let before = (hook.get().await, owner.delivery(event.delivery()).await);
    let ids =
        [("webhooks", hook.id.as_str()), ("deliveries", event.delivery()), ("events", &event.id)];
    let filters = [
        "webhooks".into(),
        "events".into(),
        "events?subject=doc".into(),
        "events?type=envelope.completed".into(),
        "deliveries".into(),
        "deliveries?status=dead".into(),
        "deliveries?subject=doc".into(),
        "deliveries?type=envelope.completed".into(),
        format!("deliveries?webhookId={}", hook.id),
        format!("deliveries?eventId={}", event.id),
    ];

    let mut tried = 0;
    for (method, route) in app.admin.routes().await {
        let named = ids.iter().find(|(kind, _)| route.starts_with(&format!("/v1/{kind}/{{id}}")));
        let Some((kind, id)) = named else { continue };
        let mut strangers = vec![&other.platform, &sandbox.platform];
        // Erasing is the platform's alone.
        if (method.as_str(), *kind) != ("DELETE", "events") {
            strangers.extend([&other.api, &sandbox.api]);
        }
        let body = if route.ends_with("/trigger") { r#"{"name":"webhook.test"}"# } else { "" };
        for stranger in strangers {
            let reply = stranger.send(&method, &route.replace("{id}", id), body).await;
            reply.refused(404, "not_found", "no such");
        }
        tried += 1;
    }
    for path in filters.map(|filter: String| format!("/v1/{filter}")) {
        assert_eq!(owner.api.list(&path).await.len(), 1, "{path}");
        for stranger in [&other.api, &other.platform, &sandbox.api, &sandbox.platform] {
            assert!(stranger.list(&path).await.is_empty(), "{path}");
        }
    }
    let key = text(&app.admin.list("/v1/tenants/owner/keys").await[1]["id"]);
    app.admin.delete(&format!("/v1/tenants/other/keys/{key}")).await.refused(
        404,
        "not_found",
        "key",
    );
    let erasure =
        app.admin.post("/v1/erasures", json!({ "tenant": "other", "subject": "doc" })).await;
    assert_eq!(erasure.expect(200)["count"], 0);

    app.settle().await;
    assert!(tried >= 13, "{tried} routes");
    assert_eq!((hook.get().await, owner.delivery(event.delivery()).await), before);
    assert_eq!(hook.receiver.count(), 1);
}

async fn an_event_goes_to_its_own_tenant_and_environment_only(setup: Setup) {
    let app = setup.start().await;
    let (acme, other) = (app.tenant("acme", "firmalo").await, app.tenant("other", "firmalo").await);
    let mut accounts = Vec::new();
    for account in [acme.sandbox().await, acme, other] {
        accounts.push((account.webhook().await, account));
    }

    for (hook, account) in &accounts {
        let event = account.publish_with(json!({ "idempotencyKey": "shared" })).await;
        assert_eq!(hook.receiver.next().await.json()["id"], event.id);
    }

    app.settle().await;
    assert!(accounts.iter().all(|(hook, _)| hook.receiver.count() == 1));
}

async fn a_tenant_that_keeps_changing_holds_up_no_batch_that_it_is_in(setup: Setup) {
    let app = setup.start().await;
    let (restless, other) =
        (app.tenant("restless", "firmalo").await, app.tenant("other", "firmalo").await);
    let hook = restless.webhook().await;
    let mut events = vec![other.event(json!({})); 1000];
    events[0] = restless.event(json!({}));
    let edits = async {
        loop {
            restless.platform.patch(&hook.path, json!({ "description": "new" })).await.expect(200);
        }
    };

    let reply = tokio::select! {
        reply = app.admin.post("/v1/events/batch", json!({ "events": events })) => reply,
        never = edits => never,
    };

    assert_eq!(reply.expect(202)["data"][0]["deliveries"][0]["webhookId"], hook.id);
}
