//! Publishing: the one path that reads nothing from the store when all goes well.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use lacre_core::{Environment, Timestamp, contract::Contract};
use lacre_dispatch::{Accepted, Idempotency, Publication, Refusal, TenantSnapshot};
use lacre_store::TenantId;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::{
    Error, ErrorKind, EventData, IDEMPOTENCY_KEY, Problem, Publisher, Result, Service,
    access::contract_missing,
    input::{check_name, check_optional_name, check_tags},
    links::check_object_key,
    shares::wait_for,
};

/// How often a publish starts again because its tenant or key changed under it.
const TRIES: usize = 10;
const MOST_TAGS: usize = 10;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewEvent<'a> {
    #[serde(borrow)]
    pub tenant: Cow<'a, str>,
    pub environment: Environment,
    #[serde(rename = "type", borrow)]
    #[schema(example = "document.signed")]
    pub event_type: Cow<'a, str>,
    /// Delivered exactly as it is written.
    #[serde(borrow)]
    #[schema(value_type = EventData)]
    pub data: &'a RawValue,
    /// When the fact happened. Now, if absent.
    pub occurred_at: Option<Timestamp>,
    /// Publishing the same content under the same key gives the first answer again.
    #[schema(min_length = 1, max_length = 255)]
    pub idempotency_key: Option<String>,
    /// Your own search key, such as the document's id. It is not sent.
    #[schema(min_length = 1, max_length = 255)]
    pub subject: Option<String>,
    /// Such as a folder or a signer, by which to route, find and erase it. They are not sent.
    #[schema(max_items = 10)]
    pub tags: Option<Vec<String>>,
    /// For each link field of the contract, the object to presign.
    pub links: Option<BTreeMap<String, Option<String>>>,
    /// Stands in for `idempotency_key` in a batch that has a key as a whole.
    #[serde(skip)]
    batch_key: Option<BatchKey>,
}

struct BatchKey {
    key: String,
    /// Of all the events, so that a batch with one more or one less is other content.
    digest: Arc<str>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewBatch<'a> {
    #[serde(borrow)]
    #[schema(min_items = 1)]
    pub events: Vec<NewEvent<'a>>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PublishedEvent {
    pub id: String,
    pub deliveries: Vec<PublishedDelivery>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PublishedDelivery {
    pub id: String,
    pub webhook_id: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PublishedBatch {
    /// In the order of the request.
    pub data: Vec<PublishedEvent>,
}

impl From<Accepted> for PublishedEvent {
    fn from(Accepted { event, format, webhooks }: Accepted) -> Self {
        let deliveries =
            event.delivery_row_ids().zip(webhooks).map(|(row_id, webhook_id)| PublishedDelivery {
                id: format.delivery_id.format(event.delivery_id(row_id)),
                webhook_id,
            });
        Self { id: format.event_id.format(event.id()), deliveries: deliveries.collect() }
    }
}

impl NewEvent<'_> {
    /// Covers what the publisher supplied, and not what Lacre adds, which differs between tries.
    fn digest(&self) -> String {
        let fields = (&self.event_type, self.occurred_at, &self.subject, &self.links);
        let fields = serde_json::to_vec(&fields).expect("plain data always serialises");
        let mut digest = Sha256::new().chain_update(fields).chain_update(self.data.get());
        // Last, so that an event without tags has the digest that the first release stored.
        self.tags.iter().flatten().for_each(|tag| digest.update(format!("\n{tag}")));
        BASE64_STANDARD_NO_PAD.encode(&digest.finalize()[..18])
    }

    pub(crate) fn idempotency(&self) -> Option<Idempotency> {
        let (key, request_digest) = match (&self.idempotency_key, &self.batch_key) {
            (Some(key), _) => (key, self.digest()),
            (None, Some(BatchKey { key, digest })) => (key, digest.to_string()),
            (None, None) => return None,
        };
        Some(Idempotency { key: key.clone(), request_digest })
    }

    /// The key of the `Idempotency-Key` header. The event's own comes first.
    pub fn default_key(&mut self, key: &str) -> Result<()> {
        check_name(IDEMPOTENCY_KEY, key)?;
        self.idempotency_key.get_or_insert_with(|| key.into());
        Ok(())
    }
}

impl NewBatch<'_> {
    /// Gives the events without a key of their own `<key>#<index>`.
    pub fn default_key(&mut self, key: &str) -> Result<()> {
        check_name(IDEMPOTENCY_KEY, key)?;
        let all = self.events.iter().map(|it| (&it.tenant, it.environment, it.digest()));
        let all =
            serde_json::to_vec(&all.collect::<Vec<_>>()).expect("plain data always serialises");
        let digest = Arc::<str>::from(BASE64_STANDARD_NO_PAD.encode(&Sha256::digest(all)[..18]));
        for (index, event) in self.events.iter_mut().enumerate() {
            event.batch_key =
                Some(BatchKey { key: format!("{key}#{index}"), digest: digest.clone() });
        }
        Ok(())
    }
}

