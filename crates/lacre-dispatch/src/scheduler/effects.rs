//! Learning from a transaction's end. This is the only place where the scheduler starts a request,
//! answers a publisher, or comes to believe something about the store.

use std::time::Duration;

use lacre_store::StoreError;

use super::{Action, Now, Phase, Reply, Scheduler, Track};
use crate::{
    Refusal,
    transaction::{
        Batch, BatchEffects, Claimant, Effects, LANES_PER_POLL, Transaction, Verdict, Work,
    },
};

const REST_AFTER_FAILURE: Duration = Duration::from_millis(200);
/// Looking at a lane costs as much as claiming several of its deliveries. So after a claim for many
/// lanes the next one waits: this long for each, up to the longest.
const REST_FOR_EACH_LANE: Duration = Duration::from_micros(150);
const LONGEST_REST: Duration = Duration::from_millis(15);
const FEW_LANES: usize = 8;

impl Scheduler {
    pub(super) fn learn(
        &mut self,
        now: Now,
        Transaction { track, mut work, .. }: Transaction,
        ended: Result<Effects, StoreError>,
    ) {
        let place = self.out.iter().position(|out| *out == track);
        self.out.swap_remove(place.expect("a transaction ends once"));
        self.poll.serves_wake &= !track.covers(Track::Claim);
        self.renewal.serves_wake &= track != Track::Lease;
        if track == Track::Accept {
            self.latest_commits.note_end(now.monotonic);
        }
        if let Work::Batch(batch) = &mut work {
            self.lanes.cancel_reservations(batch);
            self.publishes.out -= batch.publishes.len();
            self.results.out -= batch.results.len();
        }
        match (work, ended) {
            (Work::Leave(_), _) => {
                self.refuse_all_waiting();
                self.actions.push_back(Action::Exit);
            }
            (work, Err(_)) => self.fail(now, work),
            (Work::Batch(batch), Ok(Effects::Batch(effects))) => self.apply(now, *batch, effects),
            (Work::Renew(_), Ok(Effects::Renewed { clock_is_off, senders, raised, .. })) => {
                self.progress += raised as u64;
                (self.clock_is_off, self.lanes.nodes) = (clock_is_off, senders.max(1));
            }
            (Work::Reconcile(plan), Ok(Effects::Reconciled { lease, standing })) => {
                if lease.node != self.lease.node {
                    self.lanes.disown();
                }
                let results = plan.results.into_iter().zip(standing);
                self.results.put_back(results.filter_map(|(it, stands)| stands.then_some(it)));
                (self.lease, self.phase, self.store_is_down) = (lease, Phase::Running, false);
                self.working_since = now.monotonic;
            }
            _ => unreachable!("a transaction's effects are of its own kind"),
        }
    }

    fn apply(&mut self, now: Now, batch: Batch, effects: BatchEffects) {
        self.platform = effects.platform;
        self.progress += (effects.started.len() + effects.moved) as u64;
        self.lanes.learn(effects.looks, now);
        if batch.grants.len() > FEW_LANES {
            let rest = REST_FOR_EACH_LANE * batch.grants.len() as u32;
            self.next_grant = now.monotonic + rest.min(LONGEST_REST);
        }
        if batch.poll.is_some() {
            let is_full_page = effects.due.len() == LANES_PER_POLL;
            self.poll_cursor = effects.due.last().copied().filter(|_| is_full_page);
            let is_news = |webhook| batch.grants.iter().all(|grant| grant.webhook != webhook);
            let due = effects.due.iter().filter(|lane| is_news(lane.webhook));
            due.for_each(|lane| self.lanes.mark_found(lane));
        }
        effects.filled.iter().for_each(|(webhook, realm)| self.lanes.mark_due(*webhook, *realm));
        if !effects.started.is_empty() {
            effects.started.iter().for_each(|delivery| self.lanes.start(delivery, now));
            self.results.note_started(effects.started.len());
            self.actions.push_back(Action::Send(self.lease.node, effects.started));
        }
        for ((call, _), pulled) in batch.pulls.into_iter().zip(effects.pulled) {
            self.actions.push_back(Action::Reply(call, Ok(Reply::Pulled(pulled))));
        }
        let (deferred, settled): (Vec<_>, Vec<_>) = (batch.results.into_iter())
            .partition(|result| effects.busy.contains(&result.row.realm.tenant()));
        self.results.defer(deferred, now);
        for result in settled {
            if let Claimant::Receiver(call) = result.claimant {
                self.actions.push_back(Action::Reply(call, Ok(Reply::Reported)));
            }
        }
        for ((call, publish), verdict) in batch.publishes.into_iter().zip(effects.verdicts) {
            let answer = match verdict {
                Verdict::Accepted(events) => Ok(Reply::Published(events)),
                Verdict::Refused(refusal) => Err(refusal),
                Verdict::Busy => match self.publishes.defer(call, publish, now) {
                    true => continue,
                    false => Err(Refusal::Overloaded),
                },
            };
            self.actions.push_back(Action::Reply(call, answer));
        }
    }

    /// Only the callers that were in the transaction are refused, unless the store stays away.
    fn fail(&mut self, now: Now, work: Work) {
        self.rest_until = now.monotonic + REST_AFTER_FAILURE;
        self.phase = Phase::Reconciling(now.monotonic);
        match work {
            Work::Batch(batch) => {
                let calls = batch.publishes.iter().map(|(call, _)| *call);
                let calls = calls.chain(batch.pulls.iter().map(|(call, _)| *call));
                calls.for_each(|call| self.refuse(call, Refusal::Unavailable));
                self.results.put_back(batch.results);
            }
            Work::Reconcile(plan) => {
                self.results.put_back(plan.results);
                (self.phase, self.store_is_down) = (Phase::Reconciling(self.rest_until), true);
                self.refuse_all_waiting();
            }
            Work::Renew(_) | Work::Leave(_) => {}
        }
        self.refuse_reports();
    }

    fn refuse_all_waiting(&mut self) {
        let pulls = std::mem::take(&mut self.pulls).into_iter().map(|(call, _)| call);
        for call in self.publishes.take_all().into_iter().chain(pulls) {
            self.refuse(call, Refusal::Unavailable);
        }
        self.refuse_reports();
    }

    /// A receiver can report again, and would otherwise wait for the whole outage.
    fn refuse_reports(&mut self) {
        let mut own = self.results.take_all();
        own.retain(|result| match result.claimant {
            Claimant::Node(_) => true,
            Claimant::Receiver(call) => {
                self.refuse(call, Refusal::Unavailable);
                false
            }
        });
        self.results.put_back(own);
    }
}
