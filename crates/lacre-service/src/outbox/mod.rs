//! Publishing what the platform has committed to its outbox table.

mod rows;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use lacre_store::{Outbox, OutboxRow, OutboxVerdicts, PlatformState, StoreError};
use parking_lot::Mutex;

use crate::{Error, ErrorKind, Result, Service};

const IDLE_PAUSE: Duration = Duration::from_millis(50);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
const DETOUR: Duration = Duration::from_secs(10);
/// The pause after a survey is this many times its length, so that a large table is counted less
/// often, within the two bounds below.
const SURVEY_SPACING: u32 = 20;
const SHORTEST_SURVEY_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_SURVEY_PAUSE: Duration = Duration::from_secs(10);

pub struct OutboxRelay {
    service: Arc<Service>,
    outbox: Outbox,
    /// Rows that need a contract which this node lacks are not invalid, and must not block the
    /// rest: it goes on past this id, until this time.
    detour: Mutex<Option<(i64, Instant)>>,
    /// True once this node is known not to be, or no longer to be, held by `--paused`.
    is_released: AtomicBool,
    next_survey: Mutex<Instant>,
}

impl OutboxRelay {
    /// Creates the table now if it can, so that the platform may insert as soon as Lacre is up.
    /// Fails only if it is unclear which table is meant: the outbox being down is no reason not to
    /// deliver what is in the store.
    pub async fn start(service: Arc<Service>, outbox: Outbox) -> Result<Self, StoreError> {
        let relay = Self {
            service,
            outbox,
            detour: Mutex::default(),
            is_released: AtomicBool::new(false),
            next_survey: Mutex::new(Instant::now()),
        };
        if relay.is_held().await? {
            tracing::warn!("the outbox is left alone until POST /v1/resume");
            return Ok(relay);
        }
        match relay.survey().await {
            Ok(()) => {}
            Err(unclear @ StoreError::Setup(_)) => return Err(unclear),
            Err(error) => tracing::warn!(cause = cause(&error), "starting without the outbox"),
        }
        Ok(relay)
    }

    /// Dropping it at any point loses nothing and repeats nothing.
    pub async fn run(&self) -> ! {
        let mut last_failure = None;
        loop {
            let result = self.step().await;
            let failure = result.as_ref().err().map(cause);
            match &failure {
                _ if failure == last_failure => {}
                Some(cause) => {
                    tracing::error!(cause, "cannot take events from the outbox; they wait")
                }
                None => tracing::info!("the outbox is back"),
            }
            last_failure = failure;
            match result {
                Ok(true) => {}
                Ok(false) => tokio::time::sleep(IDLE_PAUSE).await,
                Err(_) => {
                    self.service.context.metrics.outbox_failures.inc();
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                }
            }
        }
    }

    /// One batch of rows. False if there were none.
    pub async fn step(&self) -> Result<bool, StoreError> {
        if self.is_held().await? {
            return Ok(false);
        }
        let taken = self.take_batch().await;
        // A table that fails the survey's checks fails the next batch too, which reports it.
        if *self.next_survey.lock() <= Instant::now()
            && let Err(error) = self.survey().await
        {
            tracing::debug!(cause = cause(&error), "cannot count the outbox's rows");
        }
        taken
    }

    /// A node started with `--paused` may be a copy, and the rows may be the original's. A pause by
    /// the API is the original's own, and events are accepted during it.
    async fn is_held(&self) -> Result<bool, StoreError> {
        if self.is_released.load(Ordering::Relaxed) {
            return Ok(false);
        }
        let state = self.service.context.store.read(|tx| tx.platform_state()).await?;
        let is_held = self.service.dispatcher.is_paused(&PlatformState { paused: false, ..state });
        self.is_released.store(!is_held, Ordering::Relaxed);
        Ok(is_held)
    }

    /// Checks the table again, since a migration of the platform's may have added a second one or a
    /// policy, and counts its rows for the gauges.
    async fn survey(&self) -> Result<(), StoreError> {
        let started = Instant::now();
        let counts = self.outbox.survey().await;
        let pause = started.elapsed() * SURVEY_SPACING;
        *self.next_survey.lock() =
            Instant::now() + pause.clamp(SHORTEST_SURVEY_PAUSE, LONGEST_SURVEY_PAUSE);
        counts.map(|rows| self.service.context.metrics.set_outbox_rows(rows.waiting, rows.invalid))
    }

    async fn take_batch(&self) -> Result<bool, StoreError> {
        let largest_row = self.service.settings.limits.batch_bytes;
        let Some(claim) = self.outbox.claim(self.resume_after(), largest_row).await? else {
            return Ok(false);
        };
        let answers = rows::publish(&self.service, &claim.rows).await.map_err(cannot_accept)?;
        let (mut verdicts, mut postponed) = (OutboxVerdicts::default(), None);
        for (row, answer) in claim.rows.iter().zip(answers) {
            match answer {
                Ok(()) => verdicts.accepted.push(row.id),
                Err(error) if rows::lacks_contract(&error) => self.pass_over(row, &error),
                Err(error) if error.kind() == ErrorKind::Unavailable => postponed = Some(error),
                Err(error) => verdicts.invalid.push((row.id, error.to_string())),
            }
        }
        let (first_invalid, invalid) =
            (verdicts.invalid.first().map(|(id, _)| *id), verdicts.invalid.len());
        claim.settle(verdicts).await?;
        if let Some(first_id) = first_invalid {
            // The errors themselves can quote the rows.
            tracing::warn!(
                rows = invalid,
                first_id,
                "invalid outbox rows are kept: see their `error`"
            );
            self.service.context.metrics.outbox_invalid_rows.inc_by(invalid as u64);
        }
        postponed.map_or(Ok(true), |error| Err(cannot_accept(error)))
    }

    fn resume_after(&self) -> i64 {
        let mut detour = self.detour.lock();
        detour.take_if(|(_, until)| *until <= Instant::now());
        detour.map_or(i64::MIN, |(id, _)| id)
    }

    fn pass_over(&self, row: &OutboxRow, error: &Error) {
        let mut detour = self.detour.lock();
        let (after, _) = detour.get_or_insert_with(|| {
            tracing::warn!(%error, first_id = row.id, "outbox rows wait for another node");
            (row.id, Instant::now() + DETOUR)
        });
        *after = row.id;
    }
}

fn cannot_accept(error: Error) -> StoreError {
    StoreError::Unavailable(format!("Lacre cannot accept them now ({})", error.code()))
}

/// Without the words around it that would blame Lacre's own store.
fn cause(error: &StoreError) -> String {
    let (StoreError::Unavailable(cause)
    | StoreError::Contended(cause)
    | StoreError::Corrupt(cause)
    | StoreError::Setup(cause)) = error;
    cause.clone()
}
