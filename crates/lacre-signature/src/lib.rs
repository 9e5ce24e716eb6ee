//! Sign and verify webhooks under any Lacre contract.

mod builtin;
mod facts;
mod key;
mod scheme;
mod template;
mod verify;

pub use facts::Facts;
pub use key::{Algorithm, Encoding, KeyDerivation, SecretError, SecretFormat};
pub use scheme::{Header, Part, Scheme, SchemeError, SchemeParts};
pub use template::{Field, Piece, Template, TemplateError, TimeFormat};
pub use verify::{Verified, Verifier, VerifyError};
