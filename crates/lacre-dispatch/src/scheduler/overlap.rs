//! When publishes start a commit beside those that are out.
//!
//! To a distant database, a second commit spares publishers the wait for the first. But a commit
//! costs as much CPU as ten events, so a busy node does best with few and large ones. A commit
//! therefore starts beside others only if it is about as large as they are together, and only once
//! a near database would have answered.

use std::time::Duration;

/// How long a near database takes over a commit: this long for each unit of its weight, and at
/// least the shortest.
const TIME_FOR_EACH: Duration = Duration::from_nanos(180);
const SHORTEST: Duration = Duration::from_micros(600);
/// So few publishes make no difference to a commit's size.
const FEW: usize = 2;
/// A commit may be waiting for a lock, so no publish waits longer than this for it, beyond the time
/// that the database needs to write each unit of its weight.
const STUCK: Duration = Duration::from_millis(15);
const WRITING_EACH: Duration = Duration::from_nanos(25);

/// The latest commit of publishes to have started.
#[derive(Clone, Copy, Default)]
pub(super) struct LatestCommit {
    pub started: Duration,
    pub weight: usize,
}

impl LatestCommit {
    /// When the `waiting` publishes may start a commit, beside the `out` that are in commits.
    pub fn overlap_at(self, waiting: usize, out: usize) -> Duration {
        let longest = STUCK + WRITING_EACH * self.weight as u32;
        self.started
            + match waiting + FEW >= out {
                true => (TIME_FOR_EACH * self.weight as u32).clamp(SHORTEST, longest),
                false => longest,
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn micros(waiting: usize, out: usize) -> u128 {
        LatestCommit { started: Duration::ZERO, weight: out * 1000 }
            .overlap_at(waiting, out)
            .as_micros()
    }

    #[test]
    fn a_lone_publish_hardly_waits_and_a_busy_node_gathers() {
        assert_eq!([micros(1, 1), micros(30, 30), micros(1, 30)], [600, 5400, 15_750]);
        assert_eq!(micros(1000, 1000), 40_000, "a large commit is not taken for a stuck one");
    }
}
