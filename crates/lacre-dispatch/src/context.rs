use std::sync::atomic::{AtomicI64, Ordering};

use lacre_core::Timestamp;
use lacre_sender::Sender;
use lacre_store::Store;

use crate::{Clock, Directory, Metrics};

/// What the parts of one node share.
pub struct Context {
    pub store: Store,
    pub directory: Directory,
    pub sender: Sender,
    pub metrics: Metrics,
    pub(crate) clock: Clock,
    correction_millis: AtomicI64,
}

impl Context {
    pub fn new(store: Store, directory: Directory, sender: Sender, clock: Clock) -> Self {
        let (metrics, correction_millis) = Default::default();
        Self { store, directory, sender, metrics, clock, correction_millis }
    }

    /// This node's time or, while that is known to be wrong, the database's.
    pub fn now(&self) -> Timestamp {
        let correction = self.correction_millis.load(Ordering::Relaxed);
        Timestamp::from_millis(self.clock.now().millis() + correction)
    }

    pub(crate) fn correct_clock_by(&self, millis: i64) {
        self.correction_millis.store(millis, Ordering::Relaxed);
    }
}
