use std::io::{IsTerminal, Write};

use lacre_core::Timestamp;
use reqwest::Method;
use serde_json::Value;

use super::{ClientOptions, Flags, Paging};
use crate::{
    client::options::AccountOptions,
    output::{plain, printable},
    receiver::parse_time,
};

pub const FLAGS: Flags = &[
    ("type", "--type"),
    ("subject", "--subject"),
    ("tag", "--tag"),
    ("webhookId", "--webhook"),
    ("eventId", "--event"),
    ("since", "--since"),
    ("until", "--until"),
];

#[derive(clap::Args)]
#[command(after_help = "Example:\n  lacre events list --tenant acme --environment live")]
pub struct Events {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    account: AccountOptions,
    #[command(flatten)]
    client: ClientOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the events
    #[command(after_help = "Example:\n  lacre events list --subject doc_42")]
    List {
        #[command(flatten)]
        filter: EventFilter,
        #[command(flatten)]
        paging: Paging,
    },
    /// Show an event, with its data
    #[command(after_help = "Example:\n  lacre events show 03hj29lopk1ff3emx4qozlzl5")]
    Show { id: String },
    /// List the events, each with its deliveries and their attempts
    #[command(after_help = "Example:\n  lacre events timeline --subject doc_42 --csv > doc_42.csv")]
    Timeline {
        #[command(flatten)]
        filter: EventFilter,
        #[command(flatten)]
        paging: Paging,
        /// Write all of it as a spreadsheet, oldest first
        #[arg(long, conflicts_with_all = ["limit", "json"])]
        csv: bool,
    },
}

#[derive(clap::Args)]
pub struct EventFilter {
    /// Only this event type, or a pattern such as `envelope.*`
    #[arg(long = "type", value_name = "TYPE", allow_hyphen_values = true)]
    event_type: Option<String>,
    /// Only events published with this subject
    #[arg(long, allow_hyphen_values = true)]
    subject: Option<String>,
    /// Only events published with this tag
    #[arg(long, allow_hyphen_values = true)]
    tag: Option<String>,
    #[command(flatten)]
    period: Period,
}

#[derive(clap::Args)]
pub struct Period {
    /// Only events accepted at or after this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub since: Option<Timestamp>,
    /// Only events accepted at or before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub until: Option<Timestamp>,
}

impl EventFilter {
    pub fn query(self) -> Vec<(&'static str, Option<String>)> {
        vec![
            ("type", self.event_type),
            ("subject", self.subject),
            ("tag", self.tag),
            ("since", self.period.since.map(|time| time.to_string())),
            ("until", self.period.until.map(|time| time.to_string())),
        ]
    }
}

/// Each event, and below it each delivery and attempt.
fn outline(events: &[Value]) -> String {
    let line = |indent: &str, item: &Value, names: &[&str]| {
        let cells: Vec<_> = names.iter().map(|name| plain(&item[name])).collect();
        format!("{indent}{}", cells.join("  "))
    };
    let mut lines = Vec::new();
    for event in events {
        lines.push(line("", event, &["createdAt", "type", "id", "subject"]));
        lines.extend((event["matched"] == 0).then(|| "  It matched no webhook.".into()));
        for delivery in event["deliveries"].as_array().into_iter().flatten() {
            lines.push(line("  ", delivery, &["status", "webhookId", "id"]));
            let names = ["number", "startedAt", "trigger", "url", "address", "status", "failure"];
            let attempts = delivery["attempts"].as_array().into_iter().flatten();
            lines.extend(attempts.map(|attempt| line("    ", attempt, &names)));
        }
        let expired = &event["expiredDeliveries"];
        lines.extend((*expired != 0).then(|| format!("  Retention has removed {expired} more.")));
    }
    lines.join("\n")
}

impl Events {
    pub async fn run(self) -> anyhow::Result<()> {
        let (api, client) = (self.account.api(&self.client)?.with_flags(FLAGS), self.client);
        match self.action {
            Action::List { filter, paging } => {
                let names = ["id", "type", "subject", "tags", "createdAt"];
                client.list((&api, &["events"]), &filter.query(), paging, &names).await
            }
            Action::Show { id } => client.show(&api.get(&["events", &id]).await?),
            Action::Timeline { filter, paging, csv: false } => {
                client.list_with((&api, &["timeline"]), &filter.query(), paging, outline).await
            }
            Action::Timeline { filter, .. } => {
                let request = api.request(Method::GET, &["timeline.csv"]).query(&filter.query());
                let file =
                    api.send_reading(request, |body| String::from_utf8(body.into()).ok()).await?;
                let file = if std::io::stdout().is_terminal() {
                    printable(&file.replace('\r', ""))
                } else {
                    file
                };
                Ok(std::io::stdout().write_all(file.as_bytes())?)
            }
        }
    }
}
