use lacre_core::Timestamp;
use serde_json::{Value, json};

use super::{Api, ClientOptions, Flags, Paging, columns};
use crate::{
    client::options::AccountOptions,
    output::{printable, say},
    receiver::parse_time,
};

const FLAGS: Flags = &[
    ("type", "--type"),
    ("subject", "--subject"),
    ("webhookId", "--webhook"),
    ("since", "--since"),
    ("until", "--until"),
];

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
        /// Only those of this event type, or of a pattern such as `envelope.*`
        #[arg(long = "type", value_name = "TYPE", allow_hyphen_values = true)]
        event_type: Option<String>,
        /// Only those published with this subject
        #[arg(long, allow_hyphen_values = true)]
        subject: Option<String>,
        #[command(flatten)]
        range: Range,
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
    /// Those whose events were accepted at or after this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Those whose events were accepted at or before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Timestamp>,
}

impl Range {
    async fn post(self, api: &Api, action: &str) -> anyhow::Result<Value> {
        let path = ["webhooks", &self.webhook.unwrap_or_default(), action];
        Ok(api.post(&path, json!({ "since": self.since, "until": self.until })).await?)
    }
}

impl DeadLetters {
    pub async fn run(self) -> anyhow::Result<()> {
        let (api, client) = (self.account.api(&self.client)?.with_flags(FLAGS), self.client);
        match self.action {
            Action::List { event_type, subject, range, paging } => {
                let filters = [
                    ("status", Some("dead".into())),
                    ("type", event_type),
                    ("subject", subject),
                    ("webhookId", range.webhook),
                    ("since", range.since.map(|time| time.to_string())),
                    ("until", range.until.map(|time| time.to_string())),
                ];
                let names = ["id", "type", "webhookId", "reason", "lastStatus", "createdAt"];
                client.list((&api, &["deliveries"]), &filters, paging, &names).await
            }
            Action::Show { id } if client.json => {
                client.show(&api.get(&["deliveries", &id]).await?)
            }
            Action::Show { id } => {
                let mut delivery = api.get(&["deliveries", &id]).await?;
                let (attempts, body) = (delivery["attempts"].take(), delivery["body"].take());
                client.show(&delivery)?;
                if let Some(attempts) = attempts.as_array().filter(|all| !all.is_empty()) {
                    let names = ["number", "startedAt", "durationMs", "error", "responseBody"];
                    say(format_args!("\n{}", columns(&names, attempts)))?;
                }
                let body = body.as_str().unwrap_or("The event has been erased.");
                Ok(say(format_args!("\n{}", printable(body)))?)
            }
            Action::Replay { id: Some(id), .. } => {
                let answer = api.post(&["deliveries", &id, "replay"], json!({})).await?;
                client.tell(&answer, format!("Replaying {id}."))
            }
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
