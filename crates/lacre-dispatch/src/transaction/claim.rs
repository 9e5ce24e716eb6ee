//! Taking due deliveries from the store, for this node to push or for a receiver that pulls.
//!
//! Both are found, read and checked alike. They differ only in how the claim is marked. A pushed
//! delivery bears the node's lease, and comes back when that ends. A pulled one may be reported to
//! any node, so it stays waiting and is only due later: unanswered, it comes again by itself.
//!
//! A lane that cannot send is dealt with here, so that it is not found due again and again: it is
//! closed if its webhook is disabled or deleted, and otherwise parked.
//!
//! A held webhook is probed with its oldest and its newest delivery in turn. So fresh events are
//! tried however long the backlog, and no one delivery that always fails can hide its return.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use lacre_core::Timestamp;
use lacre_store::{Ending, QueueRow, Realm, Result, StoreError, WebhookId};

use super::{Backlog, Commit, Grant, Look, Pull};
use crate::{
    Destination, Endpoint, TenantSnapshot,
    courier::ClaimedDelivery,
    lifecycle,
    scheduler::{CallId, Limits},
};

/// How long a webhook stays set aside before it is tried again. A change to its tenant ends the wait.
const SET_ASIDE: Duration = Duration::from_secs(10);
/// Added to the contract's timeout, for a pulled delivery's way there and back.
const TIME_TO_REPORT: Duration = Duration::from_secs(10);

/// A lane that can send, and how much is wanted of it.
struct Want {
    snapshot: Arc<TenantSnapshot>,
    endpoint: Arc<Endpoint>,
    count: usize,
    bytes: usize,
    /// One of the newest, in place of the oldest.
    is_newest: bool,
}

/// What a [`Want`] was given.
#[derive(Default)]
struct Found {
    deliveries: Vec<ClaimedDelivery>,
    /// How many were due, up to the count that was wanted.
    due: usize,
    largest: usize,
}

impl Commit<'_, '_> {
    pub(super) fn claim(&mut self, grants: &[Grant], pulls: &[(CallId, Pull)]) -> Result<()> {
        self.claim_pushed(grants)?;
        for (_, pull) in pulls {
            let pulled = self.claim_pulled(pull)?;
            self.effects.pulled.push(pulled);
        }
        Ok(())
    }

    fn claim_pushed(&mut self, grants: &[Grant]) -> Result<()> {
        let (mut looks, mut wants, mut may_close) = (BTreeMap::new(), Vec::new(), true);
        for grant in grants {
            let (look, want) = self.look_at(grant, &mut may_close)?;
            looks.insert(grant.webhook, (look, grant));
            wants.extend(want);
        }
        let mut limited: Vec<_> = wants.iter().map(Want::webhook).collect();
        limited.retain(|webhook| looks[webhook].0.limits.any());
        if !limited.is_empty() {
            let ours = self.tx.lease_lanes(self.lease.node, &limited)?;
            wants.retain(|it| ours.contains(&it.webhook()) || !limited.contains(&it.webhook()));
        }
        for (want, found) in wants.iter().zip(self.find(&wants)?) {
            let (look, grant) = looks.get_mut(&want.webhook()).expect("each want has a look");
            look.is_leased = look.limits.any();
            let Some(found) = found else { continue };
            look.payload_size = found.largest;
            if found.due < want.count && found.due == found.deliveries.len() {
                self.tx.reset_lane(want.webhook());
            } else {
                look.backlog = Backlog::More;
                match (grant.resets, grant.window.capacity.is_found() && !look.limits.any()) {
                    (true, true) => self.tx.reset_lane_at_capacity(want.webhook()),
                    (true, false) => self.tx.reset_lane(want.webhook()),
                    (false, _) => {}
                }
            }
            self.effects.started.extend(found.deliveries);
        }
        if !self.effects.started.is_empty() {
            let claimed = self.effects.started.iter().map(|delivery| delivery.row.row_id);
            self.tx.claim(self.lease.node, claimed)?;
        }
        self.effects.looks = looks.into_values().map(|(look, _)| look).collect();
        Ok(())
    }

