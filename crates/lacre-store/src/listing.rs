//! Finding the newest events or deliveries that match a filter, without walking over any others.
//!
//! A realm's part of a listing index is made of runs: adjacent rows, in the order of their events,
//! that agree in status, webhook and type. A filter picks runs, and their newest rows are merged.
//! So one index serves every filter, at a cost that grows with the runs and not with the rows.

use std::{collections::BTreeSet, ops::Range};

use foldhash::HashMap;
use lacre_core::{DeliveryStatus, RowId};

use crate::{
    DeliveryFilter, IdRange, Result, Tx,
    added::LATEST_ADDED,
    database::{ToValue, Value, params},
    events::TYPE_HASHES,
    history::status_code,
    transaction::Conditions,
};

/// The expressions are those of the schema's indexes, for a table named `d`.
struct Index {
    table: &'static str,
    run: &'static str,
    event: &'static str,
}

const PENDING: Index =
    Index { table: "queue", run: "d.webhook * 65536 + d.type_hash", event: "d.key - d.position" };
const FINISHED: Index = Index { table: "history", ..PENDING };
const UNMATCHED: Index = Index { table: "events", run: "d.type_hash", event: "d.key + 0" };

#[derive(Clone, Copy)]
pub(crate) enum Listed {
    Events,
    Deliveries,
    /// The oldest, in place of the newest.
    OldestEvents,
}

/// The best row ids found so far.
struct Search<'a> {
    filter: &'a DeliveryFilter,
    listed: Listed,
    limit: usize,
    found: BTreeSet<RowId>,
}

impl Search<'_> {
    fn wants_oldest(&self) -> bool {
        matches!(self.listed, Listed::OldestEvents)
    }

    /// The one that would be listed later.
    fn worse(&self, one: RowId, other: RowId) -> RowId {
        if self.wants_oldest() { one.max(other) } else { one.min(other) }
    }

    fn offer(&mut self, row_id: RowId) {
        self.found.insert(row_id);
        if let Some(worst) = self.worst().filter(|_| self.found.len() > self.limit) {
            self.found.remove(&worst);
        }
    }

    fn worst(&self) -> Option<RowId> {
        Some(self.worse(*self.found.first()?, *self.found.last()?))
    }

    /// The row id that a newcomer has to beat, once there are enough.
    fn cutoff(&self) -> Option<RowId> {
        self.worst().filter(|_| self.found.len() == self.limit)
    }

    fn events_of_use(&self) -> IdRange {
        let all = self.filter.events.row_ids;
        let from = match (self.cutoff(), self.listed) {
            (None, _) => return all,
            (Some(cutoff), Listed::OldestEvents) => return all.below(cutoff),
            (Some(cutoff), Listed::Events) => cutoff,
            (Some(cutoff), Listed::Deliveries) => {
                RowId::first_at(cutoff.created_at() - LATEST_ADDED)
            }
        };
        IdRange { from: from.max(all.from), ..all }
    }
}

