//! Events as an e-signature platform publishes them. Each carries a serial number in its
//! document's id, which the receiver finds again without parsing JSON.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

pub const SERIAL_DIGITS: usize = 12;

static SERIAL_PREFIX: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"doc_"));

const WORDS: &str = "the parties agree that this contract shall be governed by laws of and any \
    dispute arising from supplier customer must deliver goods services within thirty days after \
    written notice payment invoice liability limited to amount paid under section confidential \
    information disclosed termination breach warranty remedy indemnify against claims damages \
    third party intellectual property rights remain with owner licence granted exclusive term \
    renewal period signature date effective schedule annex price tax insurance audit records data \
    protection processor controller consent employee premises tenant landlord deposit rent";

#[derive(Clone, Copy, PartialEq)]
pub enum Payload {
    /// For `firmalo`: 300 bytes.
    Signature,
    /// For `certyneo`: this many bytes, which clauses of prose fill up.
    Envelope(usize),
}

impl Payload {
    pub fn contract(self) -> &'static str {
        match self {
            Self::Signature => "firmalo",
            Self::Envelope(_) => "certyneo",
        }
    }

    pub fn event_type(self) -> &'static str {
        match self {
            Self::Signature => "document.collaborator_signed",
            Self::Envelope(_) => "envelope.completed",
        }
    }

    /// The event's `data`. `serial` is [`SERIAL_DIGITS`] long.
    pub fn data(self, serial: &str, rng: &mut impl Rng) -> String {
        let document = format!("doc_{serial}-{:032x}", rng.random::<u128>());
        let email = format!("participant.{:012x}@customer.example.com", rng.random::<u64>() >> 16);
        let time = format!("2026-11-11T18:30:00.{:03}Z", rng.random_range(0..1000));
        match self {
            Self::Signature => format!(
                r#"{{"document":{{"id":"{document}","status":"PENDING_SIGNATURE"}},"participant":{{"id":"par_{:032x}-{:027x}","email":"{email}","status":"SIGNED","signedAt":"{time}"}}}}"#,
                rng.random::<u128>(),
                rng.random::<u128>() >> 20,
            ),
            Self::Envelope(bytes) => {
                let mut data = format!(
                    r#"{{"envelopeId":"{document}","status":"COMPLETED","signatureLevel":"ADVANCED","completedAt":"{time}","sender":"{email}","clauses":""#
                );
                let words: Vec<_> = WORDS.split(' ').collect();
                while data.len() < bytes {
                    data += words.choose(rng).expect("there are words");
                    data += &match rng.random_range(0..12) {
                        0 => format!(" {}. ", rng.random_range(1..100_000)),
                        _ => " ".to_owned(),
                    };
                }
                data.truncate(bytes - 2);
                data + "\"}"
            }
        }
    }
}

pub fn serial_text(serial: usize) -> String {
    format!("{serial:0SERIAL_DIGITS$}")
}

/// The serial number in a delivered body.
pub fn find_serial(body: &[u8]) -> Option<usize> {
    let start = SERIAL_PREFIX.find(body)? + SERIAL_PREFIX.needle().len();
    str::from_utf8(body.get(start..start + SERIAL_DIGITS)?).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_json_of_the_stated_size_and_carries_its_serial() {
        let sizes = [
            (Payload::Signature, 300),
            (Payload::Envelope(300), 300),
            (Payload::Envelope(20_000), 20_000),
        ];
        for (payload, size) in sizes {
            let data = payload.data(&serial_text(42), &mut rand::rng());
            assert_eq!(data.len(), size);
            assert!(serde_json::from_str::<serde_json::Value>(&data).unwrap().is_object());
            assert_eq!(find_serial(data.as_bytes()), Some(42));
        }
    }
}
