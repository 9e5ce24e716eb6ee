use reqwest::Method;
use serde_json::Value;

use super::{ClientOptions, columns};
use crate::output::note;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  lacre search doc_42")]
pub struct Search {
    /// Matches are exact, apart from tenants' names
    #[arg(allow_hyphen_values = true)]
    text: String,
    #[command(flatten)]
    client: ClientOptions,
}

impl Search {
    pub async fn run(self) -> anyhow::Result<()> {
        let api = self.client.api()?.with_flags(&[("q", "<TEXT>")]);
        let hits: Value =
            api.send(api.request(Method::GET, &["search"]).query(&[("q", self.text)])).await?;
        let names = ["kind", "id", "matched", "tenant", "environment", "type", "createdAt"];
        let found = hits["data"].as_array().map_or(&[][..], Vec::as_slice);
        self.client.show_all(found, |found| columns(&names, found))?;
        if hits["hasMore"] == true {
            note("There are more: `lacre events list` gives all of one tenant's.");
        }
        Ok(())
    }
}
