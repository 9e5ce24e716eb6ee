//! Undoing an outage of the platform's own: enabling the webhooks that it disabled, and replaying
//! what failed in it. Each transaction does this for a group of webhooks at once, and locks only
//! their tenants.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use lacre_core::Timestamp;
use lacre_dispatch::{ReplayCounts, count_jobs, lifecycle, start_jobs};
use lacre_store::{IdRange, Realm, Step, TenantId, Tx, WebhookId, WebhookJob};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Admin, Result, Service,
    access::find_tenant,
    audit::{Author, record_all},
    input::verbatim,
    jobs::job_for,
    once::Answer,
    replay::check_range,
};

/// The statements of a transaction are the same for any number of webhooks; this bounds their size.
const WEBHOOKS_AT_ONCE: usize = 50;
/// How long the repeat of a recovery waits for the first, before it does what is left.
const PATIENCE: Duration = Duration::from_mins(1);

/// The time of an outage of the platform's own.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Recovery {
    pub since: Timestamp,
    /// Now, if absent.
    pub until: Option<Timestamp>,
    /// All tenants, if absent.
    #[serde(default, deserialize_with = "verbatim")]
    pub tenant: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recovered {
    pub webhooks_enabled: usize,
    /// Dead letters, counted as the recovery began.
    pub deliveries_replayed: u64,
    /// Retries that were waiting, and get an extra attempt now. Absent if there are none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retries_sent: Option<u64>,
    /// Those of both kinds that wait for their tenant to be resumed. Absent if none do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deliveries_paused: Option<u64>,
    /// The dead letters of that time whose webhooks stay disabled. Absent if there are none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deliveries_skipped: Option<u64>,
}

impl Answer for Recovered {}

#[derive(Clone)]
struct Affected {
    realm: Realm,
    was_disabled: bool,
    replay: WebhookJob,
}

/// Also counts the dead letters that it leaves out.
fn affected(tx: &mut Tx, recovery: Recovery, now: Timestamp) -> Result<(Vec<Affected>, u64)> {
    let (since, until) = (recovery.since, recovery.until.unwrap_or(Timestamp::MAX));
    let tenant = recovery.tenant.map(|id| find_tenant(tx, &id)).transpose()?;
    let of = |was_disabled: bool| {
        // A webhook that the outage disabled has missed everything since.
        let row_ids = IdRange::created(None, (!was_disabled).then_some(until));
        let steps =
            if was_disabled { [Step::Missed, Step::Dead] } else { [Step::Dead, Step::Pending] };
        move |(webhook, realm): (WebhookId, Realm)| Affected {
            realm,
            was_disabled,
            replay: WebhookJob { failed_since: since, ..job_for(webhook, &steps, row_ids, now) },
        }
    };
    let disabled = tx.disabled_automatically(since, until)?.into_iter().map(of(true));
    let active = tx.webhooks_with_undelivered()?.into_iter().map(of(false));
    let is_chosen =
        |it: &Affected| tenant.as_ref().is_none_or(|own| own.row_id == it.realm.tenant());
    let affected: Vec<_> = disabled.chain(active).filter(is_chosen).collect();
    let taken = BTreeSet::from_iter(affected.iter().map(|it| it.replay.webhook));
    let others =
        tx.disabled_webhooks()?.into_iter().filter(|(webhook, _)| !taken.contains(webhook));
    let skipped: Vec<_> = others.map(of(false)).filter(is_chosen).map(|it| it.replay).collect();
    Ok((affected, tx.count_dead_of(&skipped)?))
}

/// What there is to send: for all of them, and for those of paused tenants.
fn count(tx: &mut Tx, group: &[Affected], now: Timestamp) -> Result<(ReplayCounts, ReplayCounts)> {
    let mut paused = tx.tenants_by_row_id(&tenants_of(group))?;
    paused.retain(|tenant| tenant.paused);
    let is_paused = |it: &&Affected| paused.iter().any(|tenant| tenant.row_id == it.realm.tenant());
    let all = group.iter().map(|it| it.replay.clone()).collect();
    let waiting = group.iter().filter(is_paused).map(|it| it.replay.clone()).collect();
    Ok((count_jobs(tx, all, now)?, count_jobs(tx, waiting, now)?))
}

