//! Events, each with its payload, stored once however many deliveries it has.
//!
//! The deliveries that an event is accepted with have the row ids that follow its own, so either finds
//! the other without an index. An idempotency key is unique within its realm: of two transactions that insert the same
//! one, the second fails and then finds the first one's receipt.

use std::{cmp::Reverse, sync::Arc};

use lacre_core::{Id, RowId, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    DeliveryFilter, IdRange, Realm, Result, StoreError, Tx,
    database::{Bulk, Dialect, Kind, Row, ToValue, Value, params},
    ids::numbers,
    listing::Listed,
    terms,
};

#[derive(Clone, Debug)]
pub struct Event {
    pub row_id: RowId,
    pub salt: i64,
    pub realm: Realm,
    pub occurred_at: Timestamp,
    /// The fingerprint of the body format that it was accepted under.
    pub body_format: i64,
    /// How many deliveries it had. Their row ids follow its own.
    pub fanout: usize,
    pub event_type: Arc<str>,
    pub subject: Option<String>,
    pub tags: Vec<String>,
    pub idempotency_key: Option<String>,
    /// None once erased.
    pub data: Option<Arc<str>>,
}

impl Event {
    pub fn id(&self) -> Id {
        Id::new(self.row_id, self.salt)
    }

    pub fn delivery_id(&self, delivery: RowId) -> Id {
        Id::new(delivery, self.salt)
    }

    pub fn delivery_row_ids(&self) -> impl Iterator<Item = RowId> + use<> {
        delivery_row_ids(self.row_id, self.fanout)
    }
}

pub(crate) fn delivery_row_ids(event: RowId, fanout: usize) -> impl Iterator<Item = RowId> {
    (1..=fanout).map(move |position| event.offset(position))
}

/// Kept with an idempotency key: what was asked, and what was answered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub request_digest: String,
    /// The id of each delivery's webhook.
    pub webhooks: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct EventFilter {
    pub realm: Realm,
    pub row_ids: IdRange,
    pub event_type: Option<String>,
    pub subject: Option<String>,
    pub tag: Option<String>,
}

impl EventFilter {
    pub fn all(realm: Realm) -> Self {
        Self { realm, row_ids: IdRange::ALL, event_type: None, subject: None, tag: None }
    }

    pub(crate) fn has_term(&self) -> bool {
        self.subject.is_some() || self.tag.is_some()
    }

    pub(crate) fn type_hash(&self) -> Option<i64> {
        self.event_type.as_deref().map(type_hash)
    }
}

pub(crate) const TYPE_HASHES: i64 = 1 << u16::BITS;

/// A short stand-in for a type in the listing indexes. Listings compare the type itself as well.
pub fn type_hash(event_type: &str) -> i64 {
    let digest = Sha256::digest(event_type);
    u16::from_be_bytes([digest[0], digest[1]]).into()
}

/// All but `data`, which some queries replace.
const COLUMNS: &str = "e.key, e.salt, e.realm, e.occurred_at, e.body_format, e.fanout, e.type,
    coalesce(e.subject, e.subject_2), e.tags, coalesce(e.idempotency_key, e.idempotency_key_2)";
/// Without the tags and the idempotency key too, on the way to which SQLite reads all the data.
pub(crate) const BRIEF_COLUMNS: &str = "e.key, e.salt, e.realm, e.occurred_at, e.body_format,
    e.fanout, e.type, coalesce(e.subject, e.subject_2), NULL, NULL";

/// Selects from the event that has the realm `$1` and the idempotency key `$2`.
fn by_idempotency_key(columns: &str) -> String {
    let select = format!("SELECT {columns} FROM events e WHERE e.realm = $1 AND");
    format!("{select} e.idempotency_key_2 = $2 UNION ALL {select} e.idempotency_key = $2 LIMIT 1")
}

const INSERT: Bulk = Bulk {
    table: "events",
    columns: &[
        ("key", Kind::Int),
        ("salt", Kind::Int),
        ("realm", Kind::Int),
        ("type_hash", Kind::Int),
        ("occurred_at", Kind::Int),
        ("body_format", Kind::Int),
        ("fanout", Kind::Int),
        ("type", Kind::Text),
        ("subject", Kind::Text),
        ("subject_2", Kind::Text),
        ("tags", Kind::Text),
        ("idempotency_key_2", Kind::Text),
        ("receipt", Kind::Text),
        ("data", Kind::Bytes),
    ],
    on_conflict: "",
};

pub(crate) fn read(row: &mut Row) -> Result<Event> {
    Ok(Event {
        row_id: row.take()?,
        salt: row.take()?,
        realm: row.take()?,
        occurred_at: row.take()?,
        body_format: row.take()?,
        fanout: row.take()?,
        event_type: row.take::<String>()?.into(),
        subject: row.take()?,
        tags: terms::split_tags(row.take()?),
        idempotency_key: row.take()?,
        data: match row.0.next() {
            Some(Value::Bytes(data)) => Some(
                str::from_utf8(data)
                    .map_err(|error| StoreError::Corrupt(error.to_string()))?
                    .into(),
            ),
            _ => None,
        },
    })
}

