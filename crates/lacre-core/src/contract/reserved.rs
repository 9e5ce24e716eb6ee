//! The headers that neither a contract nor a tenant can set.

/// These would change how the request is routed, framed or decoded.
const RESERVED: [&str; 12] = [
    "Connection",
    "Content-Encoding",
    "Content-Length",
    "Expect",
    "Host",
    "Keep-Alive",
    "Proxy-Authorization",
    "Proxy-Connection",
    "TE",
    "Trailer",
    "Transfer-Encoding",
    "Upgrade",
];

pub const MAX_HEADER_NAME_BYTES: usize = 128;
pub const MAX_HEADER_VALUE_BYTES: usize = 8192;

/// The usual spelling of `name`, if only the sender can set that header.
pub fn reserved_header(name: &str) -> Option<&'static str> {
    RESERVED.into_iter().find(|reserved| reserved.eq_ignore_ascii_case(name))
}
