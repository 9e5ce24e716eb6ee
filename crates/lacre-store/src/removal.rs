//! Retention and erasure. Each operation does one bounded batch.

use std::collections::BTreeSet;

use lacre_core::{Environment, Key, Timestamp};

use crate::{
    Ending, Event, EventFilter, KeyRange, Result, TenantKey, Tx,
    database::{Dialect, params},
    events::delivery_keys,
    history::DEAD,
    keys::numbers,
};

const PURGED_AT_ONCE: usize = 500;

impl Tx<'_> {
    /// False while another node is removing expired records, which would be the same ones.
    pub fn try_housekeeping_lock(&mut self) -> Result<bool> {
        match self.dialect() {
            Dialect::Sqlite => Ok(true),
            Dialect::Postgres => {
                self.scalar("SELECT pg_try_advisory_xact_lock(465490375270)::int", &[])
            }
        }
    }

    /// Looks at the first `limit` events in `keys`. Removes their deliveries that ended before
    /// `cutoff`, dead letters aside, and the events left with none. Gives the key to go on from
    /// and how many events it looked at, or None if there were none.
    pub fn expire_history(
        &mut self,
        keys: KeyRange,
        cutoff: Timestamp,
        limit: usize,
    ) -> Result<Option<(Key, usize)>> {
        let events: Vec<(Key, usize)> = self.query(
            "SELECT key, fanout FROM events WHERE key >= $1 AND key < $2 ORDER BY key LIMIT $3",
            &params![keys.from, keys.before, limit],
            |row| Ok((row.take()?, row.take()?)),
        )?;
        let (Some((first, _)), Some((last, fanout))) = (events.first(), events.last()) else {
            return Ok(None);
        };
        let end = last.offset(fanout + 1);
        // The queue is read first: a delivery that another node settles meanwhile moves from it
        // to history, and so is seen at least once.
        let mut kept: BTreeSet<Key> =
            BTreeSet::from_iter(self.column(
                "SELECT key FROM queue WHERE key >= $1 AND key < $2",
                &params![first, end],
            )?);
        kept.extend(self.column::<Key>(
            &format!(
                "SELECT key FROM history WHERE key >= $1 AND key < $2
                 AND (status + 0 = {DEAD} OR ended_at >= $3)"
            ),
            &params![first, end, cutoff],
        )?);
        let deliveries = events.iter().flat_map(|(event, fanout)| delivery_keys(*event, *fanout));
        let deliveries = numbers(deliveries.filter(|key| !kept.contains(key)));
        let spent = events
            .iter()
            .filter(|(event, fanout)| kept.range(*event..=event.offset(*fanout)).next().is_none());
        self.execute("DELETE FROM history WHERE key = ANY($1)", &params![deliveries])?;
        self.delete_rows(deliveries, spent.map(|(event, _)| *event))?;
        Ok(Some((end, events.len())))
    }

    /// Removes payloads, subjects and responses, and cancels what could still be sent.
    pub fn erase_events(&mut self, events: &[Event], now: Timestamp) -> Result<()> {
        let deliveries = || events.iter().flat_map(Event::delivery_keys);
        let mut unsent = self.take_queued(deliveries())?;
        unsent.append(&mut self.take_dead(deliveries())?);
        let cancelled: Vec<_> =
            unsent.into_iter().map(|ticket| (ticket, Ending::Cancelled)).collect();
        self.finish(&cancelled, now)?;
        // An error can quote the receiver's `Location` header.
        self.execute(
            "UPDATE attempts SET response = NULL, error = failure WHERE delivery = ANY($1)",
            &params![numbers(deliveries())],
        )?;
        self.execute(
            "UPDATE events SET data = NULL, subject = NULL WHERE key = ANY($1)",
            &params![numbers(events.iter().map(|event| event.key))],
        )
    }

    /// Removes some of a deleted tenant's events, and all that came of them. True when there may
    /// be more.
    pub fn purge_tenant_batch(&mut self, tenant: TenantKey) -> Result<bool> {
        let mut events = Vec::new();
        for environment in Environment::ALL {
            events.append(
                &mut self.events(&EventFilter::all(tenant.realm(*environment)), PURGED_AT_ONCE)?,
            );
        }
        let deliveries = || events.iter().flat_map(|(event, _)| event.delivery_keys());
        self.take_queued(deliveries())?;
        self.take_finished(deliveries())?;
        self.delete_rows(numbers(deliveries()), events.iter().map(|(event, _)| event.key))?;
        Ok(events.len() >= PURGED_AT_ONCE)
    }

    fn delete_rows(
        &mut self,
        deliveries: Vec<i64>,
        events: impl Iterator<Item = Key>,
    ) -> Result<()> {
        self.execute("DELETE FROM attempts WHERE delivery = ANY($1)", &params![deliveries])?;
        self.execute("DELETE FROM events WHERE key = ANY($1)", &params![numbers(events)])
    }

    /// Removes up to `limit` each of expired logins and of activity from before `cutoff`. True when
    /// there may be more.
    pub fn expire_records(
        &mut self,
        now: Timestamp,
        cutoff: Timestamp,
        limit: usize,
    ) -> Result<bool> {
        let logins: Vec<i64> = self.column(
            "DELETE FROM logins WHERE hash IN (SELECT hash FROM logins WHERE expires_at < $1 LIMIT $2)
             RETURNING is_link",
            &params![now, limit],
        )?;
        let activity: Vec<i64> = self.column(
            "DELETE FROM activity WHERE (start, webhook) IN
                 (SELECT start, webhook FROM activity WHERE start < $1 LIMIT $2)
             RETURNING webhook",
            &params![cutoff, limit],
        )?;
        Ok(logins.len().max(activity.len()) == limit)
    }
}
