//! The audit log. An entry commits with the change that it records, and needs no lock of its own.
//!
//! Entries hold no secret or payload. They outlive their tenant, but what they say of its changes
//! does not, since that may be personal data.

use lacre_core::{Environment, Timestamp};

use crate::{
    Result, Tx,
    database::{Bulk, Kind, ToValue, params},
    transaction::Conditions,
};

/// Who did what.
#[derive(Clone, Debug)]
pub struct AuditEntry {
    pub row_id: i64,
    pub at: Timestamp,
    pub actor: String,
    pub action: String,
    pub tenant: Option<String>,
    pub environment: Option<Environment>,
    pub target: Option<String>,
    /// As JSON.
    pub changes: Option<String>,
    /// How many events or deliveries it touched.
    pub count: Option<u64>,
}

const COLUMNS: &str = "key, at, actor, action, tenant, environment, target, changes, touched";

const INSERT: Bulk = Bulk {
    table: "audit",
    columns: &[
        ("key", Kind::Int),
        ("at", Kind::Int),
        ("actor", Kind::Text),
        ("action", Kind::Text),
        ("tenant", Kind::Text),
        ("environment", Kind::Text),
        ("target", Kind::Text),
        ("changes", Kind::Text),
        ("touched", Kind::Int),
    ],
    on_conflict: "",
};

impl Tx<'_> {
    pub fn insert_audit_entries(&mut self, entries: &[AuditEntry]) -> Result<()> {
        let rows = entries.iter().map(|entry| {
            [
                entry.row_id.to_value(),
                entry.at.to_value(),
                entry.actor.to_value(),
                entry.action.to_value(),
                entry.tenant.to_value(),
                entry.environment.to_value(),
                entry.target.to_value(),
                entry.changes.to_value(),
                entry.count.to_value(),
            ]
        });
        self.insert(&INSERT, rows)
    }

    /// For work that takes several transactions.
    pub fn add_to_audit_entry(&mut self, row_id: i64, count: u64) -> Result<()> {
        self.execute(
            "UPDATE audit SET touched = touched + $2 WHERE key = $1",
            &params![row_id, count],
        )
    }

    pub(crate) fn forget_changes_of(&mut self, tenant: &str) -> Result<()> {
        let sql = "UPDATE audit SET changes = NULL WHERE tenant = $1 AND changes IS NOT NULL";
        self.execute(sql, &params![tenant])
    }

    /// Newest first.
    pub fn audit_log(
        &mut self,
        tenant: Option<&str>,
        before: i64,
        limit: usize,
    ) -> Result<Vec<AuditEntry>> {
        let row_id = if tenant.is_some() { "key + 0" } else { "key" };
        let filter = Conditions::default()
            .and("tenant =", &tenant)
            .and(&format!("{row_id} <"), &before)
            .page(&format!("{row_id} DESC"), limit);
        self.query(&format!("SELECT {COLUMNS} FROM audit {}", filter.sql), &filter.params, |row| {
            Ok(AuditEntry {
                row_id: row.take()?,
                at: row.take()?,
                actor: row.take()?,
                action: row.take()?,
                tenant: row.take()?,
                environment: row.take()?,
                target: row.take()?,
                changes: row.take()?,
                count: row.take()?,
            })
        })
    }
}
