use std::{sync::Arc, time::Instant};

use foldhash::HashMap;
use governor::Quota;
use lacre_core::{Timestamp, contract::Contracts};
use lacre_dispatch::{Context, Dispatcher};
use lacre_store::{Access, Line, StoreError, TenantId, Tx};
use parking_lot::RwLock;

use crate::{
    Account, Limits, Presigner, Problem, Publisher, Readable, Result,
    access::{KeyHash, Requester},
    audit::Author,
    key_uses::KeyUses,
    limits::Throttle,
    once::Answer,
    shares::Shares,
};

pub struct ServiceSettings {
    pub limits: Limits,
    pub readable: Readable,
    pub default_contract: String,
    /// Without a trailing slash.
    pub public_url: String,
    pub presigner: Option<Presigner>,
    /// Whether notices can be sent at all.
    pub has_mailer: bool,
}

pub struct Service {
    pub(crate) context: Arc<Context>,
    pub(crate) dispatcher: Dispatcher,
    pub(crate) settings: ServiceSettings,
    /// The keys that have published. The commit checks that they are still current.
    pub(crate) publishers: RwLock<HashMap<KeyHash, Publisher>>,
    /// The keys that were valid when last used. They are counted before the store is read, so that
    /// their excess does not queue ahead of other tenants' requests.
    pub(crate) known_keys: RwLock<HashMap<KeyHash, Option<Requester>>>,
    pub(crate) requests: Throttle<Requester>,
    pub(crate) test_sends: Throttle<Requester>,
    pub(crate) shares: Shares,
    pub(crate) key_uses: Arc<KeyUses>,
}

impl Service {
    pub fn new(context: Arc<Context>, dispatcher: Dispatcher, settings: ServiceSettings) -> Self {
        let limits = settings.limits;
        Self {
            context,
            dispatcher,
            settings,
            shares: Shares::default(),
            key_uses: Arc::default(),
            publishers: RwLock::default(),
            known_keys: RwLock::default(),
            requests: Throttle::new(
                Quota::per_second(limits.tenant_requests_per_second),
                |most, wait| Problem::TooManyRequests { most, wait },
            ),
            test_sends: Throttle::new(
                Quota::per_minute(limits.test_sends_per_minute),
                |most, wait| Problem::TooManyTests { most, wait },
            ),
        }
    }

    pub fn settings(&self) -> &ServiceSettings {
        &self.settings
    }

    pub fn contracts(&self) -> &Contracts {
        self.context.tenants.contracts()
    }

    pub fn now(&self) -> Timestamp {
        self.context.now()
    }

    /// Stores which keys were used in the last moment.
    pub async fn write_key_uses(&self) {
        self.key_uses.write(&self.context.store).await;
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.context.store.read(work).await
    }

    /// Like `read`, for a single query.
    pub(crate) async fn look_up<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Tx) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T> {
        Ok(self.context.store.run(Access::Lookup, query).await?)
    }

    /// A change to one account, while nothing else writes to its tenant. It acts once for each
    /// request key.
    pub(crate) async fn write_for<T: Answer>(
        &self,
        account: &Account,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let author = self.by_account(account);
        self.write_tenant(account.tenant.row_id, move |tx| author.once(tx, work)).await
    }

    /// Likewise, for a change by the platform: to the tenant that `author` is about, which need not
    /// exist yet, or else to the platform's own keys and settings.
    pub(crate) async fn write_by<T: Answer>(
        &self,
        author: Author,
        work: impl FnOnce(&mut Tx, &Author) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let line = author.tenant.clone().map_or(Line::Tenant(TenantId::PLATFORM), Line::Named);
        let work = move |tx: &mut Tx| {
            author.lock_subject(tx)?;
            author.once(tx, |tx| work(tx, &author))
        };
        self.context.store.write_in_line(line, work).await
    }

    /// Like `write_by`, for a change that commits must heed from its answer on. A tenant's lock
    /// sees to that, but no commit takes the platform's.
    pub(crate) async fn write_fenced<T: Answer>(
        &self,
        author: Author,
        work: impl FnOnce(&mut Tx, &Author) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let is_of_platform = author.tenant.is_none();
        let answer = self.write_by(author, work).await?;
        if is_of_platform {
            self.context.store.fence_commits().await?;
        }
        Ok(answer)
    }

    /// Like `write_by`, for what changes no tenant and so needs no lock, such as a login.
    pub(crate) async fn write_beside<T: Answer>(
        &self,
        author: Author,
        work: impl FnOnce(&mut Tx, &Author) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.write(move |tx| author.once(tx, |tx| work(tx, &author))).await
    }

    pub(crate) async fn write_tenant<T: Send + 'static>(
        &self,
        tenant: TenantId,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.context.store.write_tenant(tenant, work).await
    }

    /// One transaction of bulk work, which gives a count and whether there is more. If there is, it
    /// then rests for as long as it took, so that the tenant's publishers get their turn.
    pub(crate) async fn write_tenant_in_part(
        &self,
        tenant: TenantId,
        work: impl FnOnce(&mut Tx) -> Result<(u64, bool)> + Send + 'static,
    ) -> Result<(u64, bool)> {
        let started = Instant::now();
        let (count, more) = self.write_tenant(tenant, work).await?;
        if more {
            tokio::time::sleep(started.elapsed()).await;
        }
        Ok((count, more))
    }

    /// Runs beside all other writers. `work` first locks the tenants that it changes, if any.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.context.store.write_unlocked(work).await
    }
}
