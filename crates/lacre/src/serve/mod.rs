//! `lacre serve`.

mod certificate;
mod options;
mod settings;

use std::{io::Write, process::ExitCode, sync::Arc};

use anyhow::Result;
use lacre_server::Node;
use tokio::signal::unix::{Signal, SignalKind, signal};

use self::certificate::ServerCertificate;
pub use self::options::Options;

pub async fn run(options: Options) -> Result<ExitCode> {
    options.log.install();
    let (shutdown, hangups) = (shutdown_signal()?, signal(SignalKind::hangup())?);
    let certificate = options.certificate()?;
    let settings = options.settings(certificate.clone())?;
    tokio::spawn(reload_on(hangups, certificate));
    let (paused, has_mailer) = (settings.paused, settings.mailer.is_some());
    let node = Node::start(settings).await?;
    // Nobody may be reading, and that is no reason to stop serving.
    _ = std::io::stdout().write_all(greeting(&node).as_bytes());
    if paused {
        tracing::warn!("started paused: nothing is sent until POST /v1/resume");
    }
    if !has_mailer {
        tracing::warn!(
            "without --smtp-url, emails about failing and disabled webhooks wait in their queue"
        );
    }
    Ok(if node.run_until(shutdown).await { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Listens from the call on, so that a signal during the start is not lost.
pub fn shutdown_signal() -> Result<impl Future<Output = ()>> {
    let interrupted = lacre_tools::client::interruption()?;
    Ok(async move {
        interrupted.await;
        tracing::info!("shutting down");
    })
}

async fn reload_on(mut hangups: Signal, certificate: Option<Arc<ServerCertificate>>) {
    while hangups.recv().await.is_some() {
        match certificate.as_deref().map(ServerCertificate::reload) {
            None => tracing::info!("SIGHUP: there is no TLS certificate to reload"),
            Some(Ok(())) => tracing::info!("SIGHUP: reloaded the TLS certificate"),
            Some(Err(error)) => tracing::error!("SIGHUP: kept the old TLS certificate: {error:#}"),
        }
    }
}

fn greeting(node: &Node) -> String {
    let mut text = format!("Lacre {} is listening on {}\n", env!("CARGO_PKG_VERSION"), node.url);
    let url = &node.service.settings().public_url;
    if let Some(file) = &node.new_operator_secret {
        text += &format!("The secret that signs the operator's webhook is in {}\n", file.display());
    }
    if let Some(file) = &node.new_admin_key {
        let (file, quoted) = (file.display(), file.to_string_lossy().replace('\'', r"'\''"));
        text += &format!(
            r#"
This is the first start. The admin key is in {file}
Sign in with it at {url}/console, or add a tenant and a webhook, and publish an event:

  auth="Authorization: Bearer $(cat '{quoted}')"
  curl {url}/v1/tenants -H "$auth" -d '{{"id": "acme", "contract": "standard-webhooks"}}'
  curl {url}/v1/webhooks -H "$auth" -H 'Lacre-Tenant: acme' -H 'Lacre-Environment: test' \
    -d '{{"url": "https://YOUR-RECEIVER/hook"}}'
  curl {url}/v1/events -H "$auth" \
    -d '{{"tenant": "acme", "environment": "test", "type": "document.signed", "data": {{"id": "42"}}}}'

Webhooks must be public https:// URLs. For a receiver on this machine, start with
`--allow-network 127.0.0.0/8 --allow-http`. `lacre demo` shows the whole job.

"#
        );
    }
    text
}
