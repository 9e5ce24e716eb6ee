//! Replays that a person asks for from a page. The page may be out of date, so each sends only what
//! is still as the page showed it, and reports what it skipped and why.

use std::collections::BTreeMap;

use lacre_core::DeliveryStatus;
use lacre_dispatch::start_jobs;
use lacre_store::{IdRange, Realm, Step, Tx, Webhook};
use serde::{Deserialize, Serialize};

use crate::{
    Editor, Error, Problem, ReplayRange, Result, Service,
    deliveries::find_delivery,
    jobs::job_for,
    once::Answer,
    replay::{check_range, replay, replay_target},
    webhooks::find_webhook,
};

/// More than a page shows, and few enough to replay one by one.
const MOST_CHOSEN: usize = 100;

/// Why a delivery was not replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Skip {
    Delivered,
    InFlight,
    Queued,
    Cancelled,
    Erased,
    WebhookDisabled,
    WebhookDeleted,
    Missing,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Replayed {
    pub count: u64,
    pub skipped: BTreeMap<Skip, u64>,
}

impl Answer for Replayed {}

impl Skip {
    pub const ALL: [Self; 8] = [
        Self::Delivered,
        Self::InFlight,
        Self::Queued,
        Self::Cancelled,
        Self::Erased,
        Self::WebhookDisabled,
        Self::WebhookDeleted,
        Self::Missing,
    ];

    /// Whether sending would make a duplicate that the person did not ask for.
    fn of_change(seen: DeliveryStatus, now: DeliveryStatus, in_flight: bool) -> Option<Self> {
        match now {
            _ if in_flight => Some(Self::InFlight),
            _ if now == seen => None,
            DeliveryStatus::Delivered => Some(Self::Delivered),
            DeliveryStatus::Pending => Some(Self::Queued),
            DeliveryStatus::Dead | DeliveryStatus::Cancelled => None,
        }
    }

    /// Fails with any error that is not about the one delivery.
    fn of_error(error: Error) -> Result<Self> {
        match error.problem {
            Problem::DeliveryCancelled => Ok(Self::Cancelled),
            Problem::EventErased => Ok(Self::Erased),
            Problem::WebhookDisabled => Ok(Self::WebhookDisabled),
            Problem::WebhookDeleted => Ok(Self::WebhookDeleted),
            Problem::NotFound { .. } => Ok(Self::Missing),
            _ => Err(error),
        }
    }
}

impl Replayed {
    fn add(&mut self, skip: Option<Skip>, count: u64) {
        match skip {
            None => self.count += count,
            Some(why) => *self.skipped.entry(why).or_default() += count,
        }
    }
}

fn chosen_webhooks(tx: &mut Tx, realm: Realm, id: Option<String>) -> Result<Vec<Webhook>> {
    match id {
        Some(id) => Ok(vec![find_webhook(tx, realm, &id)?]),
        None => Ok(tx.webhooks(realm, i64::MAX, i32::MAX as usize)?),
    }
}

impl Service {
    /// `seen` is the status that the page showed for each of them.
    pub async fn replay_as_seen(
        &self,
        editor: &Editor,
        ids: Vec<String>,
        seen: DeliveryStatus,
    ) -> Result<Replayed> {
        if ids.len() > MOST_CHOSEN {
            return Err(Problem::TooManyChosen { most: MOST_CHOSEN }.into());
        }
        let (realm, author, context) =
            (editor.realm, self.by_account(editor), self.context.clone());
        let replay_one = move |tx: &mut Tx, id: &str| {
            let delivery = find_delivery(tx, realm, id)?;
            let in_flight = !tx.in_flight([delivery.row_id])?.is_empty();
            if let Some(why) = Skip::of_change(seen, delivery.status, in_flight) {
                return Ok(Some(why));
            }
            let webhook = replay_target(tx, &delivery)?;
            replay(tx, &context, (&delivery, &webhook), &author).map(|()| None)
        };
        self.write_for(editor, move |tx| {
            let mut replayed = Replayed::default();
            for id in &ids {
                replayed.add(replay_one(tx, id).or_else(|it| Skip::of_error(it).map(Some))?, 1);
            }
            match replayed.skipped.get(&Skip::Missing) == Some(&(ids.len() as u64)) {
                true => Err(Error::not_found("delivery")),
                false => Ok(replayed),
            }
        })
        .await
    }

    /// The dead letters of one webhook, or of all.
    pub async fn replay_range(
        &self,
        editor: &Editor,
        webhook: Option<String>,
        range: ReplayRange,
    ) -> Result<Replayed> {
        check_range(range.since, range.until)?;
        let (row_ids, author) =
            (IdRange::created(range.since, range.until), self.by_account(editor));
        let counted = self.count_dead_letters(editor, webhook, row_ids).await?;
        self.write_for(editor, move |tx| {
            let chosen: Vec<_> = counted.iter().map(|(webhook, _)| webhook.row_id).collect();
            let (current, mut replayed) = (tx.webhooks_by_row_id(&chosen)?, Replayed::default());

            for (webhook, count) in counted {
                let skip = match current.iter().find(|it| it.row_id == webhook.row_id) {
                    None => Some(Skip::WebhookDeleted),
                    Some(current) => current.disabled.map(|_| Skip::WebhookDisabled),
                };
                if skip.is_none() {
                    author.record_count(tx, "webhook.replay", Some(&webhook.id), count)?;
                }
                replayed.add(skip, count);
            }
            let jobs =
                chosen.iter().map(|webhook| job_for(*webhook, &[Step::Dead], row_ids, author.now));
            start_jobs(tx, jobs.collect(), author.now)?;

            Ok(replayed)
        })
        .await
    }

    pub async fn enable_and_replay(&self, editor: &Editor, id: String) -> Result<Replayed> {
        self.enable_webhook_into(editor, id, true, |_, count| Replayed {
            count,
            ..Replayed::default()
        })
        .await
    }

    /// The webhooks that have any. Counted by a reader, so that a million hold up no writer.
    pub(crate) async fn count_dead_letters(
        &self,
        editor: &Editor,
        webhook: Option<String>,
        row_ids: IdRange,
    ) -> Result<Vec<(Webhook, u64)>> {
        let realm = editor.realm;
        self.read_much(realm, move |tx| {
            let mut counted = Vec::new();
            for webhook in chosen_webhooks(tx, realm, webhook)? {
                let count =
                    tx.count_dead_letters(webhook.row_id, row_ids, i64::MAX.cast_unsigned())?;
                counted.extend((count > 0).then_some((webhook, count)));
            }
            Ok(counted)
        })
        .await
    }
}
