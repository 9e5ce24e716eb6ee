//! The list of tenants, and one tenant's page.

use askama::Template;
use axum::response::{IntoResponse, Redirect};
use lacre_core::Environment;
use lacre_service::{KeyView, NewTenant, Page, PauseTarget, Problem, TenantChange, TenantView};

use super::{Visit, tenant_path};
use crate::{draft::Draft, fields::Fields, frame::Frame, problem::Answer};

#[derive(Template)]
#[template(path = "console/tenants.html")]
struct List<'a> {
    page: &'a Frame,
    form: &'a Fields,
    query: &'a Fields,
    contracts: Vec<&'a str>,
    list: Page<TenantView>,
}

#[derive(Template)]
#[template(path = "console/tenant.html")]
struct Detail<'a> {
    page: &'a Frame,
    form: &'a Fields,
    query: &'a Fields,
    contracts: Vec<&'a str>,
    here: String,
    tenant: &'a TenantView,
    list: Page<KeyView>,
}

fn contracts(visit: &Visit) -> Vec<&str> {
    visit.service.contracts().iter().map(|contract| contract.name.as_str()).collect()
}

fn id_of(visit: &Visit) -> String {
    visit.path.get("tenant").into()
}

pub async fn list(visit: Visit) -> Answer {
    if visit.fields.contains("q") {
        return super::search::show(visit).await;
    }
    let (Visit { service, page, fields, .. }, reader) = (&visit, visit.reader()?);
    let list = service.tenants(&reader, fields.page()).await?;
    page.show(List { page, form: &page.typed, query: fields, contracts: contracts(&visit), list })
}

pub async fn create(visit: Visit) -> Answer {
    let form = &visit.fields;
    let new = NewTenant {
        id: form.get("id").into(),
        name: form.optional("name"),
        contract: form.optional("contract"),
        notify_email: form.optional("notifyEmail"),
        locale: form.parse("locale")?,
    };
    let tenant = visit.service.create_tenant(&visit.admin()?, new).await?;
    visit.page.done(&tenant_path(&tenant.id), "tenant-created")
}

fn fields_of(tenant: &TenantView) -> Fields {
    Fields::default()
        .with_line("name", &tenant.name)
        .with("contract", &tenant.contract)
        .with_optional("notifyEmail", tenant.notify_email.as_ref())
        .with("locale", tenant.locale)
}

pub async fn show(mut visit: Visit) -> Answer {
    let reader = visit.reader()?;
    let (tenant, list) = tokio::try_join!(
        visit.service.tenant(&reader, id_of(&visit)),
        visit.service.keys(&reader, Some(id_of(&visit)), visit.fields.page()),
    )?;
    let form = &Draft::new(&visit.page.typed).fill(&fields_of(&tenant), &mut visit.page);
    let (page, query, mut contracts) = (&visit.page, &visit.fields, contracts(&visit));
    // Another node may have it, and a browser would choose the first in its place.
    if !contracts.contains(&tenant.contract.as_str()) {
        contracts.push(&tenant.contract);
    }
    let here = page.base.clone() + &tenant_path(&tenant.id);
    page.show(Detail { page, form, query, contracts, here, tenant: &tenant, list })
}

pub async fn update(visit: Visit) -> Answer {
    let draft = Draft::new(&visit.fields);
    let change = TenantChange {
        name: draft.changed("name", Fields::text),
        contract: draft.changed("contract", Fields::text),
        notify_email: draft.changed("notifyEmail", Fields::optional),
        locale: draft.changed("locale", Fields::require).transpose()?,
    };
    let edit = draft.save(change, fields_of);
    let tenant = visit.service.update_tenant(&visit.admin()?, id_of(&visit), edit).await?;
    visit.page.done(&tenant_path(&tenant.id), "saved")
}

pub async fn open_portal(visit: Visit) -> Answer {
    let address = (id_of(&visit), visit.fields.require("environment")?);
    let login = visit.token.as_ref().ok_or(Problem::SignedOut)?;
    let link = visit.service.open_portal(&visit.who, login, address).await?;
    let then = Fields::default().with_each("then", visit.fields.local_path("then")).encode();
    let link = if then.is_empty() { link } else { format!("{link}&{then}") };
    Ok(Redirect::to(&format!("{}{link}", visit.page.root)).into_response())
}

pub async fn set_paused(visit: Visit) -> Answer {
    let (paused, here) = (visit.fields.require("paused")?, tenant_path(&id_of(&visit)));
    let target = PauseTarget { tenant: Some(id_of(&visit)) };
    visit.service.set_paused(&visit.admin()?, target, paused).await?;
    if paused { visit.page.go_to(&here) } else { visit.page.done(&here, "resumed") }
}

pub async fn end_logins(visit: Visit) -> Answer {
    visit.service.revoke_portal_logins(&visit.admin()?, id_of(&visit)).await?;
    visit.page.done(&tenant_path(&id_of(&visit)), "logins-ended")
}

pub async fn delete(visit: Visit) -> Answer {
    let (admin, id) = (visit.admin()?, id_of(&visit));
    if visit.fields.get("confirmation") != id {
        return Err(Problem::NotConfirmed.at("confirmation").into());
    }
    visit.service.delete_tenant(&admin, id).await?;
    visit.page.done("/tenants", "tenant-deleted")
}
