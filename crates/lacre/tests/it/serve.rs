//! Starting `lacre serve`.

use lacre_store::MasterKey;
use lacre_testkit::{
    postgres::database_url,
    proxy::Proxy,
    receiver::{Answer, Receiver},
    tls::Authority,
};

use crate::support::*;

/// As Notepad saves it.
fn from_windows(text: &str) -> String {
    format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n"))
}

#[tokio::test]
async fn the_first_start_says_what_to_do_next_and_keeps_its_keys_private() {
    let site = Site::new();
    let start = || Server::start(site.command("serve --data-dir data --listen 127.0.0.1:0"));
    let mut server = start();
    server.key = site.read("data/admin.key");
    server.add_tenant().await;
    assert_eq!(site.mode("data"), 0o700);
    for name in site.list("data") {
        assert_eq!(site.mode(&format!("data/{name}")), 0o600, "{name}");
    }

    let next_step = format!("curl {}/v1/tenants", server.url);
    let (printed, log) = server.stop();
    assert!(printed.contains("data/admin.key") && printed.contains(&next_step), "{printed}");
    for key in [site.read("data/admin.key"), site.read("data/master.key")] {
        assert!(!printed.contains(&key) && !log.contains(&key));
    }

    let mut server = start();
    server.key = site.read("data/admin.key");
    server.get("/v1/tenants/acme").await;
    assert_eq!(server.stop().0, "");
}

#[tokio::test]
async fn a_second_process_on_the_same_directory_is_refused() {
    let site = Site::new();
    let first = site.serve("");
    site.refused("serve", "already in use by another lacre process");
    first.add_tenant().await;
    drop(first);
    site.serve("").get("/v1/tenants/acme").await;
}

#[tokio::test]
async fn a_wrong_or_missing_master_key_stops_the_start() {
    let (site, wrong) = (Site::new(), MasterKey::generate());
    let postgres = format!("--database-url {}", database_url());
    for store in ["", &postgres] {
        site.serve(&format!("{store} --master-key {MASTER_KEY}")).stop();
        let message = site.refused(&format!("serve {store} --master-key {wrong}"), "key is wrong");
        assert!(!message.contains(&wrong));
        site.refused(&format!("serve {store}"), "--master-key");
        site.serve(&format!("{store} --master-key {MASTER_KEY}")).get("/readyz").await;
    }
}

#[tokio::test]
async fn a_store_from_a_newer_release_is_refused() {
    let (site, url) = (Site::new(), database_url());
    let stores = [String::new(), format!("--database-url {url} --master-key {MASTER_KEY}")];
    for store in &stores {
        site.serve(store).stop();
    }
    sql(&url, "INSERT INTO lacre.migrations VALUES (999)").await;
    let sqlite = rusqlite::Connection::open(site.path("lacre-data/lacre.db")).unwrap();
    sqlite.execute_batch("INSERT INTO migrations VALUES (999)").unwrap();
    for store in &stores {
        for command in ["serve", "reset-admin-key"] {
            site.refused(
                &format!("{command} {store}"),
                "newer release of Lacre (schema version 999",
            );
        }
    }
}

#[tokio::test]
async fn settings_are_read_from_files_as_editors_save_them() {
    let (site, url, receiver) = (Site::new(), database_url(), Receiver::start().await);
    let mut command = site.command(&format!("serve {LOCAL} --default-contract own"));
    for (variable, contents) in [
        ("LACRE_DATABASE_URL_FILE", url.as_str()),
        ("LACRE_OUTBOX_URL_FILE", &url),
        ("LACRE_MASTER_KEY_FILE", MASTER_KEY),
        ("LACRE_ADMIN_KEY_FILE", ADMIN_KEY),
        ("LACRE_CONTRACT", "name = 'own'\nextends = 'standard-webhooks'"),
    ] {
        site.write(variable, from_windows(contents));
        command.env(variable, variable);
    }
    let server = Server::start(command);
    server.add_tenant().await;
    server.call("POST /v1/webhooks", json!({ "url": receiver.url("/") }), 201).await;
    let row = event("from.outbox", json!({}));
    sql(&url, &format!("INSERT INTO lacre_outbox (event) VALUES ('{row}')")).await;
    assert_eq!(receiver.next().await.json()["type"], "from.outbox");

    // The same key as the file gave.
    site.run(&format!("reset-admin-key --database-url {url} --master-key {MASTER_KEY}"));
}

#[test]
fn bad_settings_are_refused_before_anything_is_written() {
    let site = Site::new();
    site.write("empty", "\r\n");
    site.refused("serve --admin-key-file empty", "empty is empty");
    site.refused("serve --admin-key-file missing", "cannot read missing");
    site.refused("serve --admin-key short", "at least 32");
    site.refused("serve --role worker", "needs --database-url");
    let message = site.refused("serve --outbox-url mysql://u:hunter2@127.0.0.1/db", "--outbox-url");
    assert!(!message.contains("hunter2"));
    assert_eq!(site.list("."), ["empty"]);
}

