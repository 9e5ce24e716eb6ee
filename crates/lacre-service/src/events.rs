//! Reading events, and the catalogue of their types.

use std::collections::BTreeMap;

use lacre_core::{Environment, Id, RowId, Timestamp, contract::BodyFormat};
use lacre_store::{Event, EventFilter, IdRange, Realm, Tx};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use crate::{
    Account, Error, Page, PageQuery, Result, Service,
    input::{check_optional_name, check_tag},
    page::Span,
};

/// A page of events ends early once it holds this much data.
const PAGE_BYTES: usize = 8 << 20;

/// An event's `data`: a JSON object, or an array where the contract allows one.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum EventData {
    Object(BTreeMap<String, serde_json::Value>),
    Array(Vec<serde_json::Value>),
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Event)]
pub struct EventView {
    pub id: String,
    #[serde(rename = "type")]
    pub event_type: String,
    pub environment: Environment,
    pub subject: Option<String>,
    pub tags: Vec<String>,
    pub idempotency_key: Option<String>,
    pub occurred_at: Timestamp,
    /// When Lacre accepted it.
    pub created_at: Timestamp,
    /// As it is delivered. Null once erased.
    #[schema(value_type = Option<EventData>)]
    pub data: Option<Box<RawValue>>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = EventType)]
pub struct EventTypeView {
    #[serde(rename = "type")]
    pub event_type: String,
    pub description: String,
    /// The JSON Schema of `data`.
    pub schema: serde_json::Value,
    #[schema(value_type = Option<EventData>)]
    pub example: Option<Box<RawValue>>,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct EventQuery {
    /// Only this event type, in which `*` stands for any text.
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    /// Only events published with this subject.
    pub subject: Option<String>,
    /// Only events published with this tag.
    pub tag: Option<String>,
    /// Accepted at or after this time.
    pub since: Option<Timestamp>,
    /// Accepted at or before this time.
    pub until: Option<Timestamp>,
}

impl EventQuery {
    /// The store finds one exact type, so a pattern is given apart, for [`Span::matching`]. So is any
    /// type beside a tag, which may have millions of events.
    pub(crate) fn filter(
        mut self,
        realm: Realm,
        span: Span,
    ) -> Result<(EventFilter, Option<String>)> {
        check_optional_name("type", self.event_type.as_deref())?;
        check_optional_name("subject", self.subject.as_deref())?;
        self.tag.iter().try_for_each(|tag| check_tag("tag", tag))?;
        let row_ids = IdRange::created(self.since, self.until).below(RowId(span.before));
        let pattern = self.event_type.take_if(|it| it.contains('*') || self.tag.is_some());
        let Self { event_type, subject, tag, .. } = self;
        Ok((EventFilter { realm, row_ids, event_type, subject, tag }, pattern))
    }
}

/// Those of one page, as [`Tx::events`] gives them.
pub(crate) fn find_events(
    tx: &mut Tx,
    (filter, pattern): (&EventFilter, Option<String>),
    span: &mut Span,
) -> Result<Vec<(Event, usize)>> {
    let fetch = |before, limit| {
        let row_ids = filter.row_ids.below(RowId(before));
        Ok(tx.events(&EventFilter { row_ids, ..filter.clone() }, limit)?)
    };
    span.matching(pattern, fetch, |(event, _)| (event.row_id.0, &event.event_type))
}

pub(crate) fn find_event(tx: &mut Tx, realm: Realm, id: &str) -> Result<Event> {
    let event = Id::parse(id).map(|id| tx.event(id)).transpose()?.flatten();
    event.filter(|event| event.realm == realm).ok_or_else(|| Error::not_found("event"))
}

fn raw(json: &str) -> Option<Box<RawValue>> {
    RawValue::from_string(json.into()).ok()
}

fn view(event: Event, format: &BodyFormat) -> EventView {
    EventView {
        id: format.event_id.format(event.id()),
        event_type: event.event_type.to_string(),
        environment: event.realm.environment(),
        subject: event.subject,
        tags: event.tags,
        idempotency_key: event.idempotency_key,
        occurred_at: event.occurred_at,
        created_at: event.row_id.created_at(),
        data: event.data.as_deref().and_then(raw),
    }
}

impl Service {
    pub async fn events(
        &self,
        account: &Account,
        query: EventQuery,
        page: PageQuery,
    ) -> Result<Page<EventView>> {
        let (mut span, context) = (page.span()?, self.context.clone());
        let (filter, pattern) = query.filter(account.realm, span)?;
        self.read_much(account.realm, move |tx| {
            let found = find_events(tx, (&filter, pattern), &mut span)?;
            let mut bytes = 0;
            let fitting = found.iter().take(span.limit).take_while(|(_, size)| {
                bytes += size;
                bytes - size < PAGE_BYTES
            });
            let whole = tx.events_by_row_id(fitting.map(|(event, _)| event.row_id))?;
            let mut whole =
                BTreeMap::from_iter(whole.into_iter().map(|event| (event.row_id, event)));
            span.limit = whole.len();
            span.page(
                found,
                |(event, _)| event.row_id.0,
                |(event, _)| {
                    let format = context.tenants.body_format(tx, event.body_format)?;
                    Ok(view(whole.remove(&event.row_id).unwrap_or(event), &format))
                },
            )
        })
        .await
    }

    pub async fn event(&self, account: &Account, id: String) -> Result<EventView> {
        let (realm, context) = (account.realm, self.context.clone());
        self.read(move |tx| {
            let event = find_event(tx, realm, &id)?;
            let format = context.tenants.body_format(tx, event.body_format)?;
            Ok(view(event, &format))
        })
        .await
    }

    /// Empty under a contract that takes any type.
    pub fn event_types(&self, account: &Account) -> Page<EventTypeView> {
        let contract = &account.contract;
        let types = contract.event_types().iter().map(|event_type| EventTypeView {
            event_type: event_type.name.clone(),
            description: event_type.description_in(account.tenant.locale).into(),
            schema: event_type.schema.clone(),
            example: contract
                .example_data(&event_type.name, account.environment())
                .as_deref()
                .and_then(raw),
        });
        Page { data: types.collect(), next_cursor: None }
    }
}
