//! What the platform and its customers do: publish, pull, and change things.

use std::{sync::Arc, time::Duration};

use lacre_core::{DisabledReason, Environment, Locale, RowId, Timestamp};
use lacre_dispatch::{
    Idempotency, Publication, Refusal, advance_job, lifecycle,
    scheduler::{CallId, Input, Reply},
    transaction::{Publish, Pull},
};
use lacre_store::{
    Credentials, Damage, EventFilter, IdRange, Job, Step, StoreError, Tenant, TenantId, Tx,
    Webhook, WebhookId, WebhookJob,
};

use super::{
    ledger::{Call, Submitted},
    world::{CONTRACTS, World},
};

pub const TYPES: [&str; 2] = ["a.made", "b.made"];
const TAG: &str = "folder";

impl World {
    pub fn set_up(&mut self) {
        for _ in 0..=self.dice.below(3) {
            self.create_tenant();
        }
    }

    fn create_tenant(&mut self) {
        let row_id = TenantId(self.transact(|tx| tx.next_serial()));
        let tenant = Tenant {
            row_id,
            id: format!("tenant-{}", row_id.0),
            name: String::new(),
            contract: "brisk".into(),
            notify_email: None,
            locale: Locale::En,
            paused: false,
            created_at: self.true_time(),
        };
        self.transact(|tx| tx.save_tenant(&tenant));
        self.tenants.push(tenant.id);
        for _ in 0..=self.dice.below(2) {
            self.create_webhook(row_id);
        }
    }

    fn create_webhook(&mut self, tenant: TenantId) {
        let row_id = WebhookId(self.transact(|tx| tx.next_serial()));
        let secret = CONTRACTS.get("brisk").unwrap().new_secret([7; 32]);
        let webhook = Webhook {
            row_id,
            id: format!("wh_{}", row_id.0),
            realm: tenant.realm(Environment::Live),
            url: "https://receiver.test/".into(),
            events: if self.dice.percent(40) { vec![TYPES[0].into()] } else { Vec::new() },
            url_version: 1,
            tags: if self.dice.percent(20) { vec![TAG.into()] } else { Vec::new() },
            description: String::new(),
            credentials: Credentials::new(secret),
            max_concurrency: self.dice.pick(&[None, None, None, Some(1), Some(2)]),
            rate_limit: self.dice.pick(&[None, None, None, None, Some(20)]),
            disabled: None,
            expires_at: self.dice.percent(15).then_some(Timestamp::MAX),
            created_at: self.true_time(),
            hold: None,
            damage: Damage::default(),
        };
        self.transact(|tx| tx.save_webhook(&webhook));
        self.note(format!("{row_id:?} of {tenant:?} is created: {:?}", webhook.max_concurrency));
        self.ledger.webhooks.insert(row_id, webhook);
    }

    pub fn some_webhook(&mut self) -> Option<Webhook> {
        let index = self.dice.below(self.ledger.webhooks.len().max(1));
        let row_id = *self.ledger.webhooks.keys().nth(index)?;
        self.transact(|tx| tx.webhook(row_id))
    }

    pub fn use_api(&mut self) {
        match self.dice.below(10) {
            0..6 => self.publish(),
            6 => self.pull_all(),
            _ => self.change_something(),
        }
    }

