//! Emails that have yet to be sent. One is stored with the disabling or the warning that it tells of.
//!
//! A notice stays until its email has gone or it is no longer true, so it is sent at least once. Its
//! due time is also its claim: a node that takes it makes it due later.

use lacre_core::{DisabledReason, Timestamp};

use crate::{
    Realm, Result, TenantId, Tx, WebhookId,
    database::{Row, params},
    ids::webhook_numbers,
};

/// Stored as the reason of a warning.
pub(crate) const WARNING: &str = "failing";

#[derive(Clone, Debug)]
pub struct Notice {
    pub row_id: i64,
    pub webhook: WebhookId,
    pub realm: Realm,
    /// Why the webhook was disabled. None for a warning that it is failing.
    pub reason: Option<DisabledReason>,
    pub last_status: Option<u16>,
    pub consecutive_failures: u32,
    pub created_at: Timestamp,
    pub due: Timestamp,
    pub tries: u32,
    /// Why the last try failed.
    pub error: Option<String>,
}

const COLUMNS: &str =
    "key, webhook, realm, reason, last_status, consecutive_failures, created_at, due, tries, error";

fn read(row: &mut Row) -> Result<Notice> {
    Ok(Notice {
        row_id: row.take()?,
        webhook: row.take()?,
        realm: row.take()?,
        reason: row.take().ok(),
        last_status: row.take()?,
        consecutive_failures: row.take()?,
        created_at: row.take()?,
        due: row.take()?,
        tries: row.take()?,
        error: row.take()?,
    })
}

impl Tx<'_> {
    pub fn insert_notice(&mut self, notice: &Notice) -> Result<()> {
        self.execute(
            &format!(
                "INSERT INTO notices ({COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)"
            ),
            &params![
                notice.row_id,
                notice.webhook,
                notice.realm,
                notice.reason.map_or(WARNING, DisabledReason::as_str),
                notice.last_status,
                notice.consecutive_failures,
                notice.created_at,
                notice.due,
                notice.tries,
                notice.error
            ],
        )
    }

    pub fn reschedule_notice(&mut self, notice: &Notice) -> Result<()> {
        self.execute(
            "UPDATE notices SET due = $2, tries = $3, error = $4 WHERE key = $1",
            &params![notice.row_id, notice.due, notice.tries, notice.error],
        )
    }

    /// Makes a tenant's postponed notices due, as when it gives a new address.
    pub fn retry_notices_now(&mut self, tenant: TenantId, now: Timestamp) -> Result<()> {
        self.execute(
            "UPDATE notices SET due = $2, error = NULL WHERE realm = ANY($1) AND error IS NOT NULL",
            &params![tenant.realms(), now],
        )
    }

    pub fn delete_notice(&mut self, row_id: i64) -> Result<()> {
        self.execute("DELETE FROM notices WHERE key = $1", &params![row_id])
    }

    pub fn withdraw_notices(&mut self, webhooks: &[WebhookId]) -> Result<()> {
        self.execute(
            "DELETE FROM notices WHERE webhook = ANY($1)",
            &params![webhook_numbers(webhooks)],
        )
    }

    pub fn due_notice(&mut self, now: Timestamp) -> Result<Option<Notice>> {
        let sql = format!("SELECT {COLUMNS} FROM notices WHERE due <= $1 ORDER BY due LIMIT 1");
        Ok(self.query(&sql, &params![now], read)?.pop())
    }

    /// Like `due_notice`, for one that no other node is claiming.
    pub fn lock_due_notice(&mut self, now: Timestamp) -> Result<Option<Notice>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM notices WHERE due <= $1
             ORDER BY due LIMIT 1 FOR UPDATE SKIP LOCKED"
        );
        Ok(self.query(&sql, &params![now], read)?.pop())
    }

    /// Newest first.
    pub fn notices(&mut self, before: i64, limit: usize) -> Result<Vec<Notice>> {
        let sql =
            format!("SELECT {COLUMNS} FROM notices WHERE key < $1 ORDER BY key DESC LIMIT $2");
        self.query(&sql, &params![before, limit], read)
    }

    pub fn count_notices(&mut self) -> Result<u64> {
        self.scalar("SELECT count(*) FROM notices", &[])
    }
}
