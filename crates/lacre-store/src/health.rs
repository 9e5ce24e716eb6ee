//! How each webhook's receiver is faring: its failures since its last success, and any hold.
//!
//! The engine writes both as it settles attempts, with the webhook's row locked, so that two nodes
//! judge one webhook in turn. A hold is part of the tenant's snapshot, so changing one raises the
//! tenant's revision, and every node then heeds it.

use std::collections::BTreeMap;

use lacre_core::rules::{Health, Hold};

use crate::{Realm, Result, Tx, Webhook, WebhookId, database::params, ids::webhook_numbers};

impl Tx<'_> {
    /// Those that have failed since their last success, newest first.
    pub fn failing_webhooks(&mut self, before: i64, limit: usize) -> Result<Vec<Webhook>> {
        let row_ids: Vec<i64> = self.column(
            "SELECT webhook FROM failing WHERE webhook < $1 AND since IS NOT NULL
             ORDER BY webhook DESC LIMIT $2",
            &params![before, limit],
        )?;
        self.webhooks_where("key = ANY($1) ORDER BY key DESC", &params![row_ids])
    }

    /// Those of the webhooks that are active. No other node can judge them until this commits.
    pub fn lock_active_webhooks(&mut self, row_ids: &[WebhookId]) -> Result<Vec<WebhookId>> {
        self.column(
            "SELECT key FROM webhooks
             WHERE key = ANY($1) AND disabled_at IS NULL AND length(credentials) > 0
             ORDER BY key FOR UPDATE",
            &params![webhook_numbers(row_ids)],
        )
    }

    /// Leaves out the healthy ones.
    pub fn health(&mut self, row_ids: &[WebhookId]) -> Result<BTreeMap<WebhookId, Health>> {
        let rows = self.query(
            "SELECT webhook, consecutive_failures, since, warn_at, reported, warned, inherited,
                 last_failure, last_status
             FROM failing WHERE webhook = ANY($1)",
            &params![webhook_numbers(row_ids)],
            |row| {
                // A damaged count starts again, and fails nobody's settling.
                let webhook = row.take()?;
                let health = Health {
                    consecutive_failures: row.take().unwrap_or(0),
                    failing_since: row.take().ok(),
                    warn_at: row.take().ok(),
                    is_reported: row.take().unwrap_or(false),
                    is_warned: row.take().unwrap_or(false),
                    is_inherited: row.take().unwrap_or(false),
                    last_failure: row.take().ok(),
                    last_status: row.take().ok(),
                };
                Ok((webhook, health))
            },
        )?;
        Ok(rows.into_iter().collect())
    }

    /// Keeps only that a webhook was reported, so that its next success is reported too.
    pub fn clear_health(&mut self, row_ids: &[WebhookId]) -> Result<()> {
        let row_ids = webhook_numbers(row_ids);
        self.execute(
            "DELETE FROM failing WHERE webhook = ANY($1) AND reported = 0",
            &params![row_ids],
        )?;
        self.execute(
            "UPDATE failing SET consecutive_failures = 0, since = NULL, warn_at = NULL, warned = 0,
                 inherited = 0, last_failure = NULL, last_status = NULL
             WHERE webhook = ANY($1)",
            &params![row_ids],
        )
    }

    pub fn set_health(&mut self, webhook: WebhookId, health: Health) -> Result<()> {
        if health == Health::default() {
            return self.execute("DELETE FROM failing WHERE webhook = $1", &params![webhook]);
        }
        self.execute(
            "INSERT INTO failing (webhook, consecutive_failures, since, warn_at, reported, warned,
                 last_failure, last_status)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
             ON CONFLICT (webhook) DO UPDATE SET consecutive_failures = $2, since = $3, warn_at = $4,
                 reported = $5, warned = $6, last_failure = $7, last_status = $8,
                 inherited = CASE WHEN failing.since = $3 THEN failing.inherited ELSE 0 END",
            &params![webhook, health.consecutive_failures, health.failing_since, health.warn_at, health.is_reported, health.is_warned, health.last_failure, health.last_status],
        )
    }

    /// How many active webhooks have failed since their last success, and how many are held.
    pub fn count_troubled_webhooks(&mut self) -> Result<(i64, i64)> {
        const IS_ACTIVE: &str = "disabled_at IS NULL AND length(credentials) > 0";
        let sql = format!(
            "SELECT (SELECT count(*) FROM failing WHERE since IS NOT NULL
                     AND (SELECT 1 FROM webhooks WHERE key = webhook AND {IS_ACTIVE}) = 1),
                 (SELECT count(*) FROM (
                     SELECT key FROM webhooks WHERE hold IS NOT NULL AND {IS_ACTIVE}
                     UNION SELECT webhook FROM lanes WHERE at_capacity = 1) held)"
        );
        self.one(&sql, &[], |row| Ok((row.take()?, row.take()?)))
    }

    pub fn set_hold(&mut self, webhook: &Webhook, hold: Option<Hold>) -> Result<()> {
        self.mark_changed(&[webhook.realm.tenant()])?;
        let (reason, until) = hold.map(|hold| (hold.reason, hold.until)).unzip();
        let sql = "UPDATE webhooks SET hold = $2, held_until = $3 WHERE key = $1";
        self.execute(sql, &params![webhook.row_id, reason, until])
    }

    pub fn release_holds(&mut self, row_ids: &[WebhookId]) -> Result<()> {
        let realms: Vec<Realm> = self.column(
            "UPDATE webhooks SET hold = NULL WHERE key = ANY($1) AND hold IS NOT NULL RETURNING realm",
            &params![webhook_numbers(row_ids)],
        )?;
        self.mark_changed(&realms.into_iter().map(Realm::tenant).collect::<Vec<_>>())
    }
}
