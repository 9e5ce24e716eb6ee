//! The reads by which a job finds what to replay, oldest first. None of them takes a lock.

use std::collections::BTreeMap;

use lacre_core::{DeadReason, DeliveryStatus, RowId, Timestamp};

use crate::{
    DeliveryFilter, Ending, EventFilter, IdRange, Result, Tx, WebhookId, WebhookJob,
    database::{ToValue, Value, params},
    events::delivery_row_ids,
    history::dead_letters_in_range,
    ids::numbers,
    listing::Listed,
    terms::split_tags,
};

/// A dead letter, or a retry that is waiting.
#[derive(Clone, Copy, Debug)]
pub struct Undelivered {
    pub webhook: WebhookId,
    pub row_id: RowId,
    pub event: RowId,
    /// When it died, or else when its last attempt began.
    pub failed_at: Option<Timestamp>,
    /// It died because its webhook was disabled.
    pub was_missed: bool,
    pub due: Timestamp,
}

/// What decides whether an event is sent again.
#[derive(Clone, Debug)]
pub struct EventFacts {
    pub row_id: RowId,
    pub event_type: String,
    pub tags: Vec<String>,
    /// Of its data. None once erased.
    pub size: Option<usize>,
    fanout: usize,
}

/// One of an event's deliveries.
#[derive(Clone, Copy, Debug)]
pub struct Recipient {
    pub webhook: WebhookId,
    pub row_id: RowId,
    /// None while it is pending, and once it has expired.
    pub ended: Option<(Ending, Timestamp)>,
}

/// What became of an event's deliveries.
#[derive(Debug)]
pub struct Recipients {
    pub known: Vec<Recipient>,
    /// Retention has removed some, and it is no longer known whose they were.
    pub has_unknown: bool,
}

impl Tx<'_> {
    /// Up to so many for each job, by row id from its cursor on.
    pub fn dead_letters(&mut self, jobs: &[WebhookJob], each: usize) -> Result<Vec<Undelivered>> {
        let sql = format!(
            "SELECT webhook, key, key - position, ended_at, reason {} ORDER BY key + 0 LIMIT $4",
            dead_letters_in_range()
        );
        let ranges: Vec<_> = jobs.iter().map(|job| (job.webhook, job.rest())).collect();
        let sets =
            ranges.iter().map(|(webhook, rest)| params![*webhook, rest.from, rest.before, each]);
        self.query_each(&sql, sets, |row| {
            Ok(Undelivered {
                webhook: row.take()?,
                row_id: row.take()?,
                event: row.take()?,
                failed_at: row.take()?,
                was_missed: row.take().ok() == Some(DeadReason::WebhookDisabled),
                due: Timestamp::MIN,
            })
        })
    }

    /// Up to so many of each job's webhook that are not due yet, by due time and row id from its
    /// cursor on. They may be outside its range.
    pub fn waiting_retries(
        &mut self,
        jobs: &[WebhookJob],
        each: usize,
        now: Timestamp,
    ) -> Result<Vec<Undelivered>> {
        let sql = "SELECT webhook, key, key - position,
                (SELECT started_at FROM attempts WHERE delivery = key AND number = queue.attempts), due
            FROM queue WHERE node = 0 AND webhook = $1 AND due >= $2 AND (due > $2 OR key + 0 >= $3)
            ORDER BY due, key LIMIT $4";
        let sets = jobs.iter().map(|job| {
            let (due, from) = job.cursor.max(Some((now, RowId::MAX))).expect("one of them is some");
            [job.webhook.to_value(), Value::Int(due.millis()), Value::Int(from.0), each.to_value()]
        });
        self.query_each(sql, sets, |row| {
            Ok(Undelivered {
                webhook: row.take()?,
                row_id: row.take()?,
                event: row.take()?,
                failed_at: row.take()?,
                was_missed: false,
                due: row.take()?,
            })
        })
    }

    /// The first events in the range: the realm's, or those that a webhook was delivered.
    pub fn oldest_events(
        &mut self,
        events: EventFilter,
        delivered_to: Option<WebhookId>,
        limit: usize,
    ) -> Result<Vec<RowId>> {
        let status = delivered_to.map(|_| DeliveryStatus::Delivered);
        let filter = DeliveryFilter { events, event: None, webhook: delivered_to, status };
        Ok(Vec::from_iter(self.listed_row_ids(&filter, Listed::OldestEvents, limit)?))
    }

    pub fn event_facts(
        &mut self,
        row_ids: impl Iterator<Item = RowId>,
    ) -> Result<BTreeMap<RowId, EventFacts>> {
        let sql = "SELECT key, type, length(data), fanout, tags FROM events WHERE key = ANY($1)";
        let facts = self.query(sql, &params![numbers(row_ids)], |row| {
            let (row_id, event_type) = (row.take()?, row.take()?);
            let (size, fanout, tags) = (row.take()?, row.take()?, split_tags(row.take()?));
            Ok((row_id, EventFacts { row_id, event_type, tags, size, fanout }))
        });
        Ok(facts?.into_iter().collect())
    }

    /// One for each event.
    pub fn recipients(&mut self, events: &[EventFacts]) -> Result<Vec<Recipients>> {
        let added = self.added_to(events.iter().map(|event| event.row_id))?;
        let own = |event: &EventFacts| delivery_row_ids(event.row_id, event.fanout);
        let all = events.iter().flat_map(own).chain(added.iter().map(|it| it.delivery));
        let found = self.query(
            "SELECT key, webhook, NULL, NULL, NULL FROM queue WHERE key = ANY($1) UNION ALL
             SELECT key, webhook, status, reason, ended_at FROM history WHERE key = ANY($1)",
            &params![numbers(all)],
            |row| {
                Ok(Recipient {
                    row_id: row.take()?,
                    webhook: row.take()?,
                    ended: Ending::read(row)?,
                })
            },
        )?;
        let found = BTreeMap::from_iter(found.into_iter().map(|it| (it.row_id, it)));
        let mut later = BTreeMap::<_, Vec<_>>::new();
        for it in added {
            let expired = Recipient { webhook: it.webhook, row_id: it.delivery, ended: None };
            later.entry(it.event).or_default().push(*found.get(&it.delivery).unwrap_or(&expired));
        }
        let of_event = |event: &EventFacts| {
            let mut known: Vec<_> = own(event).filter_map(|id| found.get(&id).copied()).collect();
            let has_unknown = known.len() < event.fanout;
            known.extend(later.remove(&event.row_id).unwrap_or_default());
            Recipients { known, has_unknown }
        };
        Ok(events.iter().map(of_event).collect())
    }

    /// The dead letters in these jobs' ranges that died late enough, whatever their types.
    pub fn count_dead_of(&mut self, jobs: &[WebhookJob]) -> Result<u64> {
        let sql = format!("SELECT count(*) {} AND ended_at >= $4 LIMIT 1", dead_letters_in_range());
        let sets = jobs.iter().map(
            |WebhookJob { webhook, row_ids: IdRange { from, before }, failed_since, .. }| {
                params![*webhook, *from, *before, *failed_since]
            },
        );
        Ok(self.query_each(&sql, sets, |row| row.take::<u64>())?.into_iter().sum())
    }
}
