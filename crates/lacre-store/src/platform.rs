//! The one row that describes the whole platform, and the serials that number the small tables' rows.
//!
//! On PostgreSQL the row is written only when the operator changes a setting. Anything that every
//! change wrote there would make all tenants' writers queue for it.

use serde::{Deserialize, Serialize};

use crate::{
    Result, Tx,
    database::{Dialect, Row, params},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlatformState {
    /// Grows whenever one of the platform's keys is revoked.
    pub keys_revision: i64,
    pub paused: bool,
    /// How often sending has been resumed, which tells a node that was started paused to go on.
    pub resumes: i64,
}

impl PlatformState {
    pub(crate) const COLUMNS: &str =
        "coalesce((SELECT revision FROM revisions WHERE tenant = -1), 0), paused, resumes";

    pub(crate) fn read(row: &mut Row) -> Result<Self> {
        Ok(Self { keys_revision: row.take()?, paused: row.take()?, resumes: row.take()? })
    }
}

/// How the platform presents itself in the portal and in emails.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Branding {
    pub name: String,
    /// An image as a `data:` URL, so that pages load nothing from other hosts.
    pub logo: Option<String>,
    /// As `#rrggbb`.
    pub color: Option<String>,
    /// The origins that may show the portal in a frame.
    pub frame_origins: Vec<String>,
}

impl Default for Branding {
    fn default() -> Self {
        Self { name: "Lacre".into(), logo: None, color: None, frame_origins: Vec::new() }
    }
}

impl Tx<'_> {
    pub fn platform_state(&mut self) -> Result<PlatformState> {
        let sql = format!("SELECT {} FROM platform WHERE id = 0", PlatformState::COLUMNS);
        self.one(&sql, &[], PlatformState::read)
    }

    /// A row id that no row has had, for any table whose ids are not dated. It takes no lock.
    pub fn next_serial(&mut self) -> Result<i64> {
        if self.serials.is_empty() {
            // Whatever is made gets an entry in the audit log, so two spare a round trip.
            self.reserve_serials(2)?;
        }
        Ok(self.serials.pop_front().expect("one was reserved"))
    }

    /// Lets the next `count` calls of `next_serial` go without a statement.
    pub fn reserve_serials(&mut self, count: usize) -> Result<()> {
        let missing = count.saturating_sub(self.serials.len()) as i64;
        let reserved: Vec<i64> = match self.dialect() {
            _ if missing == 0 => return Ok(()),
            Dialect::Postgres => self.column(
                "SELECT (SELECT last_serial FROM platform WHERE id = 0) + nextval('serials')
                 FROM generate_series(1, $1::bigint)",
                &params![missing],
            )?,
            Dialect::Sqlite => {
                let last: i64 = self.scalar(
                    "UPDATE platform SET last_serial = last_serial + $1 WHERE id = 0
                     RETURNING last_serial",
                    &params![missing],
                )?;
                (last - missing + 1..=last).collect()
            }
        };
        self.serials.extend(reserved);
        Ok(())
    }

    pub fn set_platform_paused(&mut self, paused: bool) -> Result<()> {
        self.execute(
            "UPDATE platform SET paused = $1, resumes = resumes + $2 WHERE id = 0",
            &params![paused, !paused],
        )
    }

    /// The bytes that the store's tables and indexes take on disk.
    pub fn size(&mut self) -> Result<i64> {
        let sql = match self.dialect() {
            Dialect::Sqlite => {
                "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
            }
            Dialect::Postgres => {
                "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
                 WHERE relnamespace = 'lacre'::regnamespace AND relkind = 'r'"
            }
        };
        self.scalar(sql, &[])
    }

    pub fn branding(&mut self) -> Result<Branding> {
        let stored: Option<String> =
            self.scalar("SELECT branding FROM platform WHERE id = 0", &[])?;
        Ok(stored.map(|json| serde_json::from_str(&json)).transpose()?.unwrap_or_default())
    }

    pub fn set_branding(&mut self, branding: &Branding) -> Result<()> {
        self.execute(
            "UPDATE platform SET branding = $1 WHERE id = 0",
            &params![serde_json::to_string(branding)?],
        )
    }
}
