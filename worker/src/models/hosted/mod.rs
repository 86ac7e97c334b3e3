//! Models behind an HTTP API. A vendor only shapes requests and reads replies; deadlines and retries are shared.

mod anthropic;
mod bedrock;
mod endpoint;
mod openai;

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::Instant;

use self::endpoint::Endpoint;
use super::ModelSpec;
use crate::platform::{
    Error, Result,
    settings::{ChatProvider, EmbedProvider, Providers, Structure, Writer},
};

/// Within every vendor's limit on input, and far more than says what a product is.
const LONGEST_TEXT: usize = 3000;
/// The name of the schema, or of the forced tool.
const ANSWER: &str = "answer";

/// One turn that must be answered in JSON.
pub struct Prompt<'a> {
    pub instructions: &'a str,
    /// Everything that came from users or the catalog. It is sent as JSON, apart from the instructions.
    pub data: &'a Value,
    pub schema: &'a Value,
}

struct Turn<'a> {
    settings: &'a Writer,
    model: &'a str,
    system: String,
    user: String,
    schema: &'a Value,
}

struct Said {
    /// The vendor's word for why it stopped, unless it finished its answer.
    cut_short: Option<String>,
    json: String,
    tokens: Tokens,
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

trait Vendor: Send + Sync {
    /// The path and the body.
    fn request(&self, turn: &Turn) -> (String, Value);
    fn reply(&self, body: &Value) -> Said;
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn sum(usage: &Value, names: &[&str]) -> u64 {
    names
        .iter()
        .filter_map(|name| usage[*name].as_u64())
        .fold(0, u64::saturating_add)
}

fn unless_finished(reason: &Value, finished: &[&str]) -> Option<String> {
    reason
        .as_str()
        .filter(|reason| !finished.contains(reason))
        .map(String::from)
}

pub struct Chat {
    pub model: String,
    settings: Writer,
    vendor: Box<dyn Vendor>,
    endpoint: Endpoint,
}

impl Chat {
    /// `None` for the built-in step. `step` is its name in the settings, and `claude` its default model.
    pub fn new(
        providers: &Providers,
        step: &str,
        settings: &Writer,
        claude: &str,
    ) -> Result<Option<Self>> {
        let (vendor, endpoint, default): (Box<dyn Vendor>, _, _) = match settings.provider {
            ChatProvider::Builtin => return Ok(None),
            ChatProvider::Anthropic => (
                Box::new(anthropic::Anthropic),
                anthropic::endpoint(providers)?,
                Some(claude.into()),
            ),
            ChatProvider::Bedrock => (
                Box::new(bedrock::Bedrock),
                bedrock::endpoint(providers)?,
                Some(format!("global.anthropic.{claude}")),
            ),
            ChatProvider::OpenAi => (
                Box::new(openai::OpenAi(providers.openai_limit_field.clone())),
                openai::endpoint(providers)?,
                None,
            ),
        };
        let model = settings.model.clone().or(default).ok_or_else(|| {
            Error::setting(&format!("{step}.model"), "this provider has no default")
        })?;
        Ok(Some(Self {
            model,
            settings: settings.clone(),
            vendor,
            endpoint,
        }))
    }

    /// The inner error is an answer that cannot be used, which is worth asking for again. Tokens count either way.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        prompt: &Prompt<'_>,
        deadline: Instant,
    ) -> Result<(Result<T, String>, Tokens)> {
        let system = match self.settings.output {
            Structure::Prompt => format!(
                "{}\nAnswer with one JSON object of this schema, and nothing else:\n{}",
                prompt.instructions, prompt.schema
            ),
            _ => prompt.instructions.into(),
        };
        let (path, body) = self.vendor.request(&Turn {
            settings: &self.settings,
            model: &self.model,
            system,
            user: prompt.data.to_string(),
            schema: prompt.schema,
        });
        let Said {
            cut_short,
            json,
            tokens,
        } = self
            .vendor
            .reply(&self.endpoint.post(&path, &body, deadline).await?);
        count(&self.model, tokens);
        // A server that ignores the schema may wrap its answer in a code fence.
        let object = json
            .find('{')
            .zip(json.rfind('}'))
            .and_then(|(first, last)| json.get(first..=last))
            .unwrap_or(&json);
        let answer = match cut_short {
            Some(reason) => Err(format!("the model stopped with {reason:.40}")),
            None => serde_json::from_str(object).map_err(|error| {
                format!(
                    "the answer does not follow the schema: {:.200}",
                    error.to_string()
                )
            }),
        };
        Ok((answer, tokens))
    }
}

fn count(model: &str, tokens: Tokens) {
    for (direction, count) in [("input", tokens.input), ("output", tokens.output)] {
        metrics::counter!("waypost_model_tokens_total", "model" => model.to_owned(), "direction" => direction)
            .increment(count);
    }
}

pub struct HostedEmbedder {
    spec: ModelSpec,
    endpoint: Endpoint,
}

impl HostedEmbedder {
    pub fn new(providers: &Providers, spec: &ModelSpec) -> Result<Self> {
        let endpoint = match spec.provider {
            EmbedProvider::Bedrock if ![256, 512, 1024].contains(&spec.dimensions) => Err(
                Error::setting("embedder.dimensions", "Titan gives 256, 512 or 1024"),
            ),
            EmbedProvider::Bedrock => bedrock::endpoint(providers),
            _ if spec.model.is_empty() => Err(Error::setting(
                "embedder.model",
                "this provider has no default",
            )),
            _ => openai::endpoint(providers),
        };
        Ok(Self {
            spec: spec.clone(),
            endpoint: endpoint?,
        })
    }

    /// Vectors of length 1.
    pub async fn embed(&self, texts: Vec<String>, patience: Duration) -> Result<Vec<Vec<f32>>> {
        let (Self { spec, endpoint }, deadline) = (self, Instant::now() + patience);
        let texts: Vec<String> = texts
            .iter()
            .map(|text| text.chars().take(LONGEST_TEXT).collect())
            .collect();
        let vectors = match spec.provider {
            EmbedProvider::Bedrock => {
                stream::iter(texts)
                    .map(|text| bedrock::embed(endpoint, spec, text, deadline))
                    .buffered(4)
                    .try_collect()
                    .await?
            }
            _ => openai::embed(endpoint, spec, &texts, deadline).await?,
        };
        let checked = |vector: &Value| {
            let vector: Vec<_> = items(vector)
                .filter_map(|value| Some(value.as_f64()? as f32))
                .collect();
            let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
            if vector.len() != spec.dimensions || !length.is_normal() {
                return Err(Error::setting(
                    "embedder.dimensions",
                    format!(
                        "{} gave {} numbers of length {length}",
                        spec.model,
                        vector.len()
                    ),
                ));
            }
            Ok(vector.iter().map(|value| value / length).collect())
        };
        vectors.iter().map(checked).collect()
    }
}
