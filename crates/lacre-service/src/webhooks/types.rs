//! A webhook as callers write and see it.

use std::collections::BTreeMap;

use lacre_core::{DisabledReason, Environment, Timestamp, contract::Contract};
use lacre_store::Webhook;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::standing::{HoldView, Standing};
use crate::{
    input::{present, verbatim},
    once::Answer,
};

/// Shown in place of a custom header's value. Sent back in a change, it keeps the value.
pub const MASK: &str = "********";

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Webhook)]
pub struct WebhookView {
    pub id: String,
    pub environment: Environment,
    pub url: String,
    /// Empty means all.
    pub events: Vec<String>,
    /// It gets only the events that have one of these. Empty means any.
    #[serde(default)]
    pub tags: Vec<String>,
    pub description: String,
    /// With masked values.
    pub headers: BTreeMap<String, String>,
    #[serde(skip)]
    pub headers_revision: u32,
    pub is_active: bool,
    pub disabled_reason: Option<DisabledReason>,
    pub disabled_at: Option<Timestamp>,
    /// Deliveries in a row that became dead letters.
    pub consecutive_failures: u32,
    /// The first failed attempt since the last success.
    pub failing_since: Option<Timestamp>,
    /// Why it is set aside: Lacre cannot read it, or cannot sign for it. Its deliveries wait.
    pub fault: Option<String>,
    /// Set while its receiver is being spared.
    pub hold: Option<HoldView>,
    pub max_concurrency: Option<u32>,
    pub rate_limit: Option<u32>,
    /// Under a contract that signs with Ed25519, the key that verifies.
    pub public_key: Option<String>,
    pub secret_rotated_at: Option<Timestamp>,
    /// Set on a listener, the temporary webhook of `lacre listen`.
    pub expires_at: Option<Timestamp>,
    pub created_at: Timestamp,
}

impl Answer for WebhookView {
    fn object(&self) -> Option<&str> {
        Some(&self.id)
    }
}

impl WebhookView {
    pub(crate) fn new(
        webhook: Webhook,
        Standing { health, fault, hold }: Standing,
        contract: &Contract,
    ) -> Self {
        let keyring = &webhook.credentials.keyring;
        Self {
            public_key: contract.public_key(&keyring.current().value),
            secret_rotated_at: keyring.rotated_at(),
            headers_revision: webhook.credentials.headers_revision,
            headers: webhook
                .credentials
                .headers
                .into_keys()
                .map(|name| (name, MASK.into()))
                .collect(),
            id: webhook.id,
            environment: webhook.realm.environment(),
            url: webhook.url,
            events: webhook.events,
            tags: webhook.tags,
            description: webhook.description,
            is_active: webhook.disabled.is_none(),
            disabled_reason: webhook.disabled.map(|disabled| disabled.reason),
            disabled_at: webhook.disabled.map(|disabled| disabled.at),
            consecutive_failures: health.consecutive_failures,
            failing_since: health.failing_since,
            fault,
            hold,
            max_concurrency: webhook.max_concurrency,
            rate_limit: webhook.rate_limit,
            expires_at: webhook.expires_at,
            created_at: webhook.created_at,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct WebhookWithSecret {
    #[serde(flatten)]
    pub webhook: WebhookView,
    /// Shown this once.
    pub secret: String,
}

impl Answer for WebhookWithSecret {
    fn object(&self) -> Option<&str> {
        Some(&self.webhook.id)
    }
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewWebhook {
    pub url: String,
    /// Types, in which `*` stands for any text, as in `envelope.*`. Absent or empty means all.
    pub events: Option<Vec<String>>,
    /// With any, it gets only the events that have one of them.
    #[schema(max_items = 100)]
    pub tags: Option<Vec<String>>,
    pub description: Option<String>,
    /// Sent with every request.
    pub headers: Option<BTreeMap<String, String>>,
    /// An existing secret to keep. Only the platform may supply one.
    pub secret: Option<String>,
    /// The most requests open at once, over all nodes.
    #[schema(minimum = 1, maximum = 1000)]
    pub max_concurrency: Option<u32>,
    /// The most requests a second, over all nodes.
    #[schema(minimum = 1, maximum = 100_000)]
    pub rate_limit: Option<u32>,
    /// False creates it disabled.
    pub is_active: Option<bool>,
}

/// An absent field stays as it is.
#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WebhookChange {
    /// A new host clears the custom headers.
    pub url: Option<String>,
    pub events: Option<Vec<String>>,
    #[schema(max_items = 100)]
    pub tags: Option<Vec<String>>,
    #[serde(default, deserialize_with = "verbatim")]
    pub description: Option<String>,
    /// Replaces them all. A masked value keeps the one that is stored.
    pub headers: Option<BTreeMap<String, String>>,
    /// Null removes the limit.
    #[serde(default, deserialize_with = "present")]
    #[schema(minimum = 1, maximum = 1000)]
    pub max_concurrency: Option<Option<u32>>,
    /// Null removes the limit.
    #[serde(default, deserialize_with = "present")]
    #[schema(minimum = 1, maximum = 100_000)]
    pub rate_limit: Option<Option<u32>>,
    /// Disables or enables it, without replaying.
    pub is_active: Option<bool>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rotation {
    /// After a leak: earlier secrets stop signing at once, for pending deliveries too.
    pub revoke_previous: Option<bool>,
    /// The new secret. Only the platform may supply one.
    pub secret: Option<String>,
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Enabling {
    /// Also replay all the webhook's dead letters.
    pub replay: Option<bool>,
}
