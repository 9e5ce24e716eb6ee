//! What a node knows of one webhook: its backlog, its window, and how its receiver answers.
//!
//! All of it can be learnt again, so a lane that has been idle for a while is forgotten.

use std::{sync::Arc, time::Duration};

use lacre_core::{FailureKind, contract::Contract};
use lacre_store::Realm;

use crate::{
    Endpoint,
    courier::{Attempted, ClaimedDelivery},
    scheduler::{
        Now,
        backoff::Backoff,
        capacity::{Feedback, Start},
        slots::{Load, Speed},
        window::{Limits, Window},
    },
};

/// What is reserved for a delivery, until its lane has shown larger ones.
pub(super) const USUAL_SIZE: usize = 4 << 10;
/// A receiver is down when this many requests in a row have found it unavailable.
const OUTAGE: u32 = 20;
/// A receiver is quick if it answers within this, until a request has waited for longer.
const QUICK: Duration = Duration::from_secs(1);

/// How long what was learnt of a receiver outlasts its last request.
const MEMORY: Duration = Duration::from_mins(5);

pub(super) struct Lane {
    pub realm: Realm,
    pub window: Window,
    pub load: Load,
    pub backoff: Backoff,
    /// The revision of its tenant at the last look, if that look found it able to send.
    pub revision: Option<i64>,
    pub limits: Limits,
    pub payload_size: usize,
    /// Due deliveries wait in the store, so new ones must not overtake them.
    pub has_backlog: bool,
    /// It was marked due after its latest grant, whose look may have missed the reason.
    pub has_news: bool,
    pub is_ready: bool,
    /// It has nothing open, and waits in line for a slot.
    pub is_starved: bool,
    pub is_parked: bool,
    pub last_started: Duration,
    /// When a grant next brings the lane's stored time up to date.
    pub next_reset: Duration,
    /// Where the latest request went, and under which contract.
    sent_to: Option<(Arc<Endpoint>, Arc<Contract>)>,
    /// When a request last ended, or began with none open.
    pub last_moved: Duration,
    /// By the latest request to end.
    speed: Speed,
    unavailable_in_a_row: u32,
}

impl Lane {
    pub fn new(realm: Realm, nodes: usize) -> Self {
        Self {
            realm,
            window: Window::new(nodes),
            load: Load::default(),
            backoff: Backoff::default(),
            revision: None,
            limits: Limits::default(),
            payload_size: USUAL_SIZE,
            has_backlog: false,
            has_news: false,
            is_ready: false,
            is_starved: false,
            is_parked: false,
            last_started: Duration::ZERO,
            next_reset: Duration::ZERO,
            sent_to: None,
            last_moved: Duration::ZERO,
            speed: Speed::Unknown,
            unavailable_in_a_row: 0,
        }
    }

    /// What the webhook itself allows.
    pub fn room(&self, limits: Limits, now: Now) -> usize {
        self.window.room(limits, now.wall).min(self.backoff.room(self.window.open, now.monotonic))
    }

    pub fn speed(&self, now: Now) -> Speed {
        match self.speed {
            Speed::Quick if self.window.open > 0 && self.last_moved + QUICK < now.monotonic => {
                Speed::Unknown
            }
            speed => speed,
        }
    }

    /// Whether its open requests started so lately that it may yet prove quick.
    pub fn has_just_moved(&self, now: Now) -> bool {
        now.monotonic < self.last_moved + QUICK
    }

    /// A change to the tenant may have mended the webhook, or altered its limits.
    pub fn note_revision(&mut self, revision: i64) {
        if self.revision.is_some_and(|known| known < revision) {
            (self.revision, self.limits, self.backoff) = Default::default();
        }
    }

    pub fn note_start(&mut self, delivery: &ClaimedDelivery, nodes: usize, now: Now) -> Start {
        let endpoint = &delivery.endpoint;
        if self.sent_to.as_ref().is_none_or(|(last, _)| !Arc::ptr_eq(last, endpoint)) {
            if self.sent_to.as_ref().is_some_and(|(last, _)| {
                let is_released = last.webhook.hold.is_some() && endpoint.webhook.hold.is_none();
                is_released || last.webhook.url != endpoint.webhook.url
            }) {
                self.start_again();
            }
            self.sent_to = delivery.snapshot.contract.clone().map(|it| (endpoint.clone(), it));
        }

        self.revision = self.revision.or(Some(delivery.snapshot.revision()));
        self.last_started = now.monotonic;
        self.window.start(Limits::of(&endpoint.webhook), nodes, now.wall)
    }

    /// True if the receiver is down.
    pub fn note_attempt(
        &mut self,
        start: Start,
        Attempted { record, outcome, .. }: &Attempted,
        now: Now,
    ) -> bool {
        let latency = Duration::from_millis(record.duration_ms.into());
        let is_slow = latency > QUICK || record.failure == Some(FailureKind::Timeout);
        (self.speed, self.last_moved) =
            (if is_slow { Speed::Slow } else { Speed::Quick }, now.monotonic);
        let policy = self.sent_to.as_ref().map(|(_, contract)| &contract.delivery);
        self.window.capacity.end(
            start,
            match policy {
                _ if outcome.is_unavailable() => Feedback::Unavailable,
                Some(policy) => Feedback::Answered {
                    is_success: record.failure.is_none(),
                    latency: record.duration_ms.into(),
                    timeout: policy.timeout.as_secs_f64() * 1000.0,
                },
                None => Feedback::None,
            },
        );
        // The pause covers the moment until the hold is stored, which changes the tenant.
        match policy.and_then(|policy| outcome.requested_pause(policy, now.wall)) {
            Some(_) => self.backoff.fail(now.monotonic),
            None => self.backoff = Backoff::default(),
        }
        if outcome.is_unavailable() {
            self.unavailable_in_a_row = self.unavailable_in_a_row.saturating_add(1);
        } else if std::mem::take(&mut self.unavailable_in_a_row) >= OUTAGE {
            self.start_again();
        }
        self.unavailable_in_a_row >= OUTAGE
    }

    /// The receiver is another, or is back.
    fn start_again(&mut self) {
        self.window.capacity.start_again();
        (self.speed, self.unavailable_in_a_row) = (Speed::Unknown, 0);
    }

    /// That a receiver is quick is kept only while there is room to.
    pub fn is_worth_knowing(&self, has_room: bool, now: Now) -> bool {
        let has_learnt = has_room || self.speed == Speed::Slow || !self.window.is_fresh(now.wall);
        self.has_backlog
            || self.is_ready
            || self.is_starved
            || self.window.open > 0
            || !self.backoff.is_over(now.monotonic)
            || has_learnt && now.monotonic < self.last_moved + MEMORY
    }
}
