//! Finding the newest events or deliveries that match a filter, without walking over any others.
//!
//! A listing index is made of shelves: runs of rows, in the order of their events, that agree in
//! status, or in webhook and type as well. A filter picks shelves, and their newest rows are merged.

use std::collections::BTreeSet;

use foldhash::HashMap;
use lacre_core::{DeliveryStatus, Key};

use crate::{
    DeliveryFilter, Result, Tx,
    database::{ToValue, Value, params},
    events::TYPE_HASHES,
    history::{STATUS_CODES, status_code},
    transaction::Conditions,
};

/// The expressions are those of the schema's indexes, for a table named `d`.
struct Index {
    table: &'static str,
    shelf: &'static str,
    event: &'static str,
}

const PENDING_BY_KIND: Index = Index {
    table: "queue",
    shelf: "d.webhook * 65536 + d.type_hash",
    event: "d.key - d.position",
};
const FINISHED_BY_REALM: Index =
    Index { table: "history", shelf: "d.realm * 4 + d.status", event: "d.key - d.position" };
const FINISHED_BY_KIND: Index = Index {
    table: "history",
    shelf: "(d.webhook * 65536 + d.type_hash) * 4 + d.status",
    event: "d.key - d.position",
};
const UNMATCHED_BY_TYPE: Index =
    Index { table: "events", shelf: "d.type_hash", event: "d.key + 0" };

#[derive(Clone, Copy)]
pub(crate) enum Listed {
    Events,
    Deliveries,
}

/// The newest keys found so far.
struct Search<'a> {
    filter: &'a DeliveryFilter,
    listed: Listed,
    limit: usize,
    found: BTreeSet<Key>,
}

impl Search<'_> {
    fn offer(&mut self, key: Key) {
        self.found.insert(key);
        if self.found.len() > self.limit {
            self.found.pop_first();
        }
    }

    fn would_take_older_than(&self, key: Key) -> bool {
        self.found.len() < self.limit || self.found.first().is_some_and(|oldest| *oldest < key)
    }
}

