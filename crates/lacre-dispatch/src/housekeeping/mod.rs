//! Background work. Each kind is a single step that does one small batch and says whether more is
//! waiting; the loops here only repeat the steps. A step locks at most one tenant, and rests
//! afterwards, so that publishers have the store for most of the time.

mod jobs;
mod notices;
mod retention;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use lacre_mail::Mailer;
use lacre_store::Result;
use parking_lot::Mutex;

pub use self::jobs::advance_job;
use crate::{Context, Dispatcher};

const IDLE_PAUSE: Duration = Duration::from_millis(250);

pub struct HousekeepingSettings {
    pub retention: Duration,
    /// Without one, notices wait.
    pub mailer: Option<Mailer>,
    pub public_url: String,
}

pub struct Housekeeping {
    context: Arc<Context>,
    dispatcher: Dispatcher,
    settings: HousekeepingSettings,
    sweep: Mutex<retention::Sweep>,
}

impl Housekeeping {
    pub fn new(
        context: Arc<Context>,
        dispatcher: Dispatcher,
        settings: HousekeepingSettings,
    ) -> Self {
        Self { context, dispatcher, settings, sweep: Mutex::default() }
    }

    /// The database's own upkeep.
    pub async fn vacuum(&self) -> Result<bool> {
        self.context.store.vacuum().await.map(|()| false)
    }

    pub async fn index_terms(&self) -> Result<bool> {
        self.context.store.index_terms().await
    }

    /// Dropping it at any point loses nothing.
    pub async fn run(&self) -> ! {
        tokio::join!(
            // How long a job rests depends on its kind.
            repeat("jobs", 0, || self.advance_jobs()),
            repeat("notices", 4, || self.send_notice()),
            repeat("upkeep", 4, || self.vacuum()),
            repeat("terms", 4, || self.index_terms()),
            repeat("retention", 4, || self.expire()),
        )
        .0
    }
}

/// Rests `rest` times as long as each step took, which leaves deliveries the store.
async fn repeat<F: Future<Output = Result<bool>>>(
    name: &str,
    rest: u32,
    step: impl Fn() -> F,
) -> ! {
    let mut failing = false;
    loop {
        let started = Instant::now();
        let result = step().await;
        if let Err(error) = &result
            && !failing
        {
            tracing::warn!(%error, work = name, "background work failed, and will be tried again");
        }
        failing = result.is_err();

        let busy_pause = (started.elapsed() * rest).min(IDLE_PAUSE);
        tokio::time::sleep(if result.unwrap_or(false) { busy_pause } else { IDLE_PAUSE }).await;
    }
}
