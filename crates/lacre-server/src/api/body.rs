//! Reading request bodies, within limits of size, time and memory.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, HttpBody},
    extract::{FromRequest, FromRequestParts, Request},
    http::{header::CONTENT_ENCODING, request::Parts},
};
use http_body_util::BodyExt;
use lacre_core::name;
use lacre_service::{Acting, Error, Problem, RequestKey, Result, Service, parse_json};
use serde::de::DeserializeOwned;

use super::{
    extract::{As, bearer, header_text, idempotency_key},
    reply::ApiError,
};
use crate::memory::{Budget, Claim, SMALL};

/// For every route that does not publish.
const USUAL_LIMIT: usize = 512 << 10;
const DEADLINE: Duration = Duration::from_secs(30);

/// Publishers have their own, so that no tenant can crowd them out.
static PUBLISHERS_MEMORY: Budget = Budget::new(32 << 20, usize::MAX);
static OTHERS_MEMORY: Budget = Budget::new(16 << 20, 4 << 20);

pub(super) struct Payload {
    pub bytes: Vec<u8>,
    memory: Vec<Claim>,
}

impl Payload {
    /// `too_large` names the limit.
    pub async fn of_publisher(
        lacre: &Service,
        head: &Parts,
        body: Body,
        limit: usize,
        too_large: impl Fn() -> Error,
    ) -> Result<Self> {
        check_encoding(head)?;
        let claim = |bytes| PUBLISHERS_MEMORY.claim("", bytes).ok_or_else(|| lacre.shed_publish());
        Self::read(body, limit, too_large, claim).await
    }

    async fn of_others(head: &Parts, body: Body) -> Result<Self> {
        check_encoding(head)?;
        let too_large = || Problem::TooManyBytes { most: USUAL_LIMIT, detail: "The body" }.into();
        let claim = |bytes| {
            OTHERS_MEMORY.claim(bearer(head)?, bytes).ok_or_else(|| Problem::Overloaded.into())
        };
        let mut payload = Self::read(body, USUAL_LIMIT, too_large, claim).await?;
        // How PHP writes a body in which every field was left out.
        if payload.bytes.trim_ascii() == b"[]" {
            payload.bytes.clear();
        }
        Ok(payload)
    }

    async fn read(
        mut body: Body,
        limit: usize,
        too_large: impl Fn() -> Error,
        claim: impl Fn(usize) -> Result<Claim>,
    ) -> Result<Self> {
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        if announced > limit {
            return Err(too_large());
        }
        let mut payload =
            Self { bytes: Vec::with_capacity(announced.min(SMALL)), memory: Vec::new() };
        let reading = async {
            while let Some(frame) = body.frame().await {
                let cut_short = |_| Problem::BodyCutShort;
                let Ok(chunk) = frame.map_err(cut_short)?.into_data() else { continue };
                let length = payload.bytes.len() + chunk.len();
                if length > limit {
                    return Err(too_large());
                }
                let claimed: usize = payload.memory.iter().map(Claim::bytes).sum();
                if length > claimed.max(SMALL) {
                    let room = if announced > 0 { announced } else { limit.min(2 * length) };
                    payload.memory.push(claim(room - claimed)?);
                    payload.bytes.reserve_exact(room - payload.bytes.len());
                }
                payload.bytes.extend_from_slice(&chunk);
            }
            Ok(())
        };
        let too_slow = |_| Problem::BodyTooSlow { seconds: DEADLINE.as_secs() };
        tokio::time::timeout(DEADLINE, reading).await.map_err(too_slow)??;
        Ok(payload)
    }
}

fn check_encoding(head: &Parts) -> Result<()> {
    // Some clients put their character set here, which is no reason to refuse them.
    let is_plain =
        |it: &str| ["", "identity", "utf-8"].iter().any(|plain| it.eq_ignore_ascii_case(plain));
    match header_text(&head.headers, CONTENT_ENCODING.as_str()).filter(|it| !is_plain(it)) {
        Some(encoding) => Err(Problem::EncodedBody { encoding: name::excerpt(&encoding) }.into()),
        None => Ok(()),
    }
}

/// A JSON body, whatever its `Content-Type` says.
pub(super) struct Input<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Input<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let (head, body) = request.into_parts();
        Ok(Self(parse_json(&Payload::of_others(&head, body).await?.bytes)?))
    }
}

/// A permission and a JSON body, for a route that honours `Idempotency-Key`.
pub(super) struct Once<P, T>(pub P, pub T);

impl<P: Acting + Send, T: DeserializeOwned> FromRequest<Arc<Service>> for Once<P, T>
where
    As<P>: FromRequestParts<Arc<Service>, Rejection = ApiError>,
{
    type Rejection = ApiError;

    async fn from_request(request: Request, lacre: &Arc<Service>) -> Result<Self, ApiError> {
        let (mut head, body) = request.into_parts();
        let As(mut permission) = As::<P>::from_request_parts(&mut head, lacre).await?;
        let payload = Payload::of_others(&head, body).await?;
        let input = parse_json(&payload.bytes)?;
        if let Some(key) = idempotency_key(&head.headers) {
            // A retry may be serialised afresh, with its members in another order.
            let mut content: serde_json::Value = parse_json(&payload.bytes)?;
            content.sort_all_objects();
            let route = percent_encoding::percent_decode_str(head.uri.path()).decode_utf8_lossy();
            permission = permission.once(RequestKey::of_header(&key, &route, content)?);
        }
        Ok(Self(permission, input))
    }
}

#[cfg(test)]
mod tests {

    use futures_util::{StreamExt, stream};

    use super::*;

    async fn read(body: Body, budget: &'static Budget) -> Result<Payload> {
        let claim = |bytes| budget.claim("", bytes).ok_or_else(|| Problem::Overloaded.into());
        Payload::read(body, USUAL_LIMIT, || unreachable!("it is within its limit"), claim).await
    }

    fn chunks(count: usize) -> impl stream::Stream<Item = Result<Vec<u8>, !>> {
        stream::iter(vec![Ok(vec![b' '; SMALL]); count])
    }

    #[tokio::test(start_paused = true)]
    async fn a_body_that_stalls_gets_408_and_gives_its_memory_back() {
        static BUDGET: Budget = Budget::new(1, 1);
        let stalling = Body::from_stream(chunks(2).chain(stream::pending()));

        let error = read(stalling, &BUDGET).await.err().unwrap();

        assert_eq!((error.status(), error.code()), (408, "timeout"));
        assert!(BUDGET.claim("", 1).is_some());
    }

    #[tokio::test]
    async fn a_chunked_body_claims_by_its_size_and_gets_503_once_the_memory_is_taken() {
        static BUDGET: Budget = Budget::new(USUAL_LIMIT, USUAL_LIMIT);
        let of_chunks = |count| read(Body::from_stream(chunks(count)), &BUDGET);
        let mut held = Vec::new();
        for _ in 0..4 {
            held.push(of_chunks(2).await.unwrap());
        }

        let error = of_chunks(2).await.err().unwrap();

        assert_eq!(
            (error.status(), error.code(), error.retry_after()),
            (503, "overloaded", Some(1))
        );
        assert!(of_chunks(1).await.is_ok());
        held.clear();
        assert_eq!(of_chunks(16).await.unwrap().bytes.len(), USUAL_LIMIT);
    }
}
