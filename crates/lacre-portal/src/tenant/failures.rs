//! The dead-letter queue.

use std::collections::BTreeSet;

use askama::Template;
use lacre_core::DeliveryStatus;
use lacre_service::{DeliveryQuery, DeliveryView, EventQuery, Page, ReplayRange};

use super::{Visit, webhook_names::NamedWebhooks};
use crate::{fields::Fields, frame::Frame, outcome::Outcome, problem::Answer};

#[derive(Template)]
#[template(path = "tenant/failures.html")]
struct List<'a> {
    page: &'a Frame,
    /// The values of the form for a time range.
    form: &'a Fields,
    query: &'a Fields,
    webhooks: NamedWebhooks,
    list: Page<DeliveryView>,
}

fn ticked(form: &Fields) -> impl Iterator<Item = &str> {
    form.starting("id")
}

impl List<'_> {
    fn can_replay(&self, letter: &DeliveryView) -> bool {
        let webhook = self.webhooks.get(&letter.webhook_id);
        self.page.can_edit && webhook.is_some_and(|(webhook, _)| webhook.is_active)
    }

    fn can_replay_any(&self) -> bool {
        self.list.data.iter().any(|letter| self.can_replay(letter))
    }

    /// The ids of the deleted webhooks that have letters on this page.
    fn deleted_webhooks(&self) -> BTreeSet<&str> {
        let ids = self.list.data.iter().map(|letter| letter.webhook_id.as_str());
        ids.filter(|id| self.webhooks.get(id).is_none()).collect()
    }

    fn was_ticked(&self, letter: &DeliveryView) -> bool {
        ticked(&self.page.typed).any(|id| id == letter.id)
    }

    /// For a screen reader, which meets a row's box and button without the row.
    fn describe(&self, letter: &DeliveryView) -> String {
        let (webhook, time) =
            (self.webhooks.name(&letter.webhook_id), self.page.time(&letter.created_at));
        let facts = [Some(&*letter.event_type), letter.subject.as_deref(), webhook, Some(&time)];
        facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

pub async fn list(visit: Visit) -> Answer {
    let Visit { service, who, page, fields: query, .. } = &visit;
    let dead = DeliveryQuery {
        status: Some(DeliveryStatus::Dead),
        webhook_id: query.optional("webhookId"),
        event_id: None,
    };
    let (list, webhooks) = tokio::try_join!(
        service.deliveries(who, (dead, EventQuery::default()), query.page()),
        NamedWebhooks::of(&visit),
    )?;
    let form = if page.was_refused("-range") { &page.typed } else { query };
    page.show(List { page, form, query, webhooks, list })
}

/// Leads back to the list, with the filter and the page that it had.
fn back(Visit { page, .. }: &Visit, outcome: Outcome) -> Answer {
    page.done(if page.path() == "/failures" { &page.here } else { "/failures" }, outcome)
}

/// A row's own button sends `only`; the other button takes the ticked rows.
pub async fn replay_chosen(visit: Visit) -> Answer {
    let (editor, form) = (visit.editor()?, &visit.fields);
    let chosen = match form.optional("only") {
        Some(id) => vec![id],
        None => ticked(form).map(Into::into).collect(),
    };
    let replayed = visit.service.replay_as_seen(&editor, chosen, DeliveryStatus::Dead).await?;
    back(&visit, Outcome::of_replay(&replayed).or("nothing-chosen"))
}

pub async fn replay_range(visit: Visit) -> Answer {
    let (editor, (since, until)) = (visit.editor()?, visit.fields.range()?);
    let (webhook, range) = (visit.fields.optional("webhookId"), ReplayRange { since, until });
    let replayed = visit.service.replay_range(&editor, webhook, range).await?;
    back(&visit, Outcome::of_replay(&replayed).or("nothing-in-range"))
}

pub async fn dismiss_range(visit: Visit) -> Answer {
    let (editor, (since, until)) = (visit.editor()?, visit.fields.range()?);
    let (webhook, range) = (visit.fields.optional("webhookId"), ReplayRange { since, until });
    let count = visit.service.dismiss_range(&editor, webhook, range).await?.count;
    back(&visit, Outcome::default().counting("dismissed-many", count).or("nothing-dismissed"))
}
