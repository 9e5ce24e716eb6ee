use std::{fmt, time::Duration};

use lacre_dispatch::Refusal;
use lacre_sender::UrlRejection;
use lacre_store::StoreError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// Stable, for programs.
    pub code: &'static str,
    /// A sentence that names the cause, for people.
    pub message: String,
    /// What went wrong inside, for the log: the operator's business, not the caller's.
    pub cause: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Malformed,
    Unauthenticated,
    Forbidden,
    NotFound,
    WrongMethod,
    TooSlow,
    Conflict,
    TooLarge,
    Invalid,
    RateLimited(Duration),
    Unavailable,
}

impl Error {
    pub fn new(kind: ErrorKind, code: &'static str, message: impl Into<String>) -> Self {
        Self { kind, code, message: message.into(), cause: None }
    }

    pub fn invalid(field: &str, problem: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, "invalid_field", format!("`{field}` is invalid: {problem}"))
    }

    /// For a fault that is in no one value, such as a field that is missing.
    pub fn invalid_body(problem: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, "invalid_field", format!("The body is invalid: {problem}"))
    }

    /// Also what another tenant's or environment's things get, so that nothing can be probed for.
    pub fn not_found(what: &str) -> Self {
        Self::new(ErrorKind::NotFound, "not_found", format!("There is no such {what}"))
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Forbidden, "forbidden", message)
    }

    pub fn conflict(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, code, message)
    }

    pub fn too_large(what: &str, limit: usize, unit: &str) -> Self {
        Self::new(
            ErrorKind::TooLarge,
            "too_large",
            format!("{what} is over the limit of {limit} {unit}"),
        )
    }

    pub fn overloaded() -> Self {
        let message = "More is arriving than Lacre can take; nothing was stored, so try again";
        Self::new(ErrorKind::Unavailable, "overloaded", message)
    }

    pub fn store_unavailable() -> Self {
        let message = "The store is unavailable; the request may have gone through, so repeat a \
                       publish with the same idempotency key";
        Self::new(ErrorKind::Unavailable, "store_unavailable", message)
    }

    /// Says which event of a batch the error is about.
    pub(crate) fn in_batch(self, index: usize) -> Self {
        Self { message: format!("events[{index}]: {}", self.message), ..self }
    }

    pub fn status(&self) -> u16 {
        match self.kind {
            ErrorKind::Malformed => 400,
            ErrorKind::Unauthenticated => 401,
            ErrorKind::Forbidden => 403,
            ErrorKind::NotFound => 404,
            ErrorKind::WrongMethod => 405,
            ErrorKind::TooSlow => 408,
            ErrorKind::Conflict => 409,
            ErrorKind::TooLarge => 413,
            ErrorKind::Invalid => 422,
            ErrorKind::RateLimited(_) => 429,
            ErrorKind::Unavailable => 503,
        }
    }

    /// In whole seconds, rounded up.
    pub fn retry_after(&self) -> Option<u64> {
        match self.kind {
            ErrorKind::RateLimited(wait) => Some(wait.as_secs() + 1),
            ErrorKind::Unavailable => Some(1),
            _ => None,
        }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        tracing::warn!(%error, "a request failed in the store");
        Self { cause: Some(error.to_string()), ..Self::store_unavailable() }
    }
}

impl From<UrlRejection> for Error {
    fn from(rejection: UrlRejection) -> Self {
        Self::new(ErrorKind::Malformed, "url_rejected", rejection.to_string())
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::KeyReused(_) => Self::conflict(
                "idempotency_conflict",
                "This `idempotencyKey` was already used for an event with other content",
            ),
            Refusal::Stale | Refusal::Overloaded => Self::overloaded(),
            Refusal::Unavailable => Self::store_unavailable(),
        }
    }
}
