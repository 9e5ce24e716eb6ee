//! Erasing an event, the events of a subject or a tag, or a tenant.

use std::time::{Duration, Instant};

use lacre_core::{Environment, Id, Timestamp};
use lacre_dispatch::advance_job;
use lacre_store::{EventFilter, Job, TenantId, Tx};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Admin, Count, Error, Problem, Result, Service,
    access::find_tenant,
    input::{check_name, check_tag},
    once::Answer,
};

/// How long deleting a tenant goes on before the rest is left to the background.
const PURGE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Erasure {
    pub tenant: String,
    /// Give either it or `tag`.
    pub subject: Option<String>,
    pub tag: Option<String>,
}

/// A deleted tenant whose history is not all gone yet.
#[derive(Serialize, Deserialize)]
struct Unpurged(Option<TenantId>);

impl Answer for Unpurged {}

/// Gives how many events it erased, and whether there may be more.
fn erase_for_a_while(tx: &mut Tx, filter: &EventFilter, now: Timestamp) -> Result<(u64, bool)> {
    let mut count = 0;
    loop {
        let (events, more) = tx.batch_to_remove(filter)?;
        tx.erase_events(&events, now)?;
        count += events.len() as u64;
        if !more || !tx.has_time_left() {
            return Ok((count, more));
        }
    }
}

impl Service {
    /// With a tenant or an environment, an event of any other is not found.
    pub async fn erase_event(
        &self,
        admin: &Admin,
        id: String,
        (tenant_id, environment): (Option<String>, Option<Environment>),
    ) -> Result<()> {
        let (author, context) = (self.by_admin(admin), self.context.clone());
        let missing = || Error::not_found("event");
        let found = Id::parse(&id).ok_or_else(missing)?;
        let event = self.read(move |tx| tx.event(found)?.ok_or_else(missing)).await?;
        self.write_tenant(event.realm.tenant(), move |tx| {
            let tenant = tx.tenant(event.realm.tenant())?.ok_or_else(missing)?;
            if tenant_id.is_some_and(|id| id != tenant.id)
                || environment.is_some_and(|named| named != event.realm.environment())
            {
                return Err(missing());
            }
            let id =
                context.tenants.body_format(tx, event.body_format)?.event_id.format(event.id());
            tx.erase_events(&[event], author.now)?;
            author.about(Some(&tenant.id)).record_count(tx, "event.erase", Some(&id), 1)
        })
        .await?;
        Ok(self.context.store.truncate_wal().await?)
    }

    /// In both environments. If it is cut short, asking again erases the rest.
    pub async fn erase(
        &self,
        admin: &Admin,
        Erasure { tenant, subject, tag }: Erasure,
    ) -> Result<Count> {
        let action = match (&subject, &tag) {
            (Some(subject), None) => check_name("subject", subject).map(|()| "subject.erase")?,
            (None, Some(tag)) => check_tag("tag", tag).map(|()| "tag.erase")?,
            _ => return Err(Problem::invalid("give either it or `tag`").at("subject")),
        };
        let author = self.by_admin(admin).about(Some(&tenant));
        let now = author.now;
        let tenant = self.write(move |tx| {
            let tenant = find_tenant(tx, &tenant)?;
            // A subject or a tag may itself be personal data, so the log leaves it out.
            Ok((tenant.row_id, author.record_count(tx, action, None, 0)?))
        });
        let ((tenant, entry), mut count) = (tenant.await?, 0);
        for environment in Environment::ALL {
            loop {
                let filter = EventFilter {
                    subject: subject.clone(),
                    tag: tag.clone(),
                    ..EventFilter::all(tenant.realm(*environment))
                };
                let batch = self.write_tenant_in_part(tenant, move |tx| {
                    let (erased, more) = erase_for_a_while(tx, &filter, now)?;
                    if erased > 0 {
                        tx.add_to_audit_entry(entry, erased)?;
                    }
                    Ok((erased, more))
                });
                let (erased, more) = batch.await?;
                count += erased;
                if !more {
                    break;
                }
            }
        }
        self.context.store.truncate_wal().await?;
        Ok(Count { count })
    }

    /// The tenant is gone at once. A long history takes a little longer, even across a restart.
    pub async fn delete_tenant(&self, admin: &Admin, id: String) -> Result<()> {
        let author = self.by_admin(admin).about(Some(&id));
        let (now, started) = (author.now, Instant::now());
        let unpurged = self.write_by(author, move |tx, author| {
            let tenant = find_tenant(tx, &id)?;
            tx.delete_tenant(&tenant)?;
            tx.delete_answers_of(&id)?;
            let is_purged = advance_job(tx, Job::Purge(tenant.row_id), now)?;
            author.record(tx, "tenant.delete", None)?;
            Ok(Unpurged((!is_purged).then_some(tenant.row_id)))
        });
        let Unpurged(mut unpurged) = unpurged.await?;
        while let Some(tenant) = unpurged.filter(|_| started.elapsed() < PURGE_PATIENCE) {
            let purge = move |tx: &mut Tx| Ok((0, tx.purge_tenant_batch(tenant)?));
            unpurged = self.write_tenant_in_part(tenant, purge).await?.1.then_some(tenant);
        }
        Ok(self.context.store.truncate_wal().await?)
    }
}
