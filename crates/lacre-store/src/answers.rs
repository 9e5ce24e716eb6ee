//! The first answers to requests that must act only once. An answer can hold a secret, so each is
//! sealed, and tied to its row.

use base64::{Engine, prelude::BASE64_STANDARD};
use lacre_core::Timestamp;

use crate::{MasterKey, Result, Tx, database::params};

const ROWS_AT_ONCE: usize = 500;

/// Where a request stands.
pub enum Earlier {
    /// It is new, and is now reserved for the caller.
    None,
    /// Someone else has reserved it, and has no answer yet.
    Running,
    Answered(Vec<u8>),
}

/// What an answer is removed with, by their public ids.
#[derive(Clone, Copy)]
pub struct Owners<'a> {
    pub tenant: Option<&'a str>,
    pub object: Option<&'a str>,
}

fn label(hash: &[u8]) -> String {
    format!("answer {}", BASE64_STANDARD.encode(hash))
}

impl Tx<'_> {
    /// While another transaction is reserving the same request, this waits for its end.
    pub fn reserve_answer(
        &mut self,
        hash: &[u8],
        now: Timestamp,
        until: Timestamp,
    ) -> Result<Earlier> {
        let reserved: Vec<Timestamp> = self.column(
            "INSERT INTO answers (hash, expires_at) VALUES ($1, $2) ON CONFLICT (hash)
             DO UPDATE SET tenant = NULL, object = NULL, answer = NULL, expires_at = $2
             WHERE answers.expires_at <= $3 RETURNING expires_at",
            &params![hash, until, now],
        )?;
        if !reserved.is_empty() {
            return Ok(Earlier::None);
        }
        Ok(self.answer(hash, now)?.map_or(Earlier::Running, Earlier::Answered))
    }

    pub fn answer(&mut self, hash: &[u8], now: Timestamp) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT answer, expires_at FROM answers WHERE hash = $1";
        let row: Option<(Option<Vec<u8>>, Timestamp)> =
            self.query(sql, &params![hash], |row| Ok((row.take()?, row.take()?)))?.pop();
        let sealed = row.and_then(|(sealed, expires_at)| sealed.filter(|_| expires_at > now));
        sealed.map(|sealed| self.master_key.open(&label(hash), &sealed)).transpose()
    }

    /// Fills in a reservation.
    pub fn save_answer(
        &mut self,
        hash: &[u8],
        answer: &[u8],
        Owners { tenant, object }: Owners,
        until: Timestamp,
    ) -> Result<()> {
        // Were the key rotated under this node, it would seal what no node can open.
        self.check_master_key()?;
        let sealed = self.master_key.seal(&label(hash), answer);
        self.execute(
            "UPDATE answers SET tenant = $2, object = $3, answer = $4, expires_at = $5
             WHERE hash = $1",
            &params![hash, tenant, object, sealed, until],
        )
    }

    pub fn release_answer(&mut self, hash: &[u8]) -> Result<()> {
        self.execute("DELETE FROM answers WHERE hash = $1 AND answer IS NULL", &params![hash])
    }

    pub fn delete_answers_about(&mut self, object: &str) -> Result<()> {
        self.execute("DELETE FROM answers WHERE object = $1", &params![object])
    }

    pub fn delete_answers_of(&mut self, tenant: &str) -> Result<()> {
        self.execute("DELETE FROM answers WHERE tenant = $1", &params![tenant])
    }

    /// Those of one tenant's that are about `object`, which other tenants' may be about too.
    pub fn delete_answers_in(&mut self, tenant: &str, object: &str) -> Result<()> {
        // The `||` keeps a planner from walking the index by object through every tenant.
        let sql = "DELETE FROM answers WHERE tenant = $1 AND object || '' = $2";
        self.execute(sql, &params![tenant, object])
    }

    /// Removes a batch. True when there may be more.
    pub fn expire_answers(&mut self, now: Timestamp) -> Result<bool> {
        let times: Vec<Timestamp> = self.column(
            "SELECT expires_at FROM answers WHERE expires_at <= $1 ORDER BY expires_at LIMIT $2",
            &params![now, ROWS_AT_ONCE],
        )?;
        if let Some(last) = times.last() {
            self.execute("DELETE FROM answers WHERE expires_at <= $1", &params![last])?;
        }
        Ok(times.len() == ROWS_AT_ONCE)
    }

    pub(crate) fn reseal_answers(&mut self, new: &MasterKey) -> Result<()> {
        let mut after = Vec::new();
        loop {
            let rows: Vec<(Vec<u8>, Vec<u8>)> = self.query(
                "SELECT hash, answer FROM answers WHERE hash > $1 AND answer IS NOT NULL
                 ORDER BY hash LIMIT $2",
                &params![after, ROWS_AT_ONCE],
                |row| Ok((row.take()?, row.take()?)),
            )?;
            if rows.is_empty() {
                return Ok(());
            }
            for (hash, sealed) in rows {
                let label = label(&hash);
                // One that is damaged stays so until it expires.
                if let Ok(plain) = self.master_key.open(&label, &sealed) {
                    let sql = "UPDATE answers SET answer = $2 WHERE hash = $1";
                    self.execute(sql, &params![hash, new.seal(&label, &plain)])?;
                }
                after = hash;
            }
        }
    }

    /// Records a limit's present value, and gives the highest that it has had.
    pub fn highest_limit(&mut self, name: &str, bytes: usize) -> Result<usize> {
        self.execute(
            "INSERT INTO highest_limits (name, bytes) VALUES ($1, $2) ON CONFLICT (name)
             DO UPDATE SET bytes = $2 WHERE highest_limits.bytes < $2",
            &params![name, bytes],
        )?;
        self.scalar("SELECT bytes FROM highest_limits WHERE name = $1", &params![name])
    }
}
