//! The platform's name, logo and colour, and who may frame the portal.

use askama::Template;
use lacre_service::BrandingChange;

use super::Visit;
use crate::{fields::Fields, frame::Frame, problem::Answer};

#[derive(Template)]
#[template(path = "console/branding.html")]
struct Form<'a> {
    page: &'a Frame,
    form: &'a Fields,
}

pub async fn show(Visit { page, .. }: Visit) -> Answer {
    let form = Fields::default()
        .with("name", &page.brand.name)
        .with_each("color", &page.brand.color)
        .with("frameOrigins", page.brand.frame_origins.join("\n"));
    page.show(Form { page: &page, form: &form })
}

pub async fn save(mut visit: Visit) -> Answer {
    let form = &visit.fields;
    let removal = form.has("removeLogo", true).then_some(None);
    let change = BrandingChange {
        name: Some(form.get("name").into()),
        logo: form.optional("logo").map(Some).or(removal),
        color: Some(form.optional("color")),
        frame_origins: Some(form.words("frameOrigins")),
    };
    let Err(error) = visit.service.update_branding(&visit.admin()?, change).await else {
        return visit.page.done("/branding", "saved");
    };
    visit.page.report(&error);
    visit.page.show(Form { page: &visit.page, form })
}
