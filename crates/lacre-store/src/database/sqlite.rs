//! SQLite: one file in write-ahead mode, with one writer and any number of readers.
//!
//! Writers queue fairly for the one connection, so nothing may hold it while waiting for something
//! else. Statements arrive in PostgreSQL's dialect, and are translated as they are prepared.

use std::{
    fs::{File, OpenOptions, TryLockError},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
    time::Duration,
};

use parking_lot::{FairMutex, Mutex};
use rusqlite::{CachedStatement, types::ValueRef};

use super::{Access, Bulk, Connection, Dialect, Each, Kind, Row, Value, wrongly_assumed};
use crate::{Result, StoreError};

const SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    -- NORMAL would lose acknowledged commits in a power cut.
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    -- Erased payloads must not linger in free pages.
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 65536;";
/// The bytes of the log's file that are kept for reuse when the log starts again.
const LOG_KEPT: u64 = 160 << 20;
/// A file system takes about a millisecond to free each megabyte, and the writer waits for it.
const TRUNCATED_AT_ONCE: u64 = 8 << 20;
/// In pages of the log. The longer it grows, the more writes of one page are copied only once.
const CHECKPOINT_AT: i64 = 24_576;
/// In writes. SQLite compiles the pragma that measures the log again for each call.
const MEASURE_EVERY: u32 = 4;
const WRITER_CACHE_KIB: i64 = 16 * 1024;
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

/// One connection writes; readers have their own and never wait for it.
pub(crate) struct Sqlite {
    path: PathBuf,
    writer: Arc<FairMutex<SqliteConnection>>,
    checkpointer: Arc<Mutex<SqliteConnection>>,
    readers: Mutex<Vec<SqliteConnection>>,
    /// The log may hold something that was erased. True at first, for a process that crashed.
    truncation_owed: AtomicBool,
    writes: AtomicU32,
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        // SQLite gives its side files the mode of this one.
        if !path.exists() {
            open_private(path)?;
        }
        let writer = SqliteConnection::open(path)?;
        writer.0.pragma_update(None, "cache_size", -WRITER_CACHE_KIB)?;
        writer.keep_of_log(LOG_KEPT)?;
        Ok(Self {
            path: path.to_owned(),
            writer: Arc::new(writer.into()),
            checkpointer: Arc::new(SqliteConnection::open(path)?.into()),
            readers: Mutex::default(),
            truncation_owed: true.into(),
            writes: 0.into(),
        })
    }

    /// Keeps other servers away for as long as the returned file is open.
    pub fn reserve(path: &Path) -> Result<File> {
        let file = open_private(&path.with_extension("lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => Err(StoreError::Setup(format!(
                "{} is already in use by another lacre process, and an SQLite store takes one at \
                 a time: stop that one first, or check --data-dir",
                path.display()
            ))),
            Err(TryLockError::Error(error)) => Err(cannot_open(path, &error)),
        }
    }

    pub fn owe_wal_truncation(&self) {
        self.truncation_owed.store(true, Ordering::Relaxed);
    }

    /// If a reader is in the way, gives the size that the log still has.
    pub fn finish_wal_truncation(&self) -> Result<Option<u64>> {
        let is_owed = || self.truncation_owed.load(Ordering::Relaxed);
        // Another call may be doing it.
        let Some(checkpointer) = is_owed().then(|| self.checkpointer.lock()).filter(|_| is_owed())
        else {
            return Ok(None);
        };
        let mut size = self.log_size()?;
        loop {
            // Most of the copying needs no writer.
            checkpointer.checkpoint("PASSIVE")?;
            let (writer, left) = (self.writer.lock(), size.saturating_sub(TRUNCATED_AT_ONCE));
            writer.0.busy_timeout(Duration::ZERO)?;
            let truncated = writer.truncate_log_to(left);
            writer.0.busy_timeout(BUSY_TIMEOUT)?;
            if !truncated? {
                return Ok(Some(size));
            }
            if left == 0 {
                self.truncation_owed.store(false, Ordering::Relaxed);
                return Ok(None);
            }
            size = left;
        }
    }

    fn log_size(&self) -> Result<u64> {
        // SQLite puts the log beside the file that a link leads to.
        let log = self.path.canonicalize().and_then(|mut path| {
            path.as_mut_os_string().push("-wal");
            path.metadata()
        });
        log.map(|log| log.len()).map_err(|error| cannot_open(&self.path, &error))
    }

    pub fn with<T>(&self, access: Access, run: impl FnOnce(&mut dyn Connection) -> T) -> Result<T> {
        if access.writes() {
            let mut writer = self.writer.lock();
            let result = run(&mut *writer);
            let is_measured =
                self.writes.fetch_add(1, Ordering::Relaxed).is_multiple_of(MEASURE_EVERY);
            if is_measured && writer.pages_in_log().is_ok_and(|pages| pages > CHECKPOINT_AT) {
                self.checkpoint_aside();
            }
            return Ok(result);
        }
        let idle = self.readers.lock().pop();
        let mut reader = idle.map_or_else(|| SqliteConnection::open(&self.path), Ok)?;
        let result = run(&mut reader);
        self.readers.lock().push(reader);
        Ok(result)
    }

    /// Copies the log into the database on another thread, while commits go on. The log starts again
    /// only once all of it has been copied, so the writer is held for the last and shortest pass.
    fn checkpoint_aside(&self) {
        if self.checkpointer.is_locked() {
            return;
        }
        let (writer, checkpointer) = (self.writer.clone(), self.checkpointer.clone());
        // SQLite's own checkpoint, at a larger size, makes up for one that fails here.
        _ = std::thread::Builder::new().name("checkpoint".into()).spawn(move || {
            let Some(connection) = checkpointer.try_lock() else { return };
            (0..2).for_each(|_| _ = connection.checkpoint("PASSIVE"));
            _ = writer.lock().checkpoint("PASSIVE");
        });
    }
}

