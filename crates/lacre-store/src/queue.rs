//! Pending deliveries: those that wait for their time, and those that a node is sending.
//!
//! A delivery is in the queue or in history, never both. It moves by being taken from one and added
//! to the other in one transaction. Each operation here keeps the lanes and the totals in step.

use lacre_core::{RowId, Timestamp};

use crate::{
    Ending, NodeId, Realm, Result, Tx, Webhook, WebhookId,
    database::{Bulk, Kind, Row, ToValue, Value, params},
    ids::numbers,
};

/// All that moves with a delivery between the queue, a node and history.
#[derive(Clone, Copy, Debug)]
pub struct QueueRow {
    pub row_id: RowId,
    /// Its place among the event's deliveries, from 1.
    pub position: u32,
    pub realm: Realm,
    pub webhook: WebhookId,
    pub type_hash: i64,
    /// Of the event's data, in bytes.
    pub size: usize,
    pub attempts: u32,
    /// Attempts since the retry schedule last began, which a replay resets.
    pub scheduled_attempts: u32,
    /// The generation of the secret that was current when the schedule began.
    pub secret: u32,
    /// It was made while its webhook's event types or tags could not be read, and may not be wanted.
    pub provisional: bool,
    /// It has died before, and counted towards disabling its webhook then.
    pub counted: bool,
    /// Set while its next attempt is an extra one: when its schedule goes on.
    pub scheduled_at: Option<Timestamp>,
    /// Someone has asked for its next attempt.
    pub by_hand: bool,
}

impl QueueRow {
    /// A delivery that has had no attempt, of an event with that type's hash and that size.
    pub fn new(
        (event, row_id): (RowId, RowId),
        webhook: &Webhook,
        (type_hash, size): (i64, usize),
    ) -> Self {
        Self {
            row_id,
            position: (row_id.0 - event.0) as u32,
            realm: webhook.realm,
            webhook: webhook.row_id,
            type_hash,
            size,
            attempts: 0,
            scheduled_attempts: 0,
            secret: webhook.credentials.keyring.current().generation,
            provisional: webhook.damage.hides_subscription(),
            counted: false,
            scheduled_at: None,
            by_hand: false,
        }
    }

    pub fn event(&self) -> RowId {
        RowId(self.row_id.0 - i64::from(self.position))
    }

    /// The same delivery at the start of a fresh schedule, which only a replay gives it.
    pub fn restarted(self, secret: u32) -> Self {
        Self {
            scheduled_attempts: 0,
            secret,
            provisional: false,
            scheduled_at: None,
            by_hand: true,
            ..self
        }
    }

    pub(crate) fn read(row: &mut Row) -> Result<Self> {
        Ok(Self {
            row_id: row.take()?,
            position: row.take()?,
            realm: row.take()?,
            webhook: row.take()?,
            type_hash: row.take()?,
            size: row.take()?,
            attempts: row.take()?,
            scheduled_attempts: row.take()?,
            secret: row.take()?,
            provisional: row.take()?,
            counted: row.take()?,
            scheduled_at: row.take()?,
            by_hand: row.take()?,
        })
    }

    /// For a row that is being removed, which a damaged number must not prevent.
    pub(crate) fn read_leniently(row: &mut Row) -> Result<Self> {
        Ok(Self {
            row_id: row.take()?,
            position: row.take().unwrap_or_default(),
            realm: row.take()?,
            webhook: row.take()?,
            type_hash: row.take().unwrap_or_default(),
            size: row.take().unwrap_or_default(),
            attempts: row.take().unwrap_or_default(),
            scheduled_attempts: row.take().unwrap_or_default(),
            secret: row.take().unwrap_or_default(),
            provisional: row.take().unwrap_or_default(),
            counted: row.take().unwrap_or_default(),
            scheduled_at: row.take().unwrap_or_default(),
            by_hand: row.take().unwrap_or_default(),
        })
    }
}

pub(crate) const QUEUE_ROW: &str =
    "key, position, realm, webhook, type_hash, size, attempts, scheduled_attempts, secret,
     provisional, coalesce(counted, 0), scheduled_at, coalesce(by_hand, 0)";

