//! One PostgreSQL connection, driven by the thread that uses it. Statements whose results nobody
//! reads wait, and travel in one pipeline with the next query or the commit.

use std::{
    error::Error,
    sync::LazyLock,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use futures_util::future::{try_join, try_join_all};
use tokio::{runtime::Runtime, task::JoinHandle};
use tokio_postgres::{
    Client, Statement,
    error::SqlState,
    types::{ToSql, Type},
};

use super::{
    connector::Connector,
    merged::{HOLDS, Merged},
    wire::{Boxed, Encoded},
};
use crate::{
    Result, StoreError,
    database::{Access, Bulk, Connection, Dialect, Each, Kind, Row, Value, wrongly_assumed},
};

/// Longer than a frozen node can hold a lock, and shorter than a lease.
const DEADLINE: Duration = Duration::from_secs(5);

/// How long the server lets a transaction idle, and lets one wait for a lock. See `SETTINGS`.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);
const LOCK_TIMEOUT: Duration = Duration::from_millis(4500);
// The timeouts nest, so that each wait is ended by its cause going away and not by the next one out.
const _: () = assert!(
    IDLE_TIMEOUT.as_millis() < LOCK_TIMEOUT.as_millis()
        && LOCK_TIMEOUT.as_millis() < DEADLINE.as_millis()
        && DEADLINE.as_millis() < crate::Lease::DURATION.as_millis()
);

/// Set for each transaction, not for the session, so that a pooler may share the connection.
///
/// The timeouts end the transaction of a frozen node, whether the server is waiting to read from it
/// or to write to it, and make a wait that its client has abandoned end too. Every query is written
/// for one index; the planner's statistics lag too far behind a queue to improve on that.
static SETTINGS: LazyLock<String> = LazyLock::new(|| {
    let (idle, lock) = (IDLE_TIMEOUT.as_millis(), LOCK_TIMEOUT.as_millis());
    format!(
        "SELECT set_config('search_path', 'lacre', true),
    set_config('idle_in_transaction_session_timeout', '{idle}', true),
    set_config('tcp_user_timeout', '{idle}', true), set_config('lock_timeout', '{lock}', true),
    set_config('plan_cache_mode', 'force_generic_plan', true),
    set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
    set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true),
    set_config('enable_sort', 'off', true), set_config('jit', 'off', true)"
    )
});

pub(super) struct PostgresConnection {
    client: Client,
    driver: JoinHandle<Result<(), tokio_postgres::Error>>,
    runtime: OwnRuntime,
    opened: Instant,
    statements: HashMap<String, Statement>,
    waiting: Vec<(Statement, Vec<Encoded>)>,
    /// Follows all that is waiting.
    merged: Merged,
    /// The transaction's settings, until a statement takes them along or follows them.
    settings: Option<String>,
    assumption: Option<Assumption>,
    /// From any statement until `COMMIT` is sent, which ends a transaction even if that has failed.
    in_transaction: bool,
    is_lookup: bool,
    /// The server has been silent, or has turned read-only.
    broken: bool,
}

/// A waiting statement that must give no row. If it gives one, the inserts that follow it do
/// nothing: so they and the commit can travel with it.
struct Assumption {
    /// Its place among the waiting statements.
    position: usize,
    /// Whether all that waits after it are such inserts.
    guards_all: bool,
}

