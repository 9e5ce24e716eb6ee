use super::*;

const BODY: &str = r#"{"id":"1","type":"a.b","version":1,"occurredAt":"2026-11-11T18:30:00.000Z","data":{"note":"año"}}"#;

/// The header lines for a body, with the empty line after them.
async fn head(contract: &str, secret: &str, body: &str) -> String {
    let body = save(body);
    run(&format!("sign {body} -c {contract} -s {secret} --headers-only")).await.1 + "\n"
}

async fn causes(contract: &str, secret: &str, request: &str) -> Vec<Value> {
    let request = save(request);
    let (verified, report) = run_json(&format!("verify {request} -c {contract} -s {secret}")).await;
    assert!(!verified && report["verified"] == false);
    assert!(!report.to_string().contains(&SECRET[6..]));
    report["causes"].as_array().unwrap().iter().map(|cause| cause["code"].clone()).collect()
}

#[tokio::test]
async fn sign_gives_the_test_vectors() {
    let body = save(r#"{"id":"1","note":"año"}"#);
    for (contract, signature) in [
        ("firmalo", "901e9156fb071cd1d21e41fb60146d8669a5dfe3d095bcddcdcbb48fab4ab123"),
        ("certyneo", "abf8c640810809051e5fb76783566685df96770287a81d78699f1514aff9dac6"),
        ("standard-webhooks", "v1,Dc6eMrUnw6YFWVZgpGxYHg0THqtkhktxW0fqwJPG5Rs="),
    ] {
        let line =
            format!("sign {body} -c {contract} -s {SECRET} --id msg_1 --timestamp 1794421800");
        assert!(run(&line).await.1.contains(&format!(": {signature}\n")), "{contract}");
    }
}

#[tokio::test]
async fn what_sign_prints_verifies_under_every_contract() {
    let body = save(format!("{BODY}\n"));
    for contract in every_contract() {
        let flags = format!("-c {contract} -s {}", load(&contract).new_secret([1; 32]));
        for form in ["", "--json"] {
            let request =
                run(&format!("sign {body} {flags} --url https://example.com/a {form}")).await.1;
            assert!(run(&format!("verify {} {flags}", save(&request))).await.0, "{request}");
        }
    }
}

#[tokio::test]
async fn files_as_editors_save_them_verify() {
    let request = run(&format!("sign {} -c firmalo -s {SECRET}", save(BODY))).await.1;
    let request = save(format!("\u{feff}\n{request}\n\n").replace('\n', "\r\n"));
    let secrets = save(format!("\u{feff}whsec_newer\r\n\r\n{SECRET} \r\n"));
    assert!(run(&format!("verify {request} -c firmalo --secret-file {secrets}")).await.0);
}

#[tokio::test]
async fn a_test_sends_answer_and_a_bare_body_verify() {
    let body = save(BODY);
    let (_, request) = run_json(&format!("sign {body} -c certyneo -s {SECRET}")).await;
    let answer = save(serde_json::json!({ "request": request, "response": null }).to_string());
    assert!(run(&format!("verify {answer} -c certyneo -s {SECRET}")).await.0);
    let signature = request["headers"]["X-Certyneo-Signature"].as_str().unwrap();
    assert!(
        run(&format!("verify {body} -c certyneo -s {SECRET} -H x-certyneo-signature:{signature}"))
            .await
            .0
    );
    assert!(error_of(&format!("verify {body} -s {SECRET}")).await.contains("--header"));
}

#[tokio::test]
async fn a_changed_body_is_diagnosed() {
    let head = head("firmalo", SECRET, BODY).await;
    let sorted = BODY.parse::<Value>().unwrap();
    let reordered = format!(r#"{{"data":{},"id":"1","type":"a.b"}}"#, sorted["data"]);
    for (body, cause) in [
        (format!("{BODY}\n"), "trailing_newline"),
        (format!("{BODY}\r\n"), "trailing_newline"),
        (format!("\u{feff}{BODY}"), "byte_order_mark"),
        (lacre_core::Layout::Indented.apply(BODY), "body_reserialised"),
        (BODY.replace('ñ', "\\u00f1").replace("\":", "\": "), "body_reserialised"),
        (reordered, "body_reserialised"),
    ] {
        assert_eq!(causes("firmalo", SECRET, &format!("{head}{body}")).await, [cause], "{body}");
    }
}

#[tokio::test]
async fn a_misused_secret_is_diagnosed() {
    let (bare, decoded, quoted) =
        (&SECRET[6..], "lacre-test-vector-secret", format!("\"{SECRET}\""));
    for (signers, own, cause) in [
        (SECRET, bare, "secret_prefix_dropped"),
        (bare, SECRET, "secret_prefix_dropped"),
        (decoded, SECRET, "secret_decoded"),
        (SECRET, decoded, "secret_decoded"),
        (SECRET, &quoted, "secret_quoted"),
    ] {
        let request = head("firmalo", signers, BODY).await + BODY;
        assert_eq!(causes("firmalo", own, &request).await, [cause], "{signers} {own}");
    }
    let as_text = save("name = 'own'\nextends = 'standard-webhooks'\nsecret.key = 'text'");
    let request = head(&as_text, SECRET, BODY).await + BODY;
    assert_eq!(causes("standard-webhooks", SECRET, &request).await, ["secret_not_decoded"]);
}

#[tokio::test]
async fn two_mistakes_are_both_found_and_none_is_made_up() {
    let head = head("firmalo", SECRET, BODY).await;
    let both = causes("firmalo", &SECRET[6..], &format!("{head}{BODY}\n")).await;
    assert_eq!(both, ["secret_prefix_dropped", "trailing_newline"]);
    assert!(causes("firmalo", "whsec_other", &format!("{head}{BODY}")).await.is_empty());
    assert!(causes("firmalo", SECRET, &(head + &BODY.replace("año", "día"))).await.is_empty());
}

#[tokio::test]
async fn another_contract_is_named() {
    // The second secret is not even valid under the contract that was asked for.
    for secret in [SECRET, "whsec_a-b_c"] {
        let request = head("certyneo", secret, BODY).await + BODY;
        assert_eq!(causes("standard-webhooks", secret, &request).await, ["another_contract"]);
        let (_, text) = run(&format!("verify {} -s {secret}", save(request))).await;
        assert!(text.contains("--contract certyneo"), "{text}");
    }
}

#[tokio::test]
async fn an_old_request_is_stale_unless_judged_as_of_its_time() {
    let request =
        run(&format!("sign {} -s {SECRET} --timestamp 2020-01-01T00:00:00Z", save(BODY))).await.1;
    assert_eq!(causes("standard-webhooks", SECRET, &request).await, ["stale_timestamp"]);
    for flag in ["--ignore-timestamp", "--at 1577836900"] {
        assert!(run(&format!("verify {} -s {SECRET} {flag}", save(&request))).await.0);
    }
}

#[tokio::test]
async fn what_is_missing_is_named() {
    let (request, square) = (save("A: b\n\n{}"), "../../examples/contracts/square.toml");
    assert!(error_of(&format!("verify {request}")).await.contains("--secret"));
    assert!(error_of(&format!("verify {request} -s a -c {square}")).await.contains("--url"));
    assert!(error_of(&format!("verify {request} -s a -c firmlo")).await.contains("firmalo"));
    assert!(error_of(&format!("verify {} -s a", save("hello"))).await.contains("empty line"));
}
