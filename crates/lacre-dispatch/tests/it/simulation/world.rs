//! The simulated world: its time, its randomness, and the things that are about to happen.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, LazyLock},
    time::Duration,
};

use lacre_core::{Timestamp, contract::Contracts};
use lacre_dispatch::{
    courier::{Attempted, OwnFault},
    transaction::{Effects, Transaction},
};
use lacre_store::{
    Access, NodeId, QueueRow, Simulation, Store, StoreError, TenantId, Tx, WebhookId,
};
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::{ledger::Ledger, node::Node};

pub const START: i64 = 1_794_421_800_000;
const STORM: Duration = Duration::from_secs(4);
/// By then every delivery must have ended.
const CALM: Duration = Duration::from_mins(2);

pub static CONTRACTS: LazyLock<Contracts> = LazyLock::new(|| {
    let contract = "name = 'brisk'\nextends = 'standard-webhooks'\n\
        delivery = { timeout = '2s', retry_delays = ['1s', '2s'] }\n\
        disabling.after_dead_letters = 4\nnotices.failing_after = '1s'";
    Contracts::with_files(&[("brisk.toml".into(), contract.into())]).unwrap()
});

pub struct Dice(Xoshiro256PlusPlus);

impl Dice {
    pub fn bits(&mut self) -> u64 {
        self.0.random()
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.bits() % end as u64) as usize
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn millis_below(&mut self, end: usize) -> Duration {
        Duration::from_millis(self.below(end) as u64)
    }
}

/// What the store's connection is told to do during the next transaction.
#[derive(Default)]
pub struct Database {
    pub time: Duration,
    /// How many statements succeed before one fails.
    pub fails_after: Option<usize>,
    pub busy: Option<TenantId>,
}

pub struct SharedDatabase(pub Mutex<Database>);

impl Simulation for SharedDatabase {
    fn time(&self) -> Timestamp {
        Timestamp::from_millis(START) + self.0.lock().time
    }

    fn before_statement(&self) -> Result<(), StoreError> {
        match &mut self.0.lock().fails_after {
            Some(0) => return Err(StoreError::Unavailable("a simulated failure".into())),
            Some(left) => *left -= 1,
            None => {}
        }
        Ok(())
    }

    fn busy_tenant(&self) -> Option<TenantId> {
        self.0.lock().busy
    }
}

/// Something that is about to happen. A process is one life of a node, and its number its index.
pub enum Step {
    /// The transaction reaches the database. Its node learns the outcome unless it has given up.
    Execute {
        process: usize,
        transaction: Transaction,
        is_awaited: bool,
    },
    Tell {
        process: usize,
        news: Box<News>,
    },
    Timer {
        process: usize,
    },
    StartNode,
    Api,
    Fault,
    Housekeeping,
}

pub enum News {
    Transaction(Transaction, Result<Effects, StoreError>),
    Attempt(NodeId, QueueRow, Result<Attempted, OwnFault>),
}

