//! The named scenarios.

mod flow;
mod large_store;
mod lists;
mod neighbours;
mod production;
mod recovery;
mod steady;

use anyhow::Result;
use lacre_testkit::tls::Authority;

use crate::options::Options;
use crate::product::{Conditions, Contender};
use crate::report::{Column, Figure, Report, Row};
use crate::rig::Rig;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Scenario {
    /// The base load with keys, subjects and sign-ups, and PostgreSQL at a distance
    Production,
    /// The same without sign-ups
    WithoutSignUps,
    /// Its p50 and p99 at 500 events a second
    ProductionLatency,
    /// How many round trips to PostgreSQL one publish takes
    LonePublish,
    /// Memory with 100 tenants and no traffic
    Idle,
    /// 100 tenants, 300 bytes of data, one event a request
    Base,
    /// The base load with keys and subjects
    Keyed,
    /// The base load with keys
    KeysAlone,
    /// Batches of 100
    Batches,
    /// 10 webhooks for each event
    Fanout,
    /// 20 KB events
    Large,
    /// p99 at 500 events a second
    Latency,
    /// Bytes on disk for each event
    Stored,
    /// 1,000 webhooks over HTTPS
    Https,
    /// 1,000 webhooks that answer after 200 ms
    Slow,
    /// The same over HTTPS: while thousands of connections are opened, and afterwards
    SlowHttps,
    /// One webhook that answers after 200 ms
    SlowSingle,
    /// A receiver that takes any amount, and one with four workers
    Capacity,
    /// A receiver that asks for a pause, and one that is down
    Holds,
    /// A healthy webhook's p99, beside other tenants' slow ones
    Crowded,
    /// The same, beside slow ones of its own tenant
    CrowdedByOwn,
    /// The same, beside both, with few file descriptors
    CrowdedFewFiles,
    /// The same, for a webhook whose first events come after theirs
    CrowdedNewcomer,
    /// Work in flight, after kill -9 and a restart
    Resume,
    /// p99 at 1,000 a second, without and with neighbours that hang
    Hanging,
    /// p99 at 1,000 a second, beside a tenant that makes as many changes as it may
    Editing,
    /// One tenant's p99 beside others' bulk work, with PostgreSQL 1 ms away
    Neighbours,
    /// Memory while events of 1 MiB go to 1,000 slow webhooks
    InFlight,
    /// The base load, spread over very many tenants
    Tenants,
    /// Draining a backlog of retries, and the base load afterwards
    Retries,
    /// Giving a new webhook a million earlier events
    Backfill,
    /// Draining retries while a backup holds a snapshot of PostgreSQL
    Dump,
    /// More than the store can take
    Overload,
    /// Memory with millions of deliveries waiting
    Waiting,
    /// Every list and filter, on a large store
    Lists,
    /// The base load on a large store
    Filled,
    /// The base load while retention empties a large store
    Retention,
}

impl Scenario {
    pub fn shares_a_store(self) -> bool {
        matches!(self, Self::Waiting | Self::Lists | Self::Filled | Self::Retention)
    }

    pub fn is_main(self) -> bool {
        matches!(
            self,
            Self::Production
                | Self::WithoutSignUps
                | Self::ProductionLatency
                | Self::LonePublish
                | Self::Capacity
                | Self::Holds
        )
    }

    /// The others vary little with the machine's speed of the moment, or have a base of their own.
    pub fn is_repeated(self) -> bool {
        matches!(
            self,
            Self::Production
                | Self::WithoutSignUps
                | Self::ProductionLatency
                | Self::Base
                | Self::Keyed
        )
    }

    fn runs_on(self, column: Column) -> bool {
        match self {
            Self::WithoutSignUps | Self::LonePublish | Self::Dump => column == Column::Postgres,
            Self::KeysAlone => column == Column::Sqlite,
            Self::Production
            | Self::ProductionLatency
            | Self::Base
            | Self::Fanout
            | Self::Large => true,
            Self::Slow | Self::SlowSingle | Self::Idle | Self::Stored | Self::Resume => true,
            _ => column != Column::Svix,
        }
    }
}

/// Takes a figure as soon as it is known, so that a later failure does not cost it.
type Record<'a> = &'a mut dyn FnMut(Row, Figure) -> Result<()>;

/// The base rate on an empty store of its own. The machine's speed drifts, so what is held against
/// the base gets one from just before.
async fn base_rate(contender: &Contender<'_>, options: &Options) -> Result<f64> {
    let mut rig = Rig::new(contender.start(&Conditions::default(), options).await?, None, options)?;
    let figure = steady::base(&mut rig, 100).await;
    rig.clean_up().await?;
    Ok(figure?.value)
}

