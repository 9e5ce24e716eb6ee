//! Facts that the portal and the console show beside a list or in a message.
//!
//! They only read, take no lock, and may be out of date by the time they are shown: no decision
//! rests on them.

use lacre_core::RowId;

use crate::{Result, Tx, database::params, ids::numbers};

impl Tx<'_> {
    /// Those of the deliveries that a node is sending.
    pub fn in_flight(&mut self, row_ids: impl IntoIterator<Item = RowId>) -> Result<Vec<RowId>> {
        let sql = "SELECT key FROM queue WHERE key = ANY($1) AND node + 0 <> 0";
        self.column(sql, &params![numbers(row_ids)])
    }

    /// How many tenants are paused, and the ids of up to `limit` of them.
    pub fn paused_tenants(&mut self, limit: usize) -> Result<(u64, Vec<String>)> {
        let sql =
            "SELECT count(*) OVER (), id FROM tenants WHERE paused <> 0 ORDER BY key LIMIT $1";
        let found: Vec<(u64, String)> =
            self.query(sql, &params![limit], |row| Ok((row.take()?, row.take()?)))?;
        let count = found.first().map_or(0, |(count, _)| *count);
        Ok((count, found.into_iter().map(|(_, id)| id).collect()))
    }
}
