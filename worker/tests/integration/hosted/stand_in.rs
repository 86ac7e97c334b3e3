//! A local server in place of the paid model APIs. It refuses what their documentation says they refuse.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

pub const KEY: &str = "stand-in-key";

#[derive(Clone)]
pub enum Move {
    Say(Value),
    CutOff,
    Refuse,
    /// A status, with a wait asked for.
    Fail(u16),
    Silence,
}

#[derive(Default)]
pub struct Script {
    pub moves: VecDeque<Move>,
    /// The user message of each chat request that kept to the rules.
    pub asked: Vec<Value>,
    pub embedded: usize,
    pub broken_rules: Vec<String>,
}

#[derive(Clone)]
pub struct StandIn {
    pub url: String,
    pub script: Arc<Mutex<Script>>,
}

impl StandIn {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let own = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            script: Arc::default(),
        };
        tokio::spawn(
            axum::serve(
                listener,
                Router::new().fallback(answer).with_state(own.clone()),
            )
            .into_future(),
        );
        own
    }

    pub fn will(&self, moves: impl IntoIterator<Item = Move>) {
        let mut script = self.script.lock().unwrap();
        (script.moves, script.asked) = (moves.into_iter().collect(), Vec::new());
    }

    pub fn asked(&self) -> Vec<Value> {
        let script = self.script.lock().unwrap();
        assert_eq!(script.broken_rules, [""; 0]);
        script.asked.clone()
    }
}

fn is_allowed(schema: &Value) -> bool {
    let Some(keywords) = schema.as_object() else {
        return false;
    };
    let names = schema["properties"]
        .as_object()
        .map(|all| all.keys().collect::<Vec<_>>());
    let inner = schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(|all| all.values())
        .chain(schema["anyOf"].as_array().into_iter().flatten());
    keywords.keys().all(|word| {
        [
            "type",
            "properties",
            "required",
            "additionalProperties",
            "items",
            "anyOf",
            "enum",
        ]
        .contains(&word.as_str())
    }) && (schema["type"] != "object"
        || schema["additionalProperties"] == false && schema["required"] == json!(names))
        && (schema["anyOf"].is_null() || keywords.len() == 1)
        && inner.chain(schema.get("items")).all(is_allowed)
}

fn broken_rule(path: &str, headers: &HeaderMap, body: &Value) -> Option<&'static str> {
    let has = |name: &str, value: &str| headers.get(name).is_some_and(|given| given == value);
    let (is_anthropic, is_converse) = (path == "/v1/messages", path.ends_with("/converse"));
    let in_string = body
        .pointer("/outputConfig/textFormat/structure/jsonSchema/schema")
        .map(|text| serde_json::from_str(text.as_str().unwrap_or("0")).unwrap());
    let places = [
        "/output_config/format/schema",
        "/tools/0/input_schema",
        "/toolConfig/tools/0/toolSpec/inputSchema/json",
        "/response_format/json_schema/schema",
    ];
    let schema = places
        .iter()
        .find_map(|at| body.pointer(at).cloned())
        .or(in_string);
    let (messages, model) = (
        body["messages"].as_array().cloned().unwrap_or_default(),
        format!("{path}{}", body["model"]),
    );
    let rules = [
        (
            if is_anthropic {
                has("x-api-key", KEY) && has("anthropic-version", "2023-06-01")
            } else {
                has("authorization", &format!("Bearer {KEY}"))
            },
            "no key",
        ),
        (
            has("content-type", "application/json") && !path.contains(':'),
            "content type, or an unencoded model id",
        ),
        (
            !is_anthropic || body["max_tokens"].is_u64() && body["model"].is_string(),
            "model and max_tokens are required",
        ),
        (
            ["temperature", "top_p", "top_k", "thinking"]
                .iter()
                .all(|name| body[name].is_null()),
            "a sampling setting",
        ),
        (
            !model.contains("sonnet-5-")
                || body["tool_choice"].is_null() && body["toolConfig"].is_null(),
            "a forced tool",
        ),
        (
            messages.last().is_none_or(|last| last["role"] == "user"),
            "a prefill",
        ),
        (
            !(is_anthropic || is_converse)
                || messages.iter().all(|message| message["role"] != "system"),
            "a system message",
        ),
        (
            schema.is_none_or(|schema| {
                is_allowed(&schema) && schema.to_string().matches("anyOf").count() <= 16
            }),
            "an unsupported schema",
        ),
        (
            !path.ends_with("/invoke")
                || body["inputText"]
                    .as_str()
                    .is_some_and(|text| !text.is_empty())
                    && body["dimensions"] == 256,
            "Titan's input",
        ),
    ];
    rules.iter().find(|(kept, _)| !kept).map(|(_, rule)| *rule)
}

