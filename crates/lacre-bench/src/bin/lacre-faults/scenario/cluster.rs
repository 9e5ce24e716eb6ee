//! Several nodes, and no fault.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use hmac::{Hmac, KeyInit, Mac};
use lacre_bench::api::text;
use lacre_bench::process::is_connected_to;
use lacre_bench::receiver::Reply;
use lacre_bench::wait_until;
use reqwest::Method;
use serde_json::json;
use sha2::Sha256;

use crate::probe::{Probe, Seen, ensure_each_once, event, tenant_id};
use crate::site::Site;
use crate::traffic::Traffic;

pub async fn calm(site: &Site, seed: u64) -> Result<String> {
    let nodes = site.nodes().await?;
    let mut traffic = Traffic::new(&nodes[0].api, seed).await?;
    traffic.aim_at(&nodes);
    traffic.publish(12, Duration::from_millis(10));
    traffic.wait_for_more(3000).await?;
    let (account, findings) = traffic.audit(&nodes[0].api).await?;
    ensure!(findings.duplicates == 0, "duplicates without a fault: {account}");
    Ok(account)
}

pub async fn spread(site: &Site) -> Result<String> {
    let nodes = site.nodes().await?;
    let api = &nodes[0].api;
    let probe = Probe::new(api, 6, Reply::AcceptAfter(Duration::from_secs(2))).await?;
    let ids = probe.publish(api, 3000).await?;
    for node in &nodes {
        let sends = async || is_connected_to(node.pid, probe.receiver.port());
        wait_until("every node sends", Duration::from_secs(15), sends).await?;
    }
    probe.reply.set(Reply::Accept);
    probe.delivered(api).await?;
    ensure_each_once(&probe.take(ids.len()).await?, &ids)?;
    Ok("three nodes shared 3,000 deliveries, and sent each once".to_owned())
}

pub async fn roles(site: &Site) -> Result<String> {
    let front = site.node_in_role("api").await?;
    let probe = Probe::new(&front.api, 5, Reply::Accept).await?;
    let mut ids = probe.publish(&front.api, 50).await?;
    tokio::time::sleep(Duration::from_secs(2)).await;
    ensure!(probe.requests() == 0, "the `api` node sent {} requests", probe.requests());

    let worker = site.node_in_role("worker").await?;
    ids.extend(probe.publish(&front.api, 50).await?);
    probe.delivered(&front.api).await?;
    ensure_each_once(&probe.take(ids.len()).await?, &ids)?;
    ensure!(worker.api.post("/v1/events", &event(0)).await.is_err(), "a `worker` took an event");
    Ok("the worker sent all 100, and took no event itself".to_owned())
}

pub async fn edits(site: &Site) -> Result<String> {
    let (editor, sender) = tokio::try_join!(site.node_in_role("api"), site.node())?;
    let probe = Probe::new(&editor.api, 1, Reply::Accept).await?;
    let (tenant, webhook) = (editor.api.tenant(&tenant_id(0)), probe.webhook_path(0)?);
    let next_request = async || -> Result<Seen> {
        probe.publish(&sender.api, 1).await?;
        Ok(probe.take(1).await?.remove(0))
    };
    for round in 0..10 {
        let path = format!("/edit-{round}");
        tenant.patch(&webhook, &json!({ "url": probe.receiver.url(&path) })).await?;
        ensure!(next_request().await?.path == path, "a request went to the previous URL");

        let rotated = tenant.post(&format!("{webhook}/rotate-secret"), &json!({})).await?;
        let signed = is_signed_with(&next_request().await?, text(&rotated, "secret")?)?;
        ensure!(signed, "a request was signed with the previous secret");

        tenant.post(&format!("{webhook}/disable"), &json!({})).await?;
        let path = format!("/v1/deliveries/{}", probe.publish(&sender.api, 1).await?[0]);
        let dead = async || Ok(tenant.get(&path).await?["reason"] == "webhook_disabled");
        wait_until("a disabled webhook's delivery is dead", Duration::from_secs(10), dead).await?;
        ensure!(probe.requests() == 0, "a disabled webhook got a request");
        tenant.post(&format!("{webhook}/enable"), &json!({ "replay": false })).await?;
        next_request().await?;
    }
    tenant.delete(&webhook).await?;
    let answer = sender.api.post("/v1/events", &event(0)).await?;
    ensure!(answer["deliveries"] == json!([]), "a deleted webhook got a delivery");
    Ok("41 changes, each honoured by the very next event".to_owned())
}

fn is_signed_with(request: &Seen, secret: &str) -> Result<bool> {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes())?;
    let mac = mac.chain_update(&request.timestamp).chain_update(".").chain_update(&request.body);
    Ok(hex::encode(mac.finalize().into_bytes()) == request.signature)
}

pub async fn one_key(site: &Site) -> Result<String> {
    let nodes = site.nodes().await?;
    let api = &nodes[0].api;
    let probe = Probe::new(api, 2, Reply::Accept).await?;
    let mut ids = Vec::new();
    for round in 0..10 {
        let keyed = |tenant| {
            let mut event = event(tenant);
            event["idempotencyKey"] = format!("key-{round}").into();
            event
        };
        let same = keyed(0);
        let publishes =
            nodes.iter().cycle().take(50).map(|node| node.api.post("/v1/events", &same));
        let answers = try_join_all(publishes).await?;
        ensure!(answers.iter().all(|answer| *answer == answers[0]), "one key, several answers");

        let other_content = api.request(Method::POST, "/v1/events").json(&keyed(0)).send().await?;
        ensure!(other_content.status() == 409, "other content got {}", other_content.status());
        for answer in [&answers[0], &api.post("/v1/events", &keyed(1)).await?] {
            ids.push(text(&answer["deliveries"][0], "id")?.to_owned());
        }
    }
    probe.delivered(api).await?;
    ensure_each_once(&probe.take(ids.len()).await?, &ids)?;
    Ok("10 keys gave one event for each tenant, and 409 for other content".to_owned())
}
