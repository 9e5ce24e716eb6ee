//! Presigned links to documents in S3-compatible storage. Signing one contacts nothing.

use std::time::Duration;

use lacre_core::Timestamp;
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::{Error, Result, input::check_text};

pub struct PresignerSettings {
    /// Amazon's, if absent.
    pub endpoint: Option<Url>,
    pub bucket: String,
    pub region: String,
    pub access_key_id: String,
    pub secret_access_key: SecretString,
    pub has_session_token: bool,
}

pub struct Presigner {
    bucket: Bucket,
    credentials: Credentials,
}

impl Presigner {
    pub fn new(settings: PresignerSettings) -> Result<Self, String> {
        // AWS gives temporary access keys this prefix.
        if settings.has_session_token || settings.access_key_id.starts_with("ASIA") {
            return Err(
                "the S3 credentials are temporary (AWS_SESSION_TOKEN), and a presigned link \
                        dies with its credentials: use a long-lived access key"
                    .into(),
            );
        }
        // A dot in a bucket's name would fall outside Amazon's wildcard certificate.
        let style = match settings.endpoint.is_none() && !settings.bucket.contains('.') {
            true => UrlStyle::VirtualHost,
            false => UrlStyle::Path,
        };
        let amazon = || format!("https://s3.{}.amazonaws.com", settings.region).parse();
        let endpoint = settings.endpoint.map_or_else(amazon, Ok);
        let endpoint = endpoint.map_err(|error| format!("the S3 region is not valid: {error}"))?;
        let bucket = Bucket::new(endpoint, style, settings.bucket, settings.region);
        Ok(Self {
            bucket: bucket
                .map_err(|error| format!("the S3 endpoint or bucket is not valid: {error}"))?,
            credentials: Credentials::new(
                settings.access_key_id,
                settings.secret_access_key.expose_secret(),
            ),
        })
    }

    pub(crate) fn presign(&self, object: &str, lifetime: Duration, now: Timestamp) -> String {
        let request = self.bucket.get_object(Some(&self.credentials), object);
        request.sign_with_time(lifetime, &now.into()).into()
    }
}

/// A URL cannot carry these keys: they would resolve to another object, or out of the bucket.
pub(crate) fn check_object_key(field: &str, object: &str) -> Result<()> {
    let field = format!("links.{field}");
    check_text(&field, object, 1024)?;
    if object.starts_with('/') || object.split('/').any(|segment| matches!(segment, "." | "..")) {
        return Err(Error::invalid(
            &field,
            "an object key cannot start with `/`, nor hold `.` or `..` segments",
        ));
    }
    Ok(())
}
