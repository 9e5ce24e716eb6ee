//! Creating and editing a webhook.

use std::collections::BTreeMap;

use askama::Template;
use lacre_core::contract::Contract;
use lacre_service::{NewWebhook, Problem, Result, WebhookChange, WebhookView};

use super::{Visit, event_list, webhooks::show_secret};
use crate::{
    draft::{Draft, revision_of},
    fields::Fields,
    frame::Frame,
    problem::Answer,
};

#[derive(Template)]
#[template(path = "tenant/webhook_form.html")]
struct Form<'a> {
    page: &'a Frame,
    contract: &'a Contract,
    form: &'a Fields,
    /// Empty for a new webhook.
    id: &'a str,
}

impl Form<'_> {
    fn uses_advanced_fields(&self) -> bool {
        ["headers", "maxConcurrency", "rateLimit"]
            .iter()
            .any(|name| !self.form.get(name).is_empty())
    }
}

/// The contract's own types have boxes, and anything else goes in the text.
fn show(Visit { page, who, path, .. }: &Visit, form: Fields) -> Answer {
    let (ticked, typed): (Vec<_>, Vec<_>) = (read_list(&form, "events").into_iter())
        .partition(|name| who.contract.event_type(name).is_some());
    let form = with_events(form, &typed).with_each("ticked", ticked);
    page.show(Form { page, contract: &who.contract, form: &form, id: path.get("id") })
}

fn as_lines(items: &[String]) -> String {
    items.iter().map(|item| event_list::line(item)).collect::<Vec<_>>().join("\n")
}

fn with_events(form: Fields, events: &[String]) -> Fields {
    form.without("events").without("ticked").with("events", as_lines(events))
}

/// The form with its boxes and its text as one field, `events`, as they are one value.
fn joined(form: &Fields) -> Fields {
    let ticked = form.all("ticked").map(Into::into);
    let events: Vec<_> = ticked.chain(read_list(form, "events")).collect();
    // With no box ticked, a browser sends nothing of them. `url` shows that this form was sent.
    if form.contains("url") { with_events(form.clone(), &events) } else { form.clone() }
}

fn fields_of(webhook: &WebhookView) -> Fields {
    let headers: Vec<_> =
        webhook.headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    with_events(Fields::default(), &webhook.events)
        .with("url", &webhook.url)
        .with("tags", as_lines(&webhook.tags))
        .with_line("description", &webhook.description)
        .with("headers", headers.join("\n"))
        .with(&revision_of("headers"), webhook.headers_revision)
        .with_optional("maxConcurrency", webhook.max_concurrency)
        .with_optional("rateLimit", webhook.rate_limit)
}

fn read_list(form: &Fields, name: &str) -> Vec<String> {
    event_list::read(form.lines(name))
}

fn read_headers(form: &Fields, field: &str) -> Result<BTreeMap<String, String>> {
    let mut headers = BTreeMap::new();
    for line in form.lines(field) {
        let (name, value) = line.split_once(':').ok_or_else(|| Problem::HeaderLine.at(field))?;
        if headers.insert(name.trim().into(), value.trim().into()).is_some() {
            return Err(Problem::HeaderTwice { name: name.into() }.at(field));
        }
    }
    Ok(headers)
}

/// What is no whole number is read as 0, which the service refuses by naming the range.
fn read_limit(form: &Fields, name: &str) -> Option<u32> {
    form.optional(name).map(|typed| typed.parse().unwrap_or(0))
}

pub async fn blank(visit: Visit) -> Answer {
    visit.editor()?;
    show(&visit, joined(&visit.page.typed))
}

pub async fn filled(mut visit: Visit) -> Answer {
    let webhook = visit.service.webhook(&*visit.editor()?, visit.id()).await?;
    let form = Draft::new(&joined(&visit.page.typed)).fill(&fields_of(&webhook), &mut visit.page);
    show(&visit, form)
}

pub async fn create(visit: Visit) -> Answer {
    let (editor, form) = (visit.editor()?, &joined(&visit.fields));
    let new = NewWebhook {
        url: form.text("url"),
        description: Some(form.text("description")),
        events: Some(read_list(form, "events")),
        tags: Some(read_list(form, "tags")),
        headers: Some(read_headers(form, "headers")?),
        max_concurrency: read_limit(form, "maxConcurrency"),
        rate_limit: read_limit(form, "rateLimit"),
        ..NewWebhook::default()
    };
    let made = visit.service.create_webhook(&editor, new).await?;
    show_secret(visit, made, "created")
}

pub async fn update(visit: Visit) -> Answer {
    let (editor, draft) = (visit.editor()?, Draft::new(&joined(&visit.fields)));
    let mut change = WebhookChange {
        url: draft.changed("url", Fields::text),
        events: draft.changed("events", read_list),
        tags: draft.changed("tags", read_list),
        description: draft.changed("description", Fields::text),
        headers: draft.changed("headers", read_headers).transpose()?,
        max_concurrency: draft.changed("maxConcurrency", read_limit),
        rate_limit: draft.changed("rateLimit", read_limit),
        is_active: None,
    };
    let stored = visit.service.webhook(&editor, visit.id()).await?;
    if stored.fault.is_some() {
        // What cannot be read is shown as a placeholder, and only setting it mends it.
        change.events.get_or_insert(stored.events);
        change.tags.get_or_insert(stored.tags);
        change.description.get_or_insert(stored.description);
        change.max_concurrency.get_or_insert(stored.max_concurrency);
        change.rate_limit.get_or_insert(stored.rate_limit);
    }
    let has_moved = change.url.is_some();
    let saved = visit.service.update_webhook(&editor, visit.id(), draft.save(change, fields_of));
    let saved = saved.await?;
    let lost_headers = has_moved && saved.headers.len() < visit.fields.lines("headers").count();
    let outcome = if lost_headers { "saved-without-headers" } else { "saved" };
    let mut path = format!("/webhooks/{}", saved.id);
    if let Some(since) = stored.failing_since.filter(|_| has_moved) {
        path += &format!("?failingSince={since}");
    }
    visit.page.done(&path, outcome)
}
