//! What the OpenAPI document says of every route, added once here rather than on each handler.

use serde_json::{Value, json};
use utoipa::{IntoParams, PartialSchema, openapi::OpenApi};

use super::reply::ErrorBody;

/// The tags of the routes that act on one tenant's live or test side.
const ACCOUNT_TAGS: [&str; 6] =
    ["account", "webhooks", "events", "deliveries", "jobs", "listeners"];
const OPEN_TAG: &str = "health";

const ERRORS: [(&str, &str); 11] = [
    ("400", "Malformed JSON, a bad cursor or a refused URL"),
    ("401", "No valid key"),
    ("403", "The wrong kind of key"),
    ("404", "Missing, or another tenant's or environment's"),
    ("408", "The body came too slowly"),
    ("409", "A conflict with the current state"),
    ("413", "Too large"),
    ("415", "The body is compressed"),
    ("422", "An invalid field"),
    ("429", "Rate limited; see `Retry-After`"),
    ("503", "The store is unavailable or overloaded; see `Retry-After`"),
];

#[derive(IntoParams)]
#[into_params(names("Idempotency-Key"), parameter_in = Header)]
pub(super) struct IdempotencyKey(
    /// A repeat with the same key and content gets the first answer again, and does nothing.
    #[param(max_length = 255, nullable = false)]
    #[expect(dead_code, reason = "it only describes the header")]
    Option<String>,
);

pub(super) fn complete(document: OpenApi) -> Value {
    let mut document = json!(document);
    document["info"] = json!({
        "title": "Lacre",
        "description": "Webhook delivery: signed, retried, replayable, never lost.",
        "version": env!("CARGO_PKG_VERSION"),
        "license": { "name": "MIT", "identifier": "MIT" },
    });
    document["components"]["schemas"]["Error"] = json!(ErrorBody::schema());
    document["components"]["securitySchemes"] =
        json!({ "key": { "type": "http", "scheme": "bearer" } });
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        for operation in item.as_object_mut().into_iter().flat_map(|item| item.values_mut()) {
            complete_operation(path, operation);
        }
    }
    document
}

fn complete_operation(path: &str, operation: &mut Value) {
    let tag = operation["tags"][0].as_str().unwrap_or_default().to_owned();
    let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<_> = names
        .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }))
        .collect();
    parameters.extend(operation["parameters"].as_array().into_iter().flatten().cloned());
    if ACCOUNT_TAGS.contains(&tag.as_str()) {
        let header = |name, schema| json!({ "name": name, "in": "header", "description": "With a platform key", "schema": schema });
        parameters.push(header("Lacre-Tenant", json!({ "type": "string" })));
        parameters.push(header(
            "Lacre-Environment",
            json!({ "$ref": "#/components/schemas/Environment" }),
        ));
    }
    operation["parameters"] = parameters.into();
    for response in
        operation["responses"].as_object_mut().into_iter().flat_map(|all| all.values_mut())
    {
        response["description"] = "Success".into();
    }
    if let Some(created) = operation.pointer_mut("/responses/201") {
        let location =
            json!({ "description": "The URL of what was made", "schema": { "type": "string" } });
        created["headers"] = json!({ "Location": location });
    }
    // An optional body may be left out, which is not the same as being `null`.
    if let Some(schema) = operation.pointer_mut("/requestBody/content/application~1json/schema")
        && let Some(choices) = schema["oneOf"].as_array()
    {
        *schema =
            choices.iter().find(|choice| choice["type"] != "null").cloned().unwrap_or_default();
    }
    let is_open = tag == OPEN_TAG;
    operation["security"] = if is_open { json!([]) } else { json!([{ "key": [] }]) };
    for (status, description) in
        ERRORS.into_iter().filter(|(status, _)| !is_open || *status == "503")
    {
        let content =
            json!({ "application/json": { "schema": { "$ref": "#/components/schemas/Error" } } });
        operation["responses"][status] = json!({ "description": description, "content": content });
    }
}
