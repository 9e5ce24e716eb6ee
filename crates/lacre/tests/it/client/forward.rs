//! `listen --forward-to` and `trigger --webhook`, with nothing but a tenant's test key.

use lacre_signature::{Scheme, Verifier};

use super::*;

const EVENT: &str =
    r#"{"type":"document.signed","data":{"document":{"id":"d","status":"SIGNED"}}}"#;

async fn developer() -> (User, Receiver) {
    let user = User::new("firmalo", "");
    user.site.write("key", user.member("keys create -t acme -e test", "key"));
    user.site.write("event", EVENT);
    (user, Receiver::start().await)
}

fn listen(receiver: &Receiver, flags: &str) -> String {
    format!("listen --key-file key --forward-to {} {flags}", receiver.url("/hook"))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_scenario_is_forwarded_in_order_and_verifies_with_the_printed_secret() {
    let (user, receiver) = developer().await;
    let mut listening = Running::start(user.command(&listen(&receiver, "")));
    let greeting = listening.read_until("Try:");
    let (id, secret) = (word_after(&greeting, "Listener:"), word_after(&greeting, "Secret:"));
    let (printed, _) = user.exits(0, &format!("trigger two-signers -w {id} --key-file key"));
    assert_eq!(printed.matches('✓').count(), 3, "{printed}");
    let verifier = Verifier::new(Scheme::firmalo(), [secret]).unwrap();
    let signers = receiver.requests().into_iter().map(|request| {
        let typed =
            |(name, value): &(String, String)| (name.parse().unwrap(), value.parse().unwrap());
        verifier.verify(&request.headers.iter().map(typed).collect(), &request.body).unwrap();
        request.json()["data"]["participant"]["id"].take()
    });
    assert_eq!(Value::from_iter(signers), json!(["par_1", "par_2", null]));

    assert_eq!(listening.interrupt().0, Some(0));
    assert!(user.json("webhooks list --key-file key").is_empty());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn nothing_is_lost_when_the_command_is_killed_or_the_server_restarts() {
    let (mut user, receiver) = developer().await;
    let greeting = Running::start(user.command(&listen(&receiver, ""))).read_until("Try:");
    let resume = format!("--resume {}", word_after(&greeting, "Listener:"));
    user.exits(0, "publish event -t acme -e test");
    let mut listening = Running::start(user.command(&listen(&receiver, &resume)));
    listening.read_until("✓ document.signed");

    let address = user.server.url.replace("http://", "");
    drop(user.server);
    listening.read_until("reconnecting");
    user.server = user.site.serve(&format!("--listen {address}"));
    receiver.answer(500);
    user.exits(0, "publish event -t acme -e test");
    listening.read_until("✗ document.signed  500");
    let (code, farewell) = listening.interrupt();
    assert!(code == Some(0) && farewell.contains(&resume), "{farewell}");
    assert_eq!(user.json("webhooks list --key-file key").len(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_test_webhook_gets_examples_and_a_live_one_nothing() {
    let (user, receiver) = developer().await;
    let create = format!("webhooks create {} -t acme -e", receiver.url("/"));
    let [live, test] = ["live", "test"].map(|side| user.member(&format!("{create} {side}"), "id"));
    user.fails(
        2,
        &format!("trigger document.signed -w {live} --tenant acme --environment live"),
        "test webhook only",
    );
    let url = receiver.url("/");
    let as_platform = format!("listen --forward-to {url} --tenant acme --environment live");
    user.fails(2, &as_platform, "test events only");
    user.fails(2, &listen(&receiver, &format!("--resume {test}")), "not a listener");
    receiver.script([200, 500]);
    let (printed, _) = user.exits(1, &format!("trigger one-rejects -w {test} --key-file key"));
    assert!(printed.starts_with('✓') && printed.contains("✗ document.rejected  500"), "{printed}");
    assert_eq!(receiver.count(), 2);
}
