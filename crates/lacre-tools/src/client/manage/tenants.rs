use anyhow::ensure;
use lacre_core::Locale;
use serde_json::{Value, json};

use super::{ClientOptions, Flags, Paging};

const FLAGS: Flags = &[
    ("id", "<ID>"),
    ("name", "--name"),
    ("contract", "--contract"),
    ("notifyEmail", "--notify-email"),
    ("locale", "--locale"),
];

#[derive(clap::Args)]
#[command(after_help = "Example:\n  lacre tenants create acme --contract firmalo")]
pub struct Tenants {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    client: ClientOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the tenants
    #[command(after_help = "Example:\n  lacre tenants list --all --json")]
    List(Paging),
    /// Show a tenant
    #[command(after_help = "Example:\n  lacre tenants show acme")]
    Show {
        #[arg(allow_hyphen_values = true)]
        id: String,
    },
    /// Create a tenant, under an id of your choice
    #[command(after_help = "Example:\n  lacre tenants create acme --contract firmalo --locale es")]
    Create(Details),
    /// Change a tenant
    #[command(after_help = "Example:\n  lacre tenants update acme --notify-email ops@acme.example")]
    Update(Details),
    /// Erase a tenant and all its data
    #[command(after_help = "Example:\n  lacre tenants delete acme --yes")]
    Delete {
        #[arg(allow_hyphen_values = true)]
        id: String,
        /// Confirm it: there is no way back
        #[arg(long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
struct Details {
    #[arg(allow_hyphen_values = true)]
    id: String,
    /// The name that people see
    #[arg(long)]
    name: Option<String>,
    /// The name of a contract that the server has loaded
    #[arg(long, short, value_name = "NAME")]
    contract: Option<String>,
    /// Where notices of failing and disabled webhooks go
    #[arg(long, value_name = "ADDRESS")]
    notify_email: Option<String>,
    /// The language of its portal and notices
    #[arg(long, value_name = "en|es")]
    locale: Option<Locale>,
}

impl Details {
    fn body(&self) -> Value {
        json!({
            "name": self.name,
            "contract": self.contract,
            "notifyEmail": self.notify_email,
            "locale": self.locale,
        })
    }
}

impl Tenants {
    pub async fn run(self) -> anyhow::Result<()> {
        let (api, client) = (self.client.api()?.with_flags(FLAGS), self.client);
        match self.action {
            Action::List(paging) => {
                let names = ["id", "name", "contract", "notifyEmail", "paused", "createdAt"];
                client.list((&api, &["tenants"]), &[], paging, &names).await
            }
            Action::Show { id } => client.show(&api.get(&["tenants", &id]).await?),
            Action::Create(details) => {
                let mut new = details.body();
                new["id"] = details.id.into();
                client.show(&api.create(&["tenants"], new).await?)
            }
            Action::Update(details) => {
                client.show(&api.patch(&["tenants", &details.id], details.body()).await?)
            }
            Action::Delete { id, yes } => {
                ensure!(
                    yes,
                    "this erases `{id}` with its webhooks and history; add --yes to do it"
                );
                client.tell(&api.delete(&["tenants", &id]).await?, format!("Erased {id}."))
            }
        }
    }
}
