//! One transaction of the delivery loop.

use std::sync::Arc;

use lacre_core::{KeySequence, Timestamp};
use lacre_store::{NodeKey, Result, TenantKey, Tx};

use super::{
    Accepted, Refusal,
    inbox::{Publish, Report},
    lanes::Lanes,
};
use crate::{Context, Profile, courier::Parcel};

pub(super) struct Turn<'a, 'tx> {
    pub tx: &'a mut Tx<'tx>,
    pub context: &'a Context,
    pub lanes: &'a mut Lanes,
    pub keys: &'a mut KeySequence,
    pub node: NodeKey,
    pub now: Timestamp,
    /// False while paused or shutting down, and on a node that only serves the API.
    pub may_send: bool,
    pub alert_operator: bool,
    /// What has been given a slot, and starts once the transaction commits.
    pub parcels: &'a mut Vec<Parcel>,
}

/// What a committed turn has to tell.
pub(super) struct Outcome {
    /// One for each publish.
    pub answers: Vec<Result<Vec<Accepted>, Refusal>>,
    pub accepted: usize,
    pub deaths: Vec<lacre_core::DeadReason>,
}

impl Turn<'_, '_> {
    /// Claims come first, so that no commit both settles a delivery and claims it again. After a
    /// commit whose answer is lost, a claim that still stands then shows an unsettled report.
    pub fn run(&mut self, publishes: &[Publish], reports: &[Report]) -> Result<Outcome> {
        let operator = match self.alert_operator && !reports.is_empty() {
            true => self.profile(TenantKey::OPERATOR)?,
            false => None,
        };
        self.claim()?;
        let (alerts, deaths) = self.settle(reports)?;
        let alerts = alerts.iter().filter_map(|alert| alert.publication(operator.as_ref()?));
        let (answers, accepted) = self.accept(publishes, &alerts.collect::<Vec<_>>())?;
        Ok(Outcome { answers, accepted, deaths })
    }

    pub fn profile(&mut self, tenant: TenantKey) -> Result<Option<Arc<Profile>>> {
        self.context.directory.profile(self.tx, tenant)
    }

    pub fn may_send_for(&self, profile: &Profile) -> bool {
        self.may_send && !profile.tenant.paused && profile.contract.is_some()
    }
}
