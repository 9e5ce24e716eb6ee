//! The store fails under load, and comes back.

use std::time::Duration;

use anyhow::{Result, ensure};
use lacre_bench::node::Node;
use lacre_bench::receiver::Reply;
use lacre_bench::store::Engine;
use lacre_bench::wait_until;
use lacre_testkit::postgres::Postgres;
use reqwest::Method;
use reqwest::header::RETRY_AFTER;

use crate::probe::{Probe, event};
use crate::site::Site;
use crate::traffic::Traffic;

const TO_NOTICE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub enum Outage {
    Stop,
    Freeze,
    Full,
}

pub async fn run(site: &Site, outage: Outage, seed: u64) -> Result<String> {
    let mut node = site.node().await?;
    let probe = Probe::new(&node.api, 1, Reply::Accept).await?;
    let mut traffic = Traffic::new(&node.api, seed).await?;
    traffic.aim_at([&node]);
    traffic.publish(4, Duration::from_millis(20));
    traffic.wait_for_more(300).await?;

    set(site, &node, outage, true).await?;
    let refused = wait_until("publishing answers 503", TO_NOTICE, async || {
        let request = node.api.request(Method::POST, "/v1/events").json(&event(0));
        let answer = request.timeout(TO_NOTICE).send().await?;
        let refused = answer.status() == 503 && answer.headers().contains_key(RETRY_AFTER);
        ensure!(refused || answer.status() == 202, "publishing answered {}", answer.status());
        Ok(refused)
    });
    let unready = async || Ok(node.api.status("/readyz").await? == 503);
    let (refused, unready) =
        tokio::try_join!(refused, wait_until("/readyz answers 503", TO_NOTICE, unready))?;
    // Long enough for requests in flight to end, with nowhere to record their results.
    tokio::time::sleep(Duration::from_secs(2)).await;

    set(site, &node, outage, false).await?;
    node.ensure_running()?;
    let recovered = node.wait_ready().await?;
    traffic.wait_for_more(300).await?;
    probe.delivered(&node.api).await?;
    let (account, _) = traffic.audit(&node.api).await?;
    Ok(format!(
        "503 after {refused:.1?}, not ready after {unready:.1?}, ready again after {recovered:.1?}; \
         {account}"
    ))
}

async fn set(site: &Site, node: &Node, outage: Outage, broken: bool) -> Result<()> {
    match (outage, broken) {
        (Outage::Stop, true) => site.database(Postgres::stop).await,
        (Outage::Stop, false) => site.database(Postgres::start_again).await,
        (Outage::Freeze, true) => site.database(Postgres::freeze).await,
        (Outage::Freeze, false) => site.database(Postgres::thaw).await,
        // A server short of space is made read-only: reads still work, and every write fails.
        (Outage::Full, _) if site.engine == Engine::Postgres => {
            site.configure(&format!("default_transaction_read_only = {broken}")).await
        }
        // No write to a file succeeds, the log's included.
        (Outage::Full, _) => {
            let (usual, hard) = rlimit::Resource::FSIZE.get()?;
            let limits = Some((if broken { 0 } else { usual }, hard));
            Ok(rlimit::prlimit(node.pid.try_into()?, rlimit::Resource::FSIZE, limits, None)?)
        }
    }
}
