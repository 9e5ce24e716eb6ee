//! The shapes that all routes answer in.

use axum::{
    Json,
    http::{
        HeaderValue, StatusCode,
        header::{RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use lacre_service::{Error, ErrorKind};
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::Refused;

pub(super) type Reply<T> = Result<(StatusCode, Json<T>), ApiError>;

pub(super) fn ok<T>(result: lacre_service::Result<T>) -> Reply<T> {
    Ok((StatusCode::OK, Json(result?)))
}

pub(super) fn created<T>(result: lacre_service::Result<T>) -> Reply<T> {
    Ok((StatusCode::CREATED, Json(result?)))
}

pub(super) fn accepted<T>(result: lacre_service::Result<T>) -> Reply<T> {
    Ok((StatusCode::ACCEPTED, Json(result?)))
}

/// The answer of a route that has nothing else to say.
#[derive(Serialize, ToSchema)]
pub(super) struct Success {
    success: bool,
}

pub(super) fn success(result: lacre_service::Result<()>) -> lacre_service::Result<Success> {
    result.map(|()| Success { success: true })
}

#[derive(Serialize, ToSchema)]
#[schema(as = Error)]
pub(super) struct ErrorBody {
    /// A sentence that names the cause.
    error: String,
    /// Stable, for programs.
    code: &'static str,
}

pub(crate) struct ApiError(pub Error);

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.0.status()).expect("errors have valid statuses");
        let (retry_after, Error { kind, code, message, cause }) = (self.0.retry_after(), self.0);
        let mut response = (status, Json(ErrorBody { error: message, code })).into_response();
        response.extensions_mut().insert(Refused { code, cause });
        if let Some(seconds) = retry_after {
            response.headers_mut().insert(RETRY_AFTER, seconds.into());
        }
        if kind == ErrorKind::Unauthenticated {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
