//! Listeners, whose requests are fetched, and the made-up events that try them.

use crate::support::*;

on_both_databases!(
    a_fetched_request_is_signed_and_its_answer_settles_it,
    an_unanswered_request_comes_again_and_costs_no_attempt,
    a_failure_is_retried_on_schedule_and_counted_once,
    a_pause_holds_back_a_listener_too,
    listeners_are_few_private_and_for_test_events,
    editing_a_listener_never_makes_lacre_call_it,
    a_listener_lasts_while_it_is_used_or_has_work,
    a_scenario_reaches_one_test_webhook_as_declared,
);

struct Listener {
    id: String,
    secret: String,
    api: Api,
}

impl Listener {
    async fn create(tenant: &Tenant, url: &str) -> Self {
        let created = tenant.api.post("/v1/listeners", json!({ "url": url })).await.expect(201);
        Self { id: text(&created["id"]), secret: text(&created["secret"]), api: tenant.api.clone() }
    }

    async fn post(&self, action: &str, body: Value) -> Reply {
        self.api.post(&format!("/v1/listeners/{}/{action}", self.id), body).await
    }

    async fn fetch(&self) -> Value {
        self.post("next", json!({ "wait": false })).await.expect(200)["request"].take()
    }

    async fn answer(&self, request: &Value, status: u16) -> Reply {
        let report = json!({
            "deliveryId": request["deliveryId"],
            "attempt": request["attempt"],
            "durationMs": 7,
            "response": { "status": status, "body": "x".repeat(5000) },
        });
        self.post("attempts", report).await
    }
}

const LOCAL: &str = "http://localhost:3000/hook";

async fn sandbox(setup: Setup, contract: &str) -> (TestApp, Tenant, Listener) {
    let app = setup.start().await;
    let tenant = app.tenant("acme", contract).await.sandbox().await;
    let listener = Listener::create(&tenant, LOCAL).await;
    (app, tenant, listener)
}

async fn a_fetched_request_is_signed_and_its_answer_settles_it(setup: Setup) {
    let (mut app, acme, listener) = sandbox(setup, "firmalo").await;
    let other_node = acme.on(app.second_node().await);
    let (fetched, event) = tokio::join!(listener.post("next", json!({})), other_node.publish());
    let mut request = fetched.expect(200)["request"].take();
    if request.is_null() {
        request = listener.fetch().await;
    }
    assert_eq!(request["deliveryId"], event.delivery());
    let received = Received {
        method: "POST".into(),
        target: "/hook".into(),
        headers: serde_json::from_value(request["headers"].clone()).unwrap(),
        body: text(&request["body"]).into(),
        tls_resumed: false,
    };
    assert_eq!(signers(&received, &[&listener.secret]), [0]);
    assert_eq!(received.header_names()[..2], ["Content-Type", "User-Agent"]);

    listener.answer(&request, 204).await.expect(200);
    let delivery = acme.delivery(event.delivery()).await;
    assert_eq!(delivery["status"], "delivered");
    assert_eq!(text(&delivery["attempts"][0]["responseBody"]).len(), 4096);
    listener.answer(&request, 204).await.refused(409, "stale_attempt", "not waiting");
}

async fn an_unanswered_request_comes_again_and_costs_no_attempt(setup: Setup) {
    let (mut app, acme, listener) = sandbox(setup, "firmalo").await;
    acme.publish().await;
    let lost = listener.fetch().await;
    assert_eq!(listener.fetch().await, Value::Null);
    app.restart().await;
    app.advance("20s").await;
    let again = listener.fetch().await;
    assert_eq!((&again["attempt"], &again["body"]), (&json!(1), &lost["body"]));
}

async fn a_failure_is_retried_on_schedule_and_counted_once(setup: Setup) {
    let (app, acme, listener) = sandbox(setup, "certyneo").await;
    let event = acme.publish().await;
    let first = listener.fetch().await;
    let answer = || listener.answer(&first, 500);
    let replies: [Reply; 4] = tokio::join!(answer(), answer(), answer(), answer()).into();
    assert!(replies.iter().all(|reply| matches!(reply.status, 200 | 409)));
    assert_eq!(acme.delivery(event.delivery()).await["attemptCount"], 1);
    app.advance("59s").await;
    assert_eq!(listener.fetch().await, Value::Null);
    app.advance("1s").await;
    let second = listener.fetch().await;
    listener.answer(&first, 200).await.refused(409, "stale_attempt", "not waiting");
    listener.answer(&second, 42).await.refused(422, "invalid_field", "response.status");

    listener.answer(&second, 410).await.expect(200);
    assert_eq!(acme.state(event.delivery()).await, "dead: rejected");
    let webhook = acme.api.get(&format!("/v1/webhooks/{}", listener.id)).await.expect(200);
    assert_eq!(webhook["isActive"], true);
}

