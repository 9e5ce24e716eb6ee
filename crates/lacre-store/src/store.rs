//! Opening the store, and running transactions on it.
//!
//! A transaction is a blocking function. The asynchronous methods run it on a thread of its own, once
//! there is a place among the readers or the writers. A tenant's changes queue among themselves
//! first. So one that is kept waiting for its lock takes up a writer for its own changes and one for
//! the platform's, however many follow.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicI64, AtomicU32, Ordering},
    },
    time::{Duration, Instant},
};

use foldhash::HashMap;
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    Access, MasterKey, Result, Simulation, StoreError, TenantId, Tx,
    database::{Connection, postgres::Postgres, simulated::Simulated, sqlite::Sqlite},
    migrations,
};

const READERS: usize = 6;
/// Beside the engine's own.
const POSTGRES_WRITERS: usize = 4;
/// The rows of the totals.
const SHARDS: u32 = 64;
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// How often a transaction that lost to another node's is run again.
const TRIES: usize = 5;
/// How long an erasure waits for the readers of SQLite's log. A backup outlasts it.
const READER_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum Location {
    /// The database file.
    Sqlite(PathBuf),
    Postgres {
        url: SecretString,
        tls: Arc<rustls::ClientConfig>,
    },
}

impl Location {
    pub fn sqlite_in(data_dir: &Path) -> Self {
        Self::Sqlite(data_dir.join("lacre.db"))
    }
}

pub(crate) enum Database {
    Sqlite(Sqlite),
    Postgres(Box<Postgres>),
    Simulated(Simulated),
}

impl Database {
    pub(crate) fn open(location: &Location) -> Result<Self> {
        Ok(match location {
            Location::Sqlite(path) => Self::Sqlite(Sqlite::open(path)?),
            Location::Postgres { url, tls } => {
                Self::Postgres(Box::new(Postgres::new(url.expose_secret(), tls.clone())?))
            }
        })
    }

    pub(crate) fn with<T>(
        &self,
        access: Access,
        run: impl FnOnce(&mut dyn Connection) -> T,
    ) -> Result<T> {
        match self {
            Self::Sqlite(sqlite) => sqlite.with(access, run),
            Self::Postgres(postgres) => postgres.with(run),
            Self::Simulated(simulated) => Ok(simulated.with(run)),
        }
    }
}

/// Changes that would wait for the same lock, by the tenant's row id or by its own id.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Line {
    Tenant(TenantId),
    Named(String),
}

#[derive(Clone)]
pub struct Store(Arc<Inner>, BulkTime);

/// How long a transaction of bulk work goes on. On SQLite all publishers wait for it; on
/// PostgreSQL, those of the tenants that it has locked.
type BulkTime = Duration;

struct Inner {
    database: Database,
    master_key: MasterKey,
    /// Which row of the totals the next transaction writes.
    next_shard: AtomicU32,
    readers: Arc<Semaphore>,
    writers: Arc<Semaphore>,
    /// The lines in which a change is running or waiting, in this process.
    changing: Mutex<HashMap<Line, Arc<Semaphore>>>,
    reservation: Option<File>,
    /// The dead rows of the queue that the last vacuum had to leave.
    unreclaimed: AtomicI64,
    /// The hash at which `index_terms` goes on.
    next_term: AtomicI64,
}

impl Store {
    /// Opens the store for a server, creating or migrating it. Blocks.
    pub fn open(location: &Location, master_key: MasterKey) -> Result<Self> {
        let reservation = match location {
            Location::Sqlite(path) => Some(Sqlite::reserve(path)?),
            Location::Postgres { .. } => None,
        };
        let store = Self::connect(location, master_key, reservation)?;
        // A node that joins a current store holds up no other.
        if store.transact(Access::Shared, is_current).is_err() {
            store.transact(Access::Exclusive, prepare)?;
        }
        // Nobody else can be running, so what was in flight need not wait for a lease to end.
        if store.0.reservation.is_some() {
            store.transact(Access::Shared, |tx| {
                tx.nodes()?.iter().try_for_each(|node| tx.remove_node(node.row_id))
            })?;
        }
        Ok(store)
    }

    /// An empty store in memory, for a simulator. Several nodes may use it.
    pub fn simulated(simulation: Arc<dyn Simulation>, master_key: MasterKey) -> Result<Self> {
        let store = Self::new(Database::Simulated(Simulated::open(simulation)?), master_key, None);
        store.transact(Access::Exclusive, prepare).map(|()| store)
    }

