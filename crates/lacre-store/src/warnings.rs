//! Finding the failing webhooks that are due to be reported, and whether most tenants fail at once.
//!
//! A warning is part of a webhook's health, so it is written with the webhook's row locked.

use std::{collections::BTreeSet, time::Duration};

use lacre_core::Timestamp;

use crate::{
    Realm, Result, TenantId, Tx, WebhookId, database::params, ids::webhook_numbers,
    notices::WARNING,
};

const IS_NEW: &str = "warn_at IS NOT NULL AND reported = 0 AND inherited = 0";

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
            "UPDATE failing SET warn_at = NULL, warned = 0 WHERE webhook = ANY($1)",
            &params![webhooks],
        )?;
        let sql = "DELETE FROM notices WHERE webhook = ANY($1) AND reason = $2";
        self.execute(sql, &params![webhooks, WARNING])
    }

    /// The tenants with a webhook that began to fail by that time, and has yet to be reported.
    pub fn count_tenants_newly_failing(&mut self, by: Timestamp) -> Result<u64> {
        let sql = format!(
            "SELECT count(DISTINCT (SELECT realm / 2 FROM webhooks WHERE key = webhook))
             FROM failing WHERE {IS_NEW} AND since <= $1"
        );
        self.scalar(&sql, &params![by])
    }

    /// The tenants with a webhook that has succeeded in a period that began at `from` or later, and
    /// has not failed since. Stops counting soon after `most`.
    pub fn count_tenants_succeeding(&mut self, from: Timestamp, most: u64) -> Result<u64> {
        const ROWS_AT_ONCE: usize = 1000;
        let (mut tenants, mut after) = (BTreeSet::<i64>::new(), (from, WebhookId(0)));
        loop {
            let rows: Vec<(_, Option<i64>)> = self.query(
                "SELECT period, webhook, (SELECT realm / 2 FROM webhooks WHERE key = a.webhook
                     AND (SELECT since FROM failing WHERE webhook = a.webhook) IS NULL)
                 FROM activity a WHERE (period, webhook) > ($1, $2) AND succeeded > 0
                 ORDER BY period, webhook LIMIT $3",
                &params![after.0, after.1, ROWS_AT_ONCE],
                |row| Ok(((row.take()?, row.take()?), row.take()?)),
            )?;
            tenants.extend(
                rows.iter()
                    .filter_map(|(_, tenant)| tenant.filter(|it| *it != TenantId::OPERATOR.0)),
            );
            match rows.get(ROWS_AT_ONCE - 1) {
                Some((last, _)) if (tenants.len() as u64) < most => after = *last,
                _ => return Ok(tenants.len() as u64),
            }
        }
    }

    /// Since when most tenants are failing, if they are.
    pub fn outage(&mut self) -> Result<Option<Timestamp>> {
        Ok(self.column("SELECT since FROM outage WHERE id = 0", &[])?.pop())
    }

    /// True if it begins now. Of two nodes that find so at once, one is told.
    pub fn note_outage(&mut self, now: Timestamp) -> Result<bool> {
        let begun: Vec<i64> = self.column(
            "INSERT INTO outage (id, since) VALUES (0, $1) ON CONFLICT DO NOTHING RETURNING id",
            &params![now],
        )?;

        Ok(!begun.is_empty())
    }

    /// Puts off the warnings that it held, since most of those webhooks only await their next retry.
    /// One that fails again is due at once.
    pub fn end_outage(&mut self, put_off: Duration) -> Result<()> {
        let ended: Vec<i64> = self.column("DELETE FROM outage WHERE id = 0 RETURNING id", &[])?;
        let sql = format!("UPDATE failing SET warn_at = warn_at + $1 WHERE {IS_NEW}");
        ended.iter().try_for_each(|_| self.execute(&sql, &params![put_off.as_millis() as i64]))
    }
}
