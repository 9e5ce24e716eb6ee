//! Lists: newest first, continued from the last row id seen, so that rows which come and go meanwhile
//! cause no gap and no repeat.

use lacre_core::{Cursor, rules};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Problem, Result};

const DEFAULT_LIMIT: usize = 50;
const MOST: usize = 250;
/// A page that is filtered by a pattern looks at no more rows than these two allow.
const ROWS_AT_ONCE: usize = 1000;
const MOST_FETCHES: usize = 20;

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub data: Vec<T>,
    /// Pass it as `cursor` to get the next page. Null on the last.
    #[schema(required)]
    pub next_cursor: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    /// The most items to return.
    #[param(minimum = 1, maximum = 250, default = 50)]
    pub limit: Option<usize>,
    /// The previous page's `nextCursor`.
    pub cursor: Option<String>,
}

/// A checked page request.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub before: i64,
    pub limit: usize,
    /// Where a search gave up, with older rows still to be looked at.
    pub stopped_at: Option<i64>,
}

impl PageQuery {
    pub(crate) fn span(&self) -> Result<Span> {
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MOST).contains(&limit) {
            return Err(Problem::OutOfRange { least: 1, most: MOST as u64 }.at("limit"));
        }
        let cursor = self.cursor.as_deref().filter(|cursor| !cursor.is_empty());
        let cursor = cursor.map_or(Some(Cursor(i64::MAX)), Cursor::parse);
        let Cursor(before) = cursor.ok_or(Problem::InvalidCursor)?;
        Ok(Span { before, limit, stopped_at: None })
    }
}

impl<T> Page<T> {
    /// For a list that is held whole in memory: without a `limit`, all the rest of it.
    pub fn narrow(self, query: &PageQuery) -> Result<Self> {
        let mut span = query.span()?;
        span.limit = query.limit.unwrap_or(self.data.len());
        // Row ids fall along a list.
        let rows = (0..i64::MAX).rev().zip(self.data).filter(|(row_id, _)| *row_id < span.before);
        span.page(rows.collect(), |(row_id, _)| *row_id, |(_, item)| Ok(item))
    }
}

impl Span {
    /// One more than is wanted, to learn whether another page follows.
    pub fn fetch(self) -> usize {
        self.limit + 1
    }

    /// The rows for this page whose event type matches the pattern, if there is one. `fetch` gives
    /// the newest rows before a row id, and `describe` a row's row id and type. No index serves a
    /// pattern, so a rare one ends the page early, and its cursor goes on from there.
    pub fn matching<R>(
        &mut self,
        pattern: Option<String>,
        mut fetch: impl FnMut(i64, usize) -> Result<Vec<R>>,
        describe: impl Fn(&R) -> (i64, &str),
    ) -> Result<Vec<R>> {
        let Some(pattern) = pattern else { return fetch(self.before, self.fetch()) };
        let (mut found, mut before, mut count) = (Vec::new(), self.before, self.fetch());
        for _ in 0..MOST_FETCHES {
            let rows = fetch(before, count)?;
            let is_last = rows.len() < count;
            before = rows.last().map_or(before, |row| describe(row).0);
            found.extend(rows.into_iter().filter(|row| rules::matches(&pattern, describe(row).1)));
            if is_last || found.len() > self.limit {
                return Ok(found);
            }
            count = ROWS_AT_ONCE;
        }
        self.stopped_at = Some(before);
        Ok(found)
    }

    pub fn page<R, T>(
        self,
        mut rows: Vec<R>,
        row_id: impl Fn(&R) -> i64,
        view: impl FnMut(R) -> Result<T>,
    ) -> Result<Page<T>> {
        let more = rows.len() > self.limit;
        rows.truncate(self.limit);
        let last = rows.last().filter(|_| more).map(row_id).or(self.stopped_at);
        let next_cursor = last.map(|row_id| Cursor(row_id).to_string());
        Ok(Page { data: rows.into_iter().map(view).collect::<Result<_>>()?, next_cursor })
    }
}
