//! Choosing the next transaction.
//!
//! A track that is idle takes whatever is waiting, so a lone event waits for one commit, and under
//! load many share it. Publishes may also gather first, or start a commit beside one that is out, as
//! `overlap.rs` says.

use std::time::Duration;

use super::{Now, Phase, Scheduler, Track};
use crate::transaction::{Batch, Poll, Reconciliation, Renewal, Transaction, Work};

const RENEW_EVERY: Duration = Duration::from_secs(1);
/// After an outage every lease looks expired, so the other nodes get this long to renew theirs.
const TAKEOVER_PATIENCE: Duration = Duration::from_secs(3);
/// All that a poll can find then is a disabled or deleted webhook's backlog to close.
const POLL_WHILE_PAUSED: Duration = Duration::from_millis(500);

impl Scheduler {
    pub(super) fn plan(&mut self, now: Now) -> Option<Transaction> {
        let (track, work) = match self.phase {
            Phase::Exited => None,
            Phase::Running => self.plan_work(now).or_else(|| self.plan_leaving(now)),
            Phase::Reconciling(at) if self.out.is_empty() && at <= now.monotonic => {
                Some((Track::Lease, self.plan_reconciliation()))
            }
            Phase::Reconciling(_) if self.store_is_down => self.plan_leaving(now),
            Phase::Reconciling(_) => None,
        }?;
        self.out.push(track);
        Some(Transaction { track, lease: self.lease, now: now.wall, work })
    }

    fn plan_work(&mut self, now: Now) -> Option<(Track, Work)> {
        let tracks: &[_] = match self.settings.several_writers {
            true => &Track::SEPARATE,
            false if self.out.is_empty() => &[Track::All],
            false => return None,
        };
        if !self.out.contains(&Track::Lease) && self.renewal.fire(now, RENEW_EVERY) {
            return Some((Track::Lease, self.plan_renewal(now)));
        }
        tracks.iter().find_map(|&track| {
            let is_free = self.count_out(track) < track.width()
                && (track != Track::Accept || self.next_accept() <= now.monotonic);
            let batch = is_free.then(|| self.plan_batch(now, track))??;
            if track == Track::Accept {
                let weight = batch.publishes.iter().map(|(_, publish)| publish.weight).sum();
                let in_hand = self.publishes.waiting() + self.publishes.out;
                self.latest_commits.note_start(now.monotonic, weight, in_hand);
            }
            Some((track, Work::Batch(Box::new(batch))))
        })
    }

    pub(super) fn next_accept(&self) -> Duration {
        let out = if self.out.contains(&Track::Accept) { self.publishes.out } else { 0 };
        self.latest_commits.next_at(self.publishes.waiting(), out)
    }

    fn is_active(&self) -> bool {
        self.settings.sends && !self.clock_is_off && self.drain_deadline.is_none()
    }

    fn plan_batch(&mut self, now: Now, track: Track) -> Option<Batch> {
        // Taking on more than can be settled would only lengthen the list of results. Backlogs
        // stop first, so that one which is being drained does not keep publishers waiting.
        let most_unsettled = if track == Track::Accept { 4 } else { 1 };
        if self.results.commits_waiting() >= most_unsettled && self.out.contains(&Track::Settle) {
            return None;
        }
        let is_active = self.is_active();
        let may_send = is_active && !self.is_paused(&self.platform);
        let is_rested = self.rest_until <= now.monotonic;
        let mut batch = Batch { paused_until_resume: self.paused_until_resume, ..Batch::default() };
        if track.covers(Track::Claim) {
            batch.pulls = std::mem::take(&mut self.pulls);
            if is_rested {
                self.plan_poll(now, &mut batch, is_active, may_send);
            }
            if is_rested && self.next_grant <= now.monotonic {
                batch.grants = self.lanes.grant(is_active, may_send, now);
            }
        }
        if track.covers(Track::Settle) && is_rested {
            batch.results = self.results.take_batch(track, now);
        }
        batch.publishes = self.publishes.take_batch(track, now);
        if may_send {
            batch.publishes.iter_mut().for_each(|(_, it)| self.lanes.reserve_for(it, now));
        }
        // A tenant that is being changed would fail the assumption, and cost a round trip more.
        let is_plain = batch.only_accepts_and_claims() && !self.publishes.any_deferred();
        batch.assumed = is_plain.then_some(self.platform);
        (!batch.is_empty()).then_some(batch)
    }

    fn plan_poll(&mut self, now: Now, batch: &mut Batch, is_active: bool, may_send: bool) {
        let every = self.settings.poll_every;
        if self.poll.fire(now, if may_send { every } else { every.max(POLL_WHILE_PAUSED) }) {
            self.lanes.wake_paced();
            batch.leases_to_give_up = self.lanes.give_up_leases(is_active, now);
            batch.poll = is_active.then_some(Poll { after: self.poll_cursor });
            self.poll.serves_wake &= is_active;
        }
    }

    fn plan_renewal(&mut self, now: Now) -> Work {
        self.lanes.forget_idle(now);
        Work::Renew(Renewal {
            open_requests: self.lanes.open_requests(),
            fault: self.lanes.node_fault().map(Into::into),
            activity: self.tally.take_batch(),
            may_take_over: now.monotonic > self.working_since + TAKEOVER_PATIENCE,
            may_warn: self.is_active() && !self.is_paused(&self.platform),
        })
    }

    fn plan_reconciliation(&mut self) -> Work {
        Work::Reconcile(Reconciliation {
            open: self.lanes.open_deliveries().collect(),
            results: self.results.take_all(),
            leases_to_keep: self.lanes.keep_only_leases_in_use(),
        })
    }

    /// Whatever is still claimed goes back to the queue, at no cost in attempts.
    fn plan_leaving(&mut self, now: Now) -> Option<(Track, Work)> {
        let is_late = self.drain_deadline.is_some_and(|deadline| deadline <= now.monotonic);
        let is_recorded = self.publishes.is_empty() && self.results.is_empty();
        let is_done = self.lanes.open_requests() == 0 && (is_recorded || self.store_is_down);
        (self.is_stopping && self.out.is_empty() && (is_done || is_late)).then(|| {
            self.phase = Phase::Exited;
            (Track::Lease, Work::Leave(self.tally.take_batch()))
        })
    }
}
