//! A delivery's request headers. They are not stored, so they are made again from the contract.

use lacre_dispatch::{Endpoint, courier::Letter};
use lacre_store::RecordedAttempt;

use crate::{Account, Headers, MASK, Result, SentRequest, Service, deliveries::find_delivery};

impl Service {
    /// Those of the last attempt, with the signature and custom values masked. None without an
    /// attempt, and once the event is erased or the webhook deleted.
    pub async fn last_request_headers(
        &self,
        account: &Account,
        id: String,
    ) -> Result<Option<Headers>> {
        let (context, account) = (self.context.clone(), account.clone());
        self.read(move |tx| {
            let delivery = find_delivery(tx, account.realm, &id)?;
            let (Some(RecordedAttempt { attempt, url, .. }), Some(mut webhook), Some(event)) = (
                tx.attempts(std::slice::from_ref(&delivery), false)?.into_values().flatten().last(),
                tx.webhook(delivery.webhook)?,
                tx.events_by_row_id([delivery.event.row_id])?.pop(),
            ) else {
                return Ok(None);
            };
            let format = context.tenants.body_format(tx, event.body_format)?;
            let letter = Letter {
                event: &event,
                delivery: delivery.row_id,
                format: &format,
                tenant_id: &account.tenant.id,
            };
            let is_url_known = url.is_some();
            webhook.url = url.unwrap_or(webhook.url);
            let secret = webhook.credentials.keyring.current().generation;
            let (contract, endpoint) = (&account.contract, Endpoint::new(webhook));
            let signed =
                letter.sign(contract, &endpoint, (attempt.number, secret), attempt.started_at);
            Ok(signed.ok().map(|signed| {
                let mut headers = SentRequest::masked(&endpoint, &signed).headers;
                headers.0.retain(|(name, _)| is_url_known || name != "Host");
                for (name, value) in &mut headers.0 {
                    if contract.carries_signature(name) {
                        *value = MASK.into();
                    }
                }
                headers
            }))
        })
        .await
    }
}
