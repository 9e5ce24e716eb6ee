//! The schemes of the contracts that are built into Lacre, for receivers that have no contract file.

use std::time::Duration;

use crate::{
    Algorithm, Encoding, Header, KeyDerivation, Scheme, SchemeParts, SecretFormat, Template,
};

const VALID: &str = "a built-in scheme is valid";

fn template(text: &str) -> Template {
    text.parse().expect(VALID)
}

impl SchemeParts {
    /// The defaults of a contract file: one hex HMAC-SHA256, keyed with the secret as text, and a
    /// tolerance of five minutes.
    pub fn new(headers: Vec<Header>, signed: Template) -> Self {
        Self {
            headers,
            algorithm: Algorithm::HmacSha256,
            signed,
            encoding: Encoding::Hex,
            entry: template("{signature}"),
            separator: String::new(),
            tolerance: Duration::from_secs(5 * 60),
            secret: SecretFormat {
                prefix: "whsec_".into(),
                encoding: Encoding::Base64Url,
                key: KeyDerivation::Text,
                public_prefix: "whpk_".into(),
            },
        }
    }
}

fn parts(headers: &[(&str, &str)], signed: &str) -> SchemeParts {
    let headers = [("Content-Type", "application/json")].iter().chain(headers);
    let headers = headers.map(|(name, value)| Header::new(name, value).expect(VALID));
    SchemeParts::new(headers.collect(), template(signed))
}

impl Scheme {
    /// The `standard-webhooks` contract.
    pub fn standard_webhooks() -> Self {
        let headers = [
            ("User-Agent", "Lacre-Webhooks/1.0"),
            ("webhook-id", "{delivery_id}"),
            ("webhook-timestamp", "{attempt_time:seconds}"),
            ("webhook-signature", "{signatures}"),
        ];
        let mut parts = parts(&headers, "{delivery_id}.{attempt_time:seconds}.{body}");
        parts.encoding = Encoding::Base64;
        parts.entry = template("v1,{signature}");
        parts.separator = " ".into();
        parts.secret.encoding = Encoding::Base64;
        parts.secret.key = KeyDerivation::Decoded;
        Self::new(parts).expect(VALID)
    }

    /// The `firmalo` contract.
    pub fn firmalo() -> Self {
        let headers = [
            ("User-Agent", "Firmalo-Webhooks/1.0"),
            ("X-Signature-Webhook-Id", "{delivery_id}"),
            ("X-Signature-Event", "{event_type}"),
            ("X-Signature-Timestamp", "{attempt_time:seconds}"),
            ("X-Signature-Hmac", "{signatures}"),
        ];
        Self::new(parts(&headers, "{attempt_time:seconds}.{body}")).expect(VALID)
    }

    /// The `certyneo` contract. It signs no time, so only deduplication stops a replayed request.
    pub fn certyneo() -> Self {
        let headers = [
            ("X-Certyneo-Event", "{event_type}"),
            ("X-Certyneo-Delivery-Id", "{delivery_id}"),
            ("X-Certyneo-Signature", "{signatures}"),
        ];
        Self::new(parts(&headers, "{body}")).expect(VALID)
    }
}
