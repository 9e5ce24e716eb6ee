//! The record of each request. An attempt is written once, in the commit that settles it.
//!
//! Only an erasure changes it afterwards, by removing what the receiver answered.

use std::collections::BTreeMap;

use lacre_core::{FailureKind, RowId, Timestamp};

use crate::{
    Delivery, QueueRow, Result, Route, Tx,
    database::{Bulk, Kind, ToValue, params},
    ids::numbers,
    routes::Numbered,
};

/// One HTTP request of a delivery.
#[derive(Clone, Debug)]
pub struct Attempt {
    /// From 1. Replays go on counting.
    pub number: u32,
    pub started_at: Timestamp,
    pub duration_ms: u32,
    /// None when no answer came.
    pub status: Option<u16>,
    /// None for a success.
    pub failure: Option<FailureKind>,
    pub error: Option<String>,
    /// The start of the answer's body, as it came. None without an answer, and once erased.
    pub response: Option<Vec<u8>>,
}

/// An attempt as it is read back.
#[derive(Clone, Debug)]
pub struct RecordedAttempt {
    pub attempt: Attempt,
    /// None for one from before routes were recorded.
    pub route: Option<Route>,
    pub url: Option<String>,
}

const INSERT: Bulk = Bulk {
    table: "attempts",
    columns: &[
        ("delivery", Kind::Int),
        ("number", Kind::Int),
        ("started_at", Kind::Int),
        ("duration_ms", Kind::Int),
        ("status", Kind::Int),
        ("failure", Kind::Text),
        ("error", Kind::Text),
        ("response", Kind::Bytes),
        ("route", Kind::Int),
    ],
    on_conflict: "",
};

impl Tx<'_> {
    pub fn insert_attempts(&mut self, attempts: &[(&QueueRow, &Attempt, Route)]) -> Result<()> {
        let known = &mut Numbered::new();
        let routes =
            attempts.iter().map(|(row, _, route)| self.pack_route(row.webhook, *route, known));
        let routes = routes.collect::<Result<Vec<_>>>()?;
        let rows = attempts.iter().zip(&routes).map(|((row, attempt, _), route)| {
            [
                row.row_id.to_value(),
                attempt.number.to_value(),
                attempt.started_at.to_value(),
                attempt.duration_ms.to_value(),
                attempt.status.to_value(),
                attempt.failure.to_value(),
                attempt.error.to_value(),
                attempt.response.to_value(),
                route.to_value(),
            ]
        });
        self.insert(&INSERT, rows)
    }

    /// By delivery, oldest first.
    pub fn attempts(
        &mut self,
        deliveries: &[Delivery],
        with_responses: bool,
    ) -> Result<BTreeMap<RowId, Vec<RecordedAttempt>>> {
        let webhooks = BTreeMap::from_iter(deliveries.iter().map(|it| (it.row_id, it.webhook)));
        let sql = format!(
            "SELECT delivery, route, number, started_at, duration_ms, status, failure, error, {}
             FROM attempts WHERE delivery = ANY($1)",
            if with_responses { "response" } else { "NULL" }
        );
        let mut rows = self.query(&sql, &params![numbers(webhooks.keys().copied())], |row| {
            let (delivery, route): (RowId, Option<i64>) = (row.take()?, row.take()?);
            let attempt = Attempt {
                number: row.take()?,
                started_at: row.take()?,
                duration_ms: row.take()?,
                status: row.take()?,
                failure: row.take()?,
                error: row.take()?,
                response: row.take()?,
            };
            Ok((delivery, route, attempt))
        })?;
        rows.sort_by_key(|(delivery, _, attempt)| (*delivery, attempt.number));
        let packed =
            rows.iter().filter_map(|(delivery, route, _)| Some((webhooks[delivery], (*route)?)));
        let mut routes = self.unpack_routes(&packed.collect::<Vec<_>>())?.into_iter();
        let mut attempts = BTreeMap::<_, Vec<_>>::new();
        for (delivery, packed, attempt) in rows {
            let (route, url) = packed.and_then(|_| routes.next()).unzip();
            attempts.entry(delivery).or_default().push(RecordedAttempt {
                attempt,
                route,
                url: url.flatten(),
            });
        }
        Ok(attempts)
    }
}
