//! What the scheduler asks of a transaction, and what a committed one tells it. Plain data.
//!
//! A plan holds all that its transaction needs, and the effects all that the scheduler may learn.
//! So either side can be run, and tested, without the other.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use lacre_core::{DeadReason, RowId, Timestamp};
use lacre_store::{
    Activity, DueLane, LaneCursor, Lease, NodeId, PlatformState, QueueRow, Realm, TenantId,
    WebhookId,
};

use crate::{
    Accepted, Publication, ReadAt, Refusal,
    courier::{Attempted, ClaimedDelivery, OwnFault},
    scheduler::{CallId, Limits, Track, Window},
};

/// Roughly what an event or a delivery costs beside the data, in memory and in the store's time.
const ROW_WEIGHT: usize = 200;

#[derive(Clone)]
pub struct Transaction {
    pub track: Track,
    /// It commits only if this still holds.
    pub lease: Lease,
    pub now: Timestamp,
    pub work: Work,
}

#[derive(Clone)]
pub enum Work {
    Batch(Box<Batch>),
    Renew(Renewal),
    Reconcile(Reconciliation),
    /// Ends the lease.
    Leave(ActivityCounts),
}

pub type ActivityCounts = BTreeMap<(Timestamp, WebhookId), Activity>;

/// Any mix of claiming, settling and accepting, in one commit.
#[derive(Clone, Default)]
pub struct Batch {
    /// While this is set, the commit reads neither the platform's state nor the tenants' revisions,
    /// and is made conditional on them.
    pub(crate) assumed: Option<PlatformState>,
    pub(crate) paused_until_resume: Option<i64>,
    pub(crate) poll: Option<Poll>,
    pub(crate) leases_to_give_up: Vec<WebhookId>,
    pub(crate) grants: Vec<Grant>,
    pub(crate) pulls: Vec<(CallId, Pull)>,
    pub results: Vec<AttemptResult>,
    pub(crate) publishes: Vec<(CallId, Publish)>,
}

impl Batch {
    pub(crate) fn only_accepts_and_claims(&self) -> bool {
        self.poll.is_none()
            && self.leases_to_give_up.is_empty()
            && self.pulls.is_empty()
            && self.results.is_empty()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.only_accepts_and_claims() && self.grants.is_empty() && self.publishes.is_empty()
    }
}

/// Asks for the next page of the lanes that are due.
#[derive(Clone, Copy)]
pub(crate) struct Poll {
    pub after: LaneCursor,
}

/// Slots that are reserved for one lane's due deliveries.
#[derive(Clone, Copy)]
pub(crate) struct Grant {
    pub webhook: WebhookId,
    pub realm: Realm,
    /// Zero only asks what has become of the webhook.
    pub count: usize,
    pub bytes: usize,
    /// As it was before the grant, since the webhook's limits may have changed.
    pub window: Window,
    pub is_parked: bool,
    /// Whether to bring the lane's stored time up to date, even if more is due.
    pub resets: bool,
}

/// A receiver's request for up to `most` of its webhook's due deliveries.
#[derive(Clone, Copy)]
pub struct Pull {
    pub webhook: WebhookId,
    pub realm: Realm,
    pub most: usize,
}

/// Events that are committed all together or not at all.
#[derive(Clone)]
pub struct Publish {
    pub(crate) events: Vec<Publication>,
    /// When the publisher's key was found valid.
    pub(crate) key_read_at: Option<ReadAt>,
    /// About how many bytes it adds to the store.
    pub(crate) weight: usize,
    /// As its tenants were when it was checked.
    pub(crate) deliveries: usize,
    /// The deliveries that have a slot: the event's index and the webhook, in ascending order.
    pub(crate) reserved: Vec<(usize, WebhookId)>,
    /// When one of its tenants was first found busy.
    pub(crate) deferred_since: Option<Duration>,
}

impl Publish {
    pub fn new(events: Vec<Publication>, key_read_at: Option<ReadAt>) -> Self {
        let deliveries = events.iter().map(|event| event.recipients(&event.snapshot).count()).sum();
        let data: usize = events.iter().map(|event| event.data.len()).sum();
        let weight = data + (events.len() + deliveries) * ROW_WEIGHT;
        Self { events, key_read_at, weight, deliveries, reserved: Vec::new(), deferred_since: None }
    }
}

