//! Telling a tenant and the operator of a webhook that has only failed for too long.

use lacre_testkit::smtp::Smtp;

use crate::{operator::with_operator, support::*};

on_both_databases!(
    a_failing_webhook_is_reported_once_and_so_is_its_recovery,
    a_webhook_that_flaps_causes_one_email_a_day,
    a_notice_that_is_no_longer_true_is_withdrawn,
    warnings_are_held_while_most_tenants_fail,
    warnings_go_when_as_many_tenants_succeed,
    a_paused_tenant_is_not_warned,
    the_end_of_an_outage_warns_only_those_that_fail_again,
);

/// The data of the operator's events of that type.
fn alerts(operator: &Receiver, event_type: &str) -> Vec<Value> {
    let all = operator.requests().into_iter().map(|request| request.json());
    all.filter(|it| it["type"] == event_type).map(|it| it["data"].clone()).collect()
}

async fn with_webhook(app: &TestApp, id: &str, status: u16) -> (Tenant, Hook) {
    let tenant = app.tenant(id, "standard-webhooks").await;
    let hook = tenant.webhook().await;
    hook.receiver.answer(status);
    tenant.publish().await;
    app.settle().await;
    (tenant, hook)
}

async fn answer_once(app: &TestApp, (tenant, hook): &(Tenant, Hook), status: u16) {
    hook.receiver.answer(status);
    tenant.publish().await;
    app.settle().await;
}

async fn a_failing_webhook_is_reported_once_and_so_is_its_recovery(setup: Setup) {
    let smtp = Smtp::start();
    let (mut app, operator) = with_operator(setup.smtp(&smtp)).await;
    app.second_node().await;
    let mut mended = Vec::new();
    for contract in ["standard-webhooks", "firmalo", "certyneo"] {
        let (tenant, began) = (app.tenant(contract, contract).await, app.now());
        let (hook, before) = (tenant.webhook().await, smtp.emails().len());
        hook.receiver.answer(500);
        tenant.publish().await;
        app.advance("59m").await;
        assert_eq!(smtp.emails().len(), before);
        assert_eq!(app.admin.metric("lacre_webhooks_failing").await, 1.0);

        app.advance("1m").await;
        app.advance("2h").await;

        let [email] = &smtp.emails()[before..] else { panic!("{:?}", smtp.emails()) };
        assert!(email.subject().ends_with("is failing") && !email.body.contains("/hook"));
        assert!(email.body.contains("HTTP 500") && email.body.contains(&began.to_string()));
        assert_eq!(
            alerts(&operator, "webhook.failing")[before..],
            [json!({ "tenant": contract, "environment": "live", "webhookId": hook.id,
                     "failingSince": began, "lastFailure": "status", "lastStatus": 500 })]
        );
        mended.push((tenant, hook));
        answer_once(&app, &mended[before], 200).await;
        assert_eq!(column(&alerts(&operator, "webhook.recovered")[before..], "tenant"), [contract]);
    }
    assert_eq!(app.admin.metric("lacre_webhooks_failing").await, 0.0);
    assert!(app.admin.metric("lacre_store_size_bytes").await > 100_000.0);
}

async fn a_webhook_that_flaps_causes_one_email_a_day(setup: Setup) {
    let smtp = Smtp::start();
    let (app, operator) = with_operator(setup.smtp(&smtp)).await;
    let acme = with_webhook(&app, "acme", 200).await;
    for _ in 0..4 {
        answer_once(&app, &acme, 500).await;
        app.advance("2h").await;
        answer_once(&app, &acme, 200).await;
    }
    answer_once(&app, &acme, 500).await;
    app.advance("2h").await;
    assert_eq!((smtp.emails().len(), alerts(&operator, "webhook.failing").len()), (1, 5));

    app.advance("1d").await;

    assert_eq!((smtp.emails().len(), alerts(&operator, "webhook.failing").len()), (2, 5));
}

