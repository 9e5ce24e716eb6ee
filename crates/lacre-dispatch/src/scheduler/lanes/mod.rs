//! Which webhook sends next, and how much.
//!
//! A lane with a backlog is *ready* when it may have room. Ready lanes are served in rotation, each
//! with a [`Grant`] of slots that a transaction then fills from the store. A lane without a backlog
//! needs no such trip: its new deliveries get their slots as they are accepted.
//!
//! Slots are reserved when a transaction is planned, and all given back when it ends. Only the
//! requests that it started then take slots again. So every slot in use belongs to an open request
//! or to a transaction that is out.

mod lane;

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use foldhash::HashMap;
use lacre_core::RowId;
use lacre_store::{DueLane, QueueRow, Realm, WebhookId};

use self::lane::{Lane, USUAL_SIZE};
use super::{
    Now,
    backoff::Backoff,
    capacity::{Feedback, Start},
    slots::{Slots, Speed},
    window::Limits,
};
use crate::{
    courier::{Attempted, ClaimedDelivery, FaultScope, OwnFault},
    transaction::{Backlog, Batch, Grant, Look, Publish},
};

/// These keep a transaction short.
const LANES_PER_COMMIT: usize = 256;
const CLAIMS_PER_COMMIT: usize = 2048;
const BYTES_PER_COMMIT: usize = 8 << 20;
/// The rest of a large batch is claimed like any backlog, in turn with other lanes'.
const RESERVED_PER_PUBLISH: usize = 256;
const LANES_REMEMBERED: usize = 20_000;
/// On a node that is full, webhooks of unknown speed are lent a first slot this often, and a
/// further one as often.
const LEND_EVERY: Duration = Duration::from_millis(250);
/// How far the further loans may run ahead of that: enough for one window.
const LOANS_AHEAD: Duration = Duration::from_secs(5);
/// How often the stored time of a lane with a backlog is brought up to date.
const RESET_EVERY: Duration = Duration::from_secs(1);
/// When this many webhooks in a row cannot be reached for Lacre's own reasons, none can.
const WEBHOOKS_TO_BLAME_THE_NODE: usize = 3;
/// How long an idle lane stays leased to this node.
const IDLE_LEASE: Duration = Duration::from_secs(10);

pub(super) struct Lanes {
    lanes: HashMap<WebhookId, Lane>,
    slots: Slots,
    ready: VecDeque<WebhookId>,
    /// They found no slot, perhaps only because the transaction that is out has reserved too many.
    passed_over: Vec<WebhookId>,
    /// They found no slot though they have nothing open, and get the next that come free.
    starved: VecDeque<WebhookId>,
    next_loan: Duration,
    next_further_loan: Duration,
    /// How many nodes send.
    pub nodes: usize,
    /// They wait for their rate limit.
    paced: BTreeSet<WebhookId>,
    leased: BTreeSet<WebhookId>,
    grants_out: usize,
    /// Under the current lease. A delivery is open twice only if it was put back while its request
    /// was still running.
    open: HashMap<RowId, (usize, Start)>,
    open_requests: usize,
    backoff: Backoff,
    /// How many webhooks have become unreachable since the node last reached any, and the latest
    /// cause.
    unreached: usize,
    fault: Option<String>,
}

impl Lanes {
    pub fn new(most_in_flight: usize) -> Self {
        Self {
            lanes: HashMap::default(),
            slots: Slots::new(most_in_flight),
            ready: VecDeque::new(),
            passed_over: Vec::new(),
            starved: VecDeque::new(),
            next_loan: Duration::ZERO,
            next_further_loan: Duration::ZERO,
            nodes: 1,
            paced: BTreeSet::new(),
            leased: BTreeSet::new(),
            grants_out: 0,
            open: HashMap::default(),
            open_requests: 0,
            backoff: Backoff::default(),
            unreached: 0,
            fault: None,
        }
    }

    pub fn open_requests(&self) -> usize {
        self.open_requests
    }

    pub fn open_deliveries(&self) -> impl Iterator<Item = RowId> {
        self.open.keys().copied()
    }

    pub fn is_working(&self) -> bool {
        self.grants_out > 0 || !self.ready.is_empty()
    }

    pub fn node_fault(&self) -> Option<&str> {
        self.fault.as_deref()
    }

    fn lane(&mut self, webhook: WebhookId, realm: Realm) -> &mut Lane {
        self.lanes.entry(webhook).or_insert_with(|| Lane::new(realm, self.nodes))
    }

