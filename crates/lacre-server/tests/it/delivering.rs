//! What holds of a delivery under every contract.

use lacre_testkit::{dns::DnsFault, proxy::Proxy};

use crate::support::*;

on_both_databases!(
    data_keeps_its_bytes_across_a_failure_a_restart_and_a_replay,
    any_2xx_is_a_success_whatever_follows_it,
    a_response_is_cut_and_shown_lossily,
    a_delay_counts_from_the_end_of_the_attempt,
    a_due_retry_starts_without_being_asked,
    a_retry_goes_to_the_current_url,
    dns_faults_are_retried_on_schedule,
    a_proxy_that_is_down_uses_up_no_attempt,
    a_shutdown_uses_up_no_attempt,
    a_corrected_contract_helps_what_is_pending_and_leaves_its_body,
    a_bad_certificate_is_recorded_with_its_hint_and_retried,
    a_connection_closed_as_it_is_reused_uses_up_no_attempt,
);

async fn data_keeps_its_bytes_across_a_failure_a_restart_and_a_replay(setup: Setup) {
    const DATA: &str = r#"{"z":9007199254740993, "a":1.10,"m":-0,"s":"ñ\u00f1<&>\/\u0000"}"#;
    let mut app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let hook = acme.webhook().await;
    hook.receiver.script([500]);
    let event = Published::from(&acme.try_publish_raw(DATA).await.expect(202));
    app.settle().await;

    app.restart().await;
    app.advance("6s").await;
    acme.replay(event.delivery()).await.expect(202);
    app.settle().await;

    let body = format!(
        r#"{{"type":"invoice.paid","timestamp":"2026-11-11T18:30:00.000Z","data":{DATA}}}"#
    );
    assert_eq!(hook.receiver.count(), 3);
    for request in hook.receiver.requests() {
        assert_eq!(request.text(), body);
        assert_eq!(request.header("webhook-id"), Some(event.delivery()));
        assert_eq!(signers(&request, &[&hook.secret]), [0]);
    }
    assert_eq!(acme.delivery(event.delivery()).await["body"], body);
    for path in ["/v1/events".into(), format!("/v1/events/{}", event.id)] {
        assert!(acme.api.get(&path).await.text.contains(DATA), "{path}");
    }
}

async fn any_2xx_is_a_success_whatever_follows_it(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "firmalo").await;
    let hook = acme.webhook().await;
    let cut_short = Answer::raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nhalf").then_close();
    hook.receiver.script([204.into(), Answer::status(299).body(r#"{"error":true}"#), cut_short]);

    acme.publish_many(3).await;
    app.advance("1h").await;

    assert_eq!((acme.deliveries("status=delivered").await.len(), hook.receiver.count()), (3, 3));
}

async fn a_response_is_cut_and_shown_lossily(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "firmalo").await;
    let hook = acme.webhook().await;
    let latin_1_then_utf_8 = [b"a\xf1o\0!", "ñ".repeat(4000).as_bytes()].concat();
    hook.receiver.answer(Answer::status(500).body(latin_1_then_utf_8));

    let event = acme.publish().await;
    app.settle().await;

    let shown = &acme.delivery(event.delivery()).await["attempts"][0]["responseBody"];
    assert_eq!(*shown, format!("a\u{fffd}o\0!{}\u{fffd}", "ñ".repeat((4096 - 6) / 2)));
}

async fn a_delay_counts_from_the_end_of_the_attempt(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "firmalo").await;
    let hook = acme.webhook().await;
    hook.receiver.script([Answer::status(500).held()]);
    acme.publish().await;

    hook.receiver.wait_until_held(1).await;
    app.move_clock(duration("9s"));
    hook.receiver.release();

    app.expect_retries(&hook, &["1m"]).await;
}

async fn a_due_retry_starts_without_being_asked(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "firmalo").await;
    let hook = acme.webhook().await;
    hook.receiver.script([500]);
    acme.publish().await;
    app.settle().await;

    app.move_clock(duration("1m"));

    let retry = &hook.receiver.wait_for(2).await[1];
    assert_eq!(retry.header("X-Signature-Timestamp"), Some("1794421860"));
}

async fn a_retry_goes_to_the_current_url(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "firmalo").await;
    let (hook, moved) = (acme.webhook().await, Receiver::start().await);
    hook.receiver.answer(500);
    let event = acme.publish().await;
    app.settle().await;

    hook.edit(json!({ "url": moved.url("/moved") })).await.expect(200);
    app.advance("1m").await;

    assert_eq!((hook.receiver.count(), moved.count()), (1, 1));
    assert_eq!(acme.state(event.delivery()).await, "delivered");
}

async fn dns_faults_are_retried_on_schedule(setup: Setup) {
    let quick = "name = 'quick'\nextends = 'standard-webhooks'\ndelivery.timeout = '2s'\n\
                 delivery.retry_delays = ['1m', '5m', '15m']\ndelivery.jitter_percent = 0";
    let app = setup.contract(quick).start().await;
    let (acme, receiver) = (app.tenant("acme", "quick").await, Receiver::start().await);
    app.dns.point("hooks.test", &["127.0.0.1"]);
    acme.webhook_with(json!({ "url": receiver.url_as("hooks.test", "/") })).await;

    app.dns.fail("hooks.test", DnsFault::ServFail);
    let event = acme.publish().await;
    app.settle().await;
    app.dns.fail("hooks.test", DnsFault::NxDomain);
    app.advance("1m").await;
    app.dns.fail("hooks.test", DnsFault::Silence);
    app.advance("5m").await;
    app.dns.point("hooks.test", &["127.0.0.1"]);
    app.advance("15m").await;

    let delivery = acme.delivery(event.delivery()).await;
    let attempts = delivery["attempts"].as_array().unwrap();
    assert_eq!(column(&attempts[..3], "failure"), ["dns", "dns", "timeout"]);
    assert_eq!((attempts.len(), &delivery["status"]), (4, &json!("delivered")));
}

