//! Injects faults into real Lacre processes, and checks that no accepted event is lost.

mod ledger;
mod probe;
mod publisher;
mod scenario;
mod site;
mod traffic;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use futures_util::{StreamExt, stream};
use lacre_bench::store::Engine;

use crate::scenario::Scenario;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Injects faults into real Lacre processes, and checks that no accepted event is lost.
#[derive(Parser)]
pub struct Options {
    /// What to run; everything by default
    scenarios: Vec<Scenario>,
    /// The `lacre` binary
    #[arg(long, value_name = "PATH")]
    lacre: PathBuf,
    #[arg(long, value_delimiter = ',', default_value = "postgres,sqlite")]
    store: Vec<Engine>,
    /// Decides the order of faults, the batches and each receiver's answers, but not their timing
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The least number of events that `chaos` has accepted, and that expire in `retention`
    #[arg(long, default_value_t = 10_000)]
    events: usize,
    /// How often `chaos` sends SIGKILL. Its other faults are in proportion
    #[arg(long, default_value_t = 10)]
    kills: usize,
    /// Make the store forget its latest commits at each crash in `chaos`, which must then fail
    #[arg(long)]
    break_durability: bool,
    /// Scenarios at a time. Most of them spend their time waiting for a lease to end
    #[arg(long, default_value = "4")]
    jobs: NonZeroUsize,
}

fn main() -> ExitCode {
    let options = Options::parse();
    lacre_bench::run(suite(&options))
}

async fn suite(options: &Options) -> Result<()> {
    let scenarios = match options.scenarios.as_slice() {
        [] => Scenario::value_variants(),
        chosen => chosen,
    };
    let runs: Vec<_> = scenarios
        .iter()
        .flat_map(|&scenario| options.store.iter().map(move |&engine| (scenario, engine)))
        .filter(|(scenario, engine)| scenario.runs_on(*engine))
        .collect();
    ensure!(!runs.is_empty(), "these scenarios need --store postgres");
    let outcomes = stream::iter(&runs).map(|&(scenario, engine)| async move {
        let start = Instant::now();
        let outcome = scenario.run(engine, options).await;
        let (verdict, account) = match &outcome {
            Ok(account) => ("ok", account.clone()),
            Err(error) => ("FAILED", format!("{error:#}")),
        };
        let (name, seconds) = (scenario.name(), start.elapsed().as_secs());
        println!("{verdict:<6} {name:<22} {engine:<10} {seconds:>3} s  {account}");
        usize::from(outcome.is_err())
    });
    let outcomes: Vec<_> = outcomes.buffer_unordered(options.jobs.get()).collect().await;
    let failed: usize = outcomes.iter().sum();
    ensure!(failed == 0, "{failed} of {} failed, with seed {}", runs.len(), options.seed);
    Ok(())
}
