//! The operator's controls: pausing, and watching the node.

use lacre_core::Timestamp;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Admin, Problem, Reader, Result, Service, access::find_tenant, input::verbatim, once::Answer,
};

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PauseTarget {
    /// The whole platform, if absent.
    #[serde(default, deserialize_with = "verbatim")]
    pub tenant: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Paused {
    pub paused: bool,
}

impl Answer for Paused {}

/// The state of the queue, over all nodes.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueueStatus {
    pub paused: bool,
    /// Pending deliveries that are not being sent.
    pub backlog: i64,
    /// When the longest-waiting due delivery became due.
    pub oldest_due_at: Option<Timestamp>,
    pub dead_letters: i64,
    pub notices_waiting: u64,
    /// False without `--smtp-url`: notices then wait.
    pub can_send_notices: bool,
    /// Set while most tenants are failing, and their warnings are held.
    pub most_tenants_failing_since: Option<Timestamp>,
}

impl Service {
    /// Events are still accepted while sending is paused, and no attempt is used up.
    pub async fn set_paused(
        &self,
        admin: &Admin,
        target: PauseTarget,
        paused: bool,
    ) -> Result<Paused> {
        let author = self.by_admin(admin).about(target.tenant.as_deref());
        self.write_fenced(author, move |tx, author| {
            match target.tenant {
                Some(id) => {
                    let tenant = find_tenant(tx, &id)?;
                    tx.save_tenant(&lacre_store::Tenant { paused, ..tenant })?;
                }
                None => tx.set_platform_paused(paused)?,
            }
            author.record(tx, if paused { "sending.pause" } else { "sending.resume" }, None)?;
            Ok(Paused { paused })
        })
        .await
    }

    pub async fn queue_status(&self, _: &Reader) -> Result<QueueStatus> {
        let (dispatcher, now, can_send_notices) =
            (self.dispatcher.clone(), self.now(), self.settings.has_mailer);
        self.read(move |tx| {
            let totals = tx.totals()?;
            Ok(QueueStatus {
                paused: dispatcher.is_paused(&tx.platform_state()?),
                backlog: totals.waiting,
                oldest_due_at: tx.oldest_due(now)?,
                dead_letters: totals.dead,
                notices_waiting: tx.count_notices()?,
                can_send_notices,
                most_tenants_failing_since: tx.outage()?,
            })
        })
        .await
    }

    /// In Prometheus's text format.
    pub async fn metrics(&self, reader: &Reader) -> Result<String> {
        let (status, metrics) = (self.queue_status(reader).await?, &self.context.metrics);
        let ((failing, held), size) =
            self.read(|tx| Ok((tx.count_troubled_webhooks()?, tx.size()?))).await?;
        metrics.webhooks_failing.set(failing);
        metrics.webhooks_held.set(held);
        metrics.store_size.set(size);
        metrics.most_tenants_failing.set(status.most_tenants_failing_since.is_some().into());
        metrics.paused.set(status.paused.into());
        metrics.ready.set(self.readiness().is_ok().into());
        metrics.backlog.set(status.backlog);
        metrics.dead_letters.set(status.dead_letters);
        metrics.notices_waiting.set(status.notices_waiting.cast_signed());
        let age = status.oldest_due_at.map_or(0, |due| self.now().since(due).as_secs());
        metrics.oldest_due_age.set(age.cast_signed());
        Ok(metrics.encode())
    }

    /// Fails while the store or the delivery loop is not working.
    pub fn readiness(&self) -> Result<()> {
        match self.dispatcher.trouble() {
            Some(cause) => Err(Problem::NotReady { detail: cause.to_string() }.into()),
            None => Ok(()),
        }
    }
}
