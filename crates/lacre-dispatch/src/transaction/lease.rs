//! Taking, keeping and ending this node's lease, and taking over from nodes that have lost theirs.
//!
//! A lease's claims must be exactly its node's open requests and unsettled results: a claim beyond
//! those would never be sent, and a result beyond them would be recorded twice. A transaction whose
//! answer is lost can break that either way, and a reconciliation restores it.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use lacre_core::{IdSequence, Timestamp};
use lacre_store::{Access, Lease, PlatformState, Result, Store, StoreError, Tx};

use super::{
    ActivityCounts, AttemptResult, Claimant, Effects, Executor, ExecutorSettings, Random,
    Reconciliation, Renewal,
};
use crate::{NodeClock, Role, TenantCache};

/// How far ahead of the clock new ids may be dated, after it has stepped back.
const IDS_AHEAD: Duration = Duration::from_secs(5);

impl Executor {
    /// Takes a lease. Also gives the platform's state, and whether the clock is off. Blocks.
    pub fn join(
        store: Store,
        cache: Arc<TenantCache>,
        clock: Arc<NodeClock>,
        settings: ExecutorSettings,
    ) -> Result<(Self, Lease, PlatformState, bool)> {
        let (ids, outage_judged_at) = (IdSequence::new(0).into(), Timestamp::MIN.into());
        let executor = Self { store, cache, clock, ids, outage_judged_at, settings };
        let (lease, slot, platform, clock_is_off) =
            executor.store.transact(Access::Shared, |tx| {
                let lease = executor.take_lease(tx)?;
                let (_, clock_is_off) = executor.check_clock(tx)?;
                Ok::<_, StoreError>((
                    lease,
                    tx.id_slot(lease.node)?,
                    tx.platform_state()?,
                    clock_is_off,
                ))
            })?;
        executor.use_id_slot(slot);
        Ok((executor, lease, platform, clock_is_off))
    }

    fn take_lease(&self, tx: &mut Tx) -> Result<Lease> {
        let ExecutorSettings { node_name, role, .. } = &self.settings;
        tx.add_node(node_name, role.as_str(), env!("CARGO_PKG_VERSION"))
    }

    fn use_id_slot(&self, slot: i64) {
        let mut ids = self.ids.lock();
        if ids.slot() != slot {
            *ids = IdSequence::new(slot);
        }
    }

    /// The database's time, and whether the node's is too far from it.
    fn check_clock(&self, tx: &mut Tx) -> Result<(Timestamp, bool)> {
        match self.settings.clock_tolerance {
            Some(tolerance) => self.clock.compare_with(|| tx.database_time(), tolerance),
            None => Ok((tx.database_time()?, false)),
        }
    }

    pub(super) fn renew(
        &self,
        lease: Lease,
        renewal: &Renewal,
        now: Timestamp,
        random: Random,
    ) -> Result<Effects> {
        let Renewal { open_requests, fault, activity, may_take_over, may_warn } = renewal;
        let ((clock_is_off, webhooks_set_aside, senders), new_slot) =
            self.store.transact(Access::Shared, |tx| {
                tx.enter(lease, &[])?;
                let (now, clock_is_off) = self.check_clock(tx)?;
                tx.renew_lease(lease.node, now, *open_requests, fault.as_deref())?;
                let mut senders = 0;
                for node in tx.nodes()? {
                    let has_expired =
                        node.row_id != lease.node && now.since(node.renewed_at) > Lease::DURATION;
                    senders += usize::from(!has_expired && node.role != Role::Api.as_str());
                    if has_expired && *may_take_over && tx.take_over(&node)? {
                        tracing::warn!(
                            node = node.name,
                            "a node's lease has expired: taking over its work"
                        );
                    }
                }
                // Within one slot ids only grow, so they can follow the clock back only in another.
                let is_ahead = self.ids.lock().latest().since(self.clock.now()) > IDS_AHEAD;
                let new_slot = is_ahead.then(|| tx.change_id_slot(lease.node)).transpose()?;
                let webhooks_set_aside = tx.count_webhooks_set_aside()?;
                tx.add_activity(activity)?;
                Ok::<_, StoreError>(((clock_is_off, webhooks_set_aside, senders), new_slot))
            })?;
        new_slot.into_iter().for_each(|slot| self.use_id_slot(slot));
        // Warnings claim nothing, so the lease is sound whatever became of their commit.
        let raised = may_warn.then(|| self.warn(lease, now, random)).transpose();
        let raised = raised.inspect_err(|error| tracing::warn!(%error, "cannot raise warnings"));
        let raised = raised.unwrap_or_default().unwrap_or_default();
        Ok(Effects::Renewed { clock_is_off, webhooks_set_aside, senders, raised })
    }

    /// The failed commit may have gone through unseen, settling results and claiming deliveries that
    /// were never started; or the lease may be gone, and every claim with it.
    pub(super) fn reconcile(&self, old: Lease, plan: &Reconciliation) -> Result<Effects> {
        let (lease, slot, standing) = self.store.transact(Access::Shared, |tx| {
            let lease = match tx.fence_lease(old)? {
                Some(lease) => lease,
                None => {
                    tracing::warn!("this node has lost its lease, and takes a new one");
                    self.take_lease(tx)?
                }
            };
            let mut claims = HashMap::from_iter(tx.claims_of(lease.node)?);
            // A result that is settled already must not be taken for that of the delivery's next
            // claim. Only its newest can be unsettled, and none if its request is open again.
            let stands = |AttemptResult { row, claimant, .. }: &AttemptResult| match claimant {
                Claimant::Receiver(_) => true,
                Claimant::Node(node) => {
                    *node == lease.node
                        && !plan.open.contains(&row.row_id)
                        && claims.get(&row.row_id) == Some(&row.attempts)
                        && claims.remove(&row.row_id).is_some()
                }
            };
            let mut standing: Vec<_> = plan.results.iter().rev().map(stands).collect();
            standing.reverse();
            let unsettled = plan.results.iter().zip(&standing).filter(|(_, stands)| **stands);
            let keep =
                unsettled.map(|(result, _)| result.row.row_id).chain(plan.open.iter().copied());
            tx.release_claims(lease.node, keep)?;
            tx.release_lanes_except(lease.node, &plan.leases_to_keep)?;
            let now = tx.database_time()?;
            tx.renew_lease(lease.node, now, plan.open.len(), None)?;
            Ok::<_, StoreError>((lease, tx.id_slot(lease.node)?, standing))
        })?;
        self.cache.start_again();
        self.use_id_slot(slot);
        Ok(Effects::Reconciled { lease, standing })
    }

    pub(super) fn leave(&self, lease: Lease, activity: &ActivityCounts) -> Result<Effects> {
        self.store.transact(Access::Shared, |tx| {
            tx.remove_node(lease.node)?;
            tx.add_activity(activity).map(|()| Effects::Left)
        })
    }
}
