//! Bounding the memory that large bodies and answers hold, in all and for each holder.

use std::collections::BTreeMap;

use parking_lot::Mutex;

/// A body or an answer up to this size is bounded by the number of connections alone.
pub(crate) const SMALL: usize = 32 << 10;

/// Whoever is under both limits may claim any size, so that a raised limit on a body still fits.
pub(crate) struct Budget {
    whole: usize,
    share: usize,
    held: Mutex<Held>,
}

struct Held {
    whole: usize,
    by_holder: BTreeMap<String, usize>,
}

/// Gives its bytes back when it is dropped.
pub(crate) struct Claim {
    budget: &'static Budget,
    holder: String,
    bytes: usize,
}

impl Budget {
    pub const fn new(whole: usize, share: usize) -> Self {
        Self { whole, share, held: Mutex::new(Held { whole: 0, by_holder: BTreeMap::new() }) }
    }

    pub fn claim(&'static self, holder: &str, bytes: usize) -> Option<Claim> {
        let mut held = self.held.lock();
        let own = held.by_holder.get(holder).copied().unwrap_or(0);
        if held.whole >= self.whole || own >= self.share {
            return None;
        }
        held.whole += bytes;
        held.by_holder.insert(holder.to_owned(), own + bytes);
        Some(Claim { budget: self, holder: holder.to_owned(), bytes })
    }
}

impl Claim {
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut held = self.budget.held.lock();
        held.whole -= self.bytes;
        if let Some((holder, own)) = held.by_holder.remove_entry(&self.holder)
            && own > self.bytes
        {
            held.by_holder.insert(holder, own - self.bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_that_has_its_share_leaves_room_for_others_until_the_whole_is_taken() {
        static BUDGET: Budget = Budget::new(30, 10);
        let [first, _second] = [5, 15].map(|bytes| BUDGET.claim("a", bytes).unwrap());
        assert!(BUDGET.claim("a", 1).is_none());
        let _third = BUDGET.claim("b", 10).unwrap();
        assert!(BUDGET.claim("c", 1).is_none());
        drop(first);
        assert!(BUDGET.claim("a", 1).is_none());
        assert!(BUDGET.claim("c", 1).is_some());
    }
}
