//! The operator's webhook, pausing, and recovery from an outage of the platform's own.

use lacre_sender::Target;
use lacre_service::OperatorWebhook;

use crate::support::*;

on_both_databases!(
    the_operator_hears_of_dead_letters_and_disablings_in_requests_that_verify,
    an_operators_webhook_that_fails_raises_nothing_and_can_be_replayed,
    a_pause_accepts_events_and_uses_up_no_attempt,
    one_tenant_can_be_paused_alone,
    a_node_started_paused_sends_nothing_until_resumed,
    recovery_undoes_the_outage_and_nothing_else,
);

/// Its receiver is outside the allowed network.
pub async fn with_operator(setup: Setup) -> (TestApp, Receiver) {
    let receiver = Receiver::start_at("127.0.0.2:0", None).await;
    let webhook = OperatorWebhook {
        target: Target::parse(&receiver.url("/alerts")).unwrap(),
        contract: "standard-webhooks".into(),
        secret: None,
    };
    let setup = setup.with(move |settings| settings.operator_webhook = Some(webhook.clone()));
    (setup.start().await, receiver)
}

async fn the_operator_hears_of_dead_letters_and_disablings_in_requests_that_verify(setup: Setup) {
    let (mut app, operator) = with_operator(setup).await;
    let secret =
        std::fs::read_to_string(app.nodes[0].new_operator_secret.as_ref().unwrap()).unwrap();
    app.restart().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    hook.receiver.answer(410);

    let event = acme.publish().await;
    app.settle().await;
    acme.publish_many(3).await;
    app.settle().await;

    let mut alerts: Vec<_> = operator.requests().iter().map(Received::json).collect();
    alerts.sort_by_key(|alert| text(&alert["type"]));
    assert_eq!(column(&alerts, "type"), ["delivery.dead", "webhook.disabled"]);
    assert_eq!(alerts[0]["data"]["deliveryId"], event.delivery());
    assert_eq!(
        alerts[1]["data"],
        json!({ "tenant": "acme", "environment": "live", "webhookId": hook.id,
                "reason": "endpoint_gone", "consecutiveFailures": 1, "lastStatus": 410 })
    );
    for request in operator.requests() {
        assert_eq!(signers(&request, &[secret.trim()]), [0]);
        assert!(!request.text().contains("env_1"));
    }
    assert_eq!(column(&app.admin.list("/v1/tenants").await, "id"), ["acme"]);
    acme.try_publish(json!({ "tenant": "_operator" })).await.refused(404, "not_found", "tenant");
}

async fn an_operators_webhook_that_fails_raises_nothing_and_can_be_replayed(setup: Setup) {
    let unwarned = "name = 'late-certyneo'\nextends = 'certyneo'\nnotices.failing_after = '30d'";
    let (app, operator) = with_operator(setup.contract(unwarned)).await;
    let acme = app.tenant("acme", "late-certyneo").await;
    let hook = acme.webhook().await;
    hook.receiver.answer(401);
    operator.answer(410);

    for alerts in [1, 2] {
        acme.publish().await;
        app.advance("10d").await;
        assert_eq!(operator.count(), alerts);
    }

    assert_eq!(app.admin.get("/v1/status").await.expect(200)["noticesWaiting"], 0);
    let own = acme.platform.with_header("lacre-tenant", "_operator");
    let webhook = text(&own.list("/v1/webhooks").await[0]["id"]);
    let watcher = json!({ "name": "watcher", "scope": "read" });
    let watcher = text(&app.admin.post("/v1/platform-keys", watcher).await.expect(201)["key"]);
    own.with_key(&watcher).get("/v1/webhooks").await.refused(403, "forbidden", "admin");
    let failing = app.admin.with_key(&watcher).list("/v1/failing-webhooks").await;
    assert!(column(&failing, "url").contains(&operator.url("")), "only its origin is shown");
    operator.answer(200);
    own.post(&format!("/v1/webhooks/{webhook}/replay"), json!({})).await.expect(202);
    app.settle().await;
    assert_eq!(own.list("/v1/deliveries?status=delivered").await.len(), 2);
}

