//! Identifiers. The store orders and indexes rows by a 64-bit [`RowId`]; the outside world sees an
//! [`Id`], a version 7 UUID that holds the row id and enough randomness to be unique across
//! installations, since receivers deduplicate on it.

use std::{
    fmt::{self, Write},
    ops::Range,
};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Timestamp;

const SEQUENCE_BITS: u32 = 12;
const SLOT_BITS: u32 = 9;
const TAIL_BITS: u32 = SEQUENCE_BITS + SLOT_BITS;
const NOISE_BITS: u32 = 53;
const BASE36_DIGITS: usize = 25;

const fn mask(bits: u32) -> u64 {
    (1 << bits) - 1
}

/// A time-ordered row id: milliseconds, the slot of the node that made it, and a sequence number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RowId(pub i64);

impl RowId {
    pub const MIN: Self = Self(0);
    pub const MAX: Self = Self(i64::MAX);

    /// The lowest row id of that millisecond, which turns a time range into a row id range.
    pub fn first_at(time: Timestamp) -> Self {
        Self(time.millis().saturating_mul(1 << TAIL_BITS))
    }

    pub fn created_at(self) -> Timestamp {
        Timestamp::from_millis(self.0 >> TAIL_BITS)
    }

    /// The row ids of that millisecond which no node hands out, for deliveries that are added later.
    pub fn spare_at(time: Timestamp) -> Range<Self> {
        let first = Self(Self::first_at(time).0 | IdSequence::SLOTS << SEQUENCE_BITS);
        first..first.offset(IdSequence::LONGEST_RUN)
    }

    pub fn offset(self, steps: usize) -> Self {
        Self(self.0.saturating_add_unsigned(steps as u64))
    }
}

/// Hands out increasing row ids for one node.
#[derive(Debug)]
pub struct IdSequence {
    slot: i64,
    millis: i64,
    used: usize,
}

impl IdSequence {
    /// How many nodes can make row ids at once. One more slot is kept spare.
    pub const SLOTS: i64 = (1 << SLOT_BITS) - 1;
    /// The longest run of adjacent row ids.
    pub const LONGEST_RUN: usize = 1 << SEQUENCE_BITS;

    pub fn new(slot: i64) -> Self {
        Self { slot: slot % Self::SLOTS, millis: 0, used: 0 }
    }

    pub fn slot(&self) -> i64 {
        self.slot
    }

    /// The time that the latest row id bears. After the clock has stepped back, new row ids bear it too.
    pub fn latest(&self) -> Timestamp {
        Timestamp::from_millis(self.millis)
    }

    /// The first of `count` adjacent row ids. Row ids keep increasing when the clock steps back.
    pub fn reserve(&mut self, now: Timestamp, count: usize) -> RowId {
        assert!(count <= Self::LONGEST_RUN, "a run of keys must fit in one millisecond");
        if now.millis() > self.millis || self.used + count > Self::LONGEST_RUN {
            self.millis = now.millis().max(self.millis + 1);
            self.used = 0;
        }
        let first = RowId(self.millis << TAIL_BITS | self.slot << SEQUENCE_BITS).offset(self.used);
        self.used += count;
        first
    }
}

/// The public identity of an event or a delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(u128);

impl Id {
    /// An event and its deliveries share one random `salt`.
    pub fn new(row_id: RowId, salt: i64) -> Self {
        let row_id = row_id.0 as u64;
        // Multiplying spreads adjacent row ids, so that ids which share a salt do not look alike.
        let noise = (salt as u64 ^ row_id.wrapping_mul(0x9e37_79b9_7f4a_7c15)) & mask(NOISE_BITS);
        let tail = row_id & mask(TAIL_BITS);
        let high = (row_id >> TAIL_BITS) << 16 | 0x7000 | tail >> SLOT_BITS;
        let low = 0b10 << 62 | (tail & mask(SLOT_BITS)) << NOISE_BITS | noise;
        Self(u128::from(high) << 64 | u128::from(low))
    }

