//! An open transaction, and the few ways in which the other modules run SQL in it.
//!
//! Rows that nodes have in common (revisions, lanes and totals) are not written as the work goes.
//! Their changes gather in [`Bookkeeping`] and are written last, once and in row id order, so that
//! nodes hold those rows briefly.

use std::{
    collections::{BTreeSet, VecDeque},
    time::{Duration, Instant},
};

use crate::{
    Access, MasterKey, Result, TenantId,
    database::{Bulk, Connection, Dialect, FromCell, Kind, Row, Value, params},
    lanes::LaneChanges,
    locks::Locked,
};

const ADD_TO_TOTALS: Bulk = Bulk {
    table: "totals",
    columns: &[("shard", Kind::Int), ("waiting", Kind::Int), ("dead", Kind::Int)],
    on_conflict: "ON CONFLICT (shard) DO UPDATE
                  SET waiting = totals.waiting + excluded.waiting, dead = totals.dead + excluded.dead",
};

/// An open transaction. Dropping it rolls back.
pub struct Tx<'a> {
    pub(crate) connection: &'a mut dyn Connection,
    pub(crate) master_key: &'a MasterKey,
    pub(crate) bookkeeping: Bookkeeping,
    pub(crate) locked: Locked,
    /// Reserved, and not used yet.
    pub(crate) serials: VecDeque<i64>,
    pub(crate) master_key_is_checked: bool,
    /// When bulk work stores what is left, and commits.
    bulk_until: Instant,
    committed: bool,
}

#[derive(Default)]
pub(crate) struct Bookkeeping {
    pub changed: BTreeSet<TenantId>,
    pub lanes: LaneChanges,
    pub waiting: i64,
    pub dead: i64,
}

impl<'a> Tx<'a> {
    pub(crate) fn begin(
        connection: &'a mut dyn Connection,
        master_key: &'a MasterKey,
        access: Access,
        bulk_time: Duration,
    ) -> Result<Self> {
        let tx = Self {
            connection,
            master_key,
            bookkeeping: Bookkeeping::default(),
            locked: Locked::default(),
            serials: VecDeque::new(),
            master_key_is_checked: false,
            bulk_until: Instant::now() + bulk_time,
            committed: false,
        };
        tx.connection.begin(access)?;
        Ok(tx)
    }

    pub(crate) fn commit(mut self, shard: u32) -> Result<()> {
        let Bookkeeping { changed, lanes, waiting, dead } = std::mem::take(&mut self.bookkeeping);
        self.raise_revisions(&changed)?;
        self.write_lanes(lanes, &changed)?;
        if (waiting, dead) != (0, 0) {
            self.insert(&ADD_TO_TOTALS, [params![shard, waiting, dead]])?;
        }
        self.connection.commit()?;
        self.committed = true;
        Ok(())
    }

    /// Whether bulk work should do another batch in this transaction.
    pub fn has_time_left(&self) -> bool {
        Instant::now() < self.bulk_until
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.connection.dialect()
    }

    pub(crate) fn execute(&mut self, sql: &str, params: &[Value]) -> Result<()> {
        self.connection.execute(sql, params)
    }

    pub(crate) fn insert<'v, const WIDTH: usize>(
        &mut self,
        bulk: &Bulk,
        rows: impl IntoIterator<Item = [Value<'v>; WIDTH]>,
    ) -> Result<()> {
        // SQLite takes them one by one anyway, and the largest batch would need 30 MB for them all.
        let at_once = if self.dialect() == Dialect::Sqlite { 1024 } else { usize::MAX };
        let mut rows = rows.into_iter();
        loop {
            let some: Vec<_> = rows.by_ref().take(at_once).collect();
            if some.is_empty() {
                return Ok(());
            }
            self.connection.insert(bulk, some.as_flattened())?;
        }
    }

    /// Deletes the rows that have these values in the columns of `bulk`, which are integers and make
    /// up the table's primary key.
    pub(crate) fn delete_each<'v, const WIDTH: usize>(
        &mut self,
        bulk: &Bulk,
        rows: impl IntoIterator<Item = [Value<'v>; WIDTH]>,
    ) -> Result<()> {
        match rows.into_iter().collect::<Vec<_>>() {
            rows if rows.is_empty() => Ok(()),
            rows => self.connection.delete(bulk, rows.as_flattened()),
        }
    }

    pub(crate) fn query<T>(
        &mut self,
        sql: &str,
        params: &[Value],
        mut read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.connection.query(sql, params, &mut |row| read(row).map(|value| rows.push(value)))?;
        Ok(rows)
    }

    /// Runs a query once for each set of parameters: on PostgreSQL, in a single statement. The
    /// query needs a `LIMIT`, which keeps the planner from turning that into a join of its own.
    pub(crate) fn query_each<'v, T>(
        &mut self,
        sql: &str,
        sets: impl IntoIterator<Item = impl IntoIterator<Item = Value<'v>>>,
        mut read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (mut sets, mut rows) = (sets.into_iter(), Vec::new());
        if let Some(first) = sets.next() {
            let mut values = Vec::from_iter(first);
            let kinds: Vec<_> = values.iter().map(Kind::of).collect();
            values.extend(sets.flatten());
            let each = &mut |row: &mut Row| read(row).map(|value| rows.push(value));
            self.connection.query_each(sql, &kinds, &values, each)?;
        }
        Ok(rows)
    }

    /// The rows of a query that selects one column.
    pub(crate) fn column<T: FromCell>(&mut self, sql: &str, params: &[Value]) -> Result<Vec<T>> {
        self.query(sql, params, |row| row.take())
    }

    /// The result of a query that always gives one row.
    pub(crate) fn one<T>(
        &mut self,
        sql: &str,
        params: &[Value],
        read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<T> {
        let row = self.query(sql, params, read)?.pop();
        row.ok_or_else(|| crate::StoreError::Corrupt("a required row is missing".into()))
    }

    pub(crate) fn scalar<T: FromCell>(&mut self, sql: &str, params: &[Value]) -> Result<T> {
        self.one(sql, params, |row| row.take())
    }
}

impl Drop for Tx<'_> {
    fn drop(&mut self) {
        if !self.committed {
            self.connection.rollback();
        }
    }
}

/// Builds a `WHERE` clause from the filters that are present.
#[derive(Clone, Default)]
pub(crate) struct Conditions<'a> {
    pub sql: String,
    pub params: Vec<Value<'a>>,
}

impl<'a> Conditions<'a> {
    /// Adds `comparison`, followed by the value, unless the value is absent.
    pub fn and(mut self, comparison: &str, value: &'a impl crate::database::ToValue) -> Self {
        let value = value.to_value();
        if !matches!(value, Value::Null) {
            self.params.push(value);
            let keyword = if self.sql.is_empty() { "WHERE" } else { " AND" };
            self.sql += &format!("{keyword} {comparison} ${}", self.params.len());
        }
        self
    }

    /// Adds SQL that has no parameter, as the condition of a partial index must not.
    pub fn also(mut self, sql: &str) -> Self {
        self.sql += &format!(" {sql}");
        self
    }

    /// Ends the clause with an order and a limit.
    pub fn page(mut self, order: &str, limit: usize) -> Self {
        self.params.push(Value::Int(limit as i64));
        self.sql += &format!(" ORDER BY {order} LIMIT ${}", self.params.len());
        self
    }
}
