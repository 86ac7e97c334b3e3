//! Any server that speaks OpenAI's chat and embeddings API.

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
        settings::{Providers, Structure},
    },
};

/// Holds what this server calls the limit on tokens.
pub struct OpenAi(pub String);

pub fn endpoint(providers: &Providers) -> Result<Endpoint> {
    Endpoint::new(
        "openai",
        providers.openai_url.as_deref().unwrap_or_default(),
        &providers.openai_api_key,
        providers.retries,
        bearer,
    )
}

impl Vendor for OpenAi {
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
        let mut body = json!({"model": model, "messages": [{"role": "system", "content": system}, {"role": "user", "content": user}]});
        body[&self.0] = settings.max_tokens.into();
        match settings.output {
            Structure::Schema => {
                body["response_format"] = json!({"type": "json_schema", "json_schema": {"name": ANSWER, "schema": schema, "strict": true}})
            }
            Structure::Tool => {
                body["tools"] = json!([{"type": "function", "function": {"name": ANSWER, "parameters": schema}}]);
                body["tool_choice"] = json!({"type": "function", "function": {"name": ANSWER}});
            }
            Structure::Prompt => {}
        }
        if let Some(effort) = &settings.effort {
            body["reasoning_effort"] = json!(effort);
        }
        ("/chat/completions".into(), body)
    }

    fn reply(&self, body: &Value) -> Said {
        let (choice, usage) = (&body["choices"][0], &body["usage"]);
        let json = [
            "/message/tool_calls/0/function/arguments",
            "/message/content",
        ]
        .iter()
        .find_map(|at| choice.pointer(at)?.as_str());
        let refused = choice["message"]["refusal"]
            .is_string()
            .then(|| "refusal".into());
        Said {
            cut_short: refused
                .or_else(|| unless_finished(&choice["finish_reason"], &["stop", "tool_calls"])),
            json: json.unwrap_or_default().into(),
            tokens: Tokens {
                input: sum(usage, &["prompt_tokens"]),
                output: sum(usage, &["completion_tokens"]),
            },
        }
    }
}

/// `dimensions` is not sent, as many servers refuse it. The reply's length is checked instead.
pub async fn embed(
    endpoint: &Endpoint,
    spec: &ModelSpec,
    texts: &[String],
    deadline: Instant,
) -> Result<Vec<Value>> {
    let reply = endpoint
        .post(
            "/embeddings",
            &json!({"model": spec.model, "input": texts}),
            deadline,
        )
        .await?;
    count(
        &spec.model,
        Tokens {
            input: sum(&reply["usage"], &["prompt_tokens"]),
            output: 0,
        },
    );
    let vector = |index| {
        items(&reply["data"])
            .find(|item| item["index"] == index)
            .map(|item| item["embedding"].clone())
    };
    Ok((0..texts.len())
        .map(|index| vector(index).unwrap_or_default())
        .collect())
}
