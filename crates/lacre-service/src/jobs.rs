//! A webhook's bulk replays and dismissals: counting, starting, watching and stopping them.

use std::time::Duration;

use lacre_core::{JobAction, JobStatus, ReplayKind, RowId, Timestamp};
use lacre_dispatch::{ReplayCounts, count_jobs, start_jobs};
use lacre_store::{IdRange, Job, JobRecord, Realm, Step, Tx, WebhookId, WebhookJob};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Account, Count, Editor, Error, Page, PageQuery, Problem, ReplayRange, Result, Service,
    input::{check_name, random_token},
    once::Answer,
    replay::{check_range, require_active},
    webhooks::{change::check_types, find_webhook},
};

/// Row ids, and other nodes' clocks, may be this far ahead.
const AHEAD: Duration = Duration::from_secs(10);

/// What to send a webhook again, by when its events were accepted. Both ends are included.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Replay {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Event types, in which `*` stands for any text. All, if absent.
    pub types: Option<Vec<String>>,
    /// Only `dead`, if absent.
    pub include: Option<Vec<ReplayKind>>,
    /// Only count.
    pub dry_run: Option<bool>,
    /// Only the dead letters and the waiting retries that last failed at or after this time.
    pub failed_since: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReplayStarted {
    /// Of all four kinds, as the replay began.
    pub count: u64,
    pub dead: u64,
    pub pending: u64,
    pub delivered: u64,
    pub missing: u64,
    /// Those of the missing events that were delivered to another webhook, under another delivery id.
    pub delivered_elsewhere: u64,
    /// Null for a dry run.
    pub job: Option<String>,
}

impl Answer for ReplayStarted {}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct DismissalStarted {
    pub count: u64,
    pub job: String,
}

impl Answer for DismissalStarted {}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Job)]
pub struct JobView {
    pub id: String,
    pub action: JobAction,
    pub webhook_id: String,
    pub status: JobStatus,
    /// As the job began.
    pub count: u64,
    /// How many it has sent or dismissed. One that failed again follows its schedule.
    pub done: u64,
    /// How many it has queued, and has yet to send.
    pub waiting: u64,
    pub created_at: Timestamp,
}

impl From<ReplayCounts> for ReplayStarted {
    fn from(counts: ReplayCounts) -> Self {
        let ReplayCounts { dead, pending, delivered, missing, delivered_elsewhere } = counts;
        let count = dead + pending + delivered + missing;
        Self { count, dead, pending, delivered, missing, delivered_elsewhere, job: None }
    }
}

/// A job for what has been accepted so far.
pub(crate) fn job_for(
    webhook: WebhookId,
    steps: &[Step],
    row_ids: IdRange,
    now: Timestamp,
) -> WebhookJob {
    WebhookJob::new(webhook, steps.into(), row_ids.below(RowId::first_at(now + AHEAD)), now)
}

/// The job, and how many dead letters it would dismiss.
fn plan_dismissal(
    tx: &mut Tx,
    webhook: WebhookId,
    row_ids: IdRange,
    now: Timestamp,
) -> Result<(WebhookJob, u64)> {
    let job = job_for(webhook, &[Step::Dismiss], row_ids, now);
    Ok((job.clone(), count_jobs(tx, vec![job], now)?.dead))
}

fn steps_of(include: &[ReplayKind]) -> Vec<Step> {
    let steps = [
        (ReplayKind::Delivered, Step::Delivered),
        (ReplayKind::Dead, Step::Dead),
        (ReplayKind::Pending, Step::Pending),
        (ReplayKind::Missing, Step::Missing),
    ];
    steps.into_iter().filter(|(kind, _)| include.contains(kind)).map(|(_, step)| step).collect()
}

/// Starts the job under a record, and gives the record's id.
fn start(
    tx: &mut Tx,
    realm: Realm,
    mut job: WebhookJob,
    total: u64,
    now: Timestamp,
) -> Result<String> {
    let is_dismissal = job.steps == [Step::Dismiss];
    let record = JobRecord {
        row_id: tx.next_serial()?,
        id: random_token("job_", 22),
        realm,
        webhook: job.webhook,
        webhook_id: String::new(),
        action: if is_dismissal { JobAction::Dismiss } else { JobAction::Replay },
        status: JobStatus::Running,
        total,
        taken: 0,
        created_at: now,
    };
    tx.insert_job_record(&record)?;
    job.record = Some(record.row_id);
    // Adding deliveries can lose to another tenant's job, which only the background tries again.
    match job.steps.contains(&Step::Missing) {
        true => tx.push_job(&Job::Webhook(job))?,
        false => _ = start_jobs(tx, vec![job], now)?,
    }
    Ok(record.id)
}

fn find_job(tx: &mut Tx, realm: Realm, id: &str) -> Result<JobRecord> {
    check_name("id", id)?;
    tx.job_record(realm, id)?.ok_or_else(|| Error::not_found("job"))
}

fn view(tx: &mut Tx, record: JobRecord) -> Result<JobView> {
    let done = tx.sent_of_job(record.webhook, record.row_id)?.unwrap_or(u64::MAX).min(record.taken);
    let waiting = record.taken - done;
    Ok(JobView {
        status: match record.status {
            JobStatus::Done if waiting > 0 => JobStatus::Running,
            status => status,
        },
        id: record.id,
        action: record.action,
        webhook_id: record.webhook_id,
        count: record.total,
        done,
        waiting,
        created_at: record.created_at,
    })
}

