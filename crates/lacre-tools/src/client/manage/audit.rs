use super::{ClientOptions, Paging};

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

impl Audit {
    pub async fn run(self) -> anyhow::Result<()> {
        let api = self.client.api()?.with_flags(&[("tenant", "--tenant")]);
        let names = ["at", "action", "tenant", "target", "count", "actor", "changes"];
        self.client
            .list((&api, &["audit-log"]), &[("tenant", self.tenant)], self.paging, &names)
            .await
    }
}
