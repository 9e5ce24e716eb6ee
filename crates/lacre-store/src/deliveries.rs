//! Listing deliveries, which are in the queue while pending and in history afterwards.

use std::{cmp::Reverse, collections::BTreeSet};

use lacre_core::{DeadReason, DeliveryStatus, FailureKind, Id, Key, Timestamp};

use crate::{
    Event, EventFilter, KeyRange, Result, Tx, WebhookKey,
    database::{Value, params},
    events,
    history::status_code,
    keys::numbers,
    transaction::Conditions,
};

#[derive(Clone, Debug)]
pub struct Delivery {
    pub key: Key,
    /// Without its data.
    pub event: Event,
    pub webhook: WebhookKey,
    pub webhook_id: String,
    pub status: DeliveryStatus,
    pub reason: Option<DeadReason>,
    pub attempts: u32,
    pub next_attempt_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub last_status: Option<u16>,
    pub last_failure: Option<FailureKind>,
}

impl Delivery {
    pub fn id(&self) -> Id {
        self.event.delivery_id(self.key)
    }
}

#[derive(Clone, Debug)]
pub struct DeliveryFilter {
    /// Its `keys` bound the deliveries' own.
    pub events: EventFilter,
    pub event: Option<Id>,
    pub webhook: Option<WebhookKey>,
    pub status: Option<DeliveryStatus>,
}

impl DeliveryFilter {
    fn matches(&self, delivery: &Delivery) -> bool {
        let EventFilter { realm, keys, event_type, subject } = &self.events;
        delivery.event.realm == *realm
            && keys.contains(delivery.key)
            && event_type.as_deref().is_none_or(|wanted| *wanted == *delivery.event.event_type)
            && (subject.is_none() || *subject == delivery.event.subject)
            && self.event.is_none_or(|wanted| wanted == delivery.event.id())
            && self.webhook.is_none_or(|wanted| wanted == delivery.webhook)
            && self.status.is_none_or(|wanted| wanted == delivery.status)
    }
}

/// One run of a listing index: a realm's finished deliveries of one status, or its pending ones
/// that one node holds.
struct Shelf {
    pending: bool,
    status_or_node: i64,
}

impl Shelf {
    /// The rows on this shelf, as `d`, whose events match the filter.
    fn conditions<'a>(
        &'a self,
        filter: &'a EventFilter,
        type_hash: &'a Option<i64>,
    ) -> Conditions<'a> {
        Conditions::default()
            .and(if self.pending { "d.node =" } else { "d.status =" }, &self.status_or_node)
            .and("d.realm =", &filter.realm)
            .and("d.key - d.position >=", &filter.keys.from)
            .and("d.key - d.position <", &filter.keys.before)
            .and("d.type_hash =", type_hash)
            .and("(SELECT type FROM events WHERE key = d.key - d.position) =", &filter.event_type)
    }
}

fn table(pending: bool) -> &'static str {
    if pending { "queue" } else { "history" }
}

