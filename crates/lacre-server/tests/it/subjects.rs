//! SQLite indexes subjects later, and by a hash. Lists and erasures must not be able to tell.

use crate::support::*;

on_both_databases!(subjects_that_share_a_hash_are_kept_apart);

/// Their SHA-256 digests begin with the same four bytes.
const COLLIDING: [&str; 2] = ["document-47578", "document-114161"];

async fn erase(app: &TestApp, subject: &str) -> Value {
    let erasure = json!({ "tenant": "acme", "subject": subject });
    app.admin.post("/v1/erasures", erasure).await.expect(200)["count"].clone()
}

async fn ids_of(tenant: &Tenant, subject: &str) -> Vec<String> {
    column(&tenant.api.list(&format!("/v1/events?subject={subject}")).await, "id")
}

async fn subjects_that_share_a_hash_are_kept_apart(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    acme.publish_with(json!({ "subject": COLLIDING[0] })).await;
    let spared = acme.publish_with(json!({ "subject": COLLIDING[1] })).await;
    assert!(app.count("(SELECT DISTINCT hash FROM new_terms) hashes").await <= 1);

    assert_eq!(erase(&app, COLLIDING[0]).await, 1);

    assert_eq!(ids_of(&acme, COLLIDING[1]).await, [spared.id]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_subject_is_found_whole_before_and_after_it_is_indexed() {
    let app = Setup::sqlite().start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let publish = async || acme.publish_with(json!({ "subject": "contract" })).await.id;
    let first = publish().await;
    // Enough others, all with the highest hash, to have the first one indexed.
    app.execute(
        "WITH RECURSIVE others (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM others WHERE n < 33000)
         INSERT INTO new_terms SELECT n, 2147483647, 0 FROM others",
    )
    .await;
    while app.nodes[0].housekeeping.index_terms().await.unwrap() {}
    let second = publish().await;
    let rows = async || {
        [app.count("terms WHERE realm > 0").await, app.count("new_terms WHERE realm > 0").await]
    };
    assert_eq!(rows().await, [1, 1]);

    assert_eq!(ids_of(&acme, "contract").await, [second, first]);
    assert_eq!(erase(&app, "contract").await, 2);
    assert_eq!(rows().await, [0, 0]);

    publish().await;
    app.advance("31d").await;
    app.expire().await;
    assert_eq!(rows().await, [0, 0]);
}
