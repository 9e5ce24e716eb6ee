//! Health, metrics and the operator's controls.

use axum::{extract::State, http::header::CONTENT_TYPE, response::IntoResponse};
use lacre_service::{
    Admin, AuditQuery, AuditView, DeadLetterOwner, Hits, Page, PageQuery, PauseTarget, Paused,
    QueueStatus, Reader, Recovered, Recovery, SearchQuery,
};
use utoipa_axum::routes;

use super::{
    Lacre, Routes,
    body::Input,
    extract::As,
    query::Query,
    reply::{ApiError, Reply, Success, accepted, ok, success},
};

/// What every node serves, whatever its role.
pub(super) fn probes() -> Routes {
    Routes::new().routes(routes!(health)).routes(routes!(readiness)).routes(routes!(metrics))
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_status))
        .routes(routes!(pause))
        .routes(routes!(resume))
        .routes(routes!(recover))
        .routes(routes!(list_audit_log))
        .routes(routes!(search))
        .routes(routes!(list_dead_letter_owners))
}

/// Whether the process is up.
#[utoipa::path(get, path = "/healthz", tag = "health", responses((status = 200, body = Success)))]
async fn health() -> Reply<Success> {
    ok(success(Ok(())))
}

/// Whether the store and the delivery loop are working.
#[utoipa::path(get, path = "/readyz", tag = "health", responses((status = 200, body = Success)))]
async fn readiness(State(lacre): Lacre) -> Reply<Success> {
    ok(success(lacre.readiness()))
}

/// Metrics for Prometheus.
#[utoipa::path(get, path = "/metrics", tag = "operations",
    responses((status = 200, body = String, content_type = "text/plain")))]
async fn metrics(
    State(lacre): Lacre,
    As(reader): As<Reader>,
) -> Result<impl IntoResponse, ApiError> {
    Ok((
        [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        lacre.metrics(&reader).await?,
    ))
}

/// The state of the queue, over all nodes.
#[utoipa::path(get, path = "/v1/status", tag = "operations", responses((status = 200, body = QueueStatus)))]
async fn get_status(State(lacre): Lacre, As(reader): As<Reader>) -> Reply<QueueStatus> {
    ok(lacre.queue_status(&reader).await)
}

/// Stop sending, for all tenants or for one. Events are still accepted.
#[utoipa::path(post, path = "/v1/pause", tag = "operations", request_body = Option<PauseTarget>,
    responses((status = 200, body = Paused)))]
async fn pause(
    State(lacre): Lacre,
    As(admin): As<Admin>,
    Input(target): Input<PauseTarget>,
) -> Reply<Paused> {
    ok(lacre.set_paused(&admin, target, true).await)
}

/// Send again after a pause.
#[utoipa::path(post, path = "/v1/resume", tag = "operations", request_body = Option<PauseTarget>,
    responses((status = 200, body = Paused)))]
async fn resume(
    State(lacre): Lacre,
    As(admin): As<Admin>,
    Input(target): Input<PauseTarget>,
) -> Reply<Paused> {
    ok(lacre.set_paused(&admin, target, false).await)
}

/// Undo an outage of the platform's own: enable the webhooks that it disabled, and replay its dead letters.
#[utoipa::path(post, path = "/v1/recover", tag = "operations", request_body = Recovery,
    responses((status = 202, body = Recovered)))]
async fn recover(
    State(lacre): Lacre,
    As(admin): As<Admin>,
    Input(recovery): Input<Recovery>,
) -> Reply<Recovered> {
    accepted(lacre.recover(&admin, recovery).await)
}

/// Who changed or replayed what.
#[utoipa::path(get, path = "/v1/audit-log", tag = "operations", params(AuditQuery, PageQuery),
    responses((status = 200, body = Page<AuditView>)))]
async fn list_audit_log(
    State(lacre): Lacre,
    As(reader): As<Reader>,
    Query(query): Query<AuditQuery>,
    Query(page): Query<PageQuery>,
) -> Reply<Page<AuditView>> {
    ok(lacre.audit_log(&reader, query, page).await)
}

/// Find anything in any tenant, by its id, subject, tag or idempotency key, or a tenant by its name.
#[utoipa::path(get, path = "/v1/search", tag = "operations", params(SearchQuery),
    responses((status = 200, body = Hits)))]
async fn search(
    State(lacre): Lacre,
    As(reader): As<Reader>,
    Query(query): Query<SearchQuery>,
) -> Reply<Hits> {
    ok(lacre.search(&reader, query).await)
}

/// The webhooks of any tenant that have dead letters.
#[utoipa::path(get, path = "/v1/dead-letter-owners", tag = "operations", params(PageQuery),
    responses((status = 200, body = Page<DeadLetterOwner>)))]
async fn list_dead_letter_owners(
    State(lacre): Lacre,
    As(reader): As<Reader>,
    Query(page): Query<PageQuery>,
) -> Reply<Page<DeadLetterOwner>> {
    ok(lacre.dead_letter_owners(&reader, page).await)
}
