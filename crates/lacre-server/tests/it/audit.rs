//! What the audit log and the list of keys tell, and what they never do.

use crate::support::*;

on_both_databases!(
    a_change_shows_from_what_to_what_until_its_tenant_is_deleted,
    erasures_and_replays_show_how_many_they_touched,
    a_reset_of_the_admin_key_is_recorded,
    a_key_shows_when_it_was_last_used,
);

async fn latest(app: &TestApp) -> Value {
    app.admin.list("/v1/audit-log").await.remove(0)
}

async fn a_change_shows_from_what_to_what_until_its_tenant_is_deleted(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let hook = acme.webhook().await;
    let (origin, url) = (hook.receiver.url(""), hook.receiver.url("/hidden?hidden"));
    let change =
        json!({ "url": url, "tags": ["hidden"], "headers": { "X-Key": "hidden" }, "rateLimit": 5 });
    hook.edit(change).await.expect(200);
    assert_eq!(
        latest(&app).await["changes"],
        json!([
            { "field": "url", "from": origin, "to": origin },
            { "field": "tags", "from": 0, "to": 1 },
            { "field": "headers", "from": [], "to": ["X-Key"] },
            { "field": "rateLimit", "from": null, "to": 5 },
        ])
    );
    acme.api.patch("/v1/account", json!({ "notifyEmail": "eva@customer.test" })).await.expect(200);
    assert_eq!(latest(&app).await["changes"][0]["from"], "acme@customer.test");

    app.admin.delete("/v1/tenants/acme").await.expect(200);

    assert_eq!(app.admin.list("/v1/audit-log?tenant=acme").await.len(), 6);
    assert!(!app.store_holds("customer.test").await);
}

async fn erasures_and_replays_show_how_many_they_touched(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let hook = acme.webhook_with(json!({ "isActive": false })).await;
    for subject in ["hidden", "hidden", "kept", "kept", "kept"] {
        acme.publish_with(json!({ "subject": subject })).await;
    }
    app.admin
        .post("/v1/erasures", json!({ "tenant": "acme", "subject": "hidden" }))
        .await
        .expect(200);
    hook.post("enable", json!({ "replay": true })).await.expect(200);
    app.advance("1s").await;
    hook.post("replay", json!({ "include": ["delivered"] })).await.expect(202);

    let log = app.admin.list("/v1/audit-log").await;
    assert_eq!(
        column(&log[..3], "action"),
        ["webhook.replay", "webhook.enable_and_replay", "subject.erase"]
    );
    assert_eq!([0, 1, 2].map(|index| &log[index]["count"]), [3, 3, 2]);
    assert!(!json!(log).to_string().contains("hidden"));
}

async fn a_reset_of_the_admin_key_is_recorded(setup: Setup) {
    const KEY: &str = "another-admin-key-of-this-test-suite";
    let mut app = setup.start().await;
    app.restart_with(|settings| settings.admin_key = KEY.parse().ok()).await;
    app.restart().await;

    let [entry] = &app.admin.with_key(KEY).list("/v1/audit-log").await[..] else { panic!() };
    assert_eq!([&entry["action"], &entry["actor"]], ["key.reset_admin", "command line"]);
}

async fn a_key_shows_when_it_was_last_used(setup: Setup) {
    let mut app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let key = app
        .admin
        .post("/v1/platform-keys", json!({ "name": "a", "scope": "publish" }))
        .await
        .expect(201);
    assert_eq!(app.admin.list("/v1/tenants/acme/keys").await[0]["lastUsedAt"], Value::Null);
    for _ in 0..2 {
        app.advance("1h").await;
        app.admin
            .with_key(&text(&key["key"]))
            .post("/v1/events", acme.event(json!({})))
            .await
            .expect(202);
    }
    acme.api.get("/v1/webhooks").await.expect(200);
    app.restart().await;

    for keys in ["/v1/platform-keys", "/v1/tenants/acme/keys"] {
        assert_eq!(time(&app.admin.list(keys).await[0]["lastUsedAt"]), app.now());
    }
}
