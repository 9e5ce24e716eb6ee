//! Reporting the webhooks that have only failed for too long.
//!
//! A failed attempt stores when its webhook's warning is due, and a success removes that. Each node
//! that sends looks for due warnings as it renews its lease. The operator's alert and the tenant's
//! notice commit with the mark that they were raised, so each is raised once over all nodes.
//!
//! While most tenants fail at once the fault is probably the platform's, and telling each of them to
//! mend its endpoint would mislead. The operator is then told, and the warnings are late.

use std::time::Duration;

use lacre_core::{
    DisabledReason, Timestamp,
    rules::{self, Health, LONGEST_WARNING_HOLD},
};
use lacre_store::{Access, DueWarning, Lease, Notice, Result, Tx, Webhook};

use super::{BatchEffects, Commit, Executor, Random, tenants::Tenants};
use crate::{WEBHOOK_PERIOD, operator::Alert};

const WARNINGS_PER_COMMIT: usize = 250;
/// Whether there is an outage is judged this often, which reads a row for each failing webhook.
const JUDGE_EVERY: Duration = Duration::from_secs(10);
/// Unless a warning is due, a shorter run of failures is no sign of an outage.
const LASTING: Duration = Duration::from_mins(1);
/// A success counts as recent within this time, or the rest of its hour.
const RECENT: Duration = Duration::from_mins(15);
/// A paused tenant's webhook has no chance to succeed, so its warning is put off by this each time.
const WHILE_PAUSED: Duration = Duration::from_mins(1);

enum Judgement {
    Unchanged,
    Outage { failing: u64, succeeding: u64 },
    OutageIsOver,
}

/// What is due, and whether there is an outage. It only reads, since it may read much.
fn look(
    tx: &mut Tx,
    is_time_to_judge: bool,
    now: Timestamp,
) -> Result<(Vec<DueWarning>, Judgement)> {
    let (due, outage) = (tx.due_warnings(now, WARNINGS_PER_COMMIT)?, tx.outage()?);
    let judgement = match outage {
        None if due.is_empty() && !is_time_to_judge => return Ok((due, Judgement::Unchanged)),
        Some(_) if !is_time_to_judge => Judgement::Unchanged,
        _ => {
            let failing =
                tx.count_tenants_newly_failing(if due.is_empty() { now - LASTING } else { now })?;
            let succeeding = match rules::is_platform_outage(failing, 0) {
                true => {
                    tx.count_tenants_succeeding((now - RECENT).floor(WEBHOOK_PERIOD), failing)?
                }
                false => 0,
            };
            match (rules::is_platform_outage(failing, succeeding), outage) {
                (true, None) => Judgement::Outage { failing, succeeding },
                (true, Some(_)) => Judgement::Unchanged,
                (false, Some(_)) => return Ok((Vec::new(), Judgement::OutageIsOver)),
                (false, None) => return Ok((due, Judgement::Unchanged)),
            }
        }
    };
    Ok((tx.due_warnings(now - LONGEST_WARNING_HOLD, WARNINGS_PER_COMMIT)?, judgement))
}

impl Executor {
    /// Gives how much it has raised.
    pub(super) fn warn(&self, lease: Lease, now: Timestamp, random: Random) -> Result<usize> {
        let last = *self.outage_judged_at.lock();
        let is_time_to_judge = !(last..last + JUDGE_EVERY).contains(&now);
        let (due, judgement) =
            self.store.transact(Access::Read, |tx| look(tx, is_time_to_judge, now))?;
        if is_time_to_judge || matches!(judgement, Judgement::Outage { .. }) {
            *self.outage_judged_at.lock() = now;
        }
        if due.is_empty() && matches!(judgement, Judgement::Unchanged) {
            return Ok(0);
        }
        self.store.transact(Access::Shared, |tx| {
            let touched: Vec<_> = due.iter().map(|it| it.realm.tenant()).collect();
            let tenants = Tenants::read(tx, &self.cache, lease, &touched)?;
            let effects = BatchEffects::new(tenants.platform);
            let mut commit = Commit { tx, executor: self, lease, now, random, tenants, effects };
            let mut alerts = commit.warn(&due)?;
            match judgement {
                Judgement::Outage { failing, succeeding } if commit.tx.note_outage(now)? => {
                    tracing::error!(
                        failing,
                        succeeding,
                        "most tenants' webhooks are failing: their warnings are held"
                    );
                    alerts.push(Alert::outage(failing, succeeding));
                }
                Judgement::OutageIsOver => {
                    commit.tx.end_outage(LONGEST_WARNING_HOLD)?;
                    commit.effects.moved += 1;
                }
                _ => {}
            }
            commit.accept(&[], &alerts)?;
            Ok(commit.effects.moved + alerts.len())
        })
    }
}

impl Commit<'_, '_> {
    fn warn(&mut self, due: &[DueWarning]) -> Result<Vec<Alert>> {
        let due = due.iter().filter(|it| !self.tenants.busy.contains(&it.realm.tenant()));
        let due: Vec<_> = due.collect();
        let active =
            self.tx.lock_active_webhooks(&Vec::from_iter(due.iter().map(|it| it.webhook)))?;
        let (health, mut alerts) = (self.tx.health(&active)?, Vec::new());
        for &DueWarning { webhook, realm, warned_at } in due {
            let snapshot =
                self.tenants.get(realm.tenant()).filter(|_| active.contains(&webhook)).cloned();
            let Some((snapshot, endpoint)) =
                snapshot.as_ref().and_then(|it| Some((it, it.endpoint(webhook)?)))
            else {
                self.tx.withdraw_warnings(&[webhook])?;
                continue;
            };
            // It may have succeeded, or another node may have reported it, since it was found.
            let is_due = |health: &&Health| health.warn_at.is_some_and(|at| at <= self.now);
            let Some(&health) = health.get(&webhook).filter(is_due) else { continue };
            if snapshot.tenant.paused {
                let warn_at = Some(self.now + WHILE_PAUSED);
                self.tx.set_health(webhook, Health { warn_at, ..health })?;
                continue;
            }
            let (health, warning) = rules::warn(health, warned_at, self.now);
            self.tx.set_health(webhook, health)?;
            if warning.to_tenant {
                self.queue_notice(&endpoint.webhook, None, health)?;
            }
            alerts.extend(
                warning.to_operator.then(|| Alert::failing(snapshot, &endpoint.webhook, health)),
            );
            self.effects.moved += 1;
        }
        Ok(alerts)
    }

    /// An email that says why the webhook was disabled or, without a reason, that it is failing.
    pub(super) fn queue_notice(
        &mut self,
        webhook: &Webhook,
        reason: Option<DisabledReason>,
        health: Health,
    ) -> Result<()> {
        let notice = Notice {
            row_id: self.tx.next_serial()?,
            webhook: webhook.row_id,
            realm: webhook.realm,
            reason,
            last_status: health.last_status,
            consecutive_failures: health.consecutive_failures,
            created_at: self.now,
            due: self.now,
            tries: 0,
            error: None,
        };
        self.tx.insert_notice(&notice)
    }
}
