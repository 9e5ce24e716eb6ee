use serde_json::Value;

use super::{ClientOptions, Paging, columns};
use crate::output::plain;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  lacre audit --tenant acme")]
pub struct Audit {
    /// Only the entries about this tenant
    #[arg(long, short, value_name = "ID", allow_hyphen_values = true)]
    tenant: Option<String>,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    client: ClientOptions,
}

fn with_changes_as_text(entry: &Value) -> Value {
    let changes = entry["changes"].as_array().into_iter().flatten().map(|change| {
        format!(
            "{}: {} → {}",
            plain(&change["field"]),
            plain(&change["from"]),
            plain(&change["to"])
        )
    });
    let mut shown = entry.clone();
    shown["changes"] = changes.collect::<Vec<_>>().join("; ").into();
    shown
}

impl Audit {
    pub async fn run(self) -> anyhow::Result<()> {
        let api = self.client.api()?.with_flags(&[("tenant", "--tenant")]);
        let names = ["at", "action", "tenant", "target", "count", "actor", "changes"];
        let in_words = |entries: &[Value]| {
            columns(&names, &Vec::from_iter(entries.iter().map(with_changes_as_text)))
        };
        self.client
            .list_with((&api, &["audit-log"]), &[("tenant", self.tenant)], self.paging, in_words)
            .await
    }
}
