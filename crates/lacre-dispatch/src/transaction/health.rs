//! What attempts say about their webhook: its health, its hold, and whether it must be disabled.

use std::collections::BTreeMap;

use lacre_core::{
    DisabledReason,
    rules::{self, Decision, Health},
};
use lacre_store::{IdRange, Job, Result, Step, WebhookId, WebhookJob};

use super::{Commit, settle::Settling};
use crate::{Destination, lifecycle, operator::Alert};

impl Commit<'_, '_> {
    /// Updates each webhook's health, attempt by attempt. Gives, for each webhook that must now be
    /// disabled, the attempt that tipped it.
    pub(super) fn judge_health<'s>(
        &mut self,
        settling: &'s [Settling],
        alerts: &mut Vec<Alert>,
    ) -> Result<Vec<(&'s Settling<'s>, Health, DisabledReason)>> {
        let attempts = || settling.iter().filter(|item| item.attempted().is_some());
        let webhooks: Vec<_> = attempts().map(|item| item.row.webhook).collect();
        if webhooks.is_empty() {
            return Ok(Vec::new());
        }
        let failed = attempts().filter(|item| item.decision != Decision::Delivered);
        let mut troubled: Vec<_> = self.tx.health(&webhooks)?.into_keys().collect();
        troubled.extend(failed.map(|item| item.row.webhook));
        if troubled.is_empty() {
            return Ok(Vec::new());
        }
        let active = self.tx.lock_active_webhooks(&troubled)?;
        let before = self.tx.health(&active)?;
        let mut after: BTreeMap<WebhookId, Health> = active
            .iter()
            .map(|row_id| (*row_id, before.get(row_id).copied().unwrap_or_default()))
            .collect();
        let (mut disablings, mut catch_ups) = (Vec::<(&Settling, _, _)>::new(), Vec::new());
        let mut recovered = Vec::new();
        for item in attempts() {
            let (webhook, snapshot) = (item.row.webhook, item.snapshot.as_deref());
            let (Some(health), Some(snapshot), Some(attempted)) =
                (after.get_mut(&webhook), snapshot, item.attempted())
            else {
                continue;
            };
            let (Some(contract), Some(endpoint)) = (&snapshot.contract, snapshot.endpoint(webhook))
            else {
                continue;
            };
            if disablings.iter().any(|(tipped, ..)| tipped.row.webhook == webhook) {
                continue;
            }
            let is_back = item.decision == Decision::Delivered && health.is_outage(self.now);
            if is_back && contract.delivery.catch_up {
                let job = WebhookJob::new(webhook, vec![Step::CatchUp], IdRange::ALL, self.now);
                catch_ups.push(Job::Webhook(job));
            }
            let status = attempted.outcome.status;
            match attempted.record.failure {
                Some(failure) => {
                    // A listener is a developer's terminal, and nobody would hear of the operator's own.
                    let is_watched =
                        endpoint.destination() == Destination::Pushed && !item.is_operators();
                    let policy = is_watched.then_some(&contract.notices);
                    *health = rules::note_failure(
                        (policy, webhook.0.cast_unsigned()),
                        *health,
                        (failure, status),
                        self.now,
                    );
                }
                None if health.is_reported => {
                    alerts.push(Alert::recovered(snapshot, &endpoint.webhook, *health));
                    recovered.push(webhook);
                }
                None => {}
            }
            let verdict;
            let decision = (item.decision, item.row.counted);
            (*health, verdict) =
                rules::assess(&contract.disabling, *health, status, decision, self.now);
            // Nobody would hear that the operator's own webhook was disabled.
            let verdict = verdict.filter(|_| !item.is_operators());
            disablings.extend(verdict.map(|reason| (item, *health, reason)));
        }
        if !recovered.is_empty() {
            self.tx.withdraw_warnings(&recovered)?;
        }
        for (webhook, health) in after {
            if health != before.get(&webhook).copied().unwrap_or_default() {
                self.tx.set_health(webhook, health)?;
            }
        }
        self.tx.push_jobs(&catch_ups)?;
        Ok(disablings)
    }

    /// Holds or releases each webhook, attempt by attempt.
    pub(super) fn judge_holds(&mut self, settling: &[Settling]) -> Result<()> {
        let mut changes = BTreeMap::new();
        for item @ Settling { row, result, snapshot, .. } in settling {
            let (Some(attempted), Some(snapshot)) = (item.attempted(), snapshot) else { continue };
            let (Some(endpoint), Some(contract)) =
                (snapshot.endpoint(row.webhook), &snapshot.contract)
            else {
                continue;
            };
            // What an earlier URL answered says nothing about this one.
            let webhook = &endpoint.webhook;
            if attempted.sent_to.as_ref().is_none_or(|to| to.webhook.url != webhook.url) {
                continue;
            }
            let before = changes.get(&row.webhook).map_or(webhook.hold, |(_, hold)| *hold);
            let times = (attempted.record.started_at, attempted.ended_at);
            let after = rules::hold_after(
                before,
                &contract.delivery,
                &attempted.outcome,
                times,
                result.is_outage,
            );
            if after != before {
                changes.insert(row.webhook, (webhook, after));
            }
        }
        changes.into_values().try_for_each(|(webhook, hold)| self.tx.set_hold(webhook, hold))
    }

    /// The notice commits with the change, so neither can exist without the other.
    pub(super) fn disable(
        &mut self,
        item: &Settling,
        health: Health,
        reason: DisabledReason,
    ) -> Result<Option<Alert>> {
        let webhook = self.tx.webhook(item.row.webhook)?.filter(|it| it.damage.is_empty());
        let snapshot = &item.snapshot;
        // A listener is a developer's terminal: its failures are plain to see there.
        let (Some(mut webhook @ lacre_store::Webhook { expires_at: None, .. }), Some(snapshot)) =
            (webhook, snapshot)
        else {
            return Ok(None);
        };
        lifecycle::disable(self.tx, &mut webhook, reason, self.now)?;
        let last_status = item.attempted().and_then(|attempted| attempted.outcome.status);
        let health = Health { last_status, ..health };
        self.queue_notice(&webhook, Some(reason), health)?;
        Ok(Some(Alert::disabled(snapshot, &webhook, reason, health)))
    }
}
