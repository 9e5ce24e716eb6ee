//! A contract as JSON, with inherited keys and defaults filled in.

use lacre_core::{Environment, contract::Contract};
use lacre_signature::SchemeParts;
use serde_json::{Map, Value, json};

use super::spell;

pub fn summary(contract: &Contract) -> Value {
    json!({
        "name": contract.name,
        "description": contract.description,
        "file": contract.file,
        "eventTypes": Value::from_iter(contract.event_types().iter().map(|declared| &*declared.name)),
        "scenarios": Value::from_iter(contract.scenarios.iter().map(|scenario| &*scenario.name)),
    })
}

pub fn settings(contract: &Contract) -> Value {
    let Contract { body, delivery, rotation, disabling, webhooks, .. } = contract;
    let parts = contract.scheme.parts();
    let headers = contract.scheme.headers().iter().map(
        |header| json!({ "name": header.name.to_string(), "value": header.value.to_string() }),
    );
    let default_headers = contract
        .default_headers
        .iter()
        .map(|(name, value)| json!({ "name": name, "value": value }));
    let added = contract
        .added
        .iter()
        .map(|(key, value)| (key, json!({ "live": value.live, "test": value.test })));
    let events = contract.event_types().iter().map(|declared| {
        let links =
            declared.links.iter().map(|(field, lifetime)| (field.clone(), spell(*lifetime).into()));
        json!({
            "name": declared.name,
            "description": declared.description,
            "descriptionEs": declared.description_es,
            "schema": declared.schema,
            "example": declared.example,
            "links": Map::from_iter(links),
        })
    });
    let scenarios = contract.scenarios.iter().map(|scenario| {
        let events = scenario.events.iter().map(|event| json!({ "type": event.event_type, "data": event.data }));
        json!({ "name": scenario.name, "description": scenario.description, "events": Value::from_iter(events) })
    });
    json!({
        "name": contract.name,
        "description": contract.description,
        "extends": contract.extends,
        "body": {
            "template": body.template().to_string(),
            "eventId": body.event_id,
            "deliveryId": body.delivery_id,
        },
        "headers": Value::from_iter(headers),
        "defaultHeaders": Value::from_iter(default_headers),
        "signature": signature(parts),
        "signatures": Value::from_iter(contract.scheme.signatures().iter().map(signature)),
        "secret": {
            "prefix": parts.secret.prefix,
            "encoding": parts.secret.encoding.name(),
            "key": parts.secret.key.name(),
            "publicPrefix": parts.secret.public_prefix,
        },
        "delivery": {
            "timeout": spell(delivery.timeout),
            "retryDelays": Value::from_iter(delivery.retry_delays.iter().copied().map(spell)),
            "success": delivery.success.to_string(),
            "retry": delivery.retry.as_ref().map(ToString::to_string),
            "neverRetry": delivery.never_retry.to_string(),
            "jitterPercent": delivery.jitter_percent,
            "retryAfter": delivery.retry_after,
            "catchUp": delivery.catch_up,
        },
        "rotation": { "mode": rotation.mode, "grace": spell(rotation.grace), "order": rotation.order },
        "disabling": {
            "statuses": disabling.statuses.to_string(),
            "afterDeadLetters": disabling.after_dead_letters,
            "afterFailingFor": disabling.after_failing_for.map(spell),
        },
        "notices": { "failingAfter": spell(contract.notices.failing_after) },
        "webhooks": { "max": webhooks.max, "ports": webhooks.ports },
        "added": Value::from_iter(added),
        "test": { "data": contract.test_data(Environment::Test) },
        "events": Value::from_iter(events),
        "scenarios": Value::from_iter(scenarios),
    })
}

fn signature(parts: &SchemeParts) -> Value {
    json!({
        "header": parts.signature_header().name.to_string(),
        "algorithm": parts.algorithm.name(),
        "signed": parts.signed.to_string(),
        "encoding": parts.encoding.name(),
        "entry": parts.entry.to_string(),
        "separator": parts.separator,
        "tolerance": parts.signed_time().map(|_| spell(parts.tolerance)),
        "key": parts.secret.key.name(),
    })
}
