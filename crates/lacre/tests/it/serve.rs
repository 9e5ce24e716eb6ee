//! Starting `lacre serve`.

use lacre_store::MasterKey;
use lacre_testkit::{postgres::database_url, receiver::Receiver, tls::Authority};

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
