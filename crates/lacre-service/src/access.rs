//! Who is asking, and what they may do.

use std::{ops::Deref, sync::Arc};

use lacre_core::{Environment, KeyScope, contract::Contract};
use lacre_dispatch::ReadAt;
use lacre_store::{ApiKey, Grant, Realm, Tenant, TenantId, Tx};
use sha2::{Digest, Sha256};

use crate::{Error, Problem, RequestKey, Result, Service, input::check_name};

pub(crate) type KeyHash = [u8; 32];

/// Keys are long and random, so a fast hash protects them as well as a slow one would.
pub(crate) fn hash_key(key: &str) -> KeyHash {
    Sha256::digest(key).into()
}

/// Whose requests count together against a rate limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Requester {
    TenantKey(i64),
    /// Everyone who is in the portal of this account.
    Portal(Realm),
}

/// The holder of a valid key.
#[derive(Clone, Debug)]
pub struct Caller {
    /// The key itself, or the one that a login came from.
    pub(crate) api_key: i64,
    pub(crate) grant: Grant,
    /// How the audit log names them.
    pub(crate) actor: Arc<str>,
    /// None for the platform, which is not rate limited.
    pub(crate) requester: Option<Requester>,
    pub(crate) request_key: Option<RequestKey>,
}

/// A platform key with scope `admin`.
#[derive(Clone)]
pub struct Admin(pub(crate) Caller);

/// A platform key with scope `admin` or `read`.
pub struct Reader(());

/// A platform key with scope `admin` or `publish`.
#[derive(Clone, Copy)]
pub struct Publisher {
    api_key: i64,
    pub(crate) hash: KeyHash,
    pub(crate) read_at: ReadAt,
}

/// One tenant's live or test side, and someone who may look at it.
#[derive(Clone)]
pub struct Account {
    pub(crate) caller: Caller,
    pub(crate) realm: Realm,
    pub tenant: Tenant,
    pub contract: Arc<Contract>,
}

/// An account, and someone who may change it.
#[derive(Clone)]
pub struct Editor(Account);

impl Caller {
    pub(crate) fn of(key: &ApiKey) -> Self {
        let (actor, requester) = match key.grant {
            Grant::Platform(_) => (format!("platform key {} ({})", key.id, key.name), None),
            Grant::Tenant(_) => {
                (format!("tenant key {}", key.id), Some(Requester::TenantKey(key.row_id)))
            }
        };
        Self {
            api_key: key.row_id,
            grant: key.grant,
            actor: actor.into(),
            requester,
            request_key: None,
        }
    }

    pub fn admin(&self) -> Result<Admin> {
        self.require(KeyScope::Admin).map(|()| Admin(self.clone()))
    }

    pub fn reader(&self) -> Result<Reader> {
        self.require(KeyScope::Read).map(Reader)
    }

    fn require(&self, needed: KeyScope) -> Result<()> {
        match self.grant {
            Grant::Platform(scope) if scope == needed || scope == KeyScope::Admin => Ok(()),
            Grant::Platform(held) => Err(Problem::WrongScope { needed, held }.into()),
            Grant::Tenant(_) => Err(Problem::NeedsPlatformKey.into()),
        }
    }
}

impl Account {
    pub fn environment(&self) -> Environment {
        self.realm.environment()
    }

    pub fn editor(self) -> Result<Editor> {
        if self.is_platform() {
            self.caller.require(KeyScope::Admin)?;
        }
        Ok(Editor(self))
    }

    pub(crate) fn is_platform(&self) -> bool {
        matches!(self.caller.grant, Grant::Platform(_))
    }
}

/// A permission under which things are changed.
pub trait Acting: Sized {
    fn caller(&mut self) -> &mut Caller;

    /// The same permission, for one request that must act only once.
    fn once(mut self, key: RequestKey) -> Self {
        self.caller().request_key = Some(key);
        self
    }
}

impl Acting for Caller {
    fn caller(&mut self) -> &mut Caller {
        self
    }
}

impl Acting for Admin {
    fn caller(&mut self) -> &mut Caller {
        &mut self.0
    }
}

impl Acting for Account {
    fn caller(&mut self) -> &mut Caller {
        &mut self.caller
    }
}

impl Acting for Editor {
    fn caller(&mut self) -> &mut Caller {
        self.0.caller()
    }
}

impl Deref for Editor {
    type Target = Account;

    fn deref(&self) -> &Account {
        &self.0
    }
}

impl Service {
    /// Reads the store, so a revoked key is refused at once on every node.
    pub async fn authenticate(&self, key: &str) -> Result<Caller> {
        self.caller_with(hash_key(key)).await
    }

