//! When waiting publishes start a commit.
//!
//! A commit costs as much CPU as ten events, so a busy node does best with few and large ones. But
//! to a distant database, a second commit spares publishers the wait for the first. So a commit
//! starts once it would hold a good part of the publishes that the node has lately had at one time,
//! which a lone publish on a quiet node always does. Beside other commits it must also be about as
//! large as they are together, and wait until a near database would have answered.

use std::time::Duration;

/// How long a near database takes over a commit: this long for each unit of its weight, and at
/// least the shortest.
const TIME_FOR_EACH: Duration = Duration::from_nanos(180);
const SHORTEST: Duration = Duration::from_micros(600);
/// So few publishes make no difference to a commit's size.
const FEW: usize = 2;
/// How long after a commit's end the next one waits for the publishers that it answered.
const GATHERING: Duration = Duration::from_millis(2);
/// A commit may be waiting for a lock, so no publish waits longer than this for it, beyond the time
/// that the database needs to write each unit of its weight.
const STUCK: Duration = Duration::from_millis(15);
const WRITING_EACH: Duration = Duration::from_nanos(25);

/// What the latest commits of publishes were like.
#[derive(Clone, Copy, Default)]
pub(super) struct LatestCommits {
    started: Duration,
    weight: usize,
    ended: Duration,
    /// The most publishes that the node has had at one time. It fades with each commit.
    peak: usize,
}

impl LatestCommits {
    /// `in_hand` counts the publishes that wait, and those in commits, this one included.
    pub fn note_start(&mut self, now: Duration, weight: usize, in_hand: usize) {
        (self.started, self.weight, self.peak) = (now, weight, in_hand.max(self.peak * 7 / 8));
    }

    pub fn note_end(&mut self, now: Duration) {
        self.ended = now;
    }

    /// When the `waiting` publishes may start a commit, beside the `out` that are in commits.
    pub fn next_at(self, waiting: usize, out: usize) -> Duration {
        let are_enough = waiting + FEW >= out.max(self.peak / 2);
        let longest = STUCK + WRITING_EACH * self.weight as u32;
        match (out, are_enough) {
            (0, true) => Duration::ZERO,
            (0, false) => self.ended + GATHERING,
            (_, true) => {
                self.started + (TIME_FOR_EACH * self.weight as u32).clamp(SHORTEST, longest)
            }
            (_, false) => self.started + longest,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn micros(waiting: usize, out: usize, peak: usize) -> u128 {
        let mut latest = LatestCommits::default();
        latest.note_start(Duration::ZERO, out * 1000, peak);
        latest.next_at(waiting, out).as_micros()
    }

    #[test]
    fn a_lone_publish_hardly_waits() {
        assert_eq!([micros(1, 0, 1), micros(1, 1, 2), micros(1, 0, 7)], [0, 600, 0]);
    }

    #[test]
    fn a_busy_node_gathers() {
        assert_eq!([micros(30, 0, 60), micros(10, 0, 60)], [0, 2000]);
        assert_eq!([micros(30, 30, 60), micros(1, 30, 31)], [5400, 15_750]);
        assert_eq!(micros(10, 10, 60), 15_250, "small commits do not follow each other");
        assert_eq!(micros(1000, 1000, 2000), 40_000, "a large commit is not taken for a stuck one");
    }

    #[test]
    fn a_burst_is_soon_forgotten() {
        let mut latest = LatestCommits::default();
        latest.note_start(Duration::ZERO, 0, 64);
        (0..15).for_each(|_| latest.note_start(Duration::ZERO, 0, 1));
        assert_eq!(latest.next_at(1, 0), Duration::ZERO);
    }
}
