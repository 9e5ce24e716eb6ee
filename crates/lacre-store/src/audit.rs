use lacre_core::{Environment, Timestamp};

use crate::{Result, Tx, database::params, transaction::Conditions};

/// Who did what. Entries hold names and ids only, so they can outlive what they describe.
#[derive(Clone, Debug)]
pub struct AuditEntry {
    pub key: i64,
    pub at: Timestamp,
    pub actor: String,
    pub action: String,
    pub tenant: Option<String>,
    pub environment: Option<Environment>,
    pub target: Option<String>,
}

const COLUMNS: &str = "key, at, actor, action, tenant, environment, target";

impl Tx<'_> {
    pub fn insert_audit_entry(&mut self, entry: &AuditEntry) -> Result<()> {
        let AuditEntry { key, at, actor, action, tenant, environment, target } = entry;
        self.execute(
            &format!("INSERT INTO audit ({COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7)"),
            &params![key, at, actor, action, tenant, environment, target],
        )
    }

    /// Newest first.
    pub fn audit_log(
        &mut self,
        tenant: Option<&str>,
        before: i64,
        limit: usize,
    ) -> Result<Vec<AuditEntry>> {
        let key = if tenant.is_some() { "key + 0" } else { "key" };
        let filter = Conditions::default()
            .and("tenant =", &tenant)
            .and(&format!("{key} <"), &before)
            .page(&format!("{key} DESC"), limit);
        self.query(&format!("SELECT {COLUMNS} FROM audit {}", filter.sql), &filter.params, |row| {
            Ok(AuditEntry {
                key: row.take()?,
                at: row.take()?,
                actor: row.take()?,
                action: row.take()?,
                tenant: row.take()?,
                environment: row.take()?,
                target: row.take()?,
            })
        })
    }
}
