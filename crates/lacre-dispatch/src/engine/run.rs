//! The loop itself.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use lacre_core::{FailureKind, KeySequence};
use lacre_store::{Access, LaneCursor, NodeKey, Result, Store, StoreError, Tx};
use tokio::runtime::Handle;

use super::{
    EngineSettings,
    activity::Tally,
    inbox::{Inbox, Mail, Report},
    lanes::Lanes,
    lease::{RENEWAL, take_lease},
    turn::{Outcome, Turn},
    unsettled::Unsettled,
    window::Feedback,
};
use crate::{Context, courier::Parcel};

/// How often the store is asked for lanes that have become due, or that other nodes have filled.
const POLL: Duration = Duration::from_millis(50);
/// All that a poll can find then is a disabled or deleted webhook's backlog to close.
const POLL_WHILE_PAUSED: Duration = Duration::from_millis(500);
const LANES_PER_POLL: usize = 2000;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(200);

/// What a turn does beside accepting and claiming.
#[derive(Clone, Copy)]
struct Duties {
    poll: bool,
    settle: bool,
}

pub(super) struct Engine {
    pub context: Arc<Context>,
    pub inbox: Arc<Inbox>,
    pub settings: EngineSettings,
    pub node: NodeKey,
    pub keys: KeySequence,
    pub lanes: Lanes,
    pub tally: Tally,
    pub unsettled: Unsettled,
    /// Since the last failure of the store.
    pub working_since: Instant,
    runtime: Handle,
    failing: bool,
    poll_cursor: LaneCursor,
    next_poll: Instant,
    next_renewal: Instant,
}

impl Engine {
    pub fn new(context: Arc<Context>, inbox: Arc<Inbox>, settings: EngineSettings) -> Result<Self> {
        let (lease, state) = context.store.transact(Access::Exclusive, |tx| {
            let lease = take_lease(tx, &settings)?;
            Ok::<_, StoreError>((lease, tx.platform_state(lease.node)?))
        })?;
        inbox.condition.lock().paused_until_resume = settings.start_paused.then_some(state.resumes);
        let now = Instant::now();
        let mut engine = Self {
            node: lease.node,
            keys: KeySequence::new(lease.slot),
            lanes: Lanes::new(settings.most_in_flight),
            tally: Tally::default(),
            unsettled: Unsettled::new(context.store.settling_batch(), now),
            working_since: now,
            runtime: Handle::current(),
            failing: false,
            poll_cursor: None,
            next_poll: now,
            next_renewal: now + RENEWAL,
            context,
            inbox,
            settings,
        };
        engine.renew_lease()?;
        Ok(engine)
    }

    pub fn run(mut self) {
        loop {
            let mut mail = self.wait_for_mail();
            let out_of_time = mail
                .winding_down_since
                .is_some_and(|at| at.elapsed() > self.settings.shutdown_grace);
            let closed = mail.closed;
            self.free_slots(std::mem::take(&mut mail.reports));
            let result = self.step(mail);
            self.note(&result);
            if closed && (out_of_time || self.lanes.open_count() == 0) {
                break;
            }
            if result.is_err() {
                std::thread::sleep(PAUSE_AFTER_FAILURE);
            }
        }
        let activity = self.tally.take_batch();
        let released = self.context.store.transact(Access::Exclusive, |tx| {
            tx.add_activity(&activity)?;
            tx.remove_node(self.node)
        });
        if let Err(error) = released {
            tracing::warn!(%error, "cannot put claims back: they are taken over when the lease ends");
        }
    }

    fn wait_for_mail(&self) -> Mail {
        let now = Instant::now();
        let gathering = self.unsettled.gathers_until(now);
        let must_settle = gathering.is_none() && !self.unsettled.reports.is_empty();
        let deadline = match must_settle || self.lanes.has_turns_waiting() {
            true => now,
            false => gathering.unwrap_or(self.next_poll).min(self.next_poll),
        };
        self.inbox.collect(deadline, gathering.is_none() || self.lanes.has_backlog())
    }

    fn free_slots(&mut self, reports: Vec<Report>) {
        let (metrics, mut own_fault) = (&self.context.metrics, None);
        for Report { ticket, node, result, .. } in &reports {
            let feedback = match result {
                Ok(attempted) => {
                    let record = &attempted.record;
                    self.tally.count(ticket.webhook, record);
                    metrics.attempt_duration.observe(f64::from(record.duration_ms) / 1000.0);
                    if record.number == 1 {
                        let wait = record.started_at.since(ticket.key.created_at());
                        metrics.delivery_latency.observe(wait.as_secs_f64());
                    }
                    record.failure.map_or(&metrics.succeeded, |_| &metrics.failed).inc();
                    match (record.status, record.failure) {
                        (Some(_), _) => Feedback::Answered,
                        (None, Some(FailureKind::Timeout)) => Feedback::TimedOut,
                        (None, _) => Feedback::None,
                    }
                }
                Err(cause) => {
                    metrics.own_faults.inc();
                    own_fault = Some(cause);
                    Feedback::None
                }
            };
            if *node != NodeKey::NOBODY {
                self.lanes.release(ticket, feedback);
            }
        }
        if let Some(cause) = own_fault {
            tracing::warn!(cause, "cannot send; the delivery waits, at no cost in attempts");
        }
        reports.into_iter().for_each(|report| self.unsettled.add(report));
    }