/// Runs one scenario, or several that share a store.
pub async fn run(
    scenarios: &[Scenario],
    contender: &Contender<'_>,
    options: &Options,
    report: &mut Report,
) -> Result<()> {
    let Some(&first) = scenarios.first() else { return Ok(()) };
    if !first.runs_on(contender.column()) {
        return Ok(());
    }
    // What the last scenario left unwritten would hold up this one's commits.
    tokio::process::Command::new("sync").status().await?;
    let base = match first {
        Scenario::Tenants | Scenario::Retries | Scenario::Keyed | Scenario::KeysAlone => {
            Some(base_rate(contender, options).await?)
        }
        _ => None,
    };
    let authority = Authority::new();
    let acceptor = authority.certificate().server_config().into();
    let (tls, files) = match first {
        Scenario::Https | Scenario::SlowHttps => {
            (Some(acceptor), vec![("--ca-file", authority.pem())])
        }
        Scenario::Retries | Scenario::Dump => {
            (None, vec![("--contract", recovery::PROMPT_RETRIES)])
        }
        Scenario::Capacity => (None, vec![("--contract", flow::IMPATIENT)]),
        _ => (None, Vec::new()),
    };
    let round_trip = match first {
        Scenario::Production
        | Scenario::WithoutSignUps
        | Scenario::ProductionLatency
        | Scenario::Neighbours => Some(production::ROUND_TRIP),
        Scenario::LonePublish => Some(production::LONG_ROUND_TRIP),
        _ => None,
    };
    let product = contender.start(&Conditions { files, round_trip }, options).await?;
    let mut owned = Rig::new(product, tls, options)?;
    let rig = &mut owned;
    let record: Record = &mut |row, figure| {
        report.record(row, contender.column(), base.into_iter().fold(figure, Figure::against))
    };
    let outcome = async {
        match first {
            Scenario::Production => {
                record(Row::Production, production::throughput(rig, true).await?)
            }
            Scenario::WithoutSignUps => {
                record(Row::WithoutSignUps, production::throughput(rig, false).await?)
            }
            Scenario::ProductionLatency => production::latency(rig, record).await,
            Scenario::LonePublish => record(Row::LonePublish, production::lone_publish(rig).await?),
            Scenario::Keyed => record(Row::Keyed, steady::keyed(rig, true).await?),
            Scenario::KeysAlone => record(Row::KeysAlone, steady::keyed(rig, false).await?),
            Scenario::Capacity => flow::capacity(rig, record).await,
            Scenario::Holds => flow::holds(rig, record).await,
            Scenario::Crowded => record(Row::Crowded, flow::crowded(rig, Row::Crowded).await?),
            Scenario::CrowdedByOwn => {
                record(Row::CrowdedByOwn, flow::crowded(rig, Row::CrowdedByOwn).await?)
            }
            Scenario::CrowdedFewFiles => {
                record(Row::CrowdedFewFiles, flow::crowded(rig, Row::CrowdedFewFiles).await?)
            }
            Scenario::CrowdedNewcomer => {
                record(Row::CrowdedNewcomer, flow::crowded(rig, Row::CrowdedNewcomer).await?)
            }
            Scenario::Dump => record(Row::Dump, recovery::dump(rig).await?),
            Scenario::Idle => record(Row::Idle, steady::idle(rig).await?),
            Scenario::Base => record(Row::Base, steady::base(rig, 100).await?),
            Scenario::Batches => record(Row::Batches, steady::batches(rig).await?),
            Scenario::Fanout => record(Row::Fanout, steady::fanout(rig).await?),
            Scenario::Large => record(Row::Large, steady::large(rig).await?),
            Scenario::Latency => record(Row::Latency, steady::latency(rig).await?),
            Scenario::Stored => steady::stored(rig, record).await,
            Scenario::Https => record(Row::Https, steady::base(rig, 1000).await?),
            Scenario::Slow => record(Row::Slow, steady::slow(rig, 1000).await?),
            Scenario::SlowHttps => steady::slow_https(rig, record).await,
            Scenario::SlowSingle => record(Row::SlowSingle, steady::slow(rig, 1).await?),
            Scenario::Tenants => {
                record(Row::Tenants, steady::base(rig, options.many_tenants).await?)
            }
            Scenario::Resume => record(Row::Resume, recovery::resume(rig).await?),
            Scenario::Hanging => steady::hanging(rig, record).await,
            Scenario::Editing => record(Row::Editing, steady::editing(rig).await?),
            Scenario::Neighbours => neighbours::bulk_work(rig, record).await,
            Scenario::InFlight => record(Row::InFlight, neighbours::large_and_slow(rig).await?),
            Scenario::Retries => recovery::retries(rig, record).await,
            Scenario::Backfill => record(Row::Backfill, recovery::backfill(rig).await?),
            Scenario::Overload => recovery::overload(rig, record).await,
            Scenario::Waiting | Scenario::Lists | Scenario::Filled | Scenario::Retention => {
                large_store::run(rig, contender, scenarios, record).await
            }
        }
    };
    let outcome = outcome.await;
    if let (Err(_), Ok(lacre)) = (&outcome, owned.lacre()) {
        eprintln!("Lacre's last words:\n{}", lacre.node.last_lines());
    }
    outcome.and(owned.clean_up().await)
}
