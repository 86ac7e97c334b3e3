//! Models: the embedder inside the worker, and hosted ones that embed, extract or compose.
//!
//! Promise: nobody waits for a model. One that is not loaded yet answers with an outage, and its users go on without
//! vectors. It uses only the platform.

mod bert;
mod download;
mod hosted;
mod local;
mod tensor;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use self::hosted::HostedEmbedder;
pub use self::{
    hosted::{Chat, Prompt, Tokens},
    local::LocalModel,
};
use crate::platform::{
    Code, Error, Result,
    settings::{EmbedProvider, Settings},
    task::{Pulse, Step},
};

const DEFAULT_MODEL: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";
const DEFAULT_REVISION: &str = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42";
const RETRY_AFTER: Duration = Duration::from_secs(15);
/// For the unused model of an older index. The configured one stays.
const UNLOAD_AFTER: Duration = Duration::from_secs(3600);

/// All that decides a text's vector. Each index records the one it was built with.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModelSpec {
    pub provider: EmbedProvider,
    /// A name on the hub, or a folder.
    pub model: String,
    pub revision: String,
    pub dimensions: usize,
    pub query_prefix: String,
    pub document_prefix: String,
}

impl ModelSpec {
    /// `None` if vectors are switched off.
    pub fn configured(settings: &Settings) -> Option<Self> {
        let embedder = settings.embedder.clone();
        let (model, revision) = match embedder.provider {
            EmbedProvider::Local if embedder.model.is_none() => (DEFAULT_MODEL, DEFAULT_REVISION),
            EmbedProvider::Bedrock => ("amazon.titan-embed-text-v2:0", "main"),
            _ => ("", "main"),
        };
        (embedder.provider != EmbedProvider::Off).then(|| Self {
            provider: embedder.provider,
            model: embedder.model.unwrap_or_else(|| model.into()),
            revision: embedder.revision.unwrap_or_else(|| revision.into()),
            dimensions: embedder.dimensions,
            query_prefix: embedder.query_prefix,
            document_prefix: embedder.document_prefix,
        })
    }

    /// Its name in the vector cache.
    pub fn key(&self) -> String {
        format!("{}@{:.12}/{}", self.model, self.revision, self.dimensions)
    }
}

enum Slot {
    Wanted,
    Failed(Error, Instant),
    Ready(Embedder),
}

#[derive(Clone)]
pub enum Embedder {
    Local(Arc<LocalModel>),
    Hosted(Arc<HostedEmbedder>),
}

#[derive(Clone)]
pub struct Models {
    settings: Arc<Settings>,
    /// With when each was last asked for.
    slots: Arc<Mutex<HashMap<ModelSpec, (Slot, Instant)>>>,
}

impl Models {
    pub fn new(settings: &Arc<Settings>) -> Result<Self> {
        if let Some(spec) =
            ModelSpec::configured(settings).filter(|spec| spec.provider != EmbedProvider::Local)
        {
            HostedEmbedder::new(&settings.providers, &spec)?;
        }
        Ok(Self {
            settings: settings.clone(),
            slots: Arc::default(),
        })
    }

    fn slots(&self) -> MutexGuard<'_, HashMap<ModelSpec, (Slot, Instant)>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The model if it is loaded. Asking is what makes [`Self::load_wanted`] load it.
    pub fn get(&self, spec: &ModelSpec) -> Result<Embedder> {
        let mut slots = self.slots();
        let (slot, asked_at) = slots
            .entry(spec.clone())
            .or_insert((Slot::Wanted, Instant::now()));
        *asked_at = Instant::now();
        match slot {
            Slot::Ready(model) => Ok(model.clone()),
            Slot::Failed(error, _) => Err(error.clone()),
            Slot::Wanted => Err(Error::new(
                Code::ModelLoading,
                "the embedding model is still loading",
            )),
        }
    }

    pub async fn embed_query(&self, spec: &ModelSpec, text: &str) -> Result<Vec<f32>> {
        let mut vectors = self
            .embed_within(
                spec,
                vec![format!("{}{text}", spec.query_prefix)],
                Duration::from_secs(2),
            )
            .await?;
        Ok(vectors.swap_remove(0))
    }

    /// The texts already carry their prefix.
    pub async fn embed(&self, spec: &ModelSpec, texts: Vec<String>) -> Result<Vec<Vec<f32>>> {
        self.embed_within(spec, texts, Duration::from_secs(15))
            .await
    }

    async fn embed_within(
        &self,
        spec: &ModelSpec,
        texts: Vec<String>,
        patience: Duration,
    ) -> Result<Vec<Vec<f32>>> {
        match self.get(spec)? {
            Embedder::Local(model) => {
                tokio::task::spawn_blocking(move || model.embed(&texts)).await?
            }
            Embedder::Hosted(model) => model.embed(texts, patience).await,
        }
    }

    /// One step of the task that downloads and loads models.
    pub async fn load_wanted(&self, pulse: &Pulse) -> Result<Step> {
        let due = |slot: &Slot| {
            matches!(slot, Slot::Wanted)
                || matches!(slot, Slot::Failed(_, at) if at.elapsed() > RETRY_AFTER)
        };
        let configured = ModelSpec::configured(&self.settings);
        self.slots().retain(|spec, (_, asked_at)| {
            asked_at.elapsed() < UNLOAD_AFTER || configured.as_ref() == Some(spec)
        });
        let wanted = self
            .slots()
            .iter()
            .find(|(_, (slot, _))| due(slot))
            .map(|(spec, _)| spec.clone());
        if let Some(spec) = wanted {
            let Some(loaded) = pulse
                .stop
                .run_until_cancelled(self.load(&spec, pulse))
                .await
            else {
                return Ok(Step::Busy);
            };
            let slot = loaded.map(Slot::Ready).unwrap_or_else(|error| {
                let message = format!(
                    "embedding model {}: {error}; search and plans use words alone meanwhile",
                    spec.model
                );
                Slot::Failed(Error::outage(message), Instant::now())
            });
            self.slots().insert(spec, (slot, Instant::now()));
        }
        let failure = self.slots().values().find_map(|(slot, _)| {
            if let Slot::Failed(error, _) = slot {
                Some(error.clone())
            } else {
                None
            }
        });
        failure.map_or(Ok(Step::idle_ms(100)), Err)
    }

    async fn load(&self, spec: &ModelSpec, pulse: &Pulse) -> Result<Embedder> {
        if spec.provider != EmbedProvider::Local {
            return Ok(Embedder::Hosted(Arc::new(HostedEmbedder::new(
                &self.settings.providers,
                spec,
            )?)));
        }
        let folder =
            download::folder(&self.settings, spec, |progress| pulse.beat(progress)).await?;
        let model = tokio::task::spawn_blocking(move || LocalModel::open(&folder)).await??;
        if model.dimensions() != spec.dimensions {
            return Err(Error::setting(
                "embedder.dimensions",
                format!(
                    "the model gives {}; set that, and reindex",
                    model.dimensions()
                ),
            ));
        }
        tracing::info!(model = spec.model, "embedding model loaded");
        Ok(Embedder::Local(Arc::new(model)))
    }
}
