//! A tenant's webhooks.

pub(crate) mod change;
mod standing;
mod types;

use lacre_core::{DisabledReason, Timestamp, contract::Contract};
use lacre_dispatch::{lifecycle, start_jobs};
use lacre_store::{
    AuditEntry, Credentials, Disabling, IdRange, Realm, Step, Tx, Webhook, WebhookId,
};

pub use self::standing::HoldView;
pub(crate) use self::standing::{Standing, Standings, require_intact};
pub use self::types::*;
use crate::{
    Account, Edit, Editor, Error, Page, PageQuery, Problem, Result, Service,
    audit::record_all,
    changes::Changes,
    input::{check_name, random_token},
    jobs::job_for,
    once::Answer,
};

pub(crate) fn blank_webhook(
    tx: &mut Tx,
    realm: Realm,
    credentials: Credentials,
    now: Timestamp,
) -> Result<Webhook> {
    Ok(Webhook {
        row_id: WebhookId(tx.next_serial()?),
        id: random_token("wh_", 22),
        realm,
        url: String::new(),
        url_version: 1,
        events: Vec::new(),
        tags: Vec::new(),
        description: String::new(),
        credentials,
        max_concurrency: None,
        rate_limit: None,
        disabled: None,
        expires_at: None,
        created_at: now,
        hold: None,
        damage: Default::default(),
    })
}

pub(crate) fn find_webhook(tx: &mut Tx, realm: Realm, id: &str) -> Result<Webhook> {
    check_name("id", id)?;
    tx.webhook_by_id(realm, id)?.ok_or_else(|| Error::not_found("webhook"))
}

pub(crate) fn view_webhook(
    tx: &mut Tx,
    webhook: Webhook,
    contract: &Contract,
) -> Result<WebhookView> {
    Ok(Standings::read(tx, std::slice::from_ref(&webhook))?.view(webhook, contract))
}

pub(crate) fn remove_webhook(tx: &mut Tx, webhook: &mut Webhook, now: Timestamp) -> Result<()> {
    tx.delete_answers_about(&webhook.id)?;
    // As the store does, and so that the audit log says where it led.
    webhook.url.clear();
    Ok(lifecycle::delete(tx, webhook, now)?)
}

/// The tenant was read before this transaction began, and may have gone or changed since.
pub(crate) fn confirm_tenant(tx: &mut Tx, account: &Account) -> Result<()> {
    match tx.tenant(account.tenant.row_id)? {
        Some(tenant) if tenant.contract == account.tenant.contract => Ok(()),
        Some(_) => Err(Problem::ContractChanged.into()),
        None => Err(Error::not_found("tenant")),
    }
}

/// A new webhook that has passed every check that needs no transaction.
pub(crate) struct CheckedWebhook {
    secret: String,
    change: change::CheckedChange,
}

impl CheckedWebhook {
    /// It is not saved yet.
    pub fn build(self, tx: &mut Tx, realm: Realm, now: Timestamp) -> Result<Webhook> {
        let credentials = Credentials::new(self.secret);
        let mut webhook = blank_webhook(tx, realm, credentials, now)?;
        if self.change.is_active() == Some(false) {
            webhook.disabled = Some(Disabling { at: now, reason: DisabledReason::Manual });
        }
        self.change.apply(&mut webhook).map(|()| webhook)
    }
}

impl Service {
    pub(crate) fn most_webhooks(&self, contract: &Contract) -> u32 {
        contract.webhooks.max.unwrap_or(u32::MAX).min(self.settings.limits.webhooks)
    }

    pub(crate) async fn check_webhook(
        &self,
        account: &Account,
        new: NewWebhook,
    ) -> Result<CheckedWebhook> {
        let secret = self.choose_secret(account, new.secret)?;
        let change = WebhookChange {
            url: Some(new.url),
            events: new.events,
            tags: new.tags,
            description: new.description,
            headers: new.headers,
            max_concurrency: Some(new.max_concurrency),
            rate_limit: Some(new.rate_limit),
            is_active: new.is_active,
        };
        Ok(CheckedWebhook { secret, change: self.check_change(account, change).await? })
    }

    pub async fn create_webhook(
        &self,
        editor: &Editor,
        new: NewWebhook,
    ) -> Result<WebhookWithSecret> {
        let (account, author) = (Account::clone(editor), self.by_account(editor));
        if let Some(made) = self.recall(&author).await? {
            return Ok(made);
        }
        let new = self.check_webhook(editor, new).await?;
        let (secret, most) = (new.secret.clone(), self.most_webhooks(&account.contract));
        self.write_for(editor, move |tx| {
            confirm_tenant(tx, &account)?;
            if tx.count_webhooks(account.realm, false)? >= most {
                return Err(Problem::TooManyWebhooks { most }.into());
            }
            let webhook = new.build(tx, account.realm, author.now)?;
            tx.save_webhook(&webhook)?;
            author.record_changes(
                tx,
                "webhook.create",
                Some(&webhook.id),
                Changes::of_url([None, Some(&webhook.url)]),
            )?;
            let webhook = WebhookView::new(webhook, Standing::default(), &account.contract);
            Ok(WebhookWithSecret { webhook, secret })
        })
        .await
    }

    pub async fn webhooks(&self, account: &Account, page: PageQuery) -> Result<Page<WebhookView>> {
        let (span, realm, contract) = (page.span()?, account.realm, account.contract.clone());
        self.read(move |tx| {
            let webhooks = tx.webhooks(realm, span.before, span.fetch())?;
            let mut standings = Standings::read(tx, &webhooks)?;
            span.page(webhooks, |it| it.row_id.0, |webhook| Ok(standings.view(webhook, &contract)))
        })
        .await
    }

