//! Events with what became of each: the list, one event's page, and a subject's timeline.

use askama::Template;
use axum::{
    http::header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    response::IntoResponse,
};
use lacre_core::contract::Contract;
use lacre_service::{EventQuery, EventView, Page, Result, TimelineEvent};

use super::{Visit, if_found, webhook_names::NamedWebhooks};
use crate::{fields::Fields, frame::Frame, problem::Answer};

const FILTERS: [&str; 5] = ["q", "tag", "type", "since", "until"];
/// Of a subject, in the name of its download.
const LONGEST_NAME: usize = 60;

#[derive(Template)]
#[template(path = "tenant/events.html")]
struct List<'a> {
    page: &'a Frame,
    form: &'a Fields,
    contract: &'a Contract,
    is_filtered: bool,
    webhooks: NamedWebhooks,
    list: Page<TimelineEvent>,
}

#[derive(Template)]
#[template(path = "tenant/timeline.html")]
struct Timeline<'a> {
    page: &'a Frame,
    form: &'a Fields,
    subject: &'a str,
    webhooks: NamedWebhooks,
    list: Page<TimelineEvent>,
}

#[derive(Template)]
#[template(path = "tenant/event.html")]
struct Detail<'a> {
    page: &'a Frame,
    event: EventView,
    traced: TimelineEvent,
    webhooks: NamedWebhooks,
}

fn query_of(form: &Fields, subject: Option<String>) -> Result<EventQuery> {
    let (since, until) = form.range()?;
    Ok(EventQuery {
        event_type: form.optional("type"),
        subject,
        tag: form.optional("tag"),
        since,
        until,
    })
}

/// A list that is refused is empty, and its page says why.
async fn find(
    visit: &mut Visit,
    subject: Option<String>,
) -> Result<(Page<TimelineEvent>, NamedWebhooks)> {
    let (service, form) = (&visit.service, &visit.fields);
    let list = async { service.timeline(&visit.who, query_of(form, subject)?, form.page()).await };
    let (list, webhooks) = tokio::join!(list, NamedWebhooks::of(visit));
    Ok((visit.page.found(list)?, webhooks?))
}

/// One box finds an event's id or a subject.
pub async fn list(mut visit: Visit) -> Answer {
    let sought = visit.fields.optional("q");
    if let Some(id) = sought.clone()
        && let Some(event) = if_found(visit.service.event(&visit.who, id).await)?
    {
        return visit.page.go_to(&format!("/events/{}", event.id));
    }
    let (list, webhooks) = find(&mut visit, sought).await?;
    let Visit { who, page, fields: form, .. } = &visit;
    let is_filtered = FILTERS.iter().any(|name| !form.get(name).is_empty());
    page.show(List { page, form, contract: &who.contract, is_filtered, webhooks, list })
}

pub async fn show(visit: Visit) -> Answer {
    let Visit { service, who, page, .. } = &visit;
    let (event, traced, webhooks) = tokio::try_join!(
        service.event(who, visit.id()),
        service.timeline_of_event(who, visit.id()),
        NamedWebhooks::of(&visit),
    )?;
    page.show(Detail { page, event, traced, webhooks })
}

pub async fn timeline(mut visit: Visit) -> Answer {
    let subject = visit.fields.exact("subject").to_owned();
    if subject.is_empty() {
        return visit.page.go_to("/events");
    }
    let (list, webhooks) = find(&mut visit, Some(subject.clone())).await?;
    let (page, form) = (&visit.page, &visit.fields);
    page.show(Timeline { page, form, subject: &subject, webhooks, list })
}

pub async fn download(visit: Visit) -> Answer {
    let subject = visit.fields.exact("subject");
    let file = visit
        .service
        .timeline_csv(&visit.who, query_of(&visit.fields, Some(subject.into()))?)
        .await?;
    let plain =
        subject.chars().map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' });
    let name = format!(
        "attachment; filename=\"timeline-{}.csv\"",
        String::from_iter(plain.take(LONGEST_NAME))
    );
    Ok(([(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, &name)], file)
        .into_response())
}
