//! A tenant's webhooks.

use axum::extract::State;
use lacre_service::{
    Account, DismissalStarted, Editor, Enabling, NewWebhook, Page, PageQuery, Replay, ReplayRange,
    ReplayStarted, Rotation, TestResult, TestSend, WebhookChange, WebhookView, WebhookWithSecret,
};
use utoipa_axum::routes;

use super::{
    Lacre, Routes,
    body::{Input, Once},
    document::IdempotencyKey,
    extract::{As, Path},
    query::Query,
    reply::{Created, Reply, Success, accepted, created, ok, success, url_of},
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_webhook, list_webhooks))
        .routes(routes!(get_webhook, update_webhook, delete_webhook))
        .routes(routes!(rotate_secret))
        .routes(routes!(send_test))
        .routes(routes!(disable_webhook))
        .routes(routes!(enable_webhook))
        .routes(routes!(replay_dead_letters))
        .routes(routes!(dismiss_dead_letters))
}

/// Subscribe a URL to events.
#[utoipa::path(post, path = "/v1/webhooks", tag = "webhooks",
    request_body = NewWebhook, params(IdempotencyKey), responses((status = 201, body = WebhookWithSecret)))]
async fn create_webhook(
    State(lacre): Lacre,
    Once(editor, new): Once<Editor, NewWebhook>,
) -> Created<WebhookWithSecret> {
    let made = lacre.create_webhook(&editor, new).await?;
    created(url_of(&lacre, "/v1/webhooks", &made.webhook.id), made)
}

/// List the webhooks.
#[utoipa::path(get, path = "/v1/webhooks", tag = "webhooks",
    params(PageQuery), responses((status = 200, body = Page<WebhookView>)))]
async fn list_webhooks(
    State(lacre): Lacre,
    As(account): As<Account>,
    Query(page): Query<PageQuery>,
) -> Reply<Page<WebhookView>> {
    ok(lacre.webhooks(&account, page).await)
}

/// Get a webhook.
#[utoipa::path(get, path = "/v1/webhooks/{id}", tag = "webhooks",
    responses((status = 200, body = WebhookView)))]
async fn get_webhook(
    State(lacre): Lacre,
    As(account): As<Account>,
    Path(id): Path<String>,
) -> Reply<WebhookView> {
    ok(lacre.webhook(&account, id).await)
}

/// Change a webhook.
#[utoipa::path(patch, path = "/v1/webhooks/{id}", tag = "webhooks",
    request_body = WebhookChange, responses((status = 200, body = WebhookView)))]
async fn update_webhook(
    State(lacre): Lacre,
    As(editor): As<Editor>,
    Path(id): Path<String>,
    Input(change): Input<WebhookChange>,
) -> Reply<WebhookView> {
    ok(lacre.update_webhook(&editor, id, change).await)
}

/// Delete a webhook, and cancel its pending deliveries.
#[utoipa::path(delete, path = "/v1/webhooks/{id}", tag = "webhooks",
    responses((status = 200, body = Success)))]
async fn delete_webhook(
    State(lacre): Lacre,
    As(editor): As<Editor>,
    Path(id): Path<String>,
) -> Reply<Success> {
    ok(success(lacre.delete_webhook(&editor, id).await))
}

/// Replace a webhook's secret.
#[utoipa::path(post, path = "/v1/webhooks/{id}/rotate-secret", tag = "webhooks",
    request_body = Option<Rotation>, params(IdempotencyKey), responses((status = 200, body = WebhookWithSecret)))]
async fn rotate_secret(
    State(lacre): Lacre,
    Path(id): Path<String>,
    Once(editor, rotation): Once<Editor, Rotation>,
) -> Reply<WebhookWithSecret> {
    ok(lacre.rotate_secret(&editor, id, rotation).await)
}

/// Send one test request, and get the receiver's answer.
#[utoipa::path(post, path = "/v1/webhooks/{id}/test", tag = "webhooks",
    request_body = Option<TestSend>, params(IdempotencyKey), responses((status = 200, body = TestResult)))]
async fn send_test(
    State(lacre): Lacre,
    Path(id): Path<String>,
    Once(editor, test): Once<Editor, TestSend>,
) -> Reply<TestResult> {
    ok(lacre.send_test(&editor, id, test).await)
}

/// Disable a webhook. Its events become dead letters meanwhile.
#[utoipa::path(post, path = "/v1/webhooks/{id}/disable", tag = "webhooks",
    responses((status = 200, body = WebhookView)))]
async fn disable_webhook(
    State(lacre): Lacre,
    As(editor): As<Editor>,
    Path(id): Path<String>,
) -> Reply<WebhookView> {
    ok(lacre.disable_webhook(&editor, id).await)
}

/// Enable a webhook, and optionally replay its dead letters.
#[utoipa::path(post, path = "/v1/webhooks/{id}/enable", tag = "webhooks",
    request_body = Option<Enabling>, params(IdempotencyKey), responses((status = 200, body = WebhookView)))]
async fn enable_webhook(
    State(lacre): Lacre,
    Path(id): Path<String>,
    Once(editor, enabling): Once<Editor, Enabling>,
) -> Reply<WebhookView> {
    ok(lacre.enable_webhook(&editor, id, enabling).await)
}

/// Send a webhook its dead letters, waiting retries, delivered events or missing events.
#[utoipa::path(post, path = "/v1/webhooks/{id}/replay", tag = "webhooks",
    request_body = Option<Replay>, params(IdempotencyKey), responses((status = 202, body = ReplayStarted)))]
async fn replay_dead_letters(
    State(lacre): Lacre,
    Path(id): Path<String>,
    Once(editor, replay): Once<Editor, Replay>,
) -> Reply<ReplayStarted> {
    accepted(lacre.replay(&editor, id, replay).await)
}

/// Dismiss a webhook's dead letters. It may be disabled or deleted.
#[utoipa::path(post, path = "/v1/webhooks/{id}/dismiss", tag = "webhooks",
    request_body = Option<ReplayRange>, params(IdempotencyKey), responses((status = 202, body = DismissalStarted)))]
async fn dismiss_dead_letters(
    State(lacre): Lacre,
    Path(id): Path<String>,
    Once(editor, range): Once<Editor, ReplayRange>,
) -> Reply<DismissalStarted> {
    accepted(lacre.dismiss(&editor, id, range).await)
}