    pub async fn webhook(&self, account: &Account, id: String) -> Result<WebhookView> {
        let (realm, contract) = (account.realm, account.contract.clone());
        self.read(move |tx| {
            let webhook = find_webhook(tx, realm, &id)?;
            view_webhook(tx, webhook, &contract)
        })
        .await
    }

    pub async fn update_webhook(
        &self,
        editor: &Editor,
        id: String,
        edit: impl Into<Edit<WebhookChange, WebhookView>>,
    ) -> Result<WebhookView> {
        let Edit { mut change, precondition } = edit.into();
        // A missing webhook is reported before anything is resolved for it.
        let current = self.webhook(editor, id.clone()).await?;
        if current.expires_at.is_some() && change.url.take().is_some_and(|url| url != current.url) {
            return Err(Problem::ListenerUrlFixed.at("url"));
        }
        let (change, contract) =
            (self.check_change(editor, change).await?, editor.contract.clone());
        self.edit_webhook(editor, id, "webhook.update", move |tx, webhook, now| {
            precondition(&view_webhook(tx, webhook.clone(), &contract)?)?;
            change.save(tx, webhook, now)
        })
        .await
    }

    pub async fn delete_webhook(&self, editor: &Editor, id: String) -> Result<()> {
        self.edit_webhook_into(editor, id, ("webhook.delete", None), remove_webhook, drop).await
    }

    pub async fn rotate_secret(
        &self,
        editor: &Editor,
        id: String,
        rotation: Rotation,
    ) -> Result<WebhookWithSecret> {
        let secret = self.choose_secret(editor, rotation.secret)?;
        let (next, contract) = (secret.clone(), editor.contract.clone());
        let revoke = rotation.revoke_previous.unwrap_or(false);
        let rotate = move |tx: &mut Tx, webhook: &mut Webhook, now| {
            // What stands in for credentials that cannot be read must never sign.
            let revoke = revoke || !webhook.damage.is_empty();
            webhook.damage.mend("credentials");
            require_intact(webhook)?;
            webhook.credentials.keyring.rotate(next, &contract.rotation, revoke, now);
            Ok(tx.save_webhook(webhook)?)
        };
        let with_secret = |webhook| WebhookWithSecret { webhook, secret };
        self.edit_webhook_into(editor, id, ("webhook.rotate_secret", None), rotate, with_secret)
            .await
    }

    pub async fn disable_webhook(&self, editor: &Editor, id: String) -> Result<WebhookView> {
        self.edit_webhook(editor, id, "webhook.disable", |tx, webhook, now| {
            require_intact(webhook)?;
            match webhook.disabled {
                Some(_) => Ok(()),
                None => Ok(lifecycle::disable(tx, webhook, DisabledReason::Manual, now)?),
            }
        })
        .await
    }

    pub async fn enable_webhook(
        &self,
        editor: &Editor,
        id: String,
        enabling: Enabling,
    ) -> Result<WebhookView> {
        self.enable_webhook_into(editor, id, enabling.replay.unwrap_or(false), |view, _| view).await
    }

    /// `answer` also gets the number of dead letters that are replayed.
    pub(crate) async fn enable_webhook_into<T: Answer>(
        &self,
        editor: &Editor,
        id: String,
        replay: bool,
        answer: impl FnOnce(WebhookView, u64) -> T + Send + 'static,
    ) -> Result<T> {
        if let Some(answered) = self.recall(&self.by_account(editor)).await? {
            return Ok(answered);
        }
        let (action, count) = match replay {
            true => {
                let counted =
                    self.count_dead_letters(editor, Some(id.clone()), IdRange::ALL).await?;
                ("webhook.enable_and_replay", Some(counted.iter().map(|(_, count)| count).sum()))
            }
            false => ("webhook.enable", None),
        };
        let enable = move |tx: &mut Tx, webhook: &mut Webhook, now| {
            if webhook.disabled.is_some() {
                require_intact(webhook)?;
                lifecycle::enable(tx, webhook)?;
            }
            if replay {
                start_jobs(
                    tx,
                    vec![job_for(webhook.row_id, &[Step::Missed, Step::Dead], IdRange::ALL, now)],
                    now,
                )?;
            }
            Ok(())
        };
        self.edit_webhook_into(editor, id, (action, count), enable, move |view| {
            answer(view, count.unwrap_or(0))
        })
        .await
    }

    pub(crate) async fn edit_webhook(
        &self,
        editor: &Editor,
        id: String,
        action: &'static str,
        edit: impl FnOnce(&mut Tx, &mut Webhook, Timestamp) -> Result<()> + Send + 'static,
    ) -> Result<WebhookView> {
        self.edit_webhook_into(editor, id, (action, None), edit, |view| view).await
    }

    /// `answer` makes the operation's result from the webhook as it then is.
    pub(crate) async fn edit_webhook_into<T: Answer>(
        &self,
        editor: &Editor,
        id: String,
        (action, count): (&'static str, Option<u64>),
        edit: impl FnOnce(&mut Tx, &mut Webhook, Timestamp) -> Result<()> + Send + 'static,
        answer: impl FnOnce(WebhookView) -> T + Send + 'static,
    ) -> Result<T> {
        let (realm, contract, author) =
            (editor.realm, editor.contract.clone(), self.by_account(editor));
        self.write_for(editor, move |tx| {
            let mut webhook = find_webhook(tx, realm, &id)?;
            let before = webhook.clone();
            edit(tx, &mut webhook, author.now)?;
            let entry = author.entry(action, Some(&id));
            let changes = Changes::of_webhook([&before, &webhook]).stored();
            record_all(tx, vec![AuditEntry { changes, count, ..entry }])?;
            view_webhook(tx, webhook, &contract).map(answer)
        })
        .await
    }
}
