//! The platform's customers. Every write here raises the tenant's revision.
//!
//! Nodes keep tenants in memory, and the revision is all that tells them of a change.

use lacre_core::{Locale, Timestamp};

use crate::{
    Result, TenantId, Tx,
    database::{Bulk, Kind, Row, ToValue, Value, params},
};

#[derive(Clone, Debug)]
pub struct Tenant {
    pub row_id: TenantId,
    pub id: String,
    pub name: String,
    pub contract: String,
    pub notify_email: Option<String>,
    pub locale: Locale,
    pub paused: bool,
    pub created_at: Timestamp,
}

const COLUMNS: &str = "key, id, name, contract, notify_email, locale, paused, created_at";

const SAVE: Bulk = Bulk {
    table: "tenants",
    columns: &[
        ("key", Kind::Int),
        ("id", Kind::Text),
        ("name", Kind::Text),
        ("contract", Kind::Text),
        ("notify_email", Kind::Text),
        ("locale", Kind::Text),
        ("paused", Kind::Int),
        ("created_at", Kind::Int),
    ],
    on_conflict:
        "ON CONFLICT (key) DO UPDATE SET name = excluded.name, contract = excluded.contract,
                  notify_email = excluded.notify_email, locale = excluded.locale,
                  paused = excluded.paused",
};

/// Tenants are read many at a time, so a damaged column must not fail the others. It reads as
/// whatever sends nothing: no contract, no address, paused.
fn read(row: &mut Row) -> Result<Tenant> {
    Ok(Tenant {
        row_id: row.take()?,
        id: row.take().unwrap_or_default(),
        name: row.take().unwrap_or_default(),
        contract: row.take().unwrap_or_default(),
        notify_email: row.take().unwrap_or_default(),
        locale: row.take().unwrap_or(Locale::En),
        paused: row.take().unwrap_or(true),
        created_at: row.take().unwrap_or(Timestamp::MIN),
    })
}

impl Tx<'_> {
    pub fn save_tenant(&mut self, tenant: &Tenant) -> Result<()> {
        self.save_tenants(std::slice::from_ref(tenant))
    }

    pub fn save_tenants(&mut self, tenants: &[Tenant]) -> Result<()> {
        self.mark_changed(&tenants.iter().map(|tenant| tenant.row_id).collect::<Vec<_>>())?;
        let rows = tenants.iter().map(|tenant| {
            [
                tenant.row_id.to_value(),
                tenant.id.to_value(),
                tenant.name.to_value(),
                tenant.contract.to_value(),
                tenant.notify_email.to_value(),
                tenant.locale.to_value(),
                tenant.paused.to_value(),
                tenant.created_at.to_value(),
            ]
        });
        self.insert(&SAVE, rows)
    }

    pub fn tenants_by_row_id(&mut self, row_ids: &[TenantId]) -> Result<Vec<Tenant>> {
        let row_ids: Vec<_> = row_ids.iter().map(|row_id| row_id.0).collect();
        let sql = format!("SELECT {COLUMNS} FROM tenants WHERE key = ANY($1)");
        self.query(&sql, &params![row_ids], read)
    }

    pub fn tenants_by_id(&mut self, ids: &[&str]) -> Result<Vec<Tenant>> {
        let sql = format!("SELECT {COLUMNS} FROM tenants WHERE id = $1 LIMIT 1");
        self.query_each(&sql, ids.iter().map(|id| [Value::Text(id)]), read)
    }

    pub fn tenant(&mut self, row_id: TenantId) -> Result<Option<Tenant>> {
        let sql = format!("SELECT {COLUMNS} FROM tenants WHERE key = $1");
        Ok(self.query(&sql, &params![row_id], read)?.pop())
    }

    pub fn tenant_by_id(&mut self, id: &str) -> Result<Option<Tenant>> {
        let sql = format!("SELECT {COLUMNS} FROM tenants WHERE id = $1");
        Ok(self.query(&sql, &params![id], read)?.pop())
    }

    pub fn tenants_in(&mut self, row_ids: std::ops::Range<i64>) -> Result<Vec<Tenant>> {
        let sql = format!("SELECT {COLUMNS} FROM tenants WHERE key >= $1 AND key < $2");
        self.query(&sql, &params![row_ids.start, row_ids.end], read)
    }

    /// Newest first, without the operator's own.
    pub fn tenants(&mut self, before: i64, limit: usize) -> Result<Vec<Tenant>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM tenants WHERE key > 0 AND key < $1 ORDER BY key DESC LIMIT $2"
        );
        self.query(&sql, &params![before, limit], read)
    }

    pub fn contracts_in_use(&mut self) -> Result<Vec<String>> {
        self.column("SELECT DISTINCT contract FROM tenants", &[])
    }

    /// Removes all but the tenant's events and deliveries, which go in batches: see
    /// `purge_tenant_batch`.
    pub fn delete_tenant(&mut self, tenant: &Tenant) -> Result<()> {
        self.mark_changed(&[tenant.row_id])?;
        let realms = tenant.row_id.realms();
        for state in ["IS NULL", "IS NOT NULL"] {
            let webhooks: Vec<i64> = self.column(
                &format!("DELETE FROM webhooks WHERE realm = ANY($1) AND credentials {state} RETURNING key"),
                &params![realms],
            )?;
            for table in ["failing", "lanes", "lane_leases", "urls", "addresses"] {
                self.execute(
                    &format!("DELETE FROM {table} WHERE webhook = ANY($1)"),
                    &params![webhooks],
                )?;
            }
        }
        self.forget_changes_of(&tenant.id)?;
        self.execute("DELETE FROM logins WHERE realm = ANY($1)", &params![realms])?;
        self.execute("DELETE FROM notices WHERE realm = ANY($1)", &params![realms])?;
        self.execute("DELETE FROM job_records WHERE realm = ANY($1)", &params![realms])?;
        self.execute("DELETE FROM api_keys WHERE tenant = $1", &params![tenant.row_id])?;
        self.execute("DELETE FROM tenants WHERE key = $1", &params![tenant.row_id])
    }
}
