//! What an operator does about an outage: see what is failing, and recover.

use lacre_core::Timestamp;
use serde_json::json;

use super::{ClientOptions, Paging};
use crate::receiver::parse_time;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  lacre failing --all")]
pub struct Failing {
    /// In place of those, the webhooks that have dead letters
    #[arg(long)]
    dead_letters: bool,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    client: ClientOptions,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  lacre recover --since 2026-11-11T18:00:00Z")]
pub struct Recover {
    /// When the outage began
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Timestamp,
    /// When it ended [default: now]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Timestamp>,
    /// Only this tenant
    #[arg(long, short, value_name = "ID", allow_hyphen_values = true)]
    tenant: Option<String>,
    #[command(flatten)]
    client: ClientOptions,
}

impl Failing {
    pub async fn run(self) -> anyhow::Result<()> {
        let (path, names): (_, &[_]) = match self.dead_letters {
            true => ("dead-letter-owners", &["webhookId", "tenant", "environment", "count", "url"]),
            false => (
                "failing-webhooks",
                &[
                    "id",
                    "tenant",
                    "environment",
                    "failingSince",
                    "lastFailure",
                    "lastStatus",
                    "url",
                ],
            ),
        };
        self.client.list((&self.client.api()?, &[path]), &[], self.paging, names).await
    }
}

impl Recover {
    pub async fn run(self) -> anyhow::Result<()> {
        let api = self.client.api()?.with_flags(&[("until", "--until"), ("tenant", "--tenant")]);
        let outage = json!({ "since": self.since, "until": self.until, "tenant": self.tenant });
        self.client.show(&api.create(&["recover"], outage).await?)
    }
}
