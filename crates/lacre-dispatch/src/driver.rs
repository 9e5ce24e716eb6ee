//! Runs the scheduler in production: the threads, the clock and the runtime that it lacks.
//!
//! Whoever has an input locks the scheduler, hands it over, and carries out the actions that
//! follow. Transactions go to a few worker threads, requests to the runtime, and one more thread
//! keeps the timers. Nothing here decides anything, and nothing waits while the lock is held.

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use futures_util::FutureExt;
use lacre_store::{NodeId, Result, StoreError};
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::{runtime::Handle, sync::oneshot};
use tokio_util::sync::CancellationToken;

use crate::{
    Context, Refusal,
    courier::{Attempted, ClaimedDelivery, FaultScope, OwnFault},
    scheduler::{Action, CallId, Input, Now, Reply, Scheduler, Track},
    transaction::{Effects, Executor, Transaction, Work},
};

/// The runtime serves tasks in order, so other tenants' would wait behind a larger burst.
const SENDS_AT_ONCE: usize = 16;

type Caller = oneshot::Sender<Result<Reply, Refusal>>;

pub(crate) struct Driver {
    pub state: Mutex<State>,
    has_transaction: Condvar,
    timer_moved: Condvar,
    executor: Executor,
    pub context: Arc<Context>,
    runtime: Handle,
    /// Bytes of each answer's body that are stored.
    response_limit: usize,
    pub exited: CancellationToken,
}

pub(crate) struct State {
    pub scheduler: Scheduler,
    /// Dropping a caller tells it that the store is unavailable.
    callers: HashMap<CallId, Caller>,
    next_call: u64,
    transactions: VecDeque<Transaction>,
    /// When the timer's thread wakes by itself.
    timer: Duration,
    pub lease_renewed: Instant,
}

impl Driver {
    /// Requests will run on the current runtime.
    pub fn start(
        scheduler: Scheduler,
        executor: Executor,
        context: Arc<Context>,
        response_limit: usize,
    ) -> Result<Arc<Self>> {
        // One for each transaction that can be out, with the lease's.
        let workers = match context.store.takes_several_writers() {
            true => 1 + Track::SEPARATE.map(Track::width).iter().sum::<usize>(),
            false => 1,
        };
        let driver = Arc::new(Self {
            state: Mutex::new(State {
                scheduler,
                callers: HashMap::default(),
                next_call: 0,
                transactions: VecDeque::new(),
                timer: Duration::ZERO,
                lease_renewed: Instant::now(),
            }),
            has_transaction: Condvar::new(),
            timer_moved: Condvar::new(),
            executor,
            context,
            runtime: Handle::current(),
            response_limit,
            exited: CancellationToken::new(),
        });
        (0..workers).try_for_each(|_| driver.spawn("engine-worker", Self::run_transactions))?;
        driver.spawn("engine-timer", Self::keep_time)?;
        Ok(driver)
    }

    fn spawn(self: &Arc<Self>, name: &str, work: fn(&Arc<Self>)) -> Result<()> {
        let driver = self.clone();
        let thread = std::thread::Builder::new().name(name.into()).spawn(move || work(&driver));
        thread.map(drop).map_err(|error| StoreError::Setup(error.to_string()))
    }

    pub fn tell(self: &Arc<Self>, input: Input) {
        self.advance(&mut self.state.lock(), Some(input), false);
    }

    pub async fn call(
        self: &Arc<Self>,
        input: impl FnOnce(CallId) -> Input,
    ) -> Result<Reply, Refusal> {
        let (caller, reply) = oneshot::channel();
        {
            let mut state = self.state.lock();
            let call = CallId(state.next_call);
            state.next_call += 1;
            state.callers.insert(call, caller);
            self.advance(&mut state, Some(input(call)), false);
        }
        reply.await.unwrap_or(Err(Refusal::Unavailable))
    }

    /// Gives the scheduler an input, and carries out all that it then asks for. A worker takes the
    /// first transaction itself, which spares waking another.
    fn advance(self: &Arc<Self>, state: &mut State, input: Option<Input>, is_worker: bool) {
        let advance = || self.try_advance(state, input, is_worker);
        // A scheduler that has broken an invariant must not go on. The node then stops.
        if self.exited.is_cancelled() || catch_unwind(AssertUnwindSafe(advance)).is_err() {
            self.exit(state);
        }
    }

