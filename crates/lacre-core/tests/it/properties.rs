use std::time::Duration;

use lacre_core::{
    Environment,
    contract::{
        Message,
        signature::{Field, Verifier, VerifyError},
    },
    rules::{
        Decision, Health, Keyring, LONGEST_RETRY_AFTER, Outcome, assess, decide, signing_secrets,
    },
};
use proptest::{
    collection::{btree_map, vec},
    option,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use serde_json::{Value, json};

use crate::support::*;

fn object() -> impl Strategy<Value = Value> {
    const TEXT: &str = r#"[ab{}\[\]",:\\ñ😀\x00\n ]{0,4}"#;
    let members = |value| btree_map(TEXT, value, 0..4).prop_map(Value::from_iter);
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        TEXT.prop_map(Value::from),
    ];
    let value = leaf.prop_recursive(3, 16, 4, move |inner| {
        prop_oneof![vec(inner.clone(), 0..4).prop_map(Value::from), members(inner)]
    });
    members(value.boxed())
}

fn contracts() -> impl Strategy<Value = std::sync::Arc<lacre_core::contract::Contract>> {
    select(examples().iter().cloned().collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_retry_is_never_early_and_never_unboundedly_late(
        contract in contracts(),
        attempts in 1..12_u32,
        status in option::of(100..1000_u16),
        retry_after in option::of("-?[0-9]{0,22}|\\PC*"),
        jitter in any::<f64>(),
    ) {
        let policy = &contract.delivery;
        let decision = decide(policy, attempts, &Outcome { status, retry_after }, now(), jitter);
        prop_assert_eq!(decision == Decision::Delivered, matches!(status, Some(200..300)));
        if let Decision::Retry(due) = decision {
            let delay = policy.retry_delays[attempts as usize - 1];
            prop_assert!((delay..=LONGEST_RETRY_AFTER.max(delay * 11 / 10)).contains(&due.since(now())));
        }
    }

    #[test]
    fn nothing_is_signed_with_an_expired_or_revoked_secret(
        contract in contracts(),
        steps in vec((0..30_u64, prop::bool::weighted(0.1), 0..20_u32), 0..20),
    ) {
        let policy = &contract.rotation;
        let (mut keyring, mut clock, mut ends) = (Keyring::new("0".into()), now(), Vec::new());
        for (hours, revoke, pinned) in steps {
            ends.push(clock + policy.grace);
            if revoke {
                ends.fill(clock);
            }
            keyring.rotate(ends.len().to_string(), policy, revoke, clock);
            clock = clock + Duration::from_hours(hours);
            let secrets = signing_secrets(policy, &keyring, pinned, clock);
            prop_assert!(!secrets.is_empty());
            for secret in secrets {
                prop_assert!(ends.get(secret.parse::<usize>()?).is_none_or(|end| clock < *end));
            }
        }
    }

    #[test]
    fn a_body_is_json_that_holds_the_data_byte_for_byte(
        contract in contracts(),
        data in object(),
        tenant in any::<String>(),
    ) {
        let data = format!("{data:#}");
        let body = contract.body.render(&Message { data: &data, tenant: &tenant, ..message() });
        serde_json::from_slice::<Value>(&body)?;
        prop_assert!(String::from_utf8(body)?.contains(&data));
    }

    #[test]
    fn validation_sees_the_same_value_as_a_json_parser(data in object(), other in object()) {
        let schema = json!({ "const": data }).to_string();
        let sections = format!(
            "[events.a]\ndescription = ''\nschema = '{schema}'\nexample = '''{data:#}'''"
        );
        let contract = extend("standard-webhooks", &sections)?;
        let passes = |text: String| contract.check_data("a", &text, Environment::Live, &[], 64).is_ok();
        let (pretty, is_same) = (format!("{data:#}"), other == data);
        prop_assert!(passes(pretty));
        prop_assert_eq!(passes(other.to_string()), is_same);
    }

    #[test]
    fn what_is_signed_verifies_and_a_changed_bit_does_not(
        contract in contracts(),
        keys in vec(any::<[u8; 32]>(), 1..3),
        mut body in vec(any::<u8>(), 1..200),
        changed in any::<Index>(),
        delivery_id in "\\PC{1,20}",
    ) {
        let secrets: Vec<_> = keys.into_iter().map(|key| contract.new_secret(key)).collect();
        let mut secrets: Vec<_> = secrets.iter().map(String::as_str).collect();
        if !contract.scheme.carries_several_signatures() {
            secrets.truncate(1);
        }
        let message = Message { delivery_id: &delivery_id, ..message() };
        let headers = header_map(&contract.headers(&message, &attempt(), &body, &secrets)?);
        let held = [secrets[changed.index(secrets.len())]];
        let verifier = Verifier::new(contract.scheme.clone(), held)?.with_value(Field::Url, URL);
        verifier.verify_at(&headers, &body, now().into())?;
        *changed.get_mut(&mut body) ^= 1;
        prop_assert_eq!(verifier.verify_at(&headers, &body, now().into()), Err(VerifyError::Mismatch));
    }

    #[test]
    fn health_depends_only_on_what_followed_the_last_success(
        contract in contracts(),
        steps in vec((option::of(select(vec![200_u16, 401, 410, 500])), 1..12_u32, 0..48_u64), 1..30),
    ) {
        let (mut health, mut clock, mut failures) = (Health::default(), now(), Vec::new());
        for (status, attempts, hours) in steps {
            clock = clock + Duration::from_hours(hours);
            let outcome = Outcome { status, retry_after: None };
            let decision = decide(&contract.delivery, attempts, &outcome, clock, 0.0);
            let reason;
            (health, reason) = assess(&contract.disabling, health, status, (decision, false), clock);

            if decision == Decision::Delivered {
                prop_assert_eq!(reason, None);
                failures.clear();
            } else {
                failures.push((clock, matches!(decision, Decision::Dead(_))));
            }
            let deaths = failures.iter().filter(|(_, died)| *died).count();
            prop_assert_eq!(health.consecutive_failures as usize, deaths);
            prop_assert_eq!(health.failing_since, failures.first().map(|(time, _)| *time));
        }
    }
}
