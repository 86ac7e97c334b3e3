//! The steps that a hosted model can fill. Whatever it returns is checked, and a built-in step stands behind it.

mod compose;
mod extract;

use serde_json::{Value, json};

/// Every property is required and no other is allowed, as the strictest vendor asks.
fn object(properties: Value) -> Value {
    let required: Vec<_> = properties
        .as_object()
        .into_iter()
        .flat_map(|all| all.keys())
        .collect();
    json!({"type": "object", "required": required, "additionalProperties": false, "properties": properties})
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn of(kind: &str) -> Value {
    json!({"type": kind})
}

fn maybe(kind: &str) -> Value {
    json!({"anyOf": [of(kind), of("null")]})
}
