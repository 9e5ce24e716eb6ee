//! Platform keys, and the keys of the tenant that the route names.

use askama::Template;
use lacre_service::{CreatedKey, KeyView, NewPlatformKey, NewTenantKey, Page};

use super::{Visit, tenant_path};
use crate::{fields::Fields, frame::Frame, problem::Answer};

#[derive(Template)]
#[template(path = "console/keys.html")]
struct List<'a> {
    page: &'a Frame,
    form: &'a Fields,
    list: Page<KeyView>,
}

#[derive(Template)]
#[template(path = "console/new_key.html")]
struct Created<'a> {
    page: &'a Frame,
    created: CreatedKey,
    back: &'a str,
}

/// The page that lists the keys in question.
fn listing(visit: &Visit) -> String {
    visit.path.optional("tenant").map_or_else(|| "/keys".into(), |id| tenant_path(&id))
}

pub async fn list(visit: Visit) -> Answer {
    let Visit { service, page, fields: form, .. } = &visit;
    let list = service.keys(&visit.reader()?, None, form.page()).await?;
    page.show(List { page, form, list })
}

pub async fn create(mut visit: Visit) -> Answer {
    let (Visit { service, fields: form, .. }, admin) = (&visit, visit.admin()?);
    let created = match visit.path.optional("tenant") {
        Some(tenant) => {
            let (environment, name) = (form.require("environment")?, form.optional("keyName"));
            service.create_tenant_key(&admin, tenant, NewTenantKey { environment, name }).await?
        }
        None => {
            let (scope, name) = (form.require("scope")?, form.get("keyName").into());
            service.create_platform_key(&admin, NewPlatformKey { name, scope }).await?
        }
    };
    let back = listing(&visit);
    visit.page.stand_at(&back);
    visit.page.show(Created { page: &visit.page, created, back: &back })
}

pub async fn revoke(visit: Visit) -> Answer {
    visit.service.revoke_key(&visit.admin()?, visit.path.optional("tenant"), visit.id()).await?;
    visit.page.done(&listing(&visit), "key-revoked")
}
