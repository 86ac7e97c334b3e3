//! Anthropic's Messages API.
//!
//! Newer models refuse a temperature, a prefill and a thinking switch, so none is sent.

use serde_json::{Value, json};

use super::{
    Tokens,
    endpoint::{Auth, Endpoint},
    vendor::{ANSWER, Call, Ending, Said, Turn, Vendor, count, items},
};
use crate::platform::{
    Result,
    settings::{Providers, Structure, required},
};

pub struct Anthropic;

pub fn endpoint(providers: &Providers) -> Result<Endpoint> {
    let url = &providers.anthropic_url;
    let key = &providers.anthropic_api_key;
    required("providers.anthropic_api_key", key, "sk-ant-…")?;
    Endpoint::new("anthropic", url, key, Auth::Anthropic, providers.retries)
}

impl Vendor for Anthropic {
    fn request(&self, turn: &Turn) -> Call {
        let mut body = json!({
            "model": turn.model,
            "max_tokens": turn.settings.max_tokens,
            "system": turn.system,
            "messages": [{ "role": "user", "content": turn.user }],
        });
        match turn.output {
            Structure::Schema => {
                let format = json!({ "type": "json_schema", "schema": turn.schema });
                body["output_config"]["format"] = format;
            }
            Structure::Tool => {
                body["tools"] = json!([{
                    "name": ANSWER,
                    "description": "Gives the answer.",
                    "input_schema": turn.schema,
                }]);
                body["tool_choice"] = json!({ "type": "tool", "name": ANSWER });
            }
            Structure::Prompt => {}
        }
        if let Some(effort) = &turn.settings.effort {
            body["output_config"]["effort"] = json!(effort);
        }
        Call {
            path: "/v1/messages".into(),
            body,
        }
    }

    fn reply(&self, body: &Value) -> Said {
        Said {
            ending: Ending::read(&body["stop_reason"], &["end_turn", "tool_use"]),
            json: answer(items(&body["content"])),
            tokens: tokens(&body["usage"]),
        }
    }
}

/// The input of the tool that was called, or else all the text.
fn answer(blocks: &[Value]) -> String {
    if let Some(call) = blocks.iter().find(|block| block["type"] == "tool_use") {
        return call["input"].to_string();
    }
    blocks
        .iter()
        .filter(|block| block["type"] == "text")
        .filter_map(|block| block["text"].as_str())
        .collect()
}

fn tokens(usage: &Value) -> Tokens {
    // `input_tokens` leaves out what went into the cache or came from it.
    let input = count(&usage["input_tokens"])
        .saturating_add(count(&usage["cache_creation_input_tokens"]))
        .saturating_add(count(&usage["cache_read_input_tokens"]));
    Tokens {
        input,
        output: count(&usage["output_tokens"]),
    }
}
