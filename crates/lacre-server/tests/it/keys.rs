//! Which key opens which route.

use crate::support::*;

on_both_databases!(
    every_route_admits_only_the_keys_that_it_should,
    a_platform_key_names_the_account_that_it_acts_on,
    a_revoked_key_is_refused_at_once_on_every_node,
    a_new_admin_key_on_the_command_line_replaces_the_old_one,
);

/// Who besides an `admin` key may call a route.
fn admitted(method: &str, path: &str) -> &'static [&'static str] {
    let of_an_account = [
        "account",
        "webhooks",
        "deliveries",
        "events",
        "event-types",
        "jobs",
        "listeners",
        "timeline",
        "timeline.csv",
    ];
    let of_an_account = path.split('/').nth(2).is_some_and(|name| of_an_account.contains(&name));
    match (method, path) {
        (_, "/healthz" | "/readyz") => &["nobody", "publish", "read", "tenant"],
        ("POST", "/v1/events" | "/v1/events/batch") => &["publish"],
        ("DELETE", "/v1/events/{id}") => &[],
        ("GET", _) if of_an_account && !path.starts_with("/v1/listeners") => &["read", "tenant"],
        _ if of_an_account => &["tenant"],
        ("GET", _) => &["read"],
        _ => &[],
    }
}

async fn platform_key(app: &TestApp, scope: &str) -> Value {
    app.admin.post("/v1/platform-keys", json!({ "name": scope, "scope": scope })).await.expect(201)
}

async fn every_route_admits_only_the_keys_that_it_should(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await.sandbox().await;
    let mut callers = vec![
        ("admin", acme.platform.clone()),
        ("tenant", acme.api.clone()),
        ("nobody", app.admin.anonymous()),
        ("nobody", app.admin.with_key("sk_live_unknown")),
    ];
    for scope in ["publish", "read"] {
        callers
            .push((scope, acme.platform.with_key(&text(&platform_key(&app, scope).await["key"]))));
    }

    for (method, route) in app.admin.routes().await {
        let path = route.replace(['{', '}'], "").replace("/search", "/search?q=a");
        for (name, caller) in &callers {
            // With a malformed body and unknown ids, an admitted call changes nothing.
            let reply = caller.send(&method, &path, if method == "GET" { "" } else { "{" }).await;
            if *name == "admin" || admitted(&method, &route).contains(name) {
                assert!(
                    [200, 400, 404].contains(&reply.status),
                    "{name}: {method} {route}: {}",
                    reply.text
                );
            } else if *name == "nobody" {
                reply.refused(401, "unauthorized", "key");
                assert_eq!(reply.header("www-authenticate"), Some("Bearer"));
            } else {
                reply.refused(403, "forbidden", "key");
            }
        }
    }
}

async fn a_platform_key_names_the_account_that_it_acts_on(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    app.tenant("other", "certyneo").await;
    assert!(acme.key.starts_with("sk_live_") && acme.sandbox().await.key.starts_with("sk_test_"));
    assert_eq!(acme.platform.get("/v1/account").await.expect(200)["id"], "acme");

    for (caller, status, code, words) in [
        (app.admin.clone(), 403, "forbidden", "`Lacre-Tenant`"),
        (app.admin.with_header("lacre-tenant", "acme"), 403, "forbidden", "`Lacre-Environment`"),
        (acme.platform.with_header("lacre-tenant", "nobody"), 404, "not_found", "tenant"),
        (
            acme.platform.with_header("lacre-environment", "prod"),
            422,
            "invalid_field",
            "live, test",
        ),
        (acme.api.with_header("lacre-tenant", "other"), 403, "forbidden", "another tenant"),
        (acme.api.with_header("lacre-environment", "test"), 403, "forbidden", "environment"),
    ] {
        caller.get("/v1/webhooks").await.refused(status, code, words);
    }
}

async fn a_revoked_key_is_refused_at_once_on_every_node(setup: Setup) {
    let mut app = setup.start().await;
    let second = app.second_node().await;
    let acme = app.tenant("acme", "certyneo").await;
    let key = platform_key(&app, "publish").await;
    let publisher = app.admin.on(second).with_key(&text(&key["key"]));
    publisher.post("/v1/events", acme.event(json!({}))).await.expect(202);
    let tenant_key = text(&app.admin.list("/v1/tenants/acme/keys").await[0]["id"]);
    let wrong_list = app.admin.delete(&format!("/v1/platform-keys/{tenant_key}")).await;
    wrong_list.refused(404, "not_found", "key");

    app.admin.delete(&format!("/v1/platform-keys/{}", text(&key["id"]))).await.expect(200);
    publisher.post("/v1/events", acme.event(json!({}))).await.refused(
        401,
        "unauthorized",
        "revoked",
    );
    app.admin.delete(&format!("/v1/tenants/acme/keys/{tenant_key}")).await.expect(200);
    acme.api.on(second).get("/v1/account").await.refused(401, "unauthorized", "revoked");

    assert_eq!(acme.platform.list("/v1/events").await.len(), 1);
    assert_eq!(column(&app.admin.list("/v1/platform-keys").await, "name"), ["admin"]);
    let actions = column(&app.admin.list("/v1/audit-log?tenant=acme").await, "action");
    assert_eq!(actions, ["key.revoke", "key.create", "tenant.create"]);
}

async fn a_new_admin_key_on_the_command_line_replaces_the_old_one(setup: Setup) {
    const NEW: &str = "a-new-admin-key-of-enough-length";
    let mut app = setup.start().await;

    app.restart_with(|settings| settings.admin_key = NEW.parse().ok()).await;
    app.restart_with(|settings| settings.admin_key = None).await;

    assert!(app.nodes[0].new_admin_key.is_none());
    app.admin.get("/v1/tenants").await.refused(401, "unauthorized", "key");
    app.admin.with_key(NEW).get("/v1/tenants").await.expect(200);
}
