//! Test sends: signed and sent as a delivery is, once, with nothing stored and nothing counted.

use std::{sync::Arc, time::Instant};

use lacre_core::{Environment, FailureKind, IdSequence, contract::TEST_EVENT_TYPE};
use lacre_dispatch::{
    Endpoint,
    courier::{self, Keep, Letter, Signed},
};
use lacre_sender::{Response, sent_headers};
use lacre_store::Event;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

use crate::{
    Account, Editor, Error, MASK, Problem, Result, Service,
    json::Pairs,
    once::Answer,
    webhooks::{find_webhook, require_intact},
};

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TestSend {
    /// A type whose catalogue example to send, to a test webhook only. `webhook.test`, if absent.
    #[serde(rename = "type")]
    pub event_type: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TestResult {
    pub request: SentRequest,
    /// Null when no answer came.
    pub response: Option<RawResponse>,
    /// Null for a success.
    pub failure: Option<FailureKind>,
    pub error: Option<String>,
    pub duration_ms: u64,
}

impl Answer for TestResult {}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SentRequest {
    pub url: String,
    /// All that were sent, with the values of custom ones masked.
    pub headers: Headers,
    pub body: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RawResponse {
    pub status: u16,
    /// With the values of a repeated header joined.
    pub headers: Headers,
    /// Each header as it came, as `Name: value`.
    pub header_lines: Vec<String>,
    /// The headers were too long or did not end, so these are only the first.
    pub headers_cut: bool,
    pub body: String,
    /// How many bytes of the body were kept.
    pub body_bytes: usize,
    /// The body was too long or did not end, so this is only its start.
    pub body_cut: bool,
    /// Bytes that are not UTF-8 were replaced.
    pub body_altered: bool,
}

impl From<Response> for RawResponse {
    fn from(Response { status, headers, headers_cut, body, body_cut, .. }: Response) -> Self {
        Self {
            status,
            header_lines: headers.iter().map(|(name, value)| format!("{name}: {value}")).collect(),
            headers: headers.into_iter().collect(),
            headers_cut,
            body_bytes: body.len(),
            body_cut,
            // A character that the cut split is not the receiver's doing.
            body_altered: str::from_utf8(&body)
                .is_err_and(|error| error.error_len().is_some() || !body_cut),
            body: String::from_utf8_lossy(&body).into_owned(),
        }
    }
}

/// An object in the order, and the letter case, of the wire.
#[derive(Debug, Default, ToSchema)]
#[schema(value_type = std::collections::BTreeMap<String, String>)]
pub struct Headers(pub Vec<(String, String)>);

impl Serialize for Headers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl<'de> Deserialize<'de> for Headers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Pairs::deserialize(deserializer).map(|Pairs(lines)| Self(lines))
    }
}

impl FromIterator<(String, String)> for Headers {
    /// Joins the values of a repeated header, since an object cannot repeat a key.
    fn from_iter<I: IntoIterator<Item = (String, String)>>(lines: I) -> Self {
        let mut headers = Self::default();
        for (name, value) in lines {
            match headers.0.iter_mut().find(|(earlier, _)| earlier.eq_ignore_ascii_case(&name)) {
                Some((_, values)) => *values = format!("{values}, {value}"),
                None => headers.0.push((name, value)),
            }
        }
        headers
    }
}

impl SentRequest {
    pub(crate) fn masked(Endpoint { webhook, target, .. }: &Endpoint, signed: &Signed) -> Self {
        let on_the_wire = (target.as_ref())
            .and_then(|target| sent_headers(target, &signed.headers, signed.body.len()).ok());
        // A listener has no target, and fetches only these.
        let own = || signed.headers.iter().map(|(name, value)| (name.to_string(), value.clone()));
        let lines = on_the_wire.unwrap_or_else(|| own().collect());
        let headers = lines.into_iter().map(|(name, value)| {
            let is_custom = webhook.credentials.headers.contains_key(&name);
            (name, if is_custom { MASK.into() } else { value })
        });
        let body = String::from_utf8_lossy(&signed.body).into_owned();
        Self { url: webhook.url.clone(), headers: headers.collect(), body }
    }
}

pub(crate) fn cannot_send(cause: impl std::fmt::Display) -> Error {
    Problem::CannotSend { detail: cause.to_string() }.into()
}

fn data_for(account: &Account, event_type: &str) -> Result<String> {
    let (contract, environment) = (&account.contract, account.environment());
    if event_type == TEST_EVENT_TYPE {
        return Ok(contract.test_data(environment));
    }
    let example = contract.example_data(event_type, environment);
    let example = example.ok_or_else(|| Problem::NoExample.at("type"))?;
    match environment {
        Environment::Test => Ok(example),
        Environment::Live => Err(Problem::MadeUpEventForLive.at("type")),
    }
}

impl Service {
    pub async fn send_test(
        self: &Arc<Self>,
        editor: &Editor,
        id: String,
        test: TestSend,
    ) -> Result<TestResult> {
        let (service, sender) = (self.clone(), editor.clone());
        self.once_outside(&self.by_account(editor), editor.contract.delivery.timeout, async move {
            let event_type = test.event_type.as_deref().unwrap_or(TEST_EVENT_TYPE);
            service.send_once(&sender, id, event_type, data_for(&sender, event_type)).await
        })
        .await
    }

    /// A missing webhook is reported before an error in `data`.
    pub(crate) async fn send_once(
        &self,
        editor: &Editor,
        id: String,
        event_type: &str,
        data: Result<String>,
    ) -> Result<TestResult> {
        let (realm, dispatcher) = (editor.realm, self.dispatcher.clone());
        let found = self.read(move |tx| {
            Ok((find_webhook(tx, realm, &id)?, dispatcher.is_paused(&tx.platform_state()?)))
        });
        let ((webhook, paused), data) = (found.await?, data?);
        if paused || editor.tenant.paused {
            return Err(Problem::Paused.into());
        }
        require_intact(&webhook)?;
        if webhook.expires_at.is_some() {
            return Err(Problem::ListenerNotSentTo.into());
        }
        editor
            .caller
            .requester
            .iter()
            .try_for_each(|requester| self.test_sends.check(requester))?;

        let (contract, now, started) = (&*editor.contract, self.now(), Instant::now());
        let event = Event {
            row_id: IdSequence::new(0).reserve(now, 2),
            salt: rand::random(),
            realm,
            occurred_at: now,
            body_format: contract.body.fingerprint(),
            fanout: 1,
            event_type: event_type.into(),
            subject: None,
            tags: Vec::new(),
            idempotency_key: None,
            data: Some(data.into()),
        };
        let secret = webhook.credentials.keyring.current().generation;
        let endpoint = Endpoint::new(webhook);
        let letter = Letter {
            event: &event,
            delivery: event.row_id.offset(1),
            format: &contract.body,
            tenant_id: &editor.tenant.id,
        };
        let signed = letter.sign(contract, &endpoint, (1, secret), now).map_err(cannot_send)?;
        let keep = Keep { body: self.settings.limits.test_response_bytes, headers: true };
        let answer =
            courier::post(&self.context, contract, &endpoint, &signed, keep, &mut None).await;
        let (fault, response) = courier::judge(contract, answer).map_err(cannot_send)?;
        let (failure, error) = fault.unzip();
        Ok(TestResult {
            request: SentRequest::masked(&endpoint, &signed),
            // The response speaks for itself.
            error: error.filter(|_| response.is_none()),
            response: response.map(Into::into),
            failure,
            duration_ms: started.elapsed().as_millis() as u64,
        })
    }
}
