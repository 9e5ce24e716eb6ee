//! The named scenarios. Each has an installation to itself, and returns an account of what it saw.

mod chaos;
mod cluster;
mod node_failure;
mod outage;
mod retention;

use anyhow::Result;
use clap::ValueEnum;
use lacre_bench::store::Engine;

use self::outage::Outage;
use crate::Options;
use crate::site::Site;

#[derive(Clone, Copy, ValueEnum)]
pub enum Scenario {
    /// Seeded kills, shutdowns, freezes and database crashes, under load
    Chaos,
    /// SIGTERM with 100 in flight and 1,000 waiting: no attempt is used up
    Shutdown,
    /// The same with the database down: the node still ends within 30 s
    ShutdownInOutage,
    /// A node frozen past its lease cannot overwrite a newer result
    FrozenNode,
    /// SIGKILL while requests are held, and just after a 202: resent within 15 s
    Kill,
    /// The database stops under load: 503, not ready, recovery without a restart
    DatabaseStops,
    /// The same when it freezes
    DatabaseFreezes,
    /// The same when it has no room for writes
    DatabaseFills,
    /// A large history expires while events are published: what is pending or dead stays
    Retention,
    /// Nodes start together on an empty store; without a fault, nothing arrives twice
    Calm,
    /// A backlog accepted by one node is sent by all three
    Spread,
    /// An `api` node sends nothing, and a `worker` sends what that accepted
    Roles,
    /// Edits, rotations, disabling and deletion on one node hold on another at once
    Edits,
    /// 50 parallel publishes of one idempotency key, over the nodes
    OneKey,
}

impl Scenario {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    pub fn runs_on(self, engine: Engine) -> bool {
        use Scenario::*;
        engine == Engine::Postgres
            || matches!(self, Chaos | Shutdown | Kill | DatabaseFills | Retention | Calm | OneKey)
    }

    pub async fn run(self, engine: Engine, options: &Options) -> Result<String> {
        let (site, seed) = (&Site::new(&options.lacre, engine).await?, options.seed);
        match self {
            Self::Chaos => chaos::run(site, options).await,
            Self::Shutdown => node_failure::shutdown(site, false).await,
            Self::ShutdownInOutage => node_failure::shutdown(site, true).await,
            Self::FrozenNode => node_failure::freeze(site).await,
            Self::Kill => node_failure::kill(site).await,
            Self::DatabaseStops => outage::run(site, Outage::Stop, seed).await,
            Self::DatabaseFreezes => outage::run(site, Outage::Freeze, seed).await,
            Self::DatabaseFills => outage::run(site, Outage::Full, seed).await,
            Self::Retention => retention::run(site, options.events).await,
            Self::Calm => cluster::calm(site, seed).await,
            Self::Spread => cluster::spread(site).await,
            Self::Roles => cluster::roles(site).await,
            Self::Edits => cluster::edits(site).await,
            Self::OneKey => cluster::one_key(site).await,
        }
    }
}
