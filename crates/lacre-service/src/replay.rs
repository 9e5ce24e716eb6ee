//! Sending one delivery again by hand, and giving one up.

use lacre_core::{DeliveryStatus, Timestamp};
use lacre_dispatch::{Context, lifecycle};
use lacre_store::{Delivery, Ending, Finished, Tx, Webhook};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Editor, Problem, Result, Service,
    audit::Author,
    deliveries::{find_delivery, format_id},
    once::Answer,
};

/// Dead letters by when their events were accepted. Both ends are included.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplayRange {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Count {
    pub count: u64,
}

impl Answer for Count {}

pub(crate) fn check_range(since: Option<Timestamp>, until: Option<Timestamp>) -> Result<()> {
    match since.zip(until).is_some_and(|(since, until)| until < since) {
        true => Err(Problem::ReversedRange.at("until")),
        false => Ok(()),
    }
}

pub(crate) fn require_active(webhook: &Webhook) -> Result<()> {
    match webhook.disabled {
        Some(_) => Err(Problem::WebhookDisabled.into()),
        None => Ok(()),
    }
}

/// The webhook that the delivery can be sent to again.
pub(crate) fn replay_target(tx: &mut Tx, delivery: &Delivery) -> Result<Webhook> {
    if delivery.status == DeliveryStatus::Cancelled {
        return Err(Problem::DeliveryCancelled.into());
    }
    if tx.events_by_row_id([delivery.event.row_id])?.iter().all(|event| event.data.is_none()) {
        return Err(Problem::EventErased.into());
    }
    let webhook = tx.webhook(delivery.webhook)?.ok_or(Problem::WebhookDeleted)?;
    require_active(&webhook).map(|()| webhook)
}

pub(crate) fn replay(
    tx: &mut Tx,
    context: &Context,
    (delivery, webhook): (&Delivery, &Webhook),
    author: &Author,
) -> Result<()> {
    lifecycle::retry_now(tx, webhook, delivery.row_id, author.now)?;
    let id = format_id(tx, context, delivery)?;
    author.record_count(tx, "delivery.replay", Some(&id), 1).map(drop)
}

impl Service {
    pub async fn replay_delivery(&self, editor: &Editor, id: String) -> Result<()> {
        let (realm, author, context) =
            (editor.realm, self.by_account(editor), self.context.clone());
        self.write_for(editor, move |tx| {
            let delivery = find_delivery(tx, realm, &id)?;
            let webhook = replay_target(tx, &delivery)?;
            replay(tx, &context, (&delivery, &webhook), &author)
        })
        .await
    }

    pub async fn dismiss_delivery(&self, editor: &Editor, id: String) -> Result<()> {
        let (realm, author, context) =
            (editor.realm, self.by_account(editor), self.context.clone());
        self.write_for(editor, move |tx| {
            let delivery = find_delivery(tx, realm, &id)?;
            let id = format_id(tx, &context, &delivery)?;
            let Some(Finished { row, .. }) = tx.take_dead([delivery.row_id])?.pop() else {
                return Err(Problem::NotADeadLetter { detail: delivery.status }.into());
            };
            tx.finish(&[(row, Ending::Cancelled)], author.now)?;
            author.record_count(tx, "delivery.dismiss", Some(&id), 1).map(drop)
        })
        .await
    }
}
