use std::{
    io::Write,
    net::{IpAddr, SocketAddr},
};

use anyhow::Context;
use lacre_signature::Verifier;

use super::KnownOptions;
use crate::receiver::{ContractOptions, Inspector, LocalReceiver, SecretOptions};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Without a secret, it makes one and prints it.

Example:
  lacre listen --contract firmalo --secret whsec_example --port 8421

Exit code, with --count: 0 if every request verified, 1 if one did not. 2 on any other error.")]
pub struct Listen {
    #[command(flatten)]
    contract: ContractOptions,
    #[command(flatten)]
    secrets: SecretOptions,
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: IpAddr,
    /// The port to listen on; 0 takes any free one
    #[arg(long, short, default_value_t = 8421)]
    port: u16,
    /// Stop after so many requests
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    #[command(flatten)]
    known: KnownOptions,
    /// Print each request as one line of JSON, which `lacre verify` can read
    #[arg(long)]
    json: bool,
}

impl Listen {
    pub async fn run(self, out: &mut impl Write) -> anyhow::Result<bool> {
        let (contract, all) = self.contract.load()?;
        let mut secrets = self.secrets.optional()?;
        let made_up = secrets.is_empty().then(|| contract.new_secret(rand::random()));
        secrets.extend(made_up.clone());
        Verifier::new(contract.scheme.clone(), &secrets)?;
        let mut inspector = Inspector::new(contract.clone(), secrets);
        (inspector.others, inspector.known) = (all, self.known.values());
        inspector.require_known_values(true)?;

        let address = SocketAddr::new(self.host, self.port);
        let receiver = LocalReceiver::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}; choose another --port"))?;
        let (url, name) = (receiver.url(), &contract.name);
        eprintln!("Listening on {url} for `{name}` webhooks. Ctrl-C stops.");
        if let Some(secret) = made_up {
            let flag = contract.file.as_ref().unwrap_or(name);
            eprintln!("Secret: {secret}");
            eprintln!(
                "Try: lacre trigger webhook.test --contract {flag} --secret {secret} --url {url}"
            );
        }

        let (mut arrivals, mut all_verified) = (receiver.start(inspector), true);
        for _ in 0..self.count.unwrap_or(usize::MAX) {
            let arrival = arrivals.next().await.context("the receiver stopped")?;
            all_verified &= arrival.verified;
            match self.json {
                true => writeln!(out, "{}", serde_json::to_string(&arrival)?)?,
                false => writeln!(out, "{arrival}")?,
            }
        }
        arrivals.close().await;
        Ok(all_verified)
    }
}
