//! Work too large for one transaction.
//!
//! A job is stored with its progress, so it survives a restart. Jobs go round: whoever does a batch
//! of one takes it from the front, and puts the rest at the back in the same commit. So a long job
//! holds up no other, and no two nodes do the same batch.

use lacre_core::{RowId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{
    IdRange, Realm, Result, TenantId, Tx, WebhookId,
    database::{Bulk, Kind, Row, ToValue, params},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    #[serde(rename = "replay")]
    Webhook(WebhookJob),
    /// Removes the events of a deleted tenant.
    Purge(TenantId),
}

/// Goes through a webhook's deliveries, once for each of its steps. Schema 1 stored only the first
/// three fields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WebhookJob {
    pub webhook: WebhookId,
    #[serde(rename = "keys")]
    pub row_ids: IdRange,
    /// It leaves out the dead letters and retries that last failed before this.
    #[serde(rename = "died_since")]
    pub failed_since: Timestamp,
    #[serde(default = "only_dead")]
    pub steps: Vec<Step>,
    /// Patterns of event types. None means all.
    #[serde(default)]
    pub types: Vec<String>,
    /// What fails or is delivered later is not this job's, and may be its own doing.
    pub started_at: Option<Timestamp>,
    pub record: Option<i64>,
    #[serde(default)]
    pub steps_done: usize,
    /// How many deliveries it has queued or dismissed.
    #[serde(default)]
    pub taken: u64,
    /// Where the step goes on: at this due time, if it goes by those, and this row id.
    pub cursor: Option<(Timestamp, RowId)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// Replays the letters that died because the webhook was disabled.
    Missed,
    Dead,
    Delivered,
    /// Gives the waiting retries an extra attempt.
    Pending,
    /// Likewise, but none before the time that its receiver asked for.
    CatchUp,
    /// Adds a delivery of each event that the webhook never got.
    Missing,
    Dismiss,
    /// Puts back what the job of this record queued, and has yet to be sent.
    Undo,
}

fn only_dead() -> Vec<Step> {
    vec![Step::Dead]
}

impl WebhookJob {
    pub fn new(webhook: WebhookId, steps: Vec<Step>, row_ids: IdRange, now: Timestamp) -> Self {
        Self {
            webhook,
            row_ids,
            failed_since: Timestamp::MIN,
            steps,
            types: Vec::new(),
            started_at: Some(now),
            record: None,
            steps_done: 0,
            taken: 0,
            cursor: None,
        }
    }

    /// None once it is done.
    pub fn step(&self) -> Option<Step> {
        self.steps.get(self.steps_done).copied()
    }

    /// What a step that goes by row id has yet to look at.
    pub fn rest(&self) -> IdRange {
        IdRange { from: self.cursor.map_or(self.row_ids.from, |(_, from)| from), ..self.row_ids }
    }
}

/// A job in its place in the queue of jobs.
#[derive(Clone, Debug)]
pub struct QueuedJob {
    pub position: i64,
    /// None if it cannot be decoded.
    pub job: Option<Job>,
}

const INSERT: Bulk = Bulk {
    table: "jobs",
    columns: &[("position", Kind::Int), ("job", Kind::Text)],
    on_conflict: "",
};

impl Tx<'_> {
    /// Puts the job behind all others.
    pub fn push_job(&mut self, job: &Job) -> Result<()> {
        self.push_jobs(std::slice::from_ref(job))
    }

    pub fn push_jobs(&mut self, jobs: &[Job]) -> Result<()> {
        self.reserve_serials(jobs.len())?;
        let rows = jobs.iter().map(|job| Ok((self.next_serial()?, serde_json::to_string(job)?)));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        self.insert(
            &INSERT,
            rows.iter().map(|(position, job)| [position.to_value(), job.to_value()]),
        )
    }

    pub fn first_job(&mut self) -> Result<Option<QueuedJob>> {
        let sql = "SELECT position, job FROM jobs ORDER BY position LIMIT 1";
        let read =
            |row: &mut Row| Ok(QueuedJob { position: row.take()?, job: row.take_json().ok() });
        Ok(self.query(sql, &[], read)?.pop())
    }

    /// Removes the job. False if another node has taken it first.
    pub fn take_job(&mut self, position: i64) -> Result<bool> {
        let sql = "DELETE FROM jobs WHERE position = $1 RETURNING position";
        Ok(!self.column::<i64>(sql, &params![position])?.is_empty())
    }

    /// The tenant whose lock the job needs. None if its webhook has gone with its tenant.
    pub fn tenant_of_job(&mut self, job: &Job) -> Result<Option<TenantId>> {
        match job {
            Job::Purge(tenant) => Ok(Some(*tenant)),
            Job::Webhook(WebhookJob { webhook, .. }) => {
                let sql = "SELECT realm FROM webhooks WHERE key = $1";
                Ok(self.column(sql, &params![webhook])?.pop().map(Realm::tenant))
            }
        }
    }
}
