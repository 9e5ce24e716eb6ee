//! A few tenants and a receiver under a scenario's direct control.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use lacre_bench::api::{Api, text};
use lacre_bench::payload::{Payload, serial_text};
use lacre_bench::receiver::{Receiver, Reply};
use lacre_bench::wait_until;
use serde_json::{Value, json};

use crate::site::PATIENT;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Seen {
    pub at: Instant,
    pub path: String,
    pub id: String,
    pub body: Vec<u8>,
    pub timestamp: String,
    pub signature: String,
}

pub struct Probe {
    pub receiver: Receiver,
    pub reply: Rc<Cell<Reply>>,
    /// Each tenant's one webhook, as created.
    pub webhooks: Vec<Value>,
    seen: Rc<RefCell<Vec<Seen>>>,
}

pub fn tenant_id(number: usize) -> String {
    format!("probe-{number}")
}

pub fn event(tenant: usize) -> Value {
    let data = Payload::Signature.data(&serial_text(0), &mut rand::rng());
    json!({
        "tenant": tenant_id(tenant),
        "environment": "live",
        "type": Payload::Signature.event_type(),
        "data": serde_json::from_str::<Value>(&data).expect("payloads are JSON"),
    })
}

impl Probe {
    pub async fn new(api: &Api, tenants: usize, reply: Reply) -> Result<Self> {
        let (reply, seen) = (Rc::new(Cell::new(reply)), Rc::new(RefCell::new(Vec::new())));
        let (script, log) = (reply.clone(), seen.clone());
        let receiver = Receiver::start(None, move |request| {
            let header = |name| request.header(name).unwrap_or_default().to_owned();
            log.borrow_mut().push(Seen {
                at: Instant::now(),
                path: request.path.to_owned(),
                id: header("X-Signature-Webhook-Id"),
                body: request.body.to_vec(),
                timestamp: header("X-Signature-Timestamp"),
                signature: header("X-Signature-Hmac"),
            });
            script.get()
        })?;
        let (webhook, mut webhooks) = ([json!({ "url": receiver.url("/") })], Vec::new());
        for tenant in 0..tenants {
            webhooks.extend(api.create_tenant(&tenant_id(tenant), PATIENT, &webhook).await?);
        }
        Ok(Self { receiver, reply, webhooks, seen })
    }

    pub fn webhook_path(&self, tenant: usize) -> Result<String> {
        Ok(format!("/v1/webhooks/{}", text(&self.webhooks[tenant], "id")?))
    }

    /// Deals events out to the tenants, and returns the ids of their deliveries.
    pub async fn publish(&self, api: &Api, count: usize) -> Result<Vec<String>> {
        let events: Vec<_> = (0..count).map(|number| event(number % self.webhooks.len())).collect();
        let mut ids = Vec::new();
        for batch in events.chunks(500) {
            let answer = api.post("/v1/events/batch", &json!({ "events": batch })).await?;
            for index in 0..batch.len() {
                ids.push(text(&answer["data"][index]["deliveries"][0], "id")?.to_owned());
            }
        }
        Ok(ids)
    }

    pub fn requests(&self) -> usize {
        self.seen.borrow().len()
    }

    /// Waits for that many requests, and hands over all that have come.
    pub async fn take(&self, count: usize) -> Result<Vec<Seen>> {
        let arrived = async || Ok(self.requests() >= count);
        wait_until(&format!("{count} requests arrive"), PATIENCE, arrived).await?;
        Ok(self.seen.take())
    }

    /// Waits until nothing is pending, and returns every delivery. All must be delivered.
    pub async fn delivered(&self, api: &Api) -> Result<Vec<Value>> {
        let mut deliveries = Vec::new();
        for tenant in (0..self.webhooks.len()).map(|number| api.tenant(&tenant_id(number))) {
            let pending = "/v1/deliveries?status=pending&limit=1";
            let finished = async || Ok(tenant.get(pending).await?["data"] == json!([]));
            wait_until("no delivery is pending", PATIENCE, finished).await?;
            tenant.each("/v1/deliveries?limit=250", |it| deliveries.push(it.clone())).await?;
        }
        for delivery in &deliveries {
            ensure!(delivery["status"] == "delivered", "not delivered: {delivery}");
        }
        Ok(deliveries)
    }
}

pub fn ensure_each_once(seen: &[Seen], ids: &[String]) -> Result<()> {
    let mut arrived: Vec<_> = seen.iter().map(|request| &request.id).collect();
    let mut expected: Vec<_> = ids.iter().collect();
    arrived.sort_unstable();
    expected.sort_unstable();
    let (requests, deliveries) = (seen.len(), ids.len());
    ensure!(
        arrived == expected,
        "{requests} requests are not the {deliveries} deliveries, once each"
    );
    Ok(())
}

pub fn ensure_resent_unchanged(first: &[Seen], again: &[Seen]) -> Result<()> {
    for Seen { id, body, .. } in first {
        let resent = again.iter().any(|request| request.id == *id && request.body == *body);
        ensure!(resent, "delivery {id} was not sent again with the same bytes");
    }
    Ok(())
}