    fn publish(&mut self) {
        let Some(process) = self.some_process() else { return };
        let (mut events, mut submitted) = (Vec::new(), Vec::new());
        let is_large = self.dice.percent(2);
        // A burst fills a window, and shows a receiver to be down.
        let burst = self.dice.percent(2).then(|| self.dice.below(self.tenants.len()));
        for _ in 0..if burst.is_some() { 40 } else { self.dice.pick(&[1, 1, 1, 2, 4]) } {
            let id = &self.tenants[burst.unwrap_or_else(|| self.dice.below(self.tenants.len()))];
            let cache = &self.nodes[process].cache;
            let snapshot =
                cache.cached(id).or_else(|| self.transact(|tx| cache.load_by_id(tx, id)));
            let Some(snapshot) = snapshot else { return };
            let key = self.dice.percent(30).then(|| format!("key-{}", self.dice.below(4)));
            let event_type = if key.is_some() { TYPES[0] } else { self.dice.pick(&TYPES) };
            let marker = self.ledger.next_marker();
            let padding = " ".repeat(if is_large && events.is_empty() { 600_000 } else { 0 });
            submitted.push(Submitted { tenant: snapshot.tenant.row_id, marker, key: key.clone() });
            events.push(Publication {
                format: snapshot.contract.as_ref().unwrap().body.clone(),
                snapshot,
                environment: Environment::Live,
                event_type: event_type.into(),
                data: Arc::from(format!("{{{padding}}}")),
                // It tells this event from all others, also if its publisher gets no answer.
                occurred_at: Some(Timestamp::from_millis(marker)),
                subject: Some(format!("subject-{}", marker % 3)),
                tags: if marker % 4 == 0 { Vec::new() } else { vec![TAG.into()] },
                idempotency: key.map(|key| Idempotency { key, request_digest: "same".into() }),
                only_for: None,
            });
        }
        self.note(format!("process {process} is given {submitted:?}"));
        self.ledger.batches.push(submitted.clone());
        let call = self.ledger.call(process, Call::Publish(submitted));
        self.drive(process, Some(Input::Publish(call, Publish::new(events, None))));
    }

    fn pull_all(&mut self) {
        let pulled = self.ledger.webhooks.values().filter(|webhook| webhook.expires_at.is_some());
        let pulls = pulled.map(|it| Pull { webhook: it.row_id, realm: it.realm, most: 20 });
        for pull in pulls.collect::<Vec<_>>() {
            if let Some(process) = self.some_process() {
                let call = self.ledger.call(process, Call::Other);
                self.drive(process, Some(Input::Pull(call, pull)));
            }
        }
    }

    pub fn take_reply(&mut self, call: CallId, reply: Result<Reply, Refusal>) {
        self.note(format!("{call:?} is answered: {:?}", reply.as_ref().err()));
        match (self.ledger.answer(call), reply) {
            (Call::Publish(submitted), Ok(Reply::Published(accepted))) => {
                self.check_acceptance(&submitted, &accepted);
            }
            (Call::Publish(submitted), Err(refusal)) if refusal != Refusal::Unavailable => {
                self.ledger.refused.extend(submitted.iter().map(|event| event.marker));
            }
            (_, Ok(Reply::Pulled(deliveries))) => {
                for delivery in deliveries {
                    let attempted = self.receive(&delivery);
                    // A receiver may report twice, to any node, or never.
                    for _ in 0..if self.is_calm { 1 } else { self.dice.pick(&[0, 1, 1, 1, 2]) } {
                        self.ledger.reports.push((delivery.row, attempted.clone()));
                    }
                }
            }
            _ => {}
        }
    }

    fn report_all(&mut self) {
        for (row, attempted) in std::mem::take(&mut self.ledger.reports) {
            if let Some(process) = self.some_process() {
                let call = self.ledger.call(process, Call::Other);
                self.drive(process, Some(Input::Report(call, row, attempted)));
            }
        }
    }

    fn change_something(&mut self) {
        let Some(mut webhook) = self.some_webhook() else { return self.create_tenant() };
        let (now, row_id, tenant) = (self.true_time(), webhook.row_id, webhook.realm.tenant());
        let change = if webhook.damage.is_empty() { self.dice.below(12) } else { 0 };
        self.note(format!("change {change} to {row_id:?}"));
        match change {
            0 if self.dice.percent(30) => {
                self.transact(|tx| lifecycle::delete(tx, &webhook, now));
                self.ledger.webhooks.remove(&row_id);
            }
            0 => {}
            1 => self.create_webhook(tenant),
            2 | 3 => {
                webhook.url = format!("https://receiver.test/{}", self.dice.bits());
                self.transact(|tx| tx.save_webhook(&webhook));
            }
            4 => self
                .transact(|tx| lifecycle::disable(tx, &mut webhook, DisabledReason::Manual, now)),
            5 | 6 => self.enable_and_replay(webhook),
            7 => {
                let paused = self.dice.percent(60);
                self.transact(|tx| set_paused(tx, tenant, paused));
            }
            8 => {
                let paused = self.dice.percent(40);
                self.transact(|tx| tx.set_platform_paused(paused));
            }
            9 => self.replay_by_hand(&webhook),
            10 => self.erase_an_event(&webhook),
            _ if self.dice.percent(30) => self.delete_tenant(tenant),
            _ => {}
        }
        self.check_tables();
    }

