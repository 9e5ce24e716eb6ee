//! Going on with the stored jobs: bulk replays, and removing what a deleted tenant left.
//!
//! A job's transaction locks only its own tenant, and does small batches until its time is up. What
//! is left is stored in the same commit, so a job neither repeats nor skips anything after a crash.

use std::time::Instant;

use lacre_core::Timestamp;
use lacre_store::{Job, QueuedJob, Result, Step, StoreError, Tx};

use super::{Housekeeping, IDLE_PAUSE};
use crate::replay::start_jobs;

impl Housekeeping {
    /// One transaction of the job that has waited longest, and the rest after it. False if there is none.
    pub async fn advance_jobs(&self) -> Result<bool> {
        let (store, now) = (&self.context.store, self.context.now());
        let first = store.read(|tx| {
            let Some(queued) = tx.first_job()? else { return Ok(None) };
            let tenant = queued.job.as_ref().map(|job| tx.tenant_of_job(job)).transpose()?;
            Ok::<_, StoreError>(Some((queued, tenant.flatten())))
        });
        let Some((QueuedJob { position, job }, tenant)) = first.await? else { return Ok(false) };
        if job.is_none() {
            tracing::error!(position, "dropping a job that cannot be read");
        }
        let Some((job, tenant)) = job.zip(tenant) else {
            return store.write_unlocked(move |tx| tx.take_job(position)).await.map(|_| true);
        };
        let (is_purge, own, started) = (matches!(job, Job::Purge(_)), job.clone(), Instant::now());
        let is_finished = store.write_tenant(tenant, move |tx| {
            Ok::<_, StoreError>(tx.take_job(position)? && advance_job(tx, own, now)?)
        });
        let is_finished = is_finished.await;
        if let Err(error @ StoreError::Corrupt(_)) = &is_finished {
            tracing::error!(%error, ?job, "a job cannot go on, and goes behind the others");
            let requeue =
                move |tx: &mut Tx| if tx.take_job(position)? { tx.push_job(&job) } else { Ok(()) };
            store.write_unlocked(requeue).await?;
        }
        match (is_finished?, is_purge) {
            (true, true) => store.truncate_wal().await?,
            (true, false) => self.dispatcher.wake(),
            (false, _) => {}
        }
        let rest = match (is_purge, store.takes_several_writers()) {
            // Nobody is waiting for a purge.
            (true, _) => started.elapsed() * 3,
            // Every tenant has been waiting for the one writer.
            (false, false) => started.elapsed(),
            // Only the job's own tenant has been waiting, and it is waiting for the job too.
            (false, true) => started.elapsed() / 3,
        };
        tokio::time::sleep(rest.min(IDLE_PAUSE)).await;
        Ok(true)
    }
}

/// Works at a job while the transaction has time, and stores what is left of it. True when nothing
/// is. The job's tenant must be locked.
pub fn advance_job(tx: &mut Tx, job: Job, now: Timestamp) -> Result<bool> {
    match job {
        Job::Webhook(job) => match job.record.filter(|_| job.step() != Some(Step::Undo)) {
            Some(record) if tx.is_job_stopped(record)? => Ok(true),
            _ => start_jobs(tx, vec![job], now),
        },
        Job::Purge(tenant) => {
            while tx.purge_tenant_batch(tenant)? {
                if !tx.has_time_left() {
                    return tx.push_job(&job).map(|()| false);
                }
            }
            Ok(true)
        }
    }
}
