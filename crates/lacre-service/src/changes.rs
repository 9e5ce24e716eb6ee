//! What the audit log says of a change: each field, from what to what.
//!
//! A thing is described without what the log must never hold, since that outlasts any rotation or
//! erasure. So a URL shows its origin, headers their names, and tags their number. Such a field is
//! listed when it has changed, even if what is shown of it has not.

use lacre_sender::Target;
use lacre_store::{Branding, Tenant, Webhook};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Change {
    /// As the API names it.
    pub field: String,
    pub from: Value,
    pub to: Value,
}

#[derive(Default)]
pub(crate) struct Changes(Vec<Change>);

impl Changes {
    pub fn stored(self) -> Option<String> {
        (!self.0.is_empty()).then(|| json!(self.0).to_string())
    }

    fn masked<T: PartialEq>(
        mut self,
        field: &str,
        values: [T; 2],
        show: impl Fn(T) -> Value,
    ) -> Self {
        if values[0] != values[1] {
            let [from, to] = values.map(show);
            self.0.push(Change { field: field.into(), from, to });
        }
        self
    }

    fn plain<T: PartialEq + Serialize>(self, field: &str, values: [T; 2]) -> Self {
        self.masked(field, values, |value| json!(value))
    }

    /// Before, and after.
    pub fn of_webhook(both: [&Webhook; 2]) -> Self {
        Self::of_url(both.map(|it| Some(it.url.as_str())))
            .plain("events", both.map(|it| &it.events))
            .masked("tags", both.map(|it| &it.tags), |tags| tags.len().into())
            .plain("description", both.map(|it| &it.description))
            .masked("headers", both.map(|it| &it.credentials.headers), |all| {
                all.keys().cloned().collect()
            })
            .plain("maxConcurrency", both.map(|it| it.max_concurrency))
            .plain("rateLimit", both.map(|it| it.rate_limit))
            .plain("isActive", both.map(|it| it.disabled.is_none()))
    }

    /// Before, and after. A webhook has none before it is made.
    pub fn of_url(both: [Option<&str>; 2]) -> Self {
        let origin = |url| Target::parse(url).ok().map(|url| url.origin());
        Self::default().masked("url", both, |url| json!(url.and_then(origin)))
    }

    pub fn of_tenant(both: [&Tenant; 2]) -> Self {
        Self::default()
            .plain("name", both.map(|it| &it.name))
            .plain("contract", both.map(|it| &it.contract))
            .plain("notifyEmail", both.map(|it| &it.notify_email))
            .plain("locale", both.map(|it| it.locale))
    }

    pub fn of_branding(both: [&Branding; 2]) -> Self {
        Self::default()
            .plain("name", both.map(|it| &it.name))
            .masked("logo", both.map(|it| &it.logo), |logo| logo.is_some().into())
            .plain("color", both.map(|it| &it.color))
            .plain("frameOrigins", both.map(|it| &it.frame_origins))
    }
}
