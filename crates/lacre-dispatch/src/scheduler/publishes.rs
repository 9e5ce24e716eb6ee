//! The publishes that wait for a commit.
//!
//! They wait in three queues, so that no publisher's size or trouble is another's: ordinary ones,
//! large ones, and those deferred because their tenant is being changed. Each queue has its own bound,
//! past which publishers are told to come back later.

use std::{collections::VecDeque, time::Duration};

use foldhash::HashSet;

use super::{CallId, Now, Track};
use crate::transaction::Publish;

/// The weight at which a queue takes no more.
const MOST_WAITING: usize = 16 << 20;
/// A commit stops taking publishes at this weight, so that it stays short.
const MOST_PER_COMMIT: usize = 1 << 20;
const LARGE: usize = MOST_PER_COMMIT / 2;
/// How long a publish is deferred before it is tried again.
const DEFERRAL: Duration = Duration::from_millis(3);
/// Longer than a frozen node can hold a tenant's lock.
const LONGEST_DEFERRAL: Duration = Duration::from_secs(4);

#[derive(Default)]
struct Queue {
    publishes: VecDeque<(CallId, Publish)>,
    weight: usize,
}

impl Queue {
    fn push(&mut self, call: CallId, publish: Publish) -> bool {
        let has_room = self.weight < MOST_WAITING;
        if has_room {
            self.weight += publish.weight;
            self.publishes.push_back((call, publish));
        }
        has_room
    }

    /// Adds to `batch` those at the front that are wanted, until it has enough for a commit.
    fn take(
        &mut self,
        batch: &mut Vec<(CallId, Publish)>,
        most_tenants: usize,
        is_wanted: impl Fn(&Publish) -> bool,
    ) {
        let (before, mut tenants) = (self.weight, HashSet::default());
        while before - self.weight < MOST_PER_COMMIT
            && tenants.len() < most_tenants
            && let Some(next) = self.publishes.pop_front_if(|(_, publish)| is_wanted(publish))
        {
            self.weight -= next.1.weight;
            tenants.extend(next.1.events.iter().map(|event| event.realm().tenant()));
            batch.push(next);
        }
    }
}

#[derive(Default)]
pub(super) struct Publishes {
    ordinary: Queue,
    large: Queue,
    deferred: Queue,
    /// When the deferred ones are next tried.
    retry_at: Duration,
    /// On a store with one writer, large and ordinary publishes take it alternately.
    last_was_large: bool,
    /// Whether the latest batch has any that were deferred.
    took_deferred: bool,
    /// How many are in transactions.
    pub out: usize,
}

impl Publishes {
    /// False if too much is waiting.
    pub fn add(&mut self, call: CallId, publish: Publish) -> bool {
        let queue = if publish.weight > LARGE { &mut self.large } else { &mut self.ordinary };
        queue.push(call, publish)
    }

    /// Keeps a publish whose tenant was busy. False if it, or too much else, has waited too long.
    pub fn defer(&mut self, call: CallId, mut publish: Publish, now: Now) -> bool {
        let since = *publish.deferred_since.get_or_insert(now.monotonic);
        // Or a stream of publishes for one busy tenant would keep putting off the others' next try.
        if self.deferred.publishes.is_empty() {
            self.retry_at = now.monotonic + DEFERRAL;
        }
        now.monotonic < since + LONGEST_DEFERRAL && self.deferred.push(call, publish)
    }

    pub fn take_batch(&mut self, track: Track, now: Now) -> Vec<(CallId, Publish)> {
        let (mut batch, may_retry) = (Vec::new(), self.retry_at <= now.monotonic);
        let most_tenants = track.most_tenants();
        let is_owed_to_others = self.last_was_large && !self.ordinary.publishes.is_empty();
        if track == Track::AcceptLarge || track == Track::All && !is_owed_to_others {
            self.deferred
                .take(&mut batch, most_tenants, |publish| may_retry && publish.weight > LARGE);
            self.large.take(&mut batch, most_tenants, |_| true);
        }
        self.last_was_large = !batch.is_empty();
        if track.covers(Track::Accept) && batch.is_empty() {
            self.deferred
                .take(&mut batch, most_tenants, |publish| may_retry && publish.weight <= LARGE);
            self.ordinary.take(&mut batch, most_tenants, |_| true);
        }
        self.took_deferred =
            batch.first().is_some_and(|(_, publish)| publish.deferred_since.is_some());
        self.out += batch.len();
        batch
    }

    pub fn take_all(&mut self) -> Vec<CallId> {
        let queues = [&mut self.ordinary, &mut self.large, &mut self.deferred].map(std::mem::take);
        queues.into_iter().flat_map(|queue| queue.publishes).map(|(call, _)| call).collect()
    }

    /// How many ordinary ones wait.
    pub fn waiting(&self) -> usize {
        self.ordinary.publishes.len()
    }

    pub fn any_deferred(&self) -> bool {
        self.took_deferred || !self.deferred.publishes.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.out == 0 && self.queues().iter().all(|queue| queue.publishes.is_empty())
    }

    pub fn next_wake(&self) -> Option<Duration> {
        self.deferred.publishes.front().map(|_| self.retry_at)
    }

    pub fn check_invariants(&self) {
        for Queue { publishes, weight } in self.queues() {
            assert_eq!(*weight, publishes.iter().map(|(_, it)| it.weight).sum::<usize>());
        }
    }

    fn queues(&self) -> [&Queue; 3] {
        [&self.ordinary, &self.large, &self.deferred]
    }
}
