//! The table in the platform's own PostgreSQL from which events are taken.
//!
//! There is no cursor to fall behind a slow transaction: a row is in the table until its events
//! are in the store, and locked while a node is putting them there.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use secrecy::{ExposeSecret, SecretString};
use tokio::{sync::oneshot, task::JoinHandle};

use crate::{
    Result, StoreError,
    database::{Connection, params, postgres::Postgres},
};

const ROWS_AT_ONCE: usize = 500;
/// A claim takes no further row once it has this many bytes.
const BYTES_AT_ONCE: usize = 1 << 20;

/// The timeouts free the rows of a frozen node, and keep this one from queueing up connections
/// behind a lock of the platform's. Statistics mislead the planner on a table that is mostly empty.
const SETTINGS: &str = "SELECT set_config('idle_in_transaction_session_timeout', '15s', true),
    set_config('tcp_user_timeout', '15s', true), set_config('statement_timeout', '4s', true),
    set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)";

#[derive(Clone)]
pub struct Outbox(Arc<Inner>);

struct Inner {
    database: Postgres,
    /// Cleared by any failure, since the database that comes back may be another.
    has_table: AtomicBool,
}

pub struct OutboxRow {
    pub id: i64,
    /// Random, and the same each time that the row is claimed.
    pub token: String,
    /// None if it is larger than the claim allowed.
    pub json: Option<String>,
}

/// Rows that no other node can claim. Dropping it leaves them as they were.
pub struct OutboxClaim {
    pub rows: Vec<OutboxRow>,
    verdicts: oneshot::Sender<OutboxVerdicts>,
    transaction: JoinHandle<Result<()>>,
}

/// By row id. A row in neither list waits for a later claim.
#[derive(Default)]
pub struct OutboxVerdicts {
    pub accepted: Vec<i64>,
    pub invalid: Vec<(i64, String)>,
}

impl Outbox {
    /// Connects only when it is used.
    pub fn new(url: &SecretString, tls: Arc<rustls::ClientConfig>) -> Result<Self> {
        let database = Postgres::new(url.expose_secret(), tls)?;
        Ok(Self(Arc::new(Inner { database, has_table: AtomicBool::new(false) })))
    }

    /// Creates the table if it is missing.
    pub async fn prepare(&self) -> Result<()> {
        finished(self.spawn(|_| Ok(()))).await
    }

    /// The first rows past the id `after` that have no error, and that no other node is taking.
    pub async fn claim(&self, after: i64, largest_row: usize) -> Result<Option<OutboxClaim>> {
        let ((send_rows, rows), (verdicts, judged)) = (oneshot::channel(), oneshot::channel());
        let transaction = self.spawn(move |connection| {
            let rows = lock_rows(connection, after, largest_row)?;
            if rows.is_empty() || send_rows.send(rows).is_err() {
                return Ok(());
            }
            judged.blocking_recv().map_or(Ok(()), |verdicts| record(connection, verdicts))
        });
        match rows.await {
            Ok(rows) => Ok(Some(OutboxClaim { rows, verdicts, transaction })),
            Err(_) => finished(transaction).await.map(|()| None),
        }
    }

    /// Runs one transaction to its end on a thread of its own.
    fn spawn(
        &self,
        work: impl FnOnce(&mut dyn Connection) -> Result<()> + Send + 'static,
    ) -> JoinHandle<Result<()>> {
        let outbox = self.0.clone();
        tokio::task::spawn_blocking(move || {
            let done = outbox.database.with(|connection| {
                if !outbox.has_table.load(Ordering::Relaxed) {
                    transact(connection, create_table)?;
                }
                transact(connection, work)
            });
            let done = done.flatten();
            outbox.has_table.store(done.is_ok(), Ordering::Relaxed);
            done
        })
    }
}

impl OutboxClaim {
    pub async fn settle(self, verdicts: OutboxVerdicts) -> Result<()> {
        // Nobody listens only if the thread has panicked, which joining it reports.
        _ = self.verdicts.send(verdicts);
        finished(self.transaction).await
    }
}

async fn finished(transaction: JoinHandle<Result<()>>) -> Result<()> {
    transaction.await.map_err(|error| StoreError::Unavailable(error.to_string()))?
}

fn transact(
    connection: &mut dyn Connection,
    work: impl FnOnce(&mut dyn Connection) -> Result<()>,
) -> Result<()> {
    let run = |connection: &mut dyn Connection| {
        connection.execute("BEGIN ISOLATION LEVEL READ COMMITTED", &[])?;
        connection.execute(SETTINGS, &[])?;
        work(connection)?;
        connection.commit()
    };
    run(connection).inspect_err(|_| connection.rollback())
}

fn create_table(connection: &mut dyn Connection) -> Result<()> {
    // Even IF NOT EXISTS needs the right to create, and fails in a race with another node.
    let mut exists = false;
    connection.query("SELECT (to_regclass('lacre_outbox') IS NOT NULL)::int", &[], &mut |row| {
        row.take().map(|found| exists = found)
    })?;
    if exists {
        return Ok(());
    }
    connection.execute("SELECT pg_advisory_xact_lock(465490375271)", &[])?;
    connection.script(include_str!("outbox.sql"))
}

fn lock_rows(
    connection: &mut dyn Connection,
    after: i64,
    largest_row: usize,
) -> Result<Vec<OutboxRow>> {
    let mut rows = Vec::new();
    connection.query(
        "WITH locked AS (
             SELECT id, token, event, bytes FROM lacre_outbox WHERE error IS NULL AND id > $4
             ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED
         ), measured AS (
             SELECT *, (sum(bytes) OVER (ORDER BY id))::bigint - bytes AS earlier FROM locked
         )
         SELECT id, token::text, CASE WHEN bytes <= $2 THEN event::text END
         FROM measured WHERE earlier < $3 ORDER BY id",
        &params![ROWS_AT_ONCE, largest_row, BYTES_AT_ONCE, after],
        &mut |row| {
            rows.push(OutboxRow { id: row.take()?, token: row.take()?, json: row.take()? });
            Ok(())
        },
    )?;
    Ok(rows)
}

fn record(connection: &mut dyn Connection, verdicts: OutboxVerdicts) -> Result<()> {
    for (id, error) in verdicts.invalid {
        // An error can quote a field's name, of any length, and PostgreSQL cannot hold a NUL.
        let error: String = error.chars().filter(|letter| *letter != '\0').take(1000).collect();
        connection
            .execute("UPDATE lacre_outbox SET error = $2 WHERE id = $1", &params![id, error])?;
    }
    connection.execute("DELETE FROM lacre_outbox WHERE id = ANY($1)", &params![verdicts.accepted])
}