    fn some_delivery(&mut self, webhook: &Webhook) -> Option<(RowId, RowId)> {
        let rows = self.sql(
            "SELECT key, key - position FROM queue WHERE webhook = $1 UNION ALL
             SELECT key, key - position FROM history WHERE webhook = $1 AND status <> 3 ORDER BY 1",
            &[webhook.row_id.0],
        );
        rows.get(self.dice.below(rows.len().max(1))).map(|row| (RowId(row[0]), RowId(row[1])))
    }

    fn enable_and_replay(&mut self, mut webhook: Webhook) {
        const STEPS: [&[Step]; 5] = [
            &[Step::Missed, Step::Dead],
            &[Step::Delivered, Step::Dead, Step::Pending, Step::Missing],
            &[Step::Missing],
            &[Step::CatchUp],
            &[Step::Dead, Step::Pending, Step::Undo],
        ];
        let job = WebhookJob::new(
            webhook.row_id,
            self.dice.pick(&STEPS).into(),
            IdRange::ALL,
            self.true_time(),
        );
        self.transact(|tx| {
            lifecycle::enable(tx, &mut webhook)?;
            let record = Some(tx.next_serial()?);
            tx.push_job(&Job::Webhook(WebhookJob { record, ..job }))
        });
    }

    fn replay_by_hand(&mut self, webhook: &Webhook) {
        let Some((delivery, event)) = self.some_delivery(webhook) else { return };
        if webhook.disabled.is_none() && !self.ledger.erased.contains(&event) {
            let now = self.true_time();
            self.transact(|tx| lifecycle::retry_now(tx, webhook, delivery, now));
        }
    }

    fn erase_an_event(&mut self, webhook: &Webhook) {
        let Some((_, event)) = self.some_delivery(webhook) else { return };
        let now = self.true_time();
        self.ledger.erased.insert(event);
        self.transact(|tx| {
            let events = tx.events_without_data([event])?;
            for erased in events.iter().filter(|it| it.subject.is_some()) {
                let filter = EventFilter {
                    subject: erased.subject.clone(),
                    ..EventFilter::all(erased.realm)
                };
                let found = tx.events(&filter, 100_000)?;
                assert!(found.iter().any(|(it, _)| it.row_id == event), "a subject lacks an event");
            }
            tx.erase_events(&events, now)
        });
    }

    fn delete_tenant(&mut self, row_id: TenantId) {
        let now = self.true_time();
        self.transact(|tx| {
            let tenant = tx.tenant(row_id)?.unwrap();
            tx.delete_tenant(&tenant)?;
            advance_job(tx, Job::Purge(row_id), now)
        });
        self.ledger.deleted.insert(row_id);
        self.ledger.webhooks.retain(|_, webhook| webhook.realm.tenant() != row_id);
    }

    /// Jobs, and the receivers that pull.
    pub fn keep_house(&mut self) {
        let now = self.true_time();
        self.transact(|tx| match tx.first_job()? {
            Some(queued) if tx.take_job(queued.position)? => {
                advance_job(tx, queued.job.unwrap(), now)
            }
            _ => Ok(true),
        });
        self.report_all();
        if self.is_calm {
            self.pull_all();
            self.cut_long_waits_short();
        }
    }

    /// Waiting out the pause after a panic would be most of the run.
    fn cut_long_waits_short(&mut self) {
        let (now, soon) = (self.true_time(), self.true_time() + Duration::from_secs(4));
        for row in self.sql("SELECT key FROM queue WHERE node = 0 AND due > $1", &[soon.millis()]) {
            self.transact(|tx| {
                let pending = tx.queued(RowId(row[0]))?.unwrap();
                tx.reschedule(&pending.row, now)
            });
        }
    }
}

pub fn set_paused(tx: &mut Tx, tenant: TenantId, paused: bool) -> Result<(), StoreError> {
    let tenant = tx.tenant(tenant)?.filter(|tenant| tenant.paused != paused);
    tenant.into_iter().try_for_each(|tenant| tx.save_tenant(&Tenant { paused, ..tenant }))
}
