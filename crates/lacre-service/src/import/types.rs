//! Tenants as another system exports them, and what became of each.

use std::collections::BTreeMap;

use lacre_core::{Environment, Locale};
use lacre_store::Webhook;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{NewWebhook, once::Answer};

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Import {
    /// Each is judged by itself, so a malformed one does not fail the others.
    #[schema(value_type = Vec<ImportedTenant>, max_items = 100)]
    pub tenants: Vec<Box<RawValue>>,
    /// Make every check, and store nothing.
    pub dry_run: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ImportedTenant {
    pub id: String,
    pub name: Option<String>,
    pub contract: Option<String>,
    pub notify_email: Option<String>,
    pub locale: Option<Locale>,
    pub webhooks: Option<Vec<ImportedWebhook>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ImportedWebhook {
    pub environment: Environment,
    pub url: String,
    /// The one that the receiver already verifies with.
    pub secret: String,
    pub events: Option<Vec<String>>,
    pub tags: Option<Vec<String>>,
    pub description: Option<String>,
    pub headers: Option<BTreeMap<String, String>>,
    pub max_concurrency: Option<u32>,
    pub rate_limit: Option<u32>,
    pub is_active: Option<bool>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ImportReport {
    /// In the order of the request.
    pub data: Vec<ImportOutcome>,
}

impl Answer for ImportReport {}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum ImportOutcome {
    Imported(Imported),
    Refused { error: String, code: String },
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Imported {
    pub tenant: String,
    pub tenant_created: bool,
    pub webhooks_created: usize,
    /// Those with the same environment and URL as one that the tenant has.
    pub webhooks_kept: usize,
    /// Where a kept webhook is not as given, as in `webhooks[0].secret`.
    pub differences: Vec<String>,
}

impl ImportedWebhook {
    pub(super) fn differences_from(
        &self,
        kept: &Webhook,
    ) -> impl Iterator<Item = &'static str> + use<> {
        let fields = [
            ("secret", self.secret.trim() != kept.credentials.keyring.current().value),
            ("events", self.events.as_deref().unwrap_or_default() != kept.events),
            ("tags", self.tags.as_deref().unwrap_or_default() != kept.tags),
            ("headers", self.headers.clone().unwrap_or_default() != kept.credentials.headers),
            ("isActive", self.is_active.unwrap_or(true) != kept.disabled.is_none()),
        ];
        fields.into_iter().filter_map(|(field, differs)| differs.then_some(field))
    }
}

impl From<ImportedWebhook> for NewWebhook {
    fn from(webhook: ImportedWebhook) -> Self {
        Self {
            url: webhook.url,
            events: webhook.events,
            tags: webhook.tags,
            description: webhook.description,
            headers: webhook.headers,
            secret: Some(webhook.secret),
            max_concurrency: webhook.max_concurrency,
            rate_limit: webhook.rate_limit,
            is_active: webhook.is_active,
        }
    }
}
