//! Gets vectors from a hosted model, and checks them.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use tokio::time::Instant;

use super::{bedrock, endpoint::Endpoint, openai, vendor::items};
use crate::{
    models::ModelSpec,
    platform::{
        Code, Error, Result,
        settings::{EmbedProvider, Providers},
    },
};

/// In characters. Far more than says what a product is.
const LONGEST_TEXT: usize = 3000;
/// A text this short that is refused has something else wrong with it.
const SHORT_ENOUGH: usize = 60;
const AT_ONCE: usize = 4;
const TITAN_DIMENSIONS: [usize; 3] = [256, 512, 1024];

/// Titan on Bedrock, or any model behind OpenAI's API.
pub struct HostedEmbedder {
    spec: ModelSpec,
    endpoint: Endpoint,
}

impl HostedEmbedder {
    /// Checks the settings, and calls nobody.
    pub fn new(providers: &Providers, spec: &ModelSpec) -> Result<Self> {
        let endpoint = if spec.provider == EmbedProvider::Bedrock {
            if !TITAN_DIMENSIONS.contains(&spec.dimensions) {
                let why = "Titan gives 256, 512 or 1024";
                return Err(Error::setting("embedder.dimensions", why));
            }
            bedrock::endpoint(providers)?
        } else {
            if spec.model.is_empty() {
                let why = "this provider has no default";
                return Err(Error::setting("embedder.model", why));
            }
            openai::endpoint(providers)?
        };
        Ok(Self {
            spec: spec.clone(),
            endpoint,
        })
    }

    /// Vectors of length 1, in the order of the texts.
    pub async fn embed(&self, texts: Vec<String>, patience: Duration) -> Result<Vec<Vec<f32>>> {
        let deadline = Instant::now() + patience;
        let texts: Vec<String> = texts
            .iter()
            .map(|text| text.chars().take(LONGEST_TEXT).collect())
            .collect();
        let vectors = match self.ask(&texts, deadline).await {
            Err(error) if error.code() == Code::TextRefused => {
                let singly = stream::iter(texts).map(|text| self.ask_ever_shorter(text, deadline));
                singly.buffered(AT_ONCE).try_collect().await
            }
            answer => answer,
        };
        let vectors = vectors.inspect_err(|_| self.endpoint.count_failure())?;
        vectors.iter().map(|json| self.unit_vector(json)).collect()
    }

    /// Servers such as vLLM and TEI refuse a text that is longer than their model reads, and count
    /// it in tokens that only they know.
    async fn ask_ever_shorter(&self, mut text: String, deadline: Instant) -> Result<Value> {
        loop {
            let length = text.chars().count();
            match self.ask(std::slice::from_ref(&text), deadline).await {
                Err(error) if error.code() == Code::TextRefused && length > SHORT_ENOUGH => {
                    text = text.chars().take(length * 2 / 3).collect();
                }
                answer => return Ok(answer?.swap_remove(0)),
            }
        }
    }

    async fn ask(&self, texts: &[String], deadline: Instant) -> Result<Vec<Value>> {
        if self.spec.provider == EmbedProvider::Bedrock {
            bedrock::embed(&self.endpoint, &self.spec, texts.to_vec(), deadline).await
        } else {
            openai::embed(&self.endpoint, &self.spec, texts, deadline).await
        }
    }

    fn unit_vector(&self, json: &Value) -> Result<Vec<f32>> {
        let numbers = items(json).iter().filter_map(Value::as_f64);
        let vector: Vec<_> = numbers.map(|number| number as f32).collect();
        let squares: f32 = vector.iter().map(|value| value * value).sum();
        let length = squares.sqrt();
        if vector.len() != self.spec.dimensions || !length.is_normal() {
            let model = &self.spec.model;
            let why = format!("{model} gave {} numbers of length {length}", vector.len());
            return Err(Error::setting("embedder.dimensions", why));
        }
        Ok(vector.iter().map(|value| value / length).collect())
    }
}
