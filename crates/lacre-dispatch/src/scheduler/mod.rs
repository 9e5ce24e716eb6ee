//! The engine's decisions, as a state machine with no I/O, clock or randomness.
//!
//! A driver tells it what has happened with [`Scheduler::handle`], carries out what
//! [`Scheduler::poll_action`] gives, and comes back by [`Scheduler::next_wake`]. Production and the
//! simulator differ only in the driver.
//!
//! The scheduler plans a [`Transaction`] and reserves the slots that it may use. It learns what
//! came of it only from its end: nothing is sent, answered or forgotten before. A transaction that
//! fails may have committed unseen, so no other is planned until a reconciliation has found out.
//! `docs/architecture.md` lists the invariants.

mod activity;
mod backoff;
mod capacity;
mod effects;
mod lanes;
mod overlap;
mod planning;
mod publishes;
mod results;
mod slots;
mod window;

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use lacre_core::{RowId, Timestamp};
use lacre_store::{LaneCursor, Lease, NodeId, PlatformState, QueueRow, StoreError};

pub use self::activity::{PLATFORM_ACTIVITY, PLATFORM_PERIOD, WEBHOOK_PERIOD};
pub(crate) use self::window::{Limits, Window};
use self::{
    activity::Tally, lanes::Lanes, overlap::LatestCommits, publishes::Publishes, results::Results,
};
use crate::{
    Accepted, Refusal,
    courier::{Attempted, ClaimedDelivery, OwnFault},
    transaction::{AttemptResult, Claimant, Effects, Publish, Pull, Transaction},
};

/// Rules and stored times use `wall`. Timers use `monotonic`, which counts from any fixed moment.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub wall: Timestamp,
    pub monotonic: Duration,
}

/// Names a caller that waits for an [`Action::Reply`]. Each gets exactly one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub u64);

pub enum Input {
    Publish(CallId, Publish),
    /// A receiver asks for its due deliveries.
    Pull(CallId, Pull),
    /// A receiver tells how a delivery that it pulled went.
    Report(CallId, QueueRow, Attempted),
    /// The end of a request that [`Action::Send`] started. Each has exactly one.
    AttemptEnded(NodeId, QueueRow, Result<Attempted, OwnFault>),
    /// An error does not say that nothing was committed.
    TransactionEnded(Transaction, Result<Effects, StoreError>),
    /// Brings the periodic work forward, for a caller that has just made something due.
    Wake,
    /// Start no more requests. Events are still accepted.
    Drain,
    /// Accept no more, finish what can be finished within the grace, and end the lease.
    Stop,
}

pub enum Action {
    Run(Transaction),
    /// Send these, which are claimed under that lease.
    Send(NodeId, Vec<ClaimedDelivery>),
    Reply(CallId, Result<Reply, Refusal>),
    /// Nothing follows.
    Exit,
}

pub enum Reply {
    Published(Vec<Accepted>),
    Pulled(Vec<ClaimedDelivery>),
    Reported,
}

/// The kinds of work. Each has its own transactions, so that none waits for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Track {
    Accept,
    /// Publishes that are too large to share a commit with others.
    AcceptLarge,
    Claim,
    Settle,
    /// Renewing, reconciling and ending the lease.
    Lease,
    /// On a store with one writer, all kinds share each commit, and so its sync.
    All,
}

impl Track {
    pub(crate) const SEPARATE: [Self; 4] =
        [Self::Accept, Self::AcceptLarge, Self::Claim, Self::Settle];

    /// How many transactions it may have out. With several, a publish need not wait for the commit
    /// before its own to come back from a distant database.
    pub(crate) fn width(self) -> usize {
        if self == Self::Accept { 4 } else { 1 }
    }

    /// In one commit. It shares the lock of each, and PostgreSQL has room for only some thousands.
    fn most_tenants(self) -> usize {
        if self == Self::All { usize::MAX } else { 512 }
    }

    fn covers(self, other: Self) -> bool {
        self == other || self == Self::All
    }
}

#[derive(Clone, Debug)]
pub struct SchedulerSettings {
    /// False on a node that only serves the API.
    pub sends: bool,
    /// Send nothing until the operator resumes.
    pub start_paused: bool,
    pub most_in_flight: usize,
    /// Whether the store runs transactions side by side.
    pub several_writers: bool,
    /// How often the store is asked for lanes that have become due, or that other nodes have filled.
    pub poll_every: Duration,
    pub shutdown_grace: Duration,
}

