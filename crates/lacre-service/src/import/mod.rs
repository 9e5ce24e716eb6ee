//! Taking over tenants from another webhook system: each whole or not at all, and only adding.

mod types;

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use futures_util::future::join_all;
use lacre_core::Environment;
use lacre_store::{Tenant, TenantId, Tx, Webhook, WebhookId};

pub use self::types::*;
use crate::{
    Account, Admin, Error, Problem, Result, Service, TenantChange,
    audit::{Author, record_all},
    parse_json,
    tenants::{blank_tenant, check_id},
    webhooks::CheckedWebhook,
};

const MOST_TENANTS: usize = 100;
/// A batch ends with the tenant that brings it to this many tenants and webhooks.
const ROWS_AT_ONCE: usize = 100;
/// How long the repeat of an import waits for the first, before it adds what is left.
const PATIENCE: Duration = Duration::from_secs(20);

type Existing = (Option<Tenant>, Vec<Webhook>);
/// Changes whenever an import would have been planned otherwise.
type Outline = (Option<(TenantId, String)>, Vec<WebhookId>);

/// What one tenant lacks, checked as far as it can be outside a transaction.
struct Plan {
    based_on: Outline,
    tenant: Tenant,
    /// For a tenant that is new.
    details: Option<TenantChange>,
    webhooks: Vec<(Environment, CheckedWebhook)>,
}

/// By id: each tenant, and its webhooks apart from listeners.
fn with_webhooks(tx: &mut Tx, tenants: Vec<Tenant>) -> Result<HashMap<String, Existing>> {
    let row_ids: Vec<_> = tenants.iter().map(|tenant| tenant.row_id).collect();
    let mut webhooks = HashMap::<_, Vec<_>>::new();
    for webhook in tx.webhooks_of_all(&row_ids)?.into_iter().filter(|it| it.expires_at.is_none()) {
        webhooks.entry(webhook.realm.tenant()).or_default().push(webhook);
    }
    let existing = tenants.into_iter().map(|tenant| {
        let own = webhooks.remove(&tenant.row_id).unwrap_or_default();
        (tenant.id.clone(), (Some(tenant), own))
    });
    Ok(existing.collect())
}

fn outline((tenant, webhooks): &Existing) -> Outline {
    let row_ids = webhooks.iter().map(|webhook| webhook.row_id).collect();
    (tenant.as_ref().map(|tenant| (tenant.row_id, tenant.contract.clone())), row_ids)
}

/// Carries out the first plans, for as long as the transaction has time, and gives the others. New
/// tenants share a transaction. One that exists has one to itself, since it may be publishing and
/// must not be locked while another's lock is waited for.
fn import_for_a_while(
    tx: &mut Tx,
    mut plans: VecDeque<Plan>,
    author: &Author,
) -> Result<VecDeque<Plan>> {
    let together = plans.iter().take_while(|plan| plan.details.is_some()).count().max(1);
    let ids: Vec<_> = plans.iter().take(together).map(|plan| plan.tenant.id.as_str()).collect();
    let (others, locked) = (plans.len() - ids.len(), tx.lock_tenants_by_id(&ids)?);
    let mut existing = with_webhooks(tx, locked)?;
    loop {
        let (mut batch, mut rows) = (Vec::new(), 0);
        while rows < ROWS_AT_ONCE
            && plans.len() > others
            && let Some(plan) = plans.pop_front()
        {
            rows += 1 + plan.webhooks.len();
            batch.push(plan);
        }
        carry_out(tx, batch, &mut existing, author)?;
        if plans.len() == others || !tx.has_time_left() {
            return Ok(plans);
        }
    }
}

/// Takes the same few statements for any number of tenants.
fn carry_out(
    tx: &mut Tx,
    plans: Vec<Plan>,
    existing: &mut HashMap<String, Existing>,
    author: &Author,
) -> Result<()> {
    tx.reserve_serials(plans.iter().map(|plan| 1 + plan.webhooks.len()).sum())?;
    let (mut tenants, mut webhooks, mut entries) = (Vec::new(), Vec::new(), Vec::new());
    for plan in plans {
        if outline(&existing.remove(&plan.tenant.id).unwrap_or_default()) != plan.based_on {
            return Err(Problem::TenantChanged.into());
        }
        let (mut row_id, author) =
            (plan.tenant.row_id, author.clone().about(Some(&plan.tenant.id)));
        if let Some(details) = plan.details {
            row_id = TenantId(tx.next_serial()?);
            tenants.push(details.applied_to(Tenant { row_id, ..plan.tenant }));
            entries.push(author.entry("tenant.create", None));
        }
        for (side, webhook) in plan.webhooks {
            let webhook = webhook.build(tx, row_id.realm(side), author.now)?;
            entries.push(author.clone().within(side).entry("webhook.create", Some(&webhook.id)));
            webhooks.push(webhook);
        }
    }
    tx.save_tenants(&tenants)?;
    tx.save_webhooks(&webhooks)?;
    record_all(tx, entries)
}

