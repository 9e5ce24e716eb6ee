//! Prometheus metrics. No label names a tenant or a webhook: there may be millions.

use lacre_core::{DeadReason, RowId};
use lacre_store::{QueueRow, StoreError};
use prometheus_client::{
    encoding::prometheus_text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::{courier::Attempted, transaction::Effects};

type Label = [(&'static str, &'static str); 1];

/// Counters are this node's. The gauges that come from the store are the same on every node.
pub struct Metrics {
    registry: Registry,
    pub(crate) accepted: Counter,
    pub overloaded: Counter,
    pub(crate) succeeded: Counter,
    pub(crate) failed: Counter,
    pub(crate) own_faults: Counter,
    died: Family<Label, Counter>,
    pub(crate) attempt_duration: Histogram,
    pub(crate) delivery_latency: Histogram,
    pub(crate) store_failures: Counter,
    pub(crate) in_flight: Gauge,
    webhooks_set_aside: Gauge,
    pub webhooks_failing: Gauge,
    pub webhooks_held: Gauge,
    pub most_tenants_failing: Gauge,
    pub store_size: Gauge,
    pub backlog: Gauge,
    pub oldest_due_age: Gauge,
    pub dead_letters: Gauge,
    pub notices_waiting: Gauge,
    pub paused: Gauge,
    pub ready: Gauge,
    pub outbox_failures: Counter,
    pub outbox_invalid_rows: Counter,
    /// Empty until the outbox's table has been counted, since 0 would be a guess.
    outbox_rows: Family<Label, Gauge>,
}

impl Default for Metrics {
    fn default() -> Self {
        let attempts = Family::<Label, Counter>::default();
        let attempts_that = |outcome| attempts.get_or_create_owned(&[("outcome", outcome)]);
        // Present from the start, or a rate would miss the first of each.
        let died = Family::<Label, Counter>::default();
        for reason in DeadReason::ALL {
            _ = died.get_or_create(&[("reason", reason.as_str())]);
        }
        let mut registry = Registry::with_prefix("lacre");
        macro_rules! register {
            ($name:literal, $help:literal, $metric:expr) => {{
                let metric = $metric;
                registry.register($name, $help, metric.clone());
                metric
            }};
        }
        let counter = Counter::<u64>::default;
        let gauge = Gauge::<i64>::default;
        register!(
            "attempts",
            "Attempts by outcome; own_fault ones use up no attempt",
            attempts.clone()
        );
        Self {
            succeeded: attempts_that("success"),
            failed: attempts_that("failure"),
            own_faults: attempts_that("own_fault"),
            accepted: register!("events_accepted", "Events committed", counter()),
            overloaded: register!("publishes_shed", "Publishes refused for overload", counter()),
            died: register!("deliveries_dead", "Deliveries that died after an attempt", died),
            attempt_duration: register!(
                "attempt_duration_seconds",
                "Time from signing a request to its answer",
                Histogram::new(exponential_buckets(0.005, 3.0, 9))
            ),
            delivery_latency: register!(
                "delivery_latency_seconds",
                "Time from accepting an event to starting its first attempt",
                Histogram::new(exponential_buckets(0.001, 4.0, 11))
            ),
            store_failures: register!(
                "store_failures",
                "Failed transactions of the engine",
                counter()
            ),
            in_flight: register!("in_flight", "Requests that this node has open", gauge()),
            webhooks_set_aside: register!(
                "webhooks_set_aside",
                "Webhooks whose deliveries wait, because a row cannot be read or a secret cannot sign",
                gauge()
            ),
            webhooks_failing: register!(
                "webhooks_failing",
                "Active webhooks that have failed since their last success",
                gauge()
            ),
            webhooks_held: register!(
                "webhooks_held",
                "Webhooks whose deliveries wait, to spare their receivers",
                gauge()
            ),
            most_tenants_failing: register!(
                "most_tenants_failing",
                "1 while warnings are held, because the fault may be the platform's",
                gauge()
            ),
            store_size: register!("store_size_bytes", "Size of the store on disk", gauge()),
            backlog: register!("backlog", "Pending deliveries that are not being sent", gauge()),
            oldest_due_age: register!(
                "oldest_due_age_seconds",
                "Wait of the oldest due delivery",
                gauge()
            ),
            dead_letters: register!("dead_letters", "Dead letters in the store", gauge()),
            notices_waiting: register!("notices_waiting", "Emails yet to be sent", gauge()),
            paused: register!("paused", "1 while sending is paused", gauge()),
            ready: register!("ready", "1 while /readyz answers 200", gauge()),
            outbox_failures: register!("outbox_failures", "Failed reads of the outbox", counter()),
            outbox_invalid_rows: register!("outbox_invalid_rows", "Rows marked invalid", counter()),
            outbox_rows: register!(
                "outbox_rows",
                "Rows in the outbox's table",
                Family::<Label, Gauge>::default()
            ),
            registry,
        }
    }
}

impl Metrics {
    /// None stands for a fault of Lacre's own.
    pub(crate) fn count_attempt(&self, row: &QueueRow, attempted: Option<&Attempted>) {
        let Some(Attempted { record, .. }) = attempted else {
            self.own_faults.inc();
            return;
        };
        self.attempt_duration.observe(f64::from(record.duration_ms) / 1000.0);
        // A delivery that was added later is dated like its event, and has not waited since.
        if record.number == 1 && !RowId::spare_at(row.row_id.created_at()).contains(&row.row_id) {
            let wait = record.started_at.since(row.row_id.created_at());
            self.delivery_latency.observe(wait.as_secs_f64());
        }
        record.failure.map_or(&self.succeeded, |_| &self.failed).inc();
    }

    pub(crate) fn count_transaction(&self, ended: &Result<Effects, StoreError>) {
        match ended {
            Ok(Effects::Batch(effects)) => {
                self.accepted.inc_by(effects.accepted as u64);
                for reason in &effects.deaths {
                    self.died.get_or_create(&[("reason", reason.as_str())]).inc();
                }
            }
            Ok(Effects::Renewed { webhooks_set_aside, .. }) => {
                self.webhooks_set_aside.set(*webhooks_set_aside);
            }
            Ok(_) => {}
            Err(_) => _ = self.store_failures.inc(),
        }
    }

    pub fn set_outbox_rows(&self, waiting: i64, invalid: i64) {
        for (state, rows) in [("waiting", waiting), ("invalid", invalid)] {
            self.outbox_rows.get_or_create(&[("state", state)]).set(rows);
        }
    }

    pub fn encode(&self) -> String {
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        text
    }
}
