//! Bulk replays and dismissals that are under way, or over.

use axum::extract::State;
use lacre_service::{Account, Editor, JobView, Page, PageQuery};
use utoipa_axum::routes;

use super::{
    Lacre, Routes,
    extract::{As, Path},
    query::Query,
    reply::{Reply, ok},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_jobs)).routes(routes!(get_job, stop_job))
}

/// List the jobs of the last 30 days.
#[utoipa::path(get, path = "/v1/jobs", tag = "jobs",
    params(PageQuery), responses((status = 200, body = Page<JobView>)))]
async fn list_jobs(
    State(lacre): Lacre,
    As(account): As<Account>,
    Query(page): Query<PageQuery>,
) -> Reply<Page<JobView>> {
    ok(lacre.jobs(&account, page).await)
}

/// Get a job's progress.
#[utoipa::path(get, path = "/v1/jobs/{id}", tag = "jobs", responses((status = 200, body = JobView)))]
async fn get_job(
    State(lacre): Lacre,
    As(account): As<Account>,
    Path(id): Path<String>,
) -> Reply<JobView> {
    ok(lacre.job(&account, id).await)
}

/// Stop a job. What it has yet to send becomes what it was.
#[utoipa::path(delete, path = "/v1/jobs/{id}", tag = "jobs", responses((status = 200, body = JobView)))]
async fn stop_job(
    State(lacre): Lacre,
    As(editor): As<Editor>,
    Path(id): Path<String>,
) -> Reply<JobView> {
    ok(lacre.stop_job(&editor, id).await)
}
