//! Handing a listener its requests, and taking its answers. The engine claims and settles them as
//! it does any delivery; this only checks who is asking, and translates.

use std::time::{Duration, Instant};

use lacre_core::{Timestamp, contract::Contract};
use lacre_dispatch::{
    courier::{Attempted, ClaimedDelivery},
    transaction::Pull,
};
use lacre_sender::{Response, SendError};
use lacre_store::WebhookId;

use super::{Fetch, Fetched, FetchedRequest, LIFETIME, ListenerReport, find_listener};
use crate::{
    Account, Editor, Error, Problem, Result, Service, deliveries::find_delivery,
    test_send::cannot_send,
};

/// A shutdown waits for this.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// Saving a webhook makes every node read its tenant again.
const RENEW_EVERY: Duration = Duration::from_hours(1);

impl Service {
    pub async fn fetch_request(&self, editor: &Editor, id: String, how: Fetch) -> Result<Fetched> {
        let start = Instant::now();
        loop {
            if let Some(webhook) = self.listener_with_work(editor, id.clone()).await?
                && let pull = (Pull { webhook, realm: editor.realm, most: 1 })
                && let Some(delivery) = self.dispatcher.pull(pull).await?.pop()
            {
                let request = FetchedRequest::of(&delivery, &editor.contract, self.now())?;
                return Ok(Fetched { request: Some(request) });
            }
            // Each look counts as a request, so that waiting is no way round the rate limit.
            let may_look = |requester| self.requests.check(requester).is_ok();
            if how.wait == Some(false)
                || start.elapsed() >= LONGEST_WAIT
                || !editor.caller.requester.iter().all(may_look)
            {
                return Ok(Fetched { request: None });
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// Also keeps the listener alive.
    async fn listener_with_work(&self, account: &Account, id: String) -> Result<Option<WebhookId>> {
        let (realm, row_id, now) = (account.realm, account.caller.api_key, self.now());
        let look = self.read(move |tx| {
            let listener = find_listener(tx, realm, &id)?;
            let is_due = tx.earliest_waiting(listener.row_id, true)?.is_some_and(|due| due <= now);
            // The key may have been revoked during the wait.
            Ok((listener, is_due && tx.api_key(row_id)?.is_some()))
        });
        let (listener, has_work) = look.await?;
        let webhook = listener.row_id;
        if listener.expires_at.is_some_and(|end| end + RENEW_EVERY <= now + LIFETIME) {
            let renew = self.context.store.write_tenant(realm.tenant(), move |tx| {
                let mut listener = find_listener(tx, realm, &listener.id)?;
                listener.expires_at = Some(now + LIFETIME);
                Ok::<_, Error>(tx.save_webhook(&listener)?)
            });
            renew.await?;
        }
        Ok(has_work.then_some(webhook))
    }

    /// The contract decides what follows, as for an attempt of Lacre's own.
    pub async fn report_attempt(
        &self,
        editor: &Editor,
        id: String,
        report: ListenerReport,
    ) -> Result<()> {
        let (realm, delivery, number) = (editor.realm, report.delivery_id.clone(), report.attempt);
        let kept = self.settings.limits.response_bytes;
        let attempted = report.attempted(&editor.contract, kept, self.now())?;
        let found = self.read(move |tx| {
            let listener = find_listener(tx, realm, &id)?;
            let delivery = find_delivery(tx, realm, &delivery)?;
            if delivery.webhook != listener.row_id {
                return Err(Error::not_found("delivery"));
            }
            let row = tx.queued(delivery.row_id)?.map(|queued| queued.row);
            row.filter(|row| row.attempts + 1 == number).ok_or(Problem::StaleAttempt.into())
        });
        Ok(self.dispatcher.report(found.await?, attempted).await?)
    }
}

impl FetchedRequest {
    fn of(delivery: &ClaimedDelivery, contract: &Contract, now: Timestamp) -> Result<Self> {
        let ClaimedDelivery { row, event, format, endpoint, .. } = delivery;
        let attempt = row.attempts + 1;
        let signed = delivery.letter().sign(contract, endpoint, (attempt, row.secret), now);
        let signed = signed.map_err(cannot_send)?;
        Ok(Self {
            delivery_id: format.delivery_id.format(event.delivery_id(row.row_id)),
            attempt,
            event_type: event.event_type.to_string(),
            headers: signed.headers.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            body: String::from_utf8_lossy(&signed.body).into_owned(),
            timeout_ms: contract.delivery.timeout.as_millis() as u64,
        })
    }
}

impl ListenerReport {
    fn attempted(self, contract: &Contract, kept: usize, now: Timestamp) -> Result<Attempted> {
        let answer = match (self.response, self.failure) {
            (Some(response), None) if (100..1000).contains(&response.status) => {
                let mut body = response.body.unwrap_or_default().into_bytes();
                body.truncate(kept);
                let (location, retry_after) = (response.location, response.retry_after);
                Ok(Response {
                    status: response.status,
                    location,
                    retry_after,
                    body,
                    ..Response::default()
                })
            }
            (Some(_), None) => {
                return Err(Problem::OutOfRange { least: 100, most: 999 }.at("response.status"));
            }
            (None, Some(kind)) => Err(SendError::Receiver {
                kind,
                message: self.error.unwrap_or_else(|| kind.to_string()),
            }),
            _ => return Err(Problem::invalid("give either it or `failure`").at("response")),
        };
        let took = Duration::from_millis(self.duration_ms.into()).min(contract.delivery.timeout);
        Attempted::new(contract, self.attempt, answer, took, now, now - took).map_err(cannot_send)
    }
}
