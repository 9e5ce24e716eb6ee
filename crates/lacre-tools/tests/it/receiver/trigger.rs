use super::*;

#[tokio::test]
async fn a_scenario_arrives_in_order_and_verifies() {
    let (url, mut arrivals) = start_receiver("firmalo", SECRET).await;
    let (accepted, out) =
        run(&format!("trigger two-signers -c firmalo -s {SECRET} --url {url}")).await;
    assert!(accepted && out.lines().count() == 3, "{out}");
    for expected in ["collaborator_signed", "collaborator_signed", "signed"] {
        let arrival = arrivals.next().await.unwrap();
        assert_eq!(arrival.event_type, Some(format!("document.{expected}")));
        assert!(arrival.verified && !arrival.duplicate);
        assert!(arrival.to_string().contains("\n    \"version\": 1,\n"), "{arrival}");
    }
}

#[tokio::test]
async fn own_data_is_checked_and_completed_as_at_publish() {
    let (url, mut arrivals) = start_receiver("certyneo", SECRET).await;
    let line = |what: &str| format!("trigger {what} -c certyneo -s {SECRET} --url {url}");
    let file = save("\u{feff}{\"envelopeId\":\"e\"}\r\n");
    assert!(run(&line(&format!("envelope.sent --data @{file}"))).await.0);
    let body = String::from_utf8(arrivals.next().await.unwrap().request.body).unwrap();
    assert!(body.contains(r#""data":{"envelopeId":"e","sandbox":true}"#), "{body}");

    assert_eq!(error_of(&line("envelope.sent --data {}")).await, "data.envelopeId: is required");
    assert!(error_of(&line("envelope.sent --data {")).await.contains("not JSON"));
    assert!(error_of(&line("envelope.lost")).await.contains("one-rejects"));
}

#[tokio::test]
async fn a_refusal_fails_the_command_and_only_the_receiver_sees_its_cause() {
    let (url, mut arrivals) = start_receiver("firmalo", SECRET).await;
    let line = format!("trigger webhook.test -c firmalo -s {} --url {url}", &SECRET[6..]);
    let (accepted, report) = run_json(&line).await;
    assert_eq!((accepted, &report["response"]["status"]), (false, &401.into()));
    assert!(!report.to_string().contains("prefix"));
    assert!(arrivals.next().await.unwrap().to_string().contains("without the prefix"));
}

#[tokio::test]
async fn the_receiver_can_fail_once_and_what_it_prints_as_json_verifies() {
    let (url, mut arrivals) = start_receiver("standard-webhooks", SECRET).await;
    arrivals.answer_next_with(503);
    let line = format!("trigger a.b -s {SECRET} --url {url}");
    assert_eq!([run(&line).await.0, run(&line).await.0], [false, true]);
    let arrival = arrivals.next().await.unwrap();
    assert_eq!((arrival.verified, arrival.status), (true, 503));
    let saved = save(serde_json::to_string(&arrival).unwrap());
    assert!(run(&format!("verify {saved} -s {SECRET}")).await.0);
}

#[tokio::test]
async fn listen_names_a_busy_port_and_an_unusable_secret() {
    let taken = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let line = format!("listen --port {}", taken.local_addr().unwrap().port());
    assert!(error_of(&line).await.contains("choose another --port"));
    assert!(error_of(&format!("{line} -s whsec_%")).await.contains("not valid base64"));
}

#[test]
fn a_request_cannot_write_escape_codes_to_the_terminal() {
    let request = lacre_tools::receiver::SavedRequest {
        url: None,
        headers: vec![("x".into(), "\u{9b}2J".into())],
        body: b"{\"type\":\"\\u001b[2J\"} \x1b[2J".into(),
    };
    let inspector = Inspector::new(load("firmalo"), vec![SECRET.into()]);
    let printed = inspector.inspect(request, lacre_core::Timestamp::MIN).to_string();
    assert!(!printed.contains(['\u{1b}', '\u{9b}']), "{printed:?}");
}
