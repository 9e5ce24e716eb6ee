//! What a receiver does with one request.

use std::time::Duration;

/// Start from a status or raw bytes, then add to it:
/// `Answer::status(429).header("Retry-After", "120")`, `Answer::ok().held()`.
/// A bare `u16` converts to the answer with that status.
#[derive(Clone, Debug)]
pub struct Answer {
    /// `None` for raw bytes, which are in `body`.
    status: Option<u16>,
    headers: String,
    body: Vec<u8>,
    pub(super) held: bool,
    pub(super) early: bool,
    pub(super) then: Then,
}

#[derive(Clone, Debug)]
pub(super) enum Then {
    KeepAlive,
    Close,
    Hang,
    Repeat { bytes: Vec<u8>, pause: Duration },
}

impl Answer {
    pub fn ok() -> Self {
        Self::status(200)
    }

    /// A well-formed response, with a `Content-Length`.
    pub fn status(status: u16) -> Self {
        Self { status: Some(status), ..Self::raw("") }
    }

    /// Exactly these bytes.
    pub fn raw(bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            status: None,
            headers: String::new(),
            body: bytes.into(),
            held: false,
            early: false,
            then: Then::KeepAlive,
        }
    }

    /// Never answers. The request counts as held until the client gives up; releasing it closes
    /// its connection.
    pub fn hang() -> Self {
        Self::close().held()
    }

    /// Closes the connection without a word.
    pub fn close() -> Self {
        Self::raw("").then_close()
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Answers only on [`Receiver::release`](super::Receiver::release).
    pub fn held(self) -> Self {
        Self { held: true, ..self }
    }

    /// Answers as soon as the request's head is in. The body is read, and the request recorded,
    /// only if no `then_` method says otherwise.
    pub fn before_reading_body(self) -> Self {
        Self { early: true, ..self }
    }

    pub fn then_close(self) -> Self {
        Self { then: Then::Close, ..self }
    }

    /// Afterwards keeps the connection open, and neither reads nor writes.
    pub fn then_hang(self) -> Self {
        Self { then: Then::Hang, ..self }
    }

    /// Afterwards writes `bytes` again and again, until the client goes.
    pub fn then_repeat(self, bytes: impl Into<Vec<u8>>, pause: Duration) -> Self {
        Self { then: Then::Repeat { bytes: bytes.into(), pause }, ..self }
    }

    pub(super) fn bytes(&self) -> Vec<u8> {
        let head = self.status.map(|status| {
            let length = self.body.len();
            format!(
                "HTTP/1.1 {status} Scripted\r\n{}Content-Length: {length}\r\n\r\n",
                self.headers
            )
        });
        [head.unwrap_or_default().as_bytes(), &self.body].concat()
    }
}

impl From<u16> for Answer {
    fn from(status: u16) -> Self {
        Self::status(status)
    }
}
