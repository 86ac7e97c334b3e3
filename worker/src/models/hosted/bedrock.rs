//! Amazon Bedrock, with an API key: Converse for Claude, and Titan's embeddings.

use futures_util::{StreamExt, TryStreamExt, stream};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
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
        settings::{Providers, Structure, required},
    },
};

const EMBEDDINGS_AT_ONCE: usize = 4;

pub struct Bedrock;

pub fn endpoint(providers: &Providers) -> Result<Endpoint> {
    let url = &providers.bedrock_url;
    let key = &providers.bedrock_api_key;
    required("providers.bedrock_api_key", key, "a Bedrock API key")?;
    Endpoint::new("bedrock", url, key, Auth::Bearer, providers.retries)
}

/// A model's id may hold `:` and `/`, and must stay one segment of the path.
fn path(model: &str, action: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    format!("/model/{}/{action}", utf8_percent_encode(model, RESERVED))
}

impl Vendor for Bedrock {
    fn request(&self, turn: &Turn) -> Call {
        let mut body = json!({
            "system": [{ "text": turn.system }],
            "messages": [{ "role": "user", "content": [{ "text": turn.user }] }],
            "inferenceConfig": { "maxTokens": turn.settings.max_tokens },
        });
        match turn.output {
            Structure::Schema => {
                // Here the schema is a string of JSON. A tool's is an object.
                let schema = turn.schema.to_string();
                body["outputConfig"]["textFormat"] = json!({
                    "type": "json_schema",
                    "structure": { "jsonSchema": { "name": ANSWER, "schema": schema } },
                });
            }
            Structure::Tool => {
                let tool = json!({ "name": ANSWER, "inputSchema": { "json": turn.schema } });
                body["toolConfig"] = json!({
                    "tools": [{ "toolSpec": tool }],
                    "toolChoice": { "tool": { "name": ANSWER } },
                });
            }
            Structure::Prompt => {}
        }
        if let Some(effort) = &turn.settings.effort {
            body["outputConfig"]["effort"] = json!(effort);
        }
        Call {
            path: path(turn.model, "converse"),
            body,
        }
    }

    fn reply(&self, body: &Value) -> Said {
        Said {
            ending: Ending::read(&body["stopReason"], &["end_turn", "tool_use"]),
            json: answer(items(&body["output"]["message"]["content"])),
            tokens: Tokens {
                input: count(&body["usage"]["inputTokens"]),
                output: count(&body["usage"]["outputTokens"]),
            },
        }
    }
}

/// The input of the tool that was called, or else all the text.
fn answer(blocks: &[Value]) -> String {
    for block in blocks {
        if let Some(input) = block.pointer("/toolUse/input") {
            return input.to_string();
        }
    }
    let texts = blocks.iter().filter_map(|block| block["text"].as_str());
    texts.collect()
}

/// Each text's vector, in order and unchecked. Titan takes one text a call.
pub async fn embed(
    endpoint: &Endpoint,
    spec: &ModelSpec,
    texts: Vec<String>,
    deadline: Instant,
) -> Result<Vec<Value>> {
    stream::iter(texts)
        .map(|text| embed_one(endpoint, spec, text, deadline))
        .buffered(EMBEDDINGS_AT_ONCE)
        .try_collect()
        .await
}

async fn embed_one(
    endpoint: &Endpoint,
    spec: &ModelSpec,
    text: String,
    deadline: Instant,
) -> Result<Value> {
    let path = path(&spec.model, "invoke");
    let body = json!({ "inputText": text, "dimensions": spec.dimensions, "normalize": true });
    let mut reply = endpoint.post(&path, &body, deadline).await?;
    Tokens::input_only(count(&reply["inputTextTokenCount"])).record(&spec.model);
    Ok(reply["embedding"].take())
}
