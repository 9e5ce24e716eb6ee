//! `tests/stores/N.sql` holds the rows of a store of schema version N, which every later release
//! must open. This writes the file of the newest version:
//!
//! ```text
//! WRITE_STORE=1 cargo test -p lacre-server --test it stored_versions::todays
//! ```

use std::{fs, path::Path};

use lacre_server::Settings;
use lacre_store::{Access, IdRange, Job, Location, Step, Store, WebhookJob};
use lacre_testkit::{postgres::database_url, smtp::Smtp};
use rusqlite::{Connection, types::ValueRef};
use tempfile::TempDir;

use crate::support::*;

const MASTER_KEY: &str = "dGhlIGtleSBvZiB0aGUgc3RvcmVkIHRlc3Qgc3RvcmU=";
const DATA: &str = r#"{"z":9007199254740993, "a":1.10,"s":"ñ'\u0000"}"#;
/// Stands for the receiver's address, which differs between runs.
const RECEIVER: &str = "http://receiver.invalid";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_stored_version_opens_whole_and_goes_on_delivering() {
    let is_known = |version: &u32| Path::new(&migration(*version, "sql")).exists();
    for version in 1..=(1..).take_while(is_known).last().unwrap() {
        let rows = fs::read_to_string(format!("tests/stores/{version}.sql")).unwrap();
        check_on_both_databases(version, &rows).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn todays_store_can_be_stored() {
    let (version, rows) = make_store().await;
    check_on_both_databases(version, &rows).await;
    if std::env::var_os("WRITE_STORE").is_some() {
        fs::write(format!("tests/stores/{version}.sql"), rows).unwrap();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_webhook_that_was_failing_before_the_upgrade_is_warned_of_days_later() {
    let (directory, receiver, smtp) =
        (TempDir::new().unwrap(), Receiver::start().await, Smtp::start());
    let location =
        sqlite_store(&directory, 1, &fs::read_to_string("tests/stores/1.sql").unwrap(), &receiver);
    receiver.answer(500);
    let app = start_on(location, &smtp).await;
    for _ in 0..3 {
        app.advance("1h").await;
    }

    // The one that the stored job replayed to has begun to fail since.
    let warnings =
        || smtp.emails().iter().filter(|it| it.subject().ends_with("is failing")).count();
    assert_eq!((app.admin.metric("lacre_webhooks_failing").await, warnings()), (2.0, 1));
    app.advance("2d").await;
    assert_eq!(warnings(), 2);
}

fn migration(version: u32, extension: &str) -> String {
    format!("../lacre-store/migrations/{version}.{extension}")
}

fn use_master_key(settings: &mut Settings) {
    settings.master_key = MASTER_KEY.parse().unwrap();
}

/// Of three webhooks, one has a delivered and a pending delivery, one is disabled with a dead
/// letter and a notice, and one has a dead letter that a job is about to replay.
async fn make_store() -> (u32, String) {
    let mut app = Setup::sqlite().with(use_master_key).start().await;
    let (acme, receiver) = (app.tenant("acme", "standard-webhooks").await, Receiver::start().await);
    app.tenant_with(json!({ "id": "firma", "contract": "firmalo", "locale": "es" })).await;
    let mut hooks = Vec::new();
    for name in ["flaky", "gone", "replayed"] {
        let fields = json!({
            "url": receiver.url(&format!("/{name}")),
            "events": [format!("{name}.*")],
            "headers": { "X-Token": "stored" },
        });
        hooks.push(acme.webhook_with(fields).await);
    }
    let rotated = hooks[0].rotate().await;
    for (name, status) in [("flaky", 200), ("flaky", 500), ("gone", 410), ("replayed", 0)] {
        match status {
            0 => _ = hooks[2].post("disable", json!({})).await.expect(200),
            status => receiver.script([Answer::status(status).body(*b"\xff\0answer")]),
        }
        let event = acme.event(json!({
            "type": format!("{name}.event"),
            "idempotencyKey": format!("{name}-{status}"),
            "subject": "document-1",
            "data": "<data>",
        }));
        let event = event.to_string().replace(r#""<data>""#, DATA);
        app.admin.send("POST", "/v1/events", event).await.expect(202);
        app.settle().await;
    }
    hooks[2].post("enable", json!({})).await.expect(200);
    app.free_the_store().await;

    let Settings { location, master_key, .. } = app.settings();
    let queued = Store::open(&location, master_key).unwrap().transact(Access::Exclusive, |tx| {
        let tenant = tx.tenant_by_id("acme")?.unwrap();
        let webhook = tx.webhooks_of(tenant.row_id)?[2].row_id;
        tx.push_job(&Job::Webhook(WebhookJob::new(
            webhook,
            vec![Step::Dead],
            IdRange::ALL,
            app.now(),
        )))
    });
    queued.unwrap();
    let database = Connection::open(app.data_dir().join("lacre.db")).unwrap();
    let version = database.query_row("SELECT max(version) FROM migrations", [], |row| row.get(0));
    let known = json!({ "key": acme.key, "secrets": [hooks[0].secret, rotated] });
    let rows = dump(&database).replace(&receiver.url(""), RECEIVER);
    (version.unwrap(), format!("-- {known}\n{rows}"))
}

fn dump(database: &Connection) -> String {
    let names = |sql: &str| -> Vec<String> {
        let mut names = database.prepare(sql).unwrap();
        names.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let literal = |value: ValueRef| match value {
        ValueRef::Null => "NULL".into(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Blob(bytes) => format!("unhex('{}')", hex::encode(bytes)),
        text => format!("'{}'", text.as_str().unwrap().replace('\'', "''")),
    };
    let mut sql = String::new();
    for table in names("SELECT name FROM sqlite_schema WHERE type = 'table'") {
        let mut select = database.prepare(&format!("SELECT * FROM {table}")).unwrap();
        let width = select.column_count();
        sql += &format!("DELETE FROM {table};\n");
        let mut rows = select.raw_query();
        while let Some(row) = rows.next().unwrap() {
            let cells: Vec<_> =
                (0..width).map(|index| literal(row.get_ref_unwrap(index))).collect();
            sql += &format!("INSERT INTO {table} VALUES ({});\n", cells.join(", "));
        }
    }
    sql
}

fn schema(version: u32, extensions: &[&str]) -> String {
    let files = (1..=version).flat_map(|n| extensions.iter().map(move |end| migration(n, end)));
    let files: String = files.map(|file| fs::read_to_string(file).unwrap()).collect();
    format!("CREATE TABLE migrations (version BIGINT PRIMARY KEY); {files}")
}

fn sqlite_store(directory: &TempDir, version: u32, rows: &str, receiver: &Receiver) -> Location {
    let sqlite = schema(version, &["sql"]).replace("BIGINT", "INTEGER").replace("BYTEA", "BLOB");
    let sqlite = sqlite.replace("/* WITHOUT ROWID */", "WITHOUT ROWID");
    let file = directory.path().join("lacre.db");
    let script = sqlite + &rows.replace(RECEIVER, &receiver.url(""));
    Connection::open(&file).unwrap().execute_batch(&script).unwrap();
    Location::Sqlite(file)
}

async fn start_on(location: Location, smtp: &Smtp) -> TestApp {
    let setup = Setup::sqlite().smtp(smtp).with(use_master_key);
    setup.with(move |settings| settings.location = location.clone()).start().await
}

async fn check_on_both_databases(version: u32, rows: &str) {
    let known = rows.lines().next().unwrap().trim_start_matches('-');
    let known: Value = serde_json::from_str(known).unwrap();
    let smtp = Smtp::start();

    let (directory, receiver) = (TempDir::new().unwrap(), Receiver::start().await);
    check(sqlite_store(&directory, version, rows, &receiver), (version, &known), &receiver, &smtp)
        .await;
    assert_eq!(smtp.emails().len(), 1);

    let (url, receiver) = (database_url(), Receiver::start().await);
    let (client, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    let script = format!(
        "CREATE SCHEMA lacre; SET search_path = lacre, public;
         CREATE FUNCTION public.unhex(text) RETURNS bytea RETURN decode($1, 'hex'); {} {}",
        schema(version, &["sql", "postgres.sql"]),
        rows.replace(RECEIVER, &receiver.url("")),
    );
    client.batch_execute(&script).await.unwrap();
    let tls = lacre_sender::tls_config(None).unwrap();
    check(Location::Postgres { url: url.into(), tls }, (version, &known), &receiver, &smtp).await;
    assert_eq!(smtp.emails().len(), 2);
}

async fn check(
    location: Location,
    (version, known): (u32, &Value),
    receiver: &Receiver,
    smtp: &Smtp,
) {
    let app = start_on(location, smtp).await;
    let acme = app.admin.with_key(&text(&known["key"]));
    let statuses = async || column(&acme.list("/v1/deliveries").await, "status");
    assert_eq!(column(&app.admin.list("/v1/tenants").await, "id"), ["firma", "acme"]);
    assert_eq!(statuses().await, ["dead", "dead", "pending", "delivered"]);
    assert_eq!(acme.list("/v1/webhooks").await[1]["disabledReason"], "endpoint_gone");
    let events = acme.list("/v1/events?subject=document-1").await;
    let repeated = format!(
        r#"{{"tenant": "acme", "environment": "live", "type": "flaky.event", "data": {DATA},
            "idempotencyKey": "flaky-200", "subject": "document-1"}}"#
    );
    assert_eq!(
        app.admin.send("POST", "/v1/events", repeated).await.expect(202)["id"],
        events[3]["id"]
    );

    for (sought, count) in [("document-1", 4), ("flaky-200", 1)] {
        let hits = app.admin.get(&format!("/v1/search?q={sought}")).await.expect(200);
        assert_eq!(column(hits["data"].as_array().unwrap(), "tenant"), vec!["acme"; count]);
    }

    app.advance("1m").await;

    assert_eq!(statuses().await, ["delivered", "dead", "delivered", "delivered"]);
    let [replayed, retried] = &receiver.requests()[..] else { panic!("{:?}", receiver.requests()) };
    assert_eq!([&replayed.target, &retried.target], ["/replayed", "/flaky"]);
    assert!(retried.text().contains(DATA), "{}", retried.text());
    assert_eq!(retried.header("X-Token"), Some("stored"));
    let secrets = [0, 1].map(|index| known["secrets"][index].as_str().unwrap());
    assert_eq!(signers(retried, &secrets), [0, 1]);
    let delivery = format!("/v1/deliveries/{}", retried.header("webhook-id").unwrap());
    let attempts = &acme.get(&delivery).await.expect(200)["attempts"];
    assert_eq!([&attempts[0]["status"], &attempts[1]["status"]], [500, 200]);
    assert_eq!(attempts[0]["trigger"].is_null(), version == 1);
    assert_eq!(attempts[1]["url"], receiver.url("/flaky"));
    assert_eq!(smtp.emails().last().unwrap().recipients, ["acme@customer.test"]);
}
