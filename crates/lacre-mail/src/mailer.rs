use std::time::Duration;

use lettre::{
    Address, Message,
    message::{
        Mailbox,
        header::{ContentType, HeaderName, HeaderValue, MIME_VERSION_1_0},
    },
    transport::smtp::{
        self,
        client::AsyncSmtpConnection,
        commands::{Data, Mail, Rcpt},
        extension::{Extension, MailBodyParameter, MailParameter},
    },
};
use tokio::time::timeout;
use url::Host;

use crate::{MailError, NoticeEmail, relay::Relay};

/// For the whole exchange. lettre's own timeout covers only the TCP connection.
const SEND_TIMEOUT: Duration = Duration::from_secs(30);
const QUIT_TIMEOUT: Duration = Duration::from_secs(1);
const LONGEST_ADDRESS: usize = 254;

/// Sends notices through one SMTP server, on a new connection each.
#[derive(Clone)]
pub struct Mailer {
    relay: Relay,
    from: Mailbox,
}

impl Mailer {
    /// Checks the settings without contacting the server.
    ///
    /// `smtps://` is TLS from the start. `smtp://` uses STARTTLS when it is offered, always with
    /// `?tls=required` and never with `?tls=off`. The URL's user and password are sent only over TLS
    /// or to loopback. `from` is an address, or `Name <address>`.
    pub fn new(
        smtp_url: &str,
        from: &str,
        extra_roots_pem: Option<&[u8]>,
    ) -> Result<Self, MailError> {
        let mut from: Mailbox = from.trim().parse().map_err(|_| {
            MailError::mendable("the sender must be like a@example.com or Name <a@example.com>")
        })?;
        from.email = in_ascii(from.email);
        Ok(Self { relay: Relay::new(smtp_url, extra_roots_pem)?, from })
    }

    /// Returns once the server has taken the message, or fails within 30 seconds.
    pub async fn send(&self, to: &str, notice: &NoticeEmail) -> Result<(), MailError> {
        let to = in_ascii(parse_address(to)?);
        let message = self.compose(to.clone(), notice)?;
        self.deliver(to, &message.formatted(), SEND_TIMEOUT).await
    }

    async fn deliver(&self, to: Address, content: &[u8], limit: Duration) -> Result<(), MailError> {
        let exchange = async {
            let mut session = self.relay.open(self.from.email.domain()).await?;
            self.transfer(&mut session, to, content).await?;
            Ok(session)
        };
        let mut session = timeout(limit, exchange).await.map_err(|_| {
            MailError::mendable(format!("the SMTP server did not answer within {limit:?}"))
        })??;
        // The message is accepted: a failed goodbye must not get it sent twice.
        let _ = timeout(QUIT_TIMEOUT, session.abort()).await;
        Ok(())
    }

    fn compose(&self, to: Address, notice: &NoticeEmail) -> Result<Message, MailError> {
        let id = notice.id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        // RFC 3834: asks out-of-office responders not to answer.
        let automatic = HeaderName::new_from_ascii_str("Auto-Submitted");
        Message::builder()
            .from(self.from.clone())
            .to(to.into())
            .subject(notice.subject())
            .message_id(Some(format!("<{id}@{}>", self.from.email.domain())))
            .header(ContentType::TEXT_PLAIN)
            .raw_header(HeaderValue::new(automatic, "auto-generated".to_owned()))
            .header(MIME_VERSION_1_0)
            .body(notice.body())
            .map_err(|error| MailError::permanent(format!("cannot compose the email: {error}")))
    }

    /// Goes command by command, because only the step tells a refused recipient, which is final,
    /// from a refused sender, which the operator can mend.
    async fn transfer(
        &self,
        session: &mut AsyncSmtpConnection,
        to: Address,
        content: &[u8],
    ) -> Result<(), MailError> {
        let mut parameters = Vec::new();
        if !content.is_ascii() {
            if !session.server_info().supports_feature(Extension::SmtpUtfEight) {
                let cause = "the SMTP server takes no address that is not ASCII";
                return Err(match to.to_string().is_ascii() {
                    true => MailError::mendable(cause),
                    false => MailError::permanent(cause),
                });
            }
            let eight_bits = MailParameter::Body(MailBodyParameter::EightBitMime);
            parameters.extend([MailParameter::SmtpUtfEight, eight_bits]);
        }
        let failed = |what, error| format!("the SMTP server did not take the {what}: {error}");
        let sender = Mail::new(Some(self.from.email.clone()), parameters);
        session.command(sender).await.map_err(|e| MailError::mendable(failed("sender", e)))?;
        session.command(Rcpt::new(to.clone(), Vec::new())).await.map_err(|error| {
            match blames_the_recipient(&error, &to) {
                true => MailError::permanent(failed("recipient", error)),
                false => MailError::mendable(failed("recipient", error)),
            }
        })?;
        // Notices are all alike, so a server that refuses one's content is set up to refuse them all.
        session.command(Data).await.map_err(|e| MailError::mendable(failed("message", e)))?;
        session.message(content).await.map_err(|e| MailError::mendable(failed("message", e)))?;
        Ok(())
    }
}

/// Servers also answer RCPT with 5xx when they will not relay for us or dislike our sender, greeting
/// or lack of a login. They mark that with an enhanced status (RFC 3463) or with the word.
fn blames_the_recipient(error: &smtp::Error, to: &Address) -> bool {
    // The reply may repeat the address, and the address hold one of the words.
    let reply = error.to_string().to_lowercase().replace(&to.to_string().to_lowercase(), "");
    let unknown_mailbox = reply.contains("5.1.1 ");
    let about_us = ["5.7.", "5.1.7 ", "5.1.8 ", "relay", "sender", "helo", "auth"]
        .iter()
        .any(|mark| reply.contains(mark));
    error.status().is_some_and(|code| matches!(u16::from(code), 501 | 550 | 551 | 553 | 556))
        && (unknown_mailbox || !about_us)
}

/// Not every server has SMTPUTF8, and only the part before the `@` needs it (RFC 6531).
fn in_ascii(address: Address) -> Address {
    if address.domain().is_ascii() || !address.user().is_ascii() {
        return address;
    }
    let domain = Host::parse(address.domain()).ok();
    domain.and_then(|it| Address::new(address.user(), it.to_string()).ok()).unwrap_or(address)
}

/// Whether notices can be addressed to `text`: one bare address, with nothing around it.
pub fn check_address(text: &str) -> Result<(), MailError> {
    parse_address(text).map(drop)
}

fn parse_address(text: &str) -> Result<Address, MailError> {
    let plain = text.len() <= LONGEST_ADDRESS
        && !text.contains(|c: char| c.is_control() || c.is_whitespace() || "<>,\"".contains(c));
    text.parse()
        .ok()
        .filter(|_| plain)
        .ok_or_else(|| MailError::permanent("expected one email address, such as a@example.com"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_silent_server_is_given_up_on() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("smtp://{}", silent.local_addr().unwrap());
        let mailer = Mailer::new(&url, "a@acme.test", None).unwrap();
        let to = "b@tenant.test".parse().unwrap();
        let error = mailer.deliver(to, b"", Duration::from_millis(20)).await.unwrap_err();
        assert_eq!(error.to_string(), "the SMTP server did not answer within 20ms");
        assert!(!error.is_permanent());
    }
}