    /// Notes that the lane has due deliveries in the store.
    pub fn mark_due(&mut self, webhook: WebhookId, realm: Realm) {
        let lane = self.lane(webhook, realm);
        (lane.has_backlog, lane.has_news) = (true, true);
        self.make_ready(webhook);
    }

    /// Notes what a poll has found.
    pub fn mark_found(&mut self, due: &DueLane) {
        let lane = self.lane(due.webhook, due.realm);
        lane.note_revision(due.revision);
        lane.is_parked = due.parked;
        self.mark_due(due.webhook, due.realm);
    }

    fn make_ready(&mut self, webhook: WebhookId) {
        if let Some(lane) = self.lanes.get_mut(&webhook).filter(|it| it.has_backlog && !it.is_ready)
        {
            lane.is_ready = true;
            self.ready.push_back(webhook);
        }
    }

    pub fn wake_paced(&mut self) {
        std::mem::take(&mut self.paced).into_iter().for_each(|webhook| self.make_ready(webhook));
    }

    /// What the node allows the lane. While the node is backing off, a lane without faults of its
    /// own gets the first chance to try it: the others may fail for reasons that are theirs alone.
    fn node_room(&self, lane: &Lane, size: usize, now: Now) -> usize {
        if !(lane.backoff.is_clear() || self.backoff.has_gone_untried(now.monotonic)) {
            return 0;
        }
        let room = self.slots.room(lane.realm.tenant(), lane.load, lane.speed(now), size);
        room.min(self.backoff.room(self.slots.taken(), now.monotonic))
    }

    fn take_slots(
        &mut self,
        webhook: WebhookId,
        realm: Realm,
        requests_and_bytes: (usize, usize),
        now: Now,
    ) {
        let lane = self.lanes.entry(webhook).or_insert_with(|| Lane::new(realm, self.nodes));
        if lane.window.open == 0 && requests_and_bytes.0 > 0 {
            lane.last_moved = now.monotonic;
        }
        lane.window.open += requests_and_bytes.0;
        let speed = lane.speed(now);
        self.slots.take(realm.tenant(), &mut lane.load, speed, requests_and_bytes);
    }

    fn give_slots_back(&mut self, webhook: WebhookId, requests_and_bytes: (usize, usize)) {
        let lane = self.lanes.get_mut(&webhook).expect("a lane that has slots is not forgotten");
        lane.window.open -= requests_and_bytes.0;
        self.slots.give_back(lane.realm.tenant(), &mut lane.load, requests_and_bytes);
    }

    /// Reserves slots for the next ready lanes. One without room waits for a request of its own to
    /// end, or for a poll; but it is looked at once after each change, which may have closed it.
    pub fn grant(&mut self, may_look: bool, may_send: bool, now: Now) -> Vec<Grant> {
        let each = CLAIMS_PER_COMMIT / self.ready.len().clamp(1, LANES_PER_COMMIT);
        let (mut grants, mut bytes) = (Vec::new(), 0);
        while grants.len() < LANES_PER_COMMIT
            && bytes < BYTES_PER_COMMIT
            && let Some(webhook) = self.ready.pop_front()
        {
            let lane = &self.lanes[&webhook];
            let Lane { realm, window, payload_size, is_parked, .. } = *lane;
            let resets = lane.next_reset <= now.monotonic;
            let own_room = if may_send { lane.room(lane.limits, now) } else { 0 };
            let count = (own_room.min(self.node_room(lane, payload_size, now)))
                .min(each)
                .min((BYTES_PER_COMMIT - bytes).div_ceil(payload_size));
            let is_granted = may_look && lane.has_backlog && (count > 0 || lane.revision.is_none());
            if is_granted {
                let own_bytes = count * payload_size;
                self.take_slots(webhook, realm, (count, own_bytes), now);
                grants.push(Grant {
                    webhook,
                    realm,
                    count,
                    bytes: own_bytes,
                    window,
                    is_parked,
                    resets,
                });
                bytes += own_bytes;
            } else if own_room == 0 {
                self.paced.extend(lane.limits.rate_limit.map(|_| webhook));
            } else if bytes > 0 && self.passed_over.len() < LANES_PER_COMMIT {
                self.passed_over.push(webhook);
            }
            let lane = self.lane(webhook, realm);
            (lane.is_ready, lane.has_news) = (false, false);
            if is_granted && resets {
                lane.next_reset = now.monotonic + RESET_EVERY;
            }
            if own_room > 0 && lane.has_backlog && lane.window.open == 0 && !lane.is_starved {
                lane.is_starved = true;
                self.starved.push_back(webhook);
            }
        }
        self.grants_out += grants.len();
        grants
    }

