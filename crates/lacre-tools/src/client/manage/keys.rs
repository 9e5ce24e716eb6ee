use anyhow::bail;
use lacre_core::{Environment, KeyScope};
use serde_json::json;

use super::{ClientOptions, Flags, Paging};

const FLAGS: Flags = &[("name", "--name"), ("scope", "--scope"), ("environment", "--environment")];

#[derive(clap::Args)]
#[command(after_help = "Example:\n  lacre keys create --tenant acme --environment test")]
pub struct Keys {
    #[command(subcommand)]
    action: Action,
    /// A tenant's keys, in place of the platform's
    #[arg(long, short, global = true, value_name = "ID", allow_hyphen_values = true)]
    tenant: Option<String>,
    #[command(flatten)]
    client: ClientOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the keys
    #[command(after_help = "Example:\n  lacre keys list --tenant acme")]
    List(Paging),
    /// Create a key, and print it once
    #[command(after_help = "Examples:
  lacre keys create --name backend --scope publish
  lacre keys create --tenant acme --environment test")]
    Create {
        /// What the key is for
        #[arg(long)]
        name: Option<String>,
        /// Of a platform key
        #[arg(long, value_name = "admin|publish|read")]
        scope: Option<KeyScope>,
        /// Of a tenant's key
        #[arg(long, short, value_name = "live|test")]
        environment: Option<Environment>,
    },
    /// Revoke a key, by its id
    #[command(after_help = "Example:\n  lacre keys revoke key_7Hq2 --tenant acme")]
    Revoke { id: String },
}

impl Keys {
    pub async fn run(self) -> anyhow::Result<()> {
        let (api, client) = (self.client.api()?.with_flags(FLAGS), self.client);
        let (mut path, kind) = match &self.tenant {
            Some(tenant) => (vec!["tenants", tenant, "keys"], "environment"),
            None => (vec!["platform-keys"], "scope"),
        };
        match self.action {
            Action::List(paging) => {
                let names = ["id", "name", kind, "hint", "createdAt", "lastUsedAt"];
                client.list((&api, &path), &[], paging, &names).await
            }
            Action::Create { name, scope, environment } => {
                let new = match (&self.tenant, environment, scope, &name) {
                    (Some(_), Some(side), None, _) => json!({ "name": name, "environment": side }),
                    (None, None, Some(scope), Some(_)) => json!({ "name": name, "scope": scope }),
                    _ => bail!(
                        "give --name and --scope for a platform key, or --tenant and --environment \
                         for a tenant's"
                    ),
                };
                client.show_once(&api.create(&path, new).await?, "key")
            }
            Action::Revoke { id } => {
                path.push(&id);
                client.tell(&api.delete(&path).await?, format!("Revoked {id}."))
            }
        }
    }
}
