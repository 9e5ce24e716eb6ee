use std::time::Duration;

use lacre_core::{
    Timestamp,
    contract::RotationPolicy,
    rules::{Keyring, signing_secrets},
};

use crate::support::*;

fn hour(hours: u64) -> Timestamp {
    now() + Duration::from_hours(hours)
}

/// Secret `a` is replaced by `b` at hour 0, and that by `c` at hour 10.
fn rotated_twice(policy: &RotationPolicy) -> Keyring {
    let mut keyring = Keyring::new("a".into());
    keyring.rotate("b".into(), policy, false, hour(0));
    keyring.rotate("c".into(), policy, false, hour(10));
    keyring
}

#[test]
fn a_pending_delivery_keeps_its_secret_until_that_secrets_day_is_over() {
    for contract in ["firmalo", "certyneo"] {
        let policy = &builtin(contract).rotation;
        let keyring = rotated_twice(policy);
        let by_generation =
            |time| [0, 1, 2].map(|pinned| signing_secrets(policy, &keyring, pinned, time).concat());
        assert_eq!(by_generation(hour(24) - Duration::from_millis(1)), ["a", "b", "c"]);
        assert_eq!(by_generation(hour(24)), ["c", "b", "c"]);
        assert_eq!(by_generation(hour(34)), ["c", "c", "c"]);
    }
}

#[test]
fn under_standard_webhooks_every_secret_signs_within_its_own_day() {
    let contract = builtin("standard-webhooks");
    let keyring = rotated_twice(&contract.rotation);
    let signing = |time| signing_secrets(&contract.rotation, &keyring, 2, time).concat();
    assert_eq!([hour(23), hour(24), hour(34)].map(signing), ["cba", "cb", "c"]);

    let value = |secrets| header_lines(&contract, secrets)[4].replace("webhook-signature: ", "");
    assert_eq!(value(&["YWJj", SECRET]), format!("{} {}", value(&["YWJj"]), value(&[SECRET])));
}

#[test]
fn revoking_stops_earlier_secrets_at_once() {
    for contract in ["firmalo", "standard-webhooks"] {
        let policy = &builtin(contract).rotation;
        let mut keyring = rotated_twice(policy);
        keyring.rotate("d".into(), policy, true, hour(11));
        for pinned in 0..4 {
            assert_eq!(signing_secrets(policy, &keyring, pinned, hour(11)), ["d"]);
        }
        assert_eq!(keyring.rotated_at(), Some(hour(11)));
    }
}

#[test]
fn a_burst_of_rotations_keeps_the_ring_bounded_and_the_first_secret_signing() {
    let policy = &builtin("standard-webhooks").rotation;
    let mut keyring = Keyring::new("first".into());
    (0..100).for_each(|count| keyring.rotate(count.to_string(), policy, false, now()));
    let secrets = signing_secrets(policy, &keyring, 0, now());
    assert_eq!(secrets.len(), Keyring::MOST_PREVIOUS + 1);
    assert_eq!((secrets[0], secrets[1], secrets[secrets.len() - 1]), ("99", "98", "first"));
}

#[test]
fn a_keyring_survives_storage_and_hides_its_secrets_from_logs() {
    let mut keyring = Keyring::new(SECRET.into());
    keyring.rotate("whsec_new".into(), &builtin("firmalo").rotation, false, now());
    let stored = serde_json::to_string(&keyring).unwrap();
    assert_eq!(serde_json::from_str::<Keyring>(&stored).unwrap(), keyring);
    assert!(!format!("{keyring:?}").contains("whsec"));
}
