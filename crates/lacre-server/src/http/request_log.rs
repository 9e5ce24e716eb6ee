//! Request ids, and one log line for each request. Queries, bodies and paths can be secret or
//! personal, so the line has only the path's short lower-case words. A tenant's id may be one.

use std::time::Instant;

use axum::{
    http::{HeaderName, HeaderValue, Method, Request, Uri},
    response::Response,
};

use super::unsent::is_publish;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// Put in a response's extensions, for the log.
#[derive(Clone)]
pub(crate) struct Refused {
    pub code: &'static str,
    pub cause: Option<String>,
}

pub(super) struct RequestLog {
    pub started: Instant,
    id: HeaderValue,
    method: Method,
    uri: Uri,
}

impl RequestLog {
    /// Keeps the caller's own id, so that its logs and Lacre's can be joined.
    pub fn begin<B>(request: &Request<B>) -> Self {
        let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
        let given = request
            .headers()
            .get(REQUEST_ID)
            .filter(|id| id.len() <= 64 && id.as_bytes().iter().all(plain));
        Self {
            started: Instant::now(),
            id: given.cloned().unwrap_or_else(|| rand::random::<u64>().into()),
            method: request.method().clone(),
            uri: request.uri().clone(),
        }
    }

    /// Gives the time at which the request ended.
    pub fn end(self, response: &mut Response) -> Instant {
        let (ended, status, path) = (Instant::now(), response.status(), self.uri.path());
        let refused = response.extensions().get::<Refused>();
        macro_rules! log {
            ($level:ident) => {
                tracing::$level!(
                    request_id = self.id.to_str().unwrap_or_default(),
                    method = %self.method,
                    route = without_ids(path),
                    status = status.as_u16(),
                    code = refused.map(|refused| refused.code),
                    cause = refused.and_then(|refused| refused.cause.as_deref()),
                    ms = (ended - self.started).as_millis() as u64,
                    "request"
                )
            };
        }
        // Reads, publishes and refusals of a flood come by the thousand each second.
        let routine = match status.as_u16() {
            429 => true,
            400.. => false,
            _ => self.method == Method::GET || is_publish(&self.method, &self.uri),
        };
        if routine {
            log!(debug)
        } else {
            log!(info)
        }
        response.headers_mut().insert(REQUEST_ID, self.id);
        ended
    }
}

/// The path with `*` for each segment that is not a short lower-case word.
fn without_ids(path: &str) -> String {
    let is_word = |segment: &str| {
        segment.len() <= 16 && segment.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-')
    };
    let segments = path.split('/').take(8);
    let segments =
        segments.map(|segment| if segment == "v1" || is_word(segment) { segment } else { "*" });
    segments.collect::<Vec<_>>().join("/")
}
