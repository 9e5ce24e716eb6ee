//! What the search box finds, and the page of each hit in its tenant's portal.

use askama::Template;
use lacre_core::{HitField, HitKind, name::page_segment};
use lacre_service::{ErrorKind, Hit, Hits, SearchQuery};

use super::{Visit, tenant_path};
use crate::{fields::Fields, frame::Frame, problem::Answer};

#[derive(Template)]
#[template(path = "console/search.html")]
struct Results<'a> {
    page: &'a Frame,
    hits: Hits,
}

impl Results<'_> {
    /// Below the portal's base. None for what only the console shows.
    fn page_of(&self, hit: &Hit) -> Option<String> {
        let (id, query) =
            (page_segment(&hit.id), |name, value| Fields::default().with(name, value).encode());
        Some(match (hit.kind, hit.matched, &hit.subject) {
            (HitKind::Tenant | HitKind::Key, ..) => return None,
            (HitKind::Event, HitField::Subject, Some(subject)) => {
                format!("/events/timeline?{}", query("subject", subject))
            }
            (HitKind::Event, ..) => format!("/events/{id}"),
            (HitKind::Delivery, ..) => format!("/deliveries/{id}"),
            (HitKind::Job, ..) => format!("/jobs/{id}"),
            (HitKind::Webhook, ..) if hit.is_deleted => format!("/deliveries?webhookId={id}"),
            (HitKind::Webhook, ..) => format!("/webhooks/{id}"),
        })
    }
}

pub async fn show(mut visit: Visit) -> Answer {
    let query = SearchQuery { q: visit.fields.exact("q").into() };
    let hits = match visit.service.search(&visit.reader()?, query).await {
        Err(error) if error.kind() == ErrorKind::Invalid => {
            visit.page.report(&error);
            Hits::default()
        }
        hits => hits?,
    };
    if let [Hit { kind: HitKind::Tenant, matched: HitField::Id, id, .. }] = &hits.data[..] {
        return visit.page.go_to(&tenant_path(id));
    }
    visit.page.show(Results { page: &visit.page, hits })
}
