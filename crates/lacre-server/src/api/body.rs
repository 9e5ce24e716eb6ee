//! Reading request bodies, within limits of size, time and memory.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    extract::{FromRequest, Request},
};
use http_body_util::BodyExt;
use lacre_service::{Error, ErrorKind, Result, parse_json};
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::reply::ApiError;

/// For every route that does not publish.
const USUAL_LIMIT: usize = 512 << 10;
const DEADLINE: Duration = Duration::from_secs(30);
/// A body up to this size is bounded by the number of connections alone.
const SMALL: usize = 32 << 10;
/// A body claims no more than this, so that one under a raised limit still fits the share.
const LARGEST_CLAIM: usize = 32 << 20;

/// The bytes of large bodies that the process may hold at once. Publishers have their own share,
/// so that no tenant can crowd them out.
static PUBLISHERS_MEMORY: Semaphore = Semaphore::const_new(32 << 20);
static OTHERS_MEMORY: Semaphore = Semaphore::const_new(16 << 20);

pub(super) struct Payload {
    pub bytes: Vec<u8>,
    memory: Option<SemaphorePermit<'static>>,
}

impl Payload {
    /// `too_large` names the limit.
    pub async fn of_publisher(
        body: Body,
        limit: usize,
        too_large: impl Fn() -> Error,
    ) -> Result<Self> {
        Self::read(body, limit, too_large, &PUBLISHERS_MEMORY).await
    }

    async fn read(
        mut body: Body,
        limit: usize,
        too_large: impl Fn() -> Error,
        share: &'static Semaphore,
    ) -> Result<Self> {
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        if announced > limit {
            return Err(too_large());
        }
        let mut payload = Self { bytes: Vec::with_capacity(announced.min(SMALL)), memory: None };
        let reading = async {
            while let Some(frame) = body.frame().await {
                let cut_short = |_| {
                    Error::new(ErrorKind::Malformed, "unreadable_body", "The body was cut short")
                };
                let Ok(chunk) = frame.map_err(cut_short)?.into_data() else { continue };
                let length = payload.bytes.len() + chunk.len();
                if length > limit {
                    return Err(too_large());
                }
                if length > SMALL && payload.memory.is_none() {
                    // All at once: bodies that each held a part could all fail to finish.
                    let whole = if announced > 0 { announced } else { limit };
                    let permit = share.try_acquire_many(whole.min(LARGEST_CLAIM) as u32);
                    payload.memory = Some(permit.map_err(|_| Error::overloaded())?);
                    payload.bytes.reserve_exact(announced.saturating_sub(payload.bytes.len()));
                }
                payload.bytes.extend_from_slice(&chunk);
            }
            Ok(())
        };
        let too_slow = |_| {
            Error::new(
                ErrorKind::TooSlow,
                "timeout",
                format!("The body did not arrive within {DEADLINE:?}"),
            )
        };
        tokio::time::timeout(DEADLINE, reading).await.map_err(too_slow)??;
        Ok(payload)
    }
}

/// A JSON body, whatever its `Content-Type` says.
pub(super) struct Input<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Input<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let too_large = || Error::too_large("The body", USUAL_LIMIT, "bytes");
        let payload =
            Payload::read(request.into_body(), USUAL_LIMIT, too_large, &OTHERS_MEMORY).await?;
        Ok(Self(parse_json(&payload.bytes)?))
    }
}
