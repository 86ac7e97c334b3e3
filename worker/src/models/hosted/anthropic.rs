//! Anthropic's Messages API. Newer models refuse a temperature, a prefill and a thinking switch, so none is sent.

use serde_json::{Value, json};

use super::{ANSWER, Endpoint, Said, Tokens, Turn, Vendor, items, sum, unless_finished};
use crate::platform::{
    Result,
    settings::{Providers, Structure, required},
};

pub struct Anthropic;

pub fn endpoint(providers: &Providers) -> Result<Endpoint> {
    required(
        "providers.anthropic_api_key",
        &providers.anthropic_api_key,
        "sk-ant-…",
    )?;
    let headers = |key: &str| {
        vec![
            ("x-api-key", key.into()),
            ("anthropic-version", "2023-06-01".into()),
        ]
    };
    Endpoint::new(
        "anthropic",
        &providers.anthropic_url,
        &providers.anthropic_api_key,
        providers.retries,
        headers,
    )
}

impl Vendor for Anthropic {
    fn request(
        &self,
        Turn {
            settings,
            model,
            system,
            user,
            schema,
        }: &Turn,
    ) -> (String, Value) {
        let mut body = json!({"model": model, "max_tokens": settings.max_tokens, "system": system, "messages": [{"role": "user", "content": user}]});
        match settings.output {
            Structure::Schema => {
                body["output_config"]["format"] = json!({"type": "json_schema", "schema": schema})
            }
            Structure::Tool => {
                body["tools"] = json!([{"name": ANSWER, "description": "Gives the answer.", "input_schema": schema}]);
                body["tool_choice"] = json!({"type": "tool", "name": ANSWER});
            }
            Structure::Prompt => {}
        }
        if let Some(effort) = &settings.effort {
            body["output_config"]["effort"] = json!(effort);
        }
        ("/v1/messages".into(), body)
    }

    fn reply(&self, body: &Value) -> Said {
        let blocks =
            |kind: &'static str| items(&body["content"]).filter(move |block| block["type"] == kind);
        let called = blocks("tool_use")
            .next()
            .map(|block| block["input"].to_string());
        let input = sum(
            &body["usage"],
            &[
                "input_tokens",
                "cache_creation_input_tokens",
                "cache_read_input_tokens",
            ],
        );
        Said {
            cut_short: unless_finished(&body["stop_reason"], &["end_turn", "tool_use"]),
            json: called.unwrap_or_else(|| {
                blocks("text")
                    .filter_map(|block| block["text"].as_str())
                    .collect()
            }),
            tokens: Tokens {
                input,
                output: sum(&body["usage"], &["output_tokens"]),
            },
        }
    }
}