impl Service {
    /// Counted by a reader, so that a million hold up no writer.
    async fn plan_replay(
        &self,
        account: &Account,
        id: String,
        replay: Replay,
    ) -> Result<(WebhookJob, ReplayStarted)> {
        let Replay { since, until, types, include, failed_since, .. } = replay;
        check_range(since, until)?;
        for (field, length) in
            [("types", types.as_ref().map(Vec::len)), ("include", include.as_ref().map(Vec::len))]
        {
            if length == Some(0) {
                return Err(Problem::Empty.at(field));
            }
        }
        let (types, steps) =
            (types.unwrap_or_default(), steps_of(&include.unwrap_or(vec![ReplayKind::Dead])));
        check_types("types", &account.contract, &types)?;
        let (realm, now) = (account.realm, self.now());
        self.read_much(realm, move |tx| {
            let webhook = find_webhook(tx, realm, &id)?;
            require_active(&webhook)?;
            let job = job_for(webhook.row_id, &steps, IdRange::created(since, until), now);
            let job =
                WebhookJob { types, failed_since: failed_since.unwrap_or(job.failed_since), ..job };
            Ok((job.clone(), count_jobs(tx, vec![job], now)?.into()))
        })
        .await
    }

    pub async fn count_replay(
        &self,
        account: &Account,
        id: String,
        replay: Replay,
    ) -> Result<ReplayStarted> {
        Ok(self.plan_replay(account, id, replay).await?.1)
    }

    /// Answers once it has counted.
    pub async fn replay(
        &self,
        editor: &Editor,
        id: String,
        replay: Replay,
    ) -> Result<ReplayStarted> {
        let (realm, author) = (editor.realm, self.by_account(editor));
        if let Some(started) = self.recall(&author).await? {
            return Ok(started);
        }
        if replay.dry_run == Some(true) {
            return self.count_replay(editor, id, replay).await;
        }
        let (job, counted) = self.plan_replay(editor, id.clone(), replay).await?;
        self.write_for(editor, move |tx| {
            require_active(&find_webhook(tx, realm, &id)?)?;
            author.record_count(tx, "webhook.replay", Some(&id), counted.count)?;
            Ok(ReplayStarted {
                job: Some(start(tx, realm, job, counted.count, author.now)?),
                ..counted
            })
        })
        .await
    }

    /// The webhook may be disabled or deleted.
    pub async fn dismiss(
        &self,
        editor: &Editor,
        id: String,
        range: ReplayRange,
    ) -> Result<DismissalStarted> {
        check_name("id", &id)?;
        check_range(range.since, range.until)?;
        let (realm, author, sought) = (editor.realm, self.by_account(editor), id.clone());
        let now = author.now;
        let planned = self.read_much(realm, move |tx| {
            let webhook =
                tx.webhook_row_id(realm, &sought)?.ok_or_else(|| Error::not_found("webhook"))?;
            plan_dismissal(tx, webhook, IdRange::created(range.since, range.until), now)
        });
        let (job, count) = planned.await?;
        self.write_for(editor, move |tx| {
            author.record_count(tx, "webhook.dismiss", Some(&id), count)?;
            Ok(DismissalStarted { count, job: start(tx, realm, job, count, now)? })
        })
        .await
    }

    /// The dead letters of one webhook, or of all, deleted ones too.
    pub async fn dismiss_range(
        &self,
        editor: &Editor,
        id: Option<String>,
        range: ReplayRange,
    ) -> Result<Count> {
        if let Some(id) = id {
            return self.dismiss(editor, id, range).await.map(|it| Count { count: it.count });
        }
        check_range(range.since, range.until)?;
        let (realm, author) = (editor.realm, self.by_account(editor));
        let (now, row_ids) = (author.now, IdRange::created(range.since, range.until));
        let planned = self.read_much(realm, move |tx| {
            let mut planned = Vec::new();
            for (webhook, id) in tx.own_webhooks_with_dead_letters(realm)? {
                let (job, count) = plan_dismissal(tx, webhook, row_ids, now)?;
                planned.extend((count > 0).then_some((job, (id, count))));
            }
            Ok(planned.into_iter().unzip())
        });
        let (jobs, counts): (Vec<_>, Vec<_>) = planned.await?;
        self.write_for(editor, move |tx| {
            for (id, count) in &counts {
                author.record_count(tx, "webhook.dismiss", Some(id), *count)?;
            }
            start_jobs(tx, jobs, now)?;
            Ok(Count { count: counts.iter().map(|(_, count)| count).sum() })
        })
        .await
    }

    pub async fn job(&self, account: &Account, id: String) -> Result<JobView> {
        let realm = account.realm;
        self.read_much(realm, move |tx| find_job(tx, realm, &id).and_then(|it| view(tx, it))).await
    }

    pub async fn jobs(&self, account: &Account, page: PageQuery) -> Result<Page<JobView>> {
        let (span, realm) = (page.span()?, account.realm);
        self.read_much(realm, move |tx| {
            let records = tx.job_records(realm, span.before, span.fetch())?;
            span.page(records, |record| record.row_id, |record| view(tx, record))
        })
        .await
    }

    /// What it has yet to send becomes what it was. One that is over stays as it is.
    pub async fn stop_job(&self, editor: &Editor, id: String) -> Result<JobView> {
        let (realm, author, sought) = (editor.realm, self.by_account(editor), id.clone());
        self.write_for(editor, move |tx| {
            let JobRecord { row_id, id, webhook, status, .. } = find_job(tx, realm, &sought)?;
            if status == JobStatus::Running || tx.sent_of_job(webhook, row_id)?.is_some() {
                tx.set_job_status(row_id, JobStatus::Stopped)?;
                let undo = WebhookJob::new(webhook, vec![Step::Undo], IdRange::ALL, author.now);
                start_jobs(tx, vec![WebhookJob { record: Some(row_id), ..undo }], author.now)?;
                author.record(tx, "job.stop", Some(&id))?;
            }
            Ok(())
        })
        .await?;
        self.job(editor, id).await
    }
}
