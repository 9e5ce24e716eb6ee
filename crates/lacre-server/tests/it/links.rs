//! Presigned links to signed documents.

use lacre_service::{Presigner, PresignerSettings};

use crate::support::*;

on_both_databases!(
    a_link_is_presigned_once_and_reported_when_it_has_expired,
    without_a_link_the_key_is_absent_and_the_event_still_goes,
);

fn presigner(endpoint: &str, has_session_token: bool) -> Result<Presigner, String> {
    Presigner::new(PresignerSettings {
        endpoint: Some(endpoint.parse().unwrap()),
        bucket: "documents".into(),
        region: "eu-west-3".into(),
        access_key_id: "access".into(),
        secret_access_key: "secret".into(),
        has_session_token,
    })
}

#[test]
fn temporary_credentials_are_refused() {
    assert!(presigner("https://storage.test", true).err().unwrap().contains("temporary"));
}

async fn a_link_is_presigned_once_and_reported_when_it_has_expired(setup: Setup) {
    let storage = Receiver::start().await;
    let endpoint = storage.url("/");
    let app = setup.with(move |settings| settings.presigner = presigner(&endpoint, false).ok());
    let app = app.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    let fields =
        json!({ "links": { "signedDocumentUrl": "signed/año 42.pdf" }, "idempotencyKey": "k" });

    let event = acme.publish_with(fields.clone()).await;

    let first = hook.receiver.next().await;
    let link = text(&first.json()["data"]["signedDocumentUrl"]);
    assert!(link.starts_with(&storage.url("/documents/signed/a%C3%B1o%2042.pdf?")), "{link}");
    assert!(link.contains("X-Amz-Date=20261111T183000Z") && link.contains("X-Amz-Expires=604800"));
    assert_eq!(storage.connections(), 0);
    for (wait, expired) in [("6d 23h 59m 59s", json!([])), ("1s", json!(["signedDocumentUrl"]))] {
        app.advance(wait).await;
        assert_eq!(acme.delivery(event.delivery()).await["expiredLinks"], expired);
        assert_eq!(acme.api.list("/v1/deliveries").await[0]["expiredLinks"], expired);
    }
    acme.replay(event.delivery()).await.expect(202);
    assert_eq!(hook.receiver.next().await.body, first.body);
    assert_eq!(acme.publish_with(fields).await.id, event.id);
}

async fn without_a_link_the_key_is_absent_and_the_event_still_goes(setup: Setup) {
    let app = setup.start().await;
    let acme = app.tenant("acme", "certyneo").await;
    let hook = acme.webhook().await;
    for object in [json!("no/bucket/is/set.pdf"), Value::Null] {
        acme.publish_with(json!({ "links": { "signedDocumentUrl": object } })).await;
        let data = &hook.receiver.next().await.json()["data"];
        assert_eq!(*data, json!({ "envelopeId": "env_1", "sandbox": false }));
    }
    app.advance("8d").await;
    assert_eq!(acme.api.list("/v1/deliveries").await[0]["expiredLinks"], json!([]));

    let finished = |url| json!({ "data": { "envelopeId": "1", "signedDocumentUrl": url } });
    acme.publish_with(finished(json!("https://files.test/1.pdf"))).await;
    assert!(hook.receiver.next().await.text().contains("https://files.test/1.pdf"));
    for (fields, field) in [
        (finished(Value::Null), "data.signedDocumentUrl"),
        (json!({ "links": { "other": "1.pdf" } }), "links.other"),
        (json!({ "links": { "signedDocumentUrl": "../1.pdf" } }), "links.signedDocumentUrl"),
    ] {
        acme.try_publish(fields).await.refused(422, "invalid_field", field);
    }
}
