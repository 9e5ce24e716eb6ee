//! The little that differs between SQLite and PostgreSQL. Everything above this module is written
//! once, in PostgreSQL's dialect, as blocking code: a transaction runs to its end on one thread,
//! so no dropped future can leave a connection in the middle of one.

pub(crate) mod postgres;
pub(crate) mod simulated;
pub(crate) mod sqlite;
mod value;

pub(crate) use value::{FromCell, Row, ToValue, Value, params};

use crate::{Result, StoreError};

/// What a transaction may do, and who may run beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Sees one snapshot and waits for nobody.
    Read,
    /// Like `Read`, for a single query: on PostgreSQL, the commit travels with it.
    Lookup,
    /// Writes beside other writers on PostgreSQL, and locks the tenants that it needs.
    Shared,
    /// Runs alone among writers, on every node. For migrations and the master key.
    Exclusive,
}

impl Access {
    pub(crate) fn writes(self) -> bool {
        matches!(self, Self::Shared | Self::Exclusive)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Int,
    Text,
    Bytes,
}

impl Kind {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Text(_) => Self::Text,
            Value::Bytes(_) => Self::Bytes,
            _ => Self::Int,
        }
    }
}

/// An `INSERT` of many rows.
pub(crate) struct Bulk<'a> {
    pub table: &'a str,
    pub columns: &'a [(&'a str, Kind)],
    pub on_conflict: &'a str,
}

impl Bulk<'_> {
    fn names(&self) -> String {
        self.columns.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
    }

    fn sql(&self, source: &str) -> String {
        format!("INSERT INTO {} ({}) {source} {}", self.table, self.names(), self.on_conflict)
    }
}

pub(crate) trait Connection {
    fn dialect(&self) -> Dialect;

    /// Whoever decides this connection's clock and failures, if it is not a real one.
    fn simulation(&self) -> Option<&dyn simulated::Simulation> {
        None
    }

    fn begin(&mut self, access: Access) -> Result<()>;

    fn commit(&mut self) -> Result<()>;

    fn rollback(&mut self);

    /// Several statements, without parameters or a deadline.
    fn script(&mut self, sql: &str) -> Result<()>;

    /// May wait to travel with the next query or the commit, which then reports its error.
    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<()>;

    /// Like `execute`, for a `SELECT` of these expressions, which read no table.
    fn evaluate(&mut self, expressions: &str, params: &[Value]) -> Result<()> {
        self.execute(&format!("SELECT {expressions}"), params)
    }

    /// Unless the query finds a row, the transaction writes nothing and fails with
    /// [`wrongly_assumed`], here or at a later step. Call it before any write.
    fn assume(&mut self, sql: &str, params: &[Value]) -> Result<()>;

    /// Like `assume`, for a query that must find no row for any of the sets of `query_each`.
    fn assume_none(&mut self, sql: &str, kinds: &[Kind], sets: &[Value]) -> Result<()> {
        self.query_each(sql, kinds, sets, &mut |_| Err(wrongly_assumed()))
    }

    /// Like `execute`. `values` holds the rows one after another.
    fn insert(&mut self, bulk: &Bulk, values: &[Value]) -> Result<()>;

    /// The reverse of `insert`.
    fn delete(&mut self, bulk: &Bulk, values: &[Value]) -> Result<()> {
        let width = bulk.columns.len();
        let places: Vec<_> = (1..=width).map(|number| format!("${number}")).collect();
        let sql = format!(
            "DELETE FROM {} WHERE ({}) = ({})",
            bulk.table,
            bulk.names(),
            places.join(", ")
        );
        values.chunks(width).try_for_each(|row| self.execute(&sql, row))
    }

    fn query(&mut self, sql: &str, params: &[Value], each: Each) -> Result<()>;

    /// Runs the query for each set of parameters. `sets` holds them one after another.
    fn query_each(&mut self, sql: &str, kinds: &[Kind], sets: &[Value], each: Each) -> Result<()>;
}

pub(crate) type Each<'a> = &'a mut dyn FnMut(&mut Row) -> Result<()>;

fn wrongly_assumed() -> StoreError {
    StoreError::Contended("something has changed".into())
}