async fn a_proxy_that_is_down_uses_up_no_attempt(setup: Setup) {
    let proxy = Proxy::start().await;
    let url = proxy.url();
    proxy.refuse_with(407);
    let setup = setup.with(move |settings| settings.sender.proxy = Some(url.parse().unwrap()));
    let mut app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    let event = acme.publish().await;

    for _ in 0..6 {
        app.advance("2h").await;
    }
    hook.post("test", json!({})).await.refused(503, "cannot_send", "proxy");
    assert_eq!(acme.delivery(event.delivery()).await["attemptCount"], 0);

    app.restart_with(|settings| settings.sender.proxy = None).await;
    app.advance("1s").await;
    assert_eq!(acme.state(event.delivery()).await, "delivered");
    assert_eq!(acme.delivery(event.delivery()).await["attemptCount"], 1);
}

async fn a_shutdown_uses_up_no_attempt(setup: Setup) {
    let mut app = setup.start().await;
    let acme = app.tenant("acme", "firmalo").await;
    let hook = acme.webhook().await;
    hook.receiver.script([Answer::hang()]);
    let event = acme.publish().await;
    hook.receiver.wait_until_held(1).await;

    app.stop().await;
    hook.receiver.release();
    app.restart().await;
    app.settle().await;

    assert_eq!(hook.last().body, hook.receiver.requests()[0].body);
    assert_eq!(acme.state(event.delivery()).await, "delivered");
    assert_eq!(acme.delivery(event.delivery()).await["attemptCount"], 1);
}

async fn a_corrected_contract_helps_what_is_pending_and_leaves_its_body(setup: Setup) {
    let corrected = r#"
        name = "ours"
        extends = "standard-webhooks"
        body.template = '{"kind":"{event_type}","data":{data}}'
        body.delivery_id = { prefix = "new_", encoding = "base36" }
        headers.X-Version = "2"
        delivery = { retry_delays = ["1s", "2s"], jitter_percent = 0 }"#;
    let mut app = setup.contract("name = 'ours'\nextends = 'standard-webhooks'").start().await;
    let acme = app.tenant("acme", "ours").await;
    let hook = acme.webhook().await;
    hook.receiver.script([500, 500]);
    let old = acme.publish().await;
    app.settle().await;

    app.restart_with(move |settings| settings.contracts = contracts(corrected)).await;
    app.advance("6s").await;
    app.expect_retries(&hook, &["2s"]).await;

    let (first, retry) = (&hook.receiver.requests()[0], hook.last());
    assert_eq!((first.header("X-Version"), retry.header("X-Version")), (None, Some("2")));
    assert_eq!((retry.text(), retry.header("webhook-id")), (first.text(), Some(old.delivery())));
    assert_eq!(acme.delivery(old.delivery()).await["body"], first.text());
    acme.publish().await;
    app.settle().await;
    assert_eq!(hook.last().text(), r#"{"kind":"invoice.paid","data":{"invoice":1}}"#);

    let builtin = lacre_core::contract::Contracts::builtin();
    let refusal = app.refusal_to_start(|settings| settings.contracts = builtin).await;
    assert!(refusal.contains("`ours`, which is not loaded"), "{refusal}");
}

async fn a_bad_certificate_is_recorded_with_its_hint_and_retried(setup: Setup) {
    let authority = lacre_testkit::tls::Authority::new();
    let tls = lacre_sender::tls_config(Some(authority.pem().as_bytes())).unwrap();
    let app = setup.with(move |settings| settings.sender.tls = tls.clone()).start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let expired = Receiver::start_tls(&authority.expired()).await;
    let renewed = Receiver::start_tls(&authority.certificate()).await;
    let hook = acme.webhook_with(json!({ "url": expired.url("/") })).await;
    let event = acme.publish().await;
    app.settle().await;

    hook.edit(json!({ "url": renewed.url("/") })).await.expect(200);
    app.advance("1m").await;

    let delivery = acme.delivery(event.delivery()).await;
    assert_eq!(delivery["attempts"][0]["failure"], "certificate_expired");
    assert!(text(&delivery["attempts"][0]["error"]).contains("renew it"));
    assert_eq!((&delivery["status"], &delivery["attemptCount"]), (&json!("delivered"), &json!(2)));
}

async fn a_connection_closed_as_it_is_reused_uses_up_no_attempt(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    hook.receiver.script([Answer::ok(), Answer::close()]);
    acme.publish().await;
    app.settle().await;

    let event = acme.publish().await;
    app.settle().await;

    let delivery = acme.delivery(event.delivery()).await;
    assert_eq!((&delivery["status"], &delivery["attemptCount"]), (&json!("delivered"), &json!(1)));
    assert_eq!((hook.receiver.count(), hook.receiver.connections()), (3, 2));
}
