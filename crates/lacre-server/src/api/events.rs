//! Publishing, reading and erasing events.

use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use lacre_service::{
    Account, Admin, Count, Erasure, EventQuery, EventTypeView, EventView, NewBatch, NewEvent, Page,
    PageQuery, Problem, PublishedBatch, PublishedEvent, Publisher, TimelineEvent, aside_if_many,
    parse_json,
};
use utoipa_axum::routes;

use super::{
    Lacre, Routes,
    body::{Input, Payload},
    document::IdempotencyKey,
    extract::{As, Named, Path, idempotency_key},
    query::Query,
    reply::{ApiError, Reply, Success, accepted, ok, success},
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(publish_event, list_events))
        .routes(routes!(publish_batch))
        .routes(routes!(get_event, erase_event))
        .routes(routes!(list_event_types))
        .routes(routes!(get_timeline))
        .routes(routes!(download_timeline))
        .routes(routes!(erase_subject))
}

/// Room for the fields around an event's `data`.
const ENVELOPE_BYTES: usize = 16 << 10;

/// Publish an event. It is on disk when this answers.
#[utoipa::path(post, path = "/v1/events", tag = "publishing",
    request_body = NewEvent, params(IdempotencyKey), responses((status = 202, body = PublishedEvent)))]
async fn publish_event(
    State(lacre): Lacre,
    As(publisher): As<Publisher>,
    request: Request,
) -> Reply<PublishedEvent> {
    let ((head, body), settings) = (request.into_parts(), lacre.settings());
    let limit = settings.readable.data_bytes.saturating_add(ENVELOPE_BYTES);
    let too_large = || settings.limits.data_too_large();
    let payload = Payload::of_publisher(&lacre, &head, body, limit, too_large).await?;
    let mut event: NewEvent = parse_json(&payload.bytes)?;
    idempotency_key(&head.headers).iter().try_for_each(|key| event.default_key(key))?;
    accepted(lacre.publish(publisher, event).await)
}

/// Publish several events: all are accepted, or none.
#[utoipa::path(post, path = "/v1/events/batch", tag = "publishing",
    request_body = NewBatch, params(IdempotencyKey), responses((status = 202, body = PublishedBatch)))]
async fn publish_batch(
    State(lacre): Lacre,
    As(publisher): As<Publisher>,
    request: Request,
) -> Result<Response, ApiError> {
    let ((head, body), settings) = (request.into_parts(), lacre.settings());
    let (most, readable) = (settings.limits.batch_bytes, settings.readable.batch_bytes);
    let too_large = || Problem::TooManyBytes { most, detail: "The batch" }.into();
    let payload = Payload::of_publisher(&lacre, &head, body, readable, too_large).await?;
    let mut batch: NewBatch = parse_json(&payload.bytes)?;
    idempotency_key(&head.headers).iter().try_for_each(|key| batch.default_key(key))?;
    if payload.bytes.len() > most {
        let repeated = lacre.repeat_only(publisher, &batch.events).await?.ok_or_else(too_large);
        return Ok(accepted(repeated).into_response());
    }
    let published = lacre.publish_batch(publisher, batch).await?;
    let deliveries = published.data.iter().map(|event| event.deliveries.len()).sum();
    Ok(aside_if_many(deliveries, || accepted(Ok(published)).into_response()))
}

/// List events.
#[utoipa::path(get, path = "/v1/events", tag = "events",
    params(EventQuery, PageQuery), responses((status = 200, body = Page<EventView>)))]
async fn list_events(
    State(lacre): Lacre,
    As(account): As<Account>,
    Query(query): Query<EventQuery>,
    Query(page): Query<PageQuery>,
) -> Reply<Page<EventView>> {
    ok(lacre.events(&account, query, page).await)
}

/// Get an event.
#[utoipa::path(get, path = "/v1/events/{id}", tag = "events",
    responses((status = 200, body = EventView)))]
async fn get_event(
    State(lacre): Lacre,
    As(account): As<Account>,
    Path(id): Path<String>,
) -> Reply<EventView> {
    ok(lacre.event(&account, id).await)
}

/// List events, each with its deliveries and their attempts.
#[utoipa::path(get, path = "/v1/timeline", tag = "events",
    params(EventQuery, PageQuery), responses((status = 200, body = Page<TimelineEvent>)))]
async fn get_timeline(
    State(lacre): Lacre,
    As(account): As<Account>,
    Query(query): Query<EventQuery>,
    Query(page): Query<PageQuery>,
) -> Reply<Page<TimelineEvent>> {
    ok(lacre.timeline(&account, query, page).await)
}

/// The same as a spreadsheet: oldest first, with a row for each attempt.
#[utoipa::path(get, path = "/v1/timeline.csv", tag = "events",
    params(EventQuery), responses((status = 200, body = String, content_type = "text/csv")))]
async fn download_timeline(
    State(lacre): Lacre,
    As(account): As<Account>,
    Query(query): Query<EventQuery>,
) -> Result<impl IntoResponse, ApiError> {
    Ok(([(CONTENT_TYPE, "text/csv; charset=utf-8")], lacre.timeline_csv(&account, query).await?))
}

/// List the contract's event types.
#[utoipa::path(get, path = "/v1/event-types", tag = "events",
    params(PageQuery), responses((status = 200, body = Page<EventTypeView>)))]
async fn list_event_types(
    State(lacre): Lacre,
    As(account): As<Account>,
    Query(page): Query<PageQuery>,
) -> Reply<Page<EventTypeView>> {
    ok(lacre.event_types(&account).narrow(&page))
}

/// Erase an event's payload and responses, and cancel what has not been delivered.
#[utoipa::path(delete, path = "/v1/events/{id}", tag = "erasure",
    responses((status = 200, body = Success)))]
async fn erase_event(
    State(lacre): Lacre,
    As(admin): As<Admin>,
    Path(id): Path<String>,
    Named(tenant, environment): Named,
) -> Reply<Success> {
    ok(success(lacre.erase_event(&admin, id, (tenant, environment)).await))
}

/// Erase every event of a subject, or with a tag.
#[utoipa::path(post, path = "/v1/erasures", tag = "erasure",
    request_body = Erasure, responses((status = 200, body = Count)))]
async fn erase_subject(
    State(lacre): Lacre,
    As(admin): As<Admin>,
    Input(erasure): Input<Erasure>,
) -> Reply<Count> {
    ok(lacre.erase(&admin, erasure).await)
}
