//! Finished deliveries, dead letters among them.
//!
//! They are kept apart from the queue, which stays small however long the history grows. A replay
//! takes a row from here back to the queue. Each operation keeps the total of dead letters in step.

use lacre_core::{DeadReason, DeliveryStatus, RowId, Timestamp};

use crate::{
    IdRange, QueueRow, Realm, Result, Tx, WebhookId,
    database::{Bulk, Kind, Row, ToValue, Value, params},
    ids::numbers,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Delivered,
    Dead(DeadReason),
    Cancelled,
}

impl Ending {
    pub fn status(self) -> DeliveryStatus {
        match self {
            Self::Delivered => DeliveryStatus::Delivered,
            Self::Dead(_) => DeliveryStatus::Dead,
            Self::Cancelled => DeliveryStatus::Cancelled,
        }
    }

    /// Its status and its reason.
    pub(crate) fn values(&self) -> [Value<'_>; 2] {
        let reason = if let Self::Dead(reason) = self { reason.to_value() } else { Value::Null };
        [Value::Int(status_code(self.status())), reason]
    }

    /// From a status, a reason and the time of the ending. What is damaged reads as the likeliest.
    pub(crate) fn read(row: &mut Row) -> Result<Option<(Self, Timestamp)>> {
        let (status, reason, ended_at) = (row.take::<Option<i64>>()?, row.take(), row.take());
        let ending = status.map(|status| match status {
            DEAD => Self::Dead(reason.unwrap_or(DeadReason::RetriesExhausted)),
            _ if status == status_code(DeliveryStatus::Delivered) => Self::Delivered,
            _ => Self::Cancelled,
        });
        Ok(ending.map(|ending| (ending, ended_at.unwrap_or(Timestamp::MIN))))
    }
}

/// The number that stands for a status in `history`, which has no pending rows.
pub(crate) const fn status_code(status: DeliveryStatus) -> i64 {
    match status {
        DeliveryStatus::Pending => 0,
        DeliveryStatus::Delivered => 1,
        DeliveryStatus::Dead => DEAD,
        DeliveryStatus::Cancelled => 3,
    }
}

pub(crate) const DEAD: i64 = 2;

/// A row of history. It has no schedule and no secret.
#[derive(Clone, Copy, Debug)]
pub struct Finished {
    pub row: QueueRow,
    pub ending: Ending,
    pub ended_at: Timestamp,
}

const INSERT: Bulk = Bulk {
    table: "history",
    columns: &[
        ("key", Kind::Int),
        ("position", Kind::Int),
        ("realm", Kind::Int),
        ("webhook", Kind::Int),
        ("type_hash", Kind::Int),
        ("size", Kind::Int),
        ("attempts", Kind::Int),
        ("status", Kind::Int),
        ("reason", Kind::Text),
        ("ended_at", Kind::Int),
    ],
    on_conflict: "",
};

