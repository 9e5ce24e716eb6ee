//! What must hold, by the numbers of `docs/architecture.md`. The bounds on what is in flight (8) are
//! the scheduler's own to check, and the timeouts (9) are checked as the store is compiled.

use std::collections::BTreeSet;

use lacre_core::{RowId, rules};
use lacre_dispatch::{
    Accepted,
    courier::ClaimedDelivery,
    transaction::{BatchEffects, Claimant, Transaction, Work},
};
use lacre_store::{Lease, NodeId, TenantId, WebhookId};

use super::{
    ledger::Submitted,
    receivers::{Kind, kind_of},
    world::World,
};

const BROKEN_TABLES: [(&str, &str); 8] = [
    (
        "12: a warning that waits is untrue, or a second one",
        "SELECT 1 FROM notices WHERE reason = 'failing' GROUP BY webhook HAVING count(*) > 1
         OR webhook NOT IN (SELECT webhook FROM failing JOIN webhooks ON key = webhook
             WHERE since IS NOT NULL AND reported = 1 AND disabled_at IS NULL)",
    ),
    (
        "1: an added delivery is in neither table",
        "SELECT 1 FROM added_deliveries WHERE webhook IN (SELECT key FROM webhooks)
         AND delivery NOT IN (SELECT key FROM queue UNION ALL SELECT key FROM history)",
    ),
    (
        "11: a webhook has two deliveries of one event",
        "SELECT 1 FROM (SELECT key - position event, webhook FROM queue UNION ALL
         SELECT key - position, webhook FROM history) GROUP BY event, webhook HAVING count(*) > 1",
    ),
    ("1: a delivery is in both tables", "SELECT 1 FROM queue JOIN history USING (key)"),
    (
        "1: a delivery is in neither table",
        "SELECT 1 FROM events e WHERE realm / 2 IN (SELECT key FROM tenants) AND fanout <>
         (SELECT count(*) FROM queue WHERE key > e.key AND key <= e.key + e.fanout) +
         (SELECT count(*) FROM history WHERE key > e.key AND key <= e.key + e.fanout)",
    ),
    (
        "2: a lane is due later than a delivery of it",
        "SELECT 1 FROM queue q WHERE node = 0 AND realm / 2 IN (SELECT key FROM tenants) AND NOT EXISTS
         (SELECT 1 FROM lanes l WHERE l.webhook = q.webhook AND (parked = 1 OR l.next_look <= q.due))",
    ),
    (
        "3: a claim has no lease",
        "SELECT 1 FROM queue WHERE node <> 0 AND node NOT IN (SELECT key FROM nodes)",
    ),
    (
        "7: the totals differ from the rows",
        "SELECT 1 WHERE (SELECT sum(waiting), sum(dead) FROM totals) <> (SELECT
         (SELECT count(*) FROM queue WHERE node = 0), (SELECT count(*) FROM history WHERE status = 2))",
    ),
];

impl World {
    fn count(&self, sql: &str, params: &[i64]) -> i64 {
        self.sql(&format!("SELECT count(*) FROM {sql}"), params)[0][0]
    }

    pub fn holds(&self, lease: Lease) -> bool {
        self.count("nodes WHERE key = $1 AND epoch = $2", &[lease.node.0, lease.epoch]) > 0
    }

    pub fn check_tables(&mut self) {
        let writes = self.sql("SELECT total_changes()", &[])[0][0];
        if std::mem::replace(&mut self.writes_checked, writes) == writes {
            return;
        }
        self.transact(|tx| {
            for (broken, sql) in BROKEN_TABLES {
                assert!(tx.raw_statement(sql, &[])?.is_empty(), "invariant {broken}");
            }
            Ok(())
        });
    }

    pub fn check_claims(&self, process: usize) {
        let Some((node, believed)) = self.nodes[process].scheduler.claims() else { return };
        let rows = self.sql("SELECT key FROM queue WHERE node = $1", &[node.0]);
        let stored = BTreeSet::from_iter(rows.iter().map(|row| RowId(row[0])));
        assert!(stored.is_subset(&believed), "invariant 3: {stored:?} are not all in {believed:?}");
        // Only a takeover, an erasure or a deletion takes a claim from its node.
        for lost in believed.difference(&stored) {
            let is_pending = self.count("queue WHERE key = $1", &[lost.0]) > 0;
            let has_lease = self.count("nodes WHERE key = $1", &[node.0]) > 0;
            assert!(
                !(is_pending && has_lease),
                "invariant 3: {lost:?} is not claimed in the store"
            );
        }
    }