impl Tx<'_> {
    /// Heeds all of the filter but its `event`, `subject` and `tag`.
    pub(crate) fn listed_row_ids(
        &mut self,
        filter: &DeliveryFilter,
        listed: Listed,
        limit: usize,
    ) -> Result<BTreeSet<RowId>> {
        let mut search = Search { filter, listed, limit, found: BTreeSet::new() };
        let realm = Conditions::default().and("d.realm =", &filter.events.realm);
        let range = filter
            .webhook
            .map_or(0..i64::MAX, |webhook| webhook.0 * TYPE_HASHES..(webhook.0 + 1) * TYPE_HASHES);
        for &status in DeliveryStatus::ALL {
            let (index, column, values) = match status {
                _ if filter.status.is_some_and(|only| only != status) => continue,
                DeliveryStatus::Pending => {
                    let nodes = self.column("SELECT key FROM nodes UNION ALL SELECT 0", &[])?;
                    (PENDING, "d.node =", nodes)
                }
                _ => (FINISHED, "d.status =", vec![status_code(status)]),
            };
            for value in values {
                let scope = realm.clone().and(column, &value);
                self.search(&index, &scope, range.clone(), &mut search)?;
            }
        }
        if !matches!(listed, Listed::Deliveries) && filter.webhook.is_none() {
            let scope = realm.also("AND d.fanout = 0");
            self.search(&UNMATCHED, &scope, 0..TYPE_HASHES, &mut search)?;
        }
        Ok(search.found)
    }

    fn search(
        &mut self,
        index: &Index,
        scope: &Conditions,
        range: Range<i64>,
        search: &mut Search,
    ) -> Result<()> {
        let runs = self.runs(index, scope, range, search.filter.events.type_hash())?;
        self.merge(index, scope, runs, search)
    }

    /// The runs in a range that hold anything, found by jumping from each to the next: with a
    /// type, to the next that could have it.
    fn runs(
        &mut self,
        Index { table, run, .. }: &Index,
        scope: &Conditions,
        range: Range<i64>,
        type_hash: Option<i64>,
    ) -> Result<Vec<i64>> {
        let (stride, wanted) = type_hash.map_or((1, 0), |hash| (TYPE_HASHES, hash));
        let within = scope.clone().and(&format!("{run} <"), &range.end);
        let given = within.params.len();
        let [first, step, offset] = [1, 2, 3].map(|n| format!("CAST(${} AS BIGINT)", given + n));
        let sql = format!(
            "WITH RECURSIVE runs (run) AS (
                 SELECT {first} - 1
                 UNION ALL
                 SELECT (SELECT {run} FROM {table} d {within}
                         AND {run} >= run + {step} - (run + {step} - {offset}) % {step}
                         ORDER BY {run} LIMIT 1)
                 FROM runs WHERE run IS NOT NULL)
             SELECT run FROM runs WHERE run >= {first} AND run % {step} = {offset}",
            within = within.sql,
        );
        self.column(&sql, &[&within.params[..], &params![range.start, stride, wanted]].concat())
    }

    /// Reads an equal batch of each run, and then ever more of those that may still add to the
    /// result. So it reads a few times the limit, however the rows are spread.
    fn merge(
        &mut self,
        Index { table, run, event }: &Index,
        scope: &Conditions,
        mut runs: Vec<i64>,
        search: &mut Search,
    ) -> Result<()> {
        let filter = &search.filter.events;
        let (select, before) = match search.listed {
            Listed::Events | Listed::OldestEvents => (*event, None),
            // A page may end among one event's deliveries.
            Listed::Deliveries => ("d.key", Some(filter.row_ids.before)),
        };
        let conditions = scope
            .clone()
            .and("d.key + 0 <", &before)
            .and(&format!("(SELECT type FROM events WHERE key = {event}) ="), &filter.event_type);
        let last = conditions.params.len();
        let sql = format!(
            "SELECT {select}, ${which} FROM {table} d {} AND {run} = ${which}
             AND {event} >= ${from} AND {event} < ${before} ORDER BY {event} {order} LIMIT ${most}",
            conditions.sql,
            which = last + 1,
            from = last + 2,
            before = last + 3,
            most = last + 4,
            order = if search.wants_oldest() { "ASC" } else { "DESC" },
        );
        let mut batch = search.limit.div_ceil(runs.len().max(1));
        while !runs.is_empty() {
            let IdRange { from, before } = search.events_of_use();
            let sets = runs.iter().map(|run| {
                conditions.params.iter().copied().chain([
                    Value::Int(*run),
                    from.to_value(),
                    before.to_value(),
                    batch.to_value(),
                ])
            });
            let mut read = HashMap::<i64, (usize, RowId)>::default();
            for (row_id, run) in
                self.query_each(&sql, sets, |row| Ok((row.take()?, row.take()?)))?
            {
                let (count, worst) = read.entry(run).or_insert((0, row_id));
                (*count, *worst) = (*count + 1, search.worse(row_id, *worst));
                search.offer(row_id);
            }
            read.retain(|_, (count, worst)| {
                let may_beat = |cutoff| search.worse(cutoff, *worst) != *worst;
                *count == batch && search.cutoff().is_none_or(may_beat)
            });
            runs = read.into_keys().collect();
            batch = search.limit.min(batch * 4);
        }
        Ok(())
    }
}
