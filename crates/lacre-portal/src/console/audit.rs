//! The audit log.

use askama::Template;
use lacre_service::{Actor, AuditQuery, AuditView, COMMAND_LINE, Channel, Page};
use serde_json::Value;

use super::Visit;
use crate::{fields::Fields, frame::Frame, problem::Answer, text::Phrase};

#[derive(Template)]
#[template(path = "console/audit.html")]
struct Audit<'a> {
    page: &'a Frame,
    query: &'a Fields,
    list: Page<AuditView>,
}

impl Audit<'_> {
    /// Empty for an action that a newer node recorded. Its code is shown in any case.
    fn action(&self, entry: &AuditView) -> String {
        self.page.word("action", entry.action.replace('.', "-")).text().unwrap_or_default()
    }

    fn touched(&self, entry: &AuditView, count: u64) -> Phrase {
        let things = if entry.action.ends_with(".erase") { "events" } else { "deliveries" };
        self.page.word("audit", things).count(count).with("number", self.page.number(count))
    }

    fn value(&self, value: &Value) -> String {
        match value {
            Value::Array(items) if !items.is_empty() => {
                items.iter().map(|item| self.value(item)).collect::<Vec<_>>().join(", ")
            }
            Value::String(text) if !text.is_empty() => text.clone(),
            Value::Number(number) => number.to_string(),
            Value::Bool(is_so) => self.page.word("audit", is_so).to_string(),
            _ => self.page.say("audit-nothing").to_string(),
        }
    }

    fn actor(&self, entry: &AuditView) -> String {
        if entry.actor == COMMAND_LINE {
            return self.page.say("actor-command-line").to_string();
        }
        let Some(Actor { is_platform, key, channel }) = Actor::parse(&entry.actor) else {
            return entry.actor.clone();
        };
        let owner = if is_platform { "platform" } else { "tenant" };
        let key = self.page.word("actor", owner).with("key", key);
        let channel = match channel {
            Channel::Api => return key.to_string(),
            Channel::Console => "in-console",
            Channel::Portal => "in-portal",
            Channel::Link => "by-link",
        };
        self.page.word("actor", channel).with("key", key).to_string()
    }
}

pub async fn list(mut visit: Visit) -> Answer {
    let (reader, query) = (visit.reader()?, &visit.fields);
    let filter = AuditQuery { tenant: query.optional("tenant") };
    let list = visit.page.found(visit.service.audit_log(&reader, filter, query.page()).await)?;
    visit.page.show(Audit { page: &visit.page, query, list })
}
