//! Checks on single fields of what callers send.

use lacre_core::name;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use crate::{Problem, Result};

const LONGEST_TAG: usize = 255;

/// Tells a field that is `null`, to clear it, from one that is absent, to leave it.
pub(crate) fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// For an optional field whose empty text does not mean that it is absent: it clears a description,
/// and it must not widen an action from one tenant to all.
pub(crate) fn verbatim<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text)),
        Value::Number(id) if id.is_u64() => Ok(Some(id.to_string())),
        _ => Err(de::Error::custom("expected a string")),
    }
}

/// For any text that is stored or looked up: PostgreSQL cannot hold a NUL.
pub(crate) fn check_text(field: &str, text: &str, most: usize) -> Result<()> {
    if text.contains('\0') {
        return Err(Problem::Nul.at(field));
    }
    if text.len() > most && text.chars().count() > most {
        return Err(Problem::TooLong { most }.at(field));
    }
    Ok(())
}

/// A short text that identifies something, and so cannot be empty.
pub(crate) fn check_name(field: &str, name: &str) -> Result<()> {
    if name.is_empty() {
        return Err(Problem::Empty.at(field));
    }
    check_text(field, name, 255)
}

pub(crate) fn check_optional_name(field: &str, name: Option<&str>) -> Result<()> {
    name.map_or(Ok(()), |name| check_name(field, name))
}

pub(crate) fn check_tag(field: &str, tag: &str) -> Result<()> {
    name::check(tag, LONGEST_TAG).map_err(|invalid| Problem::from(invalid).at(field))
}

pub(crate) fn check_tags(tags: &[String], most: usize) -> Result<()> {
    if tags.len() > most {
        return Err(Problem::TooManyItems { most }.at("tags"));
    }
    tags.iter().try_for_each(|tag| check_tag("tags", tag))
}

/// `prefix`, then so many random letters and digits.
pub(crate) fn random_token(prefix: &str, length: usize) -> String {
    use rand::distr::{Alphanumeric, SampleString};
    format!("{prefix}{}", Alphanumeric.sample_string(&mut rand::rng(), length))
}
