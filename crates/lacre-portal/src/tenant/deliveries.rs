//! Finding deliveries, and one delivery's page.

use askama::Template;
use lacre_core::{DeliveryStatus, FailureKind, contract::Contract};
use lacre_service::{
    AttemptView, DeliveryDetail, DeliveryQuery, DeliveryView, EventQuery, Headers, Page, Result,
    WebhookView,
};

use super::{Visit, explanation::Explanation, if_found, webhook_names::NamedWebhooks};
use crate::{fields::Fields, frame::Frame, outcome::Outcome, problem::Answer};

const FILTERS: [&str; 7] = ["q", "tag", "status", "webhookId", "type", "since", "until"];

#[derive(Template)]
#[template(path = "tenant/deliveries.html")]
struct List<'a> {
    page: &'a Frame,
    form: &'a Fields,
    contract: &'a Contract,
    is_filtered: bool,
    webhooks: NamedWebhooks,
    list: Page<DeliveryView>,
}

#[derive(Template)]
#[template(path = "tenant/delivery.html")]
struct Detail<'a> {
    page: &'a Frame,
    detail: DeliveryDetail,
    /// None once it is deleted.
    webhook: Option<WebhookView>,
    headers: Option<Headers>,
    explanation: Option<Explanation<'a>>,
}

impl Detail<'_> {
    fn can_replay(&self) -> bool {
        self.page.can_edit
            && self.detail.delivery.status != DeliveryStatus::Cancelled
            && !self.detail.delivery.in_flight
            && self.detail.body.is_some()
            && self.webhook.as_ref().is_some_and(|webhook| webhook.is_active)
    }

    /// What an attempt's status does not tell.
    fn failure_detail(&self, attempt: &AttemptView) -> Option<String> {
        let (kind, stored) = (attempt.failure?, attempt.error.as_ref()?);
        match kind {
            FailureKind::Status => None,
            _ if self.page.reads_english() => Some(stored.clone()),
            FailureKind::Redirect => {
                let location = stored.split_once("(Location: ")?.1;
                Some(format!("Location: {}", location.strip_suffix(')').unwrap_or(location)))
            }
            // The timeout of that time is not stored, and the attempt's duration is beside this.
            FailureKind::Timeout => None,
            _ => self.page.word("cause", kind).text(),
        }
    }
}

/// One box finds a delivery's id, an event's id or a subject.
pub async fn list(mut visit: Visit) -> Answer {
    if let Some(sought) = visit.fields.optional("q")
        && let Some(found) = if_found(visit.service.delivery(&visit.who, sought).await)?
    {
        return visit.page.go_to(&format!("/deliveries/{}", found.delivery.id));
    }
    let (list, webhooks) = tokio::join!(search(&visit), NamedWebhooks::of(&visit));
    let (list, webhooks) = (visit.page.found(list)?, webhooks?);
    let Visit { who, page, fields: form, .. } = &visit;
    let is_filtered = FILTERS.iter().any(|name| !form.get(name).is_empty());
    page.show(List { page, form, contract: &who.contract, is_filtered, webhooks, list })
}

async fn search(Visit { service, who, fields: form, .. }: &Visit) -> Result<Page<DeliveryView>> {
    let (mut event_id, mut subject) = (None, None);
    if let Some(sought) = form.optional("q") {
        match if_found(service.event(who, sought.clone()).await)? {
            Some(event) => event_id = Some(event.id),
            None => subject = Some(sought),
        }
    }
    let (status, (since, until)) = (form.parse("status")?, form.range()?);
    let query = (
        DeliveryQuery { status, webhook_id: form.optional("webhookId"), event_id },
        EventQuery {
            event_type: form.optional("type"),
            subject,
            tag: form.optional("tag"),
            since,
            until,
        },
    );
    service.deliveries(who, query, form.page()).await
}

pub async fn show(visit: Visit) -> Answer {
    let Visit { service, who, page, .. } = &visit;
    let (detail, headers) = tokio::try_join!(
        service.delivery(who, visit.id()),
        service.last_request_headers(who, visit.id()),
    )?;
    let webhook = if_found(service.webhook(who, detail.delivery.webhook_id.clone()).await)?;
    let explanation = detail.attempts.last().and_then(|last| {
        let failure = (last.failure?, last.status);
        Some(Explanation::of(&visit, webhook.as_ref(), failure, last.started_at))
    });
    page.show(Detail { page, detail, webhook, headers, explanation })
}

pub async fn replay(visit: Visit) -> Answer {
    let seen = visit.fields.parse("seen")?.unwrap_or(DeliveryStatus::Dead);
    let replayed = visit.service.replay_as_seen(&visit.editor()?, vec![visit.id()], seen).await?;
    let path = format!("/deliveries/{}", lacre_core::name::page_segment(&visit.id()));
    visit.page.done(&path, Outcome::of_replay(&replayed))
}

pub async fn dismiss(visit: Visit) -> Answer {
    visit.service.dismiss_delivery(&visit.editor()?, visit.id()).await?;
    visit.page.done("/failures", "dismissed")
}