/// What the rest of the node may know of the scheduler.
#[derive(Clone, Copy, Debug, Default)]
pub struct Status {
    /// A transaction has failed, and so has the attempt to find out what became of it.
    pub store_is_down: bool,
    pub clock_is_off: bool,
    pub open_requests: usize,
    /// Whether it has work in hand, beside open requests and what its timers will bring.
    pub is_working: bool,
    /// Grows whenever a delivery moves.
    pub progress: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Running,
    /// A transaction has failed. Once none is out, and from this time on, it reconciles.
    Reconciling(Duration),
    Exited,
}

/// Work that recurs, and that [`Input::Wake`] brings forward.
#[derive(Default)]
struct Timer {
    due: Duration,
    /// A wake waits for the next run to begin.
    is_woken: bool,
    /// A wake waits for the run that has begun to end.
    serves_wake: bool,
}

impl Timer {
    fn wake(&mut self) {
        (self.due, self.is_woken) = (Duration::ZERO, true);
    }

    /// True if it was due. It is then due again after `period`.
    fn fire(&mut self, now: Now, period: Duration) -> bool {
        let is_due = self.due <= now.monotonic;
        if is_due {
            self.due = now.monotonic + period;
            self.serves_wake = std::mem::take(&mut self.is_woken);
        }
        is_due
    }
}

pub struct Scheduler {
    settings: SchedulerSettings,
    lease: Lease,
    phase: Phase,
    /// The track of each transaction that is out.
    out: Vec<Track>,
    actions: VecDeque<Action>,
    publishes: Publishes,
    pulls: Vec<(CallId, Pull)>,
    results: Results,
    lanes: Lanes,
    tally: Tally,
    /// As the latest transaction found it.
    platform: PlatformState,
    /// For a node started paused: the platform's count of resumes at that time.
    paused_until_resume: Option<i64>,
    latest_commits: LatestCommits,
    /// Until then, slots come free rather than being granted a few at a time.
    next_grant: Duration,
    poll: Timer,
    poll_cursor: LaneCursor,
    renewal: Timer,
    /// When the store last came back.
    working_since: Duration,
    /// After a failure, claiming and settling rest until then, and publishers do not.
    rest_until: Duration,
    /// When the grace for open requests ends, once the node is draining.
    drain_deadline: Option<Duration>,
    is_stopping: bool,
    store_is_down: bool,
    clock_is_off: bool,
    progress: u64,
}

impl Scheduler {
    pub fn new(
        settings: SchedulerSettings,
        lease: Lease,
        platform: PlatformState,
        clock_is_off: bool,
        now: Now,
    ) -> Self {
        Self {
            lease,
            phase: Phase::Running,
            out: Vec::new(),
            actions: VecDeque::new(),
            publishes: Publishes::default(),
            pulls: Vec::new(),
            results: Results::default(),
            lanes: Lanes::new(settings.most_in_flight),
            tally: Tally::default(),
            platform,
            paused_until_resume: settings.start_paused.then_some(platform.resumes),
            latest_commits: LatestCommits::default(),
            next_grant: Duration::ZERO,
            poll: Timer::default(),
            poll_cursor: None,
            renewal: Timer::default(),
            working_since: now.monotonic,
            rest_until: Duration::ZERO,
            drain_deadline: None,
            is_stopping: false,
            store_is_down: false,
            clock_is_off,
            progress: 0,
            settings,
        }
    }