    /// Opens an existing store beside whatever servers are using it. Blocks.
    pub fn open_existing(location: &Location, master_key: MasterKey) -> Result<Self> {
        let store = Self::connect(location, master_key, None)?;
        store.transact(Access::Shared, is_current)?;
        Ok(store)
    }

    pub(crate) fn connect(
        location: &Location,
        master_key: MasterKey,
        reservation: Option<File>,
    ) -> Result<Self> {
        Ok(Self::new(Database::open(location)?, master_key, reservation))
    }

    fn new(database: Database, master_key: MasterKey, reservation: Option<File>) -> Self {
        let writers = if matches!(database, Database::Postgres(_)) { POSTGRES_WRITERS } else { 1 };
        let bulk_time = Duration::from_millis(match database {
            Database::Sqlite(_) => 10,
            Database::Postgres(_) => 25,
            // A simulation must not depend on the machine's speed.
            Database::Simulated(_) => 0,
        });
        Self(
            Arc::new(Inner {
                database,
                master_key,
                next_shard: rand::random::<u32>().into(),
                readers: Arc::new(Semaphore::new(READERS)),
                writers: Arc::new(Semaphore::new(writers)),
                changing: Mutex::default(),
                unreclaimed: AtomicI64::new(0),
                next_term: AtomicI64::new(i64::MIN),
                reservation,
            }),
            bulk_time,
        )
    }

    /// The same store, on which bulk work commits after that time. Zero means after each batch.
    pub fn with_bulk_time(self, time: Duration) -> Self {
        Self(self.0, time)
    }

    /// Whether `Shared` transactions run side by side.
    pub fn takes_several_writers(&self) -> bool {
        matches!(self.0.database, Database::Postgres(_))
    }

    /// Runs one transaction on this thread. It commits if `work` succeeds.
    pub fn transact<T, E: From<StoreError>>(
        &self,
        access: Access,
        work: impl FnOnce(&mut Tx) -> Result<T, E>,
    ) -> Result<T, E> {
        self.0.database.with(access, |connection| {
            let mut tx = Tx::begin(connection, &self.0.master_key, access, self.1)?;
            let value = work(&mut tx)?;
            tx.commit(self.0.next_shard.fetch_add(1, Ordering::Relaxed) % SHARDS)?;
            Ok(value)
        })?
    }

