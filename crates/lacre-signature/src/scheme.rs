//! A way of signing requests, and the sender's half of it.

use std::{borrow::Cow, time::Duration};

use http::HeaderName;

use crate::{
    Algorithm, Encoding, Facts, Field, KeyDerivation, Piece, SecretError, SecretFormat, Template,
    TemplateError, key,
};

/// One header of every request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// With `{key_number}` or `{key_index}` in it, the header is sent once for each secret.
    pub name: Template,
    pub value: Template,
}

impl Header {
    pub fn new(name: &str, value: &str) -> Result<Self, TemplateError> {
        Ok(Self { name: name.parse()?, value: value.parse()? })
    }

    /// Whether the header is sent once for each secret.
    pub fn is_numbered(&self) -> bool {
        self.name.as_literal().is_none()
    }

    /// Whether a request's header of that name, in any letter case, is this one.
    pub fn is_named(&self, name: &str) -> bool {
        if let Some(own) = self.name.as_literal() {
            return own.eq_ignore_ascii_case(name);
        }
        let (own, name) = (self.name.to_string().to_ascii_lowercase(), name.to_ascii_lowercase());
        let number = || {
            let (before, after) = (own.split_once('{')?.0, own.split_once('}')?.1);
            name.strip_prefix(before)?.strip_suffix(after)
        };
        number().is_some_and(|n| !n.is_empty() && n.bytes().all(|byte| byte.is_ascii_digit()))
    }

    pub(crate) fn name_at(&self, position: usize) -> Cow<'_, str> {
        self.name.as_literal().map(Cow::Borrowed).unwrap_or_else(|| {
            let mut name = String::new();
            self.name.write(&mut name, |field, out| write_position(field, position, out));
            name.into()
        })
    }
}

fn is_position(field: Field) -> bool {
    matches!(field, Field::KeyIndex | Field::KeyNumber)
}

fn write_position(field: Field, position: usize, out: &mut String) {
    out.push_str(&(position + usize::from(field == Field::KeyNumber)).to_string());
}

/// The plain parts of a [`Scheme`]: the `[headers]`, `[signature]` and `[secret]` of a contract.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemeParts {
    /// In the order sent. Exactly one holds `{signatures}`.
    pub headers: Vec<Header>,
    pub algorithm: Algorithm,
    /// The string that is signed, which holds `{body}`.
    pub signed: Template,
    pub encoding: Encoding,
    /// How one secret's signature is written, as in `v1,{signature}`.
    pub entry: Template,
    /// What stands between two entries. Empty when a header holds only one.
    pub separator: String,
    /// How far a signed attempt time may be from the receiver's clock, in either direction.
    pub tolerance: Duration,
    pub secret: SecretFormat,
}

/// Which of the [`SchemeParts`] is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Headers,
    /// The header at this position.
    Header(usize),
    Signed,
    Entry,
    Separator,
    Secret,
}

/// Parts that do not make a scheme.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct SchemeError {
    pub part: Part,
    problem: String,
}

impl Part {
    fn require(self, holds: bool, problem: &str) -> Result<(), SchemeError> {
        if holds { Ok(()) } else { Err(SchemeError { part: self, problem: problem.into() }) }
    }

    fn allow(self, template: &Template, allowed: fn(Field) -> bool) -> Result<(), SchemeError> {
        let refuse = |error: TemplateError| SchemeError { part: self, problem: error.to_string() };
        template.allow_only(allowed).map_err(refuse)
    }

    fn require_printable(self, text: &str) -> Result<(), SchemeError> {
        let printable = text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic());
        self.require(printable, "only printable ASCII can be sent in a header")
    }
}

impl SchemeParts {
    fn check_headers(&self) -> Result<(), SchemeError> {
        for (index, header) in self.headers.iter().enumerate() {
            let part = Part::Header(index);
            part.allow(&header.name, is_position)?;
            part.allow(&header.value, |field| field.is_fact() || field == Field::Signatures)?;
            let (name, value) = (header.name_at(0), header.value.to_string());
            let valid = HeaderName::try_from(&*name).is_ok() && header.name.fields().count() < 2;
            part.require(valid, "this is not a valid header name")?;
            part.require_printable(&value)?;
            part.require(value.trim() == value, "a header value cannot start or end with a space")?;
            let overlaps =
                |other: &Header| other.is_named(&name) || header.is_named(&other.name_at(0));
            part.require(!self.headers[..index].iter().any(overlaps), "this header is set twice")?;
            part.require(
                !header.is_numbered() || header.value.has(Field::Signatures),
                "only the header that holds {signatures} can be numbered",
            )?;
        }
        let fields = self.headers.iter().flat_map(|header| header.value.fields());
        let holders = fields.filter(|field| *field == Field::Signatures).count();
        Part::Headers.require(holders == 1, "exactly one header must hold {signatures}")
    }

    fn check_signature(&self) -> Result<(), SchemeError> {
        Part::Signed.allow(&self.signed, |field| field.is_fact() || field == Field::Body)?;
        Part::Signed.require(self.signed.has(Field::Body), "the signed string must hold {body}")?;
        for field in self.signed.fields() {
            let known =
                matches!(field, Field::Body | Field::Url | Field::Tenant | Field::Environment);
            Part::Signed.require(
                known || self.header_with(field).is_some(),
                &format!("{field} is signed, but no header tells it to the receiver"),
            )?;
        }
        Part::Entry.allow(&self.entry, |field| field == Field::Signature || is_position(field))?;
        Part::Entry.require(self.entry.has(Field::Signature), "an entry must hold {signature}")?;
        let entry = self.entry.to_string();
        Part::Entry.require_printable(&entry)?;
        Part::Separator.require_printable(&self.separator)?;
        let in_signature = |c: char| c.is_ascii_alphanumeric() || "+/=-_".contains(c);
        Part::Separator.require(
            self.separator.is_empty()
                || !(entry.contains(&self.separator) || self.separator.chars().all(in_signature)),
            "the separator could also occur inside an entry",
        )
    }

