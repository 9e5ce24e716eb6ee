use lacre_core::DeliveryStatus;
use serde_json::{Value, json};

use super::{
    Api, ClientOptions, Paging,
    deliveries::{self, DeliveryFilter},
    events::{FLAGS, Period},
};
use crate::client::options::AccountOptions;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  lacre dead-letters list --tenant acme --environment live")]
pub struct DeadLetters {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    account: AccountOptions,
    #[command(flatten)]
    client: ClientOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the dead letters
    #[command(after_help = "Example:\n  lacre dead-letters list --webhook wh_7Hq2 --all")]
    List {
        #[command(flatten)]
        filter: DeliveryFilter,
        #[command(flatten)]
        paging: Paging,
    },
    /// Show a delivery, with its attempts and its body
    #[command(after_help = "Example:\n  lacre dead-letters show 03hj29lopk1ff3emx4qozlzl5")]
    Show { id: String },
    /// Send one again, or all of a webhook's
    #[command(after_help = "Examples:
  lacre dead-letters replay 03hj29lopk1ff3emx4qozlzl5
  lacre dead-letters replay --webhook wh_7Hq2 --since 2026-11-11T00:00:00Z")]
    Replay {
        /// The delivery
        #[arg(required_unless_present = "webhook")]
        #[arg(conflicts_with_all = ["webhook", "since", "until"])]
        id: Option<String>,
        #[command(flatten)]
        range: Range,
    },
    /// Give one up for good, or all of a webhook's, even a deleted one's
    #[command(after_help = "Examples:
  lacre dead-letters dismiss 03hj29lopk1ff3emx4qozlzl5
  lacre dead-letters dismiss --webhook wh_7Hq2 --until 2026-11-11T00:00:00Z")]
    Dismiss {
        /// The delivery
        #[arg(required_unless_present = "webhook")]
        #[arg(conflicts_with_all = ["webhook", "since", "until"])]
        id: Option<String>,
        #[command(flatten)]
        range: Range,
    },
}

#[derive(clap::Args)]
struct Range {
    /// Those of this webhook
    #[arg(long, short, value_name = "ID")]
    webhook: Option<String>,
    #[command(flatten)]
    period: Period,
}

impl Range {
    async fn post(self, api: &Api, action: &str) -> anyhow::Result<Value> {
        let path = ["webhooks", &self.webhook.unwrap_or_default(), action];
        Ok(api
            .post(&path, json!({ "since": self.period.since, "until": self.period.until }))
            .await?)
    }
}

impl DeadLetters {
    pub async fn run(self) -> anyhow::Result<()> {
        let (api, client) = (self.account.api(&self.client)?.with_flags(FLAGS), self.client);
        match self.action {
            Action::List { filter, paging } => {
                let filters = filter.query(Some(DeliveryStatus::Dead));
                let names = ["id", "type", "webhookId", "reason", "lastStatus", "createdAt"];
                client.list((&api, &["deliveries"]), &filters, paging, &names).await
            }
            Action::Show { id } => deliveries::show(&api, &client, &id).await,
            Action::Replay { id: Some(id), .. } => deliveries::replay(&api, &client, &id).await,
            Action::Replay { id: None, range } => {
                let answer = range.post(&api, "replay").await?;
                client.tell(&answer, format!("Replaying {} dead letter(s).", answer["count"]))
            }
            Action::Dismiss { id: None, range } => {
                let answer = range.post(&api, "dismiss").await?;
                client.tell(&answer, format!("Dismissing {} dead letter(s).", answer["count"]))
            }
            Action::Dismiss { id: Some(id), .. } => {
                client.tell(&api.delete(&["deliveries", &id]).await?, format!("Dismissed {id}."))
            }
        }
    }
}
