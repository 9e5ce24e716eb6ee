use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::{Duration, SystemTime},
};

use lacre_core::Timestamp;

/// The time that rules see. Timeouts and pauses between polls always run on real time.
#[derive(Clone, Debug, Default)]
pub struct Clock(Option<Arc<AtomicI64>>);

impl Clock {
    pub fn system() -> Self {
        Self(None)
    }

    /// Stands still until it is advanced.
    pub fn manual(start: Timestamp) -> Self {
        Self(Some(Arc::new(start.millis().into())))
    }

    pub fn now(&self) -> Timestamp {
        match &self.0 {
            Some(millis) => Timestamp::from_millis(millis.load(Ordering::SeqCst)),
            None => SystemTime::now().into(),
        }
    }

    /// # Panics
    /// On the system's clock.
    pub fn advance(&self, by: Duration) {
        let millis = self.0.as_ref().expect("only a manual clock can be advanced");
        millis.store((self.now() + by).millis(), Ordering::SeqCst);
    }
}
