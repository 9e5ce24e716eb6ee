use std::sync::Arc;

use axum::{
    body::Bytes,
    extract::{FromRef, FromRequest, Request, rejection::BytesRejection},
    response::{IntoResponse, Response},
};
use http::HeaderMap;

use crate::{Verified, Verifier, VerifyError};

/// An axum extractor for a request whose signature is valid. Any other never reaches the handler.
///
/// It takes an `Arc<Verifier>` from the router's state, and honours axum's `DefaultBodyLimit`.
///
/// ```
/// use std::sync::Arc;
///
/// use axum::{Router, routing::post};
/// use lacre_signature::{Scheme, VerifiedWebhook, Verifier};
///
/// async fn receive(webhook: VerifiedWebhook) {
///     println!("{} bytes that can be trusted", webhook.body.len());
/// }
///
/// let verifier = Verifier::new(Scheme::firmalo(), ["whsec_example"])?;
/// let app: Router = Router::new().route("/webhooks", post(receive)).with_state(Arc::new(verifier));
/// # Ok::<(), lacre_signature::SecretError>(())
/// ```
#[derive(Clone, Debug)]
pub struct VerifiedWebhook {
    /// Only those that the scheme signs can be trusted.
    pub headers: HeaderMap,
    pub body: Bytes,
    pub verified: Verified,
}

/// Why [`VerifiedWebhook`] refused a request. As a response, it names the cause.
#[derive(Debug, thiserror::Error)]
pub enum WebhookRejection {
    #[error(transparent)]
    Body(#[from] BytesRejection),
    #[error(transparent)]
    Signature(#[from] VerifyError),
}

impl IntoResponse for WebhookRejection {
    fn into_response(self) -> Response {
        match self {
            Self::Body(rejection) => rejection.into_response(),
            Self::Signature(error) => (error.status(), error.to_string()).into_response(),
        }
    }
}

impl<S: Send + Sync> FromRequest<S> for VerifiedWebhook
where
    Arc<Verifier>: FromRef<S>,
{
    type Rejection = WebhookRejection;

    async fn from_request(request: Request, state: &S) -> Result<Self, WebhookRejection> {
        let headers = request.headers().clone();
        let body = Bytes::from_request(request, state).await?;
        let verified = Arc::<Verifier>::from_ref(state).verify(&headers, &body)?;
        Ok(Self { headers, body, verified })
    }
}
