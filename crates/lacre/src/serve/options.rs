//! The flags of `lacre serve`.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    num::NonZeroU32,
    path::PathBuf,
    time::Duration,
};

use clap::{
    Args,
    builder::{BoolishValueParser, PossibleValuesParser, RangedU64ValueParser, TypedValueParser},
};
use ipnet::IpNet;
use lacre_dispatch::Role;
use lacre_server::Settings;
use lacre_service::Limits;
use url::{Host, Url};

use crate::{logging::LogOptions, secret::secret_option, store_options::StoreOptions};

secret_option! {
    /// The first admin key, of 32 characters or more [default: generated into the data directory]
    AdminKeyOption, "admin-key", "LACRE_ADMIN_KEY", "KEY"
}
secret_option! {
    /// Send webhooks through this HTTP proxy, as http://user:password@host:port
    ProxyUrl, "proxy-url", "LACRE_PROXY_URL", "URL"
}
secret_option! {
    /// The mail server for notices, as smtp://user:password@host:587 or smtps://…
    SmtpUrl, "smtp-url", "LACRE_SMTP_URL", "URL"
}
secret_option! {
    /// Where the platform hears of failing and disabled webhooks, and dead letters. It may be internal
    OperatorWebhookUrl, "operator-webhook", "LACRE_OPERATOR_WEBHOOK", "URL"
}
secret_option! {
    /// Signs what the operator's webhook gets [default: generated into the data directory]
    OperatorSecret, "operator-webhook-secret", "LACRE_OPERATOR_WEBHOOK_SECRET", "SECRET"
}

secret_option! {
    /// Also take events from the table lacre_outbox in this PostgreSQL of the platform's
    OutboxUrl, "outbox-url", "LACRE_OUTBOX_URL", "URL"
}

/// Run the server: API, portal and deliveries
#[derive(Args)]
#[command(after_help = "Examples:
  lacre serve
  lacre serve --listen 0.0.0.0:8420 --public-url https://hooks.example.com
  lacre serve --database-url postgres://lacre@db/lacre --master-key-file master.key")]
