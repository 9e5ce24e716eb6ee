//! Whose the dead letters are.

use askama::Template;
use lacre_service::{DeadLetterOwner, MOST_COUNTED, Page};

use super::Visit;
use crate::{fields::Fields, frame::Frame, problem::Answer};

#[derive(Template)]
#[template(path = "console/dead_letters.html")]
struct Owners<'a> {
    page: &'a Frame,
    query: &'a Fields,
    list: Page<DeadLetterOwner>,
}

pub async fn list(visit: Visit) -> Answer {
    let Visit { service, page, fields: query, .. } = &visit;
    let list = service.dead_letter_owners(&visit.reader()?, query.page()).await?;
    page.show(Owners { page, query, list })
}
