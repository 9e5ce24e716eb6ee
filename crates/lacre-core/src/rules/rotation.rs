use std::{fmt, iter};

use serde::{Deserialize, Serialize};

use crate::{
    Timestamp,
    contract::{RotationMode, RotationPolicy},
};

/// One of a webhook's signing secrets.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret {
    pub generation: u32,
    pub value: String,
    /// `None` for the current secret.
    pub expires_at: Option<Timestamp>,
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret")
            .field("generation", &self.generation)
            .field("expires_at", &self.expires_at)
            .finish_non_exhaustive()
    }
}

impl Secret {
    fn is_valid(&self, now: Timestamp) -> bool {
        self.expires_at.is_none_or(|end| now < end)
    }
}

/// A webhook's current secret, and the earlier ones that may still sign.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keyring {
    current: Secret,
    /// Newest first.
    previous: Vec<Secret>,
    rotated_at: Option<Timestamp>,
}

impl Keyring {
    /// How many earlier secrets are kept. It bounds the length of the signature header.
    pub const MOST_PREVIOUS: usize = 9;

    pub fn new(value: String) -> Self {
        let current = Secret { generation: 0, value, expires_at: None };
        Self { current, previous: Vec::new(), rotated_at: None }
    }

    pub fn current(&self) -> &Secret {
        &self.current
    }

    pub fn rotated_at(&self) -> Option<Timestamp> {
        self.rotated_at
    }

    /// The earlier secrets whose window is still open, newest first.
    pub fn previous(&self, now: Timestamp) -> impl Iterator<Item = &Secret> {
        self.previous.iter().filter(move |secret| secret.is_valid(now))
    }

    /// Makes `value` the current secret. The one that it replaces gets a window of its own.
    pub fn rotate(
        &mut self,
        value: String,
        policy: &RotationPolicy,
        revoke_previous: bool,
        now: Timestamp,
    ) {
        let generation = self.current.generation.wrapping_add(1);
        let old =
            std::mem::replace(&mut self.current, Secret { generation, value, expires_at: None });
        self.previous.insert(0, Secret { expires_at: Some(now + policy.grace), ..old });
        self.previous.retain(|secret| !revoke_previous && secret.is_valid(now));
        if self.previous.len() > Self::MOST_PREVIOUS {
            // After a burst of rotations the oldest secret is the one that the receiver still has.
            self.previous.remove(Self::MOST_PREVIOUS - 1);
        }
        self.rotated_at = Some(now);
    }
}

/// The secrets that sign an attempt, newest first. `pinned_generation` is the generation that was
/// current when the delivery's schedule began.
pub fn signing_secrets<'k>(
    policy: &RotationPolicy,
    keyring: &'k Keyring,
    pinned_generation: u32,
    now: Timestamp,
) -> Vec<&'k str> {
    let mut valid = iter::once(&keyring.current).chain(keyring.previous(now));
    match policy.mode {
        RotationMode::Overlap => valid.map(|secret| secret.value.as_str()).collect(),
        RotationMode::Pin => {
            let pinned = valid.find(|secret| secret.generation == pinned_generation);
            vec![&pinned.unwrap_or(&keyring.current).value]
        }
    }
}
