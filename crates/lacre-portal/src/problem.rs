//! Errors as a page shows them.

use askama::Template;
use axum::{
    Extension,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use lacre_core::Locale;
use lacre_service::{Error, ErrorKind};

use crate::{frame::Frame, text::Phrase};

pub type Answer<T = Response> = Result<T, Failure>;

/// An error on its way out to the gate, which has the frame to show it in.
#[derive(Clone)]
pub struct Failure(pub Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<askama::Error> for Failure {
    fn from(error: askama::Error) -> Self {
        Self(Error::new(ErrorKind::Unavailable, "cannot_render", error.to_string()))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (status_of(&self.0), Extension(self)).into_response()
    }
}

fn status_of(error: &Error) -> StatusCode {
    StatusCode::from_u16(error.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

#[derive(Clone)]
pub struct Problem {
    pub status: StatusCode,
    /// In the reader's language.
    pub lead: String,
    /// The service's own sentence, in English, where it says more than the lead.
    pub detail: Option<String>,
    /// The form field at fault, by its name in the API.
    pub field: Option<String>,
}

impl Problem {
    pub fn new(locale: Locale, error: &Error) -> Self {
        let field = match error.code {
            "url_rejected" => Some("url"),
            "invalid_field" => error.message.split('`').nth(1),
            _ => None,
        };
        let known = match field {
            Some(field) => Phrase::new(locale, format!("invalid-{field}")).text(),
            None => Phrase::new(locale, format!("error-{}", error.code)).text(),
        };
        let names_a_limit = matches!(error.kind, ErrorKind::RateLimited(_) | ErrorKind::TooLarge);
        let says_more = known.is_none() || field.is_some() || names_a_limit;
        Self {
            status: status_of(error),
            detail: says_more.then(|| error.message.replace('`', "")),
            lead: known.unwrap_or_else(|| Phrase::new(locale, "error-other").to_string()),
            field: field.map(Into::into),
        }
    }
}

#[derive(Template)]
#[template(path = "problem.html")]
pub struct ProblemPage<'a> {
    pub page: &'a Frame,
}
