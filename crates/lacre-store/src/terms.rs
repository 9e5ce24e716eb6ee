//! Finding events by a term: their subject, or one of their tags.
//!
//! Terms come in no order, so indexing one as it is accepted changes a page of its own. That costs
//! PostgreSQL little, since it logs only the entry: there the column `subject_2` has an index, and a
//! tag's hash goes straight to `terms`. SQLite logs the whole page, while publishers wait. So there
//! the hashes of both are appended to `new_terms`, and move on to `terms` later, many to a page.
//! The events of schema 1, and large ones on SQLite, have their subjects in the column `subject`.
//!
//! A search reads all these places, so it sees every committed event of a store that was written
//! either way. A hash only finds candidates.

use lacre_core::RowId;
use sha2::{Digest, Sha256};

use crate::{
    Event, EventFilter, Realm, Result, Tx,
    database::{Bulk, Dialect, Kind, Value, params},
    ids::numbers,
};

/// Every search reads about this many new hashes. The more there are, the more share a page.
const MOST_NEW: usize = 32_768;
const BATCH: usize = 1000;
/// `subject_2` is stored after the data, which SQLite reads on its way there.
const LARGEST_DATA: usize = 32 << 10;

const INSERT_NEW: Bulk = Bulk {
    table: "new_terms",
    columns: &[("hash", Kind::Int), ("realm", Kind::Int), ("event", Kind::Int)],
    on_conflict: "",
};
const INSERT: Bulk = Bulk { table: "terms", ..INSERT_NEW };

/// It is stored, so it never changes.
pub(crate) fn hash(term: &str) -> i64 {
    let digest = Sha256::digest(term);
    i32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]).into()
}

/// Each once.
fn hashes(subject: Option<&str>, tags: &[String]) -> Vec<i64> {
    let mut hashes: Vec<_> = tags.iter().map(String::as_str).chain(subject).map(hash).collect();
    hashes.sort_unstable();
    hashes.dedup();
    hashes
}

/// The values of the columns `subject` and `subject_2`.
pub(crate) fn subject_columns(event: &Event, dialect: Dialect) -> [Option<&str>; 2] {
    let is_large = event.data.as_ref().is_some_and(|data| data.len() > LARGEST_DATA);
    match dialect == Dialect::Sqlite && is_large {
        true => [event.subject.as_deref(), None],
        false => [None, event.subject.as_deref()],
    }
}

/// The value of the column `tags`, which holds that of any one of them.
pub(crate) fn join_tags(tags: &[String]) -> Option<String> {
    (!tags.is_empty()).then(|| format!("\n{}\n", tags.join("\n")))
}

pub(crate) fn split_tags(column: Option<String>) -> Vec<String> {
    column.iter().flat_map(|tags| tags.split_terminator('\n').skip(1)).map(Into::into).collect()
}

