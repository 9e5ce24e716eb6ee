//! Who changed or replayed what. An entry commits with the change that it records.

use std::sync::Arc;

use lacre_core::{Environment, Timestamp};
use lacre_store::{AuditEntry, TenantId, Tx};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Account, Admin, Caller, Change, Page, PageQuery, Reader, RequestKey, Result, Service,
    changes::Changes,
    input::{check_name, check_optional_name},
};

/// The actor of what is done without a key.
pub const COMMAND_LINE: &str = "command line";

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = AuditEntry)]
pub struct AuditView {
    pub at: Timestamp,
    pub actor: String,
    /// Such as `webhook.update` or `delivery.replay`.
    pub action: String,
    pub tenant: Option<String>,
    pub environment: Option<Environment>,
    /// The id of what was acted on.
    pub target: Option<String>,
    /// A URL shows only its origin, headers their names, and tags their number. Empty once the
    /// tenant is deleted.
    pub changes: Vec<Change>,
    /// How many events or deliveries an erasure, a replay or a dismissal touched.
    pub count: Option<u64>,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AuditQuery {
    /// Only the entries about this tenant.
    pub tenant: Option<String>,
}

/// Someone about to change something, and when.
#[derive(Clone)]
pub(crate) struct Author {
    actor: Arc<str>,
    pub api_key: i64,
    pub request_key: Option<RequestKey>,
    pub tenant: Option<String>,
    pub environment: Option<Environment>,
    pub now: Timestamp,
}

impl Author {
    /// Whoever runs `lacre` with the store at hand.
    pub fn of_command_line(now: Timestamp) -> Self {
        Self {
            actor: COMMAND_LINE.into(),
            api_key: 0,
            request_key: None,
            tenant: None,
            environment: None,
            now,
        }
    }

    pub fn about(self, tenant: Option<&str>) -> Self {
        Self { tenant: tenant.map(Into::into), ..self }
    }

    pub fn within(self, environment: Environment) -> Self {
        Self { environment: Some(environment), ..self }
    }

    /// Locks the tenant that this is about, or else the platform's own keys and settings.
    pub fn lock_subject(&self, tx: &mut Tx) -> Result<()> {
        match self.tenant.as_deref() {
            Some(id) => {
                check_name("tenant", id)?;
                Ok(tx.lock_tenants_by_id(&[id]).map(drop)?)
            }
            None => Ok(tx.lock_tenants(&[TenantId::PLATFORM])?),
        }
    }

    pub fn record(&self, tx: &mut Tx, action: &str, target: Option<&str>) -> Result<()> {
        record_all(tx, vec![self.entry(action, target)])
    }

    pub fn record_changes(
        &self,
        tx: &mut Tx,
        action: &str,
        target: Option<&str>,
        changes: Changes,
    ) -> Result<()> {
        record_all(tx, vec![AuditEntry { changes: changes.stored(), ..self.entry(action, target) }])
    }

    /// Gives the entry's row id.
    pub fn record_count(
        &self,
        tx: &mut Tx,
        action: &str,
        target: Option<&str>,
        count: u64,
    ) -> Result<i64> {
        let row_id = tx.next_serial()?;
        tx.insert_audit_entries(&[AuditEntry {
            row_id,
            count: Some(count),
            ..self.entry(action, target)
        }])?;
        Ok(row_id)
    }

    /// For [`record_all`], which gives it its key.
    pub fn entry(&self, action: &str, target: Option<&str>) -> AuditEntry {
        AuditEntry {
            row_id: 0,
            at: self.now,
            actor: self.actor.to_string(),
            action: action.into(),
            tenant: self.tenant.clone(),
            environment: self.environment,
            target: target.map(Into::into),
            changes: None,
            count: None,
        }
    }
}

pub(crate) fn record_all(tx: &mut Tx, mut entries: Vec<AuditEntry>) -> Result<()> {
    tx.reserve_serials(entries.len())?;
    for entry in &mut entries {
        entry.row_id = tx.next_serial()?;
    }
    Ok(tx.insert_audit_entries(&entries)?)
}

impl Service {
    pub(crate) fn by_admin(&self, admin: &Admin) -> Author {
        self.by_caller(&admin.0)
    }

    pub(crate) fn by_caller(&self, caller: &Caller) -> Author {
        Author {
            actor: caller.actor.clone(),
            api_key: caller.api_key,
            request_key: caller.request_key,
            tenant: None,
            environment: None,
            now: self.now(),
        }
    }

    pub(crate) fn by_account(&self, account: &Account) -> Author {
        self.by_caller(&account.caller)
            .about(Some(&account.tenant.id))
            .within(account.environment())
    }

    pub async fn audit_log(
        &self,
        _: &Reader,
        query: AuditQuery,
        page: PageQuery,
    ) -> Result<Page<AuditView>> {
        let span = page.span()?;
        check_optional_name("tenant", query.tenant.as_deref())?;
        let entries = self.read(move |tx| {
            Ok(tx.audit_log(query.tenant.as_deref(), span.before, span.fetch())?)
        });
        span.page(
            entries.await?,
            |entry| entry.row_id,
            |entry| {
                let AuditEntry {
                    at,
                    actor,
                    action,
                    tenant,
                    environment,
                    target,
                    changes,
                    count,
                    ..
                } = entry;
                let changes =
                    changes.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
                Ok(AuditView { at, actor, action, tenant, environment, target, changes, count })
            },
        )
    }
}
