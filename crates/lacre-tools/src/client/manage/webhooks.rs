use std::collections::BTreeMap;

use lacre_core::{ReplayKind, Timestamp};
use serde_json::{Value, json};

use super::{ClientOptions, Flags, Paging, events::Period};
use crate::{
    client::options::AccountOptions,
    list,
    output::verdict,
    receiver::{parse_header, parse_time},
};

const FLAGS: Flags = &[
    ("url", "<URL>"),
    ("events", "--events"),
    ("tags", "--tags"),
    ("description", "--description"),
    ("headers", "--header"),
    ("maxConcurrency", "--max-concurrency"),
    ("rateLimit", "--rate-limit"),
    ("types", "--types"),
    ("until", "--until"),
];

#[derive(clap::Args)]
#[command(after_help = "Example:\n  lacre webhooks list --tenant acme --environment live")]
pub struct Webhooks {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    account: AccountOptions,
    #[command(flatten)]
    client: ClientOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the webhooks
    #[command(after_help = "Example:\n  lacre webhooks list -t acme -e live")]
    List(Paging),
    /// Show a webhook
    #[command(after_help = "Example:\n  lacre webhooks show wh_7Hq2")]
    Show { id: String },
    /// Create a webhook, and print its secret once
    #[command(
        after_help = "Example:\n  lacre webhooks create https://acme.example/hook --events 'envelope.*'"
    )]
    Create {
        url: String,
        #[command(flatten)]
        details: Details,
    },
    /// Change a webhook
    #[command(after_help = "Example:\n  lacre webhooks update wh_7Hq2 --rate-limit 20")]
    Update {
        id: String,
        /// A new host clears the custom headers
        #[arg(long)]
        url: Option<String>,
        #[command(flatten)]
        details: Details,
    },
    /// Send one test request, and print the answer
    #[command(after_help = "Example:\n  lacre webhooks test wh_7Hq2")]
    Test { id: String },
    /// Replace the secret, and print the new one once
    #[command(after_help = "Example:\n  lacre webhooks rotate-secret wh_7Hq2")]
    RotateSecret {
        id: String,
        /// After a leak: earlier secrets stop signing at once
        #[arg(long)]
        revoke_previous: bool,
    },
    /// Disable a webhook. Its events become dead letters meanwhile
    #[command(after_help = "Example:\n  lacre webhooks disable wh_7Hq2")]
    Disable { id: String },
    /// Enable a webhook
    #[command(after_help = "Example:\n  lacre webhooks enable wh_7Hq2 --replay")]
    Enable {
        id: String,
        /// Also replay its dead letters
        #[arg(long)]
        replay: bool,
    },
    /// Send it dead letters, waiting retries, delivered events or events that it never got
    #[command(after_help = "Example:
  lacre webhooks replay wh_7Hq2 --include dead,pending,missing --since 2026-11-11T00:00:00Z")]
    Replay {
        id: String,
        /// Any of dead, pending, delivered and missing, with commas between
        #[arg(long, value_name = "KINDS", value_delimiter = ',', default_value = "dead")]
        include: Vec<ReplayKind>,
        /// Only these event types or patterns, with commas between
        #[arg(long, allow_hyphen_values = true)]
        types: Option<Vec<String>>,
        #[command(flatten)]
        period: Period,
        /// Only the dead letters and waiting retries that last failed at or after this time
        #[arg(long, value_name = "TIME", value_parser = parse_time)]
        failed_since: Option<Timestamp>,
        /// Only count
        #[arg(long)]
        dry_run: bool,
    },
    /// Delete a webhook, and cancel its pending deliveries
    #[command(after_help = "Example:\n  lacre webhooks delete wh_7Hq2")]
    Delete { id: String },
}

#[derive(clap::Args)]
struct Details {
    /// Types, or patterns such as `envelope.*`, with commas between. `*` is all, and `\,` is a
    /// comma within a type
    #[arg(long, value_name = "TYPES", allow_hyphen_values = true)]
    events: Option<Vec<String>>,
    /// Only events with one of these tags, with commas between. An empty one removes them all
    #[arg(long, value_name = "TAGS", allow_hyphen_values = true)]
    tags: Option<Vec<String>>,
    /// What the webhook is for
    #[arg(long)]
    description: Option<String>,
    /// Sent with every request; repeatable. In a change, these replace all the others
    #[arg(long, short = 'H', value_name = "NAME: VALUE", value_parser = parse_header)]
    header: Option<Vec<(String, String)>>,
    /// The most requests open at once
    #[arg(long, value_name = "N")]
    max_concurrency: Option<u32>,
    /// The most requests a second
    #[arg(long, value_name = "N")]
    rate_limit: Option<u32>,
}

impl Details {
    fn body(self, url: Option<String>) -> Value {
        json!({
            "url": url,
            "events": self.events.map(list::split),
            "tags": self.tags.map(|tags| Vec::from_iter(list::split(tags).into_iter().filter(|tag| !tag.is_empty()))),
            "description": self.description,
            "headers": self.header.map(BTreeMap::from_iter),
            "maxConcurrency": self.max_concurrency,
            "rateLimit": self.rate_limit,
        })
    }
}

impl Webhooks {
    /// False when a test send failed.
    pub async fn run(self) -> anyhow::Result<bool> {
        let (api, client) = (self.account.api(&self.client)?.with_flags(FLAGS), self.client);
        let act = async |id: &str, action, body| api.post(&["webhooks", id, action], body).await;
        match self.action {
            Action::List(paging) => {
                let names = ["id", "url", "events", "isActive", "disabledReason", "description"];
                client.list((&api, &["webhooks"]), &[], paging, &names).await?;
            }
            Action::Show { id } => client.show(&api.get(&["webhooks", &id]).await?)?,
            Action::Create { url, details } => {
                let created = api.create(&["webhooks"], details.body(Some(url))).await?;
                client.show_once(&created, "secret")?;
            }
            Action::Update { id, url, details } => {
                client.show(&api.patch(&["webhooks", &id], details.body(url)).await?)?;
            }
            Action::Test { id } => {
                let result = act(&id, "test", json!({})).await?;
                let accepted = result["failure"].is_null();
                client.tell(&result, verdict("webhook.test", accepted, &result))?;
                return Ok(accepted);
            }
            Action::RotateSecret { id, revoke_previous } => {
                let rotation = json!({ "revokePrevious": revoke_previous });
                let rotated = api.create(&["webhooks", &id, "rotate-secret"], rotation).await?;
                client.show_once(&rotated, "secret")?;
            }
            Action::Disable { id } => client.show(&act(&id, "disable", json!({})).await?)?,
            Action::Enable { id, replay } => {
                client.show(&act(&id, "enable", json!({ "replay": replay })).await?)?;
            }
            Action::Replay {
                id,
                include,
                types,
                period: Period { since, until },
                failed_since,
                dry_run,
            } => {
                let replay = json!({
                    "include": include,
                    "types": types.map(list::split),
                    "since": since,
                    "until": until,
                    "failedSince": failed_since,
                    "dryRun": dry_run,
                });
                client.show(&api.create(&["webhooks", &id, "replay"], replay).await?)?;
            }
            Action::Delete { id } => {
                client.tell(&api.delete(&["webhooks", &id]).await?, format!("Deleted {id}."))?;
            }
        }
        Ok(true)
    }
}
