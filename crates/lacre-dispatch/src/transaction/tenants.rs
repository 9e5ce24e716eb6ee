//! The tenants that one commit touches, each as it is now.
//!
//! This is where the cache is made safe to act on. Either the commit reads the tenants' revisions
//! and reloads those that have changed, or it is made conditional on the revisions that are
//! known. In both cases it shares their locks until it ends.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use lacre_store::{Entry, Lease, PlatformState, Result, TenantId, Tx};

use super::{Batch, accept::idempotency_keys};
use crate::{TenantCache, TenantSnapshot};

pub(super) struct Tenants {
    pub platform: PlatformState,
    pub is_paused: bool,
    /// The commit is conditional on the snapshots, and on no idempotency key having been used.
    pub are_assumed: bool,
    pub busy: BTreeSet<TenantId>,
    /// Without those that are busy, or have been deleted.
    snapshots: BTreeMap<TenantId, Arc<TenantSnapshot>>,
}

impl Tenants {
    pub fn enter(
        tx: &mut Tx,
        cache: &TenantCache,
        lease: Lease,
        batch: &Batch,
        may_assume: bool,
    ) -> Result<Self> {
        let assumed = batch.assumed.filter(|_| may_assume);
        let assumed = assumed.and_then(|platform| Some((platform, as_known(cache, batch)?)));
        let mut tenants = match assumed {
            Some((platform, snapshots)) => {
                let revisions = snapshots.iter().map(|(id, snapshot)| (*id, snapshot.revision()));
                tx.enter_assuming(lease, platform, revisions)?;
                tx.assume_keys_unused(&idempotency_keys(&batch.publishes))?;
                let (is_paused, busy) = (platform.paused, BTreeSet::new());
                Self { platform, is_paused, are_assumed: true, busy, snapshots }
            }
            None => Self::read(tx, cache, lease, &touched(batch))?,
        };
        tenants.is_paused |= batch.paused_until_resume == Some(tenants.platform.resumes);
        Ok(tenants)
    }

    pub fn read(
        tx: &mut Tx,
        cache: &TenantCache,
        lease: Lease,
        tenants: &[TenantId],
    ) -> Result<Self> {
        let Entry { platform, mut revisions, busy } = tx.enter(lease, tenants)?;
        cache.note_platform(&platform);
        revisions.retain(|tenant, _| !busy.contains(tenant));
        let snapshots = cache.current(tx, &revisions)?;
        Ok(Self { platform, is_paused: platform.paused, are_assumed: false, busy, snapshots })
    }

    pub fn get(&self, tenant: TenantId) -> Option<&Arc<TenantSnapshot>> {
        self.snapshots.get(&tenant)
    }
}

/// The snapshots that the events were checked against, and the cached ones of the lanes to claim
/// for. None if any is missing, or known to be out of date.
fn as_known(cache: &TenantCache, batch: &Batch) -> Option<BTreeMap<TenantId, Arc<TenantSnapshot>>> {
    let (mut snapshots, era) = (BTreeMap::new(), cache.era());
    for event in batch.publishes.iter().flat_map(|(_, publish)| &publish.events) {
        let snapshot = &event.snapshot;
        let first = snapshots.entry(snapshot.tenant.row_id).or_insert_with(|| snapshot.clone());
        if snapshot.read_at.era != era || snapshot.revision() != first.revision() {
            return None;
        }
    }
    for tenant in batch.grants.iter().map(|grant| grant.realm.tenant()) {
        snapshots.entry(tenant).or_insert(cache.cached_by_row_id(tenant)?);
    }
    Some(snapshots)
}

fn touched(batch: &Batch) -> Vec<TenantId> {
    let events = batch.publishes.iter().flat_map(|(_, publish)| &publish.events);
    let realms = (events.map(|event| event.realm()))
        .chain(batch.grants.iter().map(|grant| grant.realm))
        .chain(batch.pulls.iter().map(|(_, pull)| pull.realm))
        .chain(batch.results.iter().map(|result| result.row.realm));
    Vec::from_iter(BTreeSet::from_iter(realms.map(|realm| realm.tenant())))
}
