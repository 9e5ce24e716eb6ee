//! The search over all tenants.

use crate::support::*;

on_both_databases!(
    anything_is_found_by_itself_with_its_tenant_and_environment,
    only_a_tenants_name_is_found_by_a_part,
    one_tenants_many_events_hide_no_others,
);

/// Each hit as `kind matched tenant environment`.
async fn search(app: &TestApp, text: &str) -> Vec<String> {
    let query: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
    let hits = app.admin.get(&format!("/v1/search?q={query}")).await.expect(200);
    let words = |hit: &Value| {
        ["kind", "matched", "tenant", "environment"]
            .map(|it| hit[it].as_str().unwrap_or("-"))
            .join(" ")
    };
    hits["data"].as_array().unwrap().iter().map(words).collect()
}

async fn anything_is_found_by_itself_with_its_tenant_and_environment(setup: Setup) {
    let app = setup.start().await;
    let (acme, other) = (
        app.tenant("acme", "standard-webhooks").await,
        app.tenant("other", "standard-webhooks").await,
    );
    let (sandbox, hook) = (other.sandbox().await, acme.webhook().await);
    let event = acme
        .publish_with(json!({ "subject": "doc", "tags": ["signer:7"], "idempotencyKey": "once" }))
        .await;
    sandbox
        .publish_with(json!({ "subject": "doc", "data": { "large": "x".repeat(40_000) } }))
        .await;
    let job = hook.post("replay", json!({})).await.expect(202);

    assert_eq!(
        search(&app, " doc ").await,
        ["event subject other test", "event subject acme live"]
    );
    for (sought, hit) in [
        ("signer:7", "event tag"),
        ("once", "event idempotencyKey"),
        (&event.id, "event id"),
        (event.delivery(), "delivery id"),
        (&hook.id, "webhook id"),
        (&text(&job["job"]), "job id"),
    ] {
        assert_eq!(search(&app, sought).await, [format!("{hit} acme live")]);
    }
    let batch = app.admin.with_header("idempotency-key", "batch");
    batch.post("/v1/events/batch", json!({ "events": [acme.event(json!({}))] })).await.expect(202);
    assert_eq!(search(&app, "batch").await, ["event idempotencyKey acme live"]);
    assert_eq!(search(&app, "acme").await, ["tenant id acme -"]);
    acme.api.get("/v1/search?q=doc").await.refused(403, "forbidden", "platform key");
    app.admin.get("/v1/search?q=%20").await.expect(422);

    app.admin.post("/v1/erasures", json!({ "tenant": "acme", "subject": "doc" })).await.expect(200);
    app.admin.delete("/v1/tenants/other").await.expect(200);
    assert_eq!([search(&app, "doc").await, search(&app, "signer:7").await].concat(), [""; 0]);
}

async fn only_a_tenants_name_is_found_by_a_part(setup: Setup) {
    let app = setup.start().await;
    let tenant = app.tenant_with(json!({ "id": "t-1", "name": "Notaría MUÑOZ 100%" })).await;
    app.tenant_with(json!({ "id": "t-2", "name": "Munoz 1000" })).await;
    tenant.publish_with(json!({ "subject": "Contract-1" })).await;

    for part in ["muñoz", "NOTARÍA", "100%"] {
        assert_eq!(search(&app, part).await, ["tenant name t-1 -"], "{part}");
    }
    for inexact in ["contract-1", "Contract", "t-", "mu_oz"] {
        assert_eq!(search(&app, inexact).await, [""; 0], "{inexact}");
    }
}

async fn one_tenants_many_events_hide_no_others(setup: Setup) {
    let app = setup.start().await;
    let (quiet, busy) = (
        app.tenant("quiet", "standard-webhooks").await,
        app.tenant("busy", "standard-webhooks").await,
    );
    quiet.publish_with(json!({ "tags": ["sales"] })).await;
    let events = vec![busy.event(json!({ "tags": ["sales"] })); 1000];
    for _ in 0..2 {
        app.admin.post("/v1/events/batch", json!({ "events": events })).await.expect(202);
    }

    let hits = search(&app, "sales").await;

    assert_eq!((hits.len(), hits[1].as_str()), (50, "event tag quiet live"));
    assert_eq!(app.admin.get("/v1/search?q=sales").await.expect(200)["hasMore"], true);
}
