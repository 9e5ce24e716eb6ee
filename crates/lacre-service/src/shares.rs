//! Sharing the store's readers, so that no tenant, and no stranger, gets all of them.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use lacre_store::{Realm, TenantId, Tx};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    LoginToken, Problem, Result, Service,
    access::{KeyHash, hash_key},
    strangers::Strangers,
};

const READERS_IN_A_SHARE: usize = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// Past this many, logins are recognised afresh.
const MOST_KNOWN_LOGINS: usize = 100_000;

pub(crate) struct Shares {
    large_reads: ByTenant,
    visitors: Arc<Semaphore>,
    strangers: Arc<Strangers>,
    /// The account of each login that was valid when last used; none for an operator's. This only
    /// chooses where it queues.
    known_logins: Mutex<HashMap<KeyHash, Option<Realm>>>,
    /// Held while a publisher loads a tenant that is not cached.
    pub loading: Arc<Semaphore>,
}

#[derive(Default)]
struct ByTenant {
    in_use: Mutex<HashMap<TenantId, Arc<Semaphore>>>,
}

impl ByTenant {
    fn of(&self, realm: Realm) -> Arc<Semaphore> {
        let mut in_use = self.in_use.lock();
        in_use.retain(|_, share| Arc::strong_count(share) > 1);
        in_use
            .entry(realm.tenant())
            .or_insert_with(|| Semaphore::new(READERS_IN_A_SHARE).into())
            .clone()
    }
}

impl Default for Shares {
    fn default() -> Self {
        Self {
            large_reads: ByTenant::default(),
            visitors: Arc::new(Semaphore::new(READERS_IN_A_SHARE)),
            strangers: Arc::default(),
            known_logins: Mutex::default(),
            loading: Arc::new(Semaphore::new(1)),
        }
    }
}

impl Shares {
    pub fn recognise(&self, login: &LoginToken, realm: Option<Realm>) {
        let mut known = self.known_logins.lock();
        if known.len() >= MOST_KNOWN_LOGINS {
            known.clear();
        }
        known.insert(hash_key(&login.0), realm);
    }

    pub fn forget(&self, login: &LoginToken) {
        self.known_logins.lock().remove(&hash_key(&login.0));
    }
}

pub(crate) async fn wait_for(share: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit> {
    let permit = tokio::time::timeout(LONGEST_WAIT, share.clone().acquire_owned()).await;
    permit.ok().and_then(Result::ok).ok_or_else(|| Problem::StoreUnavailable.into())
}

impl Service {
    /// A read that may be large. One tenant gets only some of the readers.
    pub(crate) async fn read_much<T: Send + 'static>(
        &self,
        realm: Realm,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.read_within(&self.shares.large_reads.of(realm), work).await
    }

    pub(crate) async fn is_issued(&self, credential: KeyHash) -> Result<bool> {
        self.shares.strangers.is_issued(&self.context.store, credential).await
    }

    /// A read for someone who has yet to be identified, and who shows these credentials. Those
    /// with none that is real get only some of the readers, however many they are.
    pub(crate) async fn read_for_visitor<T: Send + 'static>(
        &self,
        credentials: &[KeyHash],
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        for credential in credentials {
            if self.is_issued(*credential).await? {
                return self.read(work).await;
            }
        }
        self.read_within(&self.shares.visitors, work).await
    }

    /// A read for a browser that shows these logins. Once one has been recognised, it queues with
    /// neither strangers nor other tenants.
    pub(crate) async fn read_for_browser<T: Send + 'static>(
        &self,
        logins: &[LoginToken],
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let hashes: Vec<_> = logins.iter().map(|login| hash_key(&login.0)).collect();
        match hashes.iter().find_map(|hash| self.shares.known_logins.lock().get(hash).copied()) {
            Some(Some(realm)) => self.read_much(realm, work).await,
            Some(None) => self.read(work).await,
            None => self.read_for_visitor(&hashes, work).await,
        }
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
}
