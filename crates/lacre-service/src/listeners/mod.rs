//! Listeners: temporary test webhooks whose deliveries are fetched, not sent. Lacre never calls a
//! listener's URL, and nothing turns a listener into an ordinary webhook.

mod relay;
mod types;

use std::time::Duration;

use lacre_core::Environment;

use lacre_store::{Credentials, Realm, Tx, Webhook};

pub use self::types::*;
use crate::{
    Editor, Error, Problem, Result, Service, WebhookWithSecret,
    webhooks::{
        blank_webhook, change::check_types, confirm_tenant, find_webhook, remove_webhook,
        view_webhook,
    },
};

const MOST_LISTENERS: u32 = 5;
/// Since the last fetch. It outlasts a weekend.
const LIFETIME: Duration = Duration::from_hours(72);

fn as_listener(webhook: &Webhook) -> Result<()> {
    webhook.expires_at.map(drop).ok_or_else(|| Error::not_found("listener"))
}

fn find_listener(tx: &mut Tx, realm: Realm, id: &str) -> Result<Webhook> {
    let webhook = find_webhook(tx, realm, id)?;
    as_listener(&webhook).map(|()| webhook)
}

impl Service {
    pub async fn create_listener(
        &self,
        editor: &Editor,
        new: NewListener,
    ) -> Result<WebhookWithSecret> {
        if editor.environment() == Environment::Live {
            return Err(Problem::LiveListener.into());
        }
        let (target, events) = (self.parse_url(&new.url)?, new.events.unwrap_or_default());
        check_types("events", &editor.contract, &events)?;
        let secret = self.choose_secret(editor, None)?;
        let (account, author) = (crate::Account::clone(editor), self.by_account(editor));
        self.write_for(editor, move |tx| {
            confirm_tenant(tx, &account)?;
            if tx.count_webhooks(account.realm, true)? >= MOST_LISTENERS {
                return Err(Problem::TooManyListeners { most: MOST_LISTENERS }.into());
            }
            let credentials = Credentials::new(secret.clone());
            let listener = Webhook {
                url: target.as_str().into(),
                events,
                description: "lacre listen".into(),
                expires_at: Some(author.now + LIFETIME),
                ..blank_webhook(tx, account.realm, credentials, author.now)?
            };
            tx.save_webhook(&listener)?;
            author.record(tx, "listener.create", Some(&listener.id))?;
            let webhook = view_webhook(tx, listener, &account.contract)?;
            Ok(WebhookWithSecret { webhook, secret })
        })
        .await
    }

    /// Unlike deleting it as a webhook, this never cancels a delivery.
    pub async fn close_listener(&self, editor: &Editor, id: String) -> Result<()> {
        let closed = self.edit_webhook(editor, id, "listener.close", |tx, listener, now| {
            as_listener(listener)?;
            if tx.earliest_waiting(listener.row_id, true)?.is_some() {
                return Err(Problem::ListenerBusy.into());
            }
            remove_webhook(tx, listener, now)
        });
        closed.await.map(drop)
    }
}
