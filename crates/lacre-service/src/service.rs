use std::sync::Arc;

use foldhash::HashMap;
use governor::Quota;
use lacre_core::{Timestamp, contract::Contracts};
use lacre_dispatch::{Context, Dispatcher};
use lacre_store::{Realm, Tx};
use parking_lot::RwLock;
use tokio::sync::Semaphore;

use crate::{
    Limits, Presigner, Publisher, Result,
    access::{KeyHash, Requester},
    limits::Throttle,
};

const SEARCHES_PER_TENANT: usize = 2;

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
}

impl Service {
    pub fn new(context: Arc<Context>, dispatcher: Dispatcher, settings: ServiceSettings) -> Self {
        let limits = settings.limits;
        Self {
            context,
            dispatcher,
            settings,
            searches: std::array::from_fn(|_| Arc::new(Semaphore::new(SEARCHES_PER_TENANT))),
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
        let permit = share.clone().acquire_owned().await;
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
