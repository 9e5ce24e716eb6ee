//! Emailing tenants about failing and disabled webhooks.
//!
//! A node claims a notice by making it due later, and deletes it once it is sent. So a notice is
//! sent at least once, no transaction is open meanwhile, and no tenant is locked for it.

use std::time::Duration;

use lacre_core::Timestamp;
use lacre_mail::NoticeEmail;
use lacre_sender::Target;
use lacre_store::{Notice, Result, StoreError, Tx};

use super::Housekeeping;

/// A notice that is being sent is nobody else's for this long. After a crash, it is the delay.
const CLAIM: Duration = Duration::from_secs(45);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);
/// For faults that only a person can mend. A new address ends the wait at once.
const PAUSE_FOR_A_PERSON: Duration = Duration::from_hours(1);

impl Housekeeping {
    /// Tries the notice that has been due longest.
    pub async fn send_notice(&self) -> Result<bool> {
        let Some(mailer) = &self.settings.mailer else { return Ok(false) };
        let (store, now, dispatcher) =
            (&self.context.store, self.context.now(), self.dispatcher.clone());
        let any_due = store.read(move |tx| {
            // A paused staging copy must not write to real customers.
            let paused = dispatcher.is_paused(&tx.platform_state()?);
            Ok::<_, StoreError>(!paused && tx.due_notice(now)?.is_some())
        });
        if !any_due.await? {
            return Ok(false);
        }
        let public_url = self.settings.public_url.clone();
        let Some((mut notice, address, email)) =
            store.write_unlocked(move |tx| claim(tx, public_url, now)).await?
        else {
            return Ok(true);
        };
        match mailer.send(&address, &email).await {
            Ok(()) => {
                let sent = store.write_unlocked(move |tx| {
                    if notice.reason.is_none() {
                        tx.note_warned(notice.webhook, now)?;
                    }
                    tx.delete_notice(notice.row_id)
                });
                sent.await?;
            }
            Err(error) => {
                tracing::warn!(%error, "cannot send a notice; it stays in its queue");
                let backoff = Duration::from_secs(1 << notice.tries.min(10)).min(LONGEST_PAUSE);
                let pause = if error.is_permanent() { PAUSE_FOR_A_PERSON } else { backoff };
                notice.due = self.context.now() + pause;
                notice.tries += 1;
                notice.error = Some(error.to_string().replace('\0', ""));
                store.write_unlocked(move |tx| tx.reschedule_notice(&notice)).await?;
            }
        }
        Ok(true)
    }
}

fn claim(
    tx: &mut Tx,
    public_url: String,
    now: Timestamp,
) -> Result<Option<(Notice, String, NoticeEmail)>> {
    let Some(mut notice) = tx.lock_due_notice(now)? else { return Ok(None) };
    let (Some(tenant), Some(webhook)) =
        (tx.tenant(notice.realm.tenant())?, tx.webhook(notice.webhook)?)
    else {
        return tx.delete_notice(notice.row_id).map(|()| None);
    };
    let Some(address) = tenant.notify_email else {
        notice.due = Timestamp::MAX;
        notice.error = Some("the tenant has no address for notices".into());
        return tx.reschedule_notice(&notice).map(|()| None);
    };
    (notice.due, notice.error) = (now + CLAIM, None);
    tx.reschedule_notice(&notice)?;
    let health = tx.health(&[webhook.row_id])?.remove(&webhook.row_id);
    let failing_since = health.and_then(|it| it.failing_since).filter(|_| notice.reason.is_none());
    let email = NoticeEmail {
        id: format!("{}.{}", webhook.id, notice.row_id),
        locale: tenant.locale,
        platform_name: tx.branding()?.name,
        tenant_name: tenant.name,
        environment: notice.realm.environment(),
        webhook_origin: Target::parse(&webhook.url)
            .map(|target| target.origin())
            .unwrap_or_default(),
        webhook_id: webhook.id,
        webhook_description: webhook.description,
        reason: notice.reason,
        last_status: notice.last_status,
        consecutive_failures: notice.consecutive_failures,
        since: failing_since.unwrap_or(notice.created_at),
        public_url,
    };
    Ok(Some((notice, address, email)))
}
