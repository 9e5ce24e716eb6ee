//! Faults in a seeded order, spread over a run under full load.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lacre_bench::node::Node;
use lacre_bench::store::Engine;
use lacre_testkit::postgres::Postgres;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use tokio::time::sleep;

use crate::Options;
use crate::site::Site;
use crate::traffic::Traffic;

/// A lease lasts 10 s.
const PAST_A_LEASE: Duration = Duration::from_secs(12);

#[derive(Clone, Copy)]
enum Fault {
    Kill,
    Terminate,
    FreezeNode,
    CrashDatabase,
    RestartDatabase,
    FreezeDatabase,
}

fn plan(engine: Engine, options: &Options) -> Vec<(Fault, &'static str, usize)> {
    let kills = options.kills;
    if options.break_durability {
        return match engine {
            Engine::Sqlite => vec![(Fault::Kill, "SIGKILL, deleting the write-ahead log", kills)],
            Engine::Postgres => {
                vec![(Fault::CrashDatabase, "crash, with synchronous_commit off", kills)]
            }
        };
    }
    let one_in = |share| kills.div_ceil(share);
    let mut plan = vec![
        (Fault::Kill, "SIGKILL", kills),
        (Fault::Terminate, "SIGTERM", one_in(50)),
        (Fault::FreezeNode, "SIGSTOP", one_in(100)),
    ];
    if engine == Engine::Postgres {
        plan.extend([
            (Fault::CrashDatabase, "database crash", one_in(40)),
            (Fault::RestartDatabase, "database restart", one_in(40)),
            (Fault::FreezeDatabase, "database freeze", one_in(100)),
        ]);
    }
    plan
}

pub async fn run(site: &Site, options: &Options) -> Result<String> {
    let mut rng = SmallRng::seed_from_u64(options.seed);
    let plan = plan(site.engine, options);
    let mut faults: Vec<_> =
        plan.iter().flat_map(|&(fault, _, count)| vec![fault; count]).collect();
    faults.shuffle(&mut rng);

    let mut nodes = site.nodes().await?;
    let mut traffic = Traffic::new(&nodes[0].api, options.seed).await?;
    if options.break_durability {
        prepare_to_forget(site, &mut nodes[0]).await?;
    }
    traffic.aim_at(&nodes);
    traffic.publish(32, Duration::ZERO);
    for (index, &fault) in faults.iter().enumerate() {
        let due = options.events * (index + 1) / (faults.len() + 1);
        traffic.wait_for_more(due.saturating_sub(traffic.accepted()).max(100)).await?;
        sleep(Duration::from_millis(rng.random_range(0..50))).await;
        let victim = rng.random_range(0..nodes.len());
        match fault {
            Fault::Kill | Fault::Terminate => {
                let mut node = nodes.swap_remove(victim);
                traffic.aim_at(&nodes);
                if let Fault::Kill = fault {
                    node.kill().await?;
                } else {
                    let status = node.terminate().await?;
                    ensure!(status.success(), "after SIGTERM, {status}: {}", node.last_lines());
                }
                if options.break_durability {
                    delete_sqlite_log(site)?;
                }
                nodes.push(site.launch.start().await?);
                traffic.aim_at(&nodes);
            }
            Fault::FreezeNode => {
                nodes[victim].signal("STOP").await?;
                sleep(PAST_A_LEASE).await;
                nodes[victim].signal("CONT").await?;
            }
            Fault::CrashDatabase | Fault::RestartDatabase => {
                let crash = matches!(fault, Fault::CrashDatabase);
                site.database(if crash { Postgres::crash } else { Postgres::stop }).await?;
                site.database(Postgres::start_again).await?;
            }
            Fault::FreezeDatabase => {
                site.database(Postgres::freeze).await?;
                sleep(PAST_A_LEASE).await;
                site.database(Postgres::thaw).await?;
            }
        }
        if (index + 1) % 25 == 0 {
            let (engine, accepted) = (site.engine, traffic.accepted());
            eprintln!("  {engine}: {} of {} faults, {accepted} events", index + 1, faults.len());
        }
    }
    traffic.wait_for_more(options.events.saturating_sub(traffic.accepted()).max(100)).await?;
    for node in &mut nodes {
        node.ensure_running()?;
        node.wait_ready().await?;
    }
    let faults: Vec<_> = plan.iter().map(|(_, name, count)| format!("{count} × {name}")).collect();
    let faults = faults.join(", ");
    let (account, _) = traffic.audit(&nodes[0].api).await.context(faults.clone())?;
    Ok(format!("{faults}: {account}"))
}

/// Puts the tenants safely on disk, and lets PostgreSQL confirm commits that are not.
async fn prepare_to_forget(site: &Site, node: &mut Node) -> Result<()> {
    if site.engine == Engine::Postgres {
        site.configure("wal_writer_delay = '10s'").await?;
        return site.configure("synchronous_commit = off").await;
    }
    node.terminate().await?;
    *node = site.node().await?;
    Ok(())
}

/// SQLite's latest commits are only in its write-ahead log.
fn delete_sqlite_log(site: &Site) -> Result<()> {
    for entry in std::fs::read_dir(site.store.data_dir())? {
        let path = entry?.path();
        if path.to_string_lossy().ends_with("-wal") {
            std::fs::remove_file(path)?;
        }
    }
    Ok(())
}
