//! A delivery's bytes.

use std::time::SystemTime;

use lacre_signature::{Facts, Field, Piece, Template};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use sha2::{Digest, Sha256};

use super::{ContractError, value::is_plain};
use crate::{Environment, IdFormat, Timestamp};

const LONGEST_ID_PREFIX: usize = 32;

/// One event as it goes to one webhook.
#[derive(Clone, Copy, Debug)]
pub struct Message<'a> {
    pub event_id: &'a str,
    pub delivery_id: &'a str,
    pub event_type: &'a str,
    /// A JSON object, which is sent as it is.
    pub data: &'a str,
    pub occurred_at: Timestamp,
    pub tenant: &'a str,
    pub environment: Environment,
}

impl<'a> Message<'a> {
    pub(super) fn facts(&self) -> Facts<'a> {
        Facts {
            event_id: self.event_id,
            delivery_id: self.delivery_id,
            event_type: self.event_type,
            tenant: self.tenant,
            live: self.environment == Environment::Live,
            ..Facts::at(SystemTime::from(self.occurred_at))
        }
    }

    /// Values that are not JSON on their own, and hold the punctuation that real ones can.
    pub(super) fn sample() -> Self {
        Self {
            event_id: "event_0-1",
            delivery_id: "delivery_0-1",
            event_type: "sample.event_type",
            data: r#"{"sample":1}"#,
            occurred_at: Timestamp::from_millis(1_794_421_800_000),
            tenant: "sample-tenant",
            environment: Environment::Test,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    template: String,
    event_id: IdFormat,
    delivery_id: IdFormat,
}

/// Everything that fixes a delivery's bytes and ids for its whole life.
#[derive(Debug)]
pub struct BodyFormat {
    pub event_id: IdFormat,
    pub delivery_id: IdFormat,
    template: Template,
    source: String,
    fingerprint: i64,
}

pub(super) fn check_id_format(format: &IdFormat) -> Result<(), String> {
    if is_plain(&format.prefix) && format.prefix.len() <= LONGEST_ID_PREFIX {
        return Ok(());
    }
    Err(format!("an id's prefix is at most {LONGEST_ID_PREFIX} letters, digits, `-` and `_`"))
}

pub(super) fn is_body_field(field: Field) -> bool {
    field.is_of_event() || field == Field::Data
}

impl BodyFormat {
    pub(super) fn new(
        template: Template,
        event_id: IdFormat,
        delivery_id: IdFormat,
    ) -> Result<Self, String> {
        let stored = Stored { template: template.to_string(), event_id, delivery_id };
        let source = serde_json::to_string(&stored).expect("plain data serialises");
        let digest = Sha256::digest(&source);
        let fingerprint = i64::from_be_bytes(*digest.first_chunk().expect("a digest has 32 bytes"));
        let Stored { event_id, delivery_id, .. } = stored;
        let format = Self { event_id, delivery_id, template, source, fingerprint };
        let sample = format.render(&Message::sample());
        match serde_json::from_slice::<IgnoredAny>(&sample) {
            Ok(_) => Ok(format),
            Err(error) => Err(format!(
                "the body is not JSON ({error}): text placeholders go inside quotes and {{data}} \
                 outside. With sample values it reads {}",
                String::from_utf8_lossy(&sample)
            )),
        }
    }

    /// Reads what [`source`](Self::source) gave.
    pub fn from_source(source: &str) -> Result<Self, ContractError> {
        let read = || -> Result<Self, Box<dyn std::error::Error>> {
            let stored: Stored = serde_json::from_str(source)?;
            Ok(Self::new(stored.template.parse()?, stored.event_id, stored.delivery_id)?)
        };
        read().map_err(|error| ContractError {
            file: "stored body format".into(),
            line: 1,
            problem: error.to_string(),
        })
    }

    /// A self-contained description, to store beside the deliveries that use it.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The first 64 bits of the SHA-256 of [`source`](Self::source).
    pub fn fingerprint(&self) -> i64 {
        self.fingerprint
    }

    pub fn template(&self) -> &Template {
        &self.template
    }

    pub fn render(&self, message: &Message) -> Vec<u8> {
        let facts = message.facts();
        let mut body = Vec::with_capacity(self.source.len() + message.data.len() + 128);
        for piece in self.template.pieces() {
            match piece {
                Piece::Text(text) => body.extend_from_slice(text.as_bytes()),
                Piece::Field(Field::Data) => body.extend_from_slice(message.data.as_bytes()),
                Piece::Field(field) => {
                    // The template has the quotes; only the escaping is wanted.
                    let opening_quote = body.len();
                    serde_json::to_writer(&mut body, &facts.text(*field))
                        .expect("a Vec takes any text");
                    body.pop();
                    body.remove(opening_quote);
                }
            }
        }
        body
    }
}
