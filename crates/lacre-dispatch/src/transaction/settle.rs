//! Recording attempts, and carrying out what the contract decides about each.
//!
//! A result counts only while its claim stands, so each attempt is recorded at most once, whoever
//! made it. All that follows from it (the retry or the ending, the webhook's health and hold, a
//! disabling with its notice, the operator's alert) commits with it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use foldhash::HashMap;
use lacre_core::{
    DeadReason, RowId, Timestamp,
    rules::{self, Decision},
};
use lacre_store::{Attempt, Ending, QueueRow, Queued, Result, Route, StoreError, TenantId};

use super::{AttemptResult, Claimant, Commit};
use crate::{
    TenantSnapshot,
    courier::{Attempted, FaultScope, OwnFault},
    lifecycle::DISABLED,
    operator::Alert,
};

/// How long a delivery waits after a fault that is its alone. A replay by hand ends the wait.
const SET_ASIDE: Duration = Duration::from_mins(10);

/// A result whose claim still stood.
pub(super) struct Settling<'r> {
    pub result: &'r AttemptResult,
    pub row: QueueRow,
    pub snapshot: Option<Arc<TenantSnapshot>>,
    pub decision: Decision,
    replay_requested: bool,
}

impl Settling<'_> {
    pub fn attempted(&self) -> Option<&Attempted> {
        self.result.outcome.as_ref().ok()
    }

    pub fn is_operators(&self) -> bool {
        self.row.realm.tenant() == TenantId::OPERATOR
    }

    fn attempt(&self) -> Option<(&QueueRow, &Attempt, Route)> {
        let Attempted { record, sent_to, address, .. } = self.attempted()?;
        let url_version = sent_to.as_ref().map(|endpoint| endpoint.webhook.url_version);
        Some((
            &self.row,
            record,
            Route { url_version, address: *address, by_hand: self.result.row.by_hand },
        ))
    }

    fn not_before(&self) -> Option<Timestamp> {
        let (contract, attempted) = (self.snapshot.as_ref()?.contract.as_ref()?, self.attempted()?);
        rules::not_before(&contract.delivery, &attempted.outcome, attempted.ended_at)
    }
}

impl Commit<'_, '_> {
    /// Gives what the operator should hear.
    pub(super) fn settle(&mut self, results: &[AttemptResult]) -> Result<Vec<Alert>> {
        let settling = self.decide(results)?;
        let (mut queued, mut finished, mut died) = (Vec::new(), Vec::new(), Vec::new());
        for item @ Settling { row, .. } in &settling {
            let endpoint =
                item.snapshot.as_ref().and_then(|snapshot| snapshot.endpoint(row.webhook));
            let webhook = endpoint.map(|endpoint| &endpoint.webhook);
            let active = webhook.filter(|webhook| webhook.disabled.is_none());
            match (item.decision, active) {
                (Decision::Retry(due), Some(_)) if item.replay_requested => {
                    let scheduled_at = row.scheduled_at.or(item.attempted().map(|_| due));
                    queued.push(Queued::waiting(
                        QueueRow { scheduled_at, by_hand: true, ..*row },
                        self.now,
                    ));
                }
                (_, Some(webhook)) if item.replay_requested => {
                    let secret = webhook.credentials.keyring.current().generation;
                    let counted = row.counted || item.decision != Decision::Delivered;
                    queued.push(Queued::waiting(
                        QueueRow { counted, ..row.restarted(secret) },
                        self.now,
                    ));
                }
                (Decision::Retry(due), Some(_)) => queued
                    .push(Queued { not_before: item.not_before(), ..Queued::waiting(*row, due) }),
                (Decision::Delivered, _) => finished.push((*row, Ending::Delivered)),
                _ if webhook.is_none() => finished.push((*row, Ending::Cancelled)),
                (Decision::Retry(_), None) => finished.push((*row, DISABLED)),
                (Decision::Dead(reason), _) => {
                    finished.push((*row, Ending::Dead(reason)));
                    died.push((item, reason));
                }
            }
        }
        let mut alerts = Vec::new();
        let disablings = self.judge_health(&settling, &mut alerts)?;
        self.judge_holds(&settling)?;
        let attempts = settling.iter().filter_map(Settling::attempt);
        self.tx.insert_attempts(&attempts.collect::<Vec<_>>())?;
        self.tx.enqueue(&queued)?;
        self.tx.finish(&finished, self.now)?;
        self.note_own_faults(&settling)?;
        alerts.extend(self.dead_letter_alerts(died)?);
        for (item, health, reason) in disablings {
            alerts.extend(self.disable(item, health, reason)?);
        }
        let deaths = finished.iter().filter_map(|(_, ending)| match ending {
            Ending::Dead(reason) => Some(*reason),
            _ => None,
        });
        self.effects.deaths.extend(deaths);
        self.effects.moved += settling.len();
        Ok(alerts)
    }

