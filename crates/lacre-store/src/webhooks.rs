//! Webhooks, with their secrets sealed.
//!
//! Reading a webhook never fails for what its row holds. A column that cannot be decoded gets a
//! placeholder and is named in the webhook's [`Damage`], so that the others are still read and this
//! one can be shown, mended or deleted. A placeholder is never written back.

use std::{collections::BTreeMap, fmt};

use lacre_core::{
    DisabledReason, Timestamp,
    rules::{self, Hold, Keyring},
};
use serde::{Deserialize, Serialize};

use crate::{
    MasterKey, Realm, Result, StoreError, TenantId, Tx, WebhookId,
    database::{Bulk, Kind, Row, ToValue, Value, params},
    ids::webhook_numbers,
};

#[derive(Clone)]
pub struct Webhook {
    pub row_id: WebhookId,
    pub id: String,
    pub realm: Realm,
    pub url: String,
    /// As it was read. Saving a new URL raises it in the store.
    pub url_version: u32,
    pub events: Vec<String>,
    pub tags: Vec<String>,
    pub description: String,
    pub credentials: Credentials,
    pub max_concurrency: Option<u32>,
    /// Requests a second.
    pub rate_limit: Option<u32>,
    pub disabled: Option<Disabling>,
    /// Set on a listener: a temporary webhook whose deliveries are fetched, not sent.
    pub expires_at: Option<Timestamp>,
    pub created_at: Timestamp,
    /// The engine sets it. Saving a webhook leaves it as it is stored, unless the URL is new.
    pub hold: Option<Hold>,
    pub damage: Damage,
}

impl Webhook {
    /// Whether it subscribes to an event with that type and those tags.
    pub fn wants(&self, event_type: &str, tags: &[String]) -> bool {
        rules::subscribes(&self.events, event_type) && rules::shares_tag(&self.tags, tags)
    }
}

/// The columns of a webhook's row that cannot be decoded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Damage(Vec<&'static str>);

impl Damage {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn columns(&self) -> &[&'static str] {
        &self.0
    }

    /// Whether the webhook only seems to want every event.
    pub fn hides_subscription(&self) -> bool {
        self.0.iter().any(|column| matches!(*column, "events" | "tags"))
    }

    /// Says that the column's placeholder has been replaced with a real value.
    pub fn mend(&mut self, column: &str) {
        self.0.retain(|damaged| *damaged != column);
    }

    fn check<T>(&mut self, column: &'static str, decoded: Result<T>) -> Option<T> {
        decoded.inspect_err(|_| self.0.push(column)).ok()
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the webhook's stored `{}` cannot be read", self.0.join("` and `"))
    }
}

/// What is encrypted at rest.
#[derive(Clone, Serialize, Deserialize)]
pub struct Credentials {
    pub keyring: Keyring,
    pub headers: BTreeMap<String, String>,
    /// Grows when the headers change, which a form cannot tell from their masked values.
    #[serde(default)]
    pub headers_revision: u32,
}

