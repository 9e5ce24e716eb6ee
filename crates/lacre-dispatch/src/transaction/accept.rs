//! Turning validated events into stored events and deliveries.
//!
//! A publish is stored whole or not at all, and is matched against its tenants as they are now. This
//! only appends, and reads nothing unless the assumption that all is as usual has failed: a delivery
//! that has a slot is stored already claimed, and handed to the sender in memory.

use std::sync::Arc;

use foldhash::HashMap;
use lacre_core::{Environment, Timestamp, contract::BodyFormat, rules};
use lacre_store::{
    Ending, Event, QueueRow, Queued, Realm, Receipt, Result, StoreError, TenantId, WebhookId,
    type_hash,
};

use super::{Commit, Publish, Verdict};
use crate::{
    Destination, Endpoint, TenantSnapshot,
    courier::ClaimedDelivery,
    lifecycle::{DISABLED, ahead_of_lane},
    operator::Alert,
    scheduler::CallId,
};

/// An event that has passed its contract.
#[derive(Clone)]
pub struct Publication {
    pub snapshot: Arc<TenantSnapshot>,
    pub format: Arc<BodyFormat>,
    pub environment: Environment,
    pub event_type: Arc<str>,
    pub data: Arc<str>,
    pub occurred_at: Option<Timestamp>,
    pub subject: Option<String>,
    pub tags: Vec<String>,
    pub idempotency: Option<Idempotency>,
    /// The one webhook that gets it, in place of those that subscribe to its type.
    pub only_for: Option<WebhookId>,
}

#[derive(Clone)]
pub struct Idempotency {
    pub key: String,
    /// Of all that the publisher supplied.
    pub request_digest: String,
}

#[derive(Clone)]
pub struct Accepted {
    pub event: Arc<Event>,
    pub format: Arc<BodyFormat>,
    /// The id of each delivery's webhook.
    pub webhooks: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The key or a tenant's contract changed after it was read, or the tenant has gone. Nothing
    /// was stored: read them again.
    Stale,
    /// The event at this index reuses an idempotency key for other content.
    KeyReused(usize),
    Overloaded,
    /// The commit failed, or its outcome is unknown.
    Unavailable,
}

impl Publication {
    pub(crate) fn realm(&self) -> Realm {
        self.snapshot.tenant.row_id.realm(self.environment)
    }

    /// The webhooks that get it, disabled ones among them.
    pub(crate) fn recipients<'p>(
        &self,
        snapshot: &'p TenantSnapshot,
    ) -> impl Iterator<Item = &'p Arc<Endpoint>> {
        snapshot.endpoints.iter().filter(|endpoint| {
            let webhook = &endpoint.webhook;
            webhook.realm == self.realm()
                && match self.only_for {
                    Some(row_id) => row_id == webhook.row_id,
                    None => webhook.wants(&self.event_type, &self.tags),
                }
        })
    }

    fn idempotency_key(&self) -> Option<(Realm, &str)> {
        self.idempotency.as_ref().map(|idempotency| (self.realm(), idempotency.key.as_str()))
    }
}

pub(super) fn idempotency_keys(publishes: &[(CallId, Publish)]) -> Vec<(Realm, &str)> {
    let events = publishes.iter().flat_map(|(_, publish)| &publish.events);
    events.filter_map(Publication::idempotency_key).collect()
}

/// The rows of one commit, and the first answer to each idempotency key that it has seen.
#[derive(Default)]
struct Intake {
    events: Vec<(Arc<Event>, Option<Receipt>)>,
    queued: Vec<Queued>,
    dead: Vec<(QueueRow, Ending)>,
    answered: HashMap<(Realm, String), (String, Accepted)>,
}

impl Intake {
    fn earlier(&self, event: &Publication) -> Option<&(String, Accepted)> {
        event.idempotency_key().and_then(|(realm, key)| self.answered.get(&(realm, key.to_owned())))
    }