pub struct World {
    pub dice: Dice,
    /// The true time, since the start.
    pub time: Duration,
    pub is_calm: bool,
    /// In percent, how often each thing that can go wrong does. Some seeds have no fault at all.
    pub fault_rate: usize,
    pub several_writers: bool,
    pub database: Arc<SharedDatabase>,
    pub store: Store,
    pub nodes: Vec<Node>,
    pub ledger: Ledger,
    pub tenants: Vec<String>,
    /// Until when the store answers nothing.
    pub outage_until: Duration,
    /// A tenant whose lock is held, and until when.
    pub locked: Option<(TenantId, Duration)>,
    /// Webhooks that cannot sign.
    pub unsignable: Vec<WebhookId>,
    /// How many rows had been written when the tables were last checked.
    pub writes_checked: i64,
    steps: BTreeMap<(Duration, u64), Step>,
    scheduled: u64,
    digest: DefaultHasher,
    is_verbose: bool,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut dice = Dice(Xoshiro256PlusPlus::seed_from_u64(seed));
        let database = Arc::new(SharedDatabase(Mutex::default()));
        let master_key = "c2ltdWxhdGVkIG1hc3RlciBrZXksIDMyIGJ5dGVzISE=".parse().unwrap();
        Self {
            time: Duration::ZERO,
            is_calm: false,
            fault_rate: dice.pick(&[0, 3, 6, 12]),
            several_writers: dice.percent(70),
            store: Store::simulated(database.clone(), master_key).unwrap(),
            database,
            nodes: Vec::new(),
            ledger: Ledger::default(),
            tenants: Vec::new(),
            outage_until: Duration::ZERO,
            locked: None,
            unsignable: Vec::new(),
            writes_checked: 0,
            steps: BTreeMap::new(),
            scheduled: 0,
            digest: DefaultHasher::new(),
            is_verbose: false,
            dice,
        }
    }

    pub fn verbose(self) -> Self {
        Self { is_verbose: true, ..self }
    }

    /// Gives a digest of all that happened.
    pub fn run(mut self) -> u64 {
        self.set_up();
        for _ in 0..=self.dice.below(3) {
            self.start_node();
        }
        self.schedule(Duration::ZERO, Step::Api);
        self.schedule(Duration::ZERO, Step::Housekeeping);
        if self.fault_rate > 0 {
            self.schedule(Duration::ZERO, Step::Fault);
        }
        while self.time < STORM {
            self.step();
        }
        self.note("the storm ends");
        self.is_calm = true;
        self.mend_everything();
        while !self.is_at_rest() {
            assert!(self.time < STORM + CALM, "deliveries never end: {:?}", self.queue());
            self.step();
        }
        self.check_end();
        self.digest.finish()
    }

    pub fn schedule(&mut self, after: Duration, step: Step) {
        self.scheduled += 1;
        self.steps.insert((self.time + after, self.scheduled), step);
    }

    fn step(&mut self) {
        let ((time, _), step) = self.steps.pop_first().expect("timers never run out");
        self.pass_time(time.saturating_sub(self.time));
        match step {
            Step::Execute { process, transaction, is_awaited } => {
                self.execute(process, transaction, is_awaited);
            }
            Step::Tell { process, news } => self.tell(process, news),
            Step::Timer { process } => self.fire_timer(process),
            Step::StartNode => self.start_node(),
            Step::Api | Step::Fault if self.is_calm => {}
            Step::Api => {
                self.use_api();
                let pause = self.dice.pick(&[1, 10, 400]);
                self.repeat(pause, Step::Api);
            }
            Step::Fault => {
                self.inject_fault();
                self.repeat(12_000 / self.fault_rate, Step::Fault);
            }
            Step::Housekeeping => {
                self.keep_house();
                self.repeat(2000, Step::Housekeeping);
            }
        }
    }

    fn repeat(&mut self, within_millis: usize, step: Step) {
        let pause = self.dice.millis_below(within_millis);
        self.schedule(pause, step);
    }

    fn pass_time(&mut self, by: Duration) {
        self.time += by;
        self.database.0.lock().time = self.time;
        self.nodes.iter().for_each(|node| node.machine_clock.advance(by));
    }

    pub fn true_time(&self) -> Timestamp {
        Timestamp::from_millis(START) + self.time
    }

    /// Whether something that can go wrong does.
    pub fn goes_wrong(&mut self) -> bool {
        !self.is_calm && self.dice.percent(self.fault_rate)
    }

    pub fn note(&mut self, what: impl AsRef<str>) {
        (self.time, what.as_ref()).hash(&mut self.digest);
        if self.is_verbose {
            println!("{:>9.3} {}", self.time.as_secs_f64(), what.as_ref());
        }
    }

    /// A transaction that meets no fault.
    pub fn transact<T>(&self, work: impl FnOnce(&mut Tx) -> Result<T, StoreError>) -> T {
        self.store.transact(Access::Shared, work).unwrap()
    }

    pub fn sql(&self, sql: &str, params: &[i64]) -> Vec<Vec<i64>> {
        self.transact(|tx| tx.raw_statement(sql, params))
    }

    fn queue(&self) -> Vec<Vec<i64>> {
        self.sql("SELECT key, webhook, node, due - $1 FROM queue", &[START])
    }
}
