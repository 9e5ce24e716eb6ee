//! Which connections to close. A connection makes progress when a request's head has arrived and
//! when its answer is ready; bytes that trickle in between do not count.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::task::{AbortHandle, Id};

const FIRST_REQUEST: Duration = Duration::from_secs(10);
/// Longer than the minute for which load balancers commonly keep an idle connection.
const LATER_PROGRESS: Duration = Duration::from_secs(75);

/// The time by which a connection must make progress again.
pub(super) struct Progress(Mutex<Instant>);

impl Progress {
    pub fn new(now: Instant) -> Self {
        Self(Mutex::new(now + FIRST_REQUEST))
    }

    pub fn note(&self, now: Instant) {
        *self.0.lock() = now + LATER_PROGRESS;
    }

    fn deadline(&self) -> Instant {
        *self.0.lock()
    }
}

#[derive(Default)]
pub(super) struct Connections(HashMap<Id, (AbortHandle, Arc<Progress>)>);

impl Connections {
    pub fn add(&mut self, task: AbortHandle, progress: Arc<Progress>) {
        self.0.insert(task.id(), (task, progress));
    }

    pub fn forget(&mut self, task: Id) {
        self.0.remove(&task);
    }

    pub fn close_stalled(&mut self, now: Instant) {
        let stalled = self.0.extract_if(|_, (_, progress)| progress.deadline() <= now);
        stalled.for_each(|(_, (task, _))| task.abort());
    }

    /// At the limit, those nearest their deadline give way, so a newcomer is always heard.
    pub fn make_room(&mut self, most: usize) {
        if self.0.len() >= most {
            let mut deadlines: Vec<_> =
                self.0.values().map(|(_, progress)| progress.deadline()).collect();
            let (_, cutoff, _) = deadlines.select_nth_unstable(most / 16);
            self.close_stalled(*cutoff);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_silent_client_is_closed_long_before_one_that_has_made_a_request() {
        let (start, mut connections) = (Instant::now(), Connections::default());
        let [silent, heard] = [false, true].map(|made_a_request| {
            let (task, progress) =
                (tokio::spawn(std::future::pending::<()>()), Progress::new(start));
            if made_a_request {
                progress.note(start);
            }
            connections.add(task.abort_handle(), Arc::new(progress));
            task
        });
        connections.close_stalled(start + FIRST_REQUEST);
        assert!(silent.await.unwrap_err().is_cancelled());
        assert_eq!(connections.0.len(), 1);
        connections.close_stalled(start + LATER_PROGRESS);
        assert!(heard.await.unwrap_err().is_cancelled());
    }
}