#[tokio::test]
async fn the_api_can_be_served_over_https() {
    let (site, authority) = (Site::new(), Authority::new());
    let certificate = authority.certificate();
    site.write("chain.pem", from_windows(&certificate.chain_pem));
    site.write("key.pem", from_windows(&certificate.key_pem));
    site.write("other.pem", authority.certificate().key_pem);
    site.refused("serve --tls-cert chain.pem --tls-key other.pem", "--tls-cert and --tls-key");

    let mut server = site.serve("--tls-cert chain.pem --tls-key key.pem");
    assert!(server.url.starts_with("https://"));
    assert!(server.request("GET /healthz").send().await.is_err());
    server.client = client(Some(authority.pem()));
    server.add_tenant().await;
}

#[tokio::test]
async fn each_limit_follows_its_flag() {
    let (site, receiver) = (Site::new(), Receiver::start().await);
    let mut server = site.serve(
        "--max-data-bytes 101 --max-data-depth 3 --max-batch-events 2 --max-batch-bytes 2001 \
         --max-url-characters 61 --max-webhooks 1 --max-response-bytes 5 \
         --max-test-response-bytes 7 --max-requests-per-second 4 --max-test-sends-per-minute 1",
    );
    server.add_tenant().await;
    let webhook = json!({ "url": receiver.url("/") });
    let long_url = json!({ "url": receiver.url(&"/a".repeat(40)) });
    let small = event("a.b", json!({}));
    let refused = async |server: &Server, route: &str, body, status, words: &str| {
        let answer = server.call(route, body, status).await.to_string();
        assert!(answer.contains(words), "{answer}");
    };

    refused(&server, "POST /v1/webhooks", long_url, 400, "61 characters").await;
    let created = server.call("POST /v1/webhooks", webhook.clone(), 201).await;
    for (path, body, status, words) in [
        ("webhooks", webhook, 409, "limit of 1"),
        ("events", event("a.b", json!({ "a": "x".repeat(101) })), 413, "101 bytes"),
        ("events", event("a.b", json!({ "a": [[[]]] })), 422, "3 deep"),
        ("events/batch", json!({ "events": vec![&small; 3] }), 413, "2 events"),
        ("events/batch", json!({ "events": vec![&small; 100] }), 413, "2001 bytes"),
    ] {
        refused(&server, &format!("POST /v1/{path}"), body, status, words).await;
    }

    receiver.answer(Answer::ok().body("0123456789"));
    server.call("POST /v1/events", small, 202).await;
    server.wait_for_deliveries("delivered", 1).await;
    let id = &server.get("/v1/deliveries").await["data"][0]["id"];
    let delivery = server.get(&format!("/v1/deliveries/{}", id.as_str().unwrap())).await;
    assert_eq!(delivery["attempts"][0]["responseBody"], "01234");

    let key =
        server.call("POST /v1/tenants/acme/keys", json!({ "environment": "live" }), 201).await;
    server.key = key["key"].as_str().unwrap().into();
    let test = format!("POST /v1/webhooks/{}/test", created["id"].as_str().unwrap());
    assert_eq!(server.call(&test, json!({}), 200).await["response"]["body"], "0123456");
    refused(&server, &test, json!({}), 429, "1 test sends a minute").await;
    assert!(first_refusal(&server).await.contains("4 requests a second"));
}

async fn first_refusal(server: &Server) -> String {
    for _ in 0..1000 {
        let answer = server.request("GET /v1/account").send().await.unwrap();
        if answer.status() == 429 {
            return answer.text().await.unwrap();
        }
    }
    panic!("no request was refused");
}

#[tokio::test]
async fn webhooks_go_through_the_proxy_that_is_named() {
    let (site, receiver, proxy) = (Site::new(), Receiver::start().await, Proxy::start().await);
    let server = site.serve(&format!("--proxy-url {}", proxy.url()));
    server.add_tenant().await;
    server.call("POST /v1/webhooks", json!({ "url": receiver.url("/") }), 201).await;

    server.call("POST /v1/events", event("a.b", json!({})), 202).await;

    receiver.next().await;
    assert_eq!(proxy.requests()[0].target, format!("127.0.0.1:{}", receiver.port()));
}

#[tokio::test]
async fn while_another_program_locks_the_sqlite_store_publishers_get_503() {
    let (site, receiver) = (Site::new(), Receiver::start().await);
    let server = site.serve("");
    server.add_tenant().await;
    server.call("POST /v1/webhooks", json!({ "url": receiver.url("/") }), 201).await;
    let readiness = async || server.request("GET /readyz").send().await.unwrap().status();
    let other = rusqlite::Connection::open(site.path("lacre-data/lacre.db")).unwrap();

    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    server.call("POST /v1/events", event("while.locked", json!({})), 503).await;
    eventually("not ready", async || readiness().await == 503).await;
    other.execute_batch("ROLLBACK").unwrap();

    eventually("ready", async || readiness().await == 200).await;
    server.call("POST /v1/events", event("after.lock", json!({})), 202).await;
    assert_eq!(receiver.next().await.json()["type"], "after.lock");
}
