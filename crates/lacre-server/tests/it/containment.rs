//! A fault stays where it is: in one webhook, one node or one moment.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use lacre_sender::Target;
use lacre_service::OperatorWebhook;
use lacre_testkit::{proxy::Proxy, tls::Authority};
use rustls::{pki_types::UnixTime, time_provider::TimeProvider};

use crate::support::*;

on_both_databases!(
    an_unreadable_webhook_is_set_aside_and_once_mended_misses_nothing,
    an_unreadable_webhook_can_be_deleted,
    a_damaged_dead_letter_stops_no_replay_and_no_deletion,
    an_unreadable_event_sets_aside_only_its_webhook,
    a_secret_that_cannot_sign_sets_its_webhook_aside,
    a_panic_while_sending_sets_aside_only_that_delivery,
    a_proxy_that_is_down_is_tried_once_at_a_time,
    a_clock_that_steps_ahead_for_a_moment_leaves_no_trace,
    ids_follow_a_clock_that_was_ahead_back,
    a_paused_tenants_webhooks_are_not_looked_at_until_it_resumes,
    a_disabling_reaches_the_operator_ahead_of_a_flood_of_dead_letters,
);

const OWN_FAULTS: &str = r#"lacre_attempts_total{outcome="own_fault"}"#;

async fn an_unreadable_webhook_is_set_aside_and_once_mended_misses_nothing(setup: Setup) {
    let mut app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let (hook, sibling) =
        (acme.webhook_with(json!({ "events": ["invoice.paid"] })).await, acme.webhook().await);
    hook.receiver.script([500]);
    acme.publish().await;
    app.settle().await;
    let set_events =
        |events| format!("UPDATE webhooks SET events = '{events}' WHERE id = '{}'", hook.id);
    app.execute(&set_events("[oops")).await;
    app.restart().await;
    app.advance("1m").await;

    acme.publish().await;
    let unwanted = acme.publish_with(json!({ "type": "invoice.voided" })).await;
    app.advance("1s").await;
    assert_eq!((hook.receiver.count(), sibling.receiver.count()), (1, 3));
    assert_eq!(app.admin.metric("lacre_webhooks_set_aside").await, 1.0);
    assert_eq!(app.count("lanes WHERE fault LIKE '%`events` cannot be read'").await, 1);

    app.execute(&set_events(r#"["invoice.paid"]"#)).await;
    app.advance("10s").await;
    assert_eq!(hook.receiver.count(), 3);
    assert_eq!(acme.state(&unwanted.deliveries[0]).await, "cancelled");
    assert_eq!(app.admin.metric("lacre_webhooks_set_aside").await, 0.0);
}

async fn an_unreadable_webhook_can_be_deleted(setup: Setup) {
    let mut app = setup.start().await;
    let acme = app.tenant("acme", "firmalo").await;
    let hook = acme.webhook().await;
    app.execute("UPDATE webhooks SET credentials = substr(credentials, 2)").await;
    app.restart().await;
    let event = acme.publish().await;
    app.settle().await;
    app.execute("UPDATE queue SET attempts = -1").await;

    acme.api.delete(&hook.path).await.expect(200);

    assert_eq!(
        (acme.state(event.delivery()).await.as_str(), hook.receiver.count()),
        ("cancelled", 0)
    );
}

async fn a_damaged_dead_letter_stops_no_replay_and_no_deletion(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    hook.receiver.script([400]);
    let event = acme.publish().await;
    app.settle().await;
    app.execute("UPDATE history SET attempts = -1").await;

    hook.post("replay", json!({})).await.expect(202);
    app.settle().await;

    assert_eq!(acme.state(event.delivery()).await, "delivered");
    assert_eq!(app.count("attempts WHERE number = 2").await, 1);
    app.execute("UPDATE history SET attempts = -1, size = -1").await;
    app.admin.delete("/v1/tenants/acme").await.expect(200);
    assert_eq!(app.count("history").await, 0);
}

async fn an_unreadable_event_sets_aside_only_its_webhook(setup: Setup) {
    let app = setup.start().await;
    let (acme, other) = (app.tenant("acme", "firmalo").await, app.tenant("other", "firmalo").await);
    let (hook, healthy) = (acme.webhook().await, other.webhook().await);
    app.admin.post("/v1/pause", json!({})).await.expect(200);
    acme.publish_with(json!({ "subject": "damaged" })).await;
    other.publish().await;
    app.execute("UPDATE events SET body_format = 1 WHERE 'damaged' IN (subject, subject_2)").await;

    app.admin.post("/v1/resume", json!({})).await.expect(200);
    app.advance("1s").await;

    assert_eq!((hook.receiver.count(), healthy.receiver.count()), (0, 1));
    assert_eq!(app.admin.metric("lacre_webhooks_set_aside").await, 1.0);
}

async fn a_secret_that_cannot_sign_sets_its_webhook_aside(setup: Setup) {
    let as_text = "name = 'ours'\nextends = 'standard-webhooks'\nsecret.key = 'text'";
    let mut app = setup.contract(as_text).start().await;
    let acme = app.tenant("acme", "ours").await;
    let hook = acme.webhook_with(json!({ "secret": format!("whsec_{}", "!".repeat(40)) })).await;
    let decoding = "name = 'ours'\nextends = 'standard-webhooks'";
    app.restart_with(|settings| settings.contracts = contracts(decoding)).await;

    acme.publish_many(300).await;
    for _ in 0..5 {
        app.advance("1s").await;
    }
    assert!(app.admin.metric(OWN_FAULTS).await < 150.0);
    assert_eq!(app.count("lanes WHERE fault LIKE 'the contract cannot sign%'").await, 1);

    hook.post("rotate-secret", json!({ "revokePrevious": true })).await.expect(200);
    app.settle().await;
    assert_eq!(hook.receiver.count(), 300);
}

/// A clock for TLS, which is read in the middle of a send.
#[derive(Debug, Default)]
struct PanicsOnce(AtomicBool);

impl TimeProvider for PanicsOnce {
    fn current_time(&self) -> Option<UnixTime> {
        assert!(self.0.swap(true, Ordering::Relaxed), "a payload");
        Some(UnixTime::now())
    }
}

async fn a_panic_while_sending_sets_aside_only_that_delivery(setup: Setup) {
    let authority = Authority::new();
    let mut tls = lacre_sender::tls_config(Some(authority.pem().as_bytes())).unwrap();
    Arc::make_mut(&mut tls).time_provider = Arc::new(PanicsOnce::default());
    let app = setup.with(move |settings| settings.sender.tls = tls.clone()).start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let receiver = Receiver::start_tls(&authority.certificate()).await;
    acme.webhook_with(json!({ "url": receiver.url("/"), "maxConcurrency": 1 })).await;
    let struck = acme.publish().await;
    app.settle().await;
    let next = acme.publish().await;
    app.settle().await;

    let waiting = acme.delivery(struck.delivery()).await.to_string();
    assert!(waiting.contains("panicked") && !waiting.contains("a payload"), "{waiting}");
    assert_eq!(acme.state(next.delivery()).await, "delivered");
    app.advance("10m").await;
    let sent = acme.delivery(struck.delivery()).await;
    assert_eq!((&sent["status"], &sent["attemptCount"]), (&json!("delivered"), &json!(1)));
}

async fn refusing_proxy() -> (Proxy, impl Fn(&mut lacre_server::Settings) + Send + Sync + 'static) {
    let proxy = Proxy::start().await;
    proxy.refuse_with(407);
    let url = proxy.url();
    (proxy, move |settings: &mut lacre_server::Settings| {
        settings.sender.proxy = Some(url.parse().unwrap())
    })
}

async fn a_proxy_that_is_down_is_tried_once_at_a_time(setup: Setup) {
    let (proxy, through_it) = refusing_proxy().await;
    let app = setup.with(through_it).start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let _hook = acme.webhook().await;
    acme.publish_many(300).await;

    for _ in 0..5 {
        app.advance("1s").await;
    }

    assert!(proxy.requests().len() < 150, "{} tries", proxy.requests().len());
    assert!(app.count("queue WHERE fault LIKE '%proxy%'").await > 0);
    assert_eq!(app.count("nodes WHERE fault LIKE '%proxy%'").await, 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_node_that_cannot_send_gives_up_a_limited_webhook() {
    let (proxy, through_it) = refusing_proxy().await;
    let mut app = Setup::postgres().with(through_it).start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let hook = acme.webhook_with(json!({ "maxConcurrency": 2 })).await;
    acme.publish_many(20).await;
    app.settle().await;
    assert!(!proxy.requests().is_empty());

    app.start_node(|settings| settings.sender.proxy = None).await;
    // Once the deliveries are due again, only the lease can keep them from the healthy node.
    app.move_clock(duration("1s"));

    hook.receiver.wait_for(20).await;
}

async fn a_clock_that_steps_ahead_for_a_moment_leaves_no_trace(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let hook = acme.webhook_with(json!({ "rateLimit": 1 })).await;
    let publish_once = async || acme.publish_with(json!({ "idempotencyKey": "k" })).await.id;
    let (first, start) = (publish_once().await, app.now());
    app.settle().await;

    app.set_clock(start + duration("40days"));
    acme.publish().await;
    app.advance("3s").await;
    app.expire().await;
    app.set_clock(start + duration("3s"));
    acme.publish().await;
    app.advance("2s").await;

    assert_eq!((hook.receiver.count(), publish_once().await), (3, first));
    assert_eq!(time(&hook.last().json()["timestamp"]), start + duration("3s"));
    let later = format!("/v1/events?since={}", start + duration("1m"));
    assert!(acme.api.list(&later).await.is_empty());
}

async fn ids_follow_a_clock_that_was_ahead_back(setup: Setup) {
    let app = setup.start().await;
    let (acme, start) = (app.tenant("acme", "standard-webhooks").await, app.now());
    for wall in [start + duration("1h"), start] {
        app.set_clock(wall);
        app.advance("11s").await;
        acme.publish().await;
    }

    let later = format!("/v1/events?since={}", start + duration("1m"));
    assert_eq!(acme.api.list(&later).await.len(), 1);
}

async fn a_paused_tenants_webhooks_are_not_looked_at_until_it_resumes(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let hook = acme.webhook().await;
    app.admin.post("/v1/pause", json!({ "tenant": "acme" })).await.expect(200);
    for _ in 0..2 {
        acme.publish().await;
        app.settle().await;
        assert_eq!(app.count(&format!("lanes WHERE next_look <= {}", app.now().millis())).await, 0);
    }

    app.admin.post("/v1/resume", json!({ "tenant": "acme" })).await.expect(200);

    hook.receiver.wait_for(2).await;
}

async fn a_disabling_reaches_the_operator_ahead_of_a_flood_of_dead_letters(setup: Setup) {
    let operator = Receiver::start().await;
    operator.answer(Answer::ok().held());
    let strict = "name = 'strict'\nextends = 'standard-webhooks'\n\
                  delivery = { never_retry = [400, 410], timeout = '5m' }";
    let target = Target::parse(&operator.url("/")).unwrap();
    let webhook = OperatorWebhook { target, contract: "strict".into(), secret: None };
    let setup = setup.with(move |settings| settings.operator_webhook = Some(webhook.clone()));
    let app = setup.contract(strict).start().await;
    let acme = app.tenant("acme", "strict").await;
    let hook = acme.webhook().await;
    hook.receiver.answer(400);
    acme.publish_many(100).await;
    app.wait_for_rows("history WHERE status = 2", 100).await;
    operator.wait_until_held(16).await;

    app.move_clock(duration("1s"));
    hook.receiver.answer(410);
    acme.publish().await;
    app.wait_for_rows("notices", 1).await;
    operator.release_one();

    assert_eq!(operator.wait_for(17).await[16].json()["type"], "webhook.disabled");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_erasure_that_waits_for_a_backup_holds_up_no_publisher() {
    let app = Setup::sqlite().start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let backup = rusqlite::Connection::open(app.data_dir().join("lacre.db")).unwrap();
    backup.execute_batch("BEGIN; CREATE TEMP TABLE seen AS SELECT key FROM events").unwrap();

    // The erasure waits for a second, which a very busy machine may take for the publishes.
    for erased in 1..=5 {
        let path = format!("/v1/events/{}", acme.publish().await.id);
        let publishes = async {
            app.wait_for_rows("events WHERE data IS NULL", erased).await;
            for _ in 0..3 {
                acme.publish().await;
            }
        };
        tokio::select! {
            () = publishes => return,
            reply = app.admin.delete(&path) => reply.expect(200),
        };
    }
    panic!("the publishes always waited for the erasure");
}