impl PostgresConnection {
    pub fn open(connector: &Connector) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| StoreError::Unavailable(error.to_string()))?;
        let runtime = OwnRuntime(Some(runtime));
        let (client, driver) = runtime.block_on(connector.connect())?;
        Ok(Self {
            client,
            driver,
            runtime,
            opened: Instant::now(),
            statements: HashMap::default(),
            waiting: Vec::new(),
            merged: Merged::default(),
            settings: None,
            assumption: None,
            in_transaction: false,
            is_lookup: false,
            broken: false,
        })
    }

    /// Also notices that the server has hung up while the connection was idle.
    pub fn is_open(&self) -> bool {
        self.runtime.block_on(async {
            tokio::task::yield_now().await;
            tokio::task::yield_now().await;
        });
        self.is_reusable()
    }

    pub fn is_reusable(&self) -> bool {
        !self.broken && !self.client.is_closed()
    }

    pub fn age(&self) -> Duration {
        self.opened.elapsed()
    }

    /// Says goodbye, without which the server logs a lost connection.
    pub fn close(self) {
        drop(self.client);
        self.runtime.within_deadline(self.driver);
    }

    /// Sends the waiting statements, then `last`, and waits for all their answers.
    fn round_trip<T>(
        &mut self,
        last: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        let (waiting, assumption) = (std::mem::take(&mut self.waiting), self.assumption.take());
        let earlier = waiting.iter().map(|(sql, params)| self.client.execute_raw(sql, params));
        let answers =
            self.runtime.within_deadline(try_join(try_join_all(earlier), last(&self.client)));
        self.broken |= answers.is_none();
        let (row_counts, answer) = answers.ok_or_else(silent)?.inspect_err(|error| {
            // After a failover the same address may lead to the new primary.
            self.broken |= error.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION);
        })?;
        match assumption.is_some_and(|assumption| row_counts[assumption.position] > 0) {
            true => Err(wrongly_assumed()),
            false => Ok(answer),
        }
    }

    /// `types` may be empty, for the server to infer.
    fn prepare(&mut self, sql: &str, types: &[Type]) -> Result<Statement> {
        self.in_transaction = true;
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.round_trip(async |client| client.prepare_typed(sql, types).await)?;
        self.statements.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }

    fn fetch<T: ToSql + Sync>(&mut self, sql: &str, params: &[T], each: Each) -> Result<()> {
        assert!(self.in_transaction || !self.is_lookup, "a lookup has one query");
        self.queue_pending()?;
        let (statement, is_lookup) = (self.prepare(sql, &[])?, self.is_lookup);
        let params: Vec<_> = params.iter().map(|param| param as &(dyn ToSql + Sync)).collect();
        self.in_transaction = !is_lookup;
        let rows = self.round_trip(async |client| {
            let commit =
                async { if is_lookup { client.batch_execute("COMMIT").await } else { Ok(()) } };
            try_join(client.query(&statement, &params), commit).await
        });
        for row in rows?.0 {
            let cells = (0..row.len()).map(|index| row.try_get(index));
            each(&mut Row(cells.collect::<Result<Vec<Value>, _>>()?.iter()))?;
        }
        Ok(())
    }

    fn encode<T: ToSql>(
        &mut self,
        sql: &str,
        params: impl Iterator<Item = T>,
    ) -> Result<(Statement, Vec<Encoded>)> {
        let statement = self.prepare(sql, &[])?;
        let encoded = params.zip(statement.params()).map(|(param, ty)| Encoded::new(&param, ty));
        let encoded = encoded.collect::<Boxed<_>>().map_err(|error| mismatch(&*error))?;
        Ok((statement, encoded))
    }

    fn queue(&mut self, statement: (Statement, Vec<Encoded>)) -> Result<()> {
        // `try_join_all` starts up to 30 futures in order, and promises nothing for more.
        if self.waiting.len() == 30 {
            self.round_trip(async |_| Ok(()))?;
        }
        self.waiting.push(statement);
        Ok(())
    }

    /// Must come before a statement is prepared, which needs the search path.
    fn queue_settings(&mut self) -> Result<()> {
        let Some(settings) = self.settings.take() else { return Ok(()) };
        let statement = self.prepare(&settings, &[])?;
        self.queue((statement, Vec::new()))
    }

    fn queue_pending(&mut self) -> Result<()> {
        self.queue_settings()?;
        if !self.merged.is_empty() {
            let merged = std::mem::take(&mut self.merged);
            let (statement, assumes) =
                (self.prepare(&merged.sql(), &merged.types)?, merged.assumes());
            self.queue((statement, merged.params))?;
            if assumes {
                self.assumption =
                    Some(Assumption { position: self.waiting.len() - 1, guards_all: true });
            }
        }
        Ok(())
    }

    fn defer<T: ToSql>(&mut self, sql: &str, params: impl Iterator<Item = T>) -> Result<()> {
        let statement = self.encode(sql, params)?;
        self.queue(statement)
    }

    fn assume_false<T: ToSql>(
        &mut self,
        condition: &str,
        params: impl Iterator<Item = T>,
    ) -> Result<()> {
        self.queue_settings()?;
        let (alone, params) = self.encode(&format!("SELECT {condition}"), params)?;
        self.merged.assume_false(condition, (alone.params(), params));
        Ok(())
    }
}

