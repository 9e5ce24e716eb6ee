//! The engine's transactions. Each is a function from a plan to its effects.
//!
//! The scheduler makes the plan, and nothing here touches the scheduler's memory, so a transaction
//! can be rolled back or run again at any point. It changes only three things outside the store, and
//! a rollback harms none: it uses up row ids, it fills the cache with what others committed, and it
//! notes when it last looked for an outage.

mod accept;
mod claim;
mod health;
mod lease;
mod plan;
mod settle;
mod tenants;
mod warn;

use std::{sync::Arc, time::Duration};

use lacre_core::{IdSequence, Timestamp};
use lacre_store::{Access, Lease, Result, Store, Tx};
use parking_lot::Mutex;

use self::tenants::Tenants;
pub use self::{
    accept::{Accepted, Idempotency, Publication, Refusal},
    plan::*,
};
use crate::{NodeClock, Role, TenantCache};

pub(crate) const LANES_PER_POLL: usize = 2000;

#[derive(Clone, Debug)]
pub struct ExecutorSettings {
    pub node_name: String,
    pub role: Role,
    pub alert_operator: bool,
    /// How far the node's clock may be from the database's. None where they are the same clock.
    pub clock_tolerance: Option<Duration>,
}

/// Runs one node's transactions, from any number of threads.
pub struct Executor {
    store: Store,
    cache: Arc<TenantCache>,
    clock: Arc<NodeClock>,
    ids: Mutex<IdSequence>,
    outage_judged_at: Mutex<Timestamp>,
    settings: ExecutorSettings,
}

/// A source of random bits, for the salts of ids and the jitter of retries.
pub type Random<'a> = &'a mut dyn FnMut() -> u64;

impl Executor {
    /// Blocks.
    pub fn run(&self, transaction: &Transaction, random: Random) -> Result<Effects> {
        let (lease, mut is_first_try) = (transaction.lease, true);
        Store::retry_on_conflict(|| match &transaction.work {
            Work::Batch(batch) => self.store.transact(Access::Shared, |tx| {
                let may_assume = std::mem::take(&mut is_first_try);
                let tenants = Tenants::enter(tx, &self.cache, lease, batch, may_assume)?;
                let effects = BatchEffects::new(tenants.platform);
                let (now, random) = (transaction.now, &mut *random);
                let commit = Commit { tx, executor: self, lease, now, random, tenants, effects };
                commit.run(batch).map(Effects::Batch)
            }),
            Work::Renew(renewal) => self.renew(lease, renewal, transaction.now, &mut *random),
            Work::Reconcile(reconciliation) => self.reconcile(lease, reconciliation),
            Work::Leave(activity) => self.leave(lease, activity),
        })
    }
}

/// One try at a [`Batch`].
struct Commit<'a, 'tx> {
    tx: &'a mut Tx<'tx>,
    executor: &'a Executor,
    lease: Lease,
    now: Timestamp,
    random: Random<'a>,
    tenants: Tenants,
    effects: BatchEffects,
}

impl Commit<'_, '_> {
    /// Claims come before settling, so that no commit both settles a delivery and claims it again.
    /// After a commit whose answer is lost, a claim that still stands then shows an unsettled result.
    fn run(mut self, batch: &Batch) -> Result<BatchEffects> {
        let node = self.lease.node;
        if !batch.leases_to_give_up.is_empty() {
            self.tx.release_lanes(node, &batch.leases_to_give_up)?;
        }
        if let Some(Poll { after }) = batch.poll {
            self.effects.due = self.tx.due_lanes(node, self.now, after, LANES_PER_POLL)?;
        }
        self.claim(&batch.grants, &batch.pulls)?;
        let alerts = self.settle(&batch.results)?;
        self.accept(&batch.publishes, &alerts)?;
        Ok(BatchEffects { busy: self.tenants.busy, ..self.effects })
    }
}