impl Tx<'_> {
    pub fn delivery(&mut self, id: Id) -> Result<Option<Delivery>> {
        Ok(self.deliveries_by_key([id.key()])?.pop().filter(|delivery| delivery.id() == id))
    }

    /// Newest first.
    pub fn deliveries(&mut self, filter: &DeliveryFilter, limit: usize) -> Result<Vec<Delivery>> {
        let mut found = Vec::new();
        if let Some(id) = filter.event {
            let keys = self.event(id)?.into_iter().flat_map(|event| event.delivery_keys());
            found = self.deliveries_by_key(keys)?;
            found.retain(|delivery| filter.matches(delivery));
        } else if filter.events.subject.is_some() {
            found = self.deliveries_of_subject(filter, limit)?;
        } else {
            let hash = filter.events.type_hash();
            for shelf in self.shelves(filter.status)? {
                // An event's deliveries are in the order of their webhooks' keys.
                let conditions = shelf
                    .conditions(&filter.events, &hash)
                    .and("d.key + 0 <", &filter.events.keys.before)
                    .and("d.webhook =", &filter.webhook)
                    .page("d.key - d.position DESC, d.webhook DESC", limit);
                found.append(&mut self.deliveries_where(
                    shelf.pending,
                    &conditions.sql,
                    &conditions.params,
                )?);
            }
        }
        found.sort_by_key(|delivery| Reverse(delivery.key));
        found.truncate(limit);
        Ok(found)
    }

    fn deliveries_of_subject(
        &mut self,
        filter: &DeliveryFilter,
        limit: usize,
    ) -> Result<Vec<Delivery>> {
        let (mut found, mut events) = (Vec::new(), filter.events.clone());
        while found.len() < limit {
            let page = self.events(&events, limit)?;
            let Some((oldest, _)) = page.last() else { break };
            events.keys = KeyRange { before: oldest.key, ..events.keys };
            let deliveries =
                self.deliveries_by_key(page.iter().flat_map(|(event, _)| event.delivery_keys()))?;
            found.extend(deliveries.into_iter().filter(|delivery| filter.matches(delivery)));
        }
        Ok(found)
    }

    /// The keys of the newest events that match the filter and have deliveries.
    pub(crate) fn events_with_deliveries(
        &mut self,
        filter: &EventFilter,
        limit: usize,
    ) -> Result<Vec<Key>> {
        let (mut keys, hash) = (BTreeSet::new(), filter.type_hash());
        for shelf in self.shelves(None)? {
            let conditions = shelf.conditions(filter, &hash).page("d.key - d.position DESC", limit);
            let sql = format!(
                "SELECT DISTINCT d.key - d.position FROM {} d {}",
                table(shelf.pending),
                conditions.sql
            );
            keys.extend(self.column::<Key>(&sql, &conditions.params)?);
        }
        Ok(keys.into_iter().rev().take(limit).collect())
    }

    fn shelves(&mut self, only: Option<DeliveryStatus>) -> Result<Vec<Shelf>> {
        let mut shelves = Vec::new();
        for status in
            DeliveryStatus::ALL.iter().filter(|status| only.is_none_or(|only| only == **status))
        {
            let pending = *status == DeliveryStatus::Pending;
            let values = match pending {
                true => self.column("SELECT key FROM nodes UNION ALL SELECT 0", &[])?,
                false => vec![status_code(*status)],
            };
            shelves
                .extend(values.into_iter().map(|status_or_node| Shelf { pending, status_or_node }));
        }
        Ok(shelves)
    }

    fn deliveries_by_key(&mut self, keys: impl IntoIterator<Item = Key>) -> Result<Vec<Delivery>> {
        let keys = numbers(keys);
        let mut found = self.deliveries_where(true, "WHERE d.key = ANY($1)", &params![keys])?;
        found.append(&mut self.deliveries_where(false, "WHERE d.key = ANY($1)", &params![keys])?);
        Ok(found)
    }

    fn deliveries_where(
        &mut self,
        pending: bool,
        clause: &str,
        params: &[Value],
    ) -> Result<Vec<Delivery>> {
        let table = table(pending);
        let state =
            if pending { "0, NULL, d.due, NULL" } else { "d.status, d.reason, NULL, d.ended_at" };
        // CROSS JOIN fixes the order of the join in SQLite.
        let sql = format!(
            "SELECT d.key, {}, NULL, d.webhook, (SELECT id FROM webhooks WHERE key = d.webhook),
                 {state}, d.attempts, a.status, a.failure
             FROM {table} d CROSS JOIN events e
             LEFT JOIN attempts a ON a.delivery = d.key AND a.number = d.attempts
             {}",
            events::COLUMNS,
            clause.replacen("WHERE", "WHERE e.key = d.key - d.position AND", 1),
        );
        self.query(&sql, params, |row| {
            let (key, event, webhook) = (row.take()?, events::read(row)?, row.take()?);
            let (webhook_id, code): (Option<String>, i64) = (row.take()?, row.take()?);
            let status = DeliveryStatus::ALL.iter().find(|status| status_code(**status) == code);
            Ok(Delivery {
                key,
                event,
                webhook,
                webhook_id: webhook_id.unwrap_or_default(),
                status: *status
                    .ok_or_else(|| crate::StoreError::Corrupt(format!("status {code}")))?,
                reason: row.take()?,
                next_attempt_at: row.take()?,
                ended_at: row.take()?,
                attempts: row.take()?,
                last_status: row.take()?,
                last_failure: row.take()?,
            })
        })
    }
}
