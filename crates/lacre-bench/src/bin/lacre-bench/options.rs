use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, Parser};
use lacre_bench::store::Engine;

use crate::scenario::Scenario;

/// Measures Lacre, and optionally Svix, from publish to arrival.
///
/// Fails if an accepted event does not arrive. A missed target is only reported.
#[derive(Parser)]
#[command(group(ArgGroup::new("product").args(["lacre", "url"]).required(true).multiple(true)))]
pub struct Options {
    /// What to run; everything by default
    pub scenarios: Vec<Scenario>,
    /// Scenarios to leave out
    #[arg(long, value_delimiter = ',', hide_possible_values = true)]
    pub skip: Vec<Scenario>,
    /// The `lacre` binary, which is started on an empty store for each scenario
    #[arg(long, value_name = "PATH")]
    pub lacre: Option<PathBuf>,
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
    /// Events in the store for `filled`, `lists` and `retention`, those of `waiting` included
    #[arg(long, default_value_t = 10_000_000, value_parser = positive)]
    pub stored: usize,
    /// Deliveries in `retries`
    #[arg(long, default_value_t = 200_000, value_parser = positive)]
    pub retries: usize,
    /// Requests for each route in `lists`
    #[arg(long, default_value_t = 200, value_parser = positive)]
    pub samples: usize,
    /// Routes for `lists`, in place of the built-in routes.txt
    #[arg(long, value_name = "FILE")]
    pub routes: Option<PathBuf>,

    #[command(flatten, next_help_heading = "A running Svix server")]
    pub svix: SvixOptions,
}

#[derive(Args)]
pub struct SvixOptions {
    /// Such as http://127.0.0.1:8071. It must be allowed to send to 127.0.0.0/8
    #[arg(long = "svix-url", env = "BENCH_SVIX_URL", requires = "token")]
    pub url: Option<reqwest::Url>,
    #[arg(long = "svix-token", env = "BENCH_SVIX_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// Files that start with the process id of Svix, then of its databases; for CPU and memory
    #[arg(long = "svix-pid-files", env = "BENCH_SVIX_PID_FILES", value_delimiter = ',')]
    pub pid_files: Vec<PathBuf>,
    /// Its PostgreSQL database; for `stored`
    #[arg(long = "svix-database-url", env = "BENCH_SVIX_DATABASE_URL", hide_env_values = true)]
    pub database_url: Option<String>,
    /// A shell command that kills it with SIGKILL and starts it again; for `resume`
    #[arg(long = "svix-restart", env = "BENCH_SVIX_RESTART")]
    pub restart: Option<String>,
}

fn positive(text: &str) -> Result<usize, std::num::ParseIntError> {
    text.parse().map(std::num::NonZero::get)
}
