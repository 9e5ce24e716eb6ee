//! A contract is everything that a platform has promised about its webhooks, read from a TOML file.

mod body;
mod build;
mod catalogue;
mod data;
mod examples;
mod file;
mod library;
mod location;
mod outline;
mod policy;
mod reserved;
mod schema;
mod value;

use std::{borrow::Cow, sync::Arc};

pub use body::{BodyFormat, Message};
pub use catalogue::{EventType, Scenario, ScenarioEvent, TEST_EVENT_TYPE};
pub use data::{AddedValue, InvalidEvent};
use lacre_signature::Facts;
pub use lacre_signature::{self as signature, Scheme, SecretError};
pub use library::{ContractError, Contracts};
pub use location::Location;
pub use policy::{
    DeliveryPolicy, DisablePolicy, RotationMode, RotationPolicy, SignatureOrder, StatusSet,
    WebhookPolicy,
};
pub use reserved::{MAX_HEADER_NAME_BYTES, MAX_HEADER_VALUE_BYTES, reserved_header};

use crate::Timestamp;

#[derive(Debug)]
pub struct Contract {
    pub name: String,
    pub description: String,
    /// The path that it was loaded under. `None` for a built-in contract.
    pub file: Option<String>,
    /// The text of that file.
    pub text: String,
    pub extends: Option<String>,
    pub body: Arc<BodyFormat>,
    /// The headers, the signature and the form of a secret.
    pub scheme: Scheme,
    pub delivery: DeliveryPolicy,
    pub rotation: RotationPolicy,
    pub disabling: DisablePolicy,
    pub webhooks: WebhookPolicy,
    /// The members that are added to every event's `data`.
    pub added: Vec<(String, AddedValue)>,
    pub scenarios: Vec<Scenario>,
    event_types: Vec<EventType>,
    test_data: String,
}

/// One HTTP request of a delivery.
#[derive(Clone, Copy, Debug)]
pub struct Attempt<'a> {
    pub url: &'a str,
    /// From 1.
    pub number: u32,
    pub time: Timestamp,
}

impl Contract {
    /// All the contract's headers, in their order and letter case. `secrets` is newest first.
    pub fn headers(
        &self,
        message: &Message,
        attempt: &Attempt,
        body: &[u8],
        secrets: &[&str],
    ) -> Result<Vec<(Cow<'_, str>, String)>, SecretError> {
        let facts = Facts {
            url: attempt.url,
            attempt: attempt.number,
            attempt_time: attempt.time.into(),
            ..message.facts()
        };
        let mut secrets = Cow::Borrowed(secrets);
        if self.rotation.order == SignatureOrder::OldestFirst && secrets.len() > 1 {
            secrets.to_mut().reverse();
        }
        self.scheme.sign(&facts, body, &secrets)
    }

    /// Whether the contract sends a header of that name, in any letter case.
    pub fn sets_header(&self, name: &str) -> bool {
        self.scheme.parts().headers.iter().any(|header| header.is_named(name))
    }

    pub fn new_secret(&self, random: [u8; 32]) -> String {
        self.scheme.parts().secret.spell(&random)
    }

    /// Accepts any secret that can sign under this contract, whatever its prefix or length.
    pub fn check_secret(&self, secret: &str) -> Result<(), SecretError> {
        self.scheme.check_secret(secret)
    }

    /// What receivers verify with, under an Ed25519 contract.
    pub fn public_key(&self, secret: &str) -> Option<String> {
        self.scheme.public_key(secret)
    }
}
