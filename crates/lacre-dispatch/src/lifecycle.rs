//! What disabling, enabling and deleting a webhook, and replaying, do to its deliveries.
//!
//! Each needs the webhook's tenant locked. Each does a bounded amount of work: a backlog too long to
//! close at once keeps its lane due, and the engine closes the rest.

use std::{collections::BTreeSet, time::Duration};

use lacre_core::{DeadReason, DisabledReason, RowId, Timestamp};
use lacre_store::{
    Disabling, Ending, NodeId, QueueRow, Queued, Realm, Result, Tx, Webhook, WebhookId,
    is_in_background,
};

use crate::replay::undo;

/// How many waiting deliveries one transaction closes. The engine closes the rest.
const CLOSED_AT_ONCE: usize = 1000;

pub const DISABLED: Ending = Ending::Dead(DeadReason::WebhookDisabled);

pub fn disable(
    tx: &mut Tx,
    webhook: &mut Webhook,
    reason: DisabledReason,
    now: Timestamp,
) -> Result<()> {
    webhook.disabled = Some(Disabling { at: now, reason });
    tx.save_webhook(webhook)?;
    tx.withdraw_warnings(&[webhook.row_id])?;
    close_waiting(tx, webhook.row_id, webhook.realm, Some(webhook), now).map(drop)
}

pub fn enable(tx: &mut Tx, webhook: &mut Webhook) -> Result<()> {
    enable_all(tx, std::slice::from_mut(webhook))
}

pub fn enable_all(tx: &mut Tx, webhooks: &mut [Webhook]) -> Result<()> {
    webhooks.iter_mut().for_each(|webhook| (webhook.disabled, webhook.hold) = (None, None));
    tx.save_webhooks(webhooks)?;
    let row_ids: Vec<_> = webhooks.iter().map(|webhook| webhook.row_id).collect();
    tx.release_holds(&row_ids)?;
    tx.withdraw_notices(&row_ids)?;
    tx.clear_health(&row_ids)
}

pub fn delete(tx: &mut Tx, webhook: &Webhook, now: Timestamp) -> Result<()> {
    tx.delete_webhook(webhook)?;
    close_waiting(tx, webhook.row_id, webhook.realm, None, now).map(drop)
}

/// Ends a batch of the webhook's waiting deliveries: as dead letters if it is `disabled`, and
/// otherwise, since it is deleted, as cancelled. True when none is left.
pub(crate) fn close_waiting(
    tx: &mut Tx,
    webhook: WebhookId,
    realm: Realm,
    disabled: Option<&Webhook>,
    now: Timestamp,
) -> Result<bool> {
    // A delivery that was only being sent again was not missed.
    let replayed = tx.unsent(webhook, None, CLOSED_AT_ONCE)?;
    let room = CLOSED_AT_ONCE - replayed.len();
    undo(tx, replayed)?;
    let waiting = tx.take_waiting(webhook, room)?;
    let drained = waiting.len() < room;
    match drained {
        true => tx.reset_lane(webhook),
        false => tx.wake_lane(webhook, realm, Timestamp::MIN),
    }
    let provisional = waiting.iter().filter(|row| row.provisional).map(QueueRow::event);
    let provisional: Vec<_> = provisional.collect();
    let mut unwanted = BTreeSet::new();
    if let Some(webhook) = disabled.filter(|_| !provisional.is_empty()) {
        let events = tx.events_without_data(provisional)?.into_iter();
        let events = events.filter(|event| !webhook.wants(&event.event_type, &event.tags));
        unwanted.extend(events.map(|event| event.row_id));
    }
    let endings = waiting.into_iter().map(|row| {
        let is_missed = disabled.is_some() && !unwanted.contains(&row.event());
        (row, if is_missed { DISABLED } else { Ending::Cancelled })
    });
    tx.finish(&endings.collect::<Vec<_>>(), now)?;
    Ok(drained)
}

/// Sends a delivery again, as someone has asked. A finished one gets a fresh schedule, and a retry
/// that is waiting an extra attempt. It ends a hold, and goes ahead of what that kept.
pub fn retry_now(tx: &mut Tx, webhook: &Webhook, delivery: RowId, now: Timestamp) -> Result<()> {
    let mut due = now;
    if webhook.hold.is_some() {
        tx.set_hold(webhook, None)?;
        due = ahead_of_lane(tx, webhook.row_id, now)?;
    }
    match tx.queued(delivery)? {
        Some(Queued { node: NodeId::NOBODY, mut row, due: was, .. }) => {
            row.by_hand = true;
            row.scheduled_at =
                row.scheduled_at.or((row.attempts > 0 && !is_in_background(was)).then_some(was));
            tx.reschedule(&row, if is_in_background(was) { due } else { due.min(was) })
        }
        Some(_) => tx.request_replay(delivery),
        None => {
            let secret = webhook.credentials.keyring.current().generation;
            let finished = tx.take_finished([delivery])?.into_iter();
            tx.enqueue(&Vec::from_iter(
                finished.map(|it| Queued::waiting(it.row.restarted(secret), due)),
            ))
        }
    }
}

/// A due time with which a delivery is sent before all that wait for the webhook.
pub(crate) fn ahead_of_lane(tx: &mut Tx, webhook: WebhookId, now: Timestamp) -> Result<Timestamp> {
    Ok(tx.earliest_waiting(webhook, false)?.unwrap_or(now).min(now) - Duration::from_millis(1))
}
