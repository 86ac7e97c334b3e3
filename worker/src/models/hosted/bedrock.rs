//! Amazon Bedrock, with an API key: Converse for Claude, and Titan's embeddings.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    ANSWER, Endpoint, Said, Tokens, Turn, Vendor, count, endpoint::bearer, items, sum,
    unless_finished,
};
use crate::{
    models::ModelSpec,
    platform::{
        Result,
        settings::{Providers, Structure, required},
    },
};

pub struct Bedrock;

pub fn endpoint(providers: &Providers) -> Result<Endpoint> {
    required(
        "providers.bedrock_api_key",
        &providers.bedrock_api_key,
        "a Bedrock API key",
    )?;
    Endpoint::new(
        "bedrock",
        &providers.bedrock_url,
        &providers.bedrock_api_key,
        providers.retries,
        bearer,
    )
}

fn path(model: &str, action: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    format!("/model/{}/{action}", utf8_percent_encode(model, RESERVED))
}

impl Vendor for Bedrock {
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
        let mut body = json!({"system": [{"text": system}], "messages": [{"role": "user", "content": [{"text": user}]}]});
        body["inferenceConfig"]["maxTokens"] = settings.max_tokens.into();
        match settings.output {
            Structure::Schema => {
                let structure =
                    json!({"jsonSchema": {"name": ANSWER, "schema": schema.to_string()}});
                body["outputConfig"]["textFormat"] =
                    json!({"type": "json_schema", "structure": structure});
            }
            Structure::Tool => {
                let tool = json!({"toolSpec": {"name": ANSWER, "inputSchema": {"json": schema}}});
                body["toolConfig"] =
                    json!({"tools": [tool], "toolChoice": {"tool": {"name": ANSWER}}});
            }
            Structure::Prompt => {}
        }
        if let Some(effort) = &settings.effort {
            body["outputConfig"]["effort"] = json!(effort);
        }
        (path(model, "converse"), body)
    }

    fn reply(&self, body: &Value) -> Said {
        let blocks = || items(&body["output"]["message"]["content"]);
        let called = blocks()
            .find_map(|block| block.pointer("/toolUse/input"))
            .map(Value::to_string);
        Said {
            cut_short: unless_finished(&body["stopReason"], &["end_turn", "tool_use"]),
            json: called.unwrap_or_else(|| {
                blocks()
                    .filter_map(|block| block["text"].as_str())
                    .collect()
            }),
            tokens: Tokens {
                input: sum(&body["usage"], &["inputTokens"]),
                output: sum(&body["usage"], &["outputTokens"]),
            },
        }
    }
}

/// Titan takes one text a call.
pub async fn embed(
    endpoint: &Endpoint,
    spec: &ModelSpec,
    text: String,
    deadline: Instant,
) -> Result<Value> {
    let body = json!({"inputText": text, "dimensions": spec.dimensions, "normalize": true});
    let mut reply = endpoint
        .post(&path(&spec.model, "invoke"), &body, deadline)
        .await?;
    count(
        &spec.model,
        Tokens {
            input: sum(&reply, &["inputTextTokenCount"]),
            output: 0,
        },
    );
    Ok(reply["embedding"].take())
}
