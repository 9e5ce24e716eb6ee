//! Retention and erasure.

use crate::support::*;

on_both_databases!(
    retention_removes_finished_history_and_keeps_what_is_pending_or_dead,
    retention_counts_from_a_deliverys_end_and_frees_the_idempotency_key,
    erasing_an_event_removes_its_payload_and_responses_and_cancels_the_rest,
    an_answer_that_arrives_after_the_erasure_is_not_kept,
    erasing_a_subject_takes_all_its_events_and_no_other,
    deleting_a_tenant_erases_all_its_data,
    retention_takes_nothing_that_is_published_while_it_runs,
);

fn marked(marker: &str) -> Value {
    json!({ "data": { "envelopeId": format!("{marker}-in-data") }, "subject": format!("{marker}-subject") })
}

async fn retention_removes_finished_history_and_keeps_what_is_pending_or_dead(setup: Setup) {
    let app = setup.start().await;
    let (acme, busy) = (app.tenant("acme", "certyneo").await, app.tenant("busy", "firmalo").await);
    let hooks = [acme.webhook().await, acme.webhook().await, acme.webhook().await];
    hooks[1].receiver.script([401]);
    hooks[2].receiver.script([500]);
    let mixed = acme.publish().await;
    busy.publish_many(1100).await;
    app.settle().await;
    let finished = acme.publish().await;
    app.settle().await;
    app.admin.post("/v1/pause", json!({})).await.expect(200);

    app.advance("29d 23h").await;
    app.expire().await;
    assert_eq!(acme.deliveries("").await.len(), 6);
    app.advance("2h").await;
    assert!(app.nodes[0].housekeeping.expire().await.unwrap(), "one step is one batch");
    app.expire().await;

    assert!(busy.api.list("/v1/events").await.is_empty());
    acme.api.get(&format!("/v1/events/{}", finished.id)).await.refused(404, "not_found", "event");
    assert_eq!(column(&acme.api.list("/v1/deliveries").await, "status"), ["pending", "dead"]);
    app.admin.post("/v1/resume", json!({})).await.expect(200);
    acme.replay(&mixed.deliveries[1]).await.expect(202);
    app.settle().await;
    assert_eq!(acme.deliveries("status=delivered").await.len(), 2);
    app.advance("31d").await;
    app.expire().await;
    assert!(acme.api.list("/v1/events").await.is_empty());
}

async fn retention_counts_from_a_deliverys_end_and_frees_the_idempotency_key(setup: Setup) {
    let app = setup.with(|settings| settings.retention = duration("1h")).start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    hook.receiver.script([500]);
    let publish = async || acme.publish_with(json!({ "idempotencyKey": "k" })).await.id;
    let first = publish().await;
    app.advance("2h").await;

    for (wait, is_kept) in [("59m", true), ("20m", false)] {
        app.advance(wait).await;
        app.expire().await;
        assert_eq!(publish().await == first, is_kept, "after {wait}");
    }
}

async fn erasing_an_event_removes_its_payload_and_responses_and_cancels_the_rest(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let mut hooks = Vec::new();
    for status in [200, 302, 500] {
        let (hook, echo) = (acme.webhook().await, Answer::status(status).body("erased-in-body"));
        hook.receiver.script([echo.header("Location", "/erased-in-location")]);
        hooks.push(hook);
    }
    let event = acme.publish_with(marked("erased")).await;
    app.settle().await;
    acme.publish_with(marked("spared")).await;
    app.settle().await;
    assert!(app.store_holds("erased-in-data").await && app.store_holds("erased-in-body").await);

    app.admin.delete(&format!("/v1/events/{}", event.id)).await.expect(200);

    assert!(!app.store_holds("erased-").await && app.store_holds("spared-in-data").await);
    app.advance("1h").await;
    for (id, state) in event.deliveries.iter().zip(["delivered", "cancelled", "cancelled"]) {
        assert_eq!(acme.state(id).await, state);
        assert!(acme.delivery(id).await["body"].is_null());
    }
    acme.replay(&event.deliveries[0]).await.refused(409, "event_erased", "erased");
    assert!(hooks.iter().all(|hook| hook.receiver.count() == 2));
}

async fn an_answer_that_arrives_after_the_erasure_is_not_kept(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    hook.receiver.answer(Answer::status(500).body("erased-in-body").held());
    let event = acme.publish_with(marked("erased")).await;
    hook.receiver.wait_until_held(1).await;

    app.admin.delete(&format!("/v1/events/{}", event.id)).await.expect(200);
    hook.receiver.release();
    app.advance("1h").await;

    assert_eq!(acme.state(event.delivery()).await, "cancelled");
    assert!(!app.store_holds("erased-").await);
}

async fn erasing_a_subject_takes_all_its_events_and_no_other(setup: Setup) {
    let app = setup.start().await;
    let (acme, other) =
        (app.tenant("acme", "certyneo").await, app.tenant("other", "certyneo").await);
    let sandbox = acme.sandbox().await;
    acme.webhook_with(json!({ "isActive": false })).await;
    // Interleaved and many, so that they share pages and the pages have been split.
    let pair = [acme.event(marked("erased")), acme.event(marked("spared"))];
    let events: Vec<_> = pair.iter().cycle().take(600).collect();
    app.admin.post("/v1/events/batch", json!({ "events": events })).await.expect(202);
    sandbox.publish_with(marked("erased")).await;
    other.publish_with(marked("spared")).await;
    let erase = async |subject| {
        let erasure = json!({ "tenant": "acme", "subject": subject });
        app.admin.post("/v1/erasures", erasure).await.expect(200)["count"].clone()
    };

    assert_eq!(erase("erased-subject").await, 301);

    assert!(!app.store_holds("erased-in-data").await);
    assert!(!app.store_holds("erased-subject").await);
    assert_eq!(acme.deliveries("status=dead").await.len(), 300);
    assert_eq!([erase("erased-subject").await, erase("spared-subject").await], [0, 300]);
    assert!(other.api.list("/v1/events?subject=spared-subject").await[0]["data"].is_object());
}