fn open_private(path: &Path) -> Result<File> {
    let opened = OpenOptions::new().create(true).append(true).mode(0o600).open(path);
    opened.map_err(|error| cannot_open(path, &error))
}

fn cannot_open(path: &Path, error: &std::io::Error) -> StoreError {
    StoreError::Setup(format!("cannot open {}: {error}", path.display()))
}

pub(super) struct SqliteConnection(rusqlite::Connection);

impl SqliteConnection {
    pub fn open(path: &Path) -> Result<Self> {
        let connection = rusqlite::Connection::open(path)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.execute_batch(SETTINGS)?;
        connection.set_prepared_statement_cache_capacity(128);
        rusqlite::vtab::array::load_module(&connection)?;
        Ok(Self(connection))
    }

    /// Being kept from that by a reader is a result, not an error.
    fn copies_whole_log(&self, mode: &str) -> Result<bool> {
        self.checkpoint(mode).map(|(busy, pages, copied)| !busy && pages == copied)
    }

    /// False if a reader is in the way.
    fn truncate_log_to(&self, bytes: u64) -> Result<bool> {
        let is_copied = self.copies_whole_log(if bytes == 0 { "TRUNCATE" } else { "RESTART" })?;
        if is_copied && bytes > 0 {
            // The first commit after the log has started again applies the limit.
            self.keep_of_log(bytes)?;
            let committed = self.0.pragma_update(None, "user_version", 0);
            self.keep_of_log(LOG_KEPT)?;
            committed?;
        }
        Ok(is_copied)
    }

    fn keep_of_log(&self, bytes: u64) -> Result<()> {
        Ok(self.0.pragma_update(None, "journal_size_limit", bytes.cast_signed())?)
    }

    /// Those that have yet to be copied.
    fn pages_in_log(&self) -> Result<i64> {
        self.checkpoint("NOOP").map(|(_, pages, copied)| pages - copied)
    }

    /// Whether it was kept from its work, the pages in the log, and how many of them are copied.
    fn checkpoint(&self, mode: &str) -> Result<(bool, i64, i64)> {
        let mut statement = self.0.prepare_cached(&format!("PRAGMA wal_checkpoint({mode})"))?;
        Ok(statement.query_row([], |row| row.try_into())?)
    }

