//! What a caller can ask about the job that it started. A record outlives its job.

use lacre_core::{JobAction, JobStatus, Timestamp};

use crate::{
    Realm, Result, Tx, WebhookId,
    database::{Value, params},
};

#[derive(Clone, Debug)]
pub struct JobRecord {
    pub row_id: i64,
    pub id: String,
    pub realm: Realm,
    pub webhook: WebhookId,
    pub webhook_id: String,
    pub action: JobAction,
    /// `Done` once all is queued, which may be long before it is sent.
    pub status: JobStatus,
    /// As counted when the job began.
    pub total: u64,
    /// How many it has queued or dismissed, and not put back.
    pub taken: u64,
    pub created_at: Timestamp,
}

const COLUMNS: &str = "key, id, realm, webhook, action, status, total, taken, created_at";

impl Tx<'_> {
    pub fn insert_job_record(&mut self, record: &JobRecord) -> Result<()> {
        let JobRecord {
            row_id, id, realm, webhook, action, status, total, taken, created_at, ..
        } = record;
        self.execute(
            &format!(
                "INSERT INTO job_records ({COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)"
            ),
            &params![row_id, id, realm, webhook, action, status, total, taken, created_at],
        )
    }

    pub fn job_record(&mut self, realm: Realm, id: &str) -> Result<Option<JobRecord>> {
        Ok(self.job_records_where("id = $1", &params![id])?.pop().filter(|it| it.realm == realm))
    }

    /// Newest first.
    pub fn job_records(
        &mut self,
        realm: Realm,
        before: i64,
        limit: usize,
    ) -> Result<Vec<JobRecord>> {
        let condition = "realm = $1 AND key + 0 < $2 ORDER BY key + 0 DESC LIMIT $3";
        self.job_records_where(condition, &params![realm, before, limit])
    }

    pub fn is_job_stopped(&mut self, record: i64) -> Result<bool> {
        let found = self.job_records_where("key = $1", &params![record])?;
        Ok(found.iter().any(|it| it.status == JobStatus::Stopped))
    }

    pub fn set_job_status(&mut self, record: i64, status: JobStatus) -> Result<()> {
        self.execute("UPDATE job_records SET status = $2 WHERE key = $1", &params![record, status])
    }

    pub fn add_to_job_record(&mut self, record: i64, taken: i64) -> Result<()> {
        let sql = "UPDATE job_records SET taken = taken + $2 WHERE key = $1";
        self.execute(sql, &params![record, taken])
    }

    fn job_records_where(&mut self, condition: &str, params: &[Value]) -> Result<Vec<JobRecord>> {
        let sql = format!(
            "SELECT {COLUMNS}, (SELECT id FROM webhooks WHERE key = webhook)
             FROM job_records WHERE {condition}"
        );
        self.query(&sql, params, |row| {
            Ok(JobRecord {
                row_id: row.take()?,
                id: row.take()?,
                realm: row.take()?,
                webhook: row.take()?,
                action: row.take()?,
                status: row.take()?,
                total: row.take()?,
                taken: row.take()?,
                created_at: row.take()?,
                webhook_id: row.take().unwrap_or_default(),
            })
        })
    }
}