    fn try_advance(self: &Arc<Self>, state: &mut State, input: Option<Input>, is_worker: bool) {
        let (now, before) = (self.context.clock.read(), state.scheduler.status());
        input.into_iter().for_each(|input| state.scheduler.handle(now, input));
        let (mut sends, mut replies, mut exits) = (Vec::new(), Vec::new(), false);
        while let Some(action) = state.scheduler.poll_action(now) {
            match action {
                Action::Run(transaction) => {
                    if cfg!(debug_assertions) && transaction.track == Track::Lease {
                        state.scheduler.check_invariants();
                    }
                    state.transactions.push_back(transaction);
                    if state.transactions.len() > usize::from(is_worker) {
                        self.has_transaction.notify_one();
                    }
                }
                Action::Send(node, deliveries) => sends.push((node, deliveries)),
                Action::Reply(call, reply) => {
                    replies.extend(state.callers.remove(&call).map(|caller| (caller, reply)));
                }
                Action::Exit => exits = true,
            }
        }
        let after = state.scheduler.status();
        self.context.metrics.in_flight.set(after.open_requests as i64);
        if after.clock_is_off && !before.clock_is_off {
            log_wrong_clock();
        }
        match (before.store_is_down, after.store_is_down) {
            (false, true) => {
                tracing::error!("cannot commit; publishers get 503 until the store is back")
            }
            (true, false) => tracing::info!("the store is back"),
            _ => {}
        }
        if state.scheduler.next_wake(now).is_some_and(|wake| wake < state.timer) {
            self.timer_moved.notify_one();
        }
        if !(sends.is_empty() && replies.is_empty()) {
            let driver = self.clone();
            // One task starts the others, so this thread wakes the runtime once, not for each.
            self.runtime.spawn(async move {
                // A publisher that has gone retries with its idempotency key.
                replies.into_iter().for_each(|(caller, reply)| _ = caller.send(reply));
                let sends =
                    sends.into_iter().flat_map(|(node, all)| std::iter::repeat(node).zip(all));
                for ((node, delivery), number) in sends.zip(1..) {
                    tokio::spawn(driver.clone().send(node, delivery));
                    if number % SENDS_AT_ONCE == 0 {
                        tokio::task::yield_now().await;
                    }
                }
            });
        }
        if exits {
            self.exit(state);
        }
    }

    fn exit(&self, state: &mut State) {
        state.callers.clear();
        self.exited.cancel();
        self.has_transaction.notify_all();
        self.timer_moved.notify_all();
    }

    async fn send(self: Arc<Self>, node: NodeId, delivery: ClaimedDelivery) {
        let row = delivery.row;
        let outcome = always_ending(delivery.send(&self.context, self.response_limit)).await;
        self.context.metrics.count_attempt(&row, outcome.as_ref().ok());
        self.tell(Input::AttemptEnded(node, row, outcome));
    }

    fn keep_time(self: &Arc<Self>) {
        let mut state = self.state.lock();
        while !self.exited.is_cancelled() {
            // Read first: a timer that falls due while the scheduler is at work still counts.
            let now @ Now { monotonic, .. } = self.context.clock.read();
            self.advance(&mut state, None, false);
            state.timer =
                state.scheduler.next_wake(now).unwrap_or(monotonic + Duration::from_secs(1));
            let pause = state.timer - monotonic;
            self.timer_moved.wait_for(&mut state, pause);
        }
    }

    fn run_transactions(self: &Arc<Self>) {
        let mut state = self.state.lock();
        while !self.exited.is_cancelled() {
            let Some(transaction) = state.transactions.pop_front() else {
                self.has_transaction.wait(&mut state);
                continue;
            };
            let was_down = state.scheduler.status().store_is_down;
            let ended = MutexGuard::unlocked(&mut state, || self.run(&transaction, was_down));
            if transaction.track == Track::Lease && ended.is_ok() {
                state.lease_renewed = Instant::now();
            }
            self.advance(&mut state, Some(Input::TransactionEnded(transaction, ended)), true);
        }
    }

    fn run(&self, transaction: &Transaction, was_down: bool) -> Result<Effects> {
        let run = || self.executor.run(transaction, &mut rand::random);
        let ended = catch_unwind(AssertUnwindSafe(run))
            .unwrap_or_else(|_| Err(StoreError::Unavailable("a transaction panicked".into())));
        self.context.metrics.count_transaction(&ended);
        match (&ended, &transaction.work) {
            (Err(error), Work::Leave(_)) => {
                tracing::warn!(%error, "cannot put claims back: they are taken over when the lease ends");
            }
            (Err(error), _) if !was_down => tracing::error!(%error, "a transaction has failed"),
            _ => {}
        }
        ended
    }
}

pub(crate) fn log_wrong_clock() {
    tracing::error!("this node's clock differs from the database's: it has stopped sending");
}

/// A send that panics has a result too, or its claim and its slot would never come back.
async fn always_ending(
    send: impl Future<Output = Result<Attempted, OwnFault>>,
) -> Result<Attempted, OwnFault> {
    AssertUnwindSafe(send).catch_unwind().await.unwrap_or_else(|_| {
        // The panic's own message, which is in the log, could quote a payload.
        let cause = "Lacre panicked while sending it; the node's log has the details".into();
        Err(OwnFault { scope: FaultScope::Delivery, cause })
    })
}