#[derive(Clone, Copy, Debug)]
pub struct Queued {
    pub row: QueueRow,
    pub due: Timestamp,
    /// Who is sending it.
    pub node: NodeId,
    /// The time that its receiver asked for.
    pub not_before: Option<Timestamp>,
    /// The record of the job that queued it.
    pub job: Option<i64>,
    /// How and when it had ended, if a job took it from history.
    pub was: Option<(Ending, Timestamp)>,
}

impl Queued {
    pub fn waiting(row: QueueRow, due: Timestamp) -> Self {
        Self { row, due, node: NodeId::NOBODY, not_before: None, job: None, was: None }
    }

    fn is_plain(&self) -> bool {
        let Self { row, not_before, job, .. } = self;
        !(row.counted || row.by_hand)
            && row.scheduled_at.is_none()
            && not_before.is_none()
            && job.is_none()
    }

    /// From the columns `QUEUED`, which follow those of `queue_row`.
    fn read(queue_row: QueueRow, row: &mut Row) -> Result<Self> {
        Ok(Self {
            row: queue_row,
            due: row.take()?,
            node: row.take()?,
            not_before: row.take()?,
            job: row.take()?,
            was: Ending::read(row)?,
        })
    }

    fn plain_values(&self) -> [Value<'_>; PLAIN] {
        let Self { row, due, node, .. } = self;
        [
            row.row_id.to_value(),
            row.position.to_value(),
            row.realm.to_value(),
            row.webhook.to_value(),
            row.type_hash.to_value(),
            row.size.to_value(),
            row.attempts.to_value(),
            row.scheduled_attempts.to_value(),
            row.secret.to_value(),
            row.provisional.to_value(),
            due.to_value(),
            node.to_value(),
            Value::Int(0),
        ]
    }

    fn values(&self) -> [Value<'_>; COLUMNS.len()] {
        let (Self { row, not_before, job, was, .. }, plain) = (self, self.plain_values());
        let [status, reason] = was.as_ref().map_or([Value::Null; 2], |(ending, _)| ending.values());
        let rest = [
            row.by_hand.to_value(),
            row.counted.to_value(),
            row.scheduled_at.to_value(),
            not_before.to_value(),
            job.to_value(),
            status,
            reason,
            was.as_ref().map_or(Value::Null, |(_, ended_at)| ended_at.to_value()),
        ];
        std::array::from_fn(|index| if index < PLAIN { plain[index] } else { rest[index - PLAIN] })
    }
}

const QUEUED: &str = "due, node, not_before, job, was_status, was_reason, was_ended_at";

const COLUMNS: [(&str, Kind); 21] = [
    ("key", Kind::Int),
    ("position", Kind::Int),
    ("realm", Kind::Int),
    ("webhook", Kind::Int),
    ("type_hash", Kind::Int),
    ("size", Kind::Int),
    ("attempts", Kind::Int),
    ("scheduled_attempts", Kind::Int),
    ("secret", Kind::Int),
    ("provisional", Kind::Int),
    ("due", Kind::Int),
    ("node", Kind::Int),
    ("replay", Kind::Int),
    ("by_hand", Kind::Int),
    ("counted", Kind::Int),
    ("scheduled_at", Kind::Int),
    ("not_before", Kind::Int),
    ("job", Kind::Int),
    ("was_status", Kind::Int),
    ("was_reason", Kind::Text),
    ("was_ended_at", Kind::Int),
];
/// Nearly all rows have only so many of the columns, and publishers would wait for the others.
const PLAIN: usize = 13;