    fn first_reused_key(&self, events: &[Publication]) -> Option<usize> {
        let mut in_batch = HashMap::default();
        events.iter().position(|event| {
            let (Some(key), Some(idempotency)) = (event.idempotency_key(), &event.idempotency)
            else {
                return false;
            };
            let digest = &idempotency.request_digest;
            let first = self.earlier(event).map_or(digest, |(first, _)| first);
            *in_batch.entry(key).or_insert(first) != digest
        })
    }
}

impl Commit<'_, '_> {
    pub(super) fn accept(
        &mut self,
        publishes: &[(CallId, Publish)],
        alerts: &[Alert],
    ) -> Result<()> {
        let deliveries = publishes.iter().map(|(_, publish)| publish.deliveries).sum();
        let mut intake = Intake { queued: Vec::with_capacity(deliveries), ..Intake::default() };
        let all_readable =
            self.tenants.are_assumed || self.look_up_receipts(publishes, &mut intake)?;
        for one @ (_, publish) in publishes {
            let is_readable =
                all_readable || self.look_up_receipts(std::slice::from_ref(one), &mut intake)?;
            let verdict = match is_readable {
                true => self.accept_whole(publish, &mut intake),
                false => Verdict::Refused(Refusal::Unavailable),
            };
            self.effects.verdicts.push(verdict);
        }
        self.accept_alerts(alerts, &mut intake)?;
        self.effects.accepted = intake.events.len();
        self.tx.insert_events(&intake.events)?;
        self.tx.enqueue(&intake.queued)?;
        self.tx.finish(&intake.dead, self.now)
    }

    /// False if one of the receipts cannot be decoded.
    fn look_up_receipts(
        &mut self,
        publishes: &[(CallId, Publish)],
        intake: &mut Intake,
    ) -> Result<bool> {
        let looked_up = self.tx.receipts(&idempotency_keys(publishes)).and_then(|receipts| {
            receipts.into_iter().try_for_each(|(event, Receipt { request_digest, webhooks })| {
                let key = (event.realm, event.idempotency_key.clone().unwrap_or_default());
                let format = self.executor.cache.body_format(self.tx, event.body_format)?;
                let accepted = Accepted { event: Arc::new(event), format, webhooks };
                intake.answered.insert(key, (request_digest, accepted));
                Ok(())
            })
        });
        match looked_up {
            Err(error @ StoreError::Corrupt(_)) => {
                tracing::error!(%error, "cannot read the event that has an idempotency key");
                Ok(false)
            }
            other => other.map(|()| true),
        }
    }

    /// Every reason to refuse is checked before any event is taken, so a batch is whole or absent.
    fn accept_whole(&mut self, publish: &Publish, intake: &mut Intake) -> Verdict {
        let Publish { events, key_read_at, reserved, .. } = publish;
        if events.iter().any(|event| self.tenants.busy.contains(&event.snapshot.tenant.row_id)) {
            return Verdict::Busy;
        }
        let key_holds =
            key_read_at.is_none_or(|it| self.executor.cache.is_current(TenantId::PLATFORM, it));
        // Refusing every event whose tenant has changed would let one tenant's edits hold up each
        // batch that it is in. Only another contract makes the checks void.
        let snapshots = events.iter().map(|Publication { snapshot: checked, .. }| {
            let current = self.tenants.get(checked.tenant.row_id);
            current.filter(|current| current.tenant.contract == checked.tenant.contract).cloned()
        });
        let Some(snapshots) = snapshots.collect::<Option<Vec<_>>>().filter(|_| key_holds) else {
            return Verdict::Refused(Refusal::Stale);
        };
        if let Some(index) = intake.first_reused_key(events) {
            return Verdict::Refused(Refusal::KeyReused(index));
        }
        let accepted =
            events.iter().zip(&snapshots).enumerate().map(|(index, (event, snapshot))| {
                let has_slot = |webhook| reserved.binary_search(&(index, webhook)).is_ok();
                self.accept_one(event, snapshot, has_slot, intake)
            });
        Verdict::Accepted(accepted.collect())
    }