fn silent() -> StoreError {
    StoreError::Unavailable(format!("PostgreSQL did not answer within {DEADLINE:?}"))
}

fn mismatch(error: &dyn Error) -> StoreError {
    StoreError::Corrupt(error.to_string())
}

/// A runtime that may be dropped from asynchronous code, where a plain one would panic.
struct OwnRuntime(Option<Runtime>);

impl OwnRuntime {
    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("the runtime is taken only when dropping").block_on(future)
    }

    fn within_deadline<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        self.block_on(async { tokio::time::timeout(DEADLINE, future).await.ok() })
    }
}

impl Drop for OwnRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

impl Connection for PostgresConnection {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        // The lock's number spells "lacre" in ASCII.
        let (begin, guard) = match access {
            Access::Read | Access::Lookup => (
                "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
                ", set_config('statement_timeout', '4500', true)",
            ),
            Access::Shared => (
                "BEGIN ISOLATION LEVEL READ COMMITTED",
                ", pg_advisory_xact_lock_shared(465490375269)",
            ),
            Access::Exclusive => {
                ("BEGIN ISOLATION LEVEL READ COMMITTED", ", pg_advisory_xact_lock(465490375269)")
            }
        };
        self.is_lookup = access == Access::Lookup;
        self.execute(begin, &[])?;
        self.settings = Some(format!("{}{guard}", *SETTINGS));
        Ok(())
    }

    fn evaluate(&mut self, expressions: &str, params: &[Value]) -> Result<()> {
        let start = self.settings.take().map_or("SELECT".into(), |settings| settings + ",");
        self.execute(&format!("{start} {expressions}"), params)
    }

    fn commit(&mut self) -> Result<()> {
        if !self.in_transaction {
            return Ok(());
        }
        self.queue_pending()?;
        if self.assumption.as_ref().is_some_and(|assumption| !assumption.guards_all) {
            self.round_trip(async |_| Ok(()))?;
        }
        self.in_transaction = false;
        self.round_trip(async |client| client.batch_execute("COMMIT").await)
    }

    fn rollback(&mut self) {
        self.waiting.clear();
        (self.merged, self.settings, self.assumption) = Default::default();
        if std::mem::take(&mut self.in_transaction) && self.is_reusable() {
            let rolled_back =
                self.round_trip(async |client| client.batch_execute("ROLLBACK").await);
            self.broken |= rolled_back.is_err();
        }
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.queue_pending()?;
        self.round_trip(async |_| Ok(()))?;
        Ok(self.runtime.block_on(self.client.batch_execute(sql))?)
    }

    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<()> {
        self.queue_pending()?;
        self.assumption.iter_mut().for_each(|assumption| assumption.guards_all = false);
        self.defer(sql, params.iter())
    }

    fn assume(&mut self, sql: &str, params: &[Value]) -> Result<()> {
        self.assume_false(&format!("NOT EXISTS ({sql})"), params.iter())
    }

    fn assume_none(&mut self, sql: &str, kinds: &[Kind], sets: &[Value]) -> Result<()> {
        self.assume_false(
            &format!("EXISTS ({})", for_each_set(sql, kinds)),
            columns(sets, kinds.len()),
        )
    }

    fn insert(&mut self, bulk: &Bulk, values: &[Value]) -> Result<()> {
        let arrays = unnest(bulk.columns.iter().map(|(_, kind)| *kind));
        let params = columns(values, bulk.columns.len());
        if bulk.on_conflict.is_empty() {
            self.queue_settings()?;
            let sql = bulk.sql(&format!("SELECT {arrays}"));
            let (alone, params) = self.encode(&sql, params)?;
            self.merged.insert(&sql, (alone.params(), params));
            return Ok(());
        }
        self.queue_pending()?;
        self.defer(&bulk.sql(&format!("SELECT {arrays} WHERE {HOLDS}")), params)
    }

    fn delete(&mut self, bulk: &Bulk, values: &[Value]) -> Result<()> {
        let (table, names) = (bulk.table, bulk.names());
        let arrays = unnest(bulk.columns.iter().map(|(_, kind)| *kind));
        let places: Vec<_> = bulk.columns.iter().map(|(name, _)| format!("gone.{name}")).collect();
        // By each row's place, so that no plan walks the table.
        let sql = format!(
            "DELETE FROM {table} WHERE ctid = ANY(ARRAY(
                 SELECT (SELECT ctid FROM {table} WHERE ({names}) = ({}))
                 FROM (SELECT {arrays}) gone ({names})))",
            places.join(", ")
        );
        self.queue_pending()?;
        self.defer(&sql, columns(values, bulk.columns.len()))
    }

    fn query(&mut self, sql: &str, params: &[Value], each: Each) -> Result<()> {
        self.fetch(sql, params, each)
    }

    fn query_each(&mut self, sql: &str, kinds: &[Kind], sets: &[Value], each: Each) -> Result<()> {
        self.fetch(&for_each_set(sql, kinds), &columns(sets, kinds.len()).collect::<Vec<_>>(), each)
    }
}