    /// Reserves a slot for each of the publish's deliveries that has nothing waiting ahead of it.
    pub fn reserve_for(&mut self, publish: &mut Publish, now: Now) {
        let mut considered = 0;
        for (index, event) in publish.events.iter().enumerate() {
            if considered > RESERVED_PER_PUBLISH {
                return;
            }
            let (snapshot, bytes) = (&event.snapshot, event.data.len());
            for endpoint in event.recipients(snapshot).filter(|it| snapshot.sends_at_once(it)) {
                let (webhook, realm) = (endpoint.webhook.row_id, endpoint.webhook.realm);
                self.lane(webhook, realm).note_revision(snapshot.revision());
                if self.admits_new((webhook, realm), bytes, publish.events.len() == 1, now) {
                    self.take_slots(webhook, realm, (1, bytes), now);
                    publish.reserved.push((index, webhook));
                }
                considered += 1;
            }
        }
    }

    fn admits_new(
        &mut self,
        (webhook, realm): (WebhookId, Realm),
        size: usize,
        is_lone_event: bool,
        now: Now,
    ) -> bool {
        let lane = self.lane(webhook, realm);
        !lane.has_backlog
            && lane.room(Limits::default(), now) > 0
            && (self.node_room(&self.lanes[&webhook], size, now) > 0
                || self.lend(webhook, size, is_lone_event, now))
    }

    /// When receivers that hang have taken all first requests, a newcomer could never show that it
    /// is quick, and its events would pile up while it does. Loans are slow, so that a crowd of
    /// newcomers cannot take them all.
    fn lend(&mut self, webhook: WebhookId, size: usize, is_lone_event: bool, now: Now) -> bool {
        let lane = &self.lanes[&webhook];
        let (next, ahead) = match lane.window.open {
            0 => (&mut self.next_loan, Duration::ZERO),
            // Most of a batch would have to wait anyway.
            _ if is_lone_event && lane.has_just_moved(now) => {
                (&mut self.next_further_loan, LOANS_AHEAD)
            }
            _ => return false,
        };
        let is_lent = lane.speed(now) == Speed::Unknown
            && *next <= now.monotonic + ahead
            && self.backoff.is_clear()
            && self.slots.can_lend()
            && self.slots.room(lane.realm.tenant(), lane.load, Speed::Quick, size) > 0;
        if is_lent {
            *next = now.monotonic.max(*next) + LEND_EVERY;
        }
        is_lent
    }

    pub fn cancel_reservations(&mut self, batch: &mut Batch) {
        self.grants_out -= batch.grants.len();
        for grant in batch.grants.iter().filter(|grant| grant.count > 0) {
            self.give_slots_back(grant.webhook, (grant.count, grant.bytes));
        }
        for (_, publish) in &mut batch.publishes {
            for (index, webhook) in publish.reserved.drain(..) {
                self.give_slots_back(webhook, (1, publish.events[index].data.len()));
            }
        }
    }

    /// Takes in what a transaction saw of the lanes that it had grants for.
    pub fn learn(&mut self, looks: Vec<Look>, now: Now) {
        if looks.is_empty() {
            return;
        }
        let passed_over = std::mem::take(&mut self.passed_over);
        if looks.iter().any(|look| look.backlog == Backlog::Gone) {
            passed_over.into_iter().for_each(|webhook| self.make_ready(webhook));
        }
        for look in looks {
            let lane = self.lane(look.webhook, look.realm);
            (lane.revision, lane.limits, lane.is_parked) = (look.revision, look.limits, false);
            lane.payload_size = look.payload_size.max(USUAL_SIZE);
            match look.backlog {
                Backlog::Gone => lane.has_backlog = lane.has_news,
                Backlog::More => self.make_ready(look.webhook),
                Backlog::Later => {}
                Backlog::NotForThisNode => lane.backoff.fail(now.monotonic),
            }
            self.leased.extend(look.is_leased.then_some(look.webhook));
        }
    }

    pub fn start(&mut self, delivery: &ClaimedDelivery, now: Now) {
        let nodes = self.nodes;
        let start =
            self.lane(delivery.row.webhook, delivery.row.realm).note_start(delivery, nodes, now);
        self.open(&delivery.row, start, now);
    }

    fn open(&mut self, row: &QueueRow, start: Start, now: Now) {
        self.take_slots(row.webhook, row.realm, (1, row.size), now);
        self.open.entry(row.row_id).or_insert((0, start)).0 += 1;
        self.open_requests += 1;
    }

