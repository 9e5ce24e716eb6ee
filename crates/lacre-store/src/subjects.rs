//! Finding a subject's events.
//!
//! Subjects come in no order, so indexing one as it is accepted changes a page of its own. That
//! costs PostgreSQL little, since it logs only the entry: there a subject goes into the indexed
//! column `subject`. SQLite logs the whole page, while publishers wait. So there a small event's
//! subject goes into `hashed_subject`, and its hash is appended to `new_subjects`. The hashes move
//! on to `subjects` later, many to a page.
//!
//! A search reads all three places in one statement, so it sees every committed event of a store
//! that was written either way. A hash only finds candidates.

use lacre_core::RowId;
use sha2::{Digest, Sha256};

use crate::{
    Event, EventFilter, Realm, Result, Tx,
    database::{Bulk, Dialect, Kind, ToValue, Value, params},
    ids::numbers,
};

/// Every search reads about this many new hashes. The more there are, the more share a page.
const MOST_NEW: usize = 32_768;
const BATCH: usize = 1000;
/// `hashed_subject` is stored after the data, which SQLite reads on its way there.
const LARGEST_DATA: usize = 4 << 10;

const INSERT_NEW: Bulk = Bulk {
    table: "new_subjects",
    columns: &[("hash", Kind::Int), ("realm", Kind::Int), ("event", Kind::Int)],
    on_conflict: "",
};
const INSERT: Bulk = Bulk { table: "subjects", ..INSERT_NEW };

/// It is stored, so it never changes.
fn hash(subject: &str) -> i64 {
    let digest = Sha256::digest(subject);
    i32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]).into()
}

/// The values of the columns `subject` and `hashed_subject`.
pub(crate) fn columns(event: &Event, dialect: Dialect) -> [Option<&str>; 2] {
    let is_small = event.data.as_ref().is_none_or(|data| data.len() <= LARGEST_DATA);
    match dialect == Dialect::Sqlite && is_small {
        true => [None, event.subject.as_deref()],
        false => [event.subject.as_deref(), None],
    }
}

impl Tx<'_> {
    pub(crate) fn insert_hashed_subjects<'e>(
        &mut self,
        events: impl Iterator<Item = &'e Event>,
    ) -> Result<()> {
        let dialect = self.dialect();
        let rows = events.filter_map(|event| {
            let hash = Value::Int(hash(columns(event, dialect)[1]?));
            Some([hash, event.realm.to_value(), event.row_id.to_value()])
        });
        self.insert(&INSERT_NEW, rows)
    }

    /// The newest events of that subject which the rest of the filter admits, among a few more.
    pub(crate) fn row_ids_of_subject(
        &mut self,
        subject: &str,
        EventFilter { realm, row_ids, event_type, .. }: &EventFilter,
        limit: usize,
    ) -> Result<Vec<RowId>> {
        const HAS_TYPE: &str = "(e.type = $5 OR $5 IS NULL)";
        let hashed = |table: &str| {
            format!(
                "SELECT event FROM {table} WHERE hash = $7 AND realm = $1
                 AND event >= $3 AND event < $4
                 AND (SELECT hashed_subject FROM events e WHERE key = event AND {HAS_TYPE}) = $2
                 ORDER BY event DESC LIMIT $6"
            )
        };
        let sql = format!(
            "SELECT * FROM (SELECT key FROM events e WHERE realm = $1 AND subject = $2
                 AND key + 0 >= $3 AND key + 0 < $4 AND {HAS_TYPE}
                 ORDER BY key + 0 DESC LIMIT $6) plain
             UNION ALL SELECT * FROM ({}) moved UNION ALL SELECT * FROM ({}) unmoved",
            hashed("subjects"),
            hashed("new_subjects"),
        );
        let hash = hash(subject);
        self.column(
            &sql,
            &params![realm, subject, row_ids.from, row_ids.before, event_type, limit, hash],
        )
    }

    /// Call it before the events, or their subjects, are removed.
    pub(crate) fn delete_hashed_subjects(&mut self, events: &[i64]) -> Result<()> {
        let found = self.query(
            "SELECT hashed_subject, realm, key FROM events
             WHERE key = ANY($1) AND hashed_subject IS NOT NULL",
            &[Value::Ints(events)],
            |row| Ok((hash(&row.take::<String>().unwrap_or_default()), row.take()?, row.take()?)),
        )?;
        let new = self.take_new_subjects(found.iter().map(|(.., event)| *event))?;
        for (hash, realm, event) in found.iter().filter(|it| new.binary_search(it).is_err()) {
            let sql = "DELETE FROM subjects WHERE hash = $1 AND realm = $2 AND event = $3";
            self.execute(sql, &params![hash, realm, event])?;
        }
        Ok(())
    }

    /// If there are too many new hashes: the events of those that come next after `hash`, and the
    /// hash to go on from. Neighbouring hashes share pages of `subjects`.
    pub(crate) fn subjects_to_move(&mut self, hash: i64) -> Result<Option<(Vec<RowId>, i64)>> {
        let count = match self.scalar("SELECT count(*) FROM new_subjects", &[])? {
            ..=MOST_NEW => return Ok(None),
            new => (new - MOST_NEW + BATCH).min(MOST_NEW),
        };
        let next: Vec<(i64, RowId)> = self.query(
            "SELECT hash, event FROM new_subjects WHERE hash >= $1 ORDER BY hash LIMIT $2",
            &params![hash, count],
            |row| Ok((row.take()?, row.take()?)),
        )?;
        let last = next.get(count - 1).map_or(i64::MIN, |(hash, _)| *hash);
        Ok(Some((next.into_iter().map(|(_, event)| event).collect(), last)))
    }

    /// Gives those that the transaction had no time for.
    pub(crate) fn move_subjects(&mut self, mut events: Vec<RowId>) -> Result<Vec<RowId>> {
        loop {
            let taken = self.take_new_subjects(events.drain(..BATCH.min(events.len())))?;
            let rows = taken.iter().map(|(hash, realm, event)| params![*hash, *realm, *event]);
            self.insert(&INSERT, rows)?;
            if events.is_empty() || !self.has_time_left() {
                return Ok(events);
            }
        }
    }

    /// In the order of `subjects`.
    fn take_new_subjects(
        &mut self,
        events: impl Iterator<Item = RowId>,
    ) -> Result<Vec<(i64, Realm, RowId)>> {
        let mut taken = self.query(
            "DELETE FROM new_subjects WHERE event = ANY($1) RETURNING hash, realm, event",
            &params![numbers(events)],
            |row| Ok((row.take()?, row.take()?, row.take()?)),
        )?;
        taken.sort_unstable();
        Ok(taken)
    }
}