impl Tx<'_> {
    /// Heeds all of the filter but its `event` and `subject`.
    pub(crate) fn newest_keys(
        &mut self,
        filter: &DeliveryFilter,
        listed: Listed,
        limit: usize,
    ) -> Result<BTreeSet<Key>> {
        let mut search = Search { filter, listed, limit, found: BTreeSet::new() };
        self.search_finished(&mut search)?;
        if filter.status.is_none_or(|status| status == DeliveryStatus::Pending) {
            self.search_pending(&mut search)?;
        }
        if let Listed::Events = listed {
            let scope = Conditions::default().and("d.realm =", &filter.events.realm);
            let scope = scope.also("AND d.fanout = 0");
            let shelves = match filter.events.type_hash() {
                Some(hash) => vec![hash],
                None => self.shelves(&UNMATCHED_BY_TYPE, &scope, 0..TYPE_HASHES)?,
            };
            self.merge(&UNMATCHED_BY_TYPE, &scope, shelves, &mut search)?;
        }
        Ok(search.found)
    }

    fn search_finished(&mut self, search: &mut Search) -> Result<()> {
        let (filter, whole) = (search.filter, Conditions::default());
        let statuses = DeliveryStatus::ALL.iter().filter(|status| {
            **status != DeliveryStatus::Pending && filter.status.is_none_or(|only| only == **status)
        });
        let codes: Vec<_> = statuses.map(|status| status_code(*status)).collect();
        let with_statuses = |group: i64| codes.iter().map(move |code| group * STATUS_CODES + code);
        let (index, shelves) = match (filter.webhook, filter.events.type_hash()) {
            (None, None) => (FINISHED_BY_REALM, with_statuses(filter.events.realm.0).collect()),
            (Some(webhook), None) => {
                let width = TYPE_HASHES * STATUS_CODES;
                let range = webhook.0 * width..(webhook.0 + 1) * width;
                let mut shelves = self.shelves(&FINISHED_BY_KIND, &whole, range)?;
                shelves.retain(|shelf| codes.contains(&(shelf % STATUS_CODES)));
                (FINISHED_BY_KIND, shelves)
            }
            (webhook, Some(hash)) => {
                let webhooks = match webhook {
                    Some(webhook) => vec![webhook],
                    None => self.webhook_keys(filter.events.realm)?,
                };
                let kinds = webhooks.iter().map(|webhook| webhook.0 * TYPE_HASHES + hash);
                (FINISHED_BY_KIND, kinds.flat_map(with_statuses).collect())
            }
        };
        self.merge(&index, &whole, shelves, search)
    }

    fn search_pending(&mut self, search: &mut Search) -> Result<()> {
        let (filter, hash) = (search.filter, search.filter.events.type_hash());
        let range = filter.webhook.map_or(0..i64::MAX, |webhook| {
            webhook.0 * TYPE_HASHES..(webhook.0 + 1) * TYPE_HASHES
        });
        for node in self.column::<i64>("SELECT key FROM nodes UNION ALL SELECT 0", &[])? {
            let scope =
                Conditions::default().and("d.node =", &node).and("d.realm =", &filter.events.realm);
            let mut shelves = self.shelves(&PENDING_BY_KIND, &scope, range.clone())?;
            shelves.retain(|shelf| hash.is_none_or(|hash| hash == shelf % TYPE_HASHES));
            self.merge(&PENDING_BY_KIND, &scope, shelves, search)?;
        }
        Ok(())
    }

    /// The shelves in a range that hold anything, found by jumping from each to the next.
    fn shelves(
        &mut self,
        Index { table, shelf, .. }: &Index,
        scope: &Conditions,
        range: std::ops::Range<i64>,
    ) -> Result<Vec<i64>> {
        let within = scope.clone().and(&format!("{shelf} <"), &range.end);
        let sql = format!(
            "WITH RECURSIVE shelves (shelf) AS (
                 SELECT CAST(${first} AS BIGINT) - 1
                 UNION ALL
                 SELECT (SELECT {shelf} FROM {table} d {within} AND {shelf} > shelves.shelf
                         ORDER BY {shelf} LIMIT 1)
                 FROM shelves WHERE shelf IS NOT NULL)
             SELECT shelf FROM shelves WHERE shelf >= ${first}",
            first = within.params.len() + 1,
            within = within.sql,
        );
        self.column(&sql, &[&within.params[..], &params![range.start]].concat())
    }

    /// Reads an even share of each shelf, and then ever more of those that may still add to the
    /// result. So it reads a few times the limit, however the rows are spread.
    fn merge(
        &mut self,
        Index { table, shelf, event }: &Index,
        scope: &Conditions,
        mut shelves: Vec<i64>,
        search: &mut Search,
    ) -> Result<()> {
        let filter = &search.filter.events;
        let (select, order, before) = match search.listed {
            Listed::Events => (format!("DISTINCT {event}"), format!("{event} DESC"), None),
            // A page may end among one event's deliveries.
            Listed::Deliveries => {
                ("d.key".into(), format!("{event} DESC, d.key DESC"), Some(filter.keys.before))
            }
        };
        let conditions = scope
            .clone()
            .and(&format!("{event} >="), &filter.keys.from)
            .and(&format!("{event} <"), &filter.keys.before)
            .and("d.key + 0 <", &before)
            .and(&format!("(SELECT type FROM events WHERE key = {event}) ="), &filter.event_type);
        let last = conditions.params.len();
        let sql = format!(
            "SELECT {select}, ${which} FROM {table} d {} AND {shelf} = ${which}
             ORDER BY {order} LIMIT ${most}",
            conditions.sql,
            which = last + 1,
            most = last + 2,
        );
        let mut share = search.limit.div_ceil(shelves.len().max(1));
        while !shelves.is_empty() {
            let sets = shelves.iter().map(|shelf| {
                conditions.params.iter().copied().chain([Value::Int(*shelf), share.to_value()])
            });
            let mut read = HashMap::<i64, (usize, Key)>::default();
            for (key, shelf) in self.query_each(&sql, sets, |row| Ok((row.take()?, row.take()?)))? {
                let (count, oldest) = read.entry(shelf).or_insert((0, key));
                (*count, *oldest) = (*count + 1, key.min(*oldest));
                search.offer(key);
            }
            read.retain(|_, (count, oldest)| {
                *count == share && search.would_take_older_than(*oldest)
            });
            shelves = read.into_keys().collect();
            share = search.limit.min(share * 4);
        }
        Ok(())
    }
}
