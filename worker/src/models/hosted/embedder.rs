//! Gets vectors from a hosted model, and checks them.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::{bedrock, endpoint::Endpoint, openai, vendor::items};
use crate::{
    models::ModelSpec,
    platform::{
        Error, Result,
        settings::{EmbedProvider, Providers},
    },
};

/// Within every vendor's limit on input, and far more than says what a product is.
const LONGEST_TEXT: usize = 3000;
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
        let vectors = if self.spec.provider == EmbedProvider::Bedrock {
            bedrock::embed(&self.endpoint, &self.spec, texts, deadline).await?
        } else {
            openai::embed(&self.endpoint, &self.spec, &texts, deadline).await?
        };
        vectors.iter().map(|json| self.unit_vector(json)).collect()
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