impl Service {
    pub async fn import(self: &Arc<Self>, admin: &Admin, import: Import) -> Result<ImportReport> {
        if import.tenants.len() > MOST_TENANTS {
            return Err(Problem::TooManyTenants { most: MOST_TENANTS }.into());
        }
        let author = self.by_admin(admin);
        if let Some(report) = self.recall(&author).await? {
            return Ok(report);
        }
        if import.dry_run == Some(true) {
            return Ok(self.plan_all(admin, import).await?.1);
        }
        let (service, admin, own) = (self.clone(), admin.clone(), author.clone());
        // If it is cut short, asking again adds the rest.
        let work = async move {
            let (mut plans, mut report) = service.plan_all(&admin, import).await?;
            while !plans.is_empty() {
                let author = own.clone();
                let step = service.write(move |tx| {
                    let rest = import_for_a_while(tx, plans, &author)?;
                    let report =
                        if rest.is_empty() { author.save_answer(tx, report)? } else { report };
                    Ok((rest, report))
                });
                (plans, report) = step.await?;
            }
            Ok(report)
        };
        self.once_outside(&author, PATIENCE, work).await
    }

    async fn plan_all(
        &self,
        admin: &Admin,
        import: Import,
    ) -> Result<(VecDeque<Plan>, ImportReport)> {
        let mut ids = HashSet::new();
        let parsed = import.tenants.iter().map(|json| {
            let tenant: ImportedTenant = parse_json(json.get().as_bytes())?;
            check_id(&tenant.id)?;
            let is_first = ids.insert(tenant.id.clone());
            is_first.then_some(tenant).ok_or_else(|| Problem::GivenTwice.at("id"))
        });
        let parsed: Vec<Result<_>> = parsed.collect();
        let found = self.read(move |tx| {
            let ids: Vec<_> = parsed.iter().flatten().map(|tenant| tenant.id.as_str()).collect();
            let tenants = tx.tenants_by_id(&ids)?;
            let mut existing = with_webhooks(tx, tenants)?;
            let mut find =
                |it: ImportedTenant| Ok((existing.remove(&it.id).unwrap_or_default(), it));
            Ok(parsed.into_iter().map(|tenant| find(tenant?)).collect::<Vec<Result<_>>>())
        });
        // Together, since each waits for DNS.
        let planning = found.await?.into_iter().map(|found| self.plan(admin, found));
        let (mut plans, mut data) = (VecDeque::new(), Vec::new());
        for planned in join_all(planning).await {
            data.push(match planned {
                Ok((plan, report)) => {
                    if plan.details.is_some() || !plan.webhooks.is_empty() {
                        plans.push_back(plan);
                    }
                    ImportOutcome::Imported(report)
                }
                Err(error) if error.retry_after().is_some() => return Err(error),
                Err(error) => {
                    ImportOutcome::Refused { error: error.to_string(), code: error.code().into() }
                }
            });
        }
        Ok((plans, ImportReport { data }))
    }

    async fn plan(
        &self,
        admin: &Admin,
        found: Result<(Existing, ImportedTenant)>,
    ) -> Result<(Plan, Imported)> {
        let (existing, ImportedTenant { id, name, contract, notify_email, locale, webhooks }) =
            found?;
        let details = TenantChange { name, contract, notify_email: notify_email.map(Some), locale };
        self.check_tenant(&details)?;
        let (based_on, (found, present)) = (outline(&existing), existing);
        let mut report = Imported {
            tenant: id.clone(),
            tenant_created: found.is_none(),
            webhooks_created: 0,
            webhooks_kept: 0,
            differences: Vec::new(),
        };
        let tenant = found.unwrap_or_else(|| {
            let contract = details.contract.as_ref().unwrap_or(&self.settings.default_contract);
            // It gets its key when it is stored.
            blank_tenant(TenantId::PLATFORM, id, contract.clone(), self.now())
        });
        if details.contract.as_ref().is_some_and(|contract| *contract != tenant.contract) {
            return Err(Problem::TenantHasOtherContract { contract: tenant.contract }.into());
        }
        let account = self.account_of(admin.0.clone(), tenant.clone(), Environment::Live)?;
        let webhooks = webhooks.unwrap_or_default();
        let webhooks = self.plan_webhooks(&account, webhooks, present, &mut report).await?;
        let details = report.tenant_created.then_some(details);
        Ok((Plan { based_on, tenant, details, webhooks }, report))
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
            let located = |error: Error| error.in_item("webhooks", index);
            let (side, url) = (webhook.environment, self.parse_url(&webhook.url).map_err(located)?);
            let is_same = |it: &Webhook| it.realm.environment() == side && it.url == url.as_str();
            if let Some(place) = present.iter().position(is_same) {
                let fields = webhook.differences_from(&present.remove(place));
                report.differences.extend(fields.map(|it| format!("webhooks[{index}].{it}")));
                report.webhooks_kept += 1;
                continue;
            }
            if sides.iter().filter(|other| **other == side).count() >= most as usize {
                return Err(located(Problem::TooManyWebhooks { most }.into()));
            }
            sides.push(side);
            missing
                .push((side, self.check_webhook(account, webhook.into()).await.map_err(located)?));
            report.webhooks_created += 1;
        }
        Ok(missing)
    }
}
