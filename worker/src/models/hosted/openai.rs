//! Any server that speaks OpenAI's chat and embeddings API.

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    Tokens,
    endpoint::{Auth, Endpoint},
    vendor::{ANSWER, Call, Ending, Said, Turn, Vendor, count, items},
};
use crate::{
    models::ModelSpec,
    platform::{
        Result,
        settings::{Providers, Structure},
    },
};

pub struct OpenAi {
    /// What this server calls the limit on tokens.
    pub limit_field: String,
}

/// The URL must be set. The key need not be, since a server of one's own may ask for none.
pub fn endpoint(providers: &Providers) -> Result<Endpoint> {
    let url = providers.openai_url.as_deref().unwrap_or_default();
    let key = &providers.openai_api_key;
    Endpoint::new("openai", url, key, Auth::Bearer, providers.retries)
}

impl Vendor for OpenAi {
    fn request(&self, turn: &Turn) -> Call {
        let mut body = json!({
            "model": turn.model,
            "messages": [
                { "role": "system", "content": turn.system },
                { "role": "user", "content": turn.user },
            ],
        });
        body[&self.limit_field] = turn.settings.max_tokens.into();
        match turn.output {
            Structure::Schema => {
                body["response_format"] = json!({
                    "type": "json_schema",
                    "json_schema": { "name": ANSWER, "schema": turn.schema, "strict": true },
                });
            }
            Structure::Tool => {
                body["tools"] = json!([{
                    "type": "function",
                    "function": { "name": ANSWER, "parameters": turn.schema },
                }]);
                body["tool_choice"] = json!({ "type": "function", "function": { "name": ANSWER } });
            }
            Structure::Prompt => {}
        }
        if let Some(effort) = &turn.settings.effort {
            body["reasoning_effort"] = json!(effort);
        }
        Call {
            path: "/chat/completions".into(),
            body,
        }
    }

    fn reply(&self, body: &Value) -> Said {
        let choice = &body["choices"][0];
        let message = &choice["message"];
        let ending = if message["refusal"].is_string() {
            Ending::CutShort("refusal".into())
        } else {
            Ending::read(&choice["finish_reason"], &["stop", "tool_calls"])
        };
        let tool_input = message["tool_calls"][0]["function"]["arguments"].as_str();
        let text = message["content"].as_str();
        Said {
            ending,
            json: tool_input.or(text).unwrap_or_default().into(),
            tokens: Tokens {
                input: count(&body["usage"]["prompt_tokens"]),
                output: count(&body["usage"]["completion_tokens"]),
            },
        }
    }
}

/// Each text's vector, in order and unchecked. One that the reply lacks is `null`.
pub async fn embed(
    endpoint: &Endpoint,
    spec: &ModelSpec,
    texts: &[String],
    deadline: Instant,
) -> Result<Vec<Value>> {
    // `dimensions` is not sent, as many servers refuse it. The reply's length is checked instead.
    let body = json!({ "model": spec.model, "input": texts });
    let reply = endpoint.post("/embeddings", &body, deadline).await?;
    Tokens::input_only(count(&reply["usage"]["prompt_tokens"])).record(&spec.model);

    // Each item says which text it is for, and they may come in any order.
    let data = items(&reply["data"]);
    let mut vectors = Vec::with_capacity(texts.len());
    for index in 0..texts.len() {
        let item = data.iter().find(|item| item["index"] == index);
        vectors.push(item.map_or(Value::Null, |item| item["embedding"].clone()));
    }
    Ok(vectors)
}
