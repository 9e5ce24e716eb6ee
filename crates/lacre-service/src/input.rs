//! Reading what callers send.

use serde::{Deserialize, Deserializer};

use crate::{Error, ErrorKind, Result};

/// Reads a JSON object. An empty body is an empty object.
pub fn parse_json<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T> {
    let malformed = |problem: String| Error::new(ErrorKind::Malformed, "malformed_json", problem);
    let text = str::from_utf8(body)
        .map_err(|error| malformed(format!("The body is not UTF-8: {error}")))?;
    let text = match text.trim_start_matches('\u{feff}').trim_ascii() {
        "" => "{}",
        text if text.starts_with('{') => text,
        _ => return Err(malformed("The body must be a JSON object".into())),
    };
    serde_json::from_str(text).map_err(|error| {
        // Tracking the path costs time, so it is done on a second pass, for bad input only.
        let again =
            serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text));
        let field = again.err().filter(|error| error.path().iter().len() > 0);
        // A path ends in `?` when the fault is in a key.
        let field = field.map(|error| error.path().to_string()).filter(|path| path != "?");
        // The error's own category will not do: it calls a null in place of a word bad syntax.
        let well_formed = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        match (well_formed, field) {
            (true, Some(field)) => Error::invalid(&field, error),
            (true, None) => Error::invalid_body(error),
            (false, Some(field)) => {
                malformed(format!("The JSON is malformed at `{field}`: {error}"))
            }
            (false, None) => malformed(format!("The JSON is malformed: {error}")),
        }
    })
}

/// Tells a field that is `null`, to clear it, from one that is absent, to leave it.
pub(crate) fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// For any text that is stored or looked up: PostgreSQL cannot hold a NUL.
pub(crate) fn check_text(field: &str, text: &str, most: usize) -> Result<()> {
    if text.contains('\0') {
        return Err(Error::invalid(field, "it contains a NUL character"));
    }
    if text.len() > most && text.chars().count() > most {
        return Err(Error::invalid(
            field,
            format_args!("it is over the limit of {most} characters"),
        ));
    }
    Ok(())
}

/// A short text that identifies something, and so cannot be empty.
pub(crate) fn check_name(field: &str, name: &str) -> Result<()> {
    if name.is_empty() {
        return Err(Error::invalid(field, "it is empty"));
    }
    check_text(field, name, 255)
}

pub(crate) fn check_optional_name(field: &str, name: Option<&str>) -> Result<()> {
    name.map_or(Ok(()), |name| check_name(field, name))
}

/// `prefix`, then so many random letters and digits.
pub(crate) fn random_token(prefix: &str, length: usize) -> String {
    use rand::distr::{Alphanumeric, SampleString};
    format!("{prefix}{}", Alphanumeric.sample_string(&mut rand::rng(), length))
}
