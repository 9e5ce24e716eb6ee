//! Typed row keys, so that one kind cannot stand in for another.

use lacre_core::{Environment, Key, Timestamp};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TenantKey(pub i64);

impl TenantKey {
    /// Stands for the platform where a tenant is expected: as the owner of keys, and of changes.
    pub const PLATFORM: Self = Self(-1);
    /// The built-in tenant that owns the operator's webhook.
    pub const OPERATOR: Self = Self(0);

    pub fn realm(self, environment: Environment) -> Realm {
        Realm(self.0 * 2 + i64::from(environment == Environment::Test))
    }

    pub(crate) fn realms(self) -> Vec<i64> {
        Environment::ALL.iter().map(|environment| self.realm(*environment).0).collect()
    }
}

/// One tenant's live or test side. Every webhook, event and delivery belongs to exactly one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Realm(pub(crate) i64);

impl Realm {
    pub fn tenant(self) -> TenantKey {
        TenantKey(self.0 / 2)
    }

    pub fn environment(self) -> Environment {
        if self.0 % 2 == 0 { Environment::Live } else { Environment::Test }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WebhookKey(pub i64);

/// One lease of one node. A node that loses its lease comes back under a new key, so this is also
/// the token of its claims.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeKey(pub i64);

impl NodeKey {
    /// The holder of a delivery that is waiting.
    pub const NOBODY: Self = Self(0);
}

/// Keys from `from` up to, and without, `before`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct KeyRange {
    pub from: Key,
    pub before: Key,
}

impl KeyRange {
    pub const ALL: Self = Self { from: Key::MIN, before: Key::MAX };

    /// What was created from `since` to `until`, both included.
    pub fn created(since: Option<Timestamp>, until: Option<Timestamp>) -> Self {
        let after = |time| Key::first_at(time + std::time::Duration::from_millis(1));
        Self { from: since.map_or(Key::MIN, Key::first_at), before: until.map_or(Key::MAX, after) }
    }

    pub fn below(self, key: Key) -> Self {
        Self { before: self.before.min(key), ..self }
    }

    pub fn contains(self, key: Key) -> bool {
        (self.from..self.before).contains(&key)
    }
}

pub(crate) fn numbers(keys: impl IntoIterator<Item = Key>) -> Vec<i64> {
    keys.into_iter().map(|key| key.0).collect()
}

pub(crate) fn webhook_numbers(keys: &[WebhookKey]) -> Vec<i64> {
    keys.iter().map(|key| key.0).collect()
}
