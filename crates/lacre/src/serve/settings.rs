//! From the flags of `lacre serve` to a node's settings.

use std::{env, sync::Arc};

use anyhow::{Context, Result, anyhow, bail, ensure};
use lacre_dispatch::Role;
use lacre_mail::Mailer;
use lacre_sender::{AddressPolicy, SenderSettings, Target};
use lacre_server::Settings;
use lacre_service::{OperatorWebhook, Presigner, PresignerSettings};
use lacre_store::{Location, Outbox};
use lacre_tools::receiver::load_contracts;
use secrecy::ExposeSecret;
use url::Url;

use super::certificate::ServerCertificate;
use super::options::{LinkOptions, NoticeOptions, Options, base_url};

impl Options {
    pub fn certificate(&self) -> Result<Option<Arc<ServerCertificate>>> {
        let files = self.tls_cert.clone().zip(self.tls_key.clone());
        files.map(|(chain, key)| ServerCertificate::load(chain, key)).transpose()
    }

    /// Checks the flags before it writes to the data directory. The master key is checked after
    /// that, and the default contract and the operator's secret when the node starts.
    pub fn settings(self, certificate: Option<Arc<ServerCertificate>>) -> Result<Settings> {
        ensure!(
            self.public_url.is_some() || !self.listen.ip().is_unspecified(),
            "--listen {} needs --public-url (LACRE_PUBLIC_URL), the address at which browsers reach \
             Lacre, such as https://hooks.example.com: portal links and emails start with it",
            self.listen
        );
        let tls = self.store.tls()?;
        let location = self.store.location(tls.clone())?;
        ensure!(
            self.role == Role::All || matches!(location, Location::Postgres { .. }),
            "--role {} needs --database-url: on SQLite one process does everything",
            self.role.as_str()
        );
        if self.sending.allow_http && self.sending.allow_network.is_empty() {
            tracing::warn!("--allow-http does nothing without --allow-network");
        }
        let contracts = load_contracts(&self.contract)?;
        let admin_key = self.admin_key.get()?.map(|key| key.expose_secret().parse()).transpose();
        let admin_key = admin_key.map_err(|problem: String| anyhow!(problem))?;
        let proxy =
            self.sending.proxy_url.get()?.map(|url| url.expose_secret().parse()).transpose();
        let proxy = proxy.context("--proxy-url")?;
        let outbox = self.outbox_url.get()?.map(|url| Outbox::new(&url, tls.clone()));
        let outbox = outbox.transpose().context("--outbox-url")?;
        let server_tls = certificate.map(ServerCertificate::server_config).transpose()?;
        let mailer = self.notices.mailer(self.store.extra_roots()?.as_deref())?;
        let (operator_webhook, presigner) =
            (self.notices.operator_webhook()?, self.links.presigner()?);

        self.store.prepare(&location)?;
        let master_key = self.store.master_key(&location)?;
        let defaults = Settings::new(self.store.data_dir, master_key, tls.clone());
        // Open requests, idle connections and clients each get a share of the descriptors.
        let descriptors = usize::try_from(rlimit::increase_nofile_limit(1 << 16)?)?;
        let most_in_flight = defaults.most_in_flight.min(descriptors * 9 / 16);
        Ok(Settings {
            listen: self.listen,
            tls: server_tls,
            public_url: self.public_url.map(Into::into),
            role: self.role,
            node_name: format!("{} (process {})", hostname::get()?.display(), std::process::id()),
            location,
            admin_key,
            contracts,
            default_contract: self.default_contract,
            sender: SenderSettings {
                policy: AddressPolicy {
                    allowed_networks: self.sending.allow_network,
                    allow_http: self.sending.allow_http,
                },
                tls,
                dns_servers: self.sending.dns_server,
                proxy,
                max_idle_connections: most_in_flight.min(descriptors * 3 / 4 - most_in_flight),
            },
            mailer,
            presigner,
            operator_webhook,
            outbox,
            paused: self.paused,
            retention: self.retention,
            limits: self.limits.get(),
            most_in_flight,
            most_connections: defaults.most_connections.min(descriptors / 6),
            ..defaults
        })
    }
}

impl NoticeOptions {
    fn mailer(&self, extra_roots: Option<&[u8]>) -> Result<Option<Mailer>> {
        match (self.smtp_url.get()?, self.mail_from.as_deref().filter(|from| !from.is_empty())) {
            (None, _) => Ok(None),
            (Some(_), None) => bail!("--smtp-url needs --mail-from"),
            (Some(url), Some(from)) => {
                Ok(Some(Mailer::new(url.expose_secret(), from, extra_roots)?))
            }
        }
    }

    fn operator_webhook(&self) -> Result<Option<OperatorWebhook>> {
        let Some(url) = self.operator_webhook.get()? else { return Ok(None) };
        Ok(Some(OperatorWebhook {
            target: Target::parse(url.expose_secret()).context("--operator-webhook")?,
            contract: Settings::DEFAULT_CONTRACT.into(),
            secret: self.operator_secret.get()?,
        }))
    }
}

impl LinkOptions {
    fn presigner(self) -> Result<Option<Presigner>> {
        let Some(bucket) = self.s3_bucket else { return Ok(None) };
        let required =
            |name| variable(name).with_context(|| format!("--s3-bucket needs the variable {name}"));
        let endpoint = self.s3_endpoint.map_or_else(endpoint_variable, |url| Ok(Some(url)))?;
        let region = self
            .s3_region
            .or_else(|| variable("AWS_REGION"))
            .or_else(|| variable("AWS_DEFAULT_REGION"));
        // Amazon refuses a link signed for the wrong region; other servers mostly have only this one.
        let region = region.or_else(|| endpoint.as_ref().map(|_| "us-east-1".into()));
        let settings = PresignerSettings {
            endpoint,
            bucket,
            region: region.context("--s3-bucket needs --s3-region")?,
            access_key_id: required("AWS_ACCESS_KEY_ID")?,
            secret_access_key: required("AWS_SECRET_ACCESS_KEY")?.into(),
            has_session_token: variable("AWS_SESSION_TOKEN").is_some(),
        };
        Presigner::new(settings).map(Some).map_err(|problem| anyhow!(problem))
    }
}

/// The S3 endpoint that the AWS SDKs would take from the environment.
fn endpoint_variable() -> Result<Option<Url>> {
    let ignored = variable("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS");
    if ignored.is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Ok(None);
    }
    let read = |name| Some(base_url(&variable(name)?).map_err(|why| anyhow!("{name}: {why}")));
    ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"].into_iter().find_map(read).transpose()
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned())
}
