//! `publish` and `import`.

use std::io::Write;

use tokio::{
    io::AsyncReadExt,
    net::{TcpListener, TcpStream},
};

use super::*;

const PUBLISH: &str = "publish events -t acme -e live";

fn events(numbers: impl IntoIterator<Item = u32>) -> String {
    numbers.into_iter().map(|n| format!("{{\"type\":\"a.b\",\"data\":{{\"n\":{n}}}}}\n")).collect()
}

/// Oldest first.
async fn published(user: &User) -> Vec<u64> {
    let page = user.server.get("/v1/events?limit=250").await;
    page["data"]
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .filter_map(|it| it["data"]["n"].as_u64())
        .collect()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn data_arrives_byte_for_byte_from_a_file_as_windows_saves_it() {
    let (user, receiver) = (User::new("standard-webhooks", ""), Receiver::start().await);
    user.exits(0, &format!("webhooks create {} -t acme -e live", receiver.url("/")));
    let data = r#"{ "z":1.50e+3,  "a":"\u00f1\/ñ", "big":12345678901234567890123 }"#;
    user.site.write("events", format!("\u{feff}\r\n{{\"type\":\"a.b\",\"data\":{data}}}\r\n \r\n"));
    assert_eq!(user.json(PUBLISH)[0]["line"], 2);
    assert!(receiver.next().await.text().contains(data));
}

#[tokio::test]
async fn it_stops_at_a_bad_line_with_all_before_it_published_and_none_after() {
    let user = User::new("standard-webhooks", "--max-batch-events 4");
    let bad_lines = [
        (r#"{"type":"a b","data":{}}"#, "`type` is invalid"),
        (r#"{"type":"a.b","data":{},"environment":"test"}"#, "not the one given"),
        (r#"{"type":"a.b","data":{},"sbject":"x"}"#, "unknown field `sbject`"),
        (r#"{"type":"a.b","#, "one whole JSON object"),
    ];
    for (bad, cause) in bad_lines {
        user.site.write("events", format!("{}{bad}\n{}", events(1..=6), events(8..=9)));
        let message = user.fails(1, &format!("{PUBLISH} --run-id r"), cause);
        assert!(
            message.contains("error: line 7: ") && message.contains("--from-line 7"),
            "{message}"
        );
        assert_eq!(published(&user).await, [1, 2, 3, 4, 5, 6]);
    }
    user.site.write("events", events(1..=9));
    user.fails(0, &format!("{PUBLISH} --from-line 7"), "Published 3 ");
    assert_eq!(published(&user).await, Vec::from_iter(1..=9));
}

#[tokio::test]
async fn skipping_an_unreadable_line_does_not_pass_for_publishing_the_rest() {
    let user = User::new("standard-webhooks", "");
    let mut input = b"a\xf1o\n".to_vec();
    input.extend(events(2..=3).into_bytes());
    user.site.write("events", input);
    user.fails(1, &format!("{PUBLISH} --from-line 2"), "line 1: it is not UTF-8");
    assert!(published(&user).await.is_empty());
}

/// Passes connections on to the server, and hangs up on the first as its answer begins.
async fn front_that_loses_an_answer(user: &User) -> String {
    let front = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, server) = (front.local_addr().unwrap(), user.server.url.replace("http://", ""));
    tokio::spawn(async move {
        for number in 0.. {
            let (mut client, _) = front.accept().await.unwrap();
            let mut server = TcpStream::connect(&server).await.unwrap();
            if number > 0 {
                _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
                continue;
            }
            let (mut answer, mut request) = server.split();
            tokio::select! {
                _ = tokio::io::copy(&mut client, &mut request) => {}
                _ = answer.read_u8() => {}
            }
        }
    });
    format!("http://{url}")
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_lost_answer_is_retried_or_owned_up_to_and_never_duplicates() {
    let user = User::new("standard-webhooks", "");
    user.site.write("events", events(1..=3));
    user.exits(0, &format!("{PUBLISH} --server {}", front_that_loses_an_answer(&user).await));
    assert_eq!(published(&user).await, [1, 2, 3]);

    user.site.write("events", events(4..=5));
    let line =
        format!("{PUBLISH} --retry-for 0s --server {}", front_that_loses_an_answer(&user).await);
    let message = user.fails(2, &line, "Lines 1 to 2 may or may not be published");
    user.exits(0, &format!("{PUBLISH} --run-id {}", word_after(&message, "--run-id")));
    assert_eq!(published(&user).await, [1, 2, 3, 4, 5]);
}

#[test]
fn a_slow_pipe_is_published_as_it_comes_and_an_interruption_says_where_it_stopped() {
    let user = User::new("standard-webhooks", "");
    let mut publishing = Running::start(user.command("publish -t acme -e live --json"));
    publishing.input().write_all(events([1]).as_bytes()).unwrap();
    publishing.read_until(r#""line":1"#);
    let (code, printed) = publishing.interrupt();
    assert!(code == Some(2) && printed.contains("--from-line 2"), "{printed}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_import_names_each_bad_line_takes_the_rest_and_can_be_repeated() {
    let (user, receiver) = (User::new("firmalo", ""), Receiver::start().await);
    let tenant = |id: &str, secret: Option<&str>| {
        let webhook = json!({ "environment": "live", "url": receiver.url("/"), "secret": secret });
        json!({ "id": id, "contract": "firmalo", "webhooks": [webhook] }).to_string()
    };
    let good = (0..260).map(|n| tenant(&format!("t{n}"), Some("old")));
    let lines =
        [tenant("no-secret", None), tenant("acme", Some("old")), tenant("acme", Some("old"))];
    user.site.write("tenants", lines.into_iter().chain(good).collect::<Vec<_>>().join("\r\n"));

    let message =
        user.fails(1, "import tenants --dry-run", "create 260 tenant(s) and 261 webhook(s)");
    assert!(message.contains("line 1: `webhooks[0].secret` is invalid"), "{message}");
    assert!(message.contains("line 3: its tenant is on line 2"), "{message}");
    assert_eq!(user.json("tenants list --all").len(), 1);
    user.fails(1, "import tenants", "Created 260 tenant(s) and 261 webhook(s)");
    user.fails(1, "import tenants", "Created 0 tenant(s) and 0 webhook(s)");
    assert_eq!(user.json("tenants list --all").len(), 261);
    user.fails(1, "import tenants --key wrong", "Stopped at line 1");
}
