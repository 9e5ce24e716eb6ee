//! Sending a contract's examples and scenarios to one test webhook, an event at a time.

use std::sync::Arc;

use lacre_core::Environment;
use lacre_dispatch::Publication;
use lacre_store::WebhookId;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{
    Account, Editor, Error, EventData, Problem, PublishedEvent, Result, Service, TestResult,
    input::check_name, once::Answer, webhooks::find_webhook,
};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Trigger {
    /// A scenario of the contract, an event type, or `webhook.test`.
    pub name: String,
    /// Which of the scenario's events to send. 0, the first, if absent.
    pub step: Option<usize>,
    /// In place of an event type's example. Only the platform may supply it.
    #[schema(value_type = Option<EventData>)]
    pub data: Option<Box<RawValue>>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Triggered {
    #[serde(rename = "type")]
    pub event_type: String,
    /// Null after the last event.
    pub next_step: Option<usize>,
    /// For an ordinary webhook, which gets a test send.
    pub result: Option<TestResult>,
    /// For a listener, which gets a delivery to fetch.
    pub delivery_id: Option<String>,
}

impl Answer for Triggered {}

impl Service {
    pub async fn trigger(
        self: &Arc<Self>,
        editor: &Editor,
        id: String,
        what: Trigger,
    ) -> Result<Triggered> {
        let (service, sender) = (self.clone(), editor.clone());
        let send = async move { service.send_step(&sender, id, what).await };
        self.once_outside(&self.by_account(editor), editor.contract.delivery.timeout, send).await
    }

    async fn send_step(&self, editor: &Editor, id: String, what: Trigger) -> Result<Triggered> {
        let realm = editor.realm;
        let webhook = self.read(move |tx| find_webhook(tx, realm, &id)).await?;
        if editor.environment() == Environment::Live {
            return Err(Problem::MadeUpEventForLive.at("name"));
        }
        if what.data.is_some() && !editor.is_platform() {
            return Err(Problem::PlatformOnly { field: "data" }.into());
        }
        check_name("name", &what.name)?;
        let (data, limits) = (what.data.as_deref().map(RawValue::get), &self.settings.limits);
        if data.is_some_and(|data| data.len() > limits.data_bytes) {
            return Err(limits.data_too_large());
        }
        let events =
            editor.contract.example_events(&what.name, data, Environment::Test, limits.data_depth);
        let field = if data.is_some() { "data" } else { "name" };
        let events = events.map_err(|problem| Problem::invalid(problem).at(field))?;
        let (step, count) = (what.step.unwrap_or(0), events.len());
        let past_the_end = || Problem::invalid(format!("it must be below {count}")).at("step");
        let (event_type, data) = events.into_iter().nth(step).ok_or_else(past_the_end)?;
        let (result, delivery_id) = match webhook.expires_at {
            None => (Some(self.send_once(editor, webhook.id, &event_type, Ok(data)).await?), None),
            Some(_) => {
                (None, Some(self.queue_for(editor, webhook.row_id, &event_type, data).await?))
            }
        };
        let next_step = Some(step + 1).filter(|next| *next < count);
        Ok(Triggered { event_type, next_step, result, delivery_id })
    }

    /// Stores an event that only this listener gets, and gives its delivery's id.
    async fn queue_for(
        &self,
        account: &Account,
        listener: WebhookId,
        event_type: &str,
        data: String,
    ) -> Result<String> {
        account.caller.requester.iter().try_for_each(|it| self.test_sends.check(it))?;
        let snapshot = self.load_snapshot(&account.tenant.id).await?;
        let event = Publication {
            snapshot,
            format: account.contract.body.clone(),
            environment: Environment::Test,
            event_type: Arc::from(event_type),
            data: data.into(),
            occurred_at: None,
            subject: None,
            tags: Vec::new(),
            idempotency: None,
            only_for: Some(listener),
        };
        let accepted = self.dispatcher.publish(vec![event], None).await?.pop();
        let delivery = accepted.and_then(|event| PublishedEvent::from(event).deliveries.pop());
        Ok(delivery.ok_or_else(|| Error::not_found("listener"))?.id)
    }
}
