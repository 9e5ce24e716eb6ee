//! Bar charts of attempts and of their latency.

use askama::Template;
use lacre_core::Timestamp;
use lacre_service::{AttemptCounts, Period, Stats};

use crate::frame::Frame;

/// The height of the drawing, in its own units.
const HEIGHT: u64 = 100;

#[derive(Template)]
#[template(path = "chart.html")]
pub struct Chart<'a> {
    page: &'a Frame,
    stats: &'a Stats,
    /// The tops of the two scales.
    most_attempts: u64,
    most_latency: u64,
}

impl askama::filters::HtmlSafe for Chart<'_> {}

struct Bar<'a> {
    period: &'a Period,
    succeeded: u64,
    failed: u64,
    latency: u64,
}

/// The next of 2, 4, 6, 8, 10, 20, 40 and so on, so that half of it is a round number too.
fn scale_top(most: u64) -> u64 {
    let step = 2 * 10_u64.pow(most.saturating_sub(1).checked_ilog10().unwrap_or(0));
    most.max(1).next_multiple_of(step)
}

/// Anything at all is tall enough to be seen.
fn height(value: u64, top: u64) -> u64 {
    if value == 0 { 0 } else { (value * HEIGHT / top).max(2) }
}

/// Rounded down, so that 100 means that nothing failed.
pub fn success_percent(counts: &AttemptCounts) -> Option<u64> {
    (counts.succeeded * 100).checked_div(counts.succeeded + counts.failed)
}

impl<'a> Chart<'a> {
    pub fn new(page: &'a Frame, stats: &'a Stats) -> Self {
        let top = |value: fn(&AttemptCounts) -> u64| {
            scale_top(stats.periods.iter().map(|period| value(&period.counts)).max().unwrap_or(0))
        };
        Self {
            page,
            stats,
            most_attempts: top(|counts| counts.succeeded + counts.failed),
            most_latency: top(|counts| counts.mean_duration_ms.unwrap_or(0)),
        }
    }

    fn bars(&self) -> impl Iterator<Item = Bar<'_>> {
        self.stats.periods.iter().map(|period| {
            let failed = height(period.counts.failed, self.most_attempts);
            Bar {
                period,
                succeeded: height(period.counts.succeeded, self.most_attempts).min(HEIGHT - failed),
                failed,
                latency: period
                    .counts
                    .mean_duration_ms
                    .map_or(0, |mean| height(mean, self.most_latency).max(2)),
            }
        })
    }

    /// The time of day at the start of each quarter of the chart.
    fn ticks(&self) -> impl Iterator<Item = (Timestamp, String)> {
        let quarters = self.stats.periods.iter().step_by(self.stats.periods.len().div_ceil(4));
        quarters.map(|period| (period.start, self.page.time(&period.start)[11..16].into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scale_ends_on_the_next_round_number() {
        assert_eq!([0, 1, 3, 10, 11, 100, 4321].map(scale_top), [2, 2, 4, 10, 20, 100, 6000]);
    }
}
