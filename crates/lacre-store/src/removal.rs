//! Retention, erasure and the purge of a deleted tenant. Each operation does one small batch.
//!
//! An event stays for as long as one of its deliveries does. Erasure and purging run under the
//! tenant's lock. Retention only shares it, and passes over a tenant that is being changed, since a
//! replay could be bringing its deliveries back.

use std::{collections::BTreeSet, time::Duration};

use lacre_core::{RowId, Timestamp};

use crate::{
    Ending, Event, EventFilter, IdRange, Realm, Result, TenantId, Tx, database::params,
    events::delivery_row_ids, history::DEAD, ids::numbers,
};

const ROWS_AT_ONCE: usize = 1000;
const PURGED_AT_ONCE: usize = 250;
const BYTES_AT_ONCE: usize = 8 << 20;
const ACTIVITY_KEPT: Duration = Duration::from_hours(48);
const JOBS_KEPT: Duration = Duration::from_hours(30 * 24);
const AUDIT_KEPT: Duration = Duration::from_hours(400 * 24);

impl Tx<'_> {
    /// Looks at the first events in `row_ids`. Removes their deliveries that ended before `cutoff`,
    /// dead letters aside, and the events left with none. Gives the row id to go on from, and whether
    /// more may be waiting there.
    pub fn expire_history(&mut self, row_ids: IdRange, cutoff: Timestamp) -> Result<(RowId, bool)> {
        let mut events: Vec<(RowId, usize, usize, Realm)> = self.query(
            "SELECT key, fanout, coalesce(length(data), 0), realm FROM events
             WHERE key >= $1 AND key < $2 ORDER BY key LIMIT $3",
            &params![row_ids.from, row_ids.before, ROWS_AT_ONCE],
            |row| Ok((row.take()?, row.take()?, row.take()?, row.take()?)),
        )?;
        let more = cut_to_batch(&mut events, |(_, fanout, size, _)| (*fanout, *size));
        let (Some(&(first, ..)), Some((last, fanout, ..))) = (events.first(), events.last()) else {
            return Ok((row_ids.from, false));
        };
        let end = last.offset(fanout + 1);
        let tenants = BTreeSet::from_iter(events.iter().map(|(.., realm)| realm.tenant().0));
        let busy = self.share_tenants(&Vec::from_iter(tenants))?;
        let events = events.into_iter().filter(|(.., realm)| !busy.contains(&realm.tenant()));
        let events: Vec<_> = events.map(|(event, fanout, ..)| (event, fanout)).collect();
        let added = self.added_to(events.iter().map(|(event, _)| *event))?;
        let later = numbers(added.iter().map(|it| it.delivery));
        // The queue is read first: a delivery that another node settles meanwhile moves from it
        // to history, and so is seen at least once.
        let (is_kept, mut kept) =
            (format!("(status + 0 = {DEAD} OR ended_at >= $4)"), BTreeSet::new());
        let params = params![first, end, later, cutoff];
        for (table, condition, params) in
            [("queue", "true", &params[..3]), ("history", &is_kept, &params)]
        {
            let select = format!("SELECT key, key - position FROM {table} WHERE {condition}");
            let sql =
                format!("{select} AND key >= $1 AND key < $2 UNION ALL {select} AND key = ANY($3)");
            for found in self.query(&sql, params, |row| Ok([row.take::<RowId>()?, row.take()?]))? {
                kept.extend(found);
            }
        }
        let deliveries =
            events.iter().flat_map(|(event, fanout)| delivery_row_ids(*event, *fanout));
        let deliveries = deliveries.chain(added.iter().map(|it| it.delivery));
        let deliveries = numbers(deliveries.filter(|row_id| !kept.contains(row_id)));
        let spent = events.iter().filter(|(event, _)| !kept.contains(event));
        self.execute("DELETE FROM history WHERE key = ANY($1)", &params![deliveries])?;
        self.delete_rows(deliveries, spent.map(|(event, _)| *event))?;
        Ok((end, more))
    }

    /// Removes payloads, subjects, tags and responses, and cancels what could still be sent.
    pub fn erase_events(&mut self, events: &[Event], now: Timestamp) -> Result<()> {
        let row_ids = self.deliveries_of(events)?;
        let deliveries = || row_ids.iter().copied();
        let mut unsent = self.take_queued(deliveries())?;
        unsent.extend(self.take_dead(deliveries())?.iter().map(|it| it.row));
        let cancelled: Vec<_> = unsent.into_iter().map(|row| (row, Ending::Cancelled)).collect();
        self.finish(&cancelled, now)?;
        // An error can quote the receiver's `Location` header.
        self.execute(
            "UPDATE attempts SET response = NULL, error = failure WHERE delivery = ANY($1)",
            &params![numbers(deliveries())],
        )?;
        let events = numbers(events.iter().map(|event| event.row_id));
        self.delete_terms(&events)?;
        self.execute(
            "UPDATE events SET data = NULL, subject = NULL, subject_2 = NULL, tags = NULL
             WHERE key = ANY($1)",
            &params![events],
        )
    }

    /// Removes some of a deleted tenant's deliveries and events, in whatever order the indexes
    /// hold them. True when there may be more.
    pub fn purge_tenant_batch(&mut self, tenant: TenantId) -> Result<bool> {
        // Each selects a row, its event and the size of that event's data.
        const SOURCES: [&str; 3] = [
            "SELECT key, key - position, size FROM queue
             WHERE node IN (SELECT key FROM nodes UNION ALL SELECT 0) AND realm = ANY($1) LIMIT $2",
            "SELECT key, key - position, size FROM history WHERE realm = ANY($1) LIMIT $2",
            "SELECT key, key, coalesce(length(data), 0) FROM events
             WHERE fanout = 0 AND realm = ANY($1) LIMIT $2",
        ];
        for sql in SOURCES {
            let mut rows: Vec<(RowId, RowId, usize)> =
                self.query(sql, &params![tenant.realms(), PURGED_AT_ONCE], |row| {
                    Ok((row.take()?, row.take()?, row.take().unwrap_or(0)))
                })?;
            let more = rows.len() == PURGED_AT_ONCE;
            let more = cut_to_batch(&mut rows, |(.., size)| (0, *size)) || more;
            if !rows.is_empty() {
                let deliveries = || rows.iter().map(|(delivery, ..)| *delivery);
                self.take_queued(deliveries())?;
                self.take_finished(deliveries())?;
                self.delete_rows(numbers(deliveries()), rows.iter().map(|(_, event, _)| *event))?;
            }
            if more {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// As many of the events as one transaction should remove, and whether there may be more.
    pub fn batch_to_remove(&mut self, filter: &EventFilter) -> Result<(Vec<Event>, bool)> {
        let mut events = self.events(filter, ROWS_AT_ONCE)?;
        let more = cut_to_batch(&mut events, |(event, size)| (event.fanout, *size));
        Ok((events.into_iter().map(|(event, _)| event).collect(), more))
    }

    fn delete_rows(
        &mut self,
        deliveries: Vec<i64>,
        events: impl Iterator<Item = RowId>,
    ) -> Result<()> {
        self.execute("DELETE FROM attempts WHERE delivery = ANY($1)", &params![deliveries])?;
        let events = numbers(events);
        self.delete_terms(&events)?;
        // A purge may come to an added delivery later, and its row id is not spare until then.
        self.execute(
            "DELETE FROM added_deliveries WHERE event = ANY($1)
             AND (SELECT key FROM queue WHERE key = delivery) IS NULL
             AND (SELECT key FROM history WHERE key = delivery) IS NULL",
            &params![events],
        )?;
        self.execute("DELETE FROM events WHERE key = ANY($1)", &params![events])
    }

    /// Removes a batch each of expired logins, and of old activity, audit entries, URLs and records of
    /// jobs. True when there may be more.
    pub fn expire_records(&mut self, now: Timestamp) -> Result<bool> {
        let logins: Vec<Timestamp> = self.column(
            "SELECT expires_at FROM logins WHERE expires_at < $1 ORDER BY expires_at LIMIT $2",
            &params![now, ROWS_AT_ONCE],
        )?;
        if let Some(last) = logins.last() {
            self.execute("DELETE FROM logins WHERE expires_at <= $1", &params![last])?;
        }
        let activity: Vec<(i64, i64)> = self.query(
            "SELECT period, webhook FROM activity WHERE period < $1 ORDER BY period, webhook LIMIT $2",
            &params![now - ACTIVITY_KEPT, ROWS_AT_ONCE],
            |row| Ok((row.take()?, row.take()?)),
        )?;
        if let Some((start, webhook)) = activity.last() {
            self.execute(
                "DELETE FROM activity WHERE (period, webhook) <= ($1, $2)",
                &params![start, webhook],
            )?;
        }
        let audit = self.expire_oldest(("audit", "at"), now - AUDIT_KEPT)?;
        let jobs = self.expire_oldest(("job_records", "created_at"), now - JOBS_KEPT)?;
        Ok(self.expire_urls(now)? || !logins.is_empty() || !activity.is_empty() || audit || jobs)
    }

    /// From a table whose keys are in the order of that column. False if nothing was old enough.
    fn expire_oldest(&mut self, (table, column): (&str, &str), cutoff: Timestamp) -> Result<bool> {
        let sql = format!("SELECT key, {column} FROM {table} ORDER BY key LIMIT 100");
        let oldest: Vec<(i64, Timestamp)> =
            self.query(&sql, &[], |row| Ok((row.take()?, row.take()?)))?;
        let Some((last, _)) = oldest.iter().rfind(|(_, at)| *at < cutoff) else { return Ok(false) };
        self.execute(&format!("DELETE FROM {table} WHERE key <= $1"), &params![last]).map(|()| true)
    }
}

/// Cuts events, each with its number of deliveries and its size, to what one short transaction can
/// remove. True when some may be left.
fn cut_to_batch<T>(events: &mut Vec<T>, measure: impl Fn(&T) -> (usize, usize)) -> bool {
    let (mut rows, mut bytes) = (0, 0);
    let fitting = events.iter().map(measure).take_while(|(fanout, size)| {
        let fits = rows < 2 * ROWS_AT_ONCE && bytes < BYTES_AT_ONCE;
        (rows, bytes) = (rows + 1 + fanout, bytes + size);
        fits
    });
    let fitting = fitting.count();
    let more = fitting < events.len() || events.len() >= ROWS_AT_ONCE;
    events.truncate(fitting);
    more
}
