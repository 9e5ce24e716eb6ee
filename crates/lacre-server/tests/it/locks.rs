//! Interleavings that only PostgreSQL has, each scripted with a second connection. That connection
//! stops one of Lacre's transactions half way, by holding something that it needs.

use std::sync::mpsc;

use lacre_core::Timestamp;
use lacre_server::{Node, Settings};
use lacre_store::{Access, Lease, Store, StoreError, Tenant, TenantId, Tx, WebhookId};
use tokio::task::spawn_blocking;

use crate::support::*;

struct Obstacle(tokio_postgres::Client);

impl Obstacle {
    async fn holding(app: &TestApp, statement: &str) -> Self {
        let client = app.database().await;
        client.batch_execute(&format!("BEGIN; {statement}")).await.unwrap();
        Self(client)
    }

    async fn remove(self) {
        self.0.batch_execute("ROLLBACK").await.unwrap();
    }
}

/// The transactions in this test's database that are waiting for a lock.
const WAITING: &str =
    "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";

async fn another_process(app: &TestApp) -> Store {
    let Settings { location, master_key, .. } = app.settings();
    spawn_blocking(move || Store::open(&location, master_key)).await.unwrap().unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_tenant_that_is_being_changed_holds_up_only_its_own_events() {
    let app = Setup::postgres().start().await;
    let (busy, other) = (app.tenant("busy", "firmalo").await, app.tenant("other", "firmalo").await);
    let (its_hook, others_hook) = (busy.webhook().await, other.webhook().await);
    let store = another_process(&app).await;
    let tenant = store.read(|tx| tx.tenant_by_id("busy")).await.unwrap().unwrap();
    let obstacle =
        Obstacle::holding(&app, "SELECT FROM tenants WHERE id = 'busy' FOR UPDATE").await;

    let pause = store
        .write_tenant(tenant.row_id, move |tx| tx.save_tenant(&Tenant { paused: true, ..tenant }));
    let (paused, ()) = tokio::join!(pause, async {
        app.wait_for_rows(WAITING, 1).await;
        tokio::join!(busy.publish(), async {
            other.publish().await;
            others_hook.receiver.wait_for(1).await;
            assert_eq!((app.count(WAITING).await, app.count("events").await), (1, 1));
            obstacle.remove().await;
        });
    });

    paused.unwrap();
    app.settle().await;
    assert_eq!((busy.deliveries("status=pending").await.len(), its_hook.receiver.count()), (1, 0));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_large_batch_holds_up_no_other_publisher() {
    let app = Setup::postgres().start().await;
    let (acme, other) =
        (app.tenant("acme", "standard-webhooks").await, app.tenant("other", "firmalo").await);
    let same_key = "INSERT INTO events (key, salt, realm, occurred_at, body_format, type_hash, fanout,
        type, idempotency_key_2) SELECT 1, 0, key * 2, 0, 0, 0, 0, '', 'k' FROM tenants WHERE id = 'acme'";
    let obstacle = Obstacle::holding(&app, same_key).await;
    let mut events = vec![acme.event(json!({ "data": { "text": "x".repeat(10_000) } })); 100];
    events[0]["idempotencyKey"] = "k".into();

    let (reply, ()) =
        tokio::join!(app.admin.post("/v1/events/batch", json!({ "events": events })), async {
            app.wait_for_rows(WAITING, 1).await;
            other.publish().await;
            obstacle.remove().await;
        });

    reply.expect(202);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_erasure_waits_for_a_result_that_is_being_settled() {
    let app = Setup::postgres().start().await;
    let acme = app.tenant("acme", "firmalo").await;
    let hook = acme.webhook().await;
    hook.receiver.answer(Answer::status(500).body("erased-in-body"));
    let obstacle = Obstacle::holding(&app, "LOCK TABLE failing IN SHARE MODE").await;
    let event = acme.publish().await;
    app.wait_for_rows(WAITING, 1).await;

    let path = format!("/v1/events/{}", event.id);
    let (reply, ()) = tokio::join!(app.admin.delete(&path), async {
        app.wait_for_rows(WAITING, 2).await;
        obstacle.remove().await;
    });

    reply.expect(200);
    assert_eq!(acme.state(event.delivery()).await, "cancelled");
    assert!(!app.store_holds("erased-").await);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_deletion_waits_for_a_publish_that_is_on_its_way() {
    let app = Setup::postgres().start().await;
    let acme = app.tenant("acme", "firmalo").await;
    let _hook = acme.webhook_with(json!({ "isActive": false })).await;
    let obstacle = Obstacle::holding(&app, "SELECT FROM totals FOR UPDATE").await;

    tokio::join!(acme.publish(), async {
        app.wait_for_rows(WAITING, 1).await;
        let (reply, ()) = tokio::join!(app.admin.delete("/v1/tenants/acme"), async {
            app.wait_for_rows(WAITING, 2).await;
            obstacle.remove().await;
        });
        reply.expect(200);
    });

    app.settle().await;
    assert_eq!((app.count("events").await, app.count("history").await), (0, 0));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_node_starts_and_publishes_beside_a_frozen_one() {
    let mut app = Setup::postgres().start().await;
    let acme = app.tenant("acme", "firmalo").await;
    let _frozen =
        Obstacle::holding(&app, "SELECT pg_advisory_xact_lock_shared(465490375269)").await;

    let second = app.second_node().await;

    acme.on(second).publish().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_pause_and_a_revocation_wait_for_a_publish_that_is_on_its_way() {
    let app = Setup::postgres().start().await;
    let acme = app.tenant("acme", "firmalo").await;
    let key =
        app.admin.post("/v1/platform-keys", json!({ "name": "ci", "scope": "publish" })).await;
    let revocation = format!("/v1/platform-keys/{}", text(&key.expect(201)["id"]));
    for (method, path) in [("POST", "/v1/pause"), ("DELETE", &revocation)] {
        let obstacle = Obstacle::holding(&app, "LOCK TABLE events IN SHARE MODE").await;
        tokio::join!(acme.publish(), async {
            app.wait_for_rows(WAITING, 1).await;
            let (reply, ()) = tokio::join!(app.admin.send(method, path, ""), async {
                app.wait_for_rows(&format!("(SELECT FROM {FENCE} LIMIT 1) fence"), 1).await;
                obstacle.remove().await;
            });
            reply.expect(200);
        });
    }
}

/// A wait for a lock of Lacre's that nobody else may share.
const FENCE: &str = "pg_locks JOIN pg_database ON oid = database WHERE datname = current_database()
    AND locktype = 'advisory' AND mode = 'ExclusiveLock' AND NOT granted";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn work_that_waits_for_one_tenant_keeps_no_other_tenant_and_no_writer() {
    let app = Setup::postgres().start().await;
    let (free, busy) = (app.tenant("free", "certyneo").await, app.tenant("busy", "certyneo").await);
    for tenant in [&free, &busy] {
        let hook = tenant.webhook().await;
        hook.receiver.script([410]);
        tenant.publish().await;
        app.settle().await;
    }
    let sharing = "SELECT pg_advisory_xact_lock_shared((x'6c10'::bigint << 48) + key)
        FROM tenants WHERE id = 'busy'";
    let obstacle = Obstacle::holding(&app, sharing).await;

    let recovery = app.admin.post("/v1/recover", json!({ "since": app.now() }));
    let edits = (0..4).map(|_| app.admin.patch("/v1/tenants/busy", json!({ "name": "Busy" })));
    let (recovered, _, ()) = tokio::join!(recovery, futures_util::future::join_all(edits), async {
        app.wait_for_rows(FENCE, 2).await;
        free.publish().await;
        let live = json!({ "environment": "live" });
        app.admin.post("/v1/tenants/free/portal-links", live).await.expect(201);
        assert_eq!(app.count(FENCE).await, 2);
        obstacle.remove().await;
    });

    assert_eq!(recovered.expect(202)["webhooksEnabled"], 2);
}

async fn new_lease(store: &Store) -> Lease {
    store.write_unlocked(|tx| tx.add_node("silent", "all", "")).await.unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_lease_is_not_taken_over_during_one_of_its_transactions() {
    let app = Setup::postgres().start().await;
    let store = another_process(&app).await;
    let lease = new_lease(&store).await;
    let take_over = move |tx: &mut Tx| {
        let node = tx.nodes()?.into_iter().find(|node| node.row_id == lease.node).unwrap();
        tx.take_over(&node)
    };
    let ((entered, has_entered), (go_on, may_go_on)) =
        (tokio::sync::oneshot::channel(), mpsc::channel());

    let slow = store.write_unlocked(move |tx| {
        entered.send(tx.enter(lease, &[])?).unwrap();
        may_go_on.recv().map_err(|_| StoreError::Setup("the test has failed".into()))
    });
    let (slow, ()) = tokio::join!(slow, async {
        has_entered.await.unwrap();
        assert!(!store.write_unlocked(take_over).await.unwrap());
        go_on.send(()).unwrap();
    });

    slow.unwrap();
    assert!(store.write_unlocked(take_over).await.unwrap());
    assert!(store.write_unlocked(move |tx| tx.enter(lease, &[])).await.is_err());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_commit_that_arrives_after_its_lease_was_fenced_writes_nothing() {
    let app = Setup::postgres().start().await;
    let store = another_process(&app).await;
    let old = new_lease(&store).await;
    let new = store.write_unlocked(move |tx| tx.fence_lease(old)).await.unwrap().unwrap();

    for (lease, lanes) in [(old, 0), (new, 1)] {
        let platform = store.read(|tx| tx.platform_state()).await.unwrap();
        let commit = store.run(Access::Shared, move |tx| {
            tx.enter_assuming(lease, platform, std::iter::empty())?;
            let realm = TenantId(1).realm(lacre_core::Environment::Live);
            tx.wake_lane(WebhookId(1), realm, Timestamp::MAX);
            Ok::<_, StoreError>(())
        });
        assert_eq!((commit.await.is_ok(), app.count("lanes").await), (lanes == 1, lanes));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_upgrade_waits_for_the_previous_releases_nodes_and_fails_one_that_wakes() {
    let mut app = Setup::postgres().start().await;
    app.stop().await;
    app.execute(concat!(
        "DROP SCHEMA lacre CASCADE; CREATE SCHEMA lacre; SET search_path = lacre;
         CREATE TABLE migrations (version BIGINT PRIMARY KEY); INSERT INTO migrations VALUES (1);",
        include_str!("../../../lacre-store/migrations/1.sql"),
        "INSERT INTO nodes VALUES (1, 1, 'old one', 'all', '0.1.0', 0, 0, extract(epoch FROM now()) * 1000 + 60000);
         UPDATE platform SET serial = 1",
    ))
    .await;
    // One statement of each kind of transaction that the previous release writes in.
    let its_statements = [
        "SELECT revision, paused, resumes FROM platform",
        "UPDATE platform SET serial = serial + 1",
        "UPDATE nodes SET in_flight = 0",
        "DELETE FROM jobs WHERE turn = 1",
        "SELECT start, webhook FROM activity",
        "UPDATE lanes SET due = 0",
    ];
    let database = app.database().await;
    for statement in its_statements {
        database.batch_execute(statement).await.unwrap();
    }

    let refusal = Node::start(app.settings()).await.err().unwrap().to_string();
    assert!(refusal.contains("still running: old one"), "{refusal}");
    app.execute("UPDATE nodes SET renewed_at = 0").await;
    app.start_node(|_| ()).await;

    for statement in its_statements {
        assert!(database.batch_execute(statement).await.is_err(), "{statement}");
    }
}
