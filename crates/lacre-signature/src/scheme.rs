//! A way of signing requests, and the sender's half of it.
//!
//! A request can carry several signatures, each in its own header and all made from one secret.
//! The first is the main one: a secret must be able to make it, and a request must have it. The
//! others are for receivers that expect another format. One of those is left out when it cannot
//! take its key from the secret, so that adding a signature never stops a webhook whose secret is
//! older than it.

use std::borrow::Cow;

use crate::{
    Algorithm, Facts, Field, Header, Piece, SchemeError, SchemeParts, SecretError, escape::escape,
    header::write_position, key, parts,
};

/// A way of signing requests. To check them, make a [`Verifier`](crate::Verifier) from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scheme {
    headers: Vec<Header>,
    signatures: Vec<SchemeParts>,
    /// For each header, the position of the signature that it holds.
    held: Vec<Option<usize>>,
}

impl Scheme {
    /// A scheme with one signature.
    pub fn new(parts: SchemeParts) -> Result<Self, SchemeError> {
        Self::with_signatures(parts.headers.clone(), vec![parts])
    }

    /// A scheme that sends `headers`, in that order. Each signature has those of them that its
    /// receivers read: its own, and any that carry what it signs.
    pub fn with_signatures(
        headers: Vec<Header>,
        signatures: Vec<SchemeParts>,
    ) -> Result<Self, SchemeError> {
        parts::check(&headers, &signatures)?;
        let held = |header| signatures.iter().position(|parts| parts.signature_header() == header);
        Ok(Self { held: headers.iter().map(held).collect(), headers, signatures })
    }

    /// Every header, in the order sent.
    pub fn headers(&self) -> &[Header] {
        &self.headers
    }

    /// Every signature, the main one first.
    pub fn signatures(&self) -> &[SchemeParts] {
        &self.signatures
    }

    /// The main signature.
    pub fn parts(&self) -> &SchemeParts {
        &self.signatures[0]
    }

    /// The header that holds the main signature.
    pub fn signature_header(&self) -> &Header {
        self.parts().signature_header()
    }

    /// Whether one request can carry the signatures of several secrets.
    pub fn carries_several_signatures(&self) -> bool {
        let has_room = |parts: &SchemeParts| {
            !parts.separator.is_empty() || parts.signature_header().is_numbered()
        };
        self.signatures.iter().all(has_room)
    }

    /// Whether the secret can make the main signature.
    pub fn check_secret(&self, secret: &str) -> Result<(), SecretError> {
        key::sign(self.parts().algorithm, &self.parts().secret, secret, &[]).map(drop)
    }

    /// What receivers verify with, when a signature is Ed25519 and the secret is valid for it.
    pub fn public_key(&self, secret: &str) -> Option<String> {
        let parts = self.signatures.iter().find(|parts| parts.algorithm == Algorithm::Ed25519)?;
        let (format, key) = (&parts.secret, parts.secret.ed25519_key(secret).ok()?.verifying_key());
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
        let mut headers = Vec::with_capacity(self.headers.len() + secrets.len());
        for (header, held) in self.headers.iter().zip(&self.held) {
            let mut push = |position, entries: &str| {
                let mut value = String::with_capacity(entries.len() + 40);
                header.value.write(&mut value, |field, out| match field {
                    Field::Signatures => out.push_str(entries),
                    _ => out.push_str(&escape(field, facts.text(field), &self.headers)),
                });
                headers.push((header.name_at(position), value));
            };
            let Some(signature) = *held else {
                push(0, "");
                continue;
            };
            let parts = &self.signatures[signature];
            let text = |field| Ok::<_, !>(self.signed_text(parts, field, facts.text(field)));
            let Ok(message) = parts.message(body, text);
            let (mut entries, mut position) = (String::with_capacity(secrets.len() * 96), 0);
            for secret in secrets {
                match key::sign(parts.algorithm, &parts.secret, secret, &message) {
                    Ok(bytes) => parts.append_entry(&bytes, position, &mut entries),
                    Err(error) if signature == 0 => return Err(error),
                    Err(_) => continue,
                }
                if header.is_numbered() {
                    push(position, &entries);
                    entries.clear();
                }
                position += 1;
            }
            if !entries.is_empty() {
                push(0, &entries);
            }
        }
        Ok(headers)
    }

    /// A value as that signature signs it: as its header spells it, if it has one.
    pub(crate) fn signed_text<'t>(
        &self,
        parts: &SchemeParts,
        field: Field,
        text: Cow<'t, str>,
    ) -> Cow<'t, str> {
        let is_apart = field == Field::Tenant && parts.header_with(field).is_none();
        escape(field, text, if is_apart { &[] } else { &self.headers })
    }
}

impl SchemeParts {
    fn append_entry(&self, signature: &[u8], position: usize, entries: &mut String) {
        if !entries.is_empty() {
            entries.push_str(&self.separator);
        }
        self.entry.write(entries, |field, out| match field {
            Field::Signature => out.push_str(&self.encoding.encode(signature)),
            _ => write_position(field, position, out),
        });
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
        self.signed.pieces().iter().map(chunk).collect()
    }
}