    pub(crate) async fn caller_with(&self, hash: KeyHash) -> Result<Caller> {
        let known = self.known_keys.read().get(&hash).copied();
        known.flatten().iter().try_for_each(|requester| self.requests.check(requester))?;
        self.admit_key(hash).await?;
        let found = self.look_up(move |tx| tx.api_key_by_hash(&hash)).await?;
        let Some(key) = found else {
            self.known_keys.write().remove(&hash);
            return Err(Problem::InvalidKey.into());
        };
        self.key_uses.note(&self.context, key.row_id);
        let caller = Caller::of(&key);
        if known.is_none() {
            self.known_keys.write().insert(hash, caller.requester);
            caller.requester.iter().try_for_each(|requester| self.requests.check(requester))?;
        }
        Ok(caller)
    }

    /// Refuses a made-up key before it costs a read of its own.
    async fn admit_key(&self, hash: KeyHash) -> Result<()> {
        let is_known = self.known_keys.read().contains_key(&hash);
        match is_known || self.is_issued(hash).await? {
            true => Ok(()),
            false => Err(Problem::InvalidKey.into()),
        }
    }

    /// Like `authenticate`, from memory.
    pub async fn publisher(&self, key: &str) -> Result<Publisher> {
        self.publisher_with(hash_key(key)).await
    }

    pub(crate) async fn publisher_with(&self, hash: KeyHash) -> Result<Publisher> {
        let known = self.publishers.read().get(&hash).copied();
        let tenants = &self.context.tenants;
        match known.filter(|known| tenants.is_current(TenantId::PLATFORM, known.read_at)) {
            Some(publisher) => {
                self.key_uses.note(&self.context, publisher.api_key);
                Ok(publisher)
            }
            None => Box::pin(self.load_publisher(hash)).await,
        }
    }

    async fn load_publisher(&self, hash: KeyHash) -> Result<Publisher> {
        let context = self.context.clone();
        self.admit_key(hash).await?;
        let read_at = self.read(move |tx| Ok(context.tenants.read_at(tx)?)).await?;
        let caller = self.caller_with(hash).await?;
        caller.require(KeyScope::Publish)?;
        let publisher = Publisher { api_key: caller.api_key, hash, read_at };
        self.publishers.write().insert(hash, publisher);
        Ok(publisher)
    }

    /// A tenant's key has one account. The platform's names the one that it acts on.
    pub async fn account(
        &self,
        caller: Caller,
        tenant_id: Option<&str>,
        environment: Option<Environment>,
    ) -> Result<Account> {
        let (tenant, environment) = match (caller.grant, tenant_id, environment) {
            (Grant::Tenant(realm), ..) => {
                let tenant = self.look_up(move |tx| tx.tenant(realm.tenant())).await?;
                let tenant = tenant.ok_or_else(|| Error::not_found("tenant"))?;
                if tenant_id.is_some_and(|id| id != tenant.id)
                    || environment.is_some_and(|named| named != realm.environment())
                {
                    return Err(Problem::OtherAccount.into());
                }
                (tenant, realm.environment())
            }
            (Grant::Platform(_), Some(id), Some(environment)) => {
                caller.reader()?;
                check_name("Lacre-Tenant", id)?;
                let sought = id.to_owned();
                let tenant = self.look_up(move |tx| tx.tenant_by_id(&sought)).await?;
                let tenant = tenant.ok_or_else(|| Error::no_such_tenant(id))?;
                // The URL of the operator's webhook is a secret setting.
                if tenant.row_id == TenantId::OPERATOR {
                    caller.admin()?;
                }
                (tenant, environment)
            }
            (Grant::Platform(_), ..) => {
                return Err(Problem::NeedsAccount.into());
            }
        };
        self.account_of(caller, tenant, environment)
    }

    pub(crate) fn account_of(
        &self,
        caller: Caller,
        tenant: Tenant,
        environment: Environment,
    ) -> Result<Account> {
        let contract =
            self.contracts().get(&tenant.contract).ok_or_else(|| contract_missing(&tenant))?;
        Ok(Account {
            caller,
            realm: tenant.row_id.realm(environment),
            contract: contract.clone(),
            tenant,
        })
    }
}

pub(crate) fn contract_missing(tenant: &Tenant) -> Error {
    Problem::ContractNotLoaded { contract: tenant.contract.clone() }.into()
}

/// One of the platform's customers, which the operator's built-in tenant is not.
pub(crate) fn find_tenant(tx: &mut Tx, id: &str) -> Result<Tenant> {
    check_name("tenant", id)?;
    let tenant = tx.tenant_by_id(id)?.filter(|tenant| tenant.row_id != TenantId::OPERATOR);
    tenant.ok_or_else(|| Error::no_such_tenant(id))
}
