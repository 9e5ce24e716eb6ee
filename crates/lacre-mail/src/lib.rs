//! Lacre's notice emails: their wording, and their way to an SMTP server.

mod error;
mod mailer;
mod notice;
mod relay;

pub use error::MailError;
pub use mailer::{Mailer, check_address};
pub use notice::NoticeEmail;
