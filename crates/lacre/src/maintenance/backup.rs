//! `lacre backup`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use lacre_store::Location;
use tempfile::NamedTempFile;

use crate::{serve::shutdown_signal, store_options::StoreOptions};

/// Synced all at once, a large copy would keep the disk from the server's commits meanwhile.
const SYNC_EVERY: Duration = Duration::from_millis(5);

/// Copy an SQLite store to a file, while it is running
#[derive(Args)]
#[group(skip)]
#[command(after_help = "Example:
  lacre backup --data-dir /var/lib/lacre /backups/lacre-monday.db")]
pub struct Options {
    /// The file to write, which must not exist
    file: PathBuf,
    #[command(flatten)]
    store: StoreOptions,
}

impl Options {
    pub async fn run(self) -> Result<String> {
        let interrupted = shutdown_signal()?;
        let (location, file) = (self.store.existing_location()?, &self.file);
        ensure!(
            matches!(location, Location::Sqlite(_)),
            "this command is for SQLite; back PostgreSQL up with `pg_dump --schema=lacre`"
        );
        let name = file.display();
        ensure!(!file.is_dir(), "{name} is a directory: name a new file in it");
        ensure!(!file.exists(), "{name} already exists, and a backup never overwrites a file");
        let written = async {
            tokio::select! {
                written = write(location, file) => written,
                () = interrupted => bail!("interrupted"),
            }
        };
        written.await.with_context(|| format!("cannot write {name}"))?;
        Ok(format!(
            "Wrote {name}
The master key is not in it, and it cannot be opened without: keep a copy of that key elsewhere.

To restore it, put it in a new, empty directory as lacre.db, and the master key as master.key.
Start `lacre serve --data-dir THAT-DIRECTORY --paused`, and POST /v1/resume when it should send."
        ))
    }
}

/// The file gets its name only once it is whole and on disk.
async fn write(location: Location, file: &Path) -> Result<()> {
    let file = std::path::absolute(file)?;
    let directory = file.parent().context("it is not a file's name")?;
    ensure!(directory.is_dir(), "there is no directory {}", directory.display());
    // A directory, so that SQLite's journal is removed along with an unfinished copy.
    let scratch = tempfile::Builder::new().prefix(".lacre-partial-").tempdir_in(directory)?;
    let copy = NamedTempFile::new_in(&scratch)?;
    let path = copy.path().to_owned();
    let snapshot = tokio::task::spawn_blocking(move || lacre_store::snapshot(&location, &path));
    let written = tokio::fs::File::from_std(copy.reopen()?);
    while !snapshot.is_finished() {
        written.sync_data().await?;
        tokio::time::sleep(SYNC_EVERY).await;
    }
    snapshot.await??;
    copy.as_file().sync_all()?;
    copy.persist_noclobber(&file).map_err(|failure| failure.error)?;
    Ok(std::fs::File::open(directory)?.sync_all()?)
}
