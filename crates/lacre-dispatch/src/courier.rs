//! Rendering, signing and sending one request. Deliveries, test sends and listeners all use it.
//!
//! A body is rendered from the stored event at each attempt, and is the same bytes every time. A
//! request ends either as an attempt, which the contract judges, or as a fault of Lacre's own,
//! which costs the delivery nothing.

use std::{
    borrow::Cow,
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use lacre_core::{
    FailureKind, RowId, Timestamp,
    contract::{self, BodyFormat, Contract, Message},
    rules::{self, Outcome},
};
use lacre_sender::{Request, Response, SendError, check_header};
use lacre_store::{Attempt, Event, QueueRow};

use crate::{Context, Endpoint};

/// One delivery, as it will be on every attempt.
pub struct Letter<'a> {
    pub event: &'a Event,
    pub delivery: RowId,
    pub format: &'a BodyFormat,
    pub tenant_id: &'a str,
}

pub struct Signed<'a> {
    pub headers: Vec<(Cow<'a, str>, String)>,
    pub body: Vec<u8>,
}

/// How much of an answer to keep.
#[derive(Clone, Copy)]
pub struct Keep {
    pub body: usize,
    pub headers: bool,
}

impl Letter<'_> {
    /// None once the event has been erased.
    pub fn body(&self) -> Option<Vec<u8>> {
        self.with_message(|message| self.format.render(message))
    }

    /// `secret` is the generation that was current when the delivery's schedule began.
    pub fn sign<'a>(
        &self,
        contract: &'a Contract,
        endpoint: &'a Endpoint,
        (number, secret): (u32, u32),
        now: Timestamp,
    ) -> Result<Signed<'a>, SendError> {
        if !endpoint.webhook.damage.is_empty() {
            return Err(SendError::Own(endpoint.webhook.damage.to_string()));
        }
        let credentials = &endpoint.webhook.credentials;
        let secrets = rules::signing_secrets(&contract.rotation, &credentials.keyring, secret, now);
        let attempt = contract::Attempt { url: &endpoint.webhook.url, number, time: now };
        let signed = self.with_message(|message| {
            let body = self.format.render(message);
            contract
                .headers(message, &attempt, &body, &secrets)
                .map(|headers| Signed { headers, body })
        });
        let mut signed = signed
            .ok_or_else(|| SendError::Own("the event has been erased".into()))?
            .map_err(|error| SendError::Own(format!("the contract cannot sign: {error}")))?;
        contract.add_own_headers(&mut signed.headers, &credentials.headers);
        Ok(signed)
    }

    fn with_message<T>(&self, then: impl FnOnce(&Message) -> T) -> Option<T> {
        let event = self.event;
        Some(then(&Message {
            event_id: &self.format.event_id.format(event.id()),
            delivery_id: &self.format.delivery_id.format(event.delivery_id(self.delivery)),
            event_type: &event.event_type,
            data: event.data.as_deref()?,
            occurred_at: event.occurred_at,
            tenant: self.tenant_id,
            environment: event.realm.environment(),
        }))
    }
}

/// Also sets `address` to where the request went.
pub async fn post(
    context: &Context,
    contract: &Contract,
    endpoint: &Endpoint,
    signed: &Signed<'_>,
    keep: Keep,
    address: &mut Option<IpAddr>,
) -> Result<Response, SendError> {
    let target = endpoint.target.as_ref();
    let request = Request {
        target: target.ok_or_else(|| SendError::Own("the webhook has no URL to call".into()))?,
        ports: &contract.webhooks.ports,
        trust: endpoint.trust(),
        headers: &signed.headers,
        body: &signed.body,
        timeout: contract.delivery.timeout,
        keep_body: keep.body,
        keep_headers: keep.headers,
    };
    context.sender.send_noting_address(request, address).await
}

/// Why a request did not succeed.
pub type Fault = (FailureKind, String);

/// The receiver's fault and its response, of which there is at least one. Fails with the cause when
/// the fault was Lacre's own.
pub fn judge(
    contract: &Contract,
    answer: Result<Response, SendError>,
) -> Result<(Option<Fault>, Option<Response>), String> {
    match answer {
        Ok(response) => Ok((fault_in(contract, &response), Some(response))),
        Err(SendError::Receiver { kind, message }) => Ok((Some((kind, message)), None)),
        Err(SendError::Own(cause)) => Err(cause),
    }
}

