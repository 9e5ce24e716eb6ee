//! Which events were accepted, and which of their deliveries have arrived.

use std::ops::Range;
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
struct Event {
    /// Microseconds since the ledger's epoch, which wrap after 71 minutes.
    sent: u32,
    /// A bit for each of the tenant's webhooks.
    arrived: u16,
    accepted: bool,
}

pub struct Ledger {
    epoch: Instant,
    /// Indexed by serial number.
    events: Vec<Event>,
    pub run: Run,
}

#[derive(Default)]
pub struct Run {
    first_serial: usize,
    pub webhooks: usize,
    pub accepted: usize,
    /// Events that were refused, or got no answer.
    pub given_up: usize,
    /// Deliveries of accepted events that have yet to arrive.
    pub missing: usize,
    pub duplicates: usize,
    pub last_arrival: Option<Instant>,
    /// Kept in paced runs only.
    pub latencies: Option<Vec<Duration>>,
}

impl Ledger {
    pub fn new() -> Self {
        Self { epoch: Instant::now(), events: Vec::new(), run: Run::default() }
    }

    pub fn begin_run(&mut self, webhooks: usize, paced: bool) {
        let (first_serial, latencies) = (self.events.len(), paced.then(Vec::new));
        self.run = Run { first_serial, webhooks, latencies, ..Run::default() };
    }

    pub fn taken_or_in_flight(&self) -> usize {
        self.events.len() - self.run.first_serial - self.run.given_up
    }

    /// Hands out the serial numbers of events that are sent at this moment.
    pub fn send(&mut self, count: usize, at: Instant) -> Range<usize> {
        let first = self.events.len();
        let event = Event { sent: self.micros(at), arrived: 0, accepted: false };
        self.events.resize(first + count, event);
        first..first + count
    }

    /// A delivery may well arrive before its event's 202 does.
    pub fn accept(&mut self, serials: Range<usize>) {
        for event in &mut self.events[serials] {
            event.accepted = true;
            self.run.accepted += 1;
            self.run.missing += self.run.webhooks - event.arrived.count_ones() as usize;
        }
    }

    pub fn arrive(&mut self, serial: usize, webhook: u8, at: Instant) {
        let now = self.micros(at);
        let Some(event) = self.events.get_mut(serial).filter(|_| serial >= self.run.first_serial)
        else {
            return;
        };
        if event.arrived & (1 << webhook) != 0 {
            self.run.duplicates += 1;
            return;
        }
        event.arrived |= 1 << webhook;
        self.run.missing -= usize::from(event.accepted);
        self.run.last_arrival = Some(at);
        if let Some(latencies) = &mut self.run.latencies {
            latencies.push(Duration::from_micros(now.wrapping_sub(event.sent).into()));
        }
    }

    /// For a run whose requests the receiver did not acknowledge, so that all must come again.
    pub fn expect_again(&mut self) {
        self.events[self.run.first_serial..].iter_mut().for_each(|event| event.arrived = 0);
        self.run.missing = self.run.accepted * self.run.webhooks;
        self.run.duplicates = 0;
    }

    fn micros(&self, at: Instant) -> u32 {
        at.duration_since(self.epoch).as_micros() as u32
    }
}

/// By nearest rank, in milliseconds.
pub fn percentile(latencies: &mut [Duration], percent: usize) -> f64 {
    let rank = (latencies.len() * percent).div_ceil(100);
    latencies.select_nth_unstable(rank - 1).1.as_secs_f64() * 1e3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_duplicate_nor_a_refused_event_stands_in_for_a_missing_delivery() {
        let (mut ledger, now) = (Ledger::new(), Instant::now());
        ledger.begin_run(2, false);
        let accepted = ledger.send(1, now);
        let refused = ledger.send(1, now);
        ledger.arrive(accepted.start, 0, now);
        ledger.accept(accepted.clone());
        ledger.arrive(accepted.start, 0, now);
        ledger.arrive(refused.start, 1, now);
        assert_eq!((ledger.run.missing, ledger.run.duplicates), (1, 1));
        ledger.arrive(accepted.start, 1, now);
        assert_eq!(ledger.run.missing, 0);
        ledger.expect_again();
        assert_eq!(ledger.run.missing, 2);
    }

    #[test]
    fn a_percentile_is_the_sample_at_its_rank() {
        let mut latencies: Vec<_> = (1..=200).rev().map(Duration::from_secs).collect();
        assert_eq!(percentile(&mut latencies, 99), 198_000.0);
        assert_eq!(percentile(&mut latencies[..1], 99), latencies[0].as_secs_f64() * 1e3);
    }
}