    fn prepare(&self, sql: &str) -> Result<CachedStatement<'_>> {
        // SQLite numbers `$N` by first appearance, and its one writer needs no row locks. It
        // would plan a statement again for each value of a bare `LIMIT ?`.
        let sql = sql
            .replace('$', "?")
            .replace("LIMIT ?", "LIMIT 0 + ?")
            .replace("= ANY(", "IN rarray(")
            .replace("FOR UPDATE SKIP LOCKED", "")
            .replace("FOR UPDATE", "");
        Ok(self.0.prepare_cached(&sql)?)
    }
}

fn run(statement: &mut CachedStatement, params: &[Value], each: Each) -> Result<()> {
    bind(statement, params)?;
    let width = statement.column_count();
    let mut rows = statement.raw_query();
    while let Some(row) = rows.next()? {
        let mut cells = Vec::with_capacity(width);
        for index in 0..width {
            cells.push(cell(row.get_ref(index)?));
        }
        each(&mut Row(cells.iter()))?;
    }
    Ok(())
}

fn bind(statement: &mut CachedStatement, params: &[Value]) -> Result<()> {
    for (param, index) in params.iter().zip(1_usize..) {
        let value = match *param {
            Value::Null => ValueRef::Null,
            Value::Int(number) => ValueRef::Integer(number),
            Value::Text(text) => ValueRef::Text(text.as_bytes()),
            Value::Bytes(bytes) => ValueRef::Blob(bytes),
            Value::Ints(numbers) => {
                let array: Vec<_> =
                    numbers.iter().map(|n| rusqlite::types::Value::from(*n)).collect();
                statement.raw_bind_parameter(index, Rc::new(array))?;
                continue;
            }
        };
        statement.raw_bind_parameter(index, value)?;
    }
    Ok(())
}

/// SQLite lets any column hold anything. What Lacre never writes comes as bytes, so that it fails
/// the decoding of its own row, and not the whole query.
fn cell(value: ValueRef<'_>) -> Value<'_> {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Int(number),
        ValueRef::Real(_) => Value::Bytes(&[]),
        ValueRef::Blob(bytes) => Value::Bytes(bytes),
        ValueRef::Text(bytes) => str::from_utf8(bytes).map_or(Value::Bytes(bytes), Value::Text),
    }
}

impl Connection for SqliteConnection {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        self.execute(if access.writes() { "BEGIN IMMEDIATE" } else { "BEGIN" }, &[])
    }

    fn commit(&mut self) -> Result<()> {
        self.execute("COMMIT", &[])
    }

    fn rollback(&mut self) {
        // After some errors, a full disk among them, SQLite has rolled back already.
        if !self.0.is_autocommit()
            && let Err(error) = self.execute("ROLLBACK", &[])
        {
            tracing::error!(%error, "cannot roll back");
        }
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        let sql = sql
            .replace("BIGINT", "INTEGER")
            .replace("BYTEA", "BLOB")
            .replace("/* WITHOUT ROWID */", "WITHOUT ROWID");
        Ok(self.0.execute_batch(&sql)?)
    }

    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<()> {
        self.query(sql, params, &mut |_| Ok(()))
    }

    fn assume(&mut self, sql: &str, params: &[Value]) -> Result<()> {
        let mut statement = self.prepare(sql)?;
        bind(&mut statement, params)?;
        let holds = statement.raw_query().next()?.is_some();
        holds.then_some(()).ok_or_else(wrongly_assumed)
    }

    fn insert(&mut self, bulk: &Bulk, values: &[Value]) -> Result<()> {
        let width = bulk.columns.len();
        let sql = bulk.sql(&format!("VALUES ({}?)", "?, ".repeat(width - 1)));
        let mut statement = self.0.prepare_cached(&sql)?;
        values.chunks(width).try_for_each(|row| run(&mut statement, row, &mut |_| Ok(())))
    }

    fn query(&mut self, sql: &str, params: &[Value], each: Each) -> Result<()> {
        run(&mut self.prepare(sql)?, params, each)
    }

    fn query_each(&mut self, sql: &str, kinds: &[Kind], sets: &[Value], each: Each) -> Result<()> {
        let mut statement = self.prepare(sql)?;
        sets.chunks(kinds.len()).try_for_each(|params| run(&mut statement, params, each))
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}
