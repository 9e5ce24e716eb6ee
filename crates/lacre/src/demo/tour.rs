//! The story that the demo tells, through the public API alone.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use lacre_core::{
    Environment,
    contract::{Contract, Contracts},
};
use lacre_tools::{
    client::Api,
    receiver::{Arrival, Arrivals, Inspector, LocalReceiver},
};
use serde_json::{Value, json, value::RawValue};
use tokio::time::{sleep, timeout};

use super::screen::{self, chapter, narrate};

pub const FIRMALO_TENANT: &str = "acme";
pub const CERTYNEO_TENANT: &str = "globex";
const PATIENCE: Duration = Duration::from_secs(15);

/// An event's type and data.
type Event<'a> = (&'a str, &'a str);

/// A tenant's webhook, and the local receiver behind it.
pub struct Receiver {
    pub contract: Arc<Contract>,
    api: Api,
    tenant: &'static str,
    webhook: String,
    arrivals: Arrivals,
    verified: usize,
}

pub struct Tour {
    receivers: [Receiver; 3],
    pub disabled_webhook: String,
}

impl Tour {
    pub async fn take(api: Api, contracts: &Contracts) -> Result<Self> {
        let add_tenant = async |id: &str, name: &str, contract: &str| {
            let email = format!("webhooks@{id}.example");
            let new = json!({ "id": id, "name": name, "contract": contract, "notifyEmail": email });
            api.post(&["tenants"], new).await?;
            contracts.get(contract).cloned().context("a built-in contract is missing")
        };
        let firmalo = add_tenant(FIRMALO_TENANT, "Acme", "firmalo").await?;
        let certyneo = add_tenant(CERTYNEO_TENANT, "Globex", "certyneo").await?;
        let signing = ["envelope.sent", "envelope.completed", "recipient.*"];
        let endings = ["envelope.expired", "envelope.voided"];
        let mut acme = Receiver::start(&api, FIRMALO_TENANT, &firmalo, "Contracts", &[]).await?;
        let mut sales =
            Receiver::start(&api, CERTYNEO_TENANT, &certyneo, "Sales", &signing).await?;
        let mut archive =
            Receiver::start(&api, CERTYNEO_TENANT, &certyneo, "Archive", &endings).await?;

        chapter("1. Two people sign a document, for a customer on the `firmalo` contract");
        let [first, second, signed] = two_signers(&firmalo)?;
        let arrival = acme.deliver(&[first]).await?;
        screen::request(&acme, &arrival);
        narrate("The last signature makes two events, published as one atomic pair:");
        acme.deliver(&[second, signed]).await?;

        chapter("2. The same for a customer on `certyneo`: its own body, headers and signature");
        let [sent, first, second, completed] = two_signers(&certyneo)?;
        let arrival = sales.deliver(&[sent]).await?;
        screen::request(&sales, &arrival);
        for event in [first, second, completed] {
            sales.deliver(&[event]).await?;
        }

        chapter("3. A receiver fails, and the request is retried");
        fail_and_retry(&mut sales).await?;
        chapter("4. A receiver is gone, and nothing is lost");
        disable(&mut archive).await?;

        let (disabled_webhook, receivers) = (archive.webhook.clone(), [acme, sales, archive]);
        let count: usize = receivers.iter().map(|receiver| receiver.verified).sum();
        screen::success(format!("All {count} requests arrived and verified."));
        Ok(Self { receivers, disabled_webhook })
    }

    /// Prints whatever arrives, for ever.
    pub async fn watch(&mut self) -> Result<()> {
        let [first, second, third] = &mut self.receivers;
        loop {
            let arrival = tokio::select! {
                arrival = first.arrivals.next() => arrival,
                arrival = second.arrivals.next() => arrival,
                arrival = third.arrivals.next() => arrival,
            };
            screen::arrival(&arrival.context("a receiver stopped")?);
        }
    }
}

fn two_signers<const N: usize>(contract: &Contract) -> Result<[Event<'_>; N]> {
    let scenario = contract.scenarios.iter().filter(|scenario| scenario.name == "two-signers");
    let events = scenario.flat_map(|scenario| &scenario.events);
    let events: Vec<_> = events.map(|event| (&*event.event_type, &*event.data)).collect();
    events.try_into().ok().context("the contract's scenario is not the one that the tour tells")
}

