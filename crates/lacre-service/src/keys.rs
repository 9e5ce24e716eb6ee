//! Platform keys and tenant keys. A key is shown once, and only its hash is stored.

use lacre_core::{Environment, KeyScope, Timestamp};
use lacre_store::{ApiKey, Grant, TenantId, Tx};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Admin, Caller, Error, Page, PageQuery, Problem, Reader, Result, Service,
    access::{find_tenant, hash_key},
    audit::Author,
    input::{check_name, check_optional_name, random_token},
    once::Answer,
};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Key)]
pub struct KeyView {
    pub id: String,
    pub name: String,
    /// Of a platform key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<KeyScope>,
    /// Of a tenant key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<Environment>,
    /// The key's last four characters.
    pub hint: String,
    pub created_at: Timestamp,
    /// To the minute. Null if no use has been recorded.
    pub last_used_at: Option<Timestamp>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CreatedKey {
    #[serde(flatten)]
    pub details: KeyView,
    /// Shown this once.
    pub key: String,
}

impl Answer for CreatedKey {
    fn object(&self) -> Option<&str> {
        Some(&self.details.id)
    }
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPlatformKey {
    #[schema(min_length = 1, max_length = 255)]
    pub name: String,
    pub scope: KeyScope,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTenantKey {
    pub environment: Environment,
    pub name: Option<String>,
}

impl From<ApiKey> for KeyView {
    fn from(ApiKey { id, name, hint, grant, created_at, last_used_at, .. }: ApiKey) -> Self {
        let (scope, environment) = match grant {
            Grant::Platform(scope) => (Some(scope), None),
            Grant::Tenant(realm) => (None, Some(realm.environment())),
        };
        Self { id, name, scope, environment, hint, created_at, last_used_at }
    }
}

pub(crate) fn new_key(grant: Grant) -> String {
    match grant {
        Grant::Platform(scope) => random_token(&format!("lacre_{scope}_"), 40),
        Grant::Tenant(realm) => random_token(&format!("sk_{}_", realm.environment()), 40),
    }
}

pub(crate) fn store_key(
    tx: &mut Tx,
    key: &str,
    name: String,
    grant: Grant,
    now: Timestamp,
) -> Result<ApiKey> {
    let hint = key.chars().skip(key.chars().count().saturating_sub(4)).collect();
    let stored = ApiKey {
        row_id: tx.next_serial()?,
        id: random_token("key_", 20),
        name,
        hint,
        grant,
        created_at: now,
        last_used_at: None,
    };
    tx.insert_api_key(&stored, &hash_key(key))?;
    Ok(stored)
}

fn create(tx: &mut Tx, name: String, grant: Grant, author: &Author) -> Result<CreatedKey> {
    let key = new_key(grant);
    let stored = store_key(tx, &key, name, grant, author.now)?;
    author.record(tx, "key.create", Some(&stored.id))?;
    Ok(CreatedKey { details: stored.into(), key })
}

fn owner(tx: &mut Tx, tenant: Option<&str>) -> Result<TenantId> {
    tenant.map_or(Ok(TenantId::PLATFORM), |id| Ok(find_tenant(tx, id)?.row_id))
}

/// The key is one of the tenant that `author` is about, or else one of the platform's.
fn revoke(tx: &mut Tx, id: &str, author: &Author) -> Result<()> {
    check_name("id", id)?;
    let owner = owner(tx, author.tenant.as_deref())?;
    if !tx.delete_api_key(owner, id)? {
        return Err(Error::not_found("key"));
    }
    tx.delete_answers_about(id)?;
    author.record(tx, "key.revoke", Some(id))
}

impl Service {
    pub async fn create_platform_key(
        &self,
        admin: &Admin,
        new: NewPlatformKey,
    ) -> Result<CreatedKey> {
        check_name("name", &new.name)?;
        let author = self.by_admin(admin);
        self.write_by(author, move |tx, author| {
            create(tx, new.name, Grant::Platform(new.scope), author)
        })
        .await
    }

    pub async fn create_tenant_key(
        &self,
        admin: &Admin,
        tenant: String,
        new: NewTenantKey,
    ) -> Result<CreatedKey> {
        check_optional_name("name", new.name.as_deref())?;
        let author = self.by_admin(admin).about(Some(&tenant));
        self.write_by(author, move |tx, author| {
            let grant = Grant::Tenant(find_tenant(tx, &tenant)?.row_id.realm(new.environment));
            create(tx, new.name.unwrap_or_default(), grant, author)
        })
        .await
    }

    /// A tenant's keys, or without one the platform's.
    pub async fn keys(
        &self,
        _: &Reader,
        tenant: Option<String>,
        page: PageQuery,
    ) -> Result<Page<KeyView>> {
        let span = page.span()?;
        self.write_key_uses().await;
        let keys = self.read(move |tx| {
            let owner = owner(tx, tenant.as_deref())?;
            Ok(tx.api_keys(owner, span.before, span.fetch())?)
        });
        span.page(keys.await?, |key| key.row_id, |key| Ok(key.into()))
    }

    /// One of a tenant's keys, or without a tenant one of the platform's.
    pub async fn key(&self, _: &Reader, tenant: Option<String>, id: String) -> Result<KeyView> {
        check_name("id", &id)?;
        self.write_key_uses().await;
        self.read(move |tx| {
            let owner = owner(tx, tenant.as_deref())?;
            let key = tx.api_key_by_id(&id)?.filter(|key| match key.grant {
                Grant::Platform(_) => owner == TenantId::PLATFORM,
                Grant::Tenant(realm) => owner == realm.tenant(),
            });
            key.map(Into::into).ok_or_else(|| Error::not_found("key"))
        })
        .await
    }

    /// The id of the key that the caller holds, or signed in with.
    pub async fn own_key_id(&self, caller: &Caller) -> Result<String> {
        let key = caller.api_key;
        self.read(move |tx| Ok(tx.api_key(key)?.ok_or(Problem::SignedOut)?.id)).await
    }

    /// One of a tenant's keys, or without a tenant one of the platform's.
    pub async fn revoke_key(
        &self,
        admin: &Admin,
        tenant: Option<String>,
        id: String,
    ) -> Result<()> {
        let author = self.by_admin(admin).about(tenant.as_deref());
        self.write_fenced(author, move |tx, author| revoke(tx, &id, author)).await
    }

    /// Like `revoke_key`, but never the last admin key.
    pub async fn revoke_key_safely(
        &self,
        admin: &Admin,
        tenant: Option<String>,
        id: String,
    ) -> Result<()> {
        let author = self.by_admin(admin).about(tenant.as_deref());
        self.write_fenced(author, move |tx, author| {
            let keys = tx.api_keys(TenantId::PLATFORM, i64::MAX, i32::MAX as usize)?;
            let mut admins =
                keys.iter().filter(|key| key.grant == Grant::Platform(KeyScope::Admin));
            match admins.all(|key| key.id == id) {
                true => Err(Problem::LastAdminKey.into()),
                false => revoke(tx, &id, author),
            }
        })
        .await
    }
}
