//! Three accounts of the same events, which must agree: what publishers were promised, what
//! receivers saw, and what the store says in the end.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

/// Stands for an id or a body, so that millions of them fit in memory.
pub type Digest = u64;

pub fn digest(value: impl Hash) -> Digest {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    AcceptedButNeverSent,
    MissingFromStore,
    NeitherDeliveredNorDead,
    DeliveredWithoutSuccess,
    StoredButNeverSent,
    PartialBatch,
    WrongNumberOfDeliveries,
    KeyAnsweredDifferently,
    SentUnderAnotherId,
    ResentWithOtherBytes,
}

#[derive(Clone, Copy)]
pub enum Stored {
    Delivered,
    Dead,
    Unfinished,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Promise {
    pub event: Digest,
    /// Sorted.
    pub deliveries: Vec<Digest>,
}

#[derive(Clone)]
struct Sighting {
    id: Digest,
    body: Digest,
    requests: u32,
    successes: u32,
}

struct Event {
    promise: Option<Promise>,
    /// One for each of the tenant's webhooks.
    sightings: Vec<Option<Sighting>>,
}

#[derive(Default)]
pub struct Ledger {
    events: Vec<Event>,
    /// Requests whose publisher never learnt whether they were accepted.
    abandoned: Vec<Range<usize>>,
    pub accepted: usize,
    findings: Findings,
}

#[derive(Default)]
pub struct Findings {
    pub delivered: usize,
    pub dead: usize,
    /// Requests for a delivery that had been answered with 200 before.
    pub duplicates: usize,
    pub abandoned_and_whole: usize,
    pub abandoned_and_absent: usize,
    pub violations: BTreeMap<Violation, usize>,
}

impl Findings {
    fn unless(&mut self, holds: bool, violation: Violation) {
        if !holds {
            *self.violations.entry(violation).or_default() += 1;
        }
    }
}

impl Ledger {
    /// Enters an event for a tenant with that many webhooks, and returns its serial number.
    pub fn open(&mut self, webhooks: usize) -> usize {
        self.events.push(Event { promise: None, sightings: vec![None; webhooks] });
        self.events.len() - 1
    }

    pub fn promise(&mut self, serial: usize, promise: Promise) {
        let event = &mut self.events[serial];
        let complete = promise.deliveries.len() == event.sightings.len();
        self.findings.unless(complete, Violation::WrongNumberOfDeliveries);
        match &event.promise {
            Some(first) => {
                self.findings.unless(*first == promise, Violation::KeyAnsweredDifferently)
            }
            None => {
                event.promise = Some(promise);
                self.accepted += 1;
            }
        }
    }

    pub fn abandon(&mut self, serials: Range<usize>) {
        self.abandoned.push(serials);
    }

    /// Enters a request. `succeeds` is told how many came before it for the same delivery.
    pub fn sight(
        &mut self,
        (serial, webhook): (usize, usize),
        (id, body): (Digest, Digest),
        succeeds: impl FnOnce(u32) -> bool,
    ) {
        let new = Sighting { id, body, requests: 0, successes: 0 };
        let first = self.events[serial].sightings[webhook].get_or_insert(new);
        self.findings.unless(first.id == id, Violation::SentUnderAnotherId);
        self.findings.unless(first.body == body, Violation::ResentWithOtherBytes);
        self.findings.duplicates += usize::from(first.successes > 0);
        first.successes += u32::from(succeeds(first.requests));
        first.requests += 1;
    }

