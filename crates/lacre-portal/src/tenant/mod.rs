//! A tenant's pages, below `/portal/<tenant>/<environment>`.

mod deliveries;
mod event_list;
mod events;
mod explanation;
mod failures;
mod guide;
mod replay;
mod settings;
mod test_send;
mod webhook_form;
mod webhook_names;
mod webhooks;

use axum::{
    Router,
    routing::{get, post},
};
use lacre_service::{Account, ErrorKind, Problem, Result, WebhookView, link_locale, portal_path};

use crate::{
    gate::portal_address,
    outcome::Report,
    problem::{Answer, ProblemPage},
};

type Visit = crate::visit::Visit<Account>;
type Stranger = crate::visit::Visit<()>;

pub fn routes() -> Router {
    Router::new()
        .route("/", get(async |visit: Visit| visit.page.go_to("/webhooks")))
        .route("/webhooks", get(webhooks::list))
        .route("/webhooks/new", get(webhook_form::blank).post(webhook_form::create))
        .route("/webhooks/{id}", get(webhooks::show))
        .route("/webhooks/{id}/edit", get(webhook_form::filled).post(webhook_form::update))
        .route("/webhooks/{id}/test", post(test_send::send))
        .route("/webhooks/{id}/rotate", post(webhooks::rotate))
        .route("/webhooks/{id}/disable", post(webhooks::disable))
        .route("/webhooks/{id}/enable", post(webhooks::enable))
        .route("/webhooks/{id}/delete", post(webhooks::delete))
        .route("/webhooks/{id}/replay", get(replay::show).post(replay::start))
        .route("/jobs/{id}", get(replay::watch))
        .route("/jobs/{id}/stop", post(replay::stop))
        .route("/events", get(events::list))
        .route("/events/timeline", get(events::timeline))
        .route("/events/timeline.csv", get(events::download))
        .route("/events/{id}", get(events::show))
        .route("/deliveries", get(deliveries::list))
        .route("/deliveries/{id}", get(deliveries::show))
        .route("/deliveries/{id}/replay", post(deliveries::replay))
        .route("/deliveries/{id}/dismiss", post(deliveries::dismiss))
        .route("/failures", get(failures::list))
        .route("/failures/replay", post(failures::replay_chosen))
        .route("/failures/replay-range", post(failures::replay_range))
        .route("/failures/dismiss-range", post(failures::dismiss_range))
        .route("/guide", get(guide::show))
        .route("/settings", get(settings::show).post(settings::save))
        .route("/sign-out", post(sign_out))
}

/// Follows a portal link, and redirects so that its token leaves the address bar.
pub async fn enter(mut visit: Stranger) -> Answer {
    let (service, address) = (&visit.service, portal_address(&visit.path)?);
    let page = &mut visit.page;
    page.base = page.root.clone() + &portal_path(&address.0, address.1);
    let (link, first) =
        (visit.fields.text("token"), visit.fields.local_path("then").unwrap_or("/webhooks"));
    page.locale = link_locale(&link).unwrap_or(page.locale);
    let error = match service.follow_portal_link(link, address.clone(), visit.token.clone()).await {
        Ok(token) => {
            return Ok(visit.cookie.set(page.go_to(first)?, &page.base, Some(token)));
        }
        Err(error) => error,
    };
    // Reloading the platform's page loads its frame from the old link again.
    if let Some(token) = visit.token
        && service.portal_account(token, address).await.is_ok()
    {
        return page.go_to(first);
    }
    page.report(&error);
    page.stand_at("/webhooks");
    page.show(ProblemPage { page })
}

async fn sign_out(visit: Visit) -> Answer {
    visit.sign_out("/signed-out").await
}

pub async fn signed_out(Stranger { mut page, .. }: Stranger) -> Answer {
    match page.section.as_str() {
        "signed-out" => page.done = Report::of(["signed-out"], page.locale, false),
        _ => page.report(&Problem::SignedOut.into()),
    }
    page.show(ProblemPage { page: &page })
}

fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn takes_every_event(webhook: &WebhookView) -> bool {
    webhook.events.is_empty() || webhook.events.iter().any(|pattern| pattern == "*")
}