    /// Anyone can write an id with a valid row id: compare the whole id with the row that it finds.
    pub fn row_id(self) -> RowId {
        let (high, low) = ((self.0 >> 64) as u64, self.0 as u64);
        let tail = (high & mask(SEQUENCE_BITS)) << SLOT_BITS | low >> NOISE_BITS & mask(SLOT_BITS);
        RowId(((high >> 16) << TAIL_BITS | tail) as i64)
    }

    /// Reads an id in any format, with or without a prefix.
    pub fn parse(text: &str) -> Option<Self> {
        let last = |length: usize| text.get(text.len().checked_sub(length)?..);
        let as_uuid = last(uuid::fmt::Hyphenated::LENGTH).and_then(|s| Uuid::try_parse(s).ok());
        match as_uuid {
            Some(uuid) => Some(Self(uuid.as_u128())),
            None => {
                // `from_str_radix` would take a sign for a digit.
                let digits = last(BASE36_DIGITS).filter(|digits| !digits.starts_with('+'))?;
                u128::from_str_radix(digits, 36).ok().map(Self)
            }
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IdEncoding {
    #[default]
    Uuid,
    /// 25 lower-case letters and digits.
    Base36,
}

/// How a contract spells one kind of id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IdFormat {
    pub prefix: String,
    pub encoding: IdEncoding,
}

impl IdFormat {
    pub fn display(&self, id: Id) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            f.write_str(&self.prefix)?;
            match self.encoding {
                IdEncoding::Uuid => fmt::Display::fmt(Uuid::from_u128(id.0).as_hyphenated(), f),
                IdEncoding::Base36 => {
                    let (mut digits, mut rest) = ([0; BASE36_DIGITS], id.0);
                    // Twelve digits at a time, since dividing 128 bits is many times slower than dividing 64.
                    for group in digits.rchunks_mut(12) {
                        const GROUP: u128 = 36_u128.pow(12);
                        let mut low = (rest % GROUP) as u64;
                        rest /= GROUP;
                        for digit in group.iter_mut().rev() {
                            *digit = b"0123456789abcdefghijklmnopqrstuvwxyz"[(low % 36) as usize];
                            low /= 36;
                        }
                    }
                    f.write_str(str::from_utf8(&digits).expect("digits are ASCII"))
                }
            }
        })
    }

    pub fn format(&self, id: Id) -> String {
        let mut text = String::with_capacity(self.prefix.len() + uuid::fmt::Hyphenated::LENGTH);
        write!(text, "{}", self.display(id)).expect("writing to a string cannot fail");
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: i64 = 1_794_421_800_000;

    #[test]
    fn an_id_gives_back_its_key_in_every_format() {
        let mut row_ids = IdSequence::new(510);
        let row_id = row_ids.reserve(Timestamp::from_millis(NOW), 4096).offset(4095);
        let id = Id::new(row_id, -7);
        for prefix in ["", "msg_"] {
            for encoding in [IdEncoding::Uuid, IdEncoding::Base36] {
                let text = IdFormat { prefix: prefix.into(), encoding }.display(id).to_string();
                assert_eq!(Id::parse(&text), Some(id), "{text}");
            }
        }
        assert_eq!(id.row_id(), row_id);
        assert_eq!(row_id.created_at().millis(), NOW);
        assert_eq!(Uuid::from_u128(id.0).get_version_num(), 7);
    }

    #[test]
    fn keys_increase_when_the_clock_stands_still_or_steps_back() {
        let mut row_ids = IdSequence::new(3);
        let mut last = RowId::MIN;
        for now in [NOW, NOW, NOW, NOW - 5000, NOW + 1] {
            let first = row_ids.reserve(Timestamp::from_millis(now), 3000);
            assert!(first > last);
            last = first.offset(2999);
        }
    }

    #[test]
    fn text_that_is_no_id_is_refused() {
        for text in ["", "msg_1", "ñññññññññññññññññññññññññ", "zzzzzzzzzzzzzzzzzzzzzzzzz"]
        {
            assert_eq!(Id::parse(text), None);
        }
        assert_eq!(Id::parse("+3h0k2m9x7q4w1e8r5t6y3u0i"), None);
    }
}
