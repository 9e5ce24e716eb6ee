//! An installation: a store of its own, and a way to start nodes on it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use lacre_bench::node::{Launch, Node};
use lacre_bench::store::{Engine, Store, sql};
use lacre_testkit::postgres::{Postgres, PostgresOptions};
use tokio::task::spawn_blocking;

pub const QUICK_FIRMALO: &str = "quick-firmalo";
pub const QUICK_CERTYNEO: &str = "quick-certyneo";
/// Its timeout outlasts a lease and a shutdown, so that a held request stays in flight.
pub const PATIENT: &str = "patient";

pub struct Site {
    pub engine: Engine,
    pub launch: Launch,
    pub store: Store,
    postgres: Option<Arc<Postgres>>,
}

impl Site {
    pub async fn new(binary: &Path, engine: Engine) -> Result<Self> {
        let (store, postgres) = match engine {
            Engine::Sqlite => (Store::sqlite()?, None),
            Engine::Postgres => {
                let options = PostgresOptions { durable: true, tls: false };
                let server = spawn_blocking(move || Postgres::with(options)).await?;
                (Store::postgres(&server.url()).await?, Some(Arc::new(server)))
            }
        };
        let mut launch = Launch::new(binary, &store);
        for (name, parent, timeout) in [
            (QUICK_FIRMALO, "firmalo", "5s"),
            (QUICK_CERTYNEO, "certyneo", "5s"),
            (PATIENT, "firmalo", "2m"),
        ] {
            let contract = format!(
                "name = '{name}'\nextends = '{parent}'\n[delivery]\ntimeout = '{timeout}'\n\
                 retry_delays = ['100ms', '200ms', '400ms', '1s']\n"
            );
            launch = launch.with("--contract", &store.write(&format!("{name}.toml"), &contract)?);
        }
        Ok(Self { engine, launch, store, postgres })
    }

    pub async fn node(&self) -> Result<Node> {
        ready(&self.launch).await
    }

    pub async fn node_in_role(&self, role: &str) -> Result<Node> {
        ready(&self.launch.with("--role", role)).await
    }

    /// As many as the store allows: one on SQLite, three on PostgreSQL. They start together.
    pub async fn nodes(&self) -> Result<Vec<Node>> {
        let count = if self.engine == Engine::Sqlite { 1 } else { 3 };
        futures_util::future::try_join_all((0..count).map(|_| self.node())).await
    }

    /// Acts on the PostgreSQL server, while receivers and publishers go on.
    pub async fn database(&self, action: fn(&Postgres)) -> Result<()> {
        let server = self.postgres.clone().context("there is no PostgreSQL server")?;
        Ok(spawn_blocking(move || action(&server)).await?)
    }

    /// Changes a setting of the PostgreSQL server, in open sessions too.
    pub async fn configure(&self, setting: &str) -> Result<()> {
        let url = self.store.database_url().context("there is no PostgreSQL server")?;
        sql(url, &format!("ALTER SYSTEM SET {setting}")).await?;
        sql(url, "SELECT pg_reload_conf()").await.map(drop)
    }
}

async fn ready(launch: &Launch) -> Result<Node> {
    let node = launch.start().await?;
    node.wait_ready().await?;
    Ok(node)
}
