//! Models: the embedder inside the worker, and hosted ones that embed, extract or compose.
//!
//! Promise: nobody waits for a model. One that is not loaded yet answers with an outage, and its
//! users go on without vectors. It uses only the platform.

mod bert;
mod download;
mod hosted;
mod loader;
mod local;
mod pooling;
mod shelf;
mod spec;
mod tensor;

use std::{sync::Arc, time::Duration};

use self::{hosted::HostedEmbedder, loader::Loader, shelf::Shelf};
pub use self::{
    hosted::{Chat, Prompt, Tokens},
    local::LocalModel,
    spec::ModelSpec,
};
use crate::platform::{
    Result,
    checkup::Check,
    settings::{EmbedProvider, Settings},
    task::Task,
};

/// The name of the task that [`Models::loader_task`] gives.
pub const LOADER_TASK: &str = "model";

/// How long a hosted model may take over a shopper's query, and over a batch of products.
const QUERY_PATIENCE: Duration = Duration::from_secs(2);
const BATCH_PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub enum Embedder {
    Local(Arc<LocalModel>),
    Hosted(Arc<HostedEmbedder>),
}

/// The embedding models of this worker.
#[derive(Clone)]
pub struct Models {
    settings: Arc<Settings>,
    shelf: Shelf,
}

impl Models {
    /// Checks a hosted embedder's settings. Nothing is loaded yet.
    pub fn new(settings: &Arc<Settings>) -> Result<Self> {
        if let Some(spec) = ModelSpec::configured(settings)
            && spec.provider != EmbedProvider::Local
        {
            HostedEmbedder::new(&settings.providers, &spec)?;
        }
        Ok(Self {
            settings: settings.clone(),
            shelf: Shelf::default(),
        })
    }

    /// The model if it is loaded. Asking is what makes the loader's task load it.
    pub fn get(&self, spec: &ModelSpec) -> Result<Embedder> {
        self.shelf.get(spec)
    }

    pub async fn embed_query(&self, spec: &ModelSpec, text: &str) -> Result<Vec<f32>> {
        let texts = vec![format!("{}{text}", spec.query_prefix)];
        let mut vectors = self.embed_within(spec, texts, QUERY_PATIENCE).await?;
        Ok(vectors.swap_remove(0))
    }

    /// The texts already carry their prefix.
    pub async fn embed(&self, spec: &ModelSpec, texts: Vec<String>) -> Result<Vec<Vec<f32>>> {
        self.embed_within(spec, texts, BATCH_PATIENCE).await
    }

    /// Has the configured model make one vector. A local one that is not downloaded yet is left out.
    pub async fn check(&self) -> Option<Check> {
        let spec = ModelSpec::configured(&self.settings)?;
        if spec.provider == EmbedProvider::Local && !download::is_at_hand(&self.settings, &spec) {
            return None;
        }
        let embedding = async {
            let embedder = loader::load(&self.settings, &spec, |_| {}).await?;
            embedder.embed(vec!["부산".into()], BATCH_PATIENCE).await
        };
        Some(Check::new(
            format!("model {} for embedder", spec.model),
            embedding.await.map(|_| None),
            "Check embedder.model and embedder.dimensions, and any provider's URL and key.",
        ))
    }

    pub fn loader_task(&self) -> impl Task + use<> {
        Loader::new(&self.settings, &self.shelf)
    }

    async fn embed_within(
        &self,
        spec: &ModelSpec,
        texts: Vec<String>,
        patience: Duration,
    ) -> Result<Vec<Vec<f32>>> {
        self.get(spec)?.embed(texts, patience).await
    }
}

impl Embedder {
    async fn embed(self, texts: Vec<String>, patience: Duration) -> Result<Vec<Vec<f32>>> {
        match self {
            Self::Local(model) => tokio::task::spawn_blocking(move || model.embed(&texts)).await?,
            Self::Hosted(model) => model.embed(texts, patience).await,
        }
    }
}