    fn step(&mut self, mail: Mail) -> Result<()> {
        if self.failing {
            self.recover()?;
        }
        let now = Instant::now();
        if now >= self.next_renewal || !mail.steps.is_empty() {
            Store::insist(|| self.renew_lease())?;
            self.lanes.tidy(self.context.clock.now());
            self.next_renewal = now + RENEWAL;
        }
        let poll = mail.woken || now >= self.next_poll;
        if poll {
            self.next_poll = now + POLL;
        }
        let has_reports = !self.unsettled.reports.is_empty();
        let settle = has_reports
            && (mail.woken || mail.closed || self.unsettled.gathers_until(now).is_none());
        if !(poll || settle || self.lanes.has_turns_waiting()) && mail.publishes.is_empty() {
            return Ok(());
        }
        let duties = Duties { poll, settle };
        let (outcome, parcels) = Store::insist(|| self.commit_turn(&mail, duties))?;
        if settle {
            self.unsettled.note_settled(now);
        }
        self.unsettled.note_started(parcels.len());
        self.context.metrics.accepted.inc_by(outcome.accepted as u64);
        self.context.metrics.in_flight.set(self.lanes.open_count() as i64);
        outcome.deaths.iter().for_each(|reason| self.context.metrics.count_death(*reason));
        let busy = settle || self.lanes.open_count() > 0 || self.lanes.has_turns_waiting();
        mail.steps.into_iter().for_each(|step| _ = step.send(busy));
        if !parcels.is_empty() || !mail.publishes.is_empty() {
            let (context, inbox, node) = (self.context.clone(), self.inbox.clone(), self.node);
            let keep = self.settings.response_limit;
            // One task starts the others, so this thread wakes the runtime once, not for each.
            self.runtime.spawn(async move {
                for parcel in parcels {
                    tokio::spawn(deliver(parcel, context.clone(), inbox.clone(), node, keep));
                }
                for (publish, answer) in mail.publishes.into_iter().zip(outcome.answers) {
                    // A publisher that has gone retries with its idempotency key.
                    _ = publish.reply.send(answer);
                }
            });
        }
        Ok(())
    }

    fn commit_turn(&mut self, mail: &Mail, duties: Duties) -> Result<(Outcome, Vec<Parcel>)> {
        let (context, mut parcels) = (self.context.clone(), Vec::new());
        match context.store.transact(Access::Shared, |tx| self.turn(tx, mail, duties, &mut parcels))
        {
            Ok(outcome) => Ok((outcome, parcels)),
            Err(error) => {
                parcels
                    .iter()
                    .for_each(|parcel| self.lanes.release(&parcel.ticket, Feedback::None));
                Err(error)
            }
        }
    }

    fn turn(
        &mut self,
        tx: &mut Tx,
        mail: &Mail,
        duties: Duties,
        parcels: &mut Vec<Parcel>,
    ) -> Result<Outcome> {
        let state = tx.platform_state(self.node)?;
        if !state.holds_lease {
            return Err(StoreError::Unavailable("this node's lease has expired".into()));
        }
        self.context.directory.catch_up(tx, state.revision)?;
        let (paused, clock_is_off) = {
            let condition = self.inbox.condition.lock();
            (condition.is_paused(&state), condition.clock_is_off)
        };
        // Events are still accepted, and must not be dated, nor become due, by a wrong clock.
        let now = if clock_is_off { tx.database_time()? } else { self.context.clock.now() };
        let working =
            self.settings.role.sends() && !clock_is_off && mail.winding_down_since.is_none();
        if duties.poll && working {
            if paused {
                self.next_poll = Instant::now() + POLL_WHILE_PAUSED;
            }
            let due = tx.due_lanes(now, self.poll_cursor, LANES_PER_POLL)?;
            self.poll_cursor = due.last().copied().filter(|_| due.len() == LANES_PER_POLL);
            due.iter().for_each(|lane| self.lanes.mark_due(lane.webhook, lane.realm));
        }
        let mut turn = Turn {
            tx,
            context: &self.context,
            lanes: &mut self.lanes,
            keys: &mut self.keys,
            node: self.node,
            now,
            may_send: working && !paused,
            alert_operator: self.settings.alert_operator,
            parcels,
        };
        turn.run(&mail.publishes, if duties.settle { &self.unsettled.reports } else { &[] })
    }

    fn note(&mut self, result: &Result<()>) {
        if let Err(error) = result {
            self.context.metrics.store_failures.inc();
            self.inbox.refuse_all();
            if !self.failing {
                tracing::error!(%error, "cannot commit; publishers get 503 until the store is back");
            }
        } else if self.failing {
            tracing::info!("the store is back");
        }
        if std::mem::replace(&mut self.failing, result.is_err()) != self.failing {
            self.inbox.condition.lock().failing = self.failing;
        }
    }
}

/// Also runs on a panic, so that no publisher waits for a loop that has gone.
impl Drop for Engine {
    fn drop(&mut self) {
        self.inbox.close();
        self.inbox.refuse_all();
        self.inbox.condition.lock().failing = true;
    }
}

async fn deliver(
    parcel: Parcel,
    context: Arc<Context>,
    inbox: Arc<Inbox>,
    node: NodeKey,
    keep: usize,
) {
    let result = parcel.send(&context, keep).await;
    inbox.report(Report { ticket: parcel.ticket, event: parcel.event, node, result });
}