async fn fail_and_retry(receiver: &mut Receiver) -> Result<()> {
    receiver.arrivals.answer_next_with(503);
    let event = ("envelope.sent", r#"{"envelopeId": "env_9Kp4", "subject": "Office lease"}"#);
    let failed = receiver.deliver(&[event]).await?;
    let delivery = failed.id.context("the request has no id")?;
    receiver.wait_for(&["deliveries", &delivery], |it| it["attemptCount"] == 1).await?;
    let delay = receiver.contract.delivery.retry_delays.first().copied().unwrap_or_default();
    narrate(format!("The contract retries after {} s. The demo skips the wait:", delay.as_secs()));
    receiver.api.post(&["deliveries", &delivery, "replay"], json!({})).await?;
    let retried = receiver.expect().await?;
    ensure!(retried.request.body == failed.request.body, "the retry has another body");
    receiver.wait_for(&["deliveries", &delivery], |it| it["status"] == "delivered").await
}

async fn disable(receiver: &mut Receiver) -> Result<()> {
    receiver.arrivals.answer_next_with(410);
    let expired = ("envelope.expired", r#"{"envelopeId": "env_3Rt8", "subject": "Price list"}"#);
    receiver.deliver(&[expired]).await?;
    receiver.wait_for(&["webhooks", &receiver.webhook], |it| it["isActive"] == false).await?;
    let voided = ("envelope.voided", r#"{"envelopeId": "env_9Kp4", "subject": "Office lease"}"#);
    receiver.publish(&[voided]).await?;
    let dead = [("status", Some("dead".into()))];
    let count = receiver.api.list(&["deliveries"], &dead, 10).await?.0.len();
    narrate("A 410 disables the webhook, and another event is published meanwhile.");
    narrate(format!("Both are kept: {count} dead letters wait to be replayed."));
    Ok(())
}

impl Receiver {
    async fn start(
        api: &Api,
        tenant: &'static str,
        contract: &Arc<Contract>,
        description: &str,
        events: &[&str],
    ) -> Result<Self> {
        let api = api.on(Some(tenant), Some(Environment::Test))?;
        let local = LocalReceiver::bind(([127, 0, 0, 1], 0).into()).await?;
        let url = local.url() + &description.to_lowercase();
        let new = json!({ "url": url, "events": events, "description": description });
        let created = api.post(&["webhooks"], new).await?;
        let text = |name: &str| created[name].as_str().unwrap_or_default().to_owned();
        let arrivals = local.start(Inspector::new(contract.clone(), vec![text("secret")]));
        let (contract, webhook) = (contract.clone(), text("id"));
        Ok(Self { contract, api, tenant, webhook, arrivals, verified: 0 })
    }

    async fn publish(&self, events: &[Event<'_>]) -> Result<()> {
        let tenant = self.tenant;
        let events = events.iter().map(|(event_type, data)| {
            format!(
                r#"{{"tenant":"{tenant}","environment":"test","type":"{event_type}","data":{data}}}"#
            )
        });
        let batch = format!(r#"{{"events":[{}]}}"#, events.collect::<Vec<_>>().join(","));
        Ok(self.api.post(&["events", "batch"], RawValue::from_string(batch)?).await.map(drop)?)
    }

    /// Publishes the events together, and gives the last to arrive.
    async fn deliver(&mut self, events: &[Event<'_>]) -> Result<Arrival> {
        self.publish(events).await?;
        for _ in 1..events.len() {
            self.expect().await?;
        }
        self.expect().await
    }

    async fn expect(&mut self) -> Result<Arrival> {
        let arrival = timeout(PATIENCE, self.arrivals.next()).await.ok().flatten();
        let arrival = arrival.context("a request did not arrive")?;
        screen::arrival(&arrival);
        ensure!(arrival.verified, "a request did not verify");
        self.verified += 1;
        Ok(arrival)
    }

    /// The receiver sees a request before the server has recorded its answer.
    async fn wait_for(&self, path: &[&str], is_ready: impl Fn(&Value) -> bool) -> Result<()> {
        let polling = async {
            while !is_ready(&self.api.get(path).await?) {
                sleep(Duration::from_millis(10)).await;
            }
            Ok(())
        };
        timeout(PATIENCE, polling).await.context("the server did not record an answer")?
    }
}
