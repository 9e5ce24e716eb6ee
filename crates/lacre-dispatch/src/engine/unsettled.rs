//! Reports that wait to be settled, and when to settle them.
//!
//! Settling writes an index page for each tenant among the reports. On a busy node successes
//! therefore gather for a moment, and share those pages. No publisher and no receiver waits for
//! this; a crash meanwhile only has them sent again.

use std::time::{Duration, Instant};

use super::inbox::Report;

const LONGEST_WAIT: Duration = Duration::from_millis(40);
const MOST_WAITING_BYTES: usize = 8 << 20;
/// A node is busy when it has started this many requests since it last settled.
const BUSY: usize = 8;

pub(super) struct Unsettled {
    pub reports: Vec<Report>,
    most_waiting: usize,
    bytes: usize,
    /// A failure can disable a webhook, so it is settled at once.
    any_failure: bool,
    last_settled: Instant,
    started_since: usize,
}

impl Unsettled {
    pub fn new(most_waiting: usize, now: Instant) -> Self {
        Self {
            reports: Vec::new(),
            most_waiting,
            bytes: 0,
            any_failure: false,
            last_settled: now,
            started_since: 0,
        }
    }

    pub fn add(&mut self, report: Report) {
        self.bytes += report.ticket.size;
        self.any_failure |= !report.is_success();
        self.reports.push(report);
    }

    /// Until when successes may gather, if they may.
    pub fn gathers_until(&self, now: Instant) -> Option<Instant> {
        let has_room = self.reports.len() < self.most_waiting && self.bytes < MOST_WAITING_BYTES;
        let until = self.last_settled + LONGEST_WAIT;
        (self.started_since >= BUSY && has_room && !self.any_failure && now < until)
            .then_some(until)
    }

    pub fn note_settled(&mut self, now: Instant) {
        self.reports.clear();
        *self = Self {
            reports: std::mem::take(&mut self.reports),
            ..Self::new(self.most_waiting, now)
        };
    }

    pub fn note_started(&mut self, requests: usize) {
        self.started_since += requests;
    }
}
