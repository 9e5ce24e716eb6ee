//! Listing deliveries, which are in the queue while pending and in history afterwards.
//!
//! A list first finds the newest row ids that its filter admits, through `listing.rs`, and only
//! then reads those rows. So a page costs the same however long the history is.

use std::{cmp::Reverse, time::Duration};

use lacre_core::{DeadReason, DeliveryStatus, FailureKind, Id, RowId, Timestamp};

use crate::{
    Event, EventFilter, IdRange, Result, Tx, WebhookId, added::LATEST_ADDED, database::params,
    events, history::status_code, ids::numbers, listing::Listed,
};

/// About as many events of one term are looked through for a page of deliveries.
const MOST_EVENTS_READ: usize = 5000;

#[derive(Clone, Debug)]
pub struct Delivery {
    pub row_id: RowId,
    /// Without its data, tags and idempotency key.
    pub event: Event,
    pub webhook: WebhookId,
    pub webhook_id: String,
    pub status: DeliveryStatus,
    pub reason: Option<DeadReason>,
    pub attempts: u32,
    /// Those of its schedule, while it is pending.
    pub scheduled_attempts: Option<u32>,
    /// In the background, it is no real time.
    pub next_attempt_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub last_status: Option<u16>,
    pub last_failure: Option<FailureKind>,
    /// Why Lacre itself is not sending it, while it is pending.
    pub own_fault: Option<String>,
}

impl Delivery {
    pub fn id(&self) -> Id {
        self.event.delivery_id(self.row_id)
    }
}

#[derive(Clone, Debug)]
pub struct DeliveryFilter {
    /// Its `row_ids` bound the deliveries' own.
    pub events: EventFilter,
    pub event: Option<Id>,
    pub webhook: Option<WebhookId>,
    pub status: Option<DeliveryStatus>,
}

impl DeliveryFilter {
    pub(crate) fn of(events: EventFilter) -> Self {
        Self { events, event: None, webhook: None, status: None }
    }

    fn matches(&self, delivery: &Delivery) -> bool {
        let EventFilter { realm, row_ids, event_type, subject, .. } = &self.events;
        delivery.event.realm == *realm
            && row_ids.contains(delivery.row_id)
            && event_type.as_deref().is_none_or(|wanted| *wanted == *delivery.event.event_type)
            && (subject.is_none() || *subject == delivery.event.subject)
            && self.event.is_none_or(|wanted| wanted == delivery.event.id())
            && self.webhook.is_none_or(|wanted| wanted == delivery.webhook)
            && self.status.is_none_or(|wanted| wanted == delivery.status)
    }
}

impl Tx<'_> {
    pub fn delivery(&mut self, id: Id) -> Result<Option<Delivery>> {
        Ok(self.deliveries_by_row_id([id.row_id()])?.pop().filter(|delivery| delivery.id() == id))
    }

    /// Newest first. If it gave up on a term with very many events, also the row id to go on below.
    pub fn deliveries(
        &mut self,
        filter: &DeliveryFilter,
        limit: usize,
    ) -> Result<(Vec<Delivery>, Option<RowId>)> {
        let mut found = if let Some(id) = filter.event {
            let has_tag =
                |event: &Event| filter.events.tag.iter().all(|tag| event.tags.contains(tag));
            let event = self.event(id)?.filter(has_tag);
            let row_ids = self.deliveries_of(&event)?;
            self.deliveries_by_row_id(row_ids)?
        } else if filter.events.has_term() {
            return self.deliveries_of_term(filter, limit);
        } else {
            let row_ids = self.listed_row_ids(filter, Listed::Deliveries, limit)?;
            self.deliveries_by_row_id(row_ids)?
        };
        found.retain(|delivery| filter.matches(delivery));
        found.sort_by_key(|delivery| Reverse(delivery.row_id));
        found.truncate(limit);
        Ok((found, None))
    }

    fn deliveries_of_term(
        &mut self,
        filter: &DeliveryFilter,
        limit: usize,
    ) -> Result<(Vec<Delivery>, Option<RowId>)> {
        let (mut found, mut events, mut read) = (Vec::new(), filter.events.clone(), 0);
        loop {
            let page = self.events(&events, read.clamp(limit, MOST_EVENTS_READ.max(limit)))?;
            read += page.len();
            let Some((oldest, _)) = page.last() else { break };
            events.row_ids = IdRange { before: oldest.row_id, ..events.row_ids };
            let row_ids = self.deliveries_of(page.iter().map(|(event, _)| event))?;
            let deliveries = self.deliveries_by_row_id(row_ids)?;
            found.extend(deliveries.into_iter().filter(|delivery| filter.matches(delivery)));
            found.sort_by_key(|delivery: &Delivery| Reverse(delivery.row_id));
            found.truncate(limit);
            // An older event may have a delivery that was added, with a later row id.
            let latest_left = oldest.row_id.created_at() + LATEST_ADDED;
            if found.get(limit - 1).is_some_and(|last| latest_left < last.row_id.created_at()) {
                break;
            }
            let seen_from = RowId::first_at(latest_left + Duration::from_millis(1));
            if read >= MOST_EVENTS_READ && seen_from < filter.events.row_ids.before {
                found.retain(|delivery| delivery.row_id >= seen_from);
                return Ok((found, Some(seen_from)));
            }
        }
        Ok((found, None))
    }

    /// In no order, and without those that have expired.
    pub fn deliveries_by_row_id(
        &mut self,
        row_ids: impl IntoIterator<Item = RowId>,
    ) -> Result<Vec<Delivery>> {
        // What befell it, or its webhook, or every node that could send it.
        const OWN_FAULT: &str = "coalesce(d.fault,
            (SELECT fault FROM lanes WHERE webhook = d.webhook),
            (SELECT CASE WHEN count(fault) = count(*) THEN min(fault) END
             FROM nodes WHERE role <> 'api'))";
        // CROSS JOIN fixes the order of the join in SQLite.
        let select = |table: &str, state: &str| {
            format!(
                "SELECT d.key, {}, NULL, d.webhook, (SELECT id FROM webhooks WHERE key = d.webhook),
                     {state}, d.attempts, a.status, a.failure
                 FROM {table} d CROSS JOIN events e
                 LEFT JOIN attempts a ON a.delivery = d.key AND a.number = d.attempts
                 WHERE e.key = d.key - d.position AND d.key = ANY($1)",
                events::BRIEF_COLUMNS,
            )
        };
        let sql = format!(
            "{} UNION ALL {}",
            select("queue", &format!("0, NULL, d.scheduled_attempts, d.due, NULL, {OWN_FAULT}")),
            select("history", "d.status, d.reason, NULL, NULL, d.ended_at, NULL"),
        );
        self.query(&sql, &params![numbers(row_ids)], |row| {
            let (row_id, event, webhook) = (row.take()?, events::read(row)?, row.take()?);
            let (webhook_id, code): (Option<String>, i64) = (row.take()?, row.take()?);
            let status = DeliveryStatus::ALL.iter().find(|status| status_code(**status) == code);
            Ok(Delivery {
                row_id,
                event,
                webhook,
                webhook_id: webhook_id.unwrap_or_default(),
                status: *status
                    .ok_or_else(|| crate::StoreError::Corrupt(format!("status {code}")))?,
                reason: row.take()?,
                scheduled_attempts: row.take().unwrap_or_default(),
                next_attempt_at: row.take()?,
                ended_at: row.take()?,
                own_fault: row.take()?,
                attempts: row.take()?,
                last_status: row.take()?,
                last_failure: row.take()?,
            })
        })
    }
}