    fn claim_pulled(
        &mut self,
        &Pull { webhook, realm, most }: &Pull,
    ) -> Result<Vec<ClaimedDelivery>> {
        let want = self.tenants.get(realm.tenant()).and_then(|snapshot| {
            let endpoint = snapshot.endpoint(webhook)?.clone();
            let may_pull = !self.tenants.is_paused
                && snapshot.may_send_to(&endpoint)
                && endpoint.destination() == Destination::Pulled;
            let timeout = snapshot.contract.as_ref().filter(|_| may_pull)?.delivery.timeout;
            let snapshot = snapshot.clone();
            Some((
                Want { snapshot, endpoint, count: most, bytes: usize::MAX, is_newest: false },
                timeout,
            ))
        });
        let Some((want, timeout)) = want else { return Ok(Vec::new()) };
        let pulled = self.find(&[want])?.pop().flatten().unwrap_or_default().deliveries;
        for delivery in &pulled {
            self.tx.reschedule(&delivery.row, self.now + timeout + TIME_TO_REPORT)?;
        }
        Ok(pulled)
    }

    /// Closing is a batch of its own, so a commit does it for one lane.
    fn look_at(&mut self, grant: &Grant, may_close: &mut bool) -> Result<(Look, Option<Want>)> {
        let Grant { webhook, realm, .. } = *grant;
        let mut look = Look::nothing_at(grant);
        if self.tenants.busy.contains(&realm.tenant()) {
            self.effects.moved += 1;
            return Ok((Look { backlog: Backlog::Later, ..look }, None));
        }
        let snapshot = self.tenants.get(realm.tenant()).cloned();
        let endpoint = snapshot.as_ref().and_then(|snapshot| snapshot.endpoint(webhook)).cloned();
        match snapshot.zip(endpoint) {
            Some((snapshot, endpoint)) if let Some(fault) = endpoint.fault() => {
                self.set_aside_unless_mended(&snapshot, &endpoint, fault)?;
            }
            Some((snapshot, endpoint)) if endpoint.webhook.disabled.is_none() => {
                if snapshot.tenant.paused || endpoint.destination() == Destination::Pulled {
                    self.tx.park_lane(webhook, Timestamp::MAX, None);
                    return Ok((look, None));
                }
                let hold = endpoint.webhook.hold;
                if let Some(hold) = hold.filter(|hold| hold.is_waiting(self.now)) {
                    self.tx.park_lane(webhook, hold.until, None);
                    return Ok((look, None));
                }
                if grant.is_parked {
                    self.tx.reset_lane(webhook);
                }
                (look.revision, look.limits) =
                    (Some(snapshot.revision()), Limits::of(&endpoint.webhook));
                let count = grant.count.min(grant.window.room(look.limits, self.now));
                if snapshot.contract.is_none() {
                    look.backlog = Backlog::NotForThisNode;
                } else if count == 0 || self.tenants.is_paused {
                    look.backlog = Backlog::More;
                } else {
                    let is_newest = hold.is_some() && grant.window.starts.is_multiple_of(2);
                    let count = if is_newest { 1 } else { count };
                    let want = Want { snapshot, endpoint, count, bytes: grant.bytes, is_newest };
                    return Ok((look, Some(want)));
                }
            }
            _ if !std::mem::take(may_close) => look.backlog = Backlog::More,
            found => look.backlog = self.close(webhook, realm, found.map(|(_, it)| it))?,
        }
        Ok((look, None))
    }

    fn close(
        &mut self,
        webhook: WebhookId,
        realm: Realm,
        disabled: Option<Arc<Endpoint>>,
    ) -> Result<Backlog> {
        self.effects.moved += 1;
        let disabled = disabled.as_ref().map(|endpoint| &endpoint.webhook);
        let is_closed = lifecycle::close_waiting(self.tx, webhook, realm, disabled, self.now)?;
        // Waiting for the next poll leaves others room.
        Ok(if is_closed { Backlog::Gone } else { Backlog::Later })
    }

    /// A row that is mended by hand raises no revision, so a damaged one is read afresh each time.
    fn set_aside_unless_mended(
        &mut self,
        snapshot: &TenantSnapshot,
        endpoint: &Endpoint,
        fault: String,
    ) -> Result<()> {
        match self.tx.webhook(endpoint.webhook.row_id)?.and_then(|it| Endpoint::new(it).fault()) {
            Some(_) => self.set_aside(snapshot, endpoint, fault),
            None => {
                self.effects.moved += 1;
                self.tx.mark_changed(&[snapshot.tenant.row_id])?;
            }
        }
        Ok(())
    }

