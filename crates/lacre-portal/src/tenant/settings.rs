//! The address for notices, and the language.

use askama::Template;
use lacre_service::AccountChange;

use super::Visit;
use crate::{fields::Fields, frame::Frame, problem::Answer};

#[derive(Template)]
#[template(path = "tenant/settings.html")]
struct Settings<'a> {
    page: &'a Frame,
    form: &'a Fields,
}

pub async fn show(visit: Visit) -> Answer {
    let tenant = &visit.who.tenant;
    let form = Fields::default()
        .with_each("notifyEmail", &tenant.notify_email)
        .with("locale", tenant.locale);
    visit.page.show(Settings { page: &visit.page, form: &form })
}

pub async fn save(mut visit: Visit) -> Answer {
    let form = &visit.fields;
    let change = AccountChange {
        notify_email: Some(form.optional("notifyEmail")),
        locale: form.parse("locale")?,
    };
    let Err(error) = visit.service.update_account(&visit.editor()?, change).await else {
        return visit.page.done("/settings", "saved");
    };
    visit.page.report(&error);
    visit.page.show(Settings { page: &visit.page, form })
}
