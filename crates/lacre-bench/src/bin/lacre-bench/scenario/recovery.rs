//! After a crash, after an outage of the receivers, and under too much load.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lacre_bench::api::text;
use lacre_bench::payload::Payload;
use lacre_bench::receiver::{Receiver, Reply};
use lacre_bench::store::connect;
use lacre_bench::wait_until;
use serde_json::json;

use super::Record;
use crate::load::{Answers, Load};
use crate::report::{Figure, Row};
use crate::rig::{Rig, Tenants};

/// Brings the first retry forward from a minute, which the benchmark would spend waiting.
pub const PROMPT_RETRIES: &str = r#"
name = "prompt-retries"
extends = "firmalo"

[delivery]
retry_delays = ["10s", "10s", "10s", "10s", "10s", "10s", "10s", "10s", "10s", "10s", "10s", "10s"]
"#;
const RETRY_DELAY: Duration = Duration::from_secs(10);

pub async fn resume(rig: &mut Rig<'_>) -> Result<Figure> {
    let tenants = rig.create(Tenants::base()).await?;
    rig.reply.set(Reply::Hold);
    rig.publish(&tenants, rig.base_load().exactly(200)).await?;
    rig.drain().await?;
    let (ledger, reply) = (rig.ledger.clone(), rig.reply.clone());
    let restart = rig.product.crash_and_restart(|| {
        ledger.borrow_mut().expect_again();
        reply.set(Reply::Accept);
    });
    let restart = restart.await?;
    let elapsed = rig.drain().await? - restart;
    Ok(Figure::of(elapsed.as_secs_f64()).note("200 requests held by the receiver"))
}

async fn retrying_tenants(rig: &mut Rig<'_>) -> Result<Tenants> {
    let mut tenants = Tenants::base();
    tenants.contract = "prompt-retries";
    rig.create(tenants).await
}

pub async fn retries(rig: &mut Rig<'_>, record: Record<'_>) -> Result<()> {
    let tenants = retrying_tenants(rig).await?;
    record(Row::Retries, drain_retries(rig, &tenants).await?)?;
    record(Row::AfterRetries, rig.throughput(&tenants, rig.base_load()).await?)
}

/// Fails and drains one backlog after another, for a minute or more, while a transaction holds a
/// snapshot as `pg_dump` does. The last drain is held against one from before.
pub async fn dump(rig: &mut Rig<'_>) -> Result<Figure> {
    let tenants = retrying_tenants(rig).await?;
    let normal = drain_retries(rig, &tenants).await?.value;
    let dump = connect(rig.product.store.database_url().context("no PostgreSQL")?).await?;
    dump.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT 1").await?;
    let (start, mut rates) = (Instant::now(), Vec::new());
    loop {
        let figure = drain_retries(rig, &tenants).await?;
        rates.push(format!("{:.0}/s at {:.0?}", figure.value, start.elapsed()));
        if start.elapsed() > Duration::from_mins(1) {
            return Ok(figure.against(normal).note(rates.join(", ")));
        }
    }
}

async fn drain_retries(rig: &Rig<'_>, tenants: &Tenants) -> Result<Figure> {
    rig.reply.set(Reply::Fail);
    let load = Load { batch: 100, connections: 8, ..rig.base_load() };
    rig.publish(tenants, load.exactly(rig.options.retries)).await?;
    rig.drain().await?;

    // Every delivery has failed. Paused, they all fall due before the first is sent again.
    let api = rig.product.api();
    api.post("/v1/pause", &json!({})).await?;
    tokio::time::sleep(RETRY_DELAY + Duration::from_millis(500)).await;
    rig.ledger.borrow_mut().expect_again();
    rig.reply.set(Reply::Accept);
    let (before, start) = (rig.cpu_seconds()?, Instant::now());
    api.post("/v1/resume", &json!({})).await?;
    let elapsed = rig.drain().await? - start;
    let value = rig.ledger.borrow().run.accepted as f64 / elapsed.as_secs_f64();
    Ok(Figure { value, ..rig.cost_since(before)? })
}

/// From asking until every delivery is queued. They are being sent meanwhile.
pub async fn backfill(rig: &mut Rig<'_>) -> Result<Figure> {
    let mut tenants = Tenants::new(1, Payload::Signature);
    tenants.webhooks = 0;
    let tenants = rig.create(tenants).await?;
    let load = Load { batch: 1000, connections: 4, ..rig.base_load() };
    rig.publish(&tenants, load.exactly(rig.options.backfilled)).await?;
    let (api, receiver) =
        (rig.product.api().tenant(&tenants.id(0)), Receiver::start(None, |_| Reply::Accept)?);
    let webhook = api.post("/v1/webhooks", &json!({ "url": receiver.url("/") })).await?;
    let (path, start) = (format!("/v1/webhooks/{}/replay", text(&webhook, "id")?), Instant::now());
    let started = api.post(&path, &json!({ "include": ["missing"] })).await?;
    let (counted_in, count) = (start.elapsed(), rig.ledger.borrow().run.accepted as u64);
    ensure!(started["count"] == count, "it counted {} of {count} events", started["count"]);
    let job = format!("/v1/jobs/{}", text(&started, "job")?);
    let is_queued = async || {
        let job = api.get(&job).await?;
        Ok(job["done"]
            .as_u64()
            .zip(job["waiting"].as_u64())
            .is_some_and(|(done, waiting)| done + waiting == count))
    };
    wait_until("the backfill is queued", Duration::from_mins(5), is_queued).await?;
    Ok(Figure::of(start.elapsed().as_secs_f64())
        .note(format!("{count} events, counted in {counted_in:.1?}")))
}

pub async fn overload(rig: &mut Rig<'_>, record: Record<'_>) -> Result<()> {
    let tenants = rig.create(Tenants::base()).await?;
    let duration = rig.options.duration / 2;
    let load = Load { batch: 1000, connections: 1000, duration, ..rig.base_load() };
    let (_, Answers { accepted, refused, broken }) = rig.publish(&tenants, load).await?;
    rig.drain().await?;
    let share = 100.0 * refused as f64 / (accepted + refused + broken) as f64;
    let note = format!("{accepted} batches accepted, {refused} got 503, {broken} no answer");
    record(Row::OverloadRefused, Figure::of(share).note(note))?;
    record(Row::OverloadMemory, Figure::of(rig.memory()?.peak_mb))
}
