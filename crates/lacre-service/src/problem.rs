//! Every reason for which a request is refused, with the values that a message needs.
//!
//! Each line gives the variant, its kind, its stable code and the API's sentence. The portal words
//! a problem from its name and its values, in `locales/*/errors.ftl`, and a test there fails until
//! a new one has both languages. A value named `detail` is English, so only the API may show it.

use std::fmt;

use lacre_core::{DeliveryStatus, KeyScope, name::InvalidName};

/// Each is its HTTP status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Malformed = 400,
    Unauthenticated = 401,
    Forbidden = 403,
    NotFound = 404,
    WrongMethod = 405,
    TooSlow = 408,
    Conflict = 409,
    TooLarge = 413,
    Unsupported = 415,
    Invalid = 422,
    RateLimited = 429,
    Unavailable = 503,
}

macro_rules! problems {
    ($($kind:ident { $($code:literal: $name:ident $({ $($value:ident: $type:ty),+ })? = $sentence:literal,)+ })+) => {
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Problem {
            $($(#[doc = $sentence] $name $({ $($value: $type),+ })?,)+)+
        }

        impl Problem {
            /// The name of each problem, and those of its values.
            pub const ALL: &[(&str, &[&str])] =
                &[$($((stringify!($name), &[$($(stringify!($value)),+)?]),)+)+];

            pub fn name(&self) -> &'static str {
                match self {
                    $($(Self::$name { .. } => stringify!($name),)+)+
                }
            }

            pub fn kind(&self) -> ErrorKind {
                match self {
                    $($(Self::$name { .. })|+ => ErrorKind::$kind,)+
                }
            }

            pub fn code(&self) -> &'static str {
                match self {
                    $($(Self::$name { .. } => $code,)+)+
                }
            }

            /// Those that read the same in any language.
            pub fn values(&self) -> impl Iterator<Item = (&'static str, String)> {
                let values: Vec<(&str, String)> = match self {
                    $($(Self::$name { $($($value),+)? } => {
                        vec![$($((stringify!($value), $value.to_string())),+)?]
                    })+)+
                };
                values.into_iter().filter(|(name, _)| *name != "detail")
            }
        }

        impl fmt::Display for Problem {
            #[allow(unused_variables, reason = "a sentence need not show every value")]
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $($(Self::$name { $($($value),+)? } => write!(f, $sentence),)+)+
                }
            }
        }
    };
}

