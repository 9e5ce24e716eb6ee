//! Making a request act once, however often it arrives: the `Idempotency-Key` header, and every
//! form of the portal.
//!
//! A front puts a [`RequestKey`] on the caller's permission, so a repeat is authorised like any
//! other request. The operation's answer is stored in the transaction that acts, and a repeat on
//! any node gets that answer in place of acting. A refusal stores nothing, so it can be mended and
//! sent again under the same key. Events do not come this way: their keys are stored with them.

use std::{sync::Arc, time::Duration};

use lacre_store::{Earlier, Owners, StoreError, Tx};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use crate::{Problem, Result, Service, audit::Author, input::check_name};

pub const IDEMPOTENCY_KEY: &str = "Idempotency-Key";

const HEADER_LIFETIME: Duration = Duration::from_hours(24);
/// Long enough for a double click or a reload. After it, Back shows no secret again.
const FORM_LIFETIME: Duration = Duration::from_mins(5);
/// How often a repeat looks for the answer of a send that is still open.
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// What a send gets beyond its own timeout, before its node is taken for dead.
const TIME_TO_SAVE: Duration = Duration::from_secs(10);

type Hash = [u8; 32];

fn hash_of(parts: impl Serialize) -> Hash {
    Sha256::digest(serde_json::to_vec(&parts).expect("plain data always serialises")).into()
}

/// What tells a repeat from a new request.
#[derive(Clone, Copy, Debug)]
pub struct RequestKey {
    key_and_route: Hash,
    content: Hash,
    lifetime: Duration,
}

impl RequestKey {
    /// `route` is the request's path, with its ids.
    pub fn of_header(key: &str, route: &str, content: impl Serialize) -> Result<Self> {
        check_name(IDEMPOTENCY_KEY, key)?;
        Ok(Self { lifetime: HEADER_LIFETIME, ..Self::new(("header", key, route), content) })
    }

    /// `key` is random, and new for each form that is shown.
    pub fn of_form(key: &str, route: &str, content: impl Serialize) -> Self {
        Self::new(("form", key, route), content)
    }

    fn new(key_and_route: impl Serialize, content: impl Serialize) -> Self {
        let (key_and_route, content) = (hash_of(key_and_route), hash_of(content));
        Self { key_and_route, content, lifetime: FORM_LIFETIME }
    }
}

/// The result of an operation, which a repeat gets again.
pub(crate) trait Answer: Serialize + DeserializeOwned + Send + 'static {
    /// The id of what it holds the secret of. Deleting that deletes the stored answer.
    fn object(&self) -> Option<&str> {
        None
    }
}

impl Answer for () {}

/// A request key, for one credential in one tenant and environment.
struct Scoped {
    hash: Hash,
    key: RequestKey,
    author: Author,
}

impl Scoped {
    fn of(author: &Author) -> Option<Self> {
        let key = author.request_key?;
        // A tenant that only the body names is content, as when it is being created.
        let account = author.tenant.as_ref().zip(author.environment);
        let hash = hash_of((author.api_key, account, key.key_and_route));
        Some(Self { hash, key, author: author.clone() })
    }

    fn decode<T: Answer>(&self, stored: &[u8]) -> Result<T> {
        let json = stored.strip_prefix(&self.key.content).ok_or(Problem::RequestKeyReused)?;
        Ok(serde_json::from_slice(json).map_err(StoreError::from)?)
    }

    fn save<T: Answer>(&self, tx: &mut Tx, answer: T) -> Result<T> {
        // The content's hash is sealed too, since the content may be a secret that can be guessed.
        let mut stored = self.key.content.to_vec();
        serde_json::to_writer(&mut stored, &answer).map_err(StoreError::from)?;
        let owners = Owners { tenant: self.author.tenant.as_deref(), object: answer.object() };
        tx.save_answer(&self.hash, &stored, owners, self.author.now + self.key.lifetime)?;
        Ok(answer)
    }
}

impl Author {
    /// Does the work, unless this is a repeat. One request may call it once.
    pub(crate) fn once<T: Answer>(
        &self,
        tx: &mut Tx,
        work: impl FnOnce(&mut Tx) -> Result<T>,
    ) -> Result<T> {
        let Some(scoped) = Scoped::of(self) else { return work(tx) };
        match tx.reserve_answer(&scoped.hash, self.now, self.now + scoped.key.lifetime)? {
            Earlier::Answered(stored) => scoped.decode(&stored),
            Earlier::Running => Err(Problem::Overloaded.into()),
            Earlier::None => work(tx).and_then(|answer| scoped.save(tx, answer)),
        }
    }

    /// Lets the work of [`Service::once_outside`] commit its answer with its last write.
    pub(crate) fn save_answer<T: Answer>(&self, tx: &mut Tx, answer: T) -> Result<T> {
        match Scoped::of(self) {
            Some(scoped) => scoped.save(tx, answer),
            None => Ok(answer),
        }
    }
}

impl Service {
    /// The first answer, if this is a repeat. An operation asks before any check that could fail
    /// now though it passed then, such as resolving a host.
    pub(crate) async fn recall<T: Answer>(&self, author: &Author) -> Result<Option<T>> {
        let Some(scoped) = Scoped::of(author) else { return Ok(None) };
        self.read(move |tx| {
            let stored = tx.answer(&scoped.hash, scoped.author.now)?;
            stored.map(|stored| scoped.decode(&stored)).transpose()
        })
        .await
    }

    /// Like [`Author::once`], for work that no transaction can hold, such as a test send, and that
    /// ends within `timeout`. A repeat waits for the first one's answer.
    pub(crate) async fn once_outside<T: Answer>(
        self: &Arc<Self>,
        author: &Author,
        timeout: Duration,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let Some(scoped) = Scoped::of(author) else { return work.await };
        let service = self.clone();
        // A task of its own: a second click hangs up on the first, whose answer it then needs.
        let task = tokio::spawn(async move { service.reserve_and_do(scoped, timeout, work).await });
        task.await.unwrap_or_else(|_| Err(Problem::StoreUnavailable.into()))
    }

    async fn reserve_and_do<T: Answer>(
        &self,
        scoped: Scoped,
        timeout: Duration,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let hash = scoped.hash;
        loop {
            let now = self.now();
            let until = now + timeout + TIME_TO_SAVE;
            match self.write(move |tx| Ok(tx.reserve_answer(&hash, now, until)?)).await? {
                Earlier::Answered(stored) => return scoped.decode(&stored),
                Earlier::Running => tokio::time::sleep(LOOK_EVERY).await,
                Earlier::None => break,
            }
        }
        match work.await {
            Ok(answer) => self.write(move |tx| scoped.save(tx, answer)).await,
            Err(error) => self.write(move |tx| Ok(tx.release_answer(&hash)?)).await.and(Err(error)),
        }
    }
}