pub struct Options {
    /// The address of the API and the portal
    #[arg(long, env = "LACRE_LISTEN", default_value = "127.0.0.1:8420", value_name = "ADDRESS", value_parser = socket_address)]
    pub listen: SocketAddr,
    /// The base of links in emails and of portal links [default: the listen address; required
    /// if that is 0.0.0.0 or [::]]
    #[arg(long, env = "LACRE_PUBLIC_URL", value_name = "URL", value_parser = base_url)]
    pub public_url: Option<Url>,
    /// Serve HTTPS with this PEM certificate chain. SIGHUP reads it and its key again
    #[arg(long, env = "LACRE_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, env = "LACRE_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    #[command(flatten)]
    pub admin_key: AdminKeyOption,
    #[command(flatten)]
    pub outbox_url: OutboxUrl,
    /// On PostgreSQL, do only one half of the job
    #[arg(long, env = "LACRE_ROLE", default_value = "all", value_parser = role())]
    pub role: Role,
    /// A contract file to load beside the built-in ones; repeatable
    #[arg(long, env = "LACRE_CONTRACT", value_name = "FILE", value_delimiter = ',')]
    pub contract: Vec<PathBuf>,
    /// The contract of a tenant that is created without one
    #[arg(long, env = "LACRE_DEFAULT_CONTRACT", default_value = Settings::DEFAULT_CONTRACT, value_name = "NAME")]
    pub default_contract: String,
    /// Send nothing until POST /v1/resume, as for a restored backup or a staging copy
    #[arg(long, env = "LACRE_PAUSED", value_parser = BoolishValueParser::new())]
    pub paused: bool,
    /// How long finished history is kept
    #[arg(long, env = "LACRE_RETENTION", default_value = "30d", value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub retention: Duration,
    #[command(flatten)]
    pub store: StoreOptions,
    #[command(flatten)]
    pub sending: SendingOptions,
    #[command(flatten)]
    pub notices: NoticeOptions,
    #[command(flatten)]
    pub links: LinkOptions,
    #[command(flatten)]
    pub limits: LimitOptions,
    #[command(flatten)]
    pub log: LogOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Sending")]
pub struct SendingOptions {
    /// A network that webhooks may reach although it is not public; repeatable
    #[arg(long, env = "LACRE_ALLOW_NETWORK", value_name = "CIDR", value_delimiter = ',', value_parser = network)]
    pub allow_network: Vec<IpNet>,
    /// Inside those networks only, also permit http:// and any port
    #[arg(long, env = "LACRE_ALLOW_HTTP", value_parser = BoolishValueParser::new())]
    pub allow_http: bool,
    /// Resolve webhooks' hosts here, not as the system does; repeatable
    #[arg(long, env = "LACRE_DNS_SERVER", value_name = "IP:PORT", value_delimiter = ',')]
    pub dns_server: Vec<SocketAddr>,
    #[command(flatten)]
    pub proxy_url: ProxyUrl,
}

#[derive(Args)]
#[command(next_help_heading = "Notices")]
pub struct NoticeOptions {
    #[command(flatten)]
    pub smtp_url: SmtpUrl,
    /// The sender of notices
    #[arg(long, env = "LACRE_MAIL_FROM", value_name = "ADDRESS")]
    pub mail_from: Option<String>,
    #[command(flatten)]
    pub operator_webhook: OperatorWebhookUrl,
    #[command(flatten)]
    pub operator_secret: OperatorSecret,
}

#[derive(Args)]
#[command(next_help_heading = "Document links")]
pub struct LinkOptions {
    /// Presign links to this bucket, with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
    #[arg(long, env = "LACRE_S3_BUCKET", value_name = "NAME")]
    pub s3_bucket: Option<String>,
    /// An S3-compatible server, as receivers reach it [default: AWS_ENDPOINT_URL_S3,
    /// AWS_ENDPOINT_URL, or Amazon's]
    #[arg(long, env = "LACRE_S3_ENDPOINT", value_name = "URL", value_parser = base_url, requires = "s3_bucket")]
    pub s3_endpoint: Option<Url>,
    /// The bucket's region [default: AWS_REGION; with an endpoint, us-east-1]
    #[arg(long, env = "LACRE_S3_REGION", value_name = "REGION", requires = "s3_bucket")]
    pub s3_region: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct LimitOptions {
    /// Of one event's data
    #[arg(long, env = "LACRE_MAX_DATA_BYTES", default_value_t = Limits::DEFAULT.data_bytes, value_name = "N", value_parser = up_to(256 << 20))]
    max_data_bytes: usize,
    /// Of nesting in one event's data
    #[arg(long, env = "LACRE_MAX_DATA_DEPTH", default_value_t = Limits::DEFAULT.data_depth, value_name = "N", value_parser = up_to(256))]
    max_data_depth: usize,
    /// In one batch
    #[arg(long, env = "LACRE_MAX_BATCH_EVENTS", default_value_t = Limits::DEFAULT.batch_events, value_name = "N", value_parser = up_to(100_000))]
    max_batch_events: usize,
    /// Of one batch
    #[arg(long, env = "LACRE_MAX_BATCH_BYTES", default_value_t = Limits::DEFAULT.batch_bytes, value_name = "N", value_parser = up_to(256 << 20))]
    max_batch_bytes: usize,
    /// Of a webhook's URL
    #[arg(long, env = "LACRE_MAX_URL_CHARACTERS", default_value_t = Limits::DEFAULT.url_characters, value_name = "N", value_parser = up_to(65_000))]
    max_url_characters: usize,
    /// For each tenant and environment
    #[arg(long, env = "LACRE_MAX_WEBHOOKS", default_value_t = Limits::DEFAULT.webhooks, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=4000))]
    max_webhooks: u32,
    /// Kept of each answer
    #[arg(long, env = "LACRE_MAX_RESPONSE_BYTES", default_value_t = Limits::DEFAULT.response_bytes, value_name = "N", value_parser = up_to(1 << 20))]
    max_response_bytes: usize,
    /// Shown of the answer to a test send
    #[arg(long, env = "LACRE_MAX_TEST_RESPONSE_BYTES", default_value_t = Limits::DEFAULT.test_response_bytes, value_name = "N", value_parser = up_to(16 << 20))]
    max_test_response_bytes: usize,
    /// With one tenant key
    #[arg(long, env = "LACRE_MAX_REQUESTS_PER_SECOND", default_value_t = Limits::DEFAULT.tenant_requests_per_second, value_name = "N")]
    max_requests_per_second: NonZeroU32,
    /// With one tenant key
    #[arg(long, env = "LACRE_MAX_TEST_SENDS_PER_MINUTE", default_value_t = Limits::DEFAULT.test_sends_per_minute, value_name = "N")]
    max_test_sends_per_minute: NonZeroU32,
}

impl LimitOptions {
    pub fn get(&self) -> Limits {
        Limits {
            data_bytes: self.max_data_bytes,
            data_depth: self.max_data_depth,
            batch_events: self.max_batch_events,
            batch_bytes: self.max_batch_bytes,
            url_characters: self.max_url_characters,
            webhooks: self.max_webhooks,
            response_bytes: self.max_response_bytes,
            test_response_bytes: self.max_test_response_bytes,
            tenant_requests_per_second: self.max_requests_per_second,
            test_sends_per_minute: self.max_test_sends_per_minute,
        }
    }
}

fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

fn role() -> impl TypedValueParser<Value = Role> {
    let roles = [Role::All, Role::Api, Role::Worker];
    PossibleValuesParser::new(roles.map(Role::as_str)).try_map(move |name| {
        roles.into_iter().find(|role| role.as_str() == name).ok_or("unknown role")
    })
}

fn socket_address(text: &str) -> Result<SocketAddr, String> {
    let found = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    found.ok_or_else(|| "expected an address and a port, such as 127.0.0.1:8420".into())
}

fn network(text: &str) -> Result<IpNet, String> {
    let text = text.trim();
    let parsed = text.parse().or_else(|_| text.parse::<IpAddr>().map(Into::into));
    parsed.map_err(|_| "expected a network such as 10.0.0.0/8, or one address".into())
}

/// The start of links that are given to other people.
pub(super) fn base_url(text: &str) -> Result<Url, &'static str> {
    let url = text.parse().ok().filter(|url: &Url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("expected an http:// or https:// URL")?;
    match url.host() {
        Some(Host::Ipv4(Ipv4Addr::UNSPECIFIED) | Host::Ipv6(Ipv6Addr::UNSPECIFIED)) => {
            Err("no link can lead to that address: give the host that other machines use")
        }
        _ if url.query().or(url.fragment()).is_some() => {
            Err("links are made by adding to its path, so it cannot have a ? or # part")
        }
        _ => Ok(url),
    }
}
