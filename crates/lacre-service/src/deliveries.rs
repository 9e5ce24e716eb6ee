//! Reading deliveries and their attempts.

use lacre_core::{
    DeadReason, DeliveryStatus, FailureKind, Id, RowId, Timestamp, Trigger, contract::BodyFormat,
    rules,
};
use lacre_dispatch::{Context, courier::Letter};
use lacre_store::{
    Attempt, Delivery, DeliveryFilter, EventFilter, Realm, RecordedAttempt, Tx, is_in_background,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Account, Error, EventQuery, Page, PageQuery, Result, Service, input::check_optional_name,
};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Delivery)]
pub struct DeliveryView {
    pub id: String,
    pub event_id: String,
    pub webhook_id: String,
    #[serde(rename = "type")]
    pub event_type: String,
    pub subject: Option<String>,
    pub status: DeliveryStatus,
    /// Why it is a dead letter.
    pub reason: Option<DeadReason>,
    pub attempt_count: u32,
    /// Of its schedule, while it is pending. An attempt by hand uses up none of them.
    pub attempts_left: Option<u32>,
    pub next_attempt_at: Option<Timestamp>,
    /// The receiver's answer to the latest attempt.
    pub last_status: Option<u16>,
    pub last_failure: Option<FailureKind>,
    /// A fault of Lacre's own that is keeping it from being sent. It uses up no attempt.
    pub fault: Option<String>,
    /// The link fields of the body whose links no longer work. A replay sends them as they are.
    pub expired_links: Vec<String>,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// A node is sending it now.
    #[serde(skip)]
    pub in_flight: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DeliveryDetail {
    #[serde(flatten)]
    pub delivery: DeliveryView,
    /// The exact text that is sent. Null once the event is erased.
    pub body: Option<String>,
    /// Oldest first.
    pub attempts: Vec<AttemptView>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Attempt)]