impl Tx<'_> {
    pub(crate) fn insert_terms<'e>(
        &mut self,
        events: impl Iterator<Item = &'e Event>,
    ) -> Result<()> {
        let dialect = self.dialect();
        let is_deferred = dialect == Dialect::Sqlite;
        let rows = events.flat_map(|event| {
            let subject = subject_columns(event, dialect)[1].filter(|_| is_deferred);
            let row = |hash| [hash, event.realm.0, event.row_id.0].map(Value::Int);
            hashes(subject, &event.tags).into_iter().map(row)
        });
        self.insert(if is_deferred { &INSERT_NEW } else { &INSERT }, rows)
    }

    /// The newest events that a filter with a subject or a tag admits, among a few more.
    pub(crate) fn row_ids_of_term(
        &mut self,
        filter: &EventFilter,
        limit: usize,
    ) -> Result<Vec<RowId>> {
        const IS_ADMITTED: &str = "(e.type = $5 OR $5 IS NULL)
            AND (coalesce(e.subject, e.subject_2) = $2 OR $2 IS NULL)
            AND (replace(e.tags, $8, '') <> e.tags OR $8 IS NULL)";
        let EventFilter { realm, row_ids, event_type, subject, tag } = filter;
        let hashed = ["terms", "new_terms"].into_iter().map(|table| {
            format!(
                "SELECT event FROM {table} WHERE hash = $7 AND realm = $1
                 AND event >= $3 AND event < $4
                 AND (SELECT 1 FROM events e WHERE key = event AND {IS_ADMITTED}) = 1
                 ORDER BY event DESC LIMIT $6"
            )
        });
        let plain = self.subject_indexes().iter().filter(|_| subject.is_some()).map(|column| {
            format!(
                "SELECT key FROM events e WHERE realm = $1 AND {column} = $2
                 AND key + 0 >= $3 AND key + 0 < $4 AND {IS_ADMITTED}
                 ORDER BY key + 0 DESC LIMIT $6"
            )
        });
        let places = hashed.chain(plain).map(|sql| format!("SELECT * FROM ({sql}) place"));
        let hash = hash(subject.as_ref().or(tag.as_ref()).expect("the filter has a term"));
        let tag = join_tags(tag.as_slice());
        self.column(
            &places.collect::<Vec<_>>().join(" UNION ALL "),
            &params![realm, subject, row_ids.from, row_ids.before, event_type, limit, hash, tag],
        )
    }

    /// The columns of `events` in which an index finds a subject.
    pub(crate) fn subject_indexes(&self) -> &'static [&'static str] {
        match self.dialect() {
            Dialect::Sqlite => &["subject"],
            Dialect::Postgres => &["subject", "subject_2"],
        }
    }

    /// Call it before the events, or their terms, are removed.
    pub(crate) fn delete_terms(&mut self, events: &[i64]) -> Result<()> {
        // PostgreSQL has the hashes of subjects only in a store that was copied from SQLite.
        let found = self.query(
            "SELECT subject_2, tags, realm, key FROM events WHERE key = ANY($1)
             AND (subject_2 IS NOT NULL OR tags IS NOT NULL)",
            &[Value::Ints(events)],
            |row| {
                let (subject, tags): (Option<String>, _) = (row.take().ok(), row.take().ok());
                let (realm, event): (Realm, RowId) = (row.take()?, row.take()?);
                let hashes = hashes(subject.as_deref(), &split_tags(tags));
                Ok(hashes.into_iter().map(move |hash| (hash, realm, event)))
            },
        )?;
        let found: Vec<_> = found.into_iter().flatten().collect();
        if found.is_empty() {
            return Ok(());
        }
        let new = self.take_new_terms(found.iter().map(|(.., event)| *event))?;
        let moved = found.iter().filter(|it| new.binary_search(it).is_err());
        self.delete_each(&INSERT, moved.map(|(hash, realm, event)| params![*hash, *realm, *event]))
    }

    /// If there are too many new hashes: the events of those that come next after `hash`, and the
    /// hash to go on from. Neighbouring hashes share pages of `terms`.
    pub(crate) fn terms_to_move(&mut self, hash: i64) -> Result<Option<(Vec<RowId>, i64)>> {
        let count = match self.scalar("SELECT count(*) FROM new_terms", &[])? {
            ..=MOST_NEW => return Ok(None),
            new => (new - MOST_NEW + BATCH).min(MOST_NEW),
        };
        let next: Vec<(i64, RowId)> = self.query(
            "SELECT hash, event FROM new_terms WHERE hash >= $1 ORDER BY hash LIMIT $2",
            &params![hash, count],
            |row| Ok((row.take()?, row.take()?)),
        )?;
        let last = next.get(count - 1).map_or(i64::MIN, |(hash, _)| *hash);
        Ok(Some((next.into_iter().map(|(_, event)| event).collect(), last)))
    }

    /// Gives those that the transaction had no time for.
    pub(crate) fn move_terms(&mut self, mut events: Vec<RowId>) -> Result<Vec<RowId>> {
        loop {
            let taken = self.take_new_terms(events.drain(..BATCH.min(events.len())))?;
            let rows = taken.iter().map(|(hash, realm, event)| params![*hash, *realm, *event]);
            self.insert(&INSERT, rows)?;
            if events.is_empty() || !self.has_time_left() {
                return Ok(events);
            }
        }
    }

    /// In the order of `terms`.
    fn take_new_terms(
        &mut self,
        events: impl Iterator<Item = RowId>,
    ) -> Result<Vec<(i64, Realm, RowId)>> {
        let mut taken = self.query(
            "DELETE FROM new_terms WHERE event = ANY($1) RETURNING hash, realm, event",
            &params![numbers(events)],
            |row| Ok((row.take()?, row.take()?, row.take()?)),
        )?;
        taken.sort_unstable();
        Ok(taken)
    }
}