impl Credentials {
    pub fn new(secret: String) -> Self {
        Self { keyring: Keyring::new(secret), headers: BTreeMap::new(), headers_revision: 0 }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Disabling {
    pub at: Timestamp,
    pub reason: DisabledReason,
}

const COLUMNS: &str = "key, id, realm, url, events, description, credentials, max_concurrency,
    rate_limit, disabled_at, disabled_reason, expires_at, created_at, hold, held_until, tags,
    url_version";

const SAVE: Bulk = Bulk {
    table: "webhooks",
    columns: &[
        ("key", Kind::Int),
        ("id", Kind::Text),
        ("realm", Kind::Int),
        ("url", Kind::Text),
        ("events", Kind::Text),
        ("description", Kind::Text),
        ("credentials", Kind::Bytes),
        ("max_concurrency", Kind::Int),
        ("rate_limit", Kind::Int),
        ("disabled_at", Kind::Int),
        ("disabled_reason", Kind::Text),
        ("expires_at", Kind::Int),
        ("created_at", Kind::Int),
        ("tags", Kind::Text),
    ],
    on_conflict: "ON CONFLICT (key) DO UPDATE SET url = excluded.url, events = excluded.events,
                  description = excluded.description, credentials = excluded.credentials,
                  max_concurrency = excluded.max_concurrency, rate_limit = excluded.rate_limit,
                  disabled_at = excluded.disabled_at, disabled_reason = excluded.disabled_reason,
                  expires_at = excluded.expires_at, tags = excluded.tags,
                  url_version = webhooks.url_version
                      + CASE WHEN webhooks.url = excluded.url THEN 0 ELSE 1 END,
                  hold = CASE WHEN webhooks.url = excluded.url THEN webhooks.hold END",
};

fn read(row: &mut Row, master_key: &MasterKey) -> Result<Webhook> {
    let mut damage = Damage::default();
    let (row_id, id): (_, String) =
        (row.take()?, damage.check("id", row.take()).unwrap_or_default());
    let unseal = |sealed: Vec<u8>| Ok(serde_json::from_slice(&master_key.open(&id, &sealed)?)?);
    let no_credentials = || Credentials::new(String::new());
    Ok(Webhook {
        row_id,
        realm: row.take()?,
        url: damage.check("url", row.take()).unwrap_or_default(),
        // The placeholder subscribes to every type, so that the webhook misses nothing.
        events: damage.check("events", row.take_json()).unwrap_or_default(),
        description: damage.check("description", row.take()).unwrap_or_default(),
        credentials: (damage.check("credentials", row.take().and_then(unseal)))
            .unwrap_or_else(no_credentials),
        max_concurrency: damage.check("max_concurrency", row.take()).flatten(),
        rate_limit: damage.check("rate_limit", row.take()).flatten(),
        disabled: Option::zip(
            damage.check("disabled_at", row.take()).flatten(),
            damage.check("disabled_reason", row.take()).flatten(),
        )
        .map(|(at, reason)| Disabling { at, reason }),
        expires_at: damage.check("expires_at", row.take()).flatten(),
        created_at: row.take().unwrap_or(Timestamp::MIN),
        hold: Option::zip(row.take().ok(), row.take().ok())
            .map(|(reason, until)| Hold { reason, until }),
        tags: damage.check("tags", row.take_json()).unwrap_or_default(),
        url_version: row.take().unwrap_or_default(),
        id,
        damage,
    })
}

impl Tx<'_> {
    pub fn save_webhook(&mut self, webhook: &Webhook) -> Result<()> {
        self.save_webhooks(std::slice::from_ref(webhook))
    }

    /// Refuses a webhook that is still damaged.
    pub fn save_webhooks(&mut self, webhooks: &[Webhook]) -> Result<()> {
        // Were the key rotated under this node, it would seal what no node can open.
        self.check_master_key_once()?;
        self.mark_changed(&webhooks.iter().map(|it| it.realm.tenant()).collect::<Vec<_>>())?;
        let encode = |webhook: &Webhook| {
            if !webhook.damage.is_empty() {
                return Err(StoreError::Corrupt(webhook.damage.to_string()));
            }
            let credentials = serde_json::to_vec(&webhook.credentials)?;
            let sealed = self.master_key.seal(&webhook.id, &credentials);
            Ok((
                serde_json::to_string(&webhook.events)?,
                serde_json::to_string(&webhook.tags)?,
                sealed,
            ))
        };
        let encoded = webhooks.iter().map(encode).collect::<Result<Vec<_>>>()?;
        let rows = webhooks.iter().zip(&encoded).map(|(webhook, (events, tags, sealed))| {
            let disabled = webhook.disabled.as_ref();
            [
                webhook.row_id.to_value(),
                webhook.id.to_value(),
                webhook.realm.to_value(),
                webhook.url.to_value(),
                events.to_value(),
                webhook.description.to_value(),
                sealed.to_value(),
                webhook.max_concurrency.to_value(),
                webhook.rate_limit.to_value(),
                disabled.map_or(Value::Null, |disabled| disabled.at.to_value()),
                disabled.map_or(Value::Null, |disabled| disabled.reason.to_value()),
                webhook.expires_at.to_value(),
                webhook.created_at.to_value(),
                tags.to_value(),
            ]
        });
        self.insert(&SAVE, rows)?;
        self.keep_urls(&webhooks.iter().map(|webhook| webhook.row_id).collect::<Vec<_>>())
    }

    /// The key cannot change during a transaction that writes.
    fn check_master_key_once(&mut self) -> Result<()> {
        if !self.master_key_is_checked {
            self.check_master_key()?;
            self.master_key_is_checked = true;
        }
        Ok(())
    }

    pub fn delete_webhook(&mut self, webhook: &Webhook) -> Result<()> {
        self.mark_changed(&[webhook.realm.tenant()])?;
        self.execute(
            "UPDATE webhooks SET credentials = NULL, url = '', description = '', tags = '[]',
                 hold = NULL, disabled_at = NULL, disabled_reason = NULL, expires_at = NULL
             WHERE key = $1",
            &params![webhook.row_id],
        )?;
        self.keep_urls(&[webhook.row_id])?;
        self.withdraw_notices(&[webhook.row_id])?;
        self.set_health(webhook.row_id, Default::default())
    }

    /// Oldest first.
    pub fn webhooks_by_row_id(&mut self, row_ids: &[WebhookId]) -> Result<Vec<Webhook>> {
        self.webhooks_where("key = ANY($1) ORDER BY key", &params![webhook_numbers(row_ids)])
    }

    pub fn webhook(&mut self, row_id: WebhookId) -> Result<Option<Webhook>> {
        Ok(self.webhooks_where("key = $1", &params![row_id])?.pop())
    }

    pub fn webhook_by_id(&mut self, realm: Realm, id: &str) -> Result<Option<Webhook>> {
        Ok(self.webhooks_where("id = $1", &params![id])?.pop().filter(|found| found.realm == realm))
    }

    /// Finds deleted webhooks too, whose deliveries are still listed.
    pub fn webhook_row_id(&mut self, realm: Realm, id: &str) -> Result<Option<WebhookId>> {
        let sql = "SELECT key FROM webhooks WHERE id = $1 AND realm = $2";
        Ok(self.column(sql, &params![id, realm])?.pop())
    }

    /// Newest first.
    pub fn webhooks(&mut self, realm: Realm, before: i64, limit: usize) -> Result<Vec<Webhook>> {
        self.webhooks_where(
            "credentials IS NOT NULL AND realm = $1 AND key + 0 < $2
             ORDER BY key + 0 DESC LIMIT $3",
            &params![realm, before, limit],
        )
    }

    /// Of either ordinary webhooks or listeners.
    pub fn count_webhooks(&mut self, realm: Realm, listeners: bool) -> Result<u32> {
        self.scalar(
            "SELECT count(*) FROM webhooks WHERE credentials IS NOT NULL AND realm = $1
             AND CASE WHEN expires_at IS NULL THEN 0 ELSE 1 END = CAST($2 AS BIGINT)",
            &params![realm, listeners],
        )
    }

    /// Of both environments, oldest first.
    pub fn webhooks_of(&mut self, tenant: TenantId) -> Result<Vec<Webhook>> {
        self.webhooks_of_all(&[tenant])
    }

    pub fn webhooks_of_all(&mut self, tenants: &[TenantId]) -> Result<Vec<Webhook>> {
        let realms: Vec<_> = tenants.iter().flat_map(|tenant| tenant.realms()).collect();
        let mut webhooks =
            self.webhooks_where("credentials IS NOT NULL AND realm = ANY($1)", &params![realms])?;
        webhooks.sort_by_key(|webhook| webhook.row_id);
        Ok(webhooks)
    }

    pub fn disabled_webhooks(&mut self) -> Result<Vec<(WebhookId, Realm)>> {
        let sql = "SELECT key, realm FROM webhooks WHERE disabled_at >= 0";
        self.query(sql, &[], |row| Ok((row.take()?, row.take()?)))
    }

    /// Those that Lacre disabled by itself from `since` to `until`.
    pub fn disabled_automatically(
        &mut self,
        since: Timestamp,
        until: Timestamp,
    ) -> Result<Vec<(WebhookId, Realm)>> {
        self.query(
            "SELECT key, realm FROM webhooks
             WHERE disabled_at >= $1 AND disabled_at <= $2 AND disabled_reason <> $3",
            &params![since, until, DisabledReason::Manual],
            |row| Ok((row.take()?, row.take()?)),
        )
    }

    pub fn expired_listeners(&mut self, now: Timestamp, limit: usize) -> Result<Vec<Webhook>> {
        // Without the order, PostgreSQL expects early matches and reads the whole table for them.
        self.webhooks_where("expires_at <= $1 ORDER BY expires_at LIMIT $2", &params![now, limit])
    }

    pub(crate) fn webhooks_where(
        &mut self,
        condition: &str,
        params: &[Value],
    ) -> Result<Vec<Webhook>> {
        // `IS NOT NULL` would let a planner answer any of these from the partial index by realm.
        let sql =
            format!("SELECT {COLUMNS} FROM webhooks WHERE length(credentials) > 0 AND {condition}");
        let master_key = self.master_key;
        let webhooks = self.query(&sql, params, |row| read(row, master_key))?;
        // Under the wrong master key the fault is this node's, and no webhook's.
        if webhooks.iter().any(|webhook| webhook.damage.columns().contains(&"credentials")) {
            self.check_master_key_once()?;
        }
        Ok(webhooks)
    }
}
