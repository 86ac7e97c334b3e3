//! What the vendors' documentation says that their APIs refuse.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::stand_in::{DIMENSIONS, KEY};

const SAMPLING_SETTINGS: [&str; 4] = ["temperature", "top_p", "top_k", "thinking"];

/// Where a request may have a schema as JSON.
const SCHEMA_PLACES: [&str; 4] = [
    "/output_config/format/schema",
    "/tools/0/input_schema",
    "/toolConfig/tools/0/toolSpec/inputSchema/json",
    "/response_format/json_schema/schema",
];
/// Where Bedrock takes one inside a string.
const QUOTED_SCHEMA_PLACE: &str = "/outputConfig/textFormat/structure/jsonSchema/schema";

const SCHEMA_KEYWORDS: [&str; 7] = [
    "type",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "anyOf",
    "enum",
];
const MOST_UNIONS: usize = 16;

/// A request to any of the vendors.
pub struct Request<'a> {
    pub path: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a Value,
}

impl Request<'_> {
    /// The first reason that the vendor would have to refuse it.
    pub fn broken_rule(&self) -> Option<&'static str> {
        let is_json = self.has_header("content-type", "application/json");
        let rules = [
            (!self.has_key(), "no key"),
            (!is_json, "a wrong content type"),
            (self.path.contains(':'), "an unencoded model id"),
            (self.lacks_required_field(), "no model or no max_tokens"),
            (self.sets_sampling(), "a sampling setting"),
            (self.forces_tool_on_sonnet(), "a forced tool"),
            (self.has_prefill(), "a prefill"),
            (self.has_misplaced_system_message(), "a system message"),
            (self.has_unsupported_schema(), "an unsupported schema"),
            (self.has_bad_titan_input(), "Titan's input"),
        ];
        let mut rules = rules.into_iter();
        rules.find_map(|(is_broken, rule)| is_broken.then_some(rule))
    }

    /// Whether it asks Bedrock for an embedding.
    pub fn is_for_titan(&self) -> bool {
        self.path.ends_with("/invoke")
    }

    fn is_for_anthropic(&self) -> bool {
        self.path == "/v1/messages"
    }

    fn has_header(&self, name: &str, value: &str) -> bool {
        self.headers.get(name).is_some_and(|given| given == value)
    }

    fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().map_or(&[], Vec::as_slice)
    }

    fn has_key(&self) -> bool {
        if self.is_for_anthropic() {
            self.has_header("x-api-key", KEY) && self.has_header("anthropic-version", "2023-06-01")
        } else {
            self.has_header("authorization", &format!("Bearer {KEY}"))
        }
    }

    fn lacks_required_field(&self) -> bool {
        let has_both = self.body["max_tokens"].is_u64() && self.body["model"].is_string();
        self.is_for_anthropic() && !has_both
    }

    fn sets_sampling(&self) -> bool {
        let is_set = |name: &&str| !self.body[name].is_null();
        SAMPLING_SETTINGS.iter().any(is_set)
    }

    fn forces_tool_on_sonnet(&self) -> bool {
        // Bedrock has the model in the path, and the others have it in the body.
        let model = format!("{}{}", self.path, self.body["model"]);
        let is_forced = !self.body["tool_choice"].is_null() || !self.body["toolConfig"].is_null();
        model.contains("sonnet-5-") && is_forced
    }

    fn has_prefill(&self) -> bool {
        let last = self.messages().last();
        last.is_some_and(|message| message["role"] != "user")
    }

    fn has_misplaced_system_message(&self) -> bool {
        let takes_it_apart = self.is_for_anthropic() || self.path.ends_with("/converse");
        let is_system = |message: &Value| message["role"] == "system";
        takes_it_apart && self.messages().iter().any(is_system)
    }

    fn has_unsupported_schema(&self) -> bool {
        let Some(schema) = self.schema() else {
            return false;
        };
        let unions = schema.to_string().matches("anyOf").count();
        !is_supported(&schema) || unions > MOST_UNIONS
    }

    fn schema(&self) -> Option<Value> {
        for place in SCHEMA_PLACES {
            if let Some(schema) = self.body.pointer(place) {
                return Some(schema.clone());
            }
        }
        // What is not a string stands as null, which is no supported schema.
        let quoted = self.body.pointer(QUOTED_SCHEMA_PLACE)?;
        Some(serde_json::from_str(quoted.as_str().unwrap_or("null")).unwrap())
    }

    fn has_bad_titan_input(&self) -> bool {
        let text = self.body["inputText"].as_str().unwrap_or_default();
        self.is_for_titan() && (text.is_empty() || self.body["dimensions"] != DIMENSIONS)
    }
}

/// Whether a schema, and each one inside it, keeps to what every vendor takes.
fn is_supported(schema: &Value) -> bool {
    let Some(keywords) = schema.as_object() else {
        return false;
    };
    let is_known = |word: &String| SCHEMA_KEYWORDS.contains(&word.as_str());
    let is_open_object = schema["type"] == "object" && !is_closed(schema);
    let is_union_with_more = !schema["anyOf"].is_null() && keywords.len() > 1;

    keywords.keys().all(is_known)
        && !is_open_object
        && !is_union_with_more
        && inner_schemas(schema).into_iter().all(is_supported)
}

/// Whether an object requires each of its properties, and allows no others.
fn is_closed(object: &Value) -> bool {
    let properties = object["properties"].as_object();
    let names = properties.map(|all| all.keys().collect::<Vec<_>>());
    object["additionalProperties"] == false && object["required"] == json!(names)
}

fn inner_schemas(schema: &Value) -> Vec<&Value> {
    let mut inner = Vec::new();
    if let Some(properties) = schema["properties"].as_object() {
        inner.extend(properties.values());
    }
    if let Some(choices) = schema["anyOf"].as_array() {
        inner.extend(choices);
    }
    inner.extend(schema.get("items"));
    inner
}