impl Tx<'_> {
    pub fn enqueue(&mut self, deliveries: &[Queued]) -> Result<()> {
        for waiting in deliveries.iter().filter(|queued| queued.node == NodeId::NOBODY) {
            self.bookkeeping.waiting += 1;
            self.wake_lane(waiting.row.webhook, waiting.row.realm, waiting.due);
        }
        let into = |columns| Bulk { table: "queue", columns, on_conflict: "" };
        match deliveries.iter().all(Queued::is_plain) {
            true => {
                self.insert(&into(&COLUMNS[..PLAIN]), deliveries.iter().map(Queued::plain_values))
            }
            false => self.insert(&into(&COLUMNS), deliveries.iter().map(Queued::values)),
        }
    }

    pub fn queued(&mut self, row_id: RowId) -> Result<Option<Queued>> {
        let sql = format!("SELECT {QUEUE_ROW}, {QUEUED} FROM queue WHERE key = $1");
        Ok(self.query(&sql, &params![row_id], |row| Queued::read(QueueRow::read(row)?, row))?.pop())
    }

    /// Removes those of the deliveries that `node` still holds. With each comes whether a replay
    /// was asked for meanwhile.
    pub fn take_claimed(
        &mut self,
        node: NodeId,
        row_ids: impl IntoIterator<Item = RowId>,
    ) -> Result<Vec<(RowId, bool)>> {
        self.query(
            "DELETE FROM queue WHERE key = ANY($1) AND node + 0 = $2 RETURNING key, replay",
            &params![numbers(row_ids), node],
            |row| Ok((row.take()?, row.take()?)),
        )
    }

    /// Removes a delivery that a receiver pulled, unless that attempt has been settled already.
    pub fn take_pulled(&mut self, row: &QueueRow) -> Result<bool> {
        let params = params![row.row_id, row.attempts];
        Ok(!self.take_where("key = $1 AND attempts = $2", &params)?.is_empty())
    }

    /// Removes the deliveries, whoever holds them.
    pub fn take_queued(
        &mut self,
        row_ids: impl IntoIterator<Item = RowId>,
    ) -> Result<Vec<QueueRow>> {
        self.take_where("key = ANY($1)", &params![numbers(row_ids)])
    }

    /// Removes up to `limit` of a webhook's waiting deliveries, due or not.
    pub fn take_waiting(&mut self, webhook: WebhookId, limit: usize) -> Result<Vec<QueueRow>> {
        // Two statements: as a subquery, PostgreSQL may run this again for each row of the queue.
        let row_ids: Vec<RowId> = self.column(
            "SELECT key FROM queue WHERE node = 0 AND webhook = $1
             ORDER BY due LIMIT $2 FOR UPDATE SKIP LOCKED",
            &params![webhook, limit],
        )?;
        self.take_queued(row_ids)
    }

    /// Removes those of the deliveries that are waiting, to be put back changed.
    pub fn take_unclaimed(
        &mut self,
        row_ids: impl IntoIterator<Item = RowId>,
    ) -> Result<Vec<Queued>> {
        let sql = format!(
            "DELETE FROM queue WHERE key = ANY($1) AND node + 0 = 0 RETURNING {QUEUE_ROW}, {QUEUED}"
        );
        let taken = self.query(&sql, &params![numbers(row_ids)], |row| {
            Queued::read(QueueRow::read_leniently(row)?, row)
        })?;
        self.bookkeeping.waiting -= taken.len() as i64;
        Ok(taken)
    }

    fn take_where(&mut self, condition: &str, params: &[Value]) -> Result<Vec<QueueRow>> {
        let sql = format!("DELETE FROM queue WHERE {condition} RETURNING {QUEUE_ROW}, node");
        let taken = self.query(&sql, params, |row| {
            Ok((QueueRow::read_leniently(row)?, row.take::<NodeId>()?))
        })?;
        let waiting = taken.iter().filter(|(_, node)| *node == NodeId::NOBODY);
        self.bookkeeping.waiting -= waiting.count() as i64;
        Ok(taken.into_iter().map(|(row, _)| row).collect())
    }

    /// Moves a waiting delivery's next attempt, and stores its `scheduled_at` and `by_hand`.
    pub fn reschedule(&mut self, row: &QueueRow, due: Timestamp) -> Result<()> {
        self.wake_lane(row.webhook, row.realm, due);
        let sql = "UPDATE queue SET due = $2, scheduled_at = $3, by_hand = $4 WHERE key = $1";
        self.execute(sql, &params![row.row_id, due, row.scheduled_at, row.by_hand])
    }

    /// Asks for one more attempt as soon as the one in flight ends.
    pub fn request_replay(&mut self, row_id: RowId) -> Result<()> {
        self.execute("UPDATE queue SET replay = 1 WHERE key = $1 AND node <> 0", &params![row_id])
    }

    /// Notes why Lacre could not attempt these deliveries. The note ends with their next attempt.
    pub fn note_own_fault(&mut self, row_ids: &[RowId], cause: &str) -> Result<()> {
        let row_ids = numbers(row_ids.iter().copied());
        self.execute("UPDATE queue SET fault = $2 WHERE key = ANY($1)", &params![row_ids, cause])
    }
}
