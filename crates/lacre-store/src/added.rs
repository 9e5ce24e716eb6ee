//! Deliveries that an event is given after it was accepted, for a webhook that came later.
//!
//! Such a delivery takes one of the spare row ids that follow its event's, in the same millisecond
//! unless those have run out. So it is an ordinary delivery in every way but one: the event's
//! `fanout` does not lead to it, and a row of `added_deliveries` does. That row outlives the
//! delivery's own, so no webhook is given one event twice.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use lacre_core::{RowId, Timestamp};

use crate::{
    Event, Result, StoreError, Tx, WebhookId,
    database::{Bulk, Kind, params},
    ids::numbers,
};

/// How much later than its event a delivery's row id can be dated. Its position has 31 bits.
pub(crate) const LATEST_ADDED: Duration = Duration::from_secs(1);

const INSERT: Bulk = Bulk {
    table: "added_deliveries",
    columns: &[("event", Kind::Int), ("webhook", Kind::Int), ("delivery", Kind::Int)],
    on_conflict: "",
};

#[derive(Clone, Copy)]
pub(crate) struct Added {
    pub event: RowId,
    pub webhook: WebhookId,
    pub delivery: RowId,
}

impl Tx<'_> {
    pub(crate) fn added_to(&mut self, events: impl Iterator<Item = RowId>) -> Result<Vec<Added>> {
        self.query(
            "SELECT event, webhook, delivery FROM added_deliveries WHERE event = ANY($1)",
            &params![numbers(events)],
            |row| Ok(Added { event: row.take()?, webhook: row.take()?, delivery: row.take()? }),
        )
    }

    /// The row ids of all the events' deliveries.
    pub fn deliveries_of<'e>(
        &mut self,
        events: impl IntoIterator<Item = &'e Event, IntoIter: Clone>,
    ) -> Result<Vec<RowId>> {
        Ok(self.deliveries_of_each(events)?.concat())
    }

    pub fn deliveries_of_each<'e>(
        &mut self,
        events: impl IntoIterator<Item = &'e Event, IntoIter: Clone>,
    ) -> Result<Vec<Vec<RowId>>> {
        let (events, mut later) = (events.into_iter(), BTreeMap::<_, Vec<_>>::new());
        for added in self.added_to(events.clone().map(|event| event.row_id))? {
            later.entry(added.event).or_default().push(added.delivery);
        }
        let all = |event: &Event| {
            event
                .delivery_row_ids()
                .chain(later.remove(&event.row_id).unwrap_or_default())
                .collect()
        };
        Ok(events.map(all).collect())
    }

    /// Gives each event the row id of a new delivery, which the caller then queues. Of two
    /// transactions that choose the same one, the second fails.
    pub fn add_deliveries(&mut self, events: &[RowId], webhook: WebhookId) -> Result<Vec<RowId>> {
        let mut times: Vec<_> = events.iter().map(|event| event.created_at()).collect();
        times.dedup();
        let (mut free, mut added) = (self.spare_row_ids(&times)?, Vec::new());
        for event in events {
            let mut time = event.created_at();
            added.push(loop {
                match free.get_mut(&time) {
                    Some(spare) if spare.start < spare.end => {
                        let next = spare.start.offset(1);
                        break std::mem::replace(&mut spare.start, next);
                    }
                    Some(_) if time.since(event.created_at()) < LATEST_ADDED => {
                        time = time + Duration::from_millis(1);
                    }
                    Some(_) => return Err(StoreError::Corrupt("no row id is spare".into())),
                    None => free.append(&mut self.spare_row_ids(&[time])?),
                }
            });
        }
        let rows = events.iter().zip(&added).map(|(event, id)| params![*event, webhook, *id]);
        self.insert(&INSERT, rows).map(|()| added)
    }

    /// Nodes of schema 1 used the spare slot too, so there may be events in it.
    fn spare_row_ids(&mut self, times: &[Timestamp]) -> Result<BTreeMap<Timestamp, Range<RowId>>> {
        let spare: Vec<_> = times.iter().map(|time| RowId::spare_at(*time)).collect();
        let found = self.query_each(
            "SELECT $1, $2,
                 (SELECT max(delivery) FROM added_deliveries WHERE delivery >= $1 AND delivery < $2),
                 (SELECT key + fanout FROM events WHERE key >= $1 AND key < $2 ORDER BY key DESC LIMIT 1)
             LIMIT 1",
            spare.iter().map(|spare| params![spare.start, spare.end]),
            |row| {
                let (start, end): (RowId, RowId) = (row.take()?, row.take()?);
                let last = Option::<RowId>::max(row.take()?, row.take()?);
                Ok((start.created_at(), last.map_or(start, |last| last.offset(1))..end))
            },
        )?;
        Ok(found.into_iter().collect())
    }

    /// For deliveries that were never sent, and have been taken from the queue.
    pub fn forget_added(&mut self, deliveries: impl Iterator<Item = RowId>) -> Result<()> {
        let sql = "DELETE FROM added_deliveries WHERE delivery = ANY($1)";
        self.execute(sql, &params![numbers(deliveries)])
    }
}
