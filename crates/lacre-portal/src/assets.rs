//! The stylesheet, the script and the platform's colour and logo. Their addresses change with
//! their content, so browsers may keep them.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::{Arc, LazyLock},
};

use axum::{
    Router,
    extract::{RawQuery, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use lacre_service::{Logo, Service};

use crate::palette::Color;

const STYLE: &str = include_str!("../assets/portal.css");
const SCRIPT: &str = include_str!("../assets/portal.js");
const SEAL: &str = include_str!("../assets/seal.svg");

pub static VERSION: LazyLock<u64> =
    LazyLock::new(|| BuildHasherDefault::<DefaultHasher>::new().hash_one([STYLE, SCRIPT, SEAL]));

pub fn routes(service: Arc<Service>) -> Router {
    Router::new()
        .route("/portal.css", get(async || file("text/css; charset=utf-8", STYLE)))
        .route("/portal.js", get(async || file("text/javascript; charset=utf-8", SCRIPT)))
        .route("/seal.svg", get(async || file("image/svg+xml", SEAL)))
        .route("/color.css", get(color))
        .route("/logo", get(logo))
        .with_state(service)
}

fn file(media_type: &str, content: impl IntoResponse) -> Response {
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // An SVG logo that is opened by itself is a document, and must run nothing.
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'; sandbox"),
    ];
    (headers, content).into_response()
}

async fn color(RawQuery(query): RawQuery) -> Result<Response, StatusCode> {
    let color = query.as_deref().and_then(Color::from_hex).ok_or(StatusCode::NOT_FOUND)?;
    Ok(file("text/css; charset=utf-8", color.stylesheet()))
}

async fn logo(State(service): State<Arc<Service>>) -> Result<Response, StatusCode> {
    let brand = service.branding(&[]).await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    let logo = brand.logo.and_then(|logo| Logo::parse(&logo).ok()).ok_or(StatusCode::NOT_FOUND)?;
    Ok(file(&logo.media_type, logo.bytes))
}
