//! The one HTTP client of Lacre's API.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use lacre_core::{Environment, name};
use percent_encoding::percent_decode;
use reqwest::{
    Client, Method, RequestBuilder, StatusCode, Url,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER},
    redirect::Policy,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::input::without_position;
use crate::output::one_line;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than a test send to a receiver that hangs, under a contract that waits up to a minute.
const TIMEOUT: Duration = Duration::from_secs(70);
const PAUSE: Duration = Duration::from_secs(1);
/// How long a command waits for a server that is unavailable.
const PATIENCE: Duration = Duration::from_secs(10);
const LARGEST_PAGE: usize = 250;

/// The API's name of each field, and what the user typed to give it.
pub type Flags = &'static [(&'static str, &'static str)];
const ACCOUNT_FLAGS: Flags =
    &[("Lacre-Tenant", "--tenant"), ("Lacre-Environment", "--environment")];

#[derive(Clone, Debug)]
pub enum ApiError {
    /// The request was not carried out, and repeating it will not help.
    Refused { status: StatusCode, code: String, field: Option<String>, message: String },
    /// It may work later. `in_doubt` if it may have been carried out all the same.
    Unavailable { message: String, retry_after: Duration, in_doubt: bool },
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Refused { message, .. } | Self::Unavailable { message, .. }) = self;
        f.write_str(&one_line(message))
    }
}

impl std::error::Error for ApiError {}

impl ApiError {
    pub fn has_code(&self, wanted: &str) -> bool {
        matches!(self, Self::Refused { code, .. } if code == wanted)
    }
}

#[derive(Clone)]
pub struct Api {
    http: Client,
    server: Url,
    headers: HeaderMap,
    flags: Flags,
    has_answered: Arc<AtomicBool>,
}

impl Api {
    /// The key goes to `server` alone: no proxy is read from the environment, and no redirect is
    /// followed.
    pub fn new(server: &str, key: &str, extra_roots: Option<&[u8]>) -> anyhow::Result<Self> {
        let server = Url::parse(server).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let server = server.context("the server must be an http:// or https:// URL")?;
        ensure!(
            key.bytes().all(|byte| byte.is_ascii_graphic()),
            "the key must be one word of ASCII"
        );
        let mut bearer = HeaderValue::try_from(format!("Bearer {key}"))?;
        bearer.set_sensitive(true);
        let http = Client::builder()
            .tls_backend_preconfigured(Arc::unwrap_or_clone(lacre_sender::local_tls_config(
                extra_roots,
            )?))
            .no_proxy()
            .redirect(Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(TIMEOUT)
            .build()?;
        let json = HeaderValue::from_static("application/json");
        let headers = [(AUTHORIZATION, bearer), (CONTENT_TYPE, json)].into_iter().collect();
        Ok(Self { http, server, headers, flags: &[], has_answered: Arc::default() })
    }

    /// The same, naming the account that a platform key acts on.
    pub fn on(&self, tenant: Option<&str>, side: Option<Environment>) -> anyhow::Result<Self> {
        let check = |tenant| name::check(tenant, name::LONGEST_TENANT_ID);
        tenant.map(check).transpose().context("--tenant is invalid")?;
        let mut api = self.clone();
        let side = side.map(Environment::as_str);
        for (header, value) in [("lacre-tenant", tenant), ("lacre-environment", side)] {
            if let Some(value) = value {
                api.headers.insert(header, HeaderValue::from_bytes(value.as_bytes())?);
            }
        }
        Ok(api)
    }

    /// The flag with which another command acts on the same tenant, after a space.
    pub fn tenant_flag(&self) -> String {
        let tenant =
            self.headers.get("lacre-tenant").map(|id| String::from_utf8_lossy(id.as_bytes()));
        tenant.map_or(String::new(), |id| format!(" --tenant {}", name::shell_word(&id)))
    }

    /// The same, with errors that name these flags in place of the API's fields.
    pub fn with_flags(&self, flags: Flags) -> Self {
        Self { flags, ..self.clone() }
    }

    /// `path` is the segments after `/v1`.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.server.clone();
        // `.` and `..` would be dropped, which makes it another route. A space is nothing's name.
        let segments = path.iter().map(|it| if matches!(*it, "" | "." | "..") { " " } else { it });
        let segments: Vec<_> = segments.map(name::api_segment).collect();
        let prefix = self.server.path().trim_end_matches('/');
        url.set_path(&format!("{prefix}/v1/{}", segments.join("/")));
        self.http.request(method, url).headers(self.headers.clone())
    }

    /// A `POST` that creates or rotates something. The server carries it out once, however often
    /// it is sent.
    pub fn once(&self, path: &[&str]) -> RequestBuilder {
        let key = format!("{:032x}", rand::random::<u128>());
        self.request(Method::POST, path).header("idempotency-key", key)
    }

    /// Asks again after a lost answer, which may hold the only copy of a secret.
    pub async fn create(&self, path: &[&str], body: impl Serialize) -> Result<Value, ApiError> {
        self.insist(self.once(path).json(&body), PATIENCE).await
    }

