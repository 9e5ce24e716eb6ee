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

pub(super) struct Progress(Mutex<Mark>);

#[derive(Clone, Copy)]
struct Mark {
    at: Instant,
    /// How soon there must be more.
    patience: Duration,
}

impl Progress {
    pub fn new(now: Instant) -> Self {
        Self(Mutex::new(Mark { at: now, patience: FIRST_REQUEST }))
    }

    /// The handler takes as long as it needs: it has a deadline of its own for reading the body.
    pub fn note_request(&self, now: Instant) {
        *self.0.lock() = Mark { at: now, patience: Duration::MAX };
    }

    pub fn note_answer(&self, now: Instant) {
        *self.0.lock() = Mark { at: now, patience: LATER_PROGRESS };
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
        self.close(|mark| now.duration_since(mark.at) >= mark.patience);
    }

    /// At the limit, those longest without progress give way, so a newcomer is always heard.
    pub fn make_room(&mut self, most: usize) {
        if self.0.len() >= most {
            let mut times: Vec<_> =
                self.0.values().map(|(_, progress)| progress.0.lock().at).collect();
            let (_, cutoff, _) = times.select_nth_unstable(most / 16);
            self.close(|mark| mark.at <= *cutoff);
        }
    }

    fn close(&mut self, which: impl Fn(Mark) -> bool) {
        let closing = self.0.extract_if(|_, (_, progress)| which(*progress.0.lock()));
        closing.for_each(|(_, (task, _))| task.abort());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_silent_client_is_closed_long_before_an_idle_one_and_one_that_awaits_its_answer_stays()
     {
        let (start, mut connections) = (Instant::now(), Connections::default());
        let histories: [fn(&Progress, Instant); 3] =
            [|_, _| (), Progress::note_answer, Progress::note_request];
        let [silent, heard, _waiting] = histories.map(|history| {
            let (task, progress) =
                (tokio::spawn(std::future::pending::<()>()), Progress::new(start));
            history(&progress, start);
            connections.add(task.abort_handle(), Arc::new(progress));
            task
        });
        connections.close_stalled(start + FIRST_REQUEST);
        assert!(silent.await.unwrap_err().is_cancelled());
        assert_eq!(connections.0.len(), 2);
        connections.close_stalled(start + LATER_PROGRESS);
        assert!(heard.await.unwrap_err().is_cancelled());
        assert_eq!(connections.0.len(), 1);
    }
}
