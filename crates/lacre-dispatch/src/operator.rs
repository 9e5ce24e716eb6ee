//! What the platform's own webhook is told. These are ordinary events of a built-in tenant.
//!
//! Each commits with what it tells of, so none is lost or untrue. An urgent one goes ahead of the
//! others that wait.

use std::sync::Arc;

use lacre_core::{DeadReason, DisabledReason, Environment, contract::BodyFormat, rules::Health};
use lacre_store::{Attempt, Event, QueueRow, Webhook};
use serde_json::{Value, json};

use crate::{Publication, TenantSnapshot};

/// Names and ids only: no payload, response or URL path of a tenant's reaches the operator.
pub(crate) struct Alert {
    event_type: &'static str,
    data: Value,
    /// It goes ahead of the alerts that are waiting, of which a flood of dead letters makes many.
    pub is_urgent: bool,
}

impl Alert {
    pub fn dead_letter(
        snapshot: &TenantSnapshot,
        (event, format, row): (&Event, &BodyFormat, &QueueRow),
        reason: DeadReason,
        last: &Attempt,
    ) -> Self {
        let data = json!({
            "tenant": snapshot.tenant.id,
            "environment": row.realm.environment(),
            "webhookId": snapshot.endpoint(row.webhook).map(|endpoint| &endpoint.webhook.id),
            "deliveryId": format.delivery_id.format(event.delivery_id(row.row_id)),
            "eventId": format.event_id.format(event.id()),
            "eventType": *event.event_type,
            "reason": reason,
            "attemptCount": last.number,
            "lastStatus": last.status,
        });
        Self { event_type: "delivery.dead", data, is_urgent: false }
    }

    pub fn disabled(
        snapshot: &TenantSnapshot,
        webhook: &Webhook,
        reason: DisabledReason,
        health: Health,
    ) -> Self {
        let more = [
            ("reason", json!(reason)),
            ("consecutiveFailures", json!(health.consecutive_failures)),
            ("lastStatus", json!(health.last_status)),
        ];
        Self::about("webhook.disabled", (snapshot, webhook), more)
    }

    pub fn failing(snapshot: &TenantSnapshot, webhook: &Webhook, health: Health) -> Self {
        let more = [
            ("failingSince", json!(health.failing_since)),
            ("lastFailure", json!(health.last_failure)),
            ("lastStatus", json!(health.last_status)),
        ];
        Self::about("webhook.failing", (snapshot, webhook), more)
    }

    /// `health` is from before its success.
    pub fn recovered(snapshot: &TenantSnapshot, webhook: &Webhook, health: Health) -> Self {
        Self::about(
            "webhook.recovered",
            (snapshot, webhook),
            [("failingSince", json!(health.failing_since))],
        )
    }

    pub fn outage(failing: u64, succeeding: u64) -> Self {
        let data = json!({ "failingTenants": failing, "succeedingTenants": succeeding });
        Self { event_type: "platform.failing", data, is_urgent: true }
    }

    fn about(
        event_type: &'static str,
        (snapshot, webhook): (&TenantSnapshot, &Webhook),
        more: impl IntoIterator<Item = (&'static str, Value)>,
    ) -> Self {
        let mut data = json!({
            "tenant": snapshot.tenant.id,
            "environment": webhook.realm.environment(),
            "webhookId": webhook.id,
        });
        more.into_iter().for_each(|(name, value)| data[name] = value);
        // Urgent ones overtake each other, and a recovery must not arrive before its warning.
        Self { event_type, data, is_urgent: event_type == "webhook.disabled" }
    }

    pub fn publication(&self, operator: &Arc<TenantSnapshot>) -> Option<Publication> {
        Some(Publication {
            format: operator.contract.as_ref()?.body.clone(),
            snapshot: operator.clone(),
            environment: Environment::Live,
            event_type: self.event_type.into(),
            data: self.data.to_string().into(),
            occurred_at: None,
            subject: None,
            tags: Vec::new(),
            idempotency: None,
            only_for: None,
        })
    }
}
