//! Where bulk replays wait, so that fresh events pass them.
//!
//! The *background* of a lane is claimed only while nothing else in it is due. A due time there is
//! before any real one, and is only a place in line: the job's part of the background, and then a
//! number that counts the job's deliveries. So a job's progress is the place of its first one.

use lacre_core::{RowId, Timestamp};

use crate::{Result, Tx, WebhookId, database::params};

/// The due times of the background are below this, which is in 2004.
pub(crate) const BACKGROUND: i64 = 1 << 40;
/// A job's further deliveries share the last place of its part.
const PLACES: i64 = 1 << 24;

pub fn is_in_background(due: Timestamp) -> bool {
    due.millis() < BACKGROUND
}

/// The first part is for jobs without a record. Two jobs may share one of the others.
fn first_place(job: Option<i64>) -> i64 {
    job.map_or(0, |job| 1 + job % (BACKGROUND / PLACES - 1)) * PLACES
}

/// The due time of a delivery that its job queues after `ahead` others.
pub fn place_in_background(job: Option<i64>, ahead: u64) -> Timestamp {
    Timestamp::from_millis(first_place(job) + ahead.cast_signed().min(PLACES - 1))
}

const IN_PLACES: &str = "FROM queue WHERE node = 0 AND webhook = $1 AND due >= $2 AND due < $3";

impl Tx<'_> {
    /// How many of the job's deliveries were ahead of the first that has yet to be sent.
    pub fn sent_of_job(&mut self, webhook: WebhookId, job: i64) -> Result<Option<u64>> {
        let (sql, first) = (
            format!("SELECT due - $2 {IN_PLACES} AND job = $4 ORDER BY due LIMIT 1"),
            first_place(Some(job)),
        );
        Ok(self.column(&sql, &params![webhook, first, first + PLACES, job])?.pop())
    }

    /// The last of the deliveries that this job has yet to send, or else any job with a record.
    pub fn unsent(
        &mut self,
        webhook: WebhookId,
        job: Option<i64>,
        limit: usize,
    ) -> Result<Vec<RowId>> {
        let from = first_place(job).max(PLACES);
        let before = job.map_or(BACKGROUND, |_| from + PLACES);
        let sql = format!(
            "SELECT key {IN_PLACES} AND job = coalesce($4, job)
             ORDER BY due DESC LIMIT $5 FOR UPDATE SKIP LOCKED"
        );
        self.column(&sql, &params![webhook, from, before, job, limit])
    }

    /// While this is set, nothing is claimed from the lane's background.
    pub fn set_undoing(&mut self, webhook: WebhookId, is_undoing: bool) -> Result<()> {
        self.execute(
            "UPDATE lanes SET undoing = $2 WHERE webhook = $1",
            &params![webhook, is_undoing],
        )
    }
}
