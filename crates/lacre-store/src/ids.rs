//! Typed row ids, so that one kind cannot stand in for another.

use lacre_core::{Environment, RowId, Timestamp};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TenantId(pub i64);

impl TenantId {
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Realm(pub(crate) i64);

impl Realm {
    pub fn tenant(self) -> TenantId {
        TenantId(self.0 / 2)
    }

    pub fn environment(self) -> Environment {
        if self.0 % 2 == 0 { Environment::Live } else { Environment::Test }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WebhookId(pub i64);

/// One lease of one node. A node that loses its lease comes back under a new row id, so this is also
/// the token of its claims.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(pub i64);

impl NodeId {
    /// The holder of a delivery that is waiting.
    pub const NOBODY: Self = Self(0);
}

/// Row ids from `from` up to, and without, `before`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct IdRange {
    pub from: RowId,
    pub before: RowId,
}

impl IdRange {
    pub const ALL: Self = Self { from: RowId::MIN, before: RowId::MAX };

    /// What was created from `since` to `until`, both included.
    pub fn created(since: Option<Timestamp>, until: Option<Timestamp>) -> Self {
        let after = |time| RowId::first_at(time + std::time::Duration::from_millis(1));
        Self {
            from: since.map_or(RowId::MIN, RowId::first_at),
            before: until.map_or(RowId::MAX, after),
        }
    }

    pub fn below(self, row_id: RowId) -> Self {
        Self { before: self.before.min(row_id), ..self }
    }

    pub fn contains(self, row_id: RowId) -> bool {
        (self.from..self.before).contains(&row_id)
    }
}

pub(crate) fn numbers(row_ids: impl IntoIterator<Item = RowId>) -> Vec<i64> {
    row_ids.into_iter().map(|row_id| row_id.0).collect()
}

pub(crate) fn webhook_numbers(row_ids: &[WebhookId]) -> Vec<i64> {
    row_ids.iter().map(|row_id| row_id.0).collect()
}