    fn check_secret(&self) -> Result<(), SchemeError> {
        let SecretFormat { prefix, public_prefix, key, .. } = &self.secret;
        let visible = prefix.bytes().chain(public_prefix.bytes()).all(|b| b.is_ascii_graphic());
        Part::Secret
            .require(visible, "a secret's prefix must be printable ASCII without spaces")?;
        if self.algorithm != Algorithm::Ed25519 {
            return Ok(());
        }
        Part::Secret.require(*key == KeyDerivation::Decoded, "ed25519 needs key = \"decoded\"")?;
        Part::Secret.require(
            !prefix.starts_with(public_prefix) && !public_prefix.starts_with(prefix),
            "ed25519 needs a prefix and a public_prefix that tell the two keys apart",
        )
    }

    /// The header from which a receiver reads that field.
    pub fn header_with(&self, field: Field) -> Option<&Header> {
        self.headers.iter().find(|header| header.value.has(field))
    }

    /// The signed time of the attempt, if any. Without one, a captured request stays valid.
    pub fn signed_time(&self) -> Option<Field> {
        self.signed.fields().find(|field| matches!(field, Field::AttemptTime(_)))
    }
}

/// A way of signing requests. To check them, make a [`Verifier`](crate::Verifier) from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scheme(SchemeParts);

impl Scheme {
    pub fn new(parts: SchemeParts) -> Result<Self, SchemeError> {
        parts.check_headers()?;
        parts.check_signature()?;
        parts.check_secret()?;
        Ok(Self(parts))
    }

    pub fn parts(&self) -> &SchemeParts {
        &self.0
    }

    /// The header that holds `{signatures}`.
    pub fn signature_header(&self) -> &Header {
        self.0.header_with(Field::Signatures).expect("checked when the scheme was made")
    }

    /// Whether one request can carry the signatures of several secrets.
    pub fn carries_several_signatures(&self) -> bool {
        !self.0.separator.is_empty() || self.signature_header().is_numbered()
    }

    /// Whether the secret can sign.
    pub fn check_secret(&self, secret: &str) -> Result<(), SecretError> {
        key::sign(self.0.algorithm, &self.0.secret, secret, &[]).map(drop)
    }

    /// What receivers verify with, when the algorithm is Ed25519 and the secret is valid.
    pub fn public_key(&self, secret: &str) -> Option<String> {
        let format = (self.0.algorithm == Algorithm::Ed25519).then_some(&self.0.secret)?;
        let key = format.ed25519_key(secret).ok()?.verifying_key();
        Some(format.public_prefix.clone() + &format.encoding.encode(key.as_bytes()))
    }

    /// Every header of a request, in order. Signatures follow the order of `secrets`; a scheme
    /// with room for only one uses the first.
    pub fn sign(
        &self,
        facts: &Facts,
        body: &[u8],
        secrets: &[&str],
    ) -> Result<Vec<(Cow<'_, str>, String)>, SecretError> {
        let secrets = match secrets {
            [] => return Err(SecretError::Missing),
            [_, _, ..] if !self.carries_several_signatures() => &secrets[..1],
            _ => secrets,
        };
        let Ok(message) =
            self.message(body, |field| Ok::<_, std::convert::Infallible>(facts.header_text(field)));
        let mut headers = Vec::with_capacity(self.0.headers.len() + secrets.len());
        for header in &self.0.headers {
            let share = if header.is_numbered() { 1 } else { secrets.len() };
            for (first, secrets) in secrets.chunks(share).enumerate() {
                let entries = match header.value.has(Field::Signatures) {
                    true => self.entries(&message, secrets, first)?,
                    false => String::new(),
                };
                let mut value = String::with_capacity(entries.len() + 40);
                header.value.write(&mut value, |field, out| match field {
                    Field::Signatures => out.push_str(&entries),
                    _ => out.push_str(&facts.header_text(field)),
                });
                headers.push((header.name_at(first), value));
            }
        }
        Ok(headers)
    }

    fn entries(
        &self,
        message: &key::Chunks,
        secrets: &[&str],
        first: usize,
    ) -> Result<String, SecretError> {
        let mut entries = String::with_capacity(secrets.len() * 96);
        for (position, secret) in (first..).zip(secrets) {
            let signature = key::sign(self.0.algorithm, &self.0.secret, secret, message)?;
            if position > first {
                entries.push_str(&self.0.separator);
            }
            self.0.entry.write(&mut entries, |field, out| match field {
                Field::Signature => out.push_str(&self.0.encoding.encode(&signature)),
                _ => write_position(field, position, out),
            });
        }
        Ok(entries)
    }

    /// The signed string, with `value` supplying every field but the body.
    pub(crate) fn message<'a, E>(
        &'a self,
        body: &'a [u8],
        value: impl Fn(Field) -> Result<Cow<'a, str>, E>,
    ) -> Result<Vec<Cow<'a, [u8]>>, E> {
        let chunk = |piece: &'a Piece| match piece {
            Piece::Text(text) => Ok(text.as_bytes().into()),
            Piece::Field(Field::Body) => Ok(body.into()),
            Piece::Field(field) => value(*field).map(|text| match text {
                Cow::Borrowed(text) => text.as_bytes().into(),
                Cow::Owned(text) => text.into_bytes().into(),
            }),
        };
        self.0.signed.pieces().iter().map(chunk).collect()
    }
}
