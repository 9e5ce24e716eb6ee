//! Claiming due deliveries for a node, and putting them back.
//!
//! A claim is the node's id in a delivery's row. Only a waiting delivery can be claimed, and rows
//! that another node is claiming are skipped, so no two nodes hold one delivery.

use lacre_core::{RowId, Timestamp};

use crate::{
    NodeId, QueueRow, Result, Tx, WebhookId,
    background::BACKGROUND,
    database::{ToValue, params},
    ids::numbers,
    lanes::{NONE_BEFORE, foreground_from},
    queue::QUEUE_ROW,
};

impl Tx<'_> {
    /// Up to so many due deliveries of each webhook that no other node is taking: the earliest
    /// first, and those of the background last.
    pub fn due_deliveries(
        &mut self,
        wanted: &[(WebhookId, usize)],
        now: Timestamp,
    ) -> Result<Vec<QueueRow>> {
        let between = |from: &str, until: &str| {
            format!(
                "SELECT * FROM (SELECT {QUEUE_ROW} FROM queue WHERE node = 0 AND webhook = $1
                     AND due >= (SELECT {from} FROM lanes WHERE webhook = $1) AND due <= {until}
                     ORDER BY due LIMIT $3 FOR UPDATE SKIP LOCKED) due"
            )
        };
        let sql = format!(
            "{} UNION ALL {} LIMIT $3",
            between(&foreground_from(), "$2"),
            between(
                &format!("CASE WHEN undoing = 0 THEN {NONE_BEFORE} ELSE {BACKGROUND} END"),
                &(BACKGROUND - 1).to_string()
            ),
        );
        let sets = wanted
            .iter()
            .map(|(webhook, count)| [webhook.to_value(), now.to_value(), count.to_value()]);
        self.query_each(&sql, sets, QueueRow::read)
    }

    /// Of each webhook, the newest of the deliveries that have just become due.
    pub fn newest_due_deliveries(
        &mut self,
        webhooks: &[WebhookId],
        now: Timestamp,
    ) -> Result<Vec<QueueRow>> {
        let sql = format!(
            "SELECT {QUEUE_ROW} FROM queue WHERE node + 0 = 0 AND key = (SELECT max(key) FROM (
                 SELECT key FROM queue WHERE node = 0 AND webhook = $1 AND due <= $2
                 AND due >= (SELECT undoing * {BACKGROUND} FROM lanes WHERE webhook = $1)
                 ORDER BY due DESC LIMIT 64) latest)
             LIMIT 1 FOR UPDATE SKIP LOCKED"
        );
        let sets = webhooks.iter().map(|webhook| [webhook.to_value(), now.to_value()]);
        self.query_each(&sql, sets, QueueRow::read)
    }

    /// When the webhook's earliest waiting delivery is due. Takes no lock.
    pub fn earliest_waiting(
        &mut self,
        webhook: WebhookId,
        with_background: bool,
    ) -> Result<Option<Timestamp>> {
        let sql = "SELECT due FROM queue WHERE node = 0 AND webhook = $1 AND due >= $2 ORDER BY due LIMIT 1";
        Ok(self.column(sql, &params![webhook, if with_background { 0 } else { BACKGROUND }])?.pop())
    }

    /// Claims deliveries that `due_deliveries` gave in this transaction.
    pub fn claim(&mut self, node: NodeId, row_ids: impl IntoIterator<Item = RowId>) -> Result<()> {
        let row_ids = numbers(row_ids);
        self.bookkeeping.waiting -= row_ids.len() as i64;
        self.execute("UPDATE queue SET node = $1 WHERE key = ANY($2)", &params![node, row_ids])
    }

    /// Each with the number of attempts that it has had.
    pub fn claims_of(&mut self, node: NodeId) -> Result<Vec<(RowId, u32)>> {
        let sql = "SELECT key, attempts FROM queue WHERE node = $1";
        self.query(sql, &params![node], |row| Ok((row.take()?, row.take()?)))
    }

    /// Puts back what a node has claimed, apart from `keep`, at no cost in attempts.
    pub fn release_claims(
        &mut self,
        node: NodeId,
        keep: impl IntoIterator<Item = RowId>,
    ) -> Result<()> {
        let released = self.query(
            "UPDATE queue SET node = 0, replay = 0 WHERE node = $1 AND NOT (key = ANY($2))
             RETURNING webhook, realm, due",
            &params![node, numbers(keep)],
            |row| Ok((row.take()?, row.take()?, row.take()?)),
        )?;
        for (webhook, realm, due) in released {
            self.bookkeeping.waiting += 1;
            self.wake_lane(webhook, realm, due);
        }
        Ok(())
    }
}
