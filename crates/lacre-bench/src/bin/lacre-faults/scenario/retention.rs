//! Retention empties a large history while events are published.

use std::time::Duration;

use anyhow::{Result, ensure};
use lacre_bench::api::{Api, text};
use lacre_bench::receiver::Reply;
use lacre_bench::store::sql;
use lacre_bench::wait_until;
use serde_json::json;

use crate::probe::{Probe, event, tenant_id};
use crate::site::Site;

const BATCH: usize = 500;
const PATIENCE: Duration = Duration::from_mins(20);

pub async fn run(site: &Site, events: usize) -> Result<String> {
    let mut node = site.node().await?;
    let probe = Probe::new(&node.api, 3, Reply::Accept).await?;
    node.api.post("/v1/pause", &json!({ "tenant": tenant_id(1) })).await?;
    let disable = format!("{}/disable", probe.webhook_path(2)?);
    node.api.tenant(&tenant_id(2)).post(&disable, &json!({})).await?;
    let oldest = probe.publish(&node.api, 3).await?;
    let newest = format!("/v1/events/{}", fill(&node.api, &probe, events).await?);
    node.terminate().await?;
    let full = site.store.size().await?;

    node = site.launch.with("--retention", "1s").start().await?;
    let (busy, mut meanwhile) = (node.api.tenant(&tenant_id(0)), 0);
    let emptied = wait_until("the history has gone", PATIENCE, async || {
        node.api.post("/v1/events", &event(0)).await?;
        meanwhile += 1;
        Ok(busy.status(&newest).await? == 404)
    });
    let emptied = emptied.await?;
    probe.take(meanwhile).await?;
    for (tenant, status) in [(1, "pending"), (2, "dead")] {
        let path = format!("/v1/deliveries/{}", oldest[tenant]);
        let kept = node.api.tenant(&tenant_id(tenant)).get(&path).await?;
        ensure!(kept["status"] == status && kept["body"].is_string(), "not {status}: {kept}");
    }
    node.terminate().await?;
    if let Some(url) = site.store.database_url() {
        // In place of autovacuum, which comes by once a minute.
        sql(url, "VACUUM").await?;
    }

    node = site.node().await?;
    fill(&node.api, &probe, events).await?;
    node.terminate().await?;
    let again = site.store.size().await?;
    ensure!(again < full + full / 3, "the store grew from {full} to {again} bytes");
    Ok(format!(
        "{events} events removed in {emptied:.1?} while {meanwhile} were published; {} MB before, \
         {} MB when filled again",
        full >> 20,
        again >> 20
    ))
}

/// Has that many events delivered to the first tenant, and gives the id of the last.
async fn fill(api: &Api, probe: &Probe, events: usize) -> Result<String> {
    let (batch, mut last) = (json!({ "events": vec![event(0); BATCH] }), String::new());
    for _ in 0..events.div_ceil(BATCH) {
        last = text(&api.post("/v1/events/batch", &batch).await?["data"][BATCH - 1], "id")?.into();
        probe.take(BATCH).await?;
    }
    Ok(last)
}