    pub(super) fn set_aside(&mut self, of: &TenantSnapshot, endpoint: &Endpoint, cause: String) {
        let (tenant, webhook) = (&of.tenant.id, &endpoint.webhook.id);
        tracing::error!(tenant, webhook, cause, "a webhook is set aside; its deliveries wait");
        self.tx.park_lane(endpoint.webhook.row_id, self.now + SET_ASIDE, Some(cause));
    }

    /// What is due for each want. None for a lane that holds something unreadable, which is set
    /// aside.
    fn find(&mut self, wants: &[Want]) -> Result<Vec<Option<Found>>> {
        match (self.read_due(wants), wants) {
            (Ok(found), _) => {
                let found = wants.iter().zip(found).map(|(want, it)| self.drop_unwanted(want, it));
                found.map(|found| found.map(Some)).collect()
            }
            (Err(error @ StoreError::Corrupt(_)), [want]) => {
                self.set_aside(&want.snapshot, &want.endpoint, error.to_string());
                Ok(vec![None])
            }
            (Err(StoreError::Corrupt(_)), _) => {
                let (first, second) = wants.split_at(wants.len() / 2);
                Ok(self.find(first)?.into_iter().chain(self.find(second)?).collect())
            }
            (Err(error), _) => Err(error),
        }
    }

    /// Writes nothing, so it can be tried again for fewer lanes.
    fn read_due(&mut self, wants: &[Want]) -> Result<Vec<Found>> {
        let (newest, oldest): (Vec<_>, Vec<_>) = wants.iter().partition(|want| want.is_newest);
        let oldest: Vec<_> = oldest.iter().map(|want| (want.webhook(), want.count)).collect();
        let newest: Vec<_> = newest.iter().map(|want| want.webhook()).collect();
        let mut rows = self.tx.due_deliveries(&oldest, self.now)?;
        rows.extend(self.tx.newest_due_deliveries(&newest, self.now)?);
        let mut due = BTreeMap::<_, Vec<QueueRow>>::new();
        for row in rows {
            due.entry(row.webhook).or_default().push(row);
        }
        let (mut found, mut fitting) = (Vec::new(), Vec::new());
        for (index, want) in wants.iter().enumerate() {
            let (rows, mut bytes) = (due.remove(&want.webhook()).unwrap_or_default(), 0);
            let largest = rows.iter().map(|row| row.size).max().unwrap_or(0);
            found.push(Found { deliveries: Vec::new(), due: rows.len(), largest });
            let fits = |row: &QueueRow| {
                bytes += row.size;
                bytes <= want.bytes
            };
            fitting.extend(rows.into_iter().take_while(fits).map(|row| (index, row)));
        }
        if fitting.is_empty() {
            return Ok(found);
        }
        let events = self.tx.events_by_row_id(fitting.iter().map(|(_, row)| row.event()))?;
        let events = BTreeMap::from_iter(events.into_iter().map(|it| (it.row_id, Arc::new(it))));
        for (index, row) in fitting {
            let missing = || StoreError::Corrupt("a delivery's event is missing".into());
            let (event, want) = (events.get(&row.event()).ok_or_else(missing)?, &wants[index]);
            found[index].deliveries.push(ClaimedDelivery {
                row,
                event: event.clone(),
                format: self.executor.cache.body_format(self.tx, event.body_format)?,
                snapshot: want.snapshot.clone(),
                endpoint: want.endpoint.clone(),
            });
        }
        Ok(found)
    }

    /// Cancels the provisional deliveries that the mended webhook would not have matched.
    fn drop_unwanted(&mut self, want: &Want, mut found: Found) -> Result<Found> {
        let unwanted = found.deliveries.extract_if(.., |delivery| {
            std::mem::take(&mut delivery.row.provisional)
                && !want.endpoint.webhook.wants(&delivery.event.event_type, &delivery.event.tags)
        });
        let unwanted: Vec<_> = unwanted.map(|it| (it.row, Ending::Cancelled)).collect();
        if !unwanted.is_empty() {
            self.effects.moved += unwanted.len();
            self.tx.take_queued(unwanted.iter().map(|(row, _)| row.row_id))?;
            self.tx.finish(&unwanted, self.now)?;
        }
        Ok(found)
    }
}

impl Want {
    fn webhook(&self) -> WebhookId {
        self.endpoint.webhook.row_id
    }
}