    pub fn handle(&mut self, now: Now, input: Input) {
        match input {
            Input::Publish(call, _) | Input::Pull(call, _) | Input::Report(call, ..)
                if self.is_stopping =>
            {
                self.refuse(call, Refusal::Unavailable);
            }
            Input::Publish(call, publish) => {
                if !self.publishes.add(call, publish) {
                    self.refuse(call, Refusal::Overloaded);
                }
            }
            Input::Pull(call, pull) => self.pulls.push((call, pull)),
            Input::Report(call, row, attempted) => {
                let claimant = Claimant::Receiver(call);
                self.add_result(AttemptResult {
                    row,
                    claimant,
                    outcome: Ok(attempted),
                    is_outage: false,
                });
            }
            Input::AttemptEnded(node, row, outcome) => {
                let is_outage = self.lanes.end(&row, node == self.lease.node, &outcome, now);
                self.add_result(AttemptResult {
                    row,
                    claimant: Claimant::Node(node),
                    outcome,
                    is_outage,
                });
            }
            Input::TransactionEnded(transaction, ended) => self.learn(now, transaction, ended),
            Input::Wake => {
                self.poll.wake();
                self.renewal.wake();
                self.results.stop_gathering();
            }
            Input::Drain | Input::Stop => {
                self.is_stopping |= matches!(input, Input::Stop);
                self.drain_deadline.get_or_insert(now.monotonic + self.settings.shutdown_grace);
                self.results.stop_gathering();
            }
        }
    }

    /// Call it until it gives None, after each input and at each `next_wake`.
    pub fn poll_action(&mut self, now: Now) -> Option<Action> {
        self.actions.pop_front().or_else(|| self.plan(now).map(Action::Run))
    }

    /// When, on the monotonic clock, there may be an action without any further input.
    pub fn next_wake(&self, now: Now) -> Option<Duration> {
        let reconcile_at = match self.phase {
            Phase::Running => None,
            Phase::Reconciling(at) => Some(at),
            Phase::Exited => return None,
        };
        let timers =
            [self.poll.due, self.renewal.due, self.rest_until, self.next_grant].into_iter();
        let timers = timers.chain(reconcile_at).chain(self.drain_deadline);
        let any_wait = self.publishes.waiting() > 0 || self.publishes.any_deferred();
        let timers =
            timers.chain((any_wait && self.settings.several_writers).then(|| self.next_accept()));
        let timers = timers.chain(self.publishes.next_wake()).chain(self.results.wakes());
        // What is due already waits for a transaction, whose end is an input.
        timers.filter(|time| *time > now.monotonic).min()
    }

    pub fn status(&self) -> Status {
        let is_awaited = |timer: &Timer| timer.is_woken || timer.serves_wake;
        Status {
            store_is_down: self.store_is_down,
            clock_is_off: self.clock_is_off,
            open_requests: self.lanes.open_requests(),
            is_working: self.phase != Phase::Exited
                && (self.phase != Phase::Running
                    || is_awaited(&self.poll)
                    || is_awaited(&self.renewal)
                    || !(self.publishes.is_empty() && self.results.is_empty())
                    || self.lanes.is_working()),
            progress: self.progress,
        }
    }

    /// Whether the operator has paused all sending, by the API or by this node's flag.
    pub fn is_paused(&self, platform: &PlatformState) -> bool {
        platform.paused || self.paused_until_resume == Some(platform.resumes)
    }

    /// The lease and the deliveries that it should hold in the store: its open requests and its
    /// unsettled results. None while a transaction may be changing that.
    pub fn claims(&self) -> Option<(NodeId, BTreeSet<RowId>)> {
        let (node, is_known) =
            (self.lease.node, self.phase == Phase::Running && self.out.is_empty());
        let results = self.results.iter().filter(|result| result.claimant == Claimant::Node(node));
        let claims = self.lanes.open_deliveries().chain(results.map(|result| result.row.row_id));
        is_known.then(|| (node, claims.collect()))
    }

    /// # Panics
    /// If the scheduler's memory contradicts itself, or exceeds its bounds.
    pub fn check_invariants(&self) {
        self.lanes.check_invariants(self.out.is_empty());
        self.publishes.check_invariants();
        assert!(self.settings.several_writers || self.out.len() <= 1, "the store has one writer");
        for track in &self.out {
            assert!(self.count_out(*track) <= track.width(), "{track:?} has too much out");
        }
    }

    fn count_out(&self, track: Track) -> usize {
        self.out.iter().filter(|out| **out == track).count()
    }

    fn add_result(&mut self, result: AttemptResult) {
        if let Ok(attempted) = &result.outcome {
            self.tally.count(result.row.webhook, &attempted.record);
        }
        self.progress += 1;
        self.results.add(result);
    }

    fn refuse(&mut self, call: CallId, refusal: Refusal) {
        self.actions.push_back(Action::Reply(call, Err(refusal)));
    }
}