    /// The operator's tenant is never deleted, so this needs no lock on it.
    fn accept_alerts(&mut self, alerts: &[Alert], intake: &mut Intake) -> Result<()> {
        if alerts.is_empty() || !self.executor.settings.alert_operator {
            return Ok(());
        }
        let revision = self.tx.revisions(&[TenantId::OPERATOR])?;
        let Some((_, operator)) = self.executor.cache.current(self.tx, &revision)?.pop_first()
        else {
            return Ok(());
        };
        for alert in alerts {
            let (Some(event), first) = (alert.publication(&operator), intake.queued.len()) else {
                continue;
            };
            self.accept_one(&event, &operator, |_| false, intake);
            for queued in intake.queued[first..].iter_mut().filter(|_| alert.is_urgent) {
                queued.due = ahead_of_lane(self.tx, queued.row.webhook, self.now)?;
            }
        }
        Ok(())
    }

    fn accept_one(
        &mut self,
        publication: &Publication,
        snapshot: &Arc<TenantSnapshot>,
        has_slot: impl Fn(WebhookId) -> bool,
        intake: &mut Intake,
    ) -> Accepted {
        if let Some((_, first)) = intake.earlier(publication) {
            return first.clone();
        }
        let Publication { format, event_type, data, idempotency, .. } = publication;
        let (realm, now) = (publication.realm(), self.now);
        let endpoints = publication.recipients(snapshot).filter(|endpoint| {
            rules::collects_events(endpoint.webhook.disabled.map(|disabled| disabled.at), now)
        });
        let endpoints: Vec<_> = endpoints.collect();
        let event = Arc::new(Event {
            row_id: self.executor.ids.lock().reserve(now, 1 + endpoints.len()),
            salt: (self.random)().cast_signed(),
            realm,
            occurred_at: publication.occurred_at.unwrap_or(now),
            body_format: format.fingerprint(),
            fanout: endpoints.len(),
            event_type: event_type.clone(),
            subject: publication.subject.clone(),
            tags: publication.tags.clone(),
            idempotency_key: idempotency.as_ref().map(|idempotency| idempotency.key.clone()),
            data: Some(data.clone()),
        });
        let type_hash = type_hash(event_type);
        for (endpoint, row_id) in endpoints.iter().zip(event.delivery_row_ids()) {
            let webhook = &endpoint.webhook;
            let row = QueueRow::new((event.row_id, row_id), webhook, (type_hash, data.len()));
            if webhook.disabled.is_some() && !row.provisional {
                intake.dead.push((row, DISABLED));
            } else if has_slot(webhook.row_id)
                && !self.tenants.is_paused
                && snapshot.sends_at_once(endpoint)
            {
                intake.queued.push(Queued { node: self.lease.node, ..Queued::waiting(row, now) });
                self.effects.started.push(ClaimedDelivery {
                    row,
                    event: event.clone(),
                    format: format.clone(),
                    snapshot: snapshot.clone(),
                    endpoint: Arc::clone(endpoint),
                });
            } else {
                intake.queued.push(Queued::waiting(row, now));
                let is_pushed = endpoint.destination() == Destination::Pushed;
                if is_pushed && snapshot.may_send_to(endpoint) && webhook.hold.is_none() {
                    self.effects.filled.insert(webhook.row_id, realm);
                }
            }
        }
        let webhooks = endpoints.iter().map(|endpoint| endpoint.webhook.id.clone()).collect();
        let accepted = Accepted { event: event.clone(), format: format.clone(), webhooks };
        let receipt = idempotency.as_ref().map(|Idempotency { key, request_digest }| {
            intake
                .answered
                .insert((realm, key.clone()), (request_digest.clone(), accepted.clone()));
            Receipt { request_digest: request_digest.clone(), webhooks: accepted.webhooks.clone() }
        });
        intake.events.push((event, receipt));
        accepted
    }
}