async fn a_notice_that_is_no_longer_true_is_withdrawn(setup: Setup) {
    let (app, operator) = with_operator(setup).await;
    let waiting = async || app.admin.get("/v1/status").await.expect(200)["noticesWaiting"].clone();
    let mut all = Vec::new();
    for id in ["mended", "moved", "gone"] {
        all.push(with_webhook(&app, id, 500).await);
    }
    app.advance("1h").await;
    assert_eq!(waiting().await, 3);

    answer_once(&app, &all[0], 200).await;
    all[1].1.edit(json!({ "url": all[1].1.receiver.url("/new") })).await.expect(200);
    answer_once(&app, &all[2], 410).await;
    assert_eq!(
        (waiting().await, app.count("notices WHERE reason = 'failing'").await),
        (json!(1), 0)
    );
    all[2].1.post("enable", json!({})).await.expect(200);
    assert_eq!(waiting().await, 0);

    answer_once(&app, &all[2], 200).await;
    assert_eq!(column(&alerts(&operator, "webhook.recovered"), "tenant"), ["mended", "gone"]);
    answer_once(&app, &all[1], 500).await;
    app.advance("1s").await;
    assert_eq!(waiting().await, 1, "the new URL fails too");
}

async fn warnings_are_held_while_most_tenants_fail(setup: Setup) {
    let smtp = Smtp::start();
    let (app, operator) = with_operator(setup.smtp(&smtp)).await;
    let mut all = Vec::new();
    for number in 0..12 {
        all.push(with_webhook(&app, &format!("tenant-{number}"), 500).await);
    }
    app.advance("1m").await;
    assert_eq!(alerts(&operator, "platform.failing").len(), 1);
    app.advance("59m").await;
    answer_once(&app, &all[0], 410).await;
    app.advance("2h 59m").await;

    let [email] = &smtp.emails()[..] else { panic!("{:?}", smtp.emails()) };
    assert!(email.subject().contains("has been disabled"));
    assert_eq!(
        alerts(&operator, "platform.failing"),
        [json!({ "failingTenants": 12, "succeedingTenants": 0 })]
    );
    assert_eq!(app.admin.metric("lacre_most_tenants_failing").await, 1.0);

    answer_once(&app, &all[1], 200).await;
    app.advance("1m").await;
    app.advance("1m").await;
    assert_eq!((smtp.emails().len(), alerts(&operator, "webhook.failing").len()), (11, 10));
    assert_eq!(app.admin.metric("lacre_most_tenants_failing").await, 0.0);
}

async fn warnings_go_when_as_many_tenants_succeed(setup: Setup) {
    let contract = "name = 'prompt'\nextends = 'standard-webhooks'\nnotices.failing_after = '1m'";
    let (app, operator) = with_operator(setup.contract(contract)).await;
    for number in 0..20 {
        let tenant = app.tenant(&format!("tenant-{number}"), "prompt").await;
        let hook = tenant.webhook().await;
        hook.receiver.answer(if number < 10 { 500 } else { 200 });
        tenant.publish().await;
        app.settle().await;
    }
    app.advance("1m").await;

    assert_eq!(
        ["webhook.failing", "platform.failing"].map(|it| alerts(&operator, it).len()),
        [10, 0]
    );
}

async fn a_paused_tenant_is_not_warned(setup: Setup) {
    let (app, operator) = with_operator(setup).await;
    let _acme = with_webhook(&app, "acme", 500).await;
    app.admin.post("/v1/pause", json!({ "tenant": "acme" })).await.expect(200);
    app.advance("2h").await;
    assert_eq!(operator.count(), 0);

    app.admin.post("/v1/resume", json!({ "tenant": "acme" })).await.expect(200);
    app.advance("1m").await;
    assert_eq!(alerts(&operator, "webhook.failing").len(), 1);
}

async fn the_end_of_an_outage_warns_only_those_that_fail_again(setup: Setup) {
    let (app, operator) = with_operator(setup).await;
    let mut all = Vec::new();
    for number in 0..12 {
        all.push(with_webhook(&app, &format!("tenant-{number}"), 500).await);
    }
    app.advance("1h").await;
    for mended in &all[..6] {
        answer_once(&app, mended, 200).await;
    }
    app.advance("10s").await;
    app.advance("10s").await;
    assert_eq!((app.admin.metric("lacre_most_tenants_failing").await, operator.count()), (0.0, 1));

    answer_once(&app, &all[6], 500).await;
    app.advance("1s").await;

    assert_eq!(column(&alerts(&operator, "webhook.failing"), "tenant"), ["tenant-6"]);
}
