use super::{ClientOptions, Paging};
use crate::client::options::AccountOptions;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  lacre jobs list --tenant acme --environment live")]
pub struct Jobs {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    account: AccountOptions,
    #[command(flatten)]
    client: ClientOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the jobs of the last 30 days
    #[command(after_help = "Example:\n  lacre jobs list -t acme -e live")]
    List(Paging),
    /// Show a job's progress
    #[command(after_help = "Example:\n  lacre jobs show job_3kTq")]
    Show { id: String },
    /// Stop a job. What it has yet to send becomes what it was
    #[command(after_help = "Example:\n  lacre jobs stop job_3kTq")]
    Stop { id: String },
}

impl Jobs {
    pub async fn run(self) -> anyhow::Result<()> {
        let (api, client) = (self.account.api(&self.client)?, self.client);
        match self.action {
            Action::List(paging) => {
                let names = ["id", "action", "webhookId", "status", "count", "done", "createdAt"];
                client.list((&api, &["jobs"]), &[], paging, &names).await
            }
            Action::Show { id } => client.show(&api.get(&["jobs", &id]).await?),
            Action::Stop { id } => client.show(&api.delete(&["jobs", &id]).await?),
        }
    }
}
