//! Finding the failing webhooks that are due to be reported, and whether most tenants fail at once.
//!
//! A warning is part of a webhook's health, so it is written with the webhook's row locked.

use lacre_core::Timestamp;

use crate::{
    Realm, Result, Tx, WebhookId,
    database::{Row, params},
    ids::webhook_numbers,
    notices::WARNING,
};

/// A time in which most tenants are failing.
#[derive(Clone, Copy, Debug)]
pub struct Outage {
    pub since: Timestamp,
    /// When that was last found to be so.
    pub judged_at: Timestamp,
}

/// A webhook whose warning is due.
pub struct DueWarning {
    pub webhook: WebhookId,
    pub realm: Realm,
    /// When its tenant was last sent one about it.
    pub warned_at: Option<Timestamp>,
}

impl Tx<'_> {
    /// The longest due first.
    pub fn due_warnings(&mut self, by: Timestamp, limit: usize) -> Result<Vec<DueWarning>> {
        self.query(
            "SELECT webhook, coalesce((SELECT realm FROM webhooks WHERE key = webhook), 0),
                 (SELECT warned_at FROM webhooks WHERE key = webhook)
             FROM failing WHERE warn_at <= $1 ORDER BY warn_at LIMIT $2",
            &params![by, limit],
            |row| {
                Ok(DueWarning {
                    webhook: row.take()?,
                    realm: row.take()?,
                    warned_at: row.take().ok(),
                })
            },
        )
    }

    pub fn note_warned(&mut self, webhook: WebhookId, now: Timestamp) -> Result<()> {
        self.execute("UPDATE webhooks SET warned_at = $2 WHERE key = $1", &params![webhook, now])
    }

    /// Those that are waiting for their time, and those that are waiting to be sent.
    pub fn withdraw_warnings(&mut self, webhooks: &[WebhookId]) -> Result<()> {
        let webhooks = webhook_numbers(webhooks);
        self.execute(
            "UPDATE failing SET warn_at = NULL WHERE webhook = ANY($1)",
            &params![webhooks],
        )?;
        let sql = "DELETE FROM notices WHERE webhook = ANY($1) AND reason = $2";
        self.execute(sql, &params![webhooks, WARNING])
    }

    /// The tenants with a webhook that has begun to fail, and has yet to be reported.
    pub fn count_tenants_newly_failing(&mut self) -> Result<u64> {
        self.scalar(
            "SELECT count(DISTINCT (SELECT realm / 2 FROM webhooks WHERE key = webhook))
             FROM failing WHERE warn_at < $1 AND reported = 0",
            &params![Timestamp::MAX],
        )
    }

    /// The tenants with a webhook that has succeeded in a period that began at `from` or later, and
    /// has not failed since. Stops counting at `most`.
    pub fn count_tenants_succeeding(&mut self, from: Timestamp, most: u64) -> Result<u64> {
        self.scalar(
            "SELECT count(*) FROM (SELECT DISTINCT tenant FROM (
                 SELECT (SELECT realm / 2 FROM webhooks WHERE key = a.webhook) tenant FROM activity a
                 WHERE period >= $1 AND succeeded > 0
                 AND (SELECT since FROM failing WHERE webhook = a.webhook) IS NULL) found
             WHERE tenant > 0 LIMIT $2) counted",
            &params![from, most],
        )
    }

    pub fn outage(&mut self) -> Result<Option<Outage>> {
        let sql = "SELECT since, judged_at FROM outage WHERE id = 0";
        let read = |row: &mut Row| Ok(Outage { since: row.take()?, judged_at: row.take()? });
        Ok(self.query(sql, &[], read)?.pop())
    }

    /// True if it begins now. Of two nodes that find so at once, one is told.
    pub fn note_outage(&mut self, now: Timestamp) -> Result<bool> {
        let begun: Vec<i64> = self.column(
            "INSERT INTO outage (id, since, judged_at) VALUES (0, $1, $1)
             ON CONFLICT DO NOTHING RETURNING id",
            &params![now],
        )?;
        self.execute("UPDATE outage SET judged_at = $1 WHERE id = 0", &params![now])?;
        Ok(!begun.is_empty())
    }

    pub fn end_outage(&mut self) -> Result<()> {
        self.execute("DELETE FROM outage WHERE id = 0", &[])
    }
}