pub struct AttemptView {
    pub number: u32,
    pub started_at: Timestamp,
    pub duration_ms: u32,
    /// The webhook's URL at the time. Null if the receiver fetched the delivery.
    pub url: Option<String>,
    /// The IP address that it connected to, or else the first that it tried. Null if it tried none.
    pub address: Option<String>,
    /// Null, like `url` and `address`, for an attempt from before Lacre recorded them.
    pub trigger: Option<Trigger>,
    /// Null when no answer came.
    pub status: Option<u16>,
    pub failure: Option<FailureKind>,
    pub error: Option<String>,
    /// The start of the answer, with anything that is not UTF-8 replaced.
    pub response_body: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct DeliveryQuery {
    /// `dead` lists the dead letters.
    #[param(inline)]
    pub status: Option<DeliveryStatus>,
    /// Only those to this webhook.
    pub webhook_id: Option<String>,
    /// Only those of this event.
    pub event_id: Option<String>,
}

impl From<RecordedAttempt> for AttemptView {
    fn from(RecordedAttempt { attempt, route, url }: RecordedAttempt) -> Self {
        let Attempt { number, started_at, duration_ms, status, failure, error, response } = attempt;
        let response_body = response.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let address = route.and_then(|route| route.address).map(|address| address.to_string());
        let trigger =
            route.map(|route| if route.by_hand { Trigger::Manual } else { Trigger::Scheduled });
        Self {
            number,
            started_at,
            duration_ms,
            url,
            address,
            trigger,
            status,
            failure,
            error,
            response_body,
        }
    }
}

pub(crate) fn find_delivery(tx: &mut Tx, realm: Realm, id: &str) -> Result<Delivery> {
    let delivery = Id::parse(id).map(|id| tx.delivery(id)).transpose()?.flatten();
    delivery
        .filter(|delivery| delivery.event.realm == realm)
        .ok_or_else(|| Error::not_found("delivery"))
}

/// The id as its receiver sees it. The text that found the delivery may have any prefix.
pub(crate) fn format_id(tx: &mut Tx, context: &Context, delivery: &Delivery) -> Result<String> {
    let format = context.tenants.body_format(tx, delivery.event.body_format)?;
    Ok(format.delivery_id.format(delivery.id()))
}

pub(crate) fn in_flight(tx: &mut Tx, deliveries: &[Delivery]) -> Result<Vec<RowId>> {
    let pending = deliveries.iter().filter(|delivery| delivery.status == DeliveryStatus::Pending);
    let row_ids: Vec<_> = pending.map(|delivery| delivery.row_id).collect();
    if row_ids.is_empty() { Ok(row_ids) } else { Ok(tx.in_flight(row_ids)?) }
}

pub(crate) fn view_delivery(
    tx: &mut Tx,
    account: &Account,
    (delivery, format): (Delivery, &BodyFormat),
    in_flight: &[RowId],
    now: Timestamp,
) -> Result<DeliveryView> {
    let (event, created_at) = (&delivery.event, delivery.row_id.created_at());
    // The payload is read only when it is old enough to hold an expired link.
    let may_have_expired = account.contract.shortest_link_lifetime(&event.event_type);
    let data = match may_have_expired.is_some_and(|lifetime| created_at + lifetime <= now) {
        true => tx.events_by_row_id([event.row_id])?.pop().and_then(|event| event.data),
        false => None,
    };
    let expired_links =
        data.map(|data| account.contract.expired_links(&event.event_type, &data, created_at, now));
    Ok(DeliveryView {
        id: format.delivery_id.format(delivery.id()),
        event_id: format.event_id.format(event.id()),
        event_type: event.event_type.to_string(),
        webhook_id: delivery.webhook_id,
        subject: delivery.event.subject,
        status: delivery.status,
        reason: delivery.reason,
        attempt_count: delivery.attempts,
        attempts_left: delivery
            .scheduled_attempts
            .map(|made| rules::attempts_left(&account.contract.delivery, made)),
        next_attempt_at: delivery
            .next_attempt_at
            .map(|due| if is_in_background(due) { now } else { due }),
        last_status: delivery.last_status,
        last_failure: delivery.last_failure,
        fault: delivery.own_fault,
        expired_links: expired_links.unwrap_or_default(),
        created_at,
        ended_at: delivery.ended_at,
        in_flight: in_flight.contains(&delivery.row_id),
    })
}

impl Service {
    pub async fn deliveries(
        &self,
        account: &Account,
        (query, events): (DeliveryQuery, EventQuery),
        page: PageQuery,
    ) -> Result<Page<DeliveryView>> {
        let (mut span, context, account, now) =
            (page.span()?, self.context.clone(), account.clone(), self.now());
        let (events, pattern) = events.filter(account.realm, span)?;
        check_optional_name("webhookId", query.webhook_id.as_deref())?;
        check_optional_name("eventId", query.event_id.as_deref())?;
        self.read_much(account.realm, move |tx| {
            let event = query.event_id.as_deref().map(Id::parse);
            let webhook =
                query.webhook_id.map(|id| tx.webhook_row_id(account.realm, &id)).transpose()?;
            let found = match (event, webhook) {
                // An id that names nothing of this account's matches nothing.
                (Some(None), _) | (_, Some(None)) => Vec::new(),
                _ => {
                    let (event, webhook) = (event.flatten(), webhook.flatten());
                    let mut gave_up_at = None;
                    let fetch = |before, limit| {
                        let row_ids = events.row_ids.below(RowId(before));
                        let events = EventFilter { row_ids, ..events.clone() };
                        let filter =
                            DeliveryFilter { events, event, webhook, status: query.status };
                        let found;
                        (found, gave_up_at) = tx.deliveries(&filter, limit)?;
                        Ok(found)
                    };
                    let found =
                        span.matching(pattern, fetch, |it| (it.row_id.0, &it.event.event_type))?;
                    span.stopped_at = span.stopped_at.or(gave_up_at.map(|row_id| row_id.0));
                    found
                }
            };
            let in_flight = in_flight(tx, &found)?;
            span.page(
                found,
                |delivery| delivery.row_id.0,
                |delivery| {
                    let format = context.tenants.body_format(tx, delivery.event.body_format)?;
                    view_delivery(tx, &account, (delivery, &format), &in_flight, now)
                },
            )
        })
        .await
    }

    pub async fn delivery(&self, account: &Account, id: String) -> Result<DeliveryDetail> {
        let (context, account, now) = (self.context.clone(), account.clone(), self.now());
        self.read(move |tx| {
            let delivery = find_delivery(tx, account.realm, &id)?;
            let format = context.tenants.body_format(tx, delivery.event.body_format)?;
            let body = tx.events_by_row_id([delivery.event.row_id])?.pop().and_then(|event| {
                Letter {
                    event: &event,
                    delivery: delivery.row_id,
                    format: &format,
                    tenant_id: &account.tenant.id,
                }
                .body()
            });
            let in_flight = in_flight(tx, std::slice::from_ref(&delivery))?;
            let attempts =
                tx.attempts(std::slice::from_ref(&delivery), true)?.into_values().flatten();
            Ok(DeliveryDetail {
                body: body.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
                attempts: attempts.map(Into::into).collect(),
                delivery: view_delivery(tx, &account, (delivery, &format), &in_flight, now)?,
            })
        })
        .await
    }
}
