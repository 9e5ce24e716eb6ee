//! A node is killed, frozen or shut down while receivers hold its requests.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use lacre_bench::api::Api;
use lacre_bench::receiver::Reply;
use lacre_bench::store::Engine;
use lacre_testkit::postgres::Postgres;
use serde_json::json;
use tokio::time::sleep;

use crate::probe::{Probe, Seen, ensure_each_once, ensure_resent_unchanged, tenant_id};
use crate::site::Site;

const TAKEOVER: Duration = Duration::from_secs(15);
const SHUTDOWN: Duration = Duration::from_secs(30);

pub async fn kill(site: &Site) -> Result<String> {
    let mut victim = site.node().await?;
    let probe = Probe::new(&victim.api, 10, Reply::Hold).await?;
    limit_concurrency(&victim.api, &probe, 5).await?;
    let mut ids = probe.publish(&victim.api, 20).await?;
    let held = probe.take(20).await?;
    let survivor = if site.engine == Engine::Postgres { Some(site.node().await?) } else { None };
    ids.extend(probe.publish(&victim.api, 20).await?);
    victim.kill().await?;
    let killed = Instant::now();
    probe.reply.set(Reply::Accept);
    let heir = match survivor {
        Some(node) => node,
        None => site.node().await?,
    };

    let delivered = probe.delivered(&heir.api).await?;
    let again = probe.take(ids.len()).await?;
    ensure!(delivered.len() == ids.len(), "the store has {} of 40 deliveries", delivered.len());
    for id in &ids {
        ensure!(again.iter().any(|request| request.id == *id), "delivery {id} never arrived");
    }
    let takeover = takeover(killed, &held, &again)?;
    Ok(format!("all sent again {takeover:.1?} after the kill"))
}

/// The frozen node finds a 500 for each request when it wakes, long after another has had a 200.
pub async fn freeze(site: &Site) -> Result<String> {
    let mut sleeper = site.node().await?;
    let probe = Probe::new(&sleeper.api, 10, Reply::FailAfter(Duration::from_secs(3))).await?;
    limit_concurrency(&sleeper.api, &probe, 5).await?;
    let ids = probe.publish(&sleeper.api, 20).await?;
    let held = probe.take(20).await?;
    sleeper.signal("STOP").await?;
    let frozen = Instant::now();
    probe.reply.set(Reply::Accept);
    let mut heir = site.node().await?;

    probe.delivered(&heir.api).await?;
    let again = probe.take(20).await?;
    ensure_each_once(&again, &ids)?;
    let takeover = takeover(frozen, &held, &again)?;

    sleeper.signal("CONT").await?;
    sleeper.wait_ready().await?;
    sleep(Duration::from_secs(3)).await;
    probe.delivered(&heir.api).await?;
    ensure!(probe.requests() == 0, "a late failure caused {} retries", probe.requests());

    heir.terminate().await?;
    let later = probe.publish(&sleeper.api, 20).await?;
    probe.delivered(&sleeper.api).await?;
    ensure_each_once(&probe.take(20).await?, &later)?;
    Ok(format!("taken over after {takeover:.1?}; the woken node changed nothing, and works again"))
}

/// A webhook with a limit is leased whole to one node, so it has a takeover of its own.
async fn limit_concurrency(api: &Api, probe: &Probe, tenants: usize) -> Result<()> {
    let limit = json!({ "maxConcurrency": 10 });
    for tenant in 0..tenants {
        api.tenant(&tenant_id(tenant)).patch(&probe.webhook_path(tenant)?, &limit).await?;
    }
    Ok(())
}

/// The time from the fault to the last request, with every held one resent as it was.
fn takeover(fault: Instant, held: &[Seen], again: &[Seen]) -> Result<Duration> {
    ensure_resent_unchanged(held, again)?;
    let took = again.iter().map(|request| request.at - fault).max().unwrap_or_default();
    ensure!(took <= TAKEOVER, "the takeover took {took:.1?}");
    Ok(took)
}

pub async fn shutdown(site: &Site, in_outage: bool) -> Result<String> {
    let mut node = site.node().await?;
    let probe = Probe::new(&node.api, 10, Reply::Hold).await?;
    limit_concurrency(&node.api, &probe, 10).await?;
    let ids = probe.publish(&node.api, 1100).await?;
    let held = probe.take(100).await?;
    if in_outage {
        site.database(Postgres::stop).await?;
    }
    let start = Instant::now();
    let status = node.terminate().await?;
    let took = start.elapsed();
    ensure!(in_outage || status.success(), "Lacre ended with {status}: {}", node.last_lines());
    ensure!(took <= SHUTDOWN, "the shutdown took {took:.1?}");
    let in_flight = held.len() + probe.requests();
    ensure!(in_flight == 100, "{in_flight} requests were in flight, where the limits allow 100");

    if in_outage {
        site.database(Postgres::start_again).await?;
    }
    probe.reply.set(Reply::Accept);
    let node = site.node().await?;
    for delivery in probe.delivered(&node.api).await? {
        ensure!(delivery["attemptCount"] == 1, "the shutdown cost an attempt: {delivery}");
    }
    let again = probe.take(ids.len()).await?;
    ensure_each_once(&again, &ids)?;
    ensure_resent_unchanged(&held, &again)?;
    Ok(format!("ended after {took:.1?}; all 1,100 delivered at their first attempt"))
}