async fn a_pause_accepts_events_and_uses_up_no_attempt(setup: Setup) {
    let mut app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    hook.receiver.script([500]);
    let retried = acme.publish().await;
    app.settle().await;

    assert_eq!(app.admin.send("POST", "/v1/pause", "").await.expect(200)["paused"], true);
    app.restart().await;
    let second = app.second_node().await;
    let new = acme.on(second).publish().await;
    app.advance("10d").await;
    hook.post("test", json!({})).await.refused(409, "paused", "paused");
    assert_eq!(hook.receiver.count(), 1);

    app.admin.send("POST", "/v1/resume", "").await.expect(200);
    app.settle().await;
    assert_eq!(acme.deliveries("status=delivered").await.len(), 2);
    assert_eq!(acme.delivery(retried.delivery()).await["attemptCount"], 2);
    assert_eq!(acme.delivery(new.delivery()).await["attemptCount"], 1);
}

async fn one_tenant_can_be_paused_alone(setup: Setup) {
    let app = setup.start().await;
    let (acme, other) = (app.tenant("acme", "firmalo").await, app.tenant("other", "firmalo").await);
    let (paused, running) = (acme.webhook().await, other.webhook().await);
    app.admin.post("/v1/pause", json!({ "tenant": "nobody" })).await.refused(
        404,
        "not_found",
        "tenant",
    );

    app.admin.post("/v1/pause", json!({ "tenant": "acme" })).await.expect(200);
    acme.publish().await;
    other.publish().await;
    app.admin.post("/v1/resume", json!({})).await.expect(200);
    app.advance("1h").await;
    assert_eq!((paused.receiver.count(), running.receiver.count()), (0, 1));

    app.admin.post("/v1/resume", json!({ "tenant": "acme" })).await.expect(200);
    app.settle().await;
    assert_eq!(paused.receiver.count(), 1);
}

async fn a_node_started_paused_sends_nothing_until_resumed(setup: Setup) {
    let mut app = setup.with(|settings| settings.paused = true).start().await;
    let acme = app.tenant("acme", "firmalo").await;
    let hook = acme.webhook().await;

    for sent in [0, 1] {
        acme.publish().await;
        app.advance("1h").await;
        assert_eq!(hook.receiver.count(), sent);
        assert_eq!(app.admin.get("/v1/status").await.expect(200)["paused"], true);
        app.admin.post("/v1/resume", json!({})).await.expect(200);
        app.settle().await;
        assert_eq!(hook.receiver.count(), sent + 1);
        app.restart().await;
    }
}

async fn recovery_undoes_the_outage_and_nothing_else(setup: Setup) {
    let app = setup.start().await;
    let (acme, other) =
        (app.tenant("acme", "certyneo").await, app.tenant("other", "certyneo").await);
    let (long_gone, by_hand) = (acme.webhook().await, acme.webhook().await);
    let (disabled, hurt, others) =
        (acme.webhook().await, acme.webhook().await, other.webhook().await);
    long_gone.receiver.script([410]);
    hurt.receiver.script([401, 401, 401]);
    let before = acme.publish().await;
    app.advance("1d").await;

    let since = app.now();
    by_hand.post("disable", json!({})).await.expect(200);
    disabled.receiver.script([404]);
    others.receiver.script([404]);
    let during = acme.publish().await;
    other.publish().await;
    app.advance("1h").await;
    let until = app.now();
    app.advance("1h").await;
    let after = acme.publish().await;
    app.settle().await;

    let outage = json!({ "since": since, "until": until, "tenant": "acme" });
    assert_eq!(app.admin.post("/v1/recover", outage).await.expect(202)["webhooksEnabled"], 1);
    app.settle().await;

    for (hook, active) in
        [(&long_gone, false), (&by_hand, false), (&disabled, true), (&others, false)]
    {
        assert_eq!(hook.get().await["isActive"], active);
    }
    assert!(acme.deliveries(&format!("status=dead&webhookId={}", disabled.id)).await.is_empty());
    let still_dead = acme.deliveries(&format!("status=dead&webhookId={}", hurt.id)).await;
    assert_eq!(still_dead, [after.deliveries[3].as_str(), &before.deliveries[3]]);
    assert_eq!(acme.state(&during.deliveries[3]).await, "delivered");

    app.admin.post("/v1/recover", json!({ "since": since })).await.expect(202);
    app.settle().await;
    assert_eq!(other.deliveries("status=delivered").await.len(), 1);
    app.admin.post("/v1/recover", json!({})).await.refused(422, "invalid_field", "since");
}
