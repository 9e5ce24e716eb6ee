//! Which headers may be put in a request.

use lacre_core::contract::{MAX_HEADER_NAME_BYTES, MAX_HEADER_VALUE_BYTES, reserved_header};

/// Why a header cannot be sent. It never shows the value, nor an invalid name, which is often a
/// whole `Name: value` line pasted into the wrong field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HeaderRejection {
    #[error(
        "a header name must be 1 to {MAX_HEADER_NAME_BYTES} letters, digits or any of \
         !#$%&'*+-.^_`|~"
    )]
    InvalidName,
    #[error("the header {0} controls how the request is sent and cannot be set")]
    Reserved(&'static str),
    #[error("the value of the header {0} has a line end or another control character")]
    ControlCharacter(String),
    #[error("the value of the header {0} is longer than {MAX_HEADER_VALUE_BYTES} bytes")]
    TooLong(String),
}

/// Checks a custom header before it is saved.
pub fn check_header(name: &str, value: &str) -> Result<(), HeaderRejection> {
    if !(1..=MAX_HEADER_NAME_BYTES).contains(&name.len()) || !name.bytes().all(is_token) {
        Err(HeaderRejection::InvalidName)
    } else if let Some(reserved) = reserved_header(name) {
        Err(HeaderRejection::Reserved(reserved))
    } else if value.len() > MAX_HEADER_VALUE_BYTES {
        Err(HeaderRejection::TooLong(name.to_owned()))
    } else if value.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t') {
        Err(HeaderRejection::ControlCharacter(name.to_owned()))
    } else {
        Ok(())
    }
}

fn is_token(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.!#$%&'*+^`|~".contains(&byte)
}