async fn a_pause_holds_back_a_listener_too(setup: Setup) {
    let (app, acme, listener) = sandbox(setup, "firmalo").await;
    for target in [json!({}), json!({ "tenant": "acme" })] {
        app.admin.post("/v1/pause", target.clone()).await.expect(200);
        let event = acme.publish().await;
        assert_eq!(listener.fetch().await, Value::Null);
        app.admin.post("/v1/resume", target).await.expect(200);
        assert_eq!(listener.fetch().await["deliveryId"], event.delivery());
    }
}

async fn listeners_are_few_private_and_for_test_events(setup: Setup) {
    let (app, acme, listener) = sandbox(setup, "firmalo").await;
    let ordinary = acme.webhook().await;
    ordinary.receiver.answer(500);
    for _ in 1..5 {
        Listener::create(&acme, LOCAL).await;
    }
    let new = json!({ "url": LOCAL });
    acme.api.post("/v1/listeners", new.clone()).await.refused(409, "too_many_listeners", "5");
    let live = app.tenant("globex", "firmalo").await;
    live.api.post("/v1/listeners", new).await.refused(403, "forbidden", "sk_test_");

    let event = acme.publish().await;
    let next = |id: &str| format!("/v1/listeners/{id}/next");
    live.sandbox().await.api.post(&next(&listener.id), json!({})).await.expect(404);
    acme.api.post(&next(&ordinary.id), json!({})).await.refused(404, "not_found", "listener");
    let not_its_own = json!({ "deliveryId": event.deliveries[1], "attempt": 1 });
    listener.answer(&not_its_own, 200).await.refused(404, "not_found", "delivery");
}

async fn editing_a_listener_never_makes_lacre_call_it(setup: Setup) {
    let app = setup.start().await;
    let (acme, receiver) =
        (app.tenant("acme", "firmalo").await.sandbox().await, Receiver::start().await);
    let listener = Listener::create(&acme, &receiver.url("/hook")).await;
    let path = format!("/v1/webhooks/{}", listener.id);
    let moved = acme.api.patch(&path, json!({ "url": receiver.url("/other") })).await;
    moved.refused(409, "listener", "cannot change");
    acme.api.patch(&path, json!({ "expiresAt": null })).await.expect(422);
    let same_url = json!({ "url": receiver.url("/hook"), "isActive": false });
    acme.api.patch(&path, same_url).await.expect(200);
    for action in ["enable", "rotate-secret"] {
        let edited = acme.api.post(&format!("{path}/{action}"), json!({})).await.expect(200);
        assert!(edited["expiresAt"].is_string());
    }
    acme.api.post(&format!("{path}/test"), json!({})).await.expect(409);
    let event = acme.publish().await;
    acme.replay(event.delivery()).await.expect(202);
    app.advance("1h").await;
    assert_eq!(receiver.connections(), 0);
    assert_eq!(listener.fetch().await["deliveryId"], event.delivery());
}

async fn a_listener_lasts_while_it_is_used_or_has_work(setup: Setup) {
    let (app, acme, used) = sandbox(setup, "firmalo").await;
    let abandoned = Listener::create(&acme, LOCAL).await;
    app.advance("2days").await;
    used.fetch().await;
    app.advance("2days").await;
    app.expire().await;
    abandoned.post("next", json!({})).await.expect(404);

    acme.publish().await;
    let (request, path) = (used.fetch().await, format!("/v1/listeners/{}", used.id));
    acme.api.delete(&path).await.refused(409, "listener_busy", "pending");
    used.answer(&request, 200).await.expect(200);
    acme.api.delete(&path).await.expect(200);
    assert!(acme.api.list("/v1/webhooks").await.is_empty());
}

async fn a_scenario_reaches_one_test_webhook_as_declared(setup: Setup) {
    let (app, acme, listener) = sandbox(setup, "firmalo").await;
    let hook = acme.webhook().await;
    let second_signer = json!({ "name": "two-signers", "step": 1 });
    let trigger = format!("/v1/webhooks/{}/trigger", listener.id);
    let queued = acme.api.post(&trigger, second_signer.clone()).await.expect(200);
    assert_eq!(acme.deliveries("").await, [text(&queued["deliveryId"])]);
    assert!(text(&listener.fetch().await["body"]).contains("second.signer@example.com"));

    assert_eq!(hook.post("trigger", second_signer.clone()).await.expect(200)["nextStep"], 2);
    let [request] = &hook.receiver.requests()[..] else { panic!("one request") };
    assert_eq!(request.json()["data"]["document"]["status"], "SIGNED");
    assert_eq!(acme.deliveries("").await.len(), 1);

    let past_the_end = hook.post("trigger", json!({ "name": "two-signers", "step": 3 })).await;
    past_the_end.refused(422, "invalid_field", "below 3");
    hook.post("trigger", json!({ "name": "x" })).await.refused(422, "invalid_field", "one-rejects");
    let own_data = json!({ "name": "document.signed", "data": {} });
    hook.post("trigger", own_data.clone()).await.refused(403, "forbidden", "platform");
    acme.platform.post(&trigger, own_data).await.refused(422, "invalid_field", "data.document");
    let live = app.tenant("globex", "firmalo").await.webhook().await;
    live.post("trigger", second_signer).await.refused(422, "invalid_field", "test webhook only");
}