fn fault_in(contract: &Contract, response: &Response) -> Option<Fault> {
    let status = response.status;
    match (contract.delivery.is_success(status), status, &response.location) {
        (true, ..) => None,
        (_, 300..400, Some(location)) => Some((
            FailureKind::Redirect,
            format!("HTTP {status}: redirects are not followed (Location: {location})"),
        )),
        _ => Some((FailureKind::Status, format!("HTTP {status}"))),
    }
}

/// An attempt that counts: it reached the receiver, or failed for the receiver's reasons.
#[derive(Clone)]
pub struct Attempted {
    pub record: Attempt,
    pub outcome: Outcome,
    pub ended_at: Timestamp,
    /// The webhook as it was then. None if the receiver pulled the delivery.
    pub sent_to: Option<Arc<Endpoint>>,
    pub address: Option<IpAddr>,
}

impl Attempted {
    /// Fails with the cause when the fault was Lacre's own.
    pub fn new(
        contract: &Contract,
        number: u32,
        answer: Result<Response, SendError>,
        took: Duration,
        ended_at: Timestamp,
        started_at: Timestamp,
    ) -> Result<Self, String> {
        let (fault, response) = judge(contract, answer)?;
        let status = response.as_ref().map(|response| response.status);
        let (retry_after, body) =
            response.map(|response| (response.retry_after, response.body)).unzip();
        let (failure, error) = fault.unzip();
        let record = Attempt {
            number,
            started_at,
            duration_ms: took.as_millis().try_into().unwrap_or(u32::MAX),
            status,
            failure,
            // The receiver wrote part of this, and PostgreSQL refuses a NUL in text.
            error: error
                .map(|text: String| text.chars().filter(|c| *c != '\0').take(1024).collect()),
            response: body,
        };
        Ok(Self {
            record,
            outcome: Outcome { status, retry_after: retry_after.flatten() },
            ended_at,
            sent_to: None,
            address: None,
        })
    }
}

/// Why Lacre itself could not make an attempt. It uses up none of the delivery's.
#[derive(Clone, Debug)]
pub struct OwnFault {
    pub scope: FaultScope,
    pub cause: String,
}

/// What else a fault of Lacre's own is likely to strike, and so what has to wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultScope {
    /// As after a panic.
    Delivery,
    /// As when its secret cannot sign. No node would do better.
    Webhook,
    /// As when the proxy is down. Another node may do better.
    Node,
}

/// A claimed delivery, with all that sending it takes.
pub struct ClaimedDelivery {
    pub row: QueueRow,
    pub event: Arc<Event>,
    pub format: Arc<BodyFormat>,
    pub snapshot: Arc<crate::TenantSnapshot>,
    pub endpoint: Arc<Endpoint>,
}

impl ClaimedDelivery {
    pub fn letter(&self) -> Letter<'_> {
        let (event, format) = (&*self.event, &*self.format);
        Letter { event, delivery: self.row.row_id, format, tenant_id: &self.snapshot.tenant.id }
    }

    pub(crate) async fn send(
        self,
        context: &Context,
        keep_body: usize,
    ) -> Result<Attempted, OwnFault> {
        let of_webhook = |cause: String| OwnFault { scope: FaultScope::Webhook, cause };
        let contract = self.snapshot.contract.as_deref();
        let contract = contract.expect("a delivery is claimed only where its contract is loaded");
        let (started, started_at) = (Instant::now(), context.now());
        let number = self.row.attempts + 1;
        let signed =
            self.letter().sign(contract, &self.endpoint, (number, self.row.secret), started_at);
        let signed = signed.map_err(|error| of_webhook(error.to_string()))?;
        // The body is a copy of the payload, and the bytes in flight count it once.
        drop(self.event);
        let (keep, mut address) = (Keep { body: keep_body, headers: false }, None);
        let answer = post(context, contract, &self.endpoint, &signed, keep, &mut address).await;
        Attempted::new(contract, number, answer, started.elapsed(), context.now(), started_at)
            .map(|attempted| Attempted {
                sent_to: Some(self.endpoint.clone()),
                address,
                ..attempted
            })
            .map_err(|cause| {
                match signed.headers.iter().all(|(name, value)| check_header(name, value).is_ok()) {
                    true => OwnFault { scope: FaultScope::Node, cause },
                    false => of_webhook(cause),
                }
            })
    }
}
