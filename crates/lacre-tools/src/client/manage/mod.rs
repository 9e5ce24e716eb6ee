//! The commands that list and change things, and how they print them.

mod audit;
mod dead_letters;
mod deliveries;
mod erase;
mod events;
mod incidents;
mod jobs;
mod keys;
mod search;
mod tenants;
mod webhooks;

use std::num::NonZeroUsize;

pub use audit::Audit;
pub use dead_letters::DeadLetters;
pub use deliveries::Deliveries;
pub use erase::Erase;
pub use events::Events;
pub use incidents::{Failing, Recover};
pub use jobs::Jobs;
pub use keys::Keys;
pub use search::Search;
use serde_json::Value;
pub use tenants::Tenants;
pub use webhooks::Webhooks;

use super::{Api, Flags, options::ClientOptions};
use crate::output::{note, one_line, plain, say, table};

#[derive(clap::Args)]
struct Paging {
    /// The most to list, newest first
    #[arg(long, value_name = "N", default_value = "50")]
    limit: NonZeroUsize,
    /// List them all
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

/// The members of each item, under their names.
fn columns(names: &[&str], items: &[Value]) -> String {
    let heading = names.iter().map(|name| name.to_string()).collect();
    let rows = items.iter().map(|item| names.iter().map(|name| plain(&item[name])).collect());
    table(&[heading].into_iter().chain(rows).collect::<Vec<_>>())
}

impl ClientOptions {
    async fn list(
        &self,
        (api, path): (&Api, &[&str]),
        filters: &[(&str, Option<String>)],
        paging: Paging,
        names: &[&str],
    ) -> anyhow::Result<()> {
        self.list_with((api, path), filters, paging, |items| columns(names, items)).await
    }

    /// `in_words` lays out the items for a person.
    async fn list_with(
        &self,
        (api, path): (&Api, &[&str]),
        filters: &[(&str, Option<String>)],
        paging: Paging,
        in_words: impl FnOnce(&[Value]) -> String,
    ) -> anyhow::Result<()> {
        let most = if paging.all { usize::MAX } else { paging.limit.get() };
        let (items, has_more) = api.list(path, filters, most).await?;
        self.show_all(&items, in_words)?;
        if has_more {
            note("There are more: add --all.");
        }
        Ok(())
    }

    fn show_all(
        &self,
        items: &[Value],
        in_words: impl FnOnce(&[Value]) -> String,
    ) -> anyhow::Result<()> {
        match (self.json, items.is_empty()) {
            (true, _) => items.iter().try_for_each(say)?,
            (false, true) => note("There are none."),
            (false, false) => say(in_words(items))?,
        }
        Ok(())
    }

    /// One member a line, apart from those that are empty.
    fn show(&self, item: &Value) -> anyhow::Result<()> {
        let members = item.as_object().into_iter().flatten();
        let rows = members.map(|(name, value)| vec![one_line(name), plain(value)]);
        self.tell(item, table(&rows.filter(|row| row[1] != "-").collect::<Vec<_>>()))
    }

    /// For an answer with a member that the server never shows again.
    fn show_once(&self, item: &Value, member: &str) -> anyhow::Result<()> {
        self.show(item)?;
        note(format_args!("Keep the {member}: it is shown only this once."));
        Ok(())
    }

    fn tell(&self, answer: &Value, in_words: impl AsRef<str>) -> anyhow::Result<()> {
        Ok(if self.json { say(answer) } else { say(in_words.as_ref()) }?)
    }
}
