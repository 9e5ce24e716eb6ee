//! The operator's pages, below `/console`.

mod audit;
mod branding;
mod dead_letters;
mod failing;
mod keys;
mod notices;
mod overview;
mod search;
mod sign_in;
mod tenants;

use axum::{
    Router,
    routing::{get, post},
};
use lacre_service::{Caller, OPERATOR_TENANT};

pub use self::sign_in::sign_in_path;

type Visit = crate::visit::Visit<Caller>;

pub fn routes() -> Router {
    Router::new()
        .route("/", get(async |visit: Visit| visit.page.go_to("/overview")))
        .route("/overview", get(overview::show))
        .route("/overview/pause", post(overview::set_paused))
        .route("/overview/recover", post(overview::recover))
        .route("/tenants", get(tenants::list).post(tenants::create))
        .route("/tenants/{tenant}", get(tenants::show).post(tenants::update))
        .route("/tenants/{tenant}/portal", post(tenants::open_portal))
        .route("/tenants/{tenant}/pause", post(tenants::set_paused))
        .route("/tenants/{tenant}/end-logins", post(tenants::end_logins))
        .route("/tenants/{tenant}/delete", post(tenants::delete))
        .route("/tenants/{tenant}/keys", post(keys::create))
        .route("/tenants/{tenant}/keys/{id}/revoke", post(keys::revoke))
        .route("/keys", get(keys::list).post(keys::create))
        .route("/keys/{id}/revoke", post(keys::revoke))
        .route("/failing", get(failing::list))
        .route("/dead-letters", get(dead_letters::list))
        .route("/search", get(search::show))
        .route("/notices", get(notices::list))
        .route("/audit", get(audit::list))
        .route("/branding", get(branding::show).post(branding::save))
        .route("/sign-out", post(async |visit: Visit| visit.sign_out("/sign-in").await))
}

/// The pages that need no login.
pub fn entrance() -> Router {
    Router::new()
        .route("/sign-in", get(sign_in::show).post(sign_in::submit))
        .route("/language", get(sign_in::choose_language))
}

/// A tenant's id may hold characters that a path cannot.
fn tenant_path(id: &str) -> String {
    format!("/tenants/{}", lacre_core::name::page_segment(id))
}

/// Lacre's own tenant has no page and no portal.
fn is_built_in(tenant: &str) -> bool {
    tenant == OPERATOR_TENANT
}