    pub fn check_commit(
        &mut self,
        transaction: &Transaction,
        effects: &BatchEffects,
        held_lease: bool,
        busy: Option<TenantId>,
    ) {
        assert!(held_lease, "invariant 3: a commit went through without its lease");
        self.check_tables();
        let Work::Batch(batch) = &transaction.work else { unreachable!() };
        let node = transaction.lease.node;
        for delivery in effects.started.iter().chain(effects.pulled.iter().flatten()) {
            let (row, snapshot) = (delivery.row, &delivery.snapshot);
            assert_ne!(Some(snapshot.tenant.row_id), busy, "a tenant was used while it was locked");
            let (webhook, tenant, platform) = self.transact(|tx| {
                Ok((
                    tx.webhook(row.webhook)?,
                    tx.tenant(snapshot.tenant.row_id)?,
                    tx.platform_state()?,
                ))
            });
            let hold = webhook.as_ref().and_then(|webhook| webhook.hold);
            // Unless this very commit held it.
            let is_waiting =
                batch.results.is_empty() && hold.is_some_and(|it| it.is_waiting(transaction.now));
            assert!(
                !is_waiting,
                "invariant 6: {row:?} was claimed while its receiver had asked for a pause"
            );
            assert!(
                hold.is_none() || kind_of(row.webhook) != Kind::Choosy,
                "failures of single events held {row:?}"
            );
            let is_current = webhook.is_some_and(|it| {
                it.url == delivery.endpoint.webhook.url
                // Unless this very commit disabled it.
                && (it.disabled.is_none() || !batch.results.is_empty())
            }) && tenant.is_some_and(|tenant| !tenant.paused)
                && !platform.paused;
            assert!(is_current, "invariant 6: {row:?} was claimed on an old snapshot");
            assert!(!self.ledger.erased.contains(&row.event()), "an erased event was claimed");
        }
        for ClaimedDelivery { row, .. } in &effects.started {
            let is_claimed =
                self.count("queue WHERE key = $1 AND node = $2", &[row.row_id.0, node.0]);
            assert_eq!(is_claimed, 1, "invariant 4: {row:?} was claimed, and is not");
            let was_settled = batch.results.iter().any(|result| {
                result.row.row_id == row.row_id && result.claimant == Claimant::Node(node)
            });
            assert!(!was_settled, "invariant 4: {row:?} was settled and claimed in one commit");
            self.ledger.committed.push((node, row.row_id));
        }
    }

    pub fn check_send(&mut self, process: usize, node: NodeId, delivery: &ClaimedDelivery) {
        let (row, webhook) = (delivery.row, &delivery.endpoint.webhook);
        let claim = self.ledger.committed.iter().position(|claim| *claim == (node, row.row_id));
        self.ledger
            .committed
            .remove(claim.expect("invariant 5: a request started before its commit"));
        let original = self.ledger.webhooks.get(&row.webhook);
        let is_wanted = original.is_none_or(|it| {
            rules::subscribes(&it.events, &delivery.event.event_type)
                && it.tags.iter().all(|tag| delivery.event.tags.contains(tag))
        });
        assert!(is_wanted, "a webhook was sent an event that it does not subscribe to");
        assert!(webhook.expires_at.is_none(), "a webhook that pulls was called");
        self.ledger.open.push((process, node, row));
        if let Some(most) = webhook.max_concurrency {
            // The requests of a node that has lost its lease are beyond anyone's control.
            let open = self.ledger.open.iter().filter(|(_, claimant, open)| {
                open.webhook == row.webhook && self.count("nodes WHERE key = $1", &[claimant.0]) > 0
            });
            assert!(open.count() <= most as usize, "{:?} has too many requests open", row.webhook);
        }
    }