    /// True if the request was the latest of many in a row to find its receiver unavailable.
    pub fn end(
        &mut self,
        row: &QueueRow,
        is_of_this_lease: bool,
        outcome: &Result<Attempted, OwnFault>,
        now: Now,
    ) -> bool {
        let open = is_of_this_lease.then(|| self.open.remove(&row.row_id)).flatten();
        let (times, start) = open.unwrap_or_default();
        if times > 1 {
            self.open.insert(row.row_id, (times - 1, Start::default()));
        }
        self.open_requests -= 1;
        self.give_slots_back(row.webhook, (1, row.size));
        // Or the lane that had the slot would always get it again.
        if let Some(starved) = self.starved.pop_front() {
            self.lanes.get_mut(&starved).into_iter().for_each(|lane| lane.is_starved = false);
            self.make_ready(starved);
        }
        self.make_ready(row.webhook);
        match outcome {
            Ok(attempted) => {
                (self.backoff, self.unreached, self.fault) = Default::default();
                self.lane(row.webhook, row.realm).note_attempt(start, attempted, now)
            }
            Err(fault) => {
                self.lane(row.webhook, row.realm).window.capacity.end(start, Feedback::None);
                self.note_own_fault(row, fault, now);
                false
            }
        }
    }

    fn note_own_fault(&mut self, row: &QueueRow, OwnFault { scope, cause }: &OwnFault, now: Now) {
        let lane = self.lane(row.webhook, row.realm);

        let is_news = lane.backoff.is_clear();
        if *scope != FaultScope::Delivery {
            lane.backoff.fail(now.monotonic);
        }
        if *scope == FaultScope::Node {
            self.blame_node(is_news, cause, now);
        }
    }

    /// What looks like the node's fault may strike one webhook alone, which must not stop the rest.
    fn blame_node(&mut self, is_first_of_webhook: bool, cause: &str, now: Now) {
        self.fault = Some(cause.into());
        self.unreached += usize::from(is_first_of_webhook);
        if self.unreached >= WEBHOOKS_TO_BLAME_THE_NODE {
            self.backoff.fail(now.monotonic);
        }
    }

    /// The leased lanes that this node cannot serve, or has no more use for. A lane with requests
    /// open is kept, or another node would add to them and exceed its limit.
    pub fn give_up_leases(&mut self, is_active: bool, now: Now) -> Vec<WebhookId> {
        let can_send = is_active && !self.backoff.is_pausing(now.monotonic);
        let unwanted = self.leased.extract_if(.., |webhook| {
            let lane = &self.lanes[webhook];
            let is_idle = !lane.has_backlog && lane.last_started + IDLE_LEASE < now.monotonic;
            let is_unlimited = lane.revision.is_some() && !lane.limits.any();
            is_unlimited
                || lane.window.open == 0
                    && (is_idle || !can_send || lane.backoff.is_pausing(now.monotonic))
        });
        unwanted.collect()
    }

    pub fn keep_only_leases_in_use(&mut self) -> Vec<WebhookId> {
        self.leased.retain(|webhook| self.lanes[webhook].window.open > 0);
        self.leased.iter().copied().collect()
    }

    /// For a new lease: the requests that are running keep their slots, but stand for no claim, and
    /// end no round.
    pub fn disown(&mut self) {
        self.lanes.values_mut().for_each(|lane| lane.window.capacity.start_again());
        self.open.clear();
        self.leased.clear();
    }

    /// Forgets the lanes that hold nothing worth knowing.
    pub fn forget_idle(&mut self, now: Now) {
        self.slots.forget_idle();
        let has_room = self.lanes.len() < LANES_REMEMBERED;
        self.lanes.retain(|webhook, lane| {
            lane.is_worth_knowing(has_room, now) || self.leased.contains(webhook)
        });
    }

    pub fn check_invariants(&self, nothing_is_out: bool) {
        self.slots.check_invariants();
        let taken = self.slots.taken();
        assert_eq!(taken, self.lanes.values().map(|lane| lane.window.open).sum::<usize>());
        assert!(self.open.values().map(|(times, _)| times).sum::<usize>() <= self.open_requests);
        assert!(self.open_requests <= taken, "a request is open without a slot");
        assert!(!nothing_is_out || self.open_requests == taken, "a reservation has leaked");
        assert_eq!(self.ready.len(), self.lanes.values().filter(|lane| lane.is_ready).count());
    }
}

#[cfg(test)]
mod tests;
