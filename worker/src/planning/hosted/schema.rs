//! Pieces of the JSON Schemas that a model's answer must follow.

use serde_json::{Value, json};

/// Every property is required and no other is allowed, as the strictest vendor asks.
pub fn object(properties: Value) -> Value {
    let required: Vec<_> = properties
        .as_object()
        .into_iter()
        .flat_map(|all| all.keys())
        .collect();
    json!({
        "type": "object",
        "required": required,
        "additionalProperties": false,
        "properties": properties,
    })
}

pub fn list(items: Value) -> Value {
    json!({ "type": "array", "items": items })
}

pub fn string() -> Value {
    json!({ "type": "string" })
}

pub fn integer() -> Value {
    json!({ "type": "integer" })
}

pub fn or_null(schema: Value) -> Value {
    json!({ "anyOf": [schema, { "type": "null" }] })
}

pub fn boolean() -> Value {
    json!({ "type": "boolean" })
}

pub fn one_of(words: &[impl serde::Serialize]) -> Value {
    json!({ "type": "string", "enum": words })
}
