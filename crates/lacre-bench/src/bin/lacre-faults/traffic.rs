//! Publishers and unreliable receivers that keep going while a scenario breaks things, and the
//! audit at the end.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use lacre_bench::api::Api;
use lacre_bench::node::Node;
use lacre_bench::payload::{Payload, find_serial};
use lacre_bench::receiver::{Receiver, Reply, Request};
use lacre_bench::wait_until;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use serde_json::json;
use tokio::task::JoinSet;

use crate::ledger::{Findings, Ledger, Stored, digest};
use crate::publisher::Publisher;
use crate::site::{QUICK_CERTYNEO, QUICK_FIRMALO};

pub const TENANTS: usize = 20;
const PATIENCE: Duration = Duration::from_secs(120);

/// Every second tenant has two webhooks, under the other contract.
#[derive(Clone, Copy)]
pub struct Tenant(pub usize);

impl Tenant {
    pub fn id(self) -> String {
        format!("tenant-{}", self.0)
    }

    pub fn webhooks(self) -> usize {
        1 + self.0 % 2
    }

    pub fn payload(self) -> Payload {
        if self.webhooks() == 1 { Payload::Signature } else { Payload::Envelope(300) }
    }

    fn contract(self) -> &'static str {
        if self.webhooks() == 1 { QUICK_FIRMALO } else { QUICK_CERTYNEO }
    }
}

pub struct Shared {
    pub ledger: RefCell<Ledger>,
    /// Where publishers may connect.
    pub nodes: RefCell<Vec<SocketAddr>>,
    pub key: String,
    pub stopping: Cell<bool>,
}

pub struct Traffic {
    shared: Rc<Shared>,
    seed: u64,
    publishers: JoinSet<Result<()>>,
    receiver: Receiver,
}

impl Traffic {
    /// Creates the tenants. Nothing is published yet.
    pub async fn new(api: &Api, seed: u64) -> Result<Self> {
        let shared = Rc::new(Shared {
            ledger: RefCell::default(),
            nodes: RefCell::default(),
            key: api.key.clone(),
            stopping: Cell::new(false),
        });
        let seen_by = shared.clone();
        let receiver = Receiver::start(None, move |request| {
            // What cannot be told apart goes unrecorded, and so fails the audit.
            receive(request, seed, &mut seen_by.ledger.borrow_mut()).unwrap_or(Reply::Fail)
        })?;
        for tenant in (0..TENANTS).map(Tenant) {
            let webhook = |slot| json!({ "url": receiver.url(&format!("/{slot}")) });
            let webhooks: Vec<_> = (0..tenant.webhooks()).map(webhook).collect();
            api.create_tenant(&tenant.id(), tenant.contract(), &webhooks).await?;
        }
        Ok(Self { shared, seed, publishers: JoinSet::new(), receiver })
    }

    pub fn aim_at<'a>(&self, nodes: impl IntoIterator<Item = &'a Node>) {
        self.shared.nodes.replace(nodes.into_iter().map(|node| node.api.address).collect());
    }

    /// Starts publishers, each of which rests for `pause` after a request.
    pub fn publish(&mut self, publishers: u64, pause: Duration) {
        for number in 0..publishers {
            let rng = SmallRng::seed_from_u64(digest((self.seed, number)));
            self.publishers
                .spawn_local(Publisher { shared: self.shared.clone(), rng, pause }.run());
        }
    }

    pub fn accepted(&self) -> usize {
        self.shared.ledger.borrow().accepted
    }

    pub async fn wait_for_more(&mut self, events: usize) -> Result<()> {
        let goal = self.accepted() + events;
        while self.accepted() < goal {
            let step = goal.min(self.accepted() + 1000);
            wait_until("more events are accepted", PATIENCE, async || {
                if let Some(ended) = self.publishers.try_join_next() {
                    ended??;
                }
                Ok(self.accepted() >= step)
            })
            .await?;
        }
        Ok(())
    }

    /// Stops publishing, lets Lacre finish, and fails on any violation.
    pub async fn audit(self, api: &Api) -> Result<(String, Findings)> {
        self.shared.stopping.set(true);
        let ended = tokio::time::timeout(PATIENCE, self.publishers.join_all()).await;
        ended
            .context("the last requests were never accepted")?
            .into_iter()
            .try_for_each(|it| it)?;
        let tenants: Vec<_> = (0..TENANTS).map(|number| api.tenant(&Tenant(number).id())).collect();
        for tenant in &tenants {
            let pending = "/v1/deliveries?status=pending&limit=1";
            let finished = async || Ok(tenant.get(pending).await?["data"] == json!([]));
            wait_until("no delivery is pending", PATIENCE * 3, finished).await?;
        }
        let store = RefCell::new(HashMap::new());
        let listings = tenants.iter().map(|tenant| {
            tenant.each("/v1/deliveries?limit=250", |delivery| {
                let stored = match delivery["status"].as_str() {
                    Some("delivered") => Stored::Delivered,
                    Some("dead") => Stored::Dead,
                    _ => Stored::Unfinished,
                };
                store
                    .borrow_mut()
                    .insert(digest(delivery["id"].as_str().unwrap_or_default()), stored);
            })
        });
        try_join_all(listings).await?;
        drop(self.receiver);

        let ledger = self.shared.ledger.take();
        let accepted = ledger.accepted;
        let findings = ledger.close(store.take());
        let account = format!(
            "{accepted} events accepted; {} deliveries delivered, {} dead, {} duplicates; \
             of the requests given up, {} whole and {} absent",
            findings.delivered,
            findings.dead,
            findings.duplicates,
            findings.abandoned_and_whole,
            findings.abandoned_and_absent,
        );
        ensure!(findings.violations.is_empty(), "{:?}; {account}", findings.violations);
        Ok((account, findings))
    }
}

fn receive(request: &Request, seed: u64, ledger: &mut Ledger) -> Option<Reply> {
    let delivery = (find_serial(request.body)?, request.path.strip_prefix('/')?.parse().ok()?);
    let (id, refusal) = match request.header("X-Signature-Webhook-Id") {
        Some(id) => (id, Reply::Fail),
        None => (request.header("X-Certyneo-Delivery-Id")?, Reply::Reject),
    };
    let mut reply = Reply::Accept;
    ledger.sight(delivery, (digest(id), digest(request.body)), |earlier_requests| {
        reply = match (digest((seed, delivery)) % 2000, earlier_requests) {
            (0, 0) => Reply::Hold,
            (1..=10, _) => refusal,
            (11..=70, 0) | (71..=80, 0..=1) => Reply::Fail,
            (81..=120, _) => Reply::AcceptAfter(Duration::from_millis(100)),
            _ => Reply::Accept,
        };
        matches!(reply, Reply::Accept | Reply::AcceptAfter(_))
    });
    Some(reply)
}
