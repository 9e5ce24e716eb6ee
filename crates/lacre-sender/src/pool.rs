//! Idle connections, by origin and trust.
//!
//! There is one bound over all origins and none for each, so a busy origin keeps all that it uses.
//! The newest connection is reused first, which lets a surplus age out; the oldest makes room.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::Trust;

pub(crate) type Key = (Trust, Arc<str>);
type Ticketed<C> = (u64, C);

pub(crate) struct Pool<C> {
    idle: Arc<Mutex<Idle<C>>>,
    capacity: usize,
    idle_timeout: Duration,
}

/// Each connection is in both maps, under a ticket that grows with time.
struct Idle<C> {
    by_origin: HashMap<Key, VecDeque<Ticketed<C>>>,
    by_age: BTreeMap<u64, (Key, Instant)>,
    next_ticket: u64,
    reaper_runs: bool,
}

impl<C: Send + 'static> Pool<C> {
    pub fn new(capacity: usize, idle_timeout: Duration) -> Self {
        let idle = Idle {
            by_origin: HashMap::default(),
            by_age: BTreeMap::new(),
            next_ticket: 0,
            reaper_runs: false,
        };
        Self { idle: Arc::new(Mutex::new(idle)), capacity, idle_timeout }
    }

    pub fn take(&self, key: &Key) -> Option<C> {
        self.idle.lock().remove(key, VecDeque::pop_back)
    }

    pub fn put(&self, key: Key, connection: C, now: Instant) {
        let mut idle = self.idle.lock();
        let ticket = idle.next_ticket;
        idle.next_ticket += 1;
        idle.by_age.insert(ticket, (key.clone(), now + self.idle_timeout));
        idle.by_origin.entry(key).or_default().push_back((ticket, connection));
        let evicted = if idle.by_age.len() > self.capacity { idle.remove_oldest() } else { None };
        let reaper_runs = std::mem::replace(&mut idle.reaper_runs, true);
        // Closing is a system call, which nobody else should wait for.
        drop(idle);
        drop(evicted);
        if !reaper_runs {
            tokio::spawn(reap(Arc::downgrade(&self.idle)));
        }
    }

    pub fn len(&self) -> usize {
        self.idle.lock().by_age.len()
    }
}

impl<C> Idle<C> {
    fn remove(
        &mut self,
        key: &Key,
        pop: fn(&mut VecDeque<Ticketed<C>>) -> Option<Ticketed<C>>,
    ) -> Option<C> {
        let connections = self.by_origin.get_mut(key)?;
        let (ticket, connection) = pop(connections)?;
        if connections.is_empty() {
            self.by_origin.remove(key);
        }
        self.by_age.remove(&ticket);
        Some(connection)
    }

    fn remove_oldest(&mut self) -> Option<C> {
        let (_, (key, _)) = self.by_age.pop_first()?;
        self.remove(&key, VecDeque::pop_front)
    }

    fn next_expiry(&self) -> Option<Instant> {
        self.by_age.values().next().map(|(_, expiry)| *expiry)
    }

    fn remove_expired(&mut self, now: Instant) -> Vec<C> {
        let next = || self.next_expiry().filter(|at| *at <= now).and_then(|_| self.remove_oldest());
        std::iter::from_fn(next).collect()
    }
}

/// Closes connections as they expire, until the pool is empty or dropped.
async fn reap<C>(pool: Weak<Mutex<Idle<C>>>) {
    loop {
        let (expired, next_expiry) = {
            let Some(pool) = pool.upgrade() else { return };
            let mut idle = pool.lock();
            let expired = idle.remove_expired(Instant::now());
            idle.reaper_runs = !idle.by_age.is_empty();
            (expired, idle.next_expiry())
        };
        drop(expired);
        let Some(next_expiry) = next_expiry else { return };
        sleep_until(next_expiry).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn key(origin: u32) -> Key {
        (Trust::Guarded, format!("https://{origin}.test").into())
    }

    #[tokio::test]
    async fn a_hundred_thousand_origins_leave_only_the_newest() {
        let pool = Pool::new(100, MINUTE);
        (0..100_000).for_each(|origin| pool.put(key(origin), origin, Instant::now()));
        assert_eq!((pool.len(), pool.idle.lock().by_origin.len()), (100, 100));
        assert_eq!(pool.take(&key(99_899)), None);
        assert_eq!(pool.take(&key(99_900)), Some(99_900));
    }

    #[tokio::test]
    async fn the_newest_is_reused_so_that_a_surplus_expires() {
        let (pool, start) = (Pool::new(10, MINUTE), Instant::now());
        pool.put(key(1), "surplus", start);
        pool.put(key(1), "busy", start);
        assert_eq!(pool.take(&key(1)), Some("busy"));
        pool.put(key(1), "busy", start + MINUTE / 2);

        assert!(pool.idle.lock().remove_expired(start + MINUTE / 2).is_empty());
        assert_eq!(pool.idle.lock().remove_expired(start + MINUTE), ["surplus"]);
        assert_eq!(pool.take(&key(1)), Some("busy"));
    }

    #[tokio::test]
    async fn idle_connections_are_closed_unasked_also_after_the_pool_was_empty() {
        let pool = Pool::new(10, Duration::from_millis(1));
        for _ in 0..2 {
            let (connection, closed) = tokio::sync::oneshot::channel::<()>();
            pool.put(key(1), connection, Instant::now());
            assert!(tokio::time::timeout(MINUTE, closed).await.unwrap().is_err());
        }
    }
}