problems! {
    Malformed {
        "malformed_json": BodyNotUtf8 { detail: String } = "The body is not UTF-8: {detail}",
        "malformed_json": BodyNotAnObject = "The body must be a JSON object",
        "malformed_json": MalformedJson { detail: String } = "The JSON is malformed: {detail}",
        "unreadable_body": BodyCutShort = "The body was cut short",
        "invalid_cursor": InvalidCursor = "The `cursor` is not one that a list gave as its `nextCursor`",
        "url_rejected": UrlTooLong { most: usize, detail: String } = "{detail}",
        "url_rejected": UrlUnprintable { detail: String } = "{detail}",
        "url_rejected": UrlNotHttps { detail: String } = "{detail}",
        "url_rejected": UrlWithPassword { detail: String } = "{detail}",
        "url_rejected": UrlMalformed { detail: String } = "{detail}",
        "url_rejected": UrlPortInvalid { detail: String } = "{detail}",
        "url_rejected": UrlPortRefused { port: u16, allowed: String, detail: String } = "{detail}",
        "url_rejected": UrlUnresolved { host: String, detail: String } = "{detail}",
        "url_rejected": UrlNotPublic { detail: String } = "{detail}",
    }
    Unauthenticated {
        "unauthorized": NoKey = "The request has no key: send it as `Authorization: Bearer <key>`",
        "unauthorized": InvalidKey = "The key is not valid; it may have been revoked",
        "signed_out": SignedOut = "The login has expired or been revoked",
    }
    Forbidden {
        "forbidden": WrongScope { needed: KeyScope, held: KeyScope } = "This needs a platform key with scope `{needed}`, and this one has `{held}`",
        "forbidden": NeedsPlatformKey = "This needs a platform key, not a tenant's",
        "forbidden": NeedsAccount = "This needs a tenant's key, or a platform key with the headers `Lacre-Tenant` and `Lacre-Environment`",
        "forbidden": OtherAccount = "A tenant's key cannot name another tenant or environment",
        "forbidden": PlatformOnly { field: &'static str } = "Only a platform key may supply `{field}`",
        "forbidden": LiveListener = "A listener gets test events only: use an `sk_test_` key",
        "wrong_kind_of_key": NotAConsoleKey = "The console needs a platform key with scope `admin` or `read`",
        "stale_form": StaleForm = "The form is not this login's",
    }
    NotFound {
        "not_found": NotFound { detail: &'static str } = "There is no such {detail}",
        "not_found": NoSuchTenant { id: String } = "There is no such tenant: `{id}`",
    }
    WrongMethod {
        "method_not_allowed": WrongMethod = "This route does not take that method; the `Allow` header lists those it does",
    }
    TooSlow {
        "timeout": BodyTooSlow { seconds: u64 } = "The body did not arrive within {seconds}s",
    }
    Conflict {
        "idempotency_conflict": EventKeyReused = "This `idempotencyKey` was already used for an event with other content",
        "idempotency_conflict": RequestKeyReused = "This `Idempotency-Key` was already used for a request with other content",
        "tenant_exists": TenantExists { id: String } = "The tenant id `{id}` is taken",
        "tenant_exists": TenantHasOtherContract { contract: String } = "The tenant exists, with the contract `{contract}`",
        "tenant_has_webhooks": TenantHasWebhooks = "The contract cannot change while the tenant has webhooks, whose receivers rely on it",
        "contract_changed": ContractChanged = "The tenant's contract has just changed; try again",
        "too_many_webhooks": TooManyWebhooks { most: u32 } = "The tenant is at its limit of {most} webhook(s) in this environment",
        "webhook_disabled": WebhookDisabled = "The webhook is disabled: enable it first",
        "webhook_damaged": WebhookDamaged { columns: String } = "Part of the stored webhook cannot be read ({columns}): set that field again, rotate the secret if it is the credentials, or delete the webhook",
        "webhook_deleted": WebhookDeleted = "The delivery's webhook has been deleted",
        "delivery_cancelled": DeliveryCancelled = "A cancelled delivery cannot be replayed",
        "event_erased": EventErased = "The event has been erased, so there is nothing to send",
        "not_a_dead_letter": NotADeadLetter { detail: DeliveryStatus } = "Only a dead letter can be dismissed, and this delivery is {detail}",
        "clash": Clash = "Someone else has changed the same field",
        "last_admin_key": LastAdminKey = "The last admin key cannot be revoked from the console",
        "paused": Paused = "The operator has paused sending",
        "listener": ListenerUrlFixed = "A listener's URL cannot change",
        "listener": ListenerNotSentTo = "A listener fetches its deliveries: try it with `lacre trigger --webhook`",
        "listener_busy": ListenerBusy = "The listener has pending deliveries",
        "too_many_listeners": TooManyListeners { most: u32 } = "The tenant is at its limit of {most} listeners: resume or delete one of those listed with its webhooks",
        "stale_attempt": StaleAttempt = "The delivery is not waiting for the answer to that attempt",
    }
    TooLarge {
        "too_large": TooManyBytes { most: usize, detail: &'static str } = "{detail} is over the limit of {most} bytes",
        "too_large": TooManyEvents { most: usize } = "The batch is over the limit of {most} events",
        "too_large": TooManyTenants { most: usize } = "The import is over the limit of {most} tenants",
        "too_large": TooManyRows { most: usize } = "The download is over the limit of {most} rows: choose a shorter time",
        "too_large": TooManyChosen { most: usize } = "The selection is over the limit of {most} deliveries",
    }
    Unsupported {
        "unsupported_encoding": EncodedBody { encoding: String } = "Lacre does not read `Content-Encoding: {encoding}`; send the body uncompressed",
    }
    Invalid {
        "invalid_field": Invalid { detail: String } = "{detail}",
        "invalid_field": Missing = "it is missing",
        "invalid_field": UnknownField { known: String } = "there is no such field; expected one of {known}",
        "invalid_field": UnknownParameter { known: String } = "there is no such parameter; this route takes: {known}",
        "invalid_field": NoParameters = "this route takes no query parameters",
        "invalid_field": GivenTwice = "it is given twice",
        "invalid_field": NotOneOf { choices: String } = "expected one of {choices}",
        "invalid_field": NotAWholeNumber = "expected a whole number that is not negative",
        "invalid_field": OutOfRange { least: u64, most: u64 } = "it must be from {least} to {most}",
        "invalid_field": NotATime = "expected a date and a time",
        "invalid_field": ReversedRange = "it is before `since`",
        "invalid_field": NotUtf8 = "it is not UTF-8",
        "invalid_field": Empty = "it is empty",
        "invalid_field": TooLong { most: usize } = "it is over the limit of {most} characters",
        "invalid_field": TooManyItems { most: usize } = "it is over the limit of {most} items",
        "invalid_field": Nul = "it contains a NUL character",
        "invalid_field": Unprintable { detail: InvalidName } = "{detail}",
        "invalid_field": Padded { detail: InvalidName } = "{detail}",
        "invalid_field": Dots { detail: InvalidName } = "{detail}",
        "invalid_field": Reserved { name: String } = "`{name}` is reserved for Lacre's own use",
        "invalid_field": NotAnAddress { detail: String } = "{detail}",
        "invalid_field": MatchesNoType { pattern: String, contract: String } = "`{pattern}` matches no event type of the contract `{contract}`",
        "invalid_field": HeaderName { detail: String } = "{detail}",
        "invalid_field": HeaderReserved { name: &'static str, detail: String } = "{detail}",
        "invalid_field": HeaderUnprintable { name: String, detail: String } = "{detail}",
        "invalid_field": HeaderTooLong { name: String, detail: String } = "{detail}",
        "invalid_field": HeaderOfContract { name: String } = "`{name}` is set by the contract",
        "invalid_field": HeaderTwice { name: String } = "`{name}` is given twice",
        "invalid_field": HeaderLine = "each line must read `Name: value`",
        "invalid_field": MaskWithoutValue { name: String } = "`{name}` is masked, and has no stored value to keep",
        "invalid_field": MaskEdited { name: String } = "the mask of `{name}` was edited: send `********` to keep the value, or the whole new value",
        "invalid_field": NoExample = "the contract has no example of that type",
        "invalid_field": MadeUpEventForLive = "an example can go to a test webhook only, so that production never acts on a made-up event",
        "invalid_field": LogoNotADataUrl = "expected base64 in a URL that starts `data:image/png;base64,`",
        "invalid_field": LogoTooLarge { kib: usize } = "it is over the limit of {kib} KiB",
        "invalid_field": LogoNotAnImage = "it is not a PNG, JPEG, WebP or SVG image of the declared type",
        "invalid_field": NotAColor = "expected `#rrggbb`, as in `#1f6feb`",
        "invalid_field": NotAnOrigin = "each must be an origin with no path or wildcard, as in `https://app.example.com`",
        "not_confirmed": NotConfirmed = "it is not the tenant's id",
    }
    RateLimited {
        "rate_limited": TooManyRequests { most: u32, wait: u64 } = "This is over the limit of {most} requests a second",
        "rate_limited": TooManyTests { most: u32, wait: u64 } = "This is over the limit of {most} test sends a minute",
    }
    Unavailable {
        "overloaded": Overloaded = "More is arriving than Lacre can take; nothing was stored, so try again",
        "store_unavailable": StoreUnavailable = "The store is unavailable; the request may have gone through, so repeat it with the same idempotency key",
        "tenant_changed": TenantChanged = "A tenant changed during the import; try again, which adds what is missing",
        "contract_not_loaded": ContractNotLoaded { contract: String } = "This node was started without the contract `{contract}`",
        "cannot_send": CannotSend { detail: String } = "Lacre cannot send just now: {detail}",
        "not_ready": NotReady { detail: String } = "Not ready: {detail}",
        "answer_dropped": AnswerDropped = "The request was carried out, but too many large answers are still unread for this one to be sent",
        "cannot_render": CannotRender { detail: String } = "The page cannot be made: {detail}",
    }
}
