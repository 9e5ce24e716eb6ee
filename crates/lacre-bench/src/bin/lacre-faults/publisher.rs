//! A platform's publisher: single events and batches, each event with an idempotency key.

use std::net::SocketAddr;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use lacre_bench::connection::{Connection, post};
use lacre_bench::payload::serial_text;
use rand::RngExt;
use rand::rngs::SmallRng;
use rand::seq::IteratorRandom;
use serde::Deserialize;

use crate::ledger::{Promise, digest};
use crate::traffic::{Shared, TENANTS, Tenant};

/// After this a request counts as unanswered, and is tried on another connection.
const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
struct Accepted<'a> {
    id: &'a str,
    deliveries: Vec<Identified<'a>>,
}

#[derive(Deserialize)]
struct Identified<'a> {
    id: &'a str,
}

#[derive(Deserialize)]
struct Batch<'a> {
    #[serde(borrow)]
    data: Vec<Accepted<'a>>,
}

pub struct Publisher {
    pub shared: Rc<Shared>,
    pub rng: SmallRng,
    pub pause: Duration,
}

impl Publisher {
    pub async fn run(mut self) -> Result<()> {
        let mut connection = None;
        while !self.shared.stopping.get() {
            let (serials, request) = self.next_request();
            // Trying until it works would hide a half-stored batch, so some are given up.
            let persists = self.rng.random_ratio(2, 3);
            let mut accepted = self.send(&mut connection, &request, &serials).await?;
            while !accepted && persists {
                accepted = self.send(&mut connection, &request, &serials).await?;
            }
            if !accepted {
                self.shared.ledger.borrow_mut().abandon(serials);
            } else if self.rng.random_ratio(1, 30) {
                // As if the answer had been lost. This also takes publishers to restarted nodes.
                connection = None;
                self.send(&mut connection, &request, &serials).await?;
            }
            if !self.pause.is_zero() {
                tokio::time::sleep(self.pause).await;
            }
        }
        Ok(())
    }

    fn next_request(&mut self) -> (Range<usize>, String) {
        let size = if self.rng.random_ratio(1, 5) { self.rng.random_range(2..=20) } else { 1 };
        let (mut events, mut end) = (Vec::new(), 0);
        for _ in 0..size {
            let tenant = Tenant(self.rng.random_range(0..TENANTS));
            let serial = self.shared.ledger.borrow_mut().open(tenant.webhooks());
            let (id, kind) = (tenant.id(), tenant.payload().event_type());
            let data = tenant.payload().data(&serial_text(serial), &mut self.rng);
            events.push(format!(
                r#"{{"tenant":"{id}","environment":"live","type":"{kind}","idempotencyKey":"key-{serial}","data":{data}}}"#
            ));
            end = serial + 1;
        }
        let (path, body) = match size {
            1 => ("/v1/events", events.concat()),
            _ => ("/v1/events/batch", format!(r#"{{"events":[{}]}}"#, events.join(","))),
        };
        (end - size..end, post(path, &self.shared.key, &body))
    }

    /// Whether the request was answered with 202.
    async fn send(
        &mut self,
        kept: &mut Option<Connection>,
        request: &str,
        serials: &Range<usize>,
    ) -> Result<bool> {
        let mut connection = match kept.take() {
            Some(connection) => connection,
            None => self.connect().await,
        };
        match tokio::time::timeout(TIMEOUT, connection.exchange(request.as_bytes())).await {
            Ok(Ok(answer)) if answer.status == 202 => {
                self.enter(answer.body, serials)?;
                *kept = Some(connection);
                return Ok(true);
            }
            Ok(Ok(answer)) if answer.status != 503 || !answer.has_retry_after => {
                let body = String::from_utf8_lossy(answer.body);
                bail!("publishing answered {}: {body}", answer.status);
            }
            _ => tokio::time::sleep(Duration::from_millis(50)).await,
        }
        Ok(false)
    }

    async fn connect(&mut self) -> Connection {
        loop {
            let address: Option<SocketAddr> =
                self.shared.nodes.borrow().iter().copied().choose(&mut self.rng);
            if let Some(address) = address
                && let Ok(connection) = Connection::open(address).await
            {
                return connection;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    fn enter(&self, answer: &[u8], serials: &Range<usize>) -> Result<()> {
        let events = match serials.len() {
            1 => vec![serde_json::from_slice(answer)?],
            _ => serde_json::from_slice::<Batch>(answer)?.data,
        };
        ensure!(events.len() == serials.len(), "a batch's answer has another length");
        for (serial, event) in serials.clone().zip(events) {
            let mut deliveries: Vec<_> = event.deliveries.iter().map(|it| digest(it.id)).collect();
            deliveries.sort_unstable();
            let promise = Promise { event: digest(event.id), deliveries };
            self.shared.ledger.borrow_mut().promise(serial, promise);
        }
        Ok(())
    }
}
