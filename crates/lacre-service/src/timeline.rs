//! Events together with what became of each: its deliveries, and their attempts.

use std::collections::BTreeMap;

use lacre_core::{RowId, Timestamp};
use lacre_dispatch::Context;
use lacre_store::{Event, Tx};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    Account, AttemptView, DeliveryView, EventQuery, Page, PageQuery, Problem, Result, Service,
    deliveries::{in_flight, view_delivery},
    events::{find_event, find_events},
    spreadsheet::Spreadsheet,
};

/// A page ends early once its events have this many deliveries.
const DELIVERIES_PER_PAGE: usize = 1000;
const MOST_ROWS: usize = 50_000;

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TimelineEvent {
    pub id: String,
    #[serde(rename = "type")]
    pub event_type: String,
    pub subject: Option<String>,
    pub occurred_at: Timestamp,
    /// When Lacre accepted it.
    pub created_at: Timestamp,
    pub is_erased: bool,
    /// How many webhooks it matched as it was accepted.
    pub matched: usize,
    /// With those that a replay has added.
    pub deliveries: Vec<TimelineDelivery>,
    /// How many more it had, which retention has removed.
    pub expired_deliveries: usize,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct TimelineDelivery {
    #[serde(flatten)]
    pub delivery: DeliveryView,
    /// Oldest first, without the bodies of their answers.
    pub attempts: Vec<AttemptView>,
}

/// Each event comes with the size of its data.
fn trace(
    tx: &mut Tx,
    (context, account): (&Context, &Account),
    events: &[(Event, usize)],
) -> Result<Vec<TimelineEvent>> {
    let of_each = tx.deliveries_of_each(events.iter().map(|(event, _)| event))?;
    let deliveries = tx.deliveries_by_row_id(of_each.iter().flatten().copied())?;
    let (in_flight, mut attempts) = (in_flight(tx, &deliveries)?, tx.attempts(&deliveries, false)?);
    let mut deliveries: BTreeMap<RowId, _> =
        deliveries.into_iter().map(|it| (it.row_id, it)).collect();
    let (mut traced, now) = (Vec::new(), context.now());
    for ((event, size), row_ids) in events.iter().zip(of_each) {
        let (format, mut own) = (context.tenants.body_format(tx, event.body_format)?, Vec::new());
        for delivery in row_ids.iter().filter_map(|row_id| deliveries.remove(row_id)) {
            let attempts =
                attempts.remove(&delivery.row_id).into_iter().flatten().map(Into::into).collect();
            let delivery = view_delivery(tx, account, (delivery, &format), &in_flight, now)?;
            own.push(TimelineDelivery { delivery, attempts });
        }
        traced.push(TimelineEvent {
            id: format.event_id.format(event.id()),
            event_type: event.event_type.to_string(),
            subject: event.subject.clone(),
            occurred_at: event.occurred_at,
            created_at: event.row_id.created_at(),
            is_erased: *size == 0,
            matched: event.fanout,
            expired_deliveries: row_ids.len() - own.len(),
            deliveries: own,
        });
    }
    Ok(traced)
}

impl Service {
    /// Newest first.
    pub async fn timeline(
        &self,
        account: &Account,
        query: EventQuery,
        page: PageQuery,
    ) -> Result<Page<TimelineEvent>> {
        let (mut span, context, account) = (page.span()?, self.context.clone(), account.clone());
        let (filter, pattern) = query.filter(account.realm, span)?;
        self.read_much(account.realm, move |tx| {
            let (found, mut deliveries) = (find_events(tx, (&filter, pattern), &mut span)?, 0);
            let fitting = found.iter().take(span.limit).take_while(|(event, _)| {
                deliveries += event.fanout;
                deliveries - event.fanout < DELIVERIES_PER_PAGE
            });
            span.limit = fitting.count();
            let Page { data, next_cursor } = span.page(found, |(event, _)| event.row_id.0, Ok)?;
            Ok(Page { data: trace(tx, (&context, &account), &data)?, next_cursor })
        })
        .await
    }

    pub async fn timeline_of_event(&self, account: &Account, id: String) -> Result<TimelineEvent> {
        let (context, account) = (self.context.clone(), account.clone());
        self.read(move |tx| {
            let event = find_event(tx, account.realm, &id)?;
            let size = event.data.as_deref().map_or(0, str::len);
            Ok(trace(tx, (&context, &account), &[(event, size)])?.remove(0))
        })
        .await
    }

    /// The whole timeline as CSV, oldest first, with a row for each attempt.
    pub async fn timeline_csv(&self, account: &Account, query: EventQuery) -> Result<String> {
        let (mut sheet, mut page) =
            (Spreadsheet::default(), PageQuery { limit: Some(250), cursor: None });
        loop {
            let Page { data, next_cursor } =
                self.timeline(account, query.clone(), page.clone()).await?;
            data.iter().for_each(|event| sheet.add_earlier(event));
            if sheet.rows() > MOST_ROWS {
                return Err(Problem::TooManyRows { most: MOST_ROWS }.into());
            }
            page.cursor = next_cursor;
            if page.cursor.is_none() {
                return Ok(sheet.finish());
            }
        }
    }
}