async fn deleting_a_tenant_erases_all_its_data(setup: Setup) {
    let app = setup.start().await;
    let acme = json!({ "id": "acme", "contract": "certyneo", "name": "erased-name", "notifyEmail": "erased-@a.test" });
    let (acme, other) = (app.tenant_with(acme).await, app.tenant("other", "certyneo").await);
    let (hook, others) = (acme.webhook().await, other.webhook().await);
    hook.edit(json!({ "url": hook.receiver.url("/erased-path") })).await.expect(200);
    hook.receiver.answer(Answer::status(500).body("erased-in-body"));
    others.receiver.script([500]);
    acme.publish_with(marked("erased")).await;
    other.publish().await;
    app.settle().await;
    app.admin.post("/v1/pause", json!({})).await.expect(200);
    let events = vec![acme.event(marked("erased")); 700];
    app.admin.post("/v1/events/batch", json!({ "events": events })).await.expect(202);

    app.admin.delete("/v1/tenants/acme").await.expect(200);
    app.admin.post("/v1/resume", json!({})).await.expect(200);
    app.advance("1h").await;

    assert!(!app.store_holds("erased-").await);
    assert_eq!((hook.receiver.count(), others.receiver.count()), (1, 2));
    acme.api.get("/v1/account").await.refused(401, "unauthorized", "key");
    acme.try_publish(json!({})).await.refused(404, "not_found", "tenant");
    assert_eq!(app.admin.get("/v1/status").await.expect(200)["backlog"], 0);
    let namesake = app.tenant("acme", "firmalo").await;
    assert!(namesake.publish().await.deliveries.is_empty());
    assert_eq!(namesake.api.list("/v1/events").await.len(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_erasure_during_a_backup_reaches_sqlites_log_afterwards() {
    let app = Setup::sqlite().start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let event = acme.publish_with(marked("secret")).await;
    let backup = rusqlite::Connection::open(app.data_dir().join("lacre.db")).unwrap();
    backup.execute_batch("BEGIN; CREATE TEMP TABLE seen AS SELECT key FROM events").unwrap();

    app.admin.delete(&format!("/v1/events/{}", event.id)).await.expect(200);
    assert!(app.store_holds("secret-in-data").await, "the backup still reads the old row");
    backup.execute_batch("COMMIT").unwrap();
    app.nodes[0].housekeeping.vacuum().await.unwrap();
    assert!(!app.store_holds("secret-in-data").await);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_erasure_empties_a_log_that_is_too_large_to_truncate_at_once() {
    let app = Setup::sqlite().start().await;
    let acme = app.tenant("acme", "certyneo").await;
    app.execute("CREATE TABLE ballast AS SELECT zeroblob(30000000)").await;
    let event = acme.publish_with(marked("secret")).await;
    assert!(app.data_dir().join("lacre.db-wal").metadata().unwrap().len() > 30_000_000);

    app.admin.delete(&format!("/v1/events/{}", event.id)).await.expect(200);

    assert!(!app.store_holds("secret-in-data").await);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn under_retention_the_databases_size_levels_off() {
    let app = Setup::sqlite().start().await;
    let (acme, mut pages) = (app.tenant("acme", "firmalo").await, Vec::new());
    let _hook = acme.webhook().await;
    let database = rusqlite::Connection::open(app.data_dir().join("lacre.db")).unwrap();
    for _month in 0..4 {
        acme.publish_many(1000).await;
        app.settle().await;
        app.advance("31d").await;
        app.expire().await;
        pages.push(
            database.pragma_query_value(None, "page_count", |row| row.get::<_, i64>(0)).unwrap(),
        );
    }
    assert!(pages[3] < pages[0] * 5 / 4, "{pages:?}");
}

async fn retention_takes_nothing_that_is_published_while_it_runs(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let _hook = acme.webhook().await;
    acme.publish_many(2100).await;
    app.advance("31d").await;

    let ((), mut published) = tokio::join!(app.expire(), async {
        let mut published = Vec::new();
        for _ in 0..20 {
            published.push(acme.publish().await.delivery().to_owned());
        }
        published
    });
    app.settle().await;

    published.reverse();
    assert_eq!(acme.deliveries("status=delivered").await, published);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn under_retention_no_table_in_postgresql_keeps_growing() {
    let app = Setup::postgres().start().await;
    let (acme, mut months) = (app.tenant("acme", "firmalo").await, Vec::new());
    let _hook = acme.webhook().await;
    let database = app.database().await;
    let tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = 'lacre' ORDER BY 1";

    for _month in 0..3 {
        acme.publish_many(300).await;
        app.advance("31d").await;
        app.expire().await;
        let mut rows = Vec::new();
        for table in database.query(tables, &[]).await.unwrap() {
            let table: String = table.get(0);
            let count = database.query_one(&format!("SELECT count(*) FROM {table}"), &[]).await;
            rows.push((table, count.unwrap().get::<_, i64>(0)));
        }
        months.push(rows);
    }

    assert!(!months[0].is_empty());
    assert_eq!(months[2], months[0]);
}
