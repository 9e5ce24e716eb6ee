//! The commands that work on the store itself, not through the API.

mod admin_key;
mod backup;
mod copy_store;
mod master_key;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use tokio::task::spawn_blocking;

#[derive(Subcommand)]
pub enum Command {
    Backup(backup::Options),
    CopyStore(copy_store::Options),
    RotateMasterKey(master_key::Options),
    ResetAdminKey(admin_key::Options),
}

impl Command {
    pub async fn run(self) -> Result<ExitCode> {
        let report = match self {
            Self::Backup(options) => options.run().await,
            Self::CopyStore(options) => spawn_blocking(|| options.run()).await?,
            Self::RotateMasterKey(options) => spawn_blocking(|| options.run()).await?,
            Self::ResetAdminKey(options) => spawn_blocking(|| options.run()).await?,
        };
        lacre_tools::output::say(report?)?;
        Ok(ExitCode::SUCCESS)
    }
}
