use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use governor::Quota;
use lacre_core::{Timestamp, contract::Contracts};
use lacre_dispatch::{Context, Dispatcher};
use lacre_store::{Realm, Tx};
use parking_lot::RwLock;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    Error, Limits, Presigner, Publisher, Result,
    access::{KeyHash, Requester},
    limits::Throttle,
};

const READERS_IN_A_SHARE: usize = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub struct ServiceSettings {
    pub limits: Limits,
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
    /// The keys that have gone over their rate. They are counted before the store is read, so that
    /// their excess does not queue ahead of other tenants' requests.
    pub(crate) flooding: RwLock<HashMap<KeyHash, Requester>>,
    pub(crate) requests: Throttle<Requester>,
    pub(crate) test_sends: Throttle<Requester>,
    /// Tenants are spread over these by key.
    searches: [Arc<Semaphore>; 61],
    visitors: Arc<Semaphore>,
    /// Held while a publisher loads a tenant that is not cached.
    pub(crate) loading: Arc<Semaphore>,
}

impl Service {
    pub fn new(context: Arc<Context>, dispatcher: Dispatcher, settings: ServiceSettings) -> Self {
        let limits = settings.limits;
        Self {
            context,
            dispatcher,
            settings,
            searches: std::array::from_fn(|_| Arc::new(Semaphore::new(READERS_IN_A_SHARE))),
            visitors: Arc::new(Semaphore::new(READERS_IN_A_SHARE)),
            loading: Arc::new(Semaphore::new(1)),
            publishers: RwLock::default(),
            flooding: RwLock::default(),
            requests: Throttle::new(
                Quota::per_second(limits.tenant_requests_per_second),
                "requests a second",
            ),
            test_sends: Throttle::new(
                Quota::per_minute(limits.test_sends_per_minute),
                "test sends a minute",
            ),
        }
    }

    pub fn settings(&self) -> &ServiceSettings {
        &self.settings
    }

    pub fn contracts(&self) -> &Contracts {
        self.context.directory.contracts()
    }

    pub fn now(&self) -> Timestamp {
        self.context.clock.now()
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.context.store.read(work).await
    }

    /// A read that may walk a tenant's whole history. One tenant gets only some of the readers.
    pub(crate) async fn search<T: Send + 'static>(
        &self,
        realm: Realm,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let share = &self.searches[realm.tenant().0 as usize % self.searches.len()];
        self.read_within(share, work).await
    }

    /// A read for a browser that has yet to be identified. A flood of those gets only some of the
    /// readers.
    pub(crate) async fn read_for_visitor<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.read_within(&self.visitors, work).await
    }

    async fn read_within<T: Send + 'static>(
        &self,
        share: &Arc<Semaphore>,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = wait_for(share).await?;
        self.read(move |tx| {
            let _permit = permit;
            work(tx)
        })
        .await
    }

    /// Runs alone among writers.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.context.store.write(work).await
    }
}

pub(crate) async fn wait_for(share: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit> {
    let permit = tokio::time::timeout(LONGEST_WAIT, share.clone().acquire_owned()).await;
    permit.ok().and_then(Result::ok).ok_or_else(Error::store_unavailable)
}