/// Makes a query of single parameters into one that takes an array for each.
fn for_each_set(sql: &str, kinds: &[Kind]) -> String {
    let names: Vec<_> = (1..=kinds.len()).map(|number| format!("p{number}")).collect();
    format!(
        "SELECT found.* FROM (SELECT {}) AS sets ({}), LATERAL ({}) found",
        unnest(kinds.iter().copied()),
        names.join(", "),
        sql.replace('$', "sets.p"),
    )
}

/// A select list that makes rows from one array parameter for each column. In `FROM`, PostgreSQL
/// would first copy every value into a temporary store.
fn unnest(kinds: impl Iterator<Item = Kind>) -> String {
    let arrays = kinds.zip(1..).map(|(kind, number)| match kind {
        Kind::Int => format!("unnest(${number}::bigint[])"),
        Kind::Text => format!("unnest(${number}::text[])"),
        Kind::Bytes => format!("unnest(${number}::bytea[])"),
    });
    arrays.collect::<Vec<_>>().join(", ")
}

fn columns<'a>(rows: &'a [Value], width: usize) -> impl Iterator<Item = Vec<Value<'a>>> {
    (0..width).map(move |first| rows[first..].iter().step_by(width).copied().collect())
}

/// A server error's detail can quote a row, so only its message is kept.
pub(super) fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(server), _) => server.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        let cause = describe(&error);
        match error.code() {
            Some(&SqlState::UNIQUE_VIOLATION | &SqlState::T_R_DEADLOCK_DETECTED) => {
                Self::Contended(cause)
            }
            Some(&SqlState::DUPLICATE_PSTATEMENT | &SqlState::INVALID_SQL_STATEMENT_NAME) => {
                Self::Unavailable(format!(
                    "{cause}; a pooler must be in session mode, or keep track of prepared \
                     statements (PgBouncer's max_prepared_statements)"
                ))
            }
            _ => Self::Unavailable(cause),
        }
    }
}
