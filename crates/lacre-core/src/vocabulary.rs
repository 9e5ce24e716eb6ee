//! The closed sets of words that the store, the API and the portal share.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, de};
use utoipa::ToSchema;

/// A word that is not in its set.
#[derive(Debug, thiserror::Error)]
#[error("expected one of {}", .0.join(", "))]
pub struct UnknownWord(pub &'static [&'static str]);

/// Declares an enum whose variants have one spelling in JSON, in URLs and in the store. With
/// `read by`, other spellings are read too: that function reduces each to the one.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident $(read by $reduce:ident)? { $($(#[$variant_doc:meta])* $variant:ident = $word:tt,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, ToSchema)]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = UnknownWord;

            fn from_str(text: &str) -> Result<Self, UnknownWord> {
                $(let text = &*$reduce(text);)?
                match text {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(UnknownWord(&[$($word),+])),
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = Cow::<str>::deserialize(deserializer)?;
                text.parse().map_err(|UnknownWord(words)| de::Error::unknown_variant(&text, words))
            }
        }
    };
}

words! {
    /// Live and test are separate worlds: nothing crosses from one to the other.
    Environment {
        Live = "live",
        Test = "test",
    }
}

words! {
    /// The language of a tenant's portal and emails.
    Locale read by language_of {
        En = "en",
        Es = "es",
    }
}

words! {
    /// What a platform key may do.
    KeyScope {
        Admin = "admin",
        Publish = "publish",
        Read = "read",
    }
}

words! {
    /// Where a delivery stands.
    DeliveryStatus {
        Pending = "pending",
        Delivered = "delivered",
        Dead = "dead",
        Cancelled = "cancelled",
    }
}

words! {
    /// Why a delivery became a dead letter.
    DeadReason {
        RetriesExhausted = "retries_exhausted",
        /// The receiver answered with a status that the contract does not retry.
        Rejected = "rejected",
        WebhookDisabled = "webhook_disabled",
    }
}

words! {
    /// What brought an attempt about.
    Trigger {
        /// The contract's schedule, or its `catch_up`.
        Scheduled = "scheduled",
        /// A replay, or a retry by hand.
        Manual = "manual",
    }
}

words! {
    /// What a search has found.
    HitKind {
        Tenant = "tenant",
        Webhook = "webhook",
        Event = "event",
        Delivery = "delivery",
        Job = "job",
        Key = "key",
    }
}

words! {
    /// The field by which a search has found something.
    HitField {
        Id = "id",
        Name = "name",
        Subject = "subject",
        Tag = "tag",
        IdempotencyKey = "idempotencyKey",
    }
}

words! {
    /// What a bulk replay can send.
    ReplayKind {
        Dead = "dead",
        /// Retries that are waiting for their time.
        Pending = "pending",
        Delivered = "delivered",
        /// Events that the webhook never got, because it was created or subscribed later.
        Missing = "missing",
    }
}

words! {
    /// What a job does to a webhook's deliveries.
    JobAction {
        Replay = "replay",
        Dismiss = "dismiss",
    }
}

words! {
    /// Where a job stands.
    JobStatus {
        Running = "running",
        Done = "done",
        Stopped = "stopped",
    }
}

words! {
    /// Why a webhook is disabled.
    DisabledReason {
        Manual = "manual",
        /// The receiver answered with a status, such as 410, that disables at once.
        Gone = "endpoint_gone",
        ConsecutiveFailures = "consecutive_failures",
        FailingTooLong = "failing_too_long",
    }
}

words! {
    /// Why a webhook's deliveries wait, though they are due.
    HoldReason {
        /// The receiver asked for a pause, with `Retry-After`.
        RetryAfter = "retry_after",
        /// Many requests in a row got no answer, or 429, 502, 503 or 504.
        Unavailable = "unavailable",
        /// More is due than the receiver takes without slowing down or timing out.
        AtCapacity = "at_capacity",
    }
}

words! {
    /// Why an attempt failed. The portal explains each in plain words.
    FailureKind {
        /// The receiver answered, with a status that is neither success nor a redirect.
        Status = "status",
        Redirect = "redirect",
        AddressRefused = "address_refused",
        Dns = "dns",
        Connect = "connect",
        Timeout = "timeout",
        CertificateExpired = "certificate_expired",
        CertificateName = "certificate_name",
        /// The issuer is unknown: the chain lacks an intermediate, or its root is not trusted.
        CertificateChain = "certificate_chain",
        CertificateSelfSigned = "certificate_self_signed",
        /// No shared protocol version or cipher, or another fault in the handshake.
        Tls = "tls",
        /// The receiver asked for a second TLS 1.2 handshake in place of answering.
        TlsRenegotiation = "tls_renegotiation",
        ConnectionClosed = "connection_closed",
        InvalidResponse = "invalid_response",
    }
}

/// The language of a tag such as `es-MX`, or of a POSIX locale such as `es_MX.UTF-8`.
fn language_of(tag: &str) -> String {
    tag.split(['-', '_']).next().unwrap_or(tag).to_ascii_lowercase()
}
