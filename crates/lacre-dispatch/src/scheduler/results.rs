//! Results of attempts that wait to be settled, and when to settle them.
//!
//! Settling writes index pages for each tenant among the results. On a busy node successes
//! therefore gather for a moment, and share those pages. No publisher and no receiver waits for
//! this; a crash meanwhile only has them sent again. A tenant's results are settled in the order
//! in which they came, since that decides a webhook's health.

use std::time::Duration;

use foldhash::HashSet;

use super::{Now, Track};
use crate::transaction::{AttemptResult, Claimant};

const GATHERING: Duration = Duration::from_millis(40);
/// Where this many come in that time, they go on gathering, for up to the longest.
const VERY_BUSY: usize = 200;
const LONGEST_GATHERING: Duration = Duration::from_millis(160);
const MOST_PER_COMMIT: usize = 2000;
/// A node is busy when it has started this many requests since it last settled.
const BUSY: usize = 8;
/// How long the results of a tenant that is being changed are deferred before they are tried again.
const DEFERRAL: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct Results {
    waiting: Vec<AttemptResult>,
    /// They go ahead of all that is waiting.
    deferred: Vec<AttemptResult>,
    retry_at: Duration,
    /// A failure can disable a webhook, and a receiver that reports waits for its answer.
    is_urgent: bool,
    /// The latest commit had no room for all that had gathered. The rest go next, and start no new
    /// gathering: a short last commit would otherwise make a busy node look idle.
    has_leftovers: bool,
    last_settled: Duration,
    started_since: usize,
    /// How many are in a transaction.
    pub out: usize,
}

impl Results {
    pub fn add(&mut self, result: AttemptResult) {
        self.is_urgent |= !result.is_success() || matches!(result.claimant, Claimant::Receiver(_));
        self.waiting.push(result);
    }

    /// Takes back results that could not be settled, ahead of those that came since.
    pub fn put_back(&mut self, earlier: impl IntoIterator<Item = AttemptResult>) {
        self.waiting.splice(..0, earlier);
        self.is_urgent = true;
    }

    /// Keeps results whose tenants were busy.
    pub fn defer(&mut self, results: Vec<AttemptResult>, now: Now) {
        if !results.is_empty() {
            self.deferred.extend(results);
            self.retry_at = now.monotonic + DEFERRAL;
        }
    }

    pub fn note_started(&mut self, requests: usize) {
        self.started_since += requests;
    }

    pub fn stop_gathering(&mut self) {
        self.is_urgent = true;
    }

    pub fn take_batch(&mut self, track: Track, now: Now) -> Vec<AttemptResult> {
        let is_gathering = self.gathers_until().is_some_and(|until| now.monotonic < until);
        let may_retry = !self.deferred.is_empty() && self.retry_at <= now.monotonic;
        if !may_retry && (self.waiting.is_empty() || is_gathering) {
            return Vec::new();
        }
        let (mut all, mut tenants) = (self.take_all(), HashSet::default());
        let fitting = all.extract_if(.., |result| {
            let tenant = result.row.realm.tenant();
            tenants.contains(&tenant)
                || tenants.len() < track.most_tenants() && tenants.insert(tenant)
        });
        let batch: Vec<_> = fitting.take(MOST_PER_COMMIT).collect();
        self.waiting = all;
        self.is_urgent = !self.waiting.is_empty();
        if !std::mem::replace(&mut self.has_leftovers, self.is_urgent) {
            (self.last_settled, self.started_since) = (now.monotonic, 0);
        }
        self.out += batch.len();
        batch
    }

    /// Oldest first.
    pub fn take_all(&mut self) -> Vec<AttemptResult> {
        self.waiting.splice(..0, self.deferred.drain(..));
        std::mem::take(&mut self.waiting)
    }

    pub fn iter(&self) -> impl Iterator<Item = &AttemptResult> {
        self.deferred.iter().chain(&self.waiting)
    }

    pub fn is_empty(&self) -> bool {
        self.out == 0 && self.waiting.is_empty() && self.deferred.is_empty()
    }

    /// How many whole commits the waiting results would fill.
    pub fn commits_waiting(&self) -> usize {
        self.waiting.len() / MOST_PER_COMMIT
    }

    pub fn wakes(&self) -> impl Iterator<Item = Duration> {
        let gathered = self.gathers_until().filter(|_| !self.waiting.is_empty());
        gathered.into_iter().chain(self.deferred.first().map(|_| self.retry_at))
    }

    fn gathers_until(&self) -> Option<Duration> {
        let may_gather =
            self.started_since >= BUSY && self.commits_waiting() == 0 && !self.is_urgent;
        let gathering = if self.waiting.len() < VERY_BUSY { GATHERING } else { LONGEST_GATHERING };
        may_gather.then_some(self.last_settled + gathering)
    }
}
