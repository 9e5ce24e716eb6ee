//! Showing where each attempt went, and what became of each event.

use crate::support::*;

on_both_databases!(
    each_attempt_keeps_its_url_its_address_and_who_asked,
    an_ipv6_address_is_stored_once,
    a_timeline_tells_what_became_of_each_event,
    an_earlier_url_lasts_as_long_as_a_delivery_from_its_time,
);

async fn attempts(tenant: &Tenant, delivery: &str) -> Vec<Value> {
    tenant.delivery(delivery).await["attempts"].as_array().unwrap().clone()
}

async fn each_attempt_keeps_its_url_its_address_and_who_asked(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let hook = acme.webhook().await;
    let (first, closed, last) =
        (hook.receiver.url("/hook"), "http://127.0.0.1:1/", hook.receiver.url("/new"));
    hook.receiver.script([500, 500]);
    let event = acme.publish().await;
    app.settle().await;
    hook.edit(json!({ "url": closed })).await.expect(200);
    acme.replay(event.delivery()).await.expect(202);
    app.advance("1m").await;
    hook.edit(json!({ "url": last })).await.expect(200);
    hook.post("replay", json!({ "include": ["pending"] })).await.expect(202);
    app.advance("1h").await;
    acme.api.delete(&hook.path).await.expect(200);

    let attempts = attempts(&acme, event.delivery()).await;
    assert_eq!(column(&attempts, "url"), [&first, closed, closed, &last, &last]);
    assert_eq!(
        column(&attempts, "trigger"),
        ["scheduled", "manual", "scheduled", "manual", "scheduled"]
    );
    assert_eq!(column(&attempts, "address"), ["127.0.0.1"; 5]);

    app.admin.delete("/v1/tenants/acme").await.expect(200);
    assert!(!app.store_holds(&last).await);
}

async fn an_ipv6_address_is_stored_once(setup: Setup) {
    let app = setup
        .with(|it| it.sender.policy.allowed_networks = vec!["::1/128".parse().unwrap()])
        .start()
        .await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    acme.webhook_with(json!({ "url": "http://[::1]:1/" })).await;
    let events = acme.publish_many(2).await;
    app.advance("1m").await;

    assert_eq!(column(&attempts(&acme, events[1].delivery()).await, "address"), ["::1"; 2]);
    assert_eq!(app.count("addresses").await, 1);
}

async fn a_timeline_tells_what_became_of_each_event(setup: Setup) {
    let app = setup.start().await;
    let (acme, about) =
        (app.tenant("acme", "standard-webhooks").await, json!({ "subject": "=doc" }));
    acme.publish_with(about.clone()).await;
    let (fine, gone) = (acme.webhook().await, acme.webhook().await);
    gone.receiver.answer(410);
    let sent = acme.publish_with(about).await;
    acme.publish().await;
    app.settle().await;

    let [newer, older] = &acme.api.list("/v1/timeline?subject=%3Ddoc").await[..] else { panic!() };
    assert_eq!([&older["matched"], &older["deliveries"]], [&json!(0), &json!([])]);
    assert_eq!(column(newer["deliveries"].as_array().unwrap(), "id"), sent.deliveries);
    assert_eq!(newer["deliveries"][0]["attempts"][0]["url"], fine.receiver.url("/hook"));
    let file = acme.api.get("/v1/timeline.csv?subject=%3Ddoc").await.text;
    let rows: Vec<Vec<_>> = file.lines().map(|line| line.split(',').collect()).collect();
    assert!(rows.iter().all(|row| row.len() == rows[0].len()), "{file}");
    let cells = |index: usize| rows[1..].iter().map(|row| row[index]).collect::<Vec<_>>();
    assert_eq!(
        (cells(4), cells(7)),
        (vec!["\"'=doc\""; 3], vec!["unmatched", "delivered", "dead"])
    );

    app.advance("31d").await;
    app.expire().await;
    let [kept] = &acme.api.list("/v1/timeline?subject=%3Ddoc").await[..] else { panic!() };
    assert_eq!([&kept["matched"], &kept["expiredDeliveries"]], [2, 1]);
}

async fn an_earlier_url_lasts_as_long_as_a_delivery_from_its_time(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    hook.receiver.script([400]);
    let letter = acme.publish().await;
    app.settle().await;
    hook.edit(json!({ "url": hook.receiver.url("/new") })).await.expect(200);
    let urls_after_retention = async || {
        for _ in 0..2 {
            app.advance("31d").await;
            app.expire().await;
        }
        app.count("urls").await
    };
    assert_eq!(urls_after_retention().await, 2);

    acme.api.delete(&format!("/v1/deliveries/{}", letter.delivery())).await.expect(200);
    assert_eq!(urls_after_retention().await, 1);
    acme.api.delete(&hook.path).await.expect(200);
    assert_eq!(urls_after_retention().await, 0);
}
