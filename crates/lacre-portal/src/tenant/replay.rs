//! Replaying to one webhook in bulk: choosing, counting, and then watching the job.

use askama::Template;
use lacre_core::{JobAction, JobStatus, ReplayKind};
use lacre_service::{
    ErrorKind, JobView, PageQuery, Problem, Replay, ReplayStarted, Result, WebhookView,
};

use super::{Visit, event_list};
use crate::{fields::Fields, frame::Frame, problem::Answer};

const CHOICES: [&str; 4] = ["include", "since", "until", "types"];
/// Of the account's, among which the webhook's are listed.
const RECENT_JOBS: usize = 10;

#[derive(Template)]
#[template(path = "tenant/replay.html")]
struct Form<'a> {
    page: &'a Frame,
    form: &'a Fields,
    webhook: WebhookView,
    counted: Option<ReplayStarted>,
    jobs: Vec<JobView>,
}

#[derive(Template)]
#[template(path = "tenant/job.html")]
struct Progress<'a> {
    page: &'a Frame,
    job: JobView,
}

impl Form<'_> {
    /// Of the kinds that are ticked.
    fn by_kind(&self, counted: &ReplayStarted) -> Vec<(ReplayKind, u64)> {
        let count = |kind| match kind {
            ReplayKind::Dead => counted.dead,
            ReplayKind::Pending => counted.pending,
            ReplayKind::Delivered => counted.delivered,
            ReplayKind::Missing => counted.missing,
        };
        ticked(self.form).map(|kind| (kind, count(kind))).collect()
    }
}

fn ticked(form: &Fields) -> impl Iterator<Item = ReplayKind> {
    ReplayKind::ALL.iter().copied().filter(|kind| form.has("include", kind))
}

fn read(form: &Fields) -> Result<Replay> {
    let (since, until) = form.range()?;
    let include: Vec<_> = ticked(form).collect();
    if include.is_empty() {
        return Err(Problem::Empty.at("include"));
    }
    let types = Some(event_list::read(form.lines("types"))).filter(|types| !types.is_empty());
    let failed_since = form.parse("failedSince")?;
    Ok(Replay { since, until, types, include: Some(include), dry_run: None, failed_since })
}

/// Counts what the query chooses, once its form has been sent.
pub async fn show(mut visit: Visit) -> Answer {
    let (service, who) = (&visit.service, &visit.who);
    let webhook = service.webhook(who, visit.id()).await?;
    let is_blank = !CHOICES.iter().any(|name| visit.fields.contains(name));
    if is_blank {
        visit.fields =
            Fields::default().with_each("include", [ReplayKind::Dead, ReplayKind::Pending]);
    }
    let counted = match read(&visit.fields) {
        _ if is_blank || !webhook.is_active => Ok(None),
        Ok(replay) => service.count_replay(who, visit.id(), replay).await.map(Some),
        Err(error) => Err(error),
    };
    let counted = match counted {
        Err(error) if error.kind() == ErrorKind::Invalid => {
            visit.page.report(&error);
            None
        }
        counted => counted?,
    };
    let mut jobs =
        service.jobs(who, PageQuery { limit: Some(RECENT_JOBS), cursor: None }).await?.data;
    jobs.retain(|job| job.webhook_id == webhook.id && job.action == JobAction::Replay);
    visit.page.show(Form { page: &visit.page, form: &visit.fields, webhook, counted, jobs })
}

pub async fn start(visit: Visit) -> Answer {
    let (service, editor) = (&visit.service, visit.editor()?);
    let webhook = service.webhook(&editor, visit.id()).await?;
    let started = service.replay(&editor, webhook.id, read(&visit.fields)?).await?;
    visit.page.go_to(&format!("/jobs/{}", started.job.unwrap_or_default()))
}

pub async fn watch(visit: Visit) -> Answer {
    let job = visit.service.job(&visit.who, visit.id()).await?;
    visit.page.show(Progress { page: &visit.page, job })
}

pub async fn stop(visit: Visit) -> Answer {
    let job = visit.service.stop_job(&visit.editor()?, visit.id()).await?;
    visit.page.go_to(&format!("/jobs/{}", job.id))
}
