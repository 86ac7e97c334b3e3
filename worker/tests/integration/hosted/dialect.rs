//! A chat answer in each vendor's words. Each reports 100 tokens in and 7 out.

use serde_json::{Value, json};

/// Whose chat API a request is for.
#[derive(Clone, Copy)]
pub enum Dialect {
    Anthropic,
    Bedrock,
    OpenAi,
}

/// Why a model stopped writing.
#[derive(Clone, Copy)]
pub enum Stop {
    Finished,
    OutOfTokens,
    Refused,
}

impl Dialect {
    /// The dialect of a chat request to this path.
    pub fn of(path: &str) -> Self {
        match path {
            "/v1/messages" => Self::Anthropic,
            "/v1/chat/completions" => Self::OpenAi,
            _ => Self::Bedrock,
        }
    }

    /// Answers with `text`. It comes as a tool's input if it is JSON and the request has a tool.
    pub fn reply(self, request: &Value, text: &str, stop: Stop) -> Value {
        let has_tool = request["tools"].is_array() || request["toolConfig"].is_object();
        let tool_input = serde_json::from_str(text).ok().filter(|_| has_tool);
        match self {
            Self::Anthropic => anthropic(text, tool_input, stop),
            Self::Bedrock => bedrock(text, tool_input, stop),
            Self::OpenAi => openai(text, stop),
        }
    }
}

fn anthropic(text: &str, tool_input: Option<Value>, stop: Stop) -> Value {
    let block = match tool_input {
        Some(input) => json!({"type": "tool_use", "id": "1", "name": "answer", "input": input}),
        None => json!({"type": "text", "text": text}),
    };
    let reason = match stop {
        Stop::Finished => "end_turn",
        Stop::OutOfTokens => "max_tokens",
        Stop::Refused => "refusal",
    };
    json!({
        "content": [{"type": "thinking", "thinking": ""}, block],
        "stop_reason": reason,
        "usage": {
            "input_tokens": 60,
            "cache_read_input_tokens": 40,
            "cache_creation_input_tokens": null,
            "output_tokens": 7,
        },
    })
}

fn bedrock(text: &str, tool_input: Option<Value>, stop: Stop) -> Value {
    let block = match tool_input {
        Some(input) => json!({"toolUse": {"toolUseId": "1", "name": "answer", "input": input}}),
        None => json!({"text": text}),
    };
    let reason = match stop {
        Stop::Finished => "end_turn",
        Stop::OutOfTokens => "max_tokens",
        Stop::Refused => "content_filtered",
    };
    json!({
        "output": {"message": {"content": [{"reasoningContent": {}}, block]}},
        "stopReason": reason,
        "usage": {"inputTokens": 100, "outputTokens": 7},
    })
}

/// It puts a Markdown fence around the text, as a small model does.
fn openai(text: &str, stop: Stop) -> Value {
    let reason = match stop {
        Stop::Finished => "stop",
        Stop::OutOfTokens => "length",
        Stop::Refused => "content_filter",
    };
    json!({
        "choices": [{
            "message": {"content": format!("```json\n{text}\n```")},
            "finish_reason": reason,
        }],
        "usage": {"prompt_tokens": 100, "completion_tokens": 7},
    })
}