/// Texts that share letters get near vectors.
fn vector(text: &Value) -> Vec<u32> {
    (0..256)
        .map(|index| {
            text.as_str()
                .unwrap()
                .chars()
                .filter(|c| *c as u32 % 256 == index)
                .count() as u32
        })
        .collect()
}

async fn answer(
    State(own): State<StandIn>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let path = uri.path();
    let next = {
        let mut script = own.script.lock().unwrap();
        if let Some(rule) = broken_rule(path, &headers, &body) {
            script.broken_rules.push(format!("{path}: {rule}"));
            return StatusCode::BAD_REQUEST.into_response();
        } else if path.ends_with("/invoke") {
            script.embedded += 1;
            return Json(
                json!({"embedding": vector(&body["inputText"]), "inputTextTokenCount": 5}),
            )
            .into_response();
        } else if let Some(texts) = body["input"].as_array() {
            script.embedded += texts.len();
            let data: Vec<_> = texts
                .iter()
                .enumerate()
                .rev()
                .map(|(index, text)| json!({"index": index, "embedding": vector(text)}))
                .collect();
            return Json(json!({ "data": data })).into_response();
        }
        let content = &body["messages"].as_array().unwrap().last().unwrap()["content"];
        script.asked.push(
            serde_json::from_str(content.as_str().or(content[0]["text"].as_str()).unwrap())
                .unwrap(),
        );
        script.moves.pop_front().unwrap_or(Move::Fail(400))
    };
    // Why it stopped, in Anthropic's, Bedrock's and OpenAI's words.
    let (text, stops) = match next {
        Move::Say(value) => (value.to_string(), ["end_turn", "end_turn", "stop"]),
        Move::CutOff => (
            r#"{"plans": [{"stops": [{"sku"#.into(),
            ["max_tokens", "max_tokens", "length"],
        ),
        Move::Refuse => (
            "I cannot help with that.".into(),
            ["refusal", "content_filtered", "content_filter"],
        ),
        Move::Fail(status) => {
            let error = json!({"type": "error", "error": {"message": format!("not now, {KEY}")}});
            return (
                StatusCode::from_u16(status).unwrap(),
                [("retry-after-ms", "10")],
                Json(error),
            )
                .into_response();
        }
        Move::Silence => std::future::pending().await,
    };
    let input = serde_json::from_str::<Value>(&text)
        .ok()
        .filter(|_| body["tools"].is_array() || body["toolConfig"].is_object());
    Json(match path {
        "/v1/messages" => {
            let block = input.map_or(json!({"type": "text", "text": text}), |input| json!({"type": "tool_use", "id": "1", "name": "answer", "input": input}));
            json!({"content": [{"type": "thinking", "thinking": ""}, block], "stop_reason": stops[0], "usage": {"input_tokens": 60, "cache_read_input_tokens": 40, "cache_creation_input_tokens": null, "output_tokens": 7}})
        }
        "/v1/chat/completions" => json!({"choices": [{"message": {"content": format!("```json\n{text}\n```")}, "finish_reason": stops[2]}], "usage": {"prompt_tokens": 100, "completion_tokens": 7}}),
        _ => {
            let block = input.map_or(json!({ "text": text }), |input| json!({"toolUse": {"toolUseId": "1", "name": "answer", "input": input}}));
            json!({"output": {"message": {"content": [{"reasoningContent": {}}, block]}}, "stopReason": stops[1], "usage": {"inputTokens": 100, "outputTokens": 7}})
        }
    })
    .into_response()
}