    pub async fn get(&self, path: &[&str]) -> Result<Value, ApiError> {
        self.send(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &[&str], body: impl Serialize) -> Result<Value, ApiError> {
        self.send(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn delete(&self, path: &[&str]) -> Result<Value, ApiError> {
        self.send(self.request(Method::DELETE, path)).await
    }

    /// Leaves out the members that are null, which would clear what is stored.
    pub async fn patch(&self, path: &[&str], mut body: Value) -> Result<Value, ApiError> {
        body.as_object_mut().into_iter().for_each(|all| all.retain(|_, value| !value.is_null()));
        self.send(self.request(Method::PATCH, path).json(&body)).await
    }

    /// Up to `most` items of a list, and whether it has more.
    pub async fn list(
        &self,
        path: &[&str],
        filters: &[(&str, Option<String>)],
        most: usize,
    ) -> Result<(Vec<Value>, bool), ApiError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Page {
            data: Vec<Value>,
            next_cursor: Option<String>,
        }
        let (mut items, mut cursor) = (Vec::new(), None);
        loop {
            let limit = LARGEST_PAGE.min(most - items.len()).to_string();
            let paging = [("limit", Some(limit)), ("cursor", cursor)];
            let request = self.request(Method::GET, path).query(filters).query(&paging);
            let page: Page = self.insist(request, PATIENCE).await?;
            items.extend(page.data);
            cursor = page.next_cursor;
            if cursor.is_none() || items.len() >= most {
                return Ok((items, cursor.is_some()));
            }
        }
    }

    /// Sends a request that is safe to repeat, again and again while the server is unavailable.
    /// One that has never answered is not waited for: its address is more likely wrong.
    pub async fn insist<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
        patience: Duration,
    ) -> Result<T, ApiError> {
        let (start, mut doubted) = (Instant::now(), false);
        loop {
            match self.send(request.try_clone().expect("no body is a stream")).await {
                Err(ApiError::Unavailable { message, retry_after, in_doubt }) => {
                    doubted |= in_doubt;
                    let may_return = in_doubt || self.has_answered.load(Ordering::Relaxed);
                    if !may_return || start.elapsed() + retry_after > patience {
                        return Err(ApiError::Unavailable {
                            message,
                            retry_after,
                            in_doubt: doubted,
                        });
                    }
                    tokio::time::sleep(retry_after).await;
                }
                // A refusal says nothing of the earlier try.
                Err(ApiError::Refused { message, .. }) if doubted => {
                    return Err(ApiError::Unavailable {
                        message,
                        retry_after: PAUSE,
                        in_doubt: true,
                    });
                }
                result => return result,
            }
        }
    }

    pub async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, ApiError> {
        self.send_reading(request, |body| serde_json::from_slice(body).ok()).await
    }

    /// `read` gives None for an answer that is not Lacre's.
    pub async fn send_reading<T>(
        &self,
        request: RequestBuilder,
        read: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Result<T, ApiError> {
        #[derive(Deserialize)]
        struct ErrorBody {
            error: String,
            code: String,
        }
        let origin = self.server.origin().ascii_serialization();
        let unreachable = |error: reqwest::Error| ApiError::Unavailable {
            in_doubt: !error.is_connect(),
            message: format!(
                "no answer from {origin}: {}",
                anyhow::Error::from(error.without_url()).root_cause()
            ),
            retry_after: PAUSE,
        };
        let response = request.send().await.map_err(unreachable)?;
        self.has_answered.store(true, Ordering::Relaxed);
        let status = response.status();
        let seconds =
            response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let retry_after = seconds.map_or(PAUSE, |seconds: u16| PAUSE * seconds.max(1).into());
        let field = response.headers().get("lacre-error-field");
        let field = field.map(|it| percent_decode(it.as_bytes()).decode_utf8_lossy().into_owned());
        let body = response.bytes().await.map_err(unreachable)?;
        if status.is_success()
            && let Some(answer) = read(&body)
        {
            return Ok(answer);
        }
        let ErrorBody { error: message, code } =
            serde_json::from_slice(&body).unwrap_or_else(|_| ErrorBody {
                error: format!("{origin} answered {status}, and not as Lacre does"),
                code: String::new(),
            });
        let message = self.in_flags(without_position(&message), field.as_deref());
        Err(match status.as_u16() {
            408 | 429 => ApiError::Unavailable { message, retry_after, in_doubt: false },
            500.. => ApiError::Unavailable { message, retry_after, in_doubt: code != "overloaded" },
            _ => ApiError::Refused { status, code, field, message },
        })
    }

    /// The server names fields and headers, where a person at a terminal has flags.
    fn in_flags(&self, message: &str, field: Option<&str>) -> String {
        let message = message.replace(
            "the headers `Lacre-Tenant` and `Lacre-Environment`",
            "--tenant and --environment",
        );
        let Some(field) = field else { return message };
        let (root, within) = field.split_at(field.find(['.', '[']).unwrap_or(field.len()));
        let mut flags = self.flags.iter().chain(ACCOUNT_FLAGS);
        let Some((_, flag)) = flags.find(|(name, _)| *name == root) else { return message };
        let typed = match within.strip_prefix('.') {
            Some(member) => format!("`{member}` in {flag}"),
            None => flag.to_string(),
        };
        let quoted = format!("`{field}`");
        match message.contains(&quoted) {
            true => message.replacen(&quoted, &typed, 1),
            false => format!("{typed}: {message}"),
        }
    }
}
