use lacre_testkit::receiver::Answer;

use super::*;

#[test]
fn tenants_and_keys_are_created_changed_and_removed() {
    let user = User::new("firmalo", "");
    user.exits(0, "tenants update acme --notify-email ops@acme.test");
    user.exits(0, "tenants update acme --name Acme\u{1b}[2J");
    let (table, _) = user.exits(0, "tenants list");
    assert!(table.contains("Acme\u{fffd}[2J  firmalo   ops@acme.test"), "{table}");
    user.fails(1, "tenants create acme", "taken");

    let key = user.json("keys create -t acme -e test").remove(0);
    user.site.write("key", format!("\u{feff}{}\r\n", key["key"].as_str().unwrap()));
    user.fails(1, "tenants list --key-file key", "platform key");
    user.exits(0, "webhooks list --key-file key");
    user.exits(0, &format!("keys revoke {} -t acme", key["id"].as_str().unwrap()));
    user.fails(1, "webhooks list --key-file key", "revoked");
    user.fails(1, "webhooks list", "with --tenant and --environment");
    user.fails(2, "keys create --scope read", "--name");

    user.fails(2, "tenants delete acme", "--yes");
    user.exits(0, "tenants delete acme --yes");
    user.fails(1, "tenants show acme", "no such tenant");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_failing_webhook_is_found_mended_and_replayed() {
    let (user, receiver) = (User::new("certyneo", ""), Receiver::start().await);
    let acme = "-t acme -e live";
    receiver.answer(Answer::status(401).body("wrong secret"));
    let id =
        user.member(&format!("webhooks create {} -H X-Team:a {acme}", receiver.url("/")), "id");
    assert!(user.exits(1, &format!("webhooks test {id} {acme}")).0.contains("wrong secret"));
    user.site
        .write("events", r#"{"type":"envelope.sent","data":{"envelopeId":"e"}}"#.to_owned() + "\n");
    for _ in 0..3 {
        user.exits(0, &format!("publish events {acme}"));
    }
    user.server.wait_for_deliveries("dead", 3).await;
    user.fails(0, &format!("dead-letters list --limit 2 {acme}"), "--all");
    let letter = user.member(&format!("dead-letters list --webhook {id} {acme}"), "id");
    let (shown, _) = user.exits(0, &format!("dead-letters show {letter} {acme}"));
    assert!(shown.contains("HTTP 401") && shown.contains(r#""envelopeId":"e""#), "{shown}");

    receiver.answer(200);
    user.exits(0, &format!("dead-letters dismiss {letter} {acme}"));
    user.exits(0, &format!("webhooks update {id} --url {} {acme}", receiver.url("/new")));
    assert_eq!(user.json(&format!("dead-letters replay --webhook {id} {acme}"))[0]["count"], 2);
    user.server.wait_for_deliveries("delivered", 2).await;
    let last = receiver.requests().pop().unwrap();
    assert_eq!((last.target.as_str(), last.header("X-Team")), ("/new", Some("a")));

    let new = user.member(&format!("webhooks create {} {acme}", receiver.url("/other")), "id");
    let replay = format!("webhooks replay {new} --include dead,missing --types envelope.* {acme}");
    assert_eq!(user.json(&format!("{replay} --dry-run"))[0]["deliveredElsewhere"], 2);
    let job = user.member(&replay, "job");
    user.server.wait_for_deliveries("delivered", 5).await;
    assert_eq!(user.member(&format!("jobs stop {job} {acme}"), "status"), "done");
    assert_eq!(user.json(&format!("dead-letters dismiss --webhook {id} {acme}"))[0]["count"], 0);
    assert_eq!(user.json(&format!("jobs list {acme}")).len(), 3);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_key_goes_to_no_proxy_and_follows_no_redirect() {
    let (user, elsewhere, front) =
        (User::new("firmalo", ""), Receiver::start().await, Receiver::start().await);
    let mut command = user.command("tenants list");
    command.envs(["http_proxy", "HTTP_PROXY", "ALL_PROXY"].map(|name| (name, elsewhere.url(""))));
    assert!(command.output().unwrap().status.success());
    front.answer(Answer::status(307).header("Location", &elsewhere.url("/")));
    user.fails(1, &format!("tenants list --server {}", front.url("/lacre/")), "307");
    assert_eq!(front.requests()[0].target, "/lacre/v1/tenants?limit=50");
    assert_eq!(elsewhere.connections(), 0);
}

#[test]
fn a_private_certificate_is_trusted_only_with_its_authority() {
    let (site, authority) = (Site::new(), lacre_testkit::tls::Authority::new());
    let certificate = authority.certificate();
    site.write("cert", &certificate.chain_pem);
    site.write("key", &certificate.key_pem);
    site.write("ca", authority.pem());
    let user = User { server: site.serve("--tls-cert cert --tls-key key"), site };
    user.fails(2, "tenants list", "certificate");
    user.exits(0, "tenants list --ca-file ca");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let user = User::new("firmalo", "");
    for line in ["tenants list", "completions bash"] {
        let (_, closed) = std::io::pipe().unwrap();
        let output = user.command(line).stdout(closed).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()), "{line}");
    }
    assert!(user.exits(0, "completions zsh").0.contains("dead-letters"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_command_whose_answer_is_lost_acts_once_and_shows_its_result() {
    let (user, receiver) = (User::new("standard-webhooks", ""), Receiver::start().await);
    let despite_loss = async |line: &str| {
        let front = front_that_loses_an_answer(&user).await;
        user.json(&format!("{line} --server {front}")).remove(0)
    };
    despite_loss("tenants create shop").await;
    assert!(despite_loss("keys create -t shop -e test").await["key"].is_string());
    assert_eq!(user.json("keys list -t shop").len(), 1);

    let created =
        despite_loss(&format!("webhooks create {} -t shop -e test", receiver.url("/"))).await;
    let id = created["id"].as_str().unwrap();
    assert_eq!(user.json("webhooks list -t shop -e test").len(), 1);
    despite_loss(&format!("webhooks rotate-secret {id} -t shop -e test")).await;
    despite_loss(&format!("trigger webhook.test -w {id} --tenant shop")).await;
    assert_eq!(receiver.count(), 1);
    // Each secret within its grace period signs, so a second rotation would show.
    let signatures = receiver.next().await.header("webhook-signature").unwrap().split(' ').count();
    assert_eq!(signatures, 2);

    user.site.write("tenants", r#"{"id":"moved"}"#);
    assert_eq!(despite_loss("import tenants").await["tenantCreated"], true);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_document_is_found_and_its_attempts_are_shown() {
    let (user, receiver) = (User::new("certyneo", ""), Receiver::start().await);
    let (acme, url) = ("-t acme -e live", receiver.url("/"));
    let id = user.member(&format!("webhooks create {url} --tags a,b {acme}"), "id");
    let event =
        r#"{"type":"envelope.sent","data":{"envelopeId":"e"},"subject":"doc","tags":["TAG"]}"#;
    user.site
        .write("events", format!("{}\n{}\n", event.replace("TAG", "b"), event.replace("TAG", "c")));
    user.exits(0, &format!("publish events {acme}"));
    user.server.wait_for_deliveries("delivered", 1).await;

    assert_eq!(user.member("search doc", "tenant"), "acme");
    let event = user.member(&format!("events list --tag b {acme}"), "id");
    assert_eq!(user.member(&format!("events show {event} {acme}"), "subject"), "doc");
    let delivery =
        user.member(&format!("deliveries list --event {event} --status delivered {acme}"), "id");
    assert!(user.exits(0, &format!("deliveries show {delivery} {acme}")).0.contains(&url));
    let (timeline, _) = user.exits(0, &format!("events timeline --subject doc {acme}"));
    assert!(timeline.contains("matched no webhook") && timeline.contains(&url), "{timeline}");
    assert_eq!(
        user.exits(0, &format!("events timeline --subject doc --csv {acme}")).0.lines().count(),
        3
    );
    user.exits(0, &format!("webhooks update {id} --tags= {acme}"));
    assert!(user.exits(0, "audit -t acme").0.contains("tags: 2 → 0"));
    user.fails(2, "erase -t acme --tag c", "--yes");
    assert_eq!(user.json("erase -t acme --tag c --yes")[0]["count"], 1);

    receiver.script([422]);
    user.exits(0, &format!("deliveries replay {delivery} {acme}"));
    user.server.wait_for_deliveries("dead", 1).await;
    assert_eq!(user.json("failing")[0]["lastStatus"], 422);
    assert_eq!(user.json("failing --dead-letters")[0]["count"], 1);
    assert_eq!(user.json("recover --since 2020-01-01T00:00:00Z")[0]["deliveriesReplayed"], 1);
}
