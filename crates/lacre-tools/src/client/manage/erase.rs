use anyhow::ensure;
use serde_json::json;

use super::ClientOptions;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  lacre erase --tenant acme --tag signer:7 --yes")]
pub struct Erase {
    /// Whose events, in both environments
    #[arg(long, short, value_name = "ID", allow_hyphen_values = true)]
    tenant: String,
    /// Those published with this subject
    #[arg(long, allow_hyphen_values = true, required_unless_present = "tag")]
    subject: Option<String>,
    /// Those published with this tag
    #[arg(long, allow_hyphen_values = true, conflicts_with = "subject")]
    tag: Option<String>,
    /// Confirm it: there is no way back
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    client: ClientOptions,
}

impl Erase {
    pub async fn run(self) -> anyhow::Result<()> {
        ensure!(
            self.yes,
            "this erases those events, and cancels what has not been sent; add --yes to do it"
        );
        let api = self.client.api()?.with_flags(super::events::FLAGS);
        let erasure = json!({ "tenant": self.tenant, "subject": self.subject, "tag": self.tag });
        let answer = api.post(&["erasures"], erasure).await?;
        self.client.tell(&answer, format!("Erased {} event(s).", answer["count"]))
    }
}
