//! A contract is everything that a platform has promised about its webhooks, read from a TOML file.

mod body;
mod build;
mod catalogue;
mod data;
mod dialect;
mod examples;
mod file;
mod headers;
mod library;
mod location;
mod outline;
mod policy;
mod reserved;
mod schema;
mod value;

use std::sync::Arc;

pub use body::{BodyFormat, Message};
pub use catalogue::{EventType, Scenario, ScenarioEvent, TEST_EVENT_TYPE};
pub use data::{AddedValue, InvalidEvent};
pub use headers::Attempt;
pub use lacre_signature::{self as signature, Scheme, SecretError};
pub use library::{ContractError, Contracts};
pub use location::Location;
pub use policy::{
    DeliveryPolicy, DisablePolicy, NoticePolicy, RotationMode, RotationPolicy, SignatureOrder,
    StatusSet, WebhookPolicy,
};
pub use reserved::{MAX_HEADER_NAME_BYTES, MAX_HEADER_VALUE_BYTES, reserved_header};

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
    /// The headers, the signatures and the form of a secret.
    pub scheme: Scheme,
    /// Sent after the scheme's headers, unless a webhook has its own of that name.
    pub default_headers: Vec<(String, String)>,
    pub delivery: DeliveryPolicy,
    pub rotation: RotationPolicy,
    pub disabling: DisablePolicy,
    pub notices: NoticePolicy,
    pub webhooks: WebhookPolicy,
    /// The members that are added to every event's `data`.
    pub added: Vec<(String, AddedValue)>,
    pub scenarios: Vec<Scenario>,
    event_types: Vec<EventType>,
    test_data: String,
}

impl Contract {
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
