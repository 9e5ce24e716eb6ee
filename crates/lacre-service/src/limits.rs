use std::{hash::Hash, num::NonZeroU32};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter, clock::Clock};

use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub data_bytes: usize,
    pub data_depth: usize,
    pub batch_events: usize,
    pub batch_bytes: usize,
    pub url_characters: usize,
    /// For each tenant and environment. A contract may allow fewer.
    pub webhooks: u32,
    pub response_bytes: usize,
    pub test_response_bytes: usize,
    pub tenant_requests_per_second: NonZeroU32,
    pub test_sends_per_minute: NonZeroU32,
}

impl Limits {
    pub const DEFAULT: Self = Self {
        data_bytes: 1 << 20,
        data_depth: 64,
        batch_events: 1000,
        batch_bytes: 8 << 20,
        url_characters: 4096,
        webhooks: 100,
        response_bytes: 4 << 10,
        test_response_bytes: 64 << 10,
        tenant_requests_per_second: NonZeroU32::new(100).unwrap(),
        test_sends_per_minute: NonZeroU32::new(30).unwrap(),
    };
}

/// Counts on each node by itself.
pub(crate) struct Throttle<K: Hash + Eq + Clone> {
    limiter: DefaultKeyedRateLimiter<K>,
    description: String,
}

impl<K: Hash + Eq + Clone> Throttle<K> {
    pub fn new(quota: Quota, unit: &str) -> Self {
        Self {
            limiter: RateLimiter::keyed(quota),
            description: format!("{} {unit}", quota.burst_size()),
        }
    }

    pub fn check(&self, key: &K) -> Result<()> {
        // Now and then, forget the keys that have gone quiet.
        if rand::random_ratio(1, 10_000) {
            self.limiter.retain_recent();
        }
        self.limiter.check_key(key).map_err(|denied| {
            let wait = denied.wait_time_from(self.limiter.clock().now());
            let message = format!("This is over the limit of {}", self.description);
            Error::new(ErrorKind::RateLimited(wait), "rate_limited", message)
        })
    }
}
