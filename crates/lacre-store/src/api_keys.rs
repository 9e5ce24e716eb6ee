//! API keys. Nodes keep the platform's keys in memory, so revoking a key raises its owner's revision.

use lacre_core::{KeyScope, Timestamp};

use crate::{
    Realm, Result, TenantId, Tx,
    database::{Row, params},
};

/// A key without the key itself, of which only a hash is stored.
#[derive(Clone, Debug)]
pub struct ApiKey {
    pub row_id: i64,
    pub id: String,
    pub name: String,
    /// The key's last characters.
    pub hint: String,
    pub grant: Grant,
    pub created_at: Timestamp,
    pub last_used_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grant {
    Platform(KeyScope),
    Tenant(Realm),
}

const SELECT: &str =
    "SELECT key, id, name, hint, tenant, access, created_at, last_used_at FROM api_keys";

fn read(row: &mut Row) -> Result<ApiKey> {
    Ok(ApiKey {
        row_id: row.take()?,
        id: row.take()?,
        name: row.take()?,
        hint: row.take()?,
        grant: match row.take()? {
            TenantId::PLATFORM => Grant::Platform(row.take()?),
            tenant => Grant::Tenant(tenant.realm(row.take()?)),
        },
        created_at: row.take()?,
        last_used_at: row.take().ok(),
    })
}

impl Tx<'_> {
    pub fn insert_api_key(&mut self, api_key: &ApiKey, hash: &[u8]) -> Result<()> {
        let ApiKey { row_id, id, name, hint, grant, created_at, .. } = api_key;
        let (tenant, access) = match grant {
            Grant::Platform(scope) => (TenantId::PLATFORM, scope.as_str()),
            Grant::Tenant(realm) => (realm.tenant(), realm.environment().as_str()),
        };
        self.execute(
            "INSERT INTO api_keys (key, id, hash, name, hint, tenant, access, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
            &params![row_id, id, hash, name, hint, tenant, access, created_at],
        )
    }

    pub fn api_key(&mut self, row_id: i64) -> Result<Option<ApiKey>> {
        Ok(self.query(&format!("{SELECT} WHERE key = $1"), &params![row_id], read)?.pop())
    }

    pub fn api_key_by_hash(&mut self, hash: &[u8]) -> Result<Option<ApiKey>> {
        Ok(self.query(&format!("{SELECT} WHERE hash = $1"), &params![hash], read)?.pop())
    }

    /// Newest first.
    pub fn api_keys(&mut self, owner: TenantId, before: i64, limit: usize) -> Result<Vec<ApiKey>> {
        let sql =
            format!("{SELECT} WHERE tenant = $1 AND key + 0 < $2 ORDER BY key + 0 DESC LIMIT $3");
        self.query(&sql, &params![owner, before, limit], read)
    }

    /// Passes over a key that is being revoked.
    pub fn note_keys_used(&mut self, row_ids: &[i64], at: Timestamp) -> Result<()> {
        let free: Vec<i64> = self.column(
            "SELECT key FROM api_keys WHERE key = ANY($1) AND coalesce(last_used_at, 0) < $2
             FOR UPDATE SKIP LOCKED",
            &params![row_ids.to_vec(), at],
        )?;
        self.execute(
            "UPDATE api_keys SET last_used_at = $2 WHERE key = ANY($1)",
            &params![free, at],
        )
    }

    /// False when `owner` has no such key.
    pub fn delete_api_key(&mut self, owner: TenantId, id: &str) -> Result<bool> {
        let deleted: Vec<i64> = self.column(
            "DELETE FROM api_keys WHERE id = $1 AND tenant = $2 RETURNING key",
            &params![id, owner],
        )?;
        self.mark_changed(&[owner])?;
        Ok(!deleted.is_empty())
    }

    /// The hash of the key last installed from the command line. It outlives the key's revocation,
    /// so that a restart does not bring a revoked key back.
    pub fn admin_key_hash(&mut self) -> Result<Option<Vec<u8>>> {
        self.scalar("SELECT admin_key_hash FROM platform WHERE id = 0", &[])
    }

    pub fn set_admin_key_hash(&mut self, hash: &[u8]) -> Result<()> {
        self.execute("UPDATE platform SET admin_key_hash = $1 WHERE id = 0", &params![hash])
    }
}
