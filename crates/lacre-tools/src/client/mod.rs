//! The commands that talk to a Lacre server.

mod api;
mod import;
mod input;
mod manage;
mod options;
mod publish;

use std::process::ExitCode;

pub use api::{Api, ApiError, Flags};
pub(crate) use options::ServerOptions;
pub use options::interruption;

use crate::output::note;

#[derive(clap::Subcommand)]
pub enum ClientCommand {
    /// List, create, change and delete tenants
    Tenants(manage::Tenants),
    /// List, create and revoke platform and tenant keys
    Keys(manage::Keys),
    /// List, create, test, change and delete a tenant's webhooks
    Webhooks(manage::Webhooks),
    /// List and inspect a tenant's events, and give the timeline of a subject
    Events(manage::Events),
    /// List, inspect and replay a tenant's deliveries
    Deliveries(manage::Deliveries),
    /// List, inspect, replay and dismiss a tenant's dead letters
    DeadLetters(manage::DeadLetters),
    /// List, watch and stop a tenant's bulk replays and dismissals
    Jobs(manage::Jobs),
    /// Find an id, a subject, a tag or an idempotency key in any tenant, or a tenant by its name
    Search(manage::Search),
    /// List who changed or replayed what
    Audit(manage::Audit),
    /// List the webhooks of any tenant that are failing, held or set aside
    Failing(manage::Failing),
    /// After an outage of your own, enable what it disabled and send what failed in it
    Recover(manage::Recover),
    /// Erase the events of a subject or a tag
    Erase(manage::Erase),
    /// Publish events from JSON Lines or a JSON array
    Publish(publish::Publish),
    /// Add tenants and their webhooks from JSON Lines or a JSON array, secrets included
    Import(import::Import),
}

impl ClientCommand {
    /// Exits with 0 when done, 1 when something was refused and 2 for any other trouble.
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let result = match self {
            Self::Tenants(command) => command.run().await.map(|()| true),
            Self::Keys(command) => command.run().await.map(|()| true),
            Self::Webhooks(command) => command.run().await,
            Self::DeadLetters(command) => command.run().await.map(|()| true),
            Self::Events(command) => command.run().await.map(|()| true),
            Self::Deliveries(command) => command.run().await.map(|()| true),
            Self::Search(command) => command.run().await.map(|()| true),
            Self::Audit(command) => command.run().await.map(|()| true),
            Self::Failing(command) => command.run().await.map(|()| true),
            Self::Recover(command) => command.run().await.map(|()| true),
            Self::Erase(command) => command.run().await.map(|()| true),
            Self::Jobs(command) => command.run().await.map(|()| true),
            Self::Publish(command) => command.run().await,
            Self::Import(command) => command.run().await,
        };
        Ok(match result {
            Ok(true) => ExitCode::SUCCESS,
            Ok(false) => ExitCode::FAILURE,
            Err(error) => {
                note(format_args!("error: {error:#}"));
                let refused = matches!(error.downcast_ref(), Some(ApiError::Refused { .. }));
                ExitCode::from(if refused { 1 } else { crate::TROUBLE })
            }
        })
    }
}
