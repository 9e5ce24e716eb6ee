use std::fmt::Display;

/// Why an email was not sent. Its text never holds the SMTP password.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct MailError {
    cause: String,
    permanent: bool,
}

impl MailError {
    /// True when this message will never be accepted. False when the server is down or the settings
    /// are wrong, so that the same message can go out once that is mended.
    pub fn is_permanent(&self) -> bool {
        self.permanent
    }

    pub(crate) fn permanent(cause: impl Display) -> Self {
        Self { cause: cause.to_string(), permanent: true }
    }

    pub(crate) fn mendable(cause: impl Display) -> Self {
        Self { cause: cause.to_string(), permanent: false }
    }
}