fn tenants_of(group: &[Affected]) -> Vec<TenantId> {
    Vec::from_iter(BTreeSet::from_iter(group.iter().map(|it| it.realm.tenant())))
}

/// Gives the number of webhooks that it enabled. Their tenants must be locked.
fn recover_group(tx: &mut Tx, group: &[Affected], author: &Author) -> Result<usize> {
    let tenants = tenants_of(group);
    let disabled = group.iter().filter(|it| it.was_disabled).map(|it| it.replay.webhook);
    let mut webhooks = tx.webhooks_by_row_id(&disabled.collect::<Vec<_>>())?;
    webhooks.retain(|webhook| webhook.disabled.is_some() && webhook.damage.is_empty());
    lifecycle::enable_all(tx, &mut webhooks)?;
    let ids = tx.tenants_by_row_id(&tenants)?.into_iter().map(|tenant| (tenant.row_id, tenant.id));
    let ids: BTreeMap<_, _> = ids.collect();
    let entries = webhooks.iter().map(|webhook| {
        let tenant = ids.get(&webhook.realm.tenant()).map(String::as_str);
        author.clone().about(tenant).entry("webhook.recover", Some(&webhook.id))
    });
    record_all(tx, entries.collect())?;
    start_jobs(tx, group.iter().map(|it| it.replay.clone()).collect(), author.now)?;
    Ok(webhooks.len())
}

impl Service {
    /// If it is cut short, asking again does the rest.
    pub async fn recover(self: &Arc<Self>, admin: &Admin, recovery: Recovery) -> Result<Recovered> {
        check_range(Some(recovery.since), recovery.until)?;
        let author = self.by_admin(admin).about(recovery.tenant.as_deref());
        let (service, own) = (self.clone(), author.clone());
        let work = async move { service.recover_in_groups(own, recovery).await };
        self.once_outside(&author, PATIENCE, work).await
    }

    async fn recover_in_groups(&self, author: Author, recovery: Recovery) -> Result<Recovered> {
        let now = author.now;
        let (mut affected, skipped) = self.read(move |tx| affected(tx, recovery, now)).await?;
        affected.sort_by_key(|it| it.realm.tenant());
        let (mut recovered, mut retries, mut paused) = (Recovered::default(), 0, 0);
        for group in affected.chunks(WEBHOOKS_AT_ONCE).map(<[_]>::to_vec) {
            let counted = group.clone();
            let (all, waiting) = self.read(move |tx| count(tx, &counted, now)).await?;
            recovered.deliveries_replayed += all.dead;
            (retries, paused) = (retries + all.pending, paused + waiting.dead + waiting.pending);
            let started = Instant::now();
            recovered.webhooks_enabled += self.recover_together(group, &author).await?;
            // Leaves publishers the store, and the engine time to send what has become due.
            tokio::time::sleep(started.elapsed()).await;
        }
        recovered.retries_sent = Some(retries).filter(|count| *count > 0);
        recovered.deliveries_paused = Some(paused).filter(|count| *count > 0);
        recovered.deliveries_skipped = Some(skipped).filter(|count| *count > 0);
        let count = recovered.deliveries_replayed + retries;
        self.write(move |tx| author.record_count(tx, "sending.recover", None, count)).await?;
        Ok(recovered)
    }

    /// Takes the tenants that are free in one transaction, and then waits for each of the others.
    async fn recover_together(&self, group: Vec<Affected>, author: &Author) -> Result<usize> {
        let own = author.clone();
        let together = self.write(move |tx| {
            let free = tx.lock_free_tenants(&tenants_of(&group))?;
            let (free, busy): (Vec<_>, Vec<_>) =
                group.into_iter().partition(|it| free.contains(&it.realm.tenant()));
            Ok((recover_group(tx, &free, &own)?, busy))
        });
        let (mut enabled, busy): (_, Vec<Affected>) = together.await?;
        for group in busy.chunk_by(|one, next| one.realm.tenant() == next.realm.tenant()) {
            let (tenant, group, author) = (group[0].realm.tenant(), group.to_vec(), author.clone());
            enabled +=
                self.write_tenant(tenant, move |tx| recover_group(tx, &group, &author)).await?;
        }
        Ok(enabled)
    }
}