    /// Takes the results' deliveries off the queue. A result is dropped if its claim has gone: the
    /// delivery was erased, or taken over by another node whose result is the newer one.
    fn decide<'r>(&mut self, results: &'r [AttemptResult]) -> Result<Vec<Settling<'r>>> {
        let results =
            results.iter().filter(|it| !self.tenants.busy.contains(&it.row.realm.tenant()));
        let (results, node): (Vec<_>, _) = (results.collect(), self.lease.node);
        let own = results.iter().filter(|result| result.claimant == Claimant::Node(node));
        let own: Vec<_> = own.map(|result| result.row.row_id).collect();
        let claims = if own.is_empty() { Vec::new() } else { self.tx.take_claimed(node, own)? };
        let mut claims: HashMap<RowId, bool> = claims.into_iter().collect();
        let mut settling = Vec::with_capacity(results.len());
        for result in results {
            let claim = match result.claimant {
                Claimant::Receiver(_) => self.tx.take_pulled(&result.row)?.then_some(false),
                Claimant::Node(claimant) if claimant == node => claims.remove(&result.row.row_id),
                Claimant::Node(_) => None,
            };
            let Some(replay_requested) = claim else {
                continue;
            };
            let (mut row, snapshot) =
                (result.row, self.tenants.get(result.row.realm.tenant()).cloned());
            // After any wider fault it is the lane or the node that waits.
            let mut decision = Decision::Retry(match result.outcome {
                Err(OwnFault { scope: FaultScope::Delivery, .. }) => self.now + SET_ASIDE,
                _ => self.now,
            });
            if let Ok(Attempted { outcome, ended_at, .. }) = &result.outcome {
                (row.attempts, row.by_hand) = (row.attempts + 1, false);
                let scheduled_at = row.scheduled_at.take();
                row.scheduled_attempts += u32::from(scheduled_at.is_none());
                if let Some(contract) =
                    snapshot.as_ref().and_then(|snapshot| snapshot.contract.as_ref())
                {
                    let (policy, made) = (&contract.delivery, row.scheduled_attempts);
                    let jitter = (self.random)() as f64 / u64::MAX as f64;
                    decision = match scheduled_at {
                        Some(at) => rules::decide_extra(policy, at, outcome, *ended_at),
                        None => rules::decide(policy, made, outcome, *ended_at, jitter),
                    };
                }
            }
            settling.push(Settling { result, row, snapshot, decision, replay_requested });
        }
        Ok(settling)
    }

    /// Shows each cause on its deliveries, and sets aside the webhooks that no node could send to.
    fn note_own_faults(&mut self, settling: &[Settling]) -> Result<()> {
        let (mut by_cause, mut set_aside) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        for Settling { result, row, snapshot, .. } in settling {
            let Err(OwnFault { scope, cause }) = &result.outcome else { continue };
            by_cause.entry(cause.as_str()).or_default().push(row.row_id);
            if let (FaultScope::Webhook, Some(snapshot)) = (scope, snapshot) {
                set_aside.insert(row.webhook, (snapshot, cause));
            }
        }
        for (cause, row_ids) in by_cause {
            let deliveries = row_ids.len();
            tracing::warn!(
                cause,
                deliveries,
                "cannot send; the delivery waits, at no cost in attempts"
            );
            self.tx.note_own_fault(&row_ids, cause)?;
        }
        for (webhook, (snapshot, cause)) in set_aside {
            if let Some(endpoint) = snapshot.endpoint(webhook) {
                self.set_aside(snapshot, endpoint, cause.clone());
            }
        }
        Ok(())
    }

    /// The operator's own dead letters raise none, or a failing operator's webhook would loop.
    fn dead_letter_alerts(&mut self, mut died: Vec<(&Settling, DeadReason)>) -> Result<Vec<Alert>> {
        died.retain(|(item, _)| self.executor.settings.alert_operator && !item.is_operators());
        if died.is_empty() {
            return Ok(Vec::new());
        }
        let mut describe = || {
            let events =
                self.tx.events_without_data(died.iter().map(|(item, _)| item.row.event()))?;
            let events = HashMap::from_iter(events.iter().map(|event| (event.row_id, event)));
            let mut alerts = Vec::new();
            for (item, reason) in &died {
                if let (Some(snapshot), Some(last), Some(event)) =
                    (&item.snapshot, item.attempted(), events.get(&item.row.event()))
                {
                    let format = self.executor.cache.body_format(self.tx, event.body_format)?;
                    let delivery = (*event, &*format, &item.row);
                    alerts.push(Alert::dead_letter(snapshot, delivery, *reason, &last.record));
                }
            }
            Ok(alerts)
        };
        match describe() {
            // Failing instead would keep every other result from being settled.
            Err(error @ StoreError::Corrupt(_)) => {
                tracing::error!(%error, "cannot describe some dead letters to the operator");
                Ok(Vec::new())
            }
            alerts => alerts,
        }
    }
}
