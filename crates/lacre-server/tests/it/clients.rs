//! Connections to the API, and clients that are slow, idle or lost.

use lacre_testkit::tls::Authority;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::*;

on_both_databases!(
    an_unknown_route_or_method_gets_the_usual_error,
    slow_and_idle_clients_give_way_to_new_ones,
    an_oversized_or_broken_body_is_refused_without_waiting_for_it,
    an_answer_ends_its_connection_only_if_the_body_is_unread_and_then_says_so,
    idle_clients_give_way_before_one_that_has_yet_to_speak,
    an_attempt_that_ends_during_a_shutdown_is_recorded_and_not_sent_again,
);

async fn connect(app: &TestApp, sending: &str) -> TcpStream {
    let mut stream = TcpStream::connect(app.nodes[0].address).await.unwrap();
    stream.write_all(sending.as_bytes()).await.unwrap();
    stream
}

fn head(tenant: &Tenant, framing: &str) -> String {
    let key = &tenant.key;
    format!(
        "POST /v1/webhooks HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {key}\r\n{framing}\r\n\r\n"
    )
}

async fn an_unknown_route_or_method_gets_the_usual_error(setup: Setup) {
    let app = setup.start().await;

    app.admin.get("/v1/nothing").await.refused(404, "not_found", "/openapi.json");
    let wrong =
        app.admin.with_header("x-request-id", "mine-1").send("PUT", "/v1/tenants", "").await;

    wrong.refused(405, "method_not_allowed", "`Allow`");
    assert!(wrong.header("allow").unwrap().contains("POST"));
    assert_eq!(wrong.header("x-request-id"), Some("mine-1"));
}

async fn slow_and_idle_clients_give_way_to_new_ones(setup: Setup) {
    const MOST: usize = 16;
    let app = setup.with(|settings| settings.most_connections = MOST).start().await;
    let acme = app.tenant("acme", "firmalo").await;
    let unfinished_body = head(&acme, "Content-Length: 100") + "{";
    let idle_after_one = "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n";

    for opening in ["", "GET /healthz HT", &unfinished_body, idle_after_one] {
        let mut clients = Vec::new();
        for _ in 0..3 * MOST {
            clients.push(connect(&app, opening).await);
        }

        let newcomer = "GET /readyz HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n";
        let mut answer = String::new();
        connect(&app, newcomer).await.read_to_string(&mut answer).await.unwrap();
        assert!(answer.starts_with("HTTP/1.1 200"), "{answer:?} after {opening:?}");

        // A closed connection ends its read, with or without a reset.
        let reads = clients
            .into_iter()
            .map(|mut client| async move { client.read_to_end(&mut Vec::new()).await });
        let mut reads: tokio::task::JoinSet<_> = reads.collect();
        for _ in 0..2 * MOST {
            let closed = tokio::time::timeout(duration("8s"), reads.join_next()).await;
            assert!(closed.is_ok(), "more than {MOST} stay open after {opening:?}");
        }
    }
}

async fn an_oversized_or_broken_body_is_refused_without_waiting_for_it(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "firmalo").await;
    let chunked = head(&acme, "Transfer-Encoding: chunked");
    for (request, status, code) in [
        (head(&acme, "Content-Length: 10000000000"), 413, "too_large"),
        (format!("{chunked}fffffff\r\n{}", " ".repeat(600_000)), 413, "too_large"),
        (format!("{chunked}not a size\r\n"), 400, "unreadable_body"),
    ] {
        let mut answer = String::new();
        connect(&app, &request).await.read_to_string(&mut answer).await.unwrap();
        assert!(
            answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains(code),
            "{answer}"
        );
    }
}

async fn an_answer_ends_its_connection_only_if_the_body_is_unread_and_then_says_so(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "firmalo").await;
    let read_whole = head(&acme, "Content-Length: 2") + "{}";
    let read_in_chunks = head(&acme, "Transfer-Encoding: chunked") + "2\r\n{}\r\n0\r\n\r\n";
    let never_read = "POST /v1/events HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\n\r\n";

    let mut answers = String::new();
    let mut client = connect(&app, &(read_whole + &read_in_chunks + never_read)).await;
    client.read_to_string(&mut answers).await.unwrap();

    let answers = answers.split("HTTP/1.1 ").skip(1);
    let answers = answers.map(|answer| (&answer[..3], answer.contains("connection: close")));
    assert_eq!(answers.collect::<Vec<_>>(), [("422", false), ("422", false), ("401", true)]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn with_a_certificate_the_api_speaks_https_and_a_stalled_handshake_blocks_nobody() {
    let authority = Authority::new();
    let certificate = authority.certificate().server_config();
    let app = Setup::sqlite().with(move |settings| settings.tls = Some(certificate.clone()));
    let app = app.start().await;
    let trusting = lacre_sender::tls_config(Some(authority.pem().as_bytes())).unwrap();
    let client = reqwest::Client::builder().no_proxy();
    let client = client.tls_backend_preconfigured(trusting.as_ref().clone()).build().unwrap();
    let _stalled = connect(&app, "").await;

    let answer = client.get(app.admin.url("/readyz")).send().await.unwrap();

    assert_eq!((answer.url().scheme(), answer.status().as_u16()), ("https", 200));
}

async fn idle_clients_give_way_before_one_that_has_yet_to_speak(setup: Setup) {
    const MOST: usize = 16;
    const REQUEST: &str = "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n";
    let app = setup.with(|settings| settings.most_connections = MOST).start().await;
    let heard = async || {
        let mut client = connect(&app, REQUEST).await;
        client.read_u8().await.unwrap();
        client
    };
    let mut idle = Vec::new();
    for _ in 1..MOST {
        idle.push(heard().await);
    }

    // As during a TLS handshake.
    let mut newcomer = connect(&app, "").await;
    idle.push(heard().await);

    newcomer.write_all(REQUEST.as_bytes()).await.unwrap();
    let mut answer = [0; 12];
    newcomer.read_exact(&mut answer).await.unwrap();
    assert_eq!(&answer, b"HTTP/1.1 200");
}

async fn an_attempt_that_ends_during_a_shutdown_is_recorded_and_not_sent_again(setup: Setup) {
    let mut app = setup.with(|settings| settings.shutdown_grace = duration("1m")).start().await;
    let acme = app.tenant("acme", "standard-webhooks").await;
    let hook = acme.webhook().await;
    hook.receiver.script([Answer::ok().held()]);
    let event = acme.publish().await;
    hook.receiver.wait_until_held(1).await;
    let mut idle = connect(&app, "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n").await;
    idle.read_u8().await.unwrap();

    tokio::join!(app.stop(), async {
        // Its end shows that the shutdown has begun.
        _ = idle.read_to_end(&mut Vec::new()).await;
        hook.receiver.release();
    });
    app.restart().await;
    app.settle().await;

    assert_eq!(acme.state(event.delivery()).await, "delivered");
    assert_eq!(hook.receiver.count(), 1);
}