impl Tx<'_> {
    pub fn insert_events(&mut self, events: &[(Arc<Event>, Option<Receipt>)]) -> Result<()> {
        let mut events = Vec::from_iter(events);
        let dialect = self.dialect();
        self.insert_terms(events.iter().map(|(event, _)| &**event))?;
        // Each insert waits for any other of its key, so two commits in different orders would deadlock.
        if dialect == Dialect::Postgres {
            events.sort_by_key(|(event, _)| {
                event.idempotency_key.as_deref().map(|key| (key, event.realm.0))
            });
        }
        let texts = events.iter().map(|(event, receipt)| {
            let receipt = receipt.as_ref().map(serde_json::to_string).transpose()?;
            Ok((terms::join_tags(&event.tags), receipt))
        });
        let texts = texts.collect::<Result<Vec<_>>>()?;
        let rows = events.iter().zip(&texts).map(|((event, _), (tags, receipt))| {
            let [subject, subject_2] = terms::subject_columns(event, dialect)
                .map(|it| it.map_or(Value::Null, Value::Text));
            [
                event.row_id.to_value(),
                event.salt.to_value(),
                event.realm.to_value(),
                Value::Int(type_hash(&event.event_type)),
                event.occurred_at.to_value(),
                event.body_format.to_value(),
                event.fanout.to_value(),
                Value::Text(&event.event_type),
                subject,
                subject_2,
                tags.to_value(),
                event.idempotency_key.to_value(),
                receipt.to_value(),
                event.data.as_ref().map_or(Value::Null, |data| Value::Bytes(data.as_bytes())),
            ]
        });
        self.insert(&INSERT, rows)
    }

    /// The events, without their data, that were accepted under these idempotency keys.
    pub fn receipts(&mut self, keys: &[(Realm, &str)]) -> Result<Vec<(Event, Receipt)>> {
        let sql = by_idempotency_key(&format!("{COLUMNS}, NULL, e.receipt"));
        let lookups = keys.iter().map(|(realm, key)| [realm.to_value(), Value::Text(key)]);
        self.query_each(&sql, lookups, |row| Ok((read(row)?, row.take_json()?)))
    }

    /// Like `enter_assuming`, and called after it: the transaction fails if any of the idempotency
    /// keys has been used. That spares the round trip of `receipts`.
    pub fn assume_keys_unused(&mut self, keys: &[(Realm, &str)]) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let sets = keys.iter().flat_map(|(realm, key)| [realm.to_value(), Value::Text(key)]);
        let (sql, kinds) = (by_idempotency_key("1"), [Kind::Int, Kind::Text]);
        self.connection.assume_none(&sql, &kinds, &Vec::from_iter(sets))
    }

    pub fn events_by_row_id(
        &mut self,
        row_ids: impl IntoIterator<Item = RowId>,
    ) -> Result<Vec<Event>> {
        let sql = format!("SELECT {COLUMNS}, e.data FROM events e WHERE e.key = ANY($1)");
        self.query(&sql, &params![numbers(row_ids)], read)
    }

    pub fn events_without_data(
        &mut self,
        row_ids: impl IntoIterator<Item = RowId>,
    ) -> Result<Vec<Event>> {
        let sql = format!("SELECT {COLUMNS}, NULL FROM events e WHERE e.key = ANY($1)");
        self.query(&sql, &params![numbers(row_ids)], read)
    }

    pub fn event(&mut self, id: Id) -> Result<Option<Event>> {
        Ok(self.events_by_row_id([id.row_id()])?.pop().filter(|event| event.id() == id))
    }

    /// Newest first, with the size of each one's data in place of its data, tags and idempotency key.
    pub fn events(&mut self, filter: &EventFilter, limit: usize) -> Result<Vec<(Event, usize)>> {
        let row_ids = match filter.has_term() {
            true => numbers(self.row_ids_of_term(filter, limit)?),
            false => numbers(self.listed_row_ids(
                &DeliveryFilter::of(filter.clone()),
                Listed::Events,
                limit,
            )?),
        };
        let sql = format!(
            "SELECT {BRIEF_COLUMNS}, NULL, coalesce(length(e.data), 0) FROM events e
             WHERE e.key = ANY($1)"
        );
        let mut found = self.query(&sql, &params![row_ids], |row| Ok((read(row)?, row.take()?)))?;
        found.sort_by_key(|(event, _)| Reverse(event.row_id));
        found.truncate(limit);
        Ok(found)
    }

    pub fn save_body_format(&mut self, fingerprint: i64, source: &str) -> Result<()> {
        self.execute(
            "INSERT INTO body_formats (fingerprint, source) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            &params![fingerprint, source],
        )
    }

    pub fn body_format_source(&mut self, fingerprint: i64) -> Result<String> {
        self.scalar("SELECT source FROM body_formats WHERE fingerprint = $1", &params![fingerprint])
    }
}
