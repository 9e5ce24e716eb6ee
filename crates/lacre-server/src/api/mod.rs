//! The HTTP API: a thin front over the service. The OpenAPI document is made from these handlers.

mod body;
mod deliveries;
mod document;
mod events;
mod extract;
mod jobs;
mod listeners;
mod operations;
mod portal;
mod query;
mod reply;
mod tenants;
mod webhooks;

use std::sync::{Arc, LazyLock};

use axum::{Router, extract::State, http::header::CONTENT_TYPE, routing::get};
use lacre_dispatch::Role;
use lacre_service::{Error, Problem, Service};
use utoipa_axum::router::OpenApiRouter;

pub(crate) use self::{extract::bearer_key, reply::ApiError};

type Routes = OpenApiRouter<Arc<Service>>;
type Lacre = State<Arc<Service>>;

fn routes() -> Routes {
    operations::probes()
        .merge(operations::routes())
        .merge(tenants::routes())
        .merge(events::routes())
        .merge(webhooks::routes())
        .merge(deliveries::routes())
        .merge(jobs::routes())
        .merge(listeners::routes())
        .merge(portal::routes())
}

pub fn openapi() -> serde_json::Value {
    document::complete(routes().into_openapi())
}

pub(crate) fn router(service: Arc<Service>, role: Role) -> Router {
    let (api, pages, missing) = match role {
        Role::Worker => (
            Router::from(operations::probes()),
            Router::new(),
            "route on a worker node, which serves only /healthz, /readyz and /metrics",
        ),
        Role::All | Role::Api => {
            static DOCUMENT: LazyLock<String> = LazyLock::new(|| openapi().to_string());
            let document = get(async || ([(CONTENT_TYPE, "application/json")], DOCUMENT.as_str()));
            (
                Router::from(routes()).route("/openapi.json", document),
                lacre_portal::router(service.clone()),
                "route; /openapi.json lists them",
            )
        }
    };
    api.with_state(service)
        .method_not_allowed_fallback(async || ApiError(Problem::WrongMethod.into()))
        .merge(pages)
        .fallback(async move || ApiError(Error::not_found(missing)))
}
