//! The `[headers]`, `[signature]` and `[secret]` sections.

use std::error::Error;

use http::{HeaderMap, HeaderName};
use lacre_signature::{
    Algorithm, Encoding, Facts, Field, Header, KeyDerivation, Part, Scheme, SchemeParts, Verifier,
};
use toml::Spanned;

use super::template;
use crate::contract::{
    MAX_HEADER_NAME_BYTES, MAX_HEADER_VALUE_BYTES, Message,
    file::{Fault, SecretSection, SignatureSection, Table, Text},
    reserved_header,
};

pub fn scheme(
    headers: Spanned<Table<Text>>,
    signature: SignatureSection,
    secret: Option<Spanned<SecretSection>>,
) -> Result<Scheme, Fault> {
    let (all_headers, mut headers) = (headers.span(), headers.into_inner().0);
    if !headers.iter().any(|(name, _)| name.get_ref().eq_ignore_ascii_case("content-type")) {
        let text = |text: &str| Spanned::new(all_headers.clone(), text.into());
        headers.insert(0, (text("Content-Type"), text("application/json")));
    }
    let parsed = headers.iter().map(header).collect::<Result<_, _>>()?;
    let mut parts = SchemeParts::new(parsed, template(&signature.signed)?);
    choose(&mut parts.algorithm, &signature.algorithm, Algorithm::ALL, Algorithm::name)?;
    choose(&mut parts.encoding, &signature.encoding, Encoding::ALL, Encoding::name)?;
    parts.entry = signature.entry.as_ref().map_or(Ok(parts.entry), template)?;
    parts.separator = signature.separator.clone().map_or(parts.separator, Spanned::into_inner);
    parts.tolerance = signature.tolerance.map_or(parts.tolerance, |period| period.0);
    if let Some(secret) = secret.as_ref().map(Spanned::get_ref) {
        let format = &mut parts.secret;
        choose(&mut format.encoding, &secret.encoding, Encoding::ALL, Encoding::name)?;
        choose(&mut format.key, &secret.key, KeyDerivation::ALL, KeyDerivation::name)?;
        format.prefix = secret.prefix.as_ref().unwrap_or(&format.prefix).clone();
        format.public_prefix =
            secret.public_prefix.as_ref().unwrap_or(&format.public_prefix).clone();
    }
    let scheme = Scheme::new(parts).map_err(|error| {
        let span_of = |text: &Option<Text>| text.as_ref().map(Spanned::span);
        let span = match error.part {
            Part::Headers => Some(all_headers.clone()),
            Part::Header(index) => Some(headers[index].0.span()),
            Part::Signed => None,
            Part::Entry => span_of(&signature.entry),
            Part::Separator => span_of(&signature.separator),
            Part::Secret => secret.as_ref().map(Spanned::span).or(span_of(&signature.algorithm)),
        };
        Fault::new(span.unwrap_or(signature.signed.span()), error)
    })?;
    round_trip(&scheme).map_err(|error| {
        let problem = format!(
            "a receiver could not read these headers back ({error}); between two placeholders, \
             put text that the first cannot hold"
        );
        Fault::new(all_headers, problem)
    })?;
    Ok(scheme)
}

fn header((name, value): &(Text, Text)) -> Result<Header, Fault> {
    if reserved_header(name.get_ref()).is_some() {
        return Err(Fault::new(name.span(), format!("a contract cannot set `{name}`")));
    }
    for (text, most) in [(name, MAX_HEADER_NAME_BYTES), (value, MAX_HEADER_VALUE_BYTES)] {
        if text.get_ref().len() > most {
            return Err(Fault::new(text.span(), format!("this is over the limit of {most} bytes")));
        }
    }
    Ok(Header { name: template(name)?, value: template(value)? })
}

fn choose<T: Copy>(
    setting: &mut T,
    written: &Option<Text>,
    all: &[T],
    name: fn(T) -> &'static str,
) -> Result<(), Fault> {
    let Some(written) = written else { return Ok(()) };
    let names: Vec<_> = all.iter().copied().map(name).collect();
    let index = names.iter().position(|name| name == written.get_ref()).ok_or_else(|| {
        Fault::new(
            written.span(),
            format!("unknown value `{written}`; expected {}", names.join(", ")),
        )
    })?;
    *setting = all[index];
    Ok(())
}

/// Signs a sample and verifies it, which shows up headers that can be read in two ways.
fn round_trip(scheme: &Scheme) -> Result<(), Box<dyn Error>> {
    let facts = Facts { url: "https://example.com/webhooks", ..Message::sample().facts() };
    let secret = scheme.parts().secret.spell(&[7; 32]);
    let mut headers = HeaderMap::new();
    for (name, value) in scheme.sign(&facts, b"{}", &[&secret, &secret])? {
        headers.insert(HeaderName::try_from(&*name)?, value.trim().try_into()?);
    }
    let mut verifier = Verifier::new(scheme.clone(), [secret])?;
    for field in [Field::Url, Field::Tenant, Field::Environment] {
        if scheme.parts().header_with(field).is_none() {
            verifier = verifier.with_value(field, &facts.text(field));
        }
    }
    verifier.verify_at(&headers, b"{}", facts.attempt_time)?;
    Ok(())
}