    /// `store` holds every delivery, by its id.
    pub fn close(self, mut store: HashMap<Digest, Stored>) -> Findings {
        let mut findings = self.findings;
        for Event { promise, sightings } in &self.events {
            for sighting in sightings {
                let Some(sighting) = sighting else {
                    findings.unless(promise.is_none(), Violation::AcceptedButNeverSent);
                    continue;
                };
                let promised = promise.as_ref().is_none_or(|p| p.deliveries.contains(&sighting.id));
                findings.unless(promised, Violation::SentUnderAnotherId);
                match store.remove(&sighting.id) {
                    Some(Stored::Delivered) => {
                        findings.delivered += 1;
                        findings.unless(sighting.successes > 0, Violation::DeliveredWithoutSuccess);
                    }
                    Some(Stored::Dead) => findings.dead += 1,
                    Some(Stored::Unfinished) => {
                        findings.unless(false, Violation::NeitherDeliveredNorDead)
                    }
                    None => findings.unless(false, Violation::MissingFromStore),
                }
            }
        }
        store.iter().for_each(|_| findings.unless(false, Violation::StoredButNeverSent));
        for serials in self.abandoned {
            let sightings =
                || self.events[serials.clone()].iter().flat_map(|event| &event.sightings);
            let (whole, absent) =
                (sightings().all(Option::is_some), sightings().all(Option::is_none));
            findings.abandoned_and_whole += usize::from(whole);
            findings.abandoned_and_absent += usize::from(absent);
            findings.unless(whole || absent, Violation::PartialBatch);
        }
        findings
    }
}

#[cfg(test)]
mod tests {
    use super::Violation::*;
    use super::*;

    const ID: Digest = 7;
    const BODY: Digest = 8;

    fn promise(deliveries: &[Digest]) -> Promise {
        Promise { event: 1, deliveries: deliveries.to_vec() }
    }

    /// One accepted event, the requests seen for it as (id, body, success), and its stored state.
    fn judge(requests: &[(Digest, Digest, bool)], stored: Option<Stored>) -> Vec<Violation> {
        let mut ledger = Ledger::default();
        let serial = ledger.open(1);
        ledger.promise(serial, promise(&[ID]));
        for &(id, body, success) in requests {
            ledger.sight((serial, 0), (id, body), |_| success);
        }
        let store = stored.map(|stored| (ID, stored)).into_iter().collect();
        ledger.close(store).violations.into_keys().collect()
    }

    #[test]
    fn retries_duplicates_and_dead_letters_are_in_order() {
        let (failure, success) = ((ID, BODY, false), (ID, BODY, true));
        assert_eq!(judge(&[failure, success, success], Some(Stored::Delivered)), []);
        assert_eq!(judge(&[failure], Some(Stored::Dead)), []);
    }

    #[test]
    fn every_way_to_lose_an_event_is_found() {
        let (failure, success) = ((ID, BODY, false), (ID, BODY, true));
        assert_eq!(judge(&[], None), [AcceptedButNeverSent]);
        assert_eq!(judge(&[], Some(Stored::Dead)), [AcceptedButNeverSent, StoredButNeverSent]);
        assert_eq!(judge(&[success], None), [MissingFromStore]);
        assert_eq!(judge(&[failure], Some(Stored::Unfinished)), [NeitherDeliveredNorDead]);
        assert_eq!(judge(&[failure], Some(Stored::Delivered)), [DeliveredWithoutSuccess]);
    }

    #[test]
    fn a_redelivery_must_have_the_same_id_and_bytes() {
        let (first, delivered) = ((ID, BODY, true), Some(Stored::Delivered));
        assert_eq!(judge(&[first, (9, BODY, true)], delivered), [SentUnderAnotherId]);
        assert_eq!(judge(&[first, (ID, 9, true)], delivered), [ResentWithOtherBytes]);
    }

    #[test]
    fn a_repeated_key_must_get_its_first_answer() {
        let mut ledger = Ledger::default();
        let serial = ledger.open(1);
        for deliveries in [&[ID][..], &[ID], &[9], &[]] {
            ledger.promise(serial, promise(deliveries));
        }
        assert_eq!(ledger.accepted, 1);
        let expected = [(WrongNumberOfDeliveries, 1), (KeyAnsweredDifferently, 2)];
        assert_eq!(ledger.findings.violations, expected.into());
    }

    #[test]
    fn an_unanswered_batch_must_be_whole_or_absent() {
        for (arrived, partial) in [(0, false), (1, true), (2, false)] {
            let mut ledger = Ledger::default();
            let serials = ledger.open(1)..ledger.open(1) + 1;
            ledger.abandon(serials);
            (0..arrived).for_each(|n| ledger.sight((n, 0), (n as Digest, BODY), |_| true));
            let findings =
                ledger.close((0..arrived).map(|n| (n as Digest, Stored::Delivered)).collect());
            assert_eq!(findings.violations.contains_key(&PartialBatch), partial);
        }
    }
}
