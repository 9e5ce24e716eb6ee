//! Taking over a tenant from another webhook system: whole or not at all, and only adding.

use std::collections::BTreeMap;

use lacre_core::{Environment, Locale};
use lacre_store::{Tenant, TenantKey, Tx, Webhook};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Account, Admin, Error, ErrorKind, NewWebhook, Result, Service, TenantChange,
    tenants::{blank_tenant, check_id},
    webhooks::{CheckedWebhook, too_many_webhooks},
};

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Import {
    pub tenant: ImportedTenant,
    /// Make every check, and store nothing.
    pub dry_run: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ImportedTenant {
    pub id: String,
    pub name: Option<String>,
    pub contract: Option<String>,
    pub notify_email: Option<String>,
    pub locale: Option<Locale>,
    pub webhooks: Option<Vec<ImportedWebhook>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ImportedWebhook {
    pub environment: Environment,
    pub url: String,
    /// The one that the receiver already verifies with.
    pub secret: String,
    pub events: Option<Vec<String>>,
    pub description: Option<String>,
    pub headers: Option<BTreeMap<String, String>>,
    pub max_concurrency: Option<u32>,
    pub rate_limit: Option<u32>,
    pub is_active: Option<bool>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Imported {
    pub tenant: String,
    pub tenant_created: bool,
    pub webhooks_created: usize,
    /// Those with the same environment and URL as one that the tenant has.
    pub webhooks_kept: usize,
    /// Where a kept webhook is not as given, as in `webhooks[0].secret`.
    pub differences: Vec<String>,
}

impl ImportedWebhook {
    fn differences_from(&self, kept: &Webhook) -> impl Iterator<Item = &'static str> + use<> {
        let fields = [
            ("secret", self.secret.trim() != kept.credentials.keyring.current().value),
            ("events", self.events.as_deref().unwrap_or_default() != kept.events),
            ("headers", self.headers.clone().unwrap_or_default() != kept.credentials.headers),
            ("isActive", self.is_active.unwrap_or(true) != kept.disabled.is_none()),
        ];
        fields.into_iter().filter_map(|(field, differs)| differs.then_some(field))
    }
}

impl From<ImportedWebhook> for NewWebhook {
    fn from(webhook: ImportedWebhook) -> Self {
        Self {
            url: webhook.url,
            events: webhook.events,
            description: webhook.description,
            headers: webhook.headers,
            secret: Some(webhook.secret),
            max_concurrency: webhook.max_concurrency,
            rate_limit: webhook.rate_limit,
            is_active: webhook.is_active,
        }
    }
}

/// The tenant, and its webhooks apart from listeners.
fn existing(tx: &mut Tx, id: &str) -> Result<(Option<Tenant>, Vec<Webhook>)> {
    let Some(tenant) = tx.tenant_by_id(id)? else { return Ok((None, Vec::new())) };
    let mut webhooks = tx.webhooks_of(tenant.key)?;
    webhooks.retain(|webhook| webhook.expires_at.is_none());
    Ok((Some(tenant), webhooks))
}

/// Changes whenever an import would have been planned otherwise.
fn outline(tenant: &Option<Tenant>, webhooks: &[Webhook]) -> impl PartialEq + Send + use<> {
    let keys: Vec<_> = webhooks.iter().map(|webhook| webhook.key).collect();
    (tenant.as_ref().map(|tenant| (tenant.key, tenant.contract.clone())), keys)
}

impl Service {
    pub async fn import(&self, admin: &Admin, import: Import) -> Result<Imported> {
        let ImportedTenant { id, name, contract, notify_email, locale, webhooks } = import.tenant;
        check_id(&id)?;
        let change = TenantChange { name, contract, notify_email: notify_email.map(Some), locale };
        self.check_tenant(&change)?;
        let wanted = id.clone();
        let (found, present) = self.read(move |tx| existing(tx, &wanted)).await?;
        let (planned_on, is_new) = (outline(&found, &present), found.is_none());
        let tenant = found.unwrap_or_else(|| {
            let contract = change.contract.as_ref().unwrap_or(&self.settings.default_contract);
            blank_tenant(TenantKey::PLATFORM, id.clone(), contract.clone(), self.now())
        });
        if change.contract.as_ref().is_some_and(|contract| *contract != tenant.contract) {
            let message = format!("The tenant exists, with the contract `{}`", tenant.contract);
            return Err(Error::conflict("tenant_exists", message));
        }
        let mut report = Imported {
            tenant: id,
            tenant_created: is_new,
            webhooks_created: 0,
            webhooks_kept: 0,
            differences: Vec::new(),
        };
        let account = self.account_of(admin.0.clone(), tenant.clone(), Environment::Live)?;
        let webhooks = webhooks.unwrap_or_default();
        let missing = self.plan_webhooks(&account, webhooks, present, &mut report).await?;
        if import.dry_run == Some(true) || (!is_new && missing.is_empty()) {
            return Ok(report);
        }
        let author = self.by_admin(admin).about(Some(&tenant.id));
        self.write(move |tx| {
            let (found, present) = existing(tx, &tenant.id)?;
            if outline(&found, &present) != planned_on {
                let message = "The tenant changed during its import; try again";
                return Err(Error::new(ErrorKind::Unavailable, "tenant_changed", message));
            }
            let key = if is_new { TenantKey(tx.next_serial()?) } else { tenant.key };
            if is_new {
                change.apply(tx, Tenant { key, ..tenant }, "tenant.create", author.clone())?;
            }
            for (environment, webhook) in missing {
                webhook.insert(tx, key.realm(environment), &author.clone().within(environment))?;
            }
            Ok(report)
        })
        .await
    }

    /// Checks the webhooks that the tenant does not have yet.
    async fn plan_webhooks(
        &self,
        account: &Account,
        webhooks: Vec<ImportedWebhook>,
        mut present: Vec<Webhook>,
        report: &mut Imported,
    ) -> Result<Vec<(Environment, CheckedWebhook)>> {
        let mut sides: Vec<_> = present.iter().map(|webhook| webhook.realm.environment()).collect();
        let (most, mut missing) = (self.most_webhooks(&account.contract), Vec::new());
        for (index, webhook) in webhooks.into_iter().enumerate() {
            let located = |error: Error| Error {
                message: format!("webhooks[{index}]: {}", error.message),
                ..error
            };
            let (side, url) = (webhook.environment, self.parse_url(&webhook.url).map_err(located)?);
            let is_same = |it: &Webhook| it.realm.environment() == side && it.url == url.as_str();
            if let Some(place) = present.iter().position(is_same) {
                let fields = webhook.differences_from(&present.remove(place));
                report.differences.extend(fields.map(|it| format!("webhooks[{index}].{it}")));
                report.webhooks_kept += 1;
                continue;
            }
            if sides.iter().filter(|other| **other == side).count() >= most as usize {
                return Err(located(too_many_webhooks(most)));
            }
            sides.push(side);
            missing
                .push((side, self.check_webhook(account, webhook.into()).await.map_err(located)?));
            report.webhooks_created += 1;
        }
        Ok(missing)
    }
}