/// For work on the answer to a batch. That of the largest names 100,000 deliveries, and other
/// requests must not wait while it is written.
pub fn aside_if_many<T>(deliveries: usize, work: impl FnOnce() -> T) -> T {
    if deliveries > 5000 { tokio::task::block_in_place(work) } else { work() }
}

/// An error, and the index of the event that it is about.
type Rejection = (Error, Option<usize>);

impl Service {
    /// Returns once the event is on disk.
    pub async fn publish(
        &self,
        publisher: Publisher,
        event: NewEvent<'_>,
    ) -> Result<PublishedEvent> {
        let accepted = self.commit(Some(publisher), &[event]).await.map_err(|(error, _)| error)?;
        Ok(accepted.into_iter().next().expect("each event has an answer").into())
    }

    /// Accepts all the events or none.
    pub async fn publish_batch(
        &self,
        publisher: Publisher,
        batch: NewBatch<'_>,
    ) -> Result<PublishedBatch> {
        self.commit_batch(Some(publisher), &batch.events).await
    }

    /// Without a publisher, the events come from a source that the operator configured.
    pub(crate) async fn commit_batch(
        &self,
        publisher: Option<Publisher>,
        events: &[NewEvent<'_>],
    ) -> Result<PublishedBatch> {
        if events.is_empty() {
            return Err(Problem::Empty.at("events"));
        }
        match self.commit(publisher, events).await {
            Ok(accepted) => {
                let deliveries = accepted.iter().map(|event| event.webhooks.len()).sum();
                let data =
                    aside_if_many(deliveries, || accepted.into_iter().map(Into::into).collect());
                Ok(PublishedBatch { data })
            }
            Err((error, Some(index))) => Err(error.in_item("events", index)),
            Err((error, None)) => Err(error),
        }
    }

    pub(crate) async fn commit(
        &self,
        publisher: Option<Publisher>,
        events: &[NewEvent<'_>],
    ) -> Result<Vec<Accepted>, Rejection> {
        let events: Vec<_> = events.iter().collect();
        match self.accept(publisher, &events).await {
            Err(refusal)
                if matches!(refusal.0.kind(), ErrorKind::Invalid | ErrorKind::TooLarge) =>
            {
                Box::pin(self.accept_unless_answered(publisher, &events, refusal)).await
            }
            result => result,
        }
    }

    /// Some of the events were refused: tries again without those that have had an answer.
    async fn accept_unless_answered(
        &self,
        publisher: Option<Publisher>,
        events: &[&NewEvent<'_>],
        refusal: Rejection,
    ) -> Result<Vec<Accepted>, Rejection> {
        let mut answers = self.first_answers(events).await.map_err(|error| (error, None))?;
        let places: Vec<_> = (0..events.len()).filter(|at| answers[*at].is_none()).collect();
        if places.len() == events.len() {
            return Err(refusal);
        }
        if !places.is_empty() {
            let new: Vec<_> = places.iter().map(|at| events[*at]).collect();
            let accepted = self.accept(publisher, &new).await;
            let accepted = accepted.map_err(|(error, at)| (error, at.map(|at| places[at])))?;
            places.iter().zip(accepted).for_each(|(at, answer)| answers[*at] = Some(answer));
        }
        Ok(answers.into_iter().flatten().collect())
    }

    /// For a body that is past today's limit: the first answers, if it only repeats events.
    pub async fn repeat_only(
        &self,
        publisher: Publisher,
        events: &[NewEvent<'_>],
    ) -> Result<Option<PublishedBatch>> {
        // No commit follows to notice a key that has been revoked.
        self.caller_with(publisher.hash).await?;
        let answers = self.first_answers(&Vec::from_iter(events)).await?;
        let data: Option<Vec<_>> = answers.into_iter().map(|it| it.map(Into::into)).collect();
        Ok(data.filter(|data| !data.is_empty()).map(|data| PublishedBatch { data }))
    }

    async fn accept(
        &self,
        mut publisher: Option<Publisher>,
        events: &[&NewEvent<'_>],
    ) -> Result<Vec<Accepted>, Rejection> {
        let mut caught_up = false;
        for _ in 0..TRIES {
            match self.validate_all(events).await {
                Ok(publications) => {
                    let key_read_at = publisher.map(|publisher| publisher.read_at);
                    match self.dispatcher.publish(publications, key_read_at).await {
                        Ok(accepted) => return Ok(accepted),
                        Err(Refusal::Stale) => {}
                        Err(refusal @ Refusal::KeyReused(index)) => {
                            return Err((refusal.into(), Some(index)));
                        }
                        Err(refusal) => return Err((refusal.into(), None)),
                    }
                }
                Err(rejection) if caught_up || rejection.0.retry_after().is_some() => {
                    return Err(rejection);
                }
                // The refusal may rest on a tenant that has since changed, or on a revoked key.
                Err(_) => {
                    Box::pin(self.refresh(events)).await.map_err(|error| (error, None))?;
                    caught_up = true;
                }
            }
            if let Some(publisher) = &mut publisher {
                *publisher =
                    self.publisher_with(publisher.hash).await.map_err(|error| (error, None))?;
            }
        }
        Err((Refusal::Stale.into(), None))
    }

    /// Counts a publish that a front refuses for lack of memory.
    pub fn shed_publish(&self) -> Error {
        self.context.metrics.overloaded.inc();
        Problem::Overloaded.into()
    }

    /// Learns of changes to the events' tenants, and to the platform's keys.
    pub(crate) async fn refresh(&self, events: &[&NewEvent<'_>]) -> Result<()> {
        let tenants: Vec<_> = events.iter().map(|event| event.tenant.to_string()).collect();
        let context = self.context.clone();
        self.read(move |tx| Ok(context.tenants.refresh(tx, &tenants)?)).await
    }

    pub(crate) async fn validate_all(
        &self,
        events: &[&NewEvent<'_>],
    ) -> Result<Vec<Publication>, Rejection> {
        let most = self.settings.limits.batch_events;
        if events.len() > most {
            return Err((Problem::TooManyEvents { most }.into(), None));
        }
        let mut publications = Vec::with_capacity(events.len());
        for (index, event) in events.iter().enumerate() {
            let snapshot = self.snapshot(&event.tenant).await;
            let publication = snapshot.and_then(|snapshot| self.validate(snapshot, event));
            publications.push(publication.map_err(|error| (error, Some(index)))?);
        }
        Ok(publications)
    }

    pub(crate) async fn snapshot(&self, tenant: &str) -> Result<Arc<TenantSnapshot>> {
        match self.context.tenants.cached(tenant) {
            Some(snapshot) => Ok(snapshot),
            None => Box::pin(self.load_missing_snapshot(tenant)).await,
        }
    }

    /// One at a time, since each load may bring the tenants that others are waiting for.
    async fn load_missing_snapshot(&self, tenant: &str) -> Result<Arc<TenantSnapshot>> {
        let _turn = wait_for(&self.shares.loading).await?;
        match self.context.tenants.cached(tenant) {
            Some(snapshot) => Ok(snapshot),
            None => self.load_snapshot(tenant).await,
        }
    }

    pub(crate) async fn load_snapshot(&self, tenant: &str) -> Result<Arc<TenantSnapshot>> {
        check_name("tenant", tenant)?;
        let (context, id) = (self.context.clone(), tenant.to_owned());
        let snapshot = self.read(move |tx| Ok(context.tenants.load_by_id(tx, &id)?)).await?;
        snapshot.ok_or_else(|| Error::no_such_tenant(tenant))
    }

    fn validate(&self, snapshot: Arc<TenantSnapshot>, event: &NewEvent) -> Result<Publication> {
        if snapshot.tenant.row_id == TenantId::OPERATOR {
            return Err(Error::no_such_tenant(&event.tenant));
        }
        let limits = &self.settings.limits;
        if event.data.get().len() > limits.data_bytes {
            return Err(limits.data_too_large());
        }
        check_optional_name("idempotencyKey", event.idempotency_key.as_deref())?;
        check_optional_name("subject", event.subject.as_deref())?;
        event.tags.iter().try_for_each(|tags| check_tags(tags, MOST_TAGS))?;
        let contract =
            snapshot.contract.as_ref().ok_or_else(|| contract_missing(&snapshot.tenant))?;
        let links = self.presign_links(contract, event)?;
        let links: Vec<_> = links.iter().map(|(field, url)| (*field, url.as_deref())).collect();
        let data = contract
            .check_data(
                &event.event_type,
                event.data.get(),
                event.environment,
                &links,
                limits.data_depth,
            )
            .map_err(|invalid| Problem::invalid(invalid.problem).at(&invalid.field))?;
        Ok(Publication {
            format: contract.body.clone(),
            environment: event.environment,
            event_type: Arc::from(&*event.event_type),
            data: Arc::from(&*data),
            occurred_at: event.occurred_at,
            subject: event.subject.clone(),
            tags: event.tags.clone().unwrap_or_default(),
            idempotency: event.idempotency(),
            only_for: None,
            snapshot,
        })
    }

    /// A link that cannot be made is left out, and the event still goes.
    fn presign_links<'e>(
        &self,
        contract: &Contract,
        event: &'e NewEvent,
    ) -> Result<Vec<(&'e str, Option<String>)>> {
        let links = event.links.iter().flatten().map(|(field, object)| {
            let object = object.as_deref().filter(|object| !object.is_empty());
            object.iter().try_for_each(|object| check_object_key(field, object))?;
            let wanted = object.zip(contract.link_lifetime(&event.event_type, field));
            let url = wanted.and_then(|(object, lifetime)| match &self.settings.presigner {
                Some(presigner) => Some(presigner.presign(object, lifetime, self.now())),
                None => {
                    tracing::warn!(field, "a link is left out, since --s3-bucket is not set");
                    None
                }
            });
            Ok((field.as_str(), url))
        });
        links.collect()
    }
}
