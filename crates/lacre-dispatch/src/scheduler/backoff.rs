//! Backing off after faults of Lacre's own, for one webhook or for the whole node.
//!
//! After a fault nothing starts for a while, and then one request at a time, until one of them
//! gets as far as its receiver. So the cost of a fault does not grow with the backlog.

use std::time::Duration;

const SHORTEST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Backoff {
    /// Zero while all is well.
    pause: Duration,
    until: Duration,
}

impl Backoff {
    /// Requests that were open together fail together, and count once.
    pub fn fail(&mut self, now: Duration) {
        if !self.is_pausing(now) {
            self.pause = (self.pause * 2).clamp(SHORTEST, LONGEST);
            self.until = now + self.pause;
        }
    }

    pub fn is_pausing(self, now: Duration) -> bool {
        now < self.until
    }

    pub fn is_clear(self) -> bool {
        self.pause.is_zero()
    }

    /// Whether a request could have been tried a moment ago, and none has ended since.
    pub fn has_gone_untried(self, now: Duration) -> bool {
        self.is_clear() || self.until + SHORTEST <= now
    }

    /// Whether the last fault is too long ago to say anything about the next request.
    pub fn is_over(self, now: Duration) -> bool {
        self.is_clear() || self.until + LONGEST * 8 < now
    }

    /// How many requests may start beside those that are open.
    pub fn room(self, open: usize, now: Duration) -> usize {
        match self.is_clear() {
            true => usize::MAX,
            false => usize::from(open == 0 && !self.is_pausing(now)),
        }
    }
}