    pub fn check_acceptance(&mut self, submitted: &[Submitted], accepted: &[Accepted]) {
        assert_eq!(submitted.len(), accepted.len());
        for (Submitted { tenant, key, .. }, Accepted { event, .. }) in
            submitted.iter().zip(accepted)
        {
            let is_stored = self.count("events WHERE key = $1", &[event.row_id.0]) > 0;
            let is_purged = self.ledger.deleted.contains(tenant);
            assert!(
                is_stored || is_purged,
                "invariant 5: a publisher was answered before the commit"
            );
            let skew = event.row_id.created_at().since(self.true_time());
            assert!(skew.as_secs() < 10, "an event is dated {skew:?} ahead");
            self.ledger
                .promised
                .extend(event.delivery_row_ids().map(|delivery| (delivery, *tenant)));
            if let Some(key) = key {
                let first = self.ledger.first_answers.entry((*tenant, key.clone()));
                assert_eq!(*first.or_insert(event.id()), event.id(), "one key got two answers");
            }
        }
    }

    /// Invariant 10 holds once this is so.
    pub fn is_at_rest(&self) -> bool {
        let has_calls = (0..self.nodes.len()).any(|process| self.ledger.has_calls_to(process));
        !has_calls
            && self.sql("SELECT 1 FROM queue UNION ALL SELECT 1 FROM jobs LIMIT 1", &[]).is_empty()
    }

    pub fn check_end(&mut self) {
        self.check_tables();
        let ledger = &self.ledger;
        for (delivery, tenant) in &ledger.promised {
            let is_kept = self.count("history WHERE key = $1", &[delivery.0]) > 0;
            assert_eq!(is_kept, !ledger.deleted.contains(tenant), "{delivery:?} of {tenant:?}");
        }
        for tenant in &ledger.deleted {
            assert_eq!(
                self.count("events WHERE realm / 2 = $1", &[tenant.0]),
                0,
                "a purge left events"
            );
        }
        let history = "SELECT key, key - position, webhook, status, attempts,
            (SELECT count(*) FROM attempts WHERE delivery = key),
            (SELECT type = 'a.made' FROM events WHERE key = history.key - position),
            (SELECT tags IS NOT NULL FROM events WHERE key = history.key - position) FROM history";
        for row in self.sql(history, &[]) {
            let [row_id, event, webhook, status, attempts, recorded, is_first_type, has_tag] =
                row[..]
            else {
                unreachable!()
            };
            let (row_id, webhook) = (RowId(row_id), WebhookId(webhook));
            let (requests, taken) = ledger.received.get(&row_id).copied().unwrap_or_default();
            assert_eq!(attempts, recorded, "{row_id:?} lacks the record of an attempt");
            assert!(
                attempts <= requests,
                "{row_id:?} was charged for an attempt that was not made"
            );
            assert!(status != 1 || taken > 0, "{row_id:?} counts as delivered, and was not");
            let Some(original) = ledger.webhooks.get(&webhook) else { continue };
            // Erasure removes an event's tags.
            let is_erased = ledger.erased.contains(&RowId(event));
            let is_unwanted = !original.events.is_empty() && is_first_type == 0
                || !original.tags.is_empty() && has_tag == 0 && !is_erased;
            assert!(
                !is_unwanted || status == 3 && ledger.ever_damaged.contains(&webhook),
                "{row_id:?} is unwanted"
            );
            assert!(
                status != 3 || is_unwanted || is_erased,
                "{row_id:?} was cancelled for no reason"
            );
            if self.fault_rate == 0 && original.expires_at.is_none() && !is_erased {
                assert_eq!(attempts, requests, "{row_id:?} was sent again without a fault");
            }
        }
        let stored = self.sql("SELECT occurred_at FROM events", &[]);
        let stored = BTreeSet::from_iter(stored.into_iter().map(|row| row[0]));
        assert!(stored.is_disjoint(&ledger.refused), "a refused event was stored");
        for batch in &ledger.batches {
            let new =
                batch.iter().filter(|it| it.key.is_none() && !ledger.deleted.contains(&it.tenant));
            let presence = BTreeSet::from_iter(new.map(|event| stored.contains(&event.marker)));
            assert!(presence.len() < 2, "only a part of {batch:?} was stored");
        }
    }
}
