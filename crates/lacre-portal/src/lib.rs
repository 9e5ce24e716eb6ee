//! Lacre's web portal for tenants and operators.

pub mod guide;

use std::sync::Arc;

use lacre_service::Service;

/// The pages, at their full paths.
pub fn router(_service: Arc<Service>) -> axum::Router {
    axum::Router::new()
}
