//! The receiver's half of a scheme.

use std::{
    borrow::Cow,
    fmt,
    time::{Duration, SystemTime},
};

use http::{HeaderMap, StatusCode};

use crate::{
    Field, Header, Scheme, SecretError, facts::percent_encode_invisible, key::CheckingKey,
};

/// Bounds the work that one request can cause.
const MOST_SIGNATURES: usize = 16;

/// Why a request was refused. The message never holds a secret or the expected signature.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VerifyError {
    #[error("the {0} header is missing")]
    MissingHeader(String),
    #[error("the {header} header is malformed: expected {expected}")]
    MalformedHeader { header: String, expected: String },
    #[error("the signature does not match: the secret differs, or the request was changed")]
    Mismatch,
    #[error("the timestamp is {} s old, past the tolerance of {} s", age.as_secs(), tolerance.as_secs())]
    Stale { age: Duration, tolerance: Duration },
    #[error("the timestamp is {} s ahead, past the tolerance of {} s", lead.as_secs(), tolerance.as_secs())]
    FromTheFuture { lead: Duration, tolerance: Duration },
    /// The receiver's own fault: see [`Verifier::with_value`].
    #[error("the scheme signs {0}, which no header carries, and the verifier was not given it")]
    UnknownValue(Field),
}

impl VerifyError {
    /// The status to answer with.
    pub fn status(&self) -> StatusCode {
        match self {
            Self::MissingHeader(_) | Self::MalformedHeader { .. } => StatusCode::BAD_REQUEST,
            Self::Mismatch | Self::Stale { .. } | Self::FromTheFuture { .. } => {
                StatusCode::UNAUTHORIZED
            }
            Self::UnknownValue(_) => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

/// What a request that passed has shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verified {
    /// The position, among the verifier's secrets, of the first that matched.
    pub secret: usize,
    /// When the attempt was signed, if the scheme signs that.
    pub signed_at: Option<SystemTime>,
}

/// Checks requests against a scheme and one or more secrets.
#[derive(Clone)]
pub struct Verifier {
    scheme: Scheme,
    keys: Vec<CheckingKey>,
    tolerance: Duration,
    known: Vec<(Field, String)>,
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verifier").field("scheme", &self.scheme).finish_non_exhaustive()
    }
}

impl Verifier {
    /// During a rotation, give both secrets. Under Ed25519, give public keys.
    pub fn new(
        scheme: Scheme,
        secrets: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, SecretError> {
        let parts = scheme.parts();
        let keys = secrets
            .into_iter()
            .map(|secret| CheckingKey::new(parts.algorithm, &parts.secret, secret.as_ref()))
            .collect::<Result<Vec<_>, _>>()?;
        if keys.is_empty() {
            return Err(SecretError::Missing);
        }
        Ok(Self { tolerance: parts.tolerance, scheme, keys, known: Vec::new() })
    }

    /// Replaces the scheme's tolerance for the signed time.
    #[must_use]
    pub fn with_tolerance(self, tolerance: Duration) -> Self {
        Self { tolerance, ..self }
    }

    /// Fixes a signed value, such as [`Field::Url`], in place of reading it from a header.
    #[must_use]
    pub fn with_value(mut self, field: Field, value: &str) -> Self {
        self.known.insert(0, (field, percent_encode_invisible(value.into()).into()));
        self
    }

    pub fn scheme(&self) -> &Scheme {
        &self.scheme
    }

    /// Checks a request now. `body` must be the bytes as they arrived, before any parsing.
    pub fn verify(&self, headers: &HeaderMap, body: &[u8]) -> Result<Verified, VerifyError> {
        self.verify_at(headers, body, SystemTime::now())
    }

    /// Checks a request as of `now`. The time is judged last, so a request that is refused as
    /// stale did have a valid signature.
    pub fn verify_at(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        now: SystemTime,
    ) -> Result<Verified, VerifyError> {
        let signatures = self.signatures(headers)?;
        let signed_at = self.signed_at(headers)?;
        let message =
            self.scheme.message(body, |field| self.value(headers, field).map(Cow::from))?;
        let secret = self.keys.iter().position(|key| key.accepts_any(&message, &signatures));
        let secret = secret.ok_or(VerifyError::Mismatch)?;
        let tolerance = self.tolerance;
        match signed_at.map(|time| now.duration_since(time).map_err(|early| early.duration())) {
            Some(Ok(age)) if age > tolerance => Err(VerifyError::Stale { age, tolerance }),
            Some(Err(lead)) if lead > tolerance => {
                Err(VerifyError::FromTheFuture { lead, tolerance })
            }
            _ => Ok(Verified { secret, signed_at }),
        }
    }

    fn value<'a>(&'a self, headers: &'a HeaderMap, field: Field) -> Result<&'a str, VerifyError> {
        if let Some((_, value)) = self.known.iter().find(|(known, _)| *known == field) {
            return Ok(value);
        }
        let header = self.scheme.parts().header_with(field);
        self.read(headers, header.ok_or(VerifyError::UnknownValue(field))?, 0, field)
    }

    fn signed_at(&self, headers: &HeaderMap) -> Result<Option<SystemTime>, VerifyError> {
        let parts = self.scheme.parts();
        let Some(field @ Field::AttemptTime(format)) = parts.signed_time() else { return Ok(None) };
        let header = parts.header_with(field).expect("checked when the scheme was made");
        let time = format.read(self.value(headers, field)?);
        time.map(Some).ok_or_else(|| self.malformed(header, 0))
    }

    /// The well-formed signatures. Entries of another shape may be of a version we do not know.
    fn signatures(&self, headers: &HeaderMap) -> Result<Vec<Vec<u8>>, VerifyError> {
        let (parts, header) = (self.scheme.parts(), self.scheme.signature_header());
        let first = self.read(headers, header, 0, Field::Signatures)?;
        let entries: Box<dyn Iterator<Item = &str>> = if header.is_numbered() {
            let read = |position| self.read(headers, header, position, Field::Signatures).ok();
            Box::new((0..MOST_SIGNATURES).map_while(read))
        } else if parts.separator.is_empty() {
            Box::new([first].into_iter())
        } else {
            Box::new(first.split(&parts.separator))
        };
        // One spelling only: a receiver may use the signature's text to recognise a repeat.
        let decode =
            |text| parts.encoding.decode(text).filter(|bytes| parts.encoding.encode(bytes) == text);
        let signatures: Vec<_> = entries
            .filter_map(|entry| decode(parts.entry.capture(entry, Field::Signature)?))
            .filter(|signature| signature.len() == parts.algorithm.signature_length())
            .take(MOST_SIGNATURES)
            .collect();
        if signatures.is_empty() { Err(self.malformed(header, 0)) } else { Ok(signatures) }
    }

    fn read<'h>(
        &self,
        headers: &'h HeaderMap,
        header: &Header,
        position: usize,
        field: Field,
    ) -> Result<&'h str, VerifyError> {
        let name = header.name_at(position);
        let value = headers.get(&*name).ok_or_else(|| VerifyError::MissingHeader(name.into()))?;
        let captured = value.to_str().ok().and_then(|text| header.value.capture(text, field));
        captured.ok_or_else(|| self.malformed(header, position))
    }

    fn malformed(&self, header: &Header, position: usize) -> VerifyError {
        let parts = self.scheme.parts();
        let (length, encoding) = (parts.algorithm.signature_length(), parts.encoding.name());
        let mut expected = String::new();
        header.value.write(&mut expected, |field, out| match field {
            Field::Signatures => parts.entry.write(out, |field, out| match field {
                Field::Signature => out.push_str(&format!("<{length} bytes in {encoding}>")),
                _ => out.push_str("<number>"),
            }),
            _ => out.push_str(&format!("<{}>", field.name())),
        });
        VerifyError::MalformedHeader { header: header.name_at(position).into(), expected }
    }
}
