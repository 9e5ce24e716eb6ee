use lacre_core::DeliveryStatus;
use serde_json::json;

use super::{
    Api, ClientOptions, Paging, columns,
    events::{EventFilter, FLAGS},
};
use crate::{
    client::options::AccountOptions,
    output::{printable, say},
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  lacre deliveries list --tenant acme --environment live")]
pub struct Deliveries {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    account: AccountOptions,
    #[command(flatten)]
    client: ClientOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the deliveries
    #[command(after_help = "Example:\n  lacre deliveries list --subject doc_42 --status pending")]
    List {
        /// Only those that stand so
        #[arg(long, value_name = "pending|delivered|dead|cancelled")]
        status: Option<DeliveryStatus>,
        /// Only those of this event
        #[arg(long, value_name = "ID")]
        event: Option<String>,
        #[command(flatten)]
        filter: DeliveryFilter,
        #[command(flatten)]
        paging: Paging,
    },
    /// Show a delivery, with its attempts and its body
    #[command(after_help = "Example:\n  lacre deliveries show 03hj29lopk1ff3emx4qozlzl5")]
    Show { id: String },
    /// Send one again, or give a pending one an extra attempt now
    #[command(after_help = "Example:\n  lacre deliveries replay 03hj29lopk1ff3emx4qozlzl5")]
    Replay { id: String },
}

#[derive(clap::Args)]
pub struct DeliveryFilter {
    /// Only those of this webhook
    #[arg(long, short, value_name = "ID")]
    webhook: Option<String>,
    #[command(flatten)]
    events: EventFilter,
}

impl DeliveryFilter {
    pub fn query(self, status: Option<DeliveryStatus>) -> Vec<(&'static str, Option<String>)> {
        let own = vec![("webhookId", self.webhook), ("status", status.map(|it| it.to_string()))];
        [own, self.events.query()].concat()
    }
}

pub async fn show(api: &Api, client: &ClientOptions, id: &str) -> anyhow::Result<()> {
    let mut delivery = api.get(&["deliveries", id]).await?;
    if client.json {
        return client.show(&delivery);
    }
    let (attempts, body) = (delivery["attempts"].take(), delivery["body"].take());
    client.show(&delivery)?;
    if let Some(attempts) = attempts.as_array().filter(|all| !all.is_empty()) {
        let names = [
            "number",
            "startedAt",
            "durationMs",
            "trigger",
            "url",
            "address",
            "error",
            "responseBody",
        ];
        say(format_args!("\n{}", columns(&names, attempts)))?;
    }
    let body = body.as_str().unwrap_or("The event has been erased.");
    Ok(say(format_args!("\n{}", printable(body)))?)
}

pub async fn replay(api: &Api, client: &ClientOptions, id: &str) -> anyhow::Result<()> {
    let answer = api.post(&["deliveries", id, "replay"], json!({})).await?;
    client.tell(&answer, format!("Replaying {id}."))
}

impl Deliveries {
    pub async fn run(self) -> anyhow::Result<()> {
        let (api, client) = (self.account.api(&self.client)?.with_flags(FLAGS), self.client);
        match self.action {
            Action::List { status, event, filter, paging } => {
                let query = [filter.query(status), vec![("eventId", event)]].concat();
                let names = [
                    "id",
                    "type",
                    "subject",
                    "webhookId",
                    "status",
                    "attemptCount",
                    "lastStatus",
                    "createdAt",
                ];
                client.list((&api, &["deliveries"]), &query, paging, &names).await
            }
            Action::Show { id } => show(&api, &client, &id).await,
            Action::Replay { id } => replay(&api, &client, &id).await,
        }
    }
}
