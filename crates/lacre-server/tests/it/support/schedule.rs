use std::time::Duration;

use super::{Hook, TestApp, duration};

impl TestApp {
    /// Checks that the receiver gets one more request after each delay, and not a millisecond sooner.
    pub async fn expect_retries(&self, hook: &Hook, delays: &[&str]) {
        const TICK: Duration = Duration::from_millis(1);
        self.settle().await;
        for (delay, before) in delays.iter().zip(hook.receiver.count()..) {
            for (time, expected) in [(duration(delay) - TICK, before), (TICK, before + 1)] {
                self.move_clock(time);
                self.settle().await;
                assert_eq!(
                    hook.receiver.count(),
                    expected,
                    "requests, around the delay of {delay}"
                );
            }
        }
    }
}