    /// Calls `attempt` again for as long as it only loses to other nodes.
    pub fn retry_on_conflict<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        for _ in 1..TRIES {
            match attempt() {
                Err(StoreError::Contended(_)) => {}
                result => return result,
            }
        }
        attempt()
    }

    pub async fn read<T: Send + 'static, E: From<StoreError> + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.run(Access::Read, work).await
    }

    /// Changes one tenant, while nothing else writes to it.
    pub async fn write_tenant<T: Send + 'static, E: From<StoreError> + Send + 'static>(
        &self,
        tenant: TenantId,
        work: impl FnOnce(&mut Tx) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.write_in_line(Line::Tenant(tenant), move |tx| {
            tx.lock_tenants(&[tenant])?;
            work(tx)
        })
        .await
    }

    /// Like `write_unlocked`, once the earlier changes in that line have ended.
    pub async fn write_in_line<T: Send + 'static, E: From<StoreError> + Send + 'static>(
        &self,
        line: Line,
        work: impl FnOnce(&mut Tx) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let queue = {
            let mut changing = self.0.changing.lock();
            changing.retain(|_, queue| Arc::strong_count(queue) > 1);
            changing.entry(line).or_insert_with(|| Semaphore::new(1).into()).clone()
        };
        let permit = acquire(&queue).await?;
        self.write_unlocked(move |tx| {
            let _permit = permit;
            work(tx)
        })
        .await
    }

    /// Writes beside all others. `work` locks the tenants that it needs, if any.
    pub async fn write_unlocked<T: Send + 'static, E: From<StoreError> + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.run(Access::Shared, work).await
    }

    /// Once started, the transaction runs to its end even if this future is dropped.
    pub async fn run<T: Send + 'static, E: From<StoreError> + Send + 'static>(
        &self,
        access: Access,
        work: impl FnOnce(&mut Tx) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.off_thread(access, move |store| store.transact(access, work)).await?
    }

    /// Empties SQLite's log, which still holds earlier versions of rows that were just erased. A
    /// long reader, such as a backup, can prevent that: `vacuum` then does it afterwards.
    pub async fn truncate_wal(&self) -> Result<()> {
        let Database::Sqlite(sqlite) = &self.0.database else { return Ok(()) };
        sqlite.owe_wal_truncation();
        let (mut stuck_since, mut least) = (Instant::now(), u64::MAX);
        while let Some(size) = self.finish_wal_truncation().await? {
            if size < least {
                (stuck_since, least) = (Instant::now(), size);
            } else if stuck_since.elapsed() >= READER_PATIENCE {
                break;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }

    async fn finish_wal_truncation(&self) -> Result<Option<u64>> {
        self.off_thread(Access::Read, |store| match &store.0.database {
            Database::Sqlite(sqlite) => sqlite.finish_wal_truncation(),
            Database::Postgres(_) | Database::Simulated(_) => Ok(None),
        })
        .await?
    }

    /// Waits for the engine's commits that have begun, on every node. After a change to the
    /// platform, which they take no lock on, none that is older than the change then follows.
    pub async fn fence_commits(&self) -> Result<()> {
        if self.takes_several_writers() {
            for node in self.read(|tx| tx.nodes()).await? {
                self.write_unlocked(move |tx| tx.lock_node(node.row_id)).await?;
            }
        }
        Ok(())
    }

    /// The upkeep that the database does not do soon enough by itself.
    pub async fn vacuum(&self) -> Result<()> {
        match self.takes_several_writers() {
            true => self.off_thread(Access::Read, Self::vacuum_queue).await?,
            false => self.finish_wal_truncation().await.map(drop),
        }
    }

    /// Indexes some of the subjects and tags that SQLite left for later. True when there may be more.
    pub async fn index_terms(&self) -> Result<bool> {
        if self.takes_several_writers() {
            return Ok(false);
        }
        let from = self.0.next_term.load(Ordering::Relaxed);
        let Some((mut events, next)) = self.read(move |tx| tx.terms_to_move(from)).await? else {
            return Ok(false);
        };
        self.0.next_term.store(next, Ordering::Relaxed);
        while !events.is_empty() {
            events = self.write_unlocked(move |tx| tx.move_terms(events)).await?;
        }
        Ok(true)
    }

    /// Has PostgreSQL reclaim the queue's dead rows once they outweigh the work of doing so. At
    /// full speed a million pile up between two visits of autovacuum, and claims walk over them.
    fn vacuum_queue(&self) -> Result<()> {
        const ROWS: &str = "SELECT pg_stat_get_dead_tuples('queue'::regclass),
            pg_stat_get_live_tuples('queue'::regclass)";
        let count = || {
            self.transact(Access::Read, |tx| {
                tx.one(ROWS, &[], |row| Ok((row.take()?, row.take()?)))
            })
        };
        let (dead, live): (i64, i64) = count()?;
        // While a backup runs nothing can be reclaimed, and trying only takes the database's time.
        let unreclaimed = self.0.unreclaimed.fetch_min(dead, Ordering::Relaxed).min(dead);
        if dead > 10_000 + live / 4 + unreclaimed * 2 {
            self.0
                .database
                .with(Access::Read, |queue| queue.script("VACUUM (SKIP_LOCKED) lacre.queue"))??;
            self.0.unreclaimed.store(count()?.0, Ordering::Relaxed);
        }
        Ok(())
    }

    async fn off_thread<T: Send + 'static>(
        &self,
        access: Access,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result<T> {
        let permits = if access.writes() { &self.0.writers } else { &self.0.readers };
        let permit = acquire(permits).await?;
        let store = self.clone();
        let done = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            work(&store)
        });
        done.await.map_err(|error| StoreError::Unavailable(error.to_string()))
    }
}

async fn acquire(permits: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit> {
    let permit = tokio::time::timeout(LONGEST_WAIT, permits.clone().acquire_owned()).await;
    let permit = permit.ok().and_then(Result::ok);
    permit.ok_or_else(|| StoreError::Unavailable("too much is waiting".into()))
}

fn prepare(tx: &mut Tx) -> Result<()> {
    migrations::apply(tx)?;
    tx.check_master_key()
}

fn is_current(tx: &mut Tx) -> Result<()> {
    migrations::require_current(tx)?;
    tx.check_master_key()
}
