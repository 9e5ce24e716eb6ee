//! What the command line, rather than the API, puts in the store.

use lacre_core::{Environment, KeyScope, Locale, Timestamp};
use lacre_sender::Target;
use lacre_store::{Credentials, Grant, StoreError, Tenant, TenantId, Tx};
use secrecy::{ExposeSecret, SecretString};

use crate::{
    Error, Problem, Result, Service,
    access::hash_key,
    audit::Author,
    keys::{new_key, store_key},
    webhooks::blank_webhook,
};

const ADMIN: Grant = Grant::Platform(KeyScope::Admin);
const SHORTEST_ADMIN_KEY: usize = 32;
/// No platform can choose this id.
pub const OPERATOR_TENANT: &str = "_operator";

/// The first `admin` key.
#[derive(Clone, Debug)]
pub struct AdminKey(SecretString);

impl AdminKey {
    pub fn generate() -> Self {
        Self(new_key(ADMIN).into())
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl std::str::FromStr for AdminKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let key = text.trim();
        if key.len() < SHORTEST_ADMIN_KEY || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(format!(
                "the admin key must have at least {SHORTEST_ADMIN_KEY} ASCII characters, and no spaces"
            ));
        }
        Ok(Self(key.into()))
    }
}

/// Makes `key` the command line's admin key, and revokes the previous one. Installing the same key
/// again does nothing, so one that was revoked through the API stays revoked.
pub fn install_admin_key(tx: &mut Tx, key: &AdminKey, now: Timestamp) -> Result<()> {
    tx.lock_tenants(&[TenantId::PLATFORM])?;
    let (hash, previous) = (hash_key(key.expose()), tx.admin_key_hash()?);
    if previous.as_deref() == Some(&hash) {
        return Ok(());
    }
    for replaced in previous.as_deref().into_iter().chain([&hash[..]]) {
        if let Some(replaced) = tx.api_key_by_hash(replaced)? {
            tx.delete_api_key(TenantId::PLATFORM, &replaced.id)?;
        }
    }
    let stored = store_key(tx, key.expose(), "admin".into(), ADMIN, now)?;
    if previous.is_some() {
        Author::of_command_line(now).record(tx, "key.reset_admin", Some(&stored.id))?;
    }
    Ok(tx.set_admin_key_hash(&hash)?)
}

/// Where the platform hears of failing and disabled webhooks, and dead letters.
#[derive(Clone, Debug)]
pub struct OperatorWebhook {
    pub target: Target,
    pub contract: String,
    /// Without one, the stored secret stays, or a new one is made.
    pub secret: Option<SecretString>,
}

impl Service {
    /// True if it had to make a secret. `keep_secret` gets that before it is in force.
    pub async fn install_operator_webhook<E: From<Error> + From<StoreError> + Send + 'static>(
        &self,
        settings: OperatorWebhook,
        keep_secret: impl FnOnce(&str) -> Result<(), E> + Send + 'static,
    ) -> Result<bool, E> {
        let contract = self.contracts().get(&settings.contract).cloned();
        let (contract, now) = (contract.ok_or_else(|| Error::not_found("contract"))?, self.now());
        let given = settings.secret.as_ref().map(|secret| secret.expose_secret().trim().to_owned());
        let unusable = |error| Problem::invalid(error).at("--operator-webhook-secret");
        given.iter().try_for_each(|secret| contract.check_secret(secret).map_err(unusable))?;
        self.context
            .store
            .write_tenant(TenantId::OPERATOR, move |tx| {
                tx.save_tenant(&Tenant {
                    row_id: TenantId::OPERATOR,
                    id: OPERATOR_TENANT.into(),
                    name: "Operator".into(),
                    contract: settings.contract,
                    notify_email: None,
                    locale: Locale::En,
                    paused: false,
                    created_at: now,
                })?;
                let realm = TenantId::OPERATOR.realm(Environment::Live);
                let mut installed = tx.webhooks_of(TenantId::OPERATOR)?.into_iter();
                let installed = installed.find(|webhook| webhook.realm == realm);
                let kept =
                    installed.as_ref().filter(|it| !it.damage.columns().contains(&"credentials"));
                let made = kept.is_none() && given.is_none();
                let credentials = match kept {
                    Some(webhook) => webhook.credentials.clone(),
                    None => {
                        let secret =
                            given.clone().unwrap_or_else(|| contract.new_secret(rand::random()));
                        if made {
                            keep_secret(&secret)?;
                        }
                        Credentials::new(secret)
                    }
                };
                // All else about it comes from the settings, so a damaged row is mended here.
                let mut webhook = blank_webhook(tx, realm, credentials, now)?;
                if let Some(installed) = installed {
                    (webhook.row_id, webhook.id) = (installed.row_id, installed.id);
                }
                let keyring = &mut webhook.credentials.keyring;
                if let Some(secret) = given.filter(|secret| *secret != keyring.current().value) {
                    keyring.rotate(secret, &contract.rotation, false, now);
                }
                webhook.url = settings.target.as_str().into();
                tx.save_webhook(&webhook)?;
                Ok(made)
            })
            .await
    }
}