/// Who made an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claimant {
    /// A node, under this lease.
    Node(NodeId),
    /// The receiver that pulled it, which waits for this call's reply.
    Receiver(CallId),
}

/// How one claimed delivery went.
#[derive(Clone)]
pub struct AttemptResult {
    pub row: QueueRow,
    pub claimant: Claimant,
    pub outcome: Result<Attempted, OwnFault>,
    /// It was the latest of many in a row to find the receiver unavailable.
    pub(crate) is_outage: bool,
}

impl AttemptResult {
    pub(crate) fn is_success(&self) -> bool {
        self.outcome.as_ref().is_ok_and(|attempted| attempted.record.failure.is_none())
    }
}

#[derive(Clone)]
pub struct Renewal {
    pub(crate) open_requests: usize,
    pub(crate) fault: Option<String>,
    pub(crate) activity: ActivityCounts,
    pub(crate) may_take_over: bool,
    /// The node sends, and is not paused.
    pub(crate) may_warn: bool,
}

/// What the node believes that it holds, after a transaction whose outcome it does not know.
#[derive(Clone)]
pub struct Reconciliation {
    pub(crate) open: BTreeSet<RowId>,
    /// Oldest first.
    pub(crate) results: Vec<AttemptResult>,
    pub(crate) leases_to_keep: Vec<WebhookId>,
}

pub enum Effects {
    Batch(BatchEffects),
    Renewed {
        clock_is_off: bool,
        /// Over all nodes.
        webhooks_set_aside: i64,
        /// The nodes that send, if this is one.
        senders: usize,
        /// How many warnings and alerts it raised.
        raised: usize,
    },
    Reconciled {
        lease: Lease,
        /// For each result, whether it has yet to be settled.
        standing: Vec<bool>,
    },
    Left,
}

pub struct BatchEffects {
    pub(crate) platform: PlatformState,
    /// The tenants that were being changed. Their results were not settled.
    pub(crate) busy: BTreeSet<TenantId>,
    pub(crate) due: Vec<DueLane>,
    /// One for each grant.
    pub(crate) looks: Vec<Look>,
    /// Claimed for this node, each within a reservation.
    pub started: Vec<ClaimedDelivery>,
    /// One for each pull.
    pub pulled: Vec<Vec<ClaimedDelivery>>,
    /// One for each publish.
    pub(crate) verdicts: Vec<Verdict>,
    /// The lanes that were given deliveries which this node could claim.
    pub(crate) filled: BTreeMap<WebhookId, Realm>,
    /// How many deliveries were settled, or lanes closed.
    pub(crate) moved: usize,
    /// How many events were new.
    pub(crate) accepted: usize,
    pub(crate) deaths: Vec<DeadReason>,
}

impl BatchEffects {
    pub(crate) fn new(platform: PlatformState) -> Self {
        Self {
            platform,
            busy: BTreeSet::new(),
            due: Vec::new(),
            looks: Vec::new(),
            started: Vec::new(),
            pulled: Vec::new(),
            verdicts: Vec::new(),
            filled: BTreeMap::new(),
            moved: 0,
            accepted: 0,
            deaths: Vec::new(),
        }
    }
}

/// What a transaction saw of a lane that it had a grant for.
pub(crate) struct Look {
    pub webhook: WebhookId,
    pub realm: Realm,
    pub backlog: Backlog,
    /// Of its tenant, if there is no need to look again until that changes or there is room.
    pub revision: Option<i64>,
    pub limits: Limits,
    /// The largest that it saw.
    pub payload_size: usize,
    pub is_leased: bool,
}

impl Look {
    pub fn nothing_at(grant: &Grant) -> Self {
        Self {
            webhook: grant.webhook,
            realm: grant.realm,
            backlog: Backlog::Gone,
            revision: None,
            limits: Limits::default(),
            payload_size: grant.bytes / grant.count.max(1),
            is_leased: false,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Backlog {
    /// Nothing is left for this node to do.
    Gone,
    More,
    /// There is more, and the next poll is soon enough for it.
    Later,
    /// This node lacks the tenant's contract.
    NotForThisNode,
}

pub(crate) enum Verdict {
    Accepted(Vec<Accepted>),
    Refused(Refusal),
    /// One of its tenants was being changed. Nothing was stored.
    Busy,
}
