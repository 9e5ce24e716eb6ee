//! The list of webhooks, one webhook's page, and its buttons.

use std::time::Duration;

use askama::Template;
use lacre_core::{
    Environment, Timestamp,
    contract::{Contract, DisablePolicy, RotationMode},
};
use lacre_service::{
    AttemptCounts, DeliveryQuery, DeliveryView, Enabling, EventQuery, MOST_COUNTED, Page,
    PageQuery, Rotation, WebhookStats, WebhookView, WebhookWithSecret,
};

use super::{Visit, webhook_names::NamedWebhooks};
use crate::{chart::Chart, fields::Fields, frame::Frame, outcome::Outcome, problem::Answer};

const RECENT_DELIVERIES: usize = 8;
/// A webhook fails from when its first failure is recorded: a timeout and up to this after it began.
const TIME_TO_SETTLE: Duration = Duration::from_secs(10);

#[derive(Template)]
#[template(path = "tenant/webhooks.html")]
struct List<'a> {
    page: &'a Frame,
    query: &'a Fields,
    names: NamedWebhooks,
    list: Page<(WebhookView, AttemptCounts)>,
    /// Set when the contract allows no more than there are.
    limit_reached: Option<u32>,
}

#[derive(Template)]
#[template(path = "tenant/webhook.html")]
struct Detail<'a> {
    page: &'a Frame,
    contract: &'a Contract,
    webhook: WebhookView,
    stats: &'a WebhookStats,
    chart: Chart<'a>,
    more_dead_letters: bool,
    offers_examples: bool,
    recent: Vec<DeliveryView>,
    /// Set when the page offers to send what has failed since then.
    failed_since: Option<Timestamp>,
}

#[derive(Template)]
#[template(path = "tenant/secret.html")]
struct Secret<'a> {
    page: &'a Frame,
    made: WebhookWithSecret,
    /// Which of the messages `secret-title-*` heads the page.
    occasion: &'a str,
    contract: &'a Contract,
}

impl Detail<'_> {
    fn can_be_disabled(&self) -> bool {
        self.contract.disabling != DisablePolicy::default()
    }
}

/// Whether an endpoint that has only the old secret refuses the very next event after a rotation.
fn breaks_at_once(contract: &Contract) -> bool {
    contract.rotation.mode == RotationMode::Pin || contract.rotation.grace.is_zero()
}

pub async fn list(visit: Visit) -> Answer {
    let (list, names) = tokio::try_join!(
        visit.service.webhooks_with_counts(&visit.who, visit.fields.page()),
        NamedWebhooks::of(&visit),
    )?;
    let count = names.0.iter().filter(|(webhook, _)| webhook.expires_at.is_none()).count();
    let limit_reached = visit.who.contract.webhooks.max.filter(|most| count >= *most as usize);
    visit.page.show(List { page: &visit.page, query: &visit.fields, names, list, limit_reached })
}

pub async fn show(visit: Visit) -> Answer {
    let Visit { service, who, page, .. } = &visit;
    let filter = DeliveryQuery { webhook_id: Some(visit.id()), ..DeliveryQuery::default() };
    let newest = PageQuery { limit: Some(RECENT_DELIVERIES), cursor: None };
    let (webhook, stats, recent) = tokio::try_join!(
        service.webhook(who, visit.id()),
        service.webhook_stats(who, visit.id()),
        service.deliveries(who, (filter, EventQuery::default()), newest),
    )?;
    // After a new URL is saved, its first success may end the failing before this page is made.
    let failing_since = webhook.failing_since.or(visit.fields.parse("failingSince")?);
    let failed_since = failing_since
        .filter(|_| page.can_edit && webhook.is_active && webhook.expires_at.is_none())
        .map(|since| since - who.contract.delivery.timeout - TIME_TO_SETTLE);
    page.show(Detail {
        page,
        failed_since,
        contract: &who.contract,
        webhook,
        stats: &stats,
        chart: Chart::new(page, &stats.attempts),
        more_dead_letters: stats.dead_letters == MOST_COUNTED,
        offers_examples: who.environment() == Environment::Test
            && !who.contract.event_types().is_empty(),
        recent: recent.data,
    })
}

/// The secret is in this one answer, and at no address that could be opened again.
pub fn show_secret(mut visit: Visit, made: WebhookWithSecret, occasion: &str) -> Answer {
    visit.page.stand_at(&format!("/webhooks/{}", made.webhook.id));
    visit.page.show(Secret { page: &visit.page, made, occasion, contract: &visit.who.contract })
}

pub async fn rotate(visit: Visit) -> Answer {
    let revoke = visit.fields.has("revokePrevious", true);
    let rotation = Rotation { revoke_previous: Some(revoke), secret: None };
    let made = visit.service.rotate_secret(&visit.editor()?, visit.id(), rotation).await?;
    show_secret(visit, made, if revoke { "revoked" } else { "rotated" })
}

pub async fn disable(visit: Visit) -> Answer {
    let webhook = visit.service.disable_webhook(&visit.editor()?, visit.id()).await?;
    visit.page.go_to(&format!("/webhooks/{}", webhook.id))
}

pub async fn enable(visit: Visit) -> Answer {
    let (service, editor) = (&visit.service, visit.editor()?);
    let outcome = if visit.fields.has("replay", true) {
        match service.enable_and_replay(&editor, visit.id()).await?.count {
            0 => Outcome::from("enabled").and("missed-nothing"),
            count => Outcome::default().counting("enabled-and-replayed", count),
        }
    } else {
        service.enable_webhook(&editor, visit.id(), Enabling::default()).await?;
        "enabled".into()
    };
    visit.page.done(&format!("/webhooks/{}", visit.id()), outcome)
}

pub async fn delete(visit: Visit) -> Answer {
    visit.service.delete_webhook(&visit.editor()?, visit.id()).await?;
    visit.page.done("/webhooks", "webhook-deleted")
}
