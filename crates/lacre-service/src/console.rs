//! What the operator watches: nodes, failing webhooks, dead letters and notices that have not gone out.

use std::cmp::Reverse;

use lacre_core::{DisabledReason, Environment, FailureKind, Timestamp};
use lacre_sender::Target;
use lacre_store::{IdRange, Node, Realm, Tenant, TenantId, Tx, Webhook};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    HoldView, MOST_COUNTED, Page, PageQuery, Reader, Result, Service,
    webhooks::{Standing, Standings},
};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Node)]
pub struct NodeView {
    pub name: String,
    pub role: String,
    pub version: String,
    /// Requests that it had open when it last renewed its lease.
    pub in_flight: usize,
    pub started_at: Timestamp,
    /// A working node renews its lease every second.
    pub renewed_at: Timestamp,
    /// Why it is not sending, such as a proxy that is down.
    pub fault: Option<String>,
}

/// A webhook that has failed since its last success, or that is held or set aside.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailingWebhook {
    pub id: String,
    /// `_operator` for the operator's own webhook.
    pub tenant: String,
    pub environment: Environment,
    pub url: String,
    pub failing_since: Option<Timestamp>,
    /// Of its latest attempt.
    pub last_failure: Option<FailureKind>,
    pub last_status: Option<u16>,
    /// Deliveries in a row that became dead letters.
    pub consecutive_failures: u32,
    pub disabled_reason: Option<DisabledReason>,
    /// Why it is set aside.
    pub fault: Option<String>,
    pub hold: Option<HoldView>,
    #[serde(skip)]
    pub tenant_paused: bool,
}

/// An email about a failing or disabled webhook that has yet to be sent.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct WaitingNotice {
    pub tenant: String,
    pub environment: Environment,
    /// Null while the tenant has no address for notices.
    pub address: Option<String>,
    /// Why the webhook was disabled. Null for a warning.
    pub reason: Option<DisabledReason>,
    pub tries: u32,
    /// Why the last try failed.
    pub error: Option<String>,
    pub created_at: Timestamp,
}

/// A webhook that has dead letters.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeadLetterOwner {
    pub webhook_id: String,
    pub tenant: String,
    pub environment: Environment,
    /// Null once it is deleted.
    pub url: Option<String>,
    /// Counting stops at 1,000.
    pub count: u64,
}

pub struct PausedTenants {
    pub count: u64,
    /// The ids of a few.
    pub first: Vec<String>,
}

/// The tenant's id, its address for notices, and whether it is paused.
fn owner(tx: &mut Tx, realm: Realm) -> Result<(String, Option<String>, bool)> {
    let facts = |tenant: Tenant| (tenant.id, tenant.notify_email, tenant.paused);
    Ok(tx.tenant(realm.tenant())?.map(facts).unwrap_or_default())
}

/// The operator's own is a secret setting.
fn shown_url(webhook: &Webhook) -> String {
    match webhook.realm.tenant() {
        TenantId::OPERATOR => {
            Target::parse(&webhook.url).map(|url| url.origin()).unwrap_or_default()
        }
        _ => webhook.url.clone(),
    }
}

impl Service {
    pub async fn paused_tenants(&self, _: &Reader) -> Result<PausedTenants> {
        let (count, first) = self.read(|tx| Ok(tx.paused_tenants(10)?)).await?;
        Ok(PausedTenants { count, first })
    }

    pub async fn nodes(&self, _: &Reader) -> Result<Page<NodeView>> {
        let nodes = self.read(|tx| Ok(tx.nodes()?)).await?.into_iter().rev().map(|node| {
            let Node { name, role, version, in_flight, started_at, renewed_at, fault, .. } = node;
            NodeView { name, role, version, in_flight, started_at, renewed_at, fault }
        });
        Ok(Page { data: nodes.collect(), next_cursor: None })
    }

    pub async fn failing_webhooks(
        &self,
        _: &Reader,
        page: PageQuery,
    ) -> Result<Page<FailingWebhook>> {
        let span = page.span()?;
        self.read(move |tx| {
            let mut webhooks = tx.failing_webhooks(span.before, span.fetch())?;
            webhooks.extend(tx.troubled_webhooks(span.before, span.fetch())?);
            webhooks.sort_by_key(|webhook| Reverse(webhook.row_id));
            webhooks.dedup_by_key(|webhook| webhook.row_id);
            let mut standings = Standings::read(tx, &webhooks)?;
            span.page(
                webhooks,
                |webhook| webhook.row_id.0,
                |webhook| {
                    let Standing { health, fault, hold } = standings.take(&webhook);
                    let (tenant, _, tenant_paused) = owner(tx, webhook.realm)?;
                    Ok(FailingWebhook {
                        url: shown_url(&webhook),
                        id: webhook.id,
                        tenant,
                        tenant_paused,
                        environment: webhook.realm.environment(),

                        failing_since: health.failing_since,
                        last_failure: health.last_failure,
                        last_status: health.last_status,
                        fault,
                        hold,
                        consecutive_failures: health.consecutive_failures,
                        disabled_reason: webhook.disabled.map(|disabled| disabled.reason),
                    })
                },
            )
        })
        .await
    }

    pub async fn dead_letter_owners(
        &self,
        _: &Reader,
        page: PageQuery,
    ) -> Result<Page<DeadLetterOwner>> {
        let span = page.span()?;
        self.read(move |tx| {
            span.page(
                tx.webhooks_with_dead_letters(span.before, span.fetch())?,
                |(webhook, ..)| webhook.0,
                |(webhook, realm, webhook_id)| {
                    Ok(DeadLetterOwner {
                        webhook_id,
                        tenant: owner(tx, realm)?.0,
                        environment: realm.environment(),
                        url: tx.webhook(webhook)?.as_ref().map(shown_url),
                        count: tx.count_dead_letters(webhook, IdRange::ALL, MOST_COUNTED)?,
                    })
                },
            )
        })
        .await
    }

    pub async fn waiting_notices(
        &self,
        _: &Reader,
        page: PageQuery,
    ) -> Result<Page<WaitingNotice>> {
        let span = page.span()?;
        self.read(move |tx| {
            span.page(
                tx.notices(span.before, span.fetch())?,
                |notice| notice.row_id,
                |notice| {
                    let (tenant, address, _) = owner(tx, notice.realm)?;
                    Ok(WaitingNotice {
                        tenant,
                        environment: notice.realm.environment(),
                        address,
                        reason: notice.reason,
                        tries: notice.tries,
                        error: notice.error,
                        created_at: notice.created_at,
                    })
                },
            )
        })
        .await
    }
}
