use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Parser};
use lacre_bench::store::Engine;

use crate::scenario::Scenario;

/// Measures Lacre, and optionally Svix, from publish to arrival.
///
/// Fails if an accepted event does not arrive.
#[derive(Parser)]
#[command(group(ArgGroup::new("product").args(["lacre", "svix"]).required(true).multiple(true)))]
pub struct Options {
    /// What to run; the main rows by default
    pub scenarios: Vec<Scenario>,
    /// Run every scenario
    #[arg(long, conflicts_with = "scenarios")]
    pub all: bool,
    /// Scenarios to leave out
    #[arg(long, value_delimiter = ',', hide_possible_values = true)]
    pub skip: Vec<Scenario>,
    /// The `lacre` binary, which is started on an empty store for each scenario
    #[arg(long, value_name = "PATH")]
    pub lacre: Option<PathBuf>,
    /// The `svix-server` binary, likewise. It needs `redis-server` on the PATH
    #[arg(long, value_name = "PATH")]
    pub svix: Option<PathBuf>,
    /// A variable for Svix, in place of the benchmark's own choice
    #[arg(long, value_name = "NAME=VALUE", requires = "svix")]
    pub svix_setting: Vec<String>,
    #[arg(long, value_delimiter = ',', default_value = "sqlite,postgres")]
    pub store: Vec<Engine>,
    /// A server on which to create and drop databases, without TLS; a throwaway one by default
    #[arg(long, value_name = "URL")]
    pub postgres_url: Option<String>,
    /// Where to write results.json, results.md and results.svg, after every figure
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Keep the figures already in --out that this run does not measure again
    #[arg(long, requires = "out")]
    pub update: bool,

    /// How long each run publishes
    #[arg(long, default_value = "10s", value_parser = humantime::parse_duration)]
    pub duration: Duration,
    /// How often each rate and p99 is measured; the median is reported
    #[arg(long, default_value_t = 3, value_parser = positive)]
    pub rounds: usize,
    /// Load before each run that is not counted
    #[arg(long, default_value = "500ms", value_parser = humantime::parse_duration)]
    pub warm_up: Duration,
    /// The same before each p99
    #[arg(long, default_value = "10s", value_parser = humantime::parse_duration)]
    pub paced_warm_up: Duration,
    /// How long nothing may arrive before the missing deliveries count as lost
    #[arg(long, default_value = "90s", value_parser = humantime::parse_duration)]
    pub patience: Duration,
    #[arg(long, default_value_t = 64, value_parser = positive)]
    pub connections: usize,
    /// Tenants in `tenants`
    #[arg(long, default_value_t = 100_000, value_parser = positive)]
    pub many_tenants: usize,
    /// Deliveries in `waiting`
    #[arg(long, default_value_t = 5_000_000, value_parser = positive)]
    pub waiting: usize,
    /// Events in the store for `filled`, `lists` and `retention`, those of `waiting` included.
    /// They have keys and subjects
    #[arg(long, default_value_t = 10_000_000, value_parser = positive)]
    pub stored: usize,
    /// Nodes of Lacre in `capacity`, `holds` and `crowded`, on PostgreSQL
    #[arg(long, default_value_t = 3, value_parser = positive)]
    pub nodes: usize,
    /// Deliveries in `retries` and `dump`
    #[arg(long, default_value_t = 200_000, value_parser = positive)]
    pub retries: usize,
    /// Events in `backfill`
    #[arg(long, default_value_t = 1_000_000, value_parser = positive)]
    pub backfilled: usize,
    /// Requests for each route in `lists`
    #[arg(long, default_value_t = 200, value_parser = positive)]
    pub samples: usize,
    /// Routes for `lists`, in place of the built-in routes.txt
    #[arg(long, value_name = "FILE")]
    pub routes: Option<PathBuf>,
}

fn positive(text: &str) -> Result<usize, std::num::ParseIntError> {
    text.parse().map(std::num::NonZero::get)
}