impl Tx<'_> {
    pub fn finish(&mut self, deliveries: &[(QueueRow, Ending)], now: Timestamp) -> Result<()> {
        let finished =
            deliveries.iter().map(|&(row, ending)| Finished { row, ending, ended_at: now });
        self.insert_finished(&finished.collect::<Vec<_>>())
    }

    pub fn insert_finished(&mut self, deliveries: &[Finished]) -> Result<()> {
        let dead = || deliveries.iter().filter(|it| matches!(it.ending, Ending::Dead(_)));
        self.bookkeeping.dead += dead().count() as i64;
        let rows = deliveries.iter().map(|Finished { row, ending, ended_at }| {
            let [status, reason] = ending.values();
            [
                row.row_id.to_value(),
                row.position.to_value(),
                row.realm.to_value(),
                row.webhook.to_value(),
                row.type_hash.to_value(),
                row.size.to_value(),
                row.attempts.to_value(),
                status,
                reason,
                ended_at.to_value(),
            ]
        });
        self.insert(&INSERT, rows)?;
        // Any other reason shows by itself that the letter has counted.
        let missed = dead().filter(|it| it.ending == Ending::Dead(DeadReason::WebhookDisabled));
        match numbers(missed.filter(|it| it.row.counted).map(|it| it.row.row_id)) {
            counted if counted.is_empty() => Ok(()),
            counted => self
                .execute("UPDATE history SET counted = 1 WHERE key = ANY($1)", &params![counted]),
        }
    }

    /// Removes finished deliveries.
    pub fn take_finished(
        &mut self,
        row_ids: impl IntoIterator<Item = RowId>,
    ) -> Result<Vec<Finished>> {
        self.take_finished_where("key = ANY($1)", row_ids)
    }

    /// Like `take_finished`, for those of the deliveries that are dead.
    pub fn take_dead(&mut self, row_ids: impl IntoIterator<Item = RowId>) -> Result<Vec<Finished>> {
        self.take_finished_where(&format!("key = ANY($1) AND status + 0 = {DEAD}"), row_ids)
    }

    fn take_finished_where(
        &mut self,
        condition: &str,
        row_ids: impl IntoIterator<Item = RowId>,
    ) -> Result<Vec<Finished>> {
        // A damaged number must not stop a replay or a removal, nor have an attempt's number reused.
        let sql = format!(
            "DELETE FROM history WHERE {condition}
             RETURNING key, position, realm, webhook, type_hash, size,
                 CASE WHEN attempts BETWEEN 0 AND 2147483647 THEN attempts ELSE
                     (SELECT max(number) FROM attempts WHERE delivery = history.key) END,
                 0, 0, 0, CASE WHEN reason <> $2 THEN 1 ELSE counted END, NULL, 0,
                 status, reason, ended_at"
        );
        let taken =
            self.query(&sql, &params![numbers(row_ids), DeadReason::WebhookDisabled], |row| {
                let queue_row = QueueRow::read_leniently(row)?;
                let (ending, ended_at) =
                    Ending::read(row)?.unwrap_or((Ending::Cancelled, Timestamp::MIN));
                Ok(Finished { row: queue_row, ending, ended_at })
            })?;
        let dead = taken.iter().filter(|it| matches!(it.ending, Ending::Dead(_)));
        self.bookkeeping.dead -= dead.count() as i64;
        Ok(taken)
    }

    /// Stops counting at `most`.
    pub fn count_dead_letters(
        &mut self,
        webhook: WebhookId,
        row_ids: IdRange,
        most: u64,
    ) -> Result<u64> {
        self.scalar(
            &format!(
                "SELECT count(*) FROM (SELECT 1 {} LIMIT $4) counted",
                dead_letters_in_range()
            ),
            &params![webhook, row_ids.from, row_ids.before, most],
        )
    }

    /// Those of the realm's webhooks that have dead letters, deleted ones too.
    pub fn own_webhooks_with_dead_letters(
        &mut self,
        realm: Realm,
    ) -> Result<Vec<(WebhookId, String)>> {
        let mut found = Vec::new();
        for state in ["IS NULL", "IS NOT NULL"] {
            let sql = format!(
                "SELECT key, id FROM webhooks WHERE credentials {state} AND realm = $1
                 AND EXISTS (SELECT 1 FROM history WHERE status = {DEAD} AND webhook = webhooks.key)"
            );
            found.extend(self.query(&sql, &params![realm], |row| Ok((row.take()?, row.take()?)))?);
        }
        Ok(found)
    }

    /// Newest first, the webhooks that have dead letters, deleted ones too: each with its realm and id.
    pub fn webhooks_with_dead_letters(
        &mut self,
        before: i64,
        limit: usize,
    ) -> Result<Vec<(WebhookId, Realm, String)>> {
        let sql = format!(
            "WITH RECURSIVE found (last) AS (
                 SELECT CAST($1 AS BIGINT)
                 UNION ALL
                 SELECT (SELECT webhook FROM history WHERE status = {DEAD} AND webhook < last
                         ORDER BY webhook DESC LIMIT 1)
                 FROM found WHERE last IS NOT NULL)
             SELECT last, (SELECT realm FROM webhooks WHERE key = last),
                 (SELECT id FROM webhooks WHERE key = last)
             FROM found WHERE last < $1 AND (SELECT 1 FROM webhooks WHERE key = last) = 1 LIMIT $2"
        );
        self.query(&sql, &params![before, limit], |row| Ok((row.take()?, row.take()?, row.take()?)))
    }

    /// The active webhooks that have dead letters, or pending deliveries that wait.
    pub fn webhooks_with_undelivered(&mut self) -> Result<Vec<(WebhookId, Realm)>> {
        let sql = format!(
            "SELECT key, realm FROM webhooks WHERE credentials IS NOT NULL AND disabled_at IS NULL
             AND (EXISTS (SELECT 1 FROM history WHERE status = {DEAD} AND webhook = webhooks.key)
                 OR EXISTS (SELECT 1 FROM queue WHERE node = 0 AND webhook = webhooks.key))"
        );
        self.query(&sql, &[], |row| Ok((row.take()?, row.take()?)))
    }
}

pub(crate) fn dead_letters_in_range() -> String {
    format!(
        "FROM history WHERE status = {DEAD} AND webhook = $1 AND key + 0 >= $2 AND key + 0 < $3"
    )
}
