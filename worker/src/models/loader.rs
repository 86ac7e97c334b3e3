//! The task that downloads and loads the embedding models that have been asked for.

use std::sync::Arc;

use super::{Embedder, LocalModel, ModelSpec, download, hosted::HostedEmbedder, shelf::Shelf};
use crate::platform::{
    Error, Result,
    settings::{EmbedProvider, Settings},
    task::{Pulse, Step, Task},
};

pub struct Loader {
    settings: Arc<Settings>,
    shelf: Shelf,
    configured: Option<ModelSpec>,
}

impl Loader {
    pub fn new(settings: &Arc<Settings>, shelf: &Shelf) -> Self {
        let configured = ModelSpec::configured(settings);
        if let Some(spec) = &configured {
            // Asking starts the load, so the first search does not have to.
            let _ = shelf.get(spec);
        }
        Self {
            settings: settings.clone(),
            shelf: shelf.clone(),
            configured,
        }
    }
}

impl Task for Loader {
    async fn step(&mut self, pulse: &Pulse) -> Result<Step> {
        self.shelf.unload_unused(self.configured.as_ref());
        if let Some(spec) = self.shelf.next_to_load() {
            let Some(loaded) = pulse
                .stop
                .run_until_cancelled(load(&self.settings, &spec, |progress| pulse.beat(progress)))
                .await
            else {
                return Ok(Step::Busy);
            };
            let loaded = loaded.map_err(|error| unavailable(&spec, error));
            self.shelf.put(spec, loaded);
        }
        // The task shows as failing for as long as any model is, and not only at each try.
        match self.shelf.failure() {
            Some(error) => Err(error),
            None => Ok(Step::idle_ms(100)),
        }
    }
}

/// Whatever the cause, to its users a model that is not loaded is an outage.
fn unavailable(spec: &ModelSpec, error: Error) -> Error {
    let model = &spec.model;
    let message =
        format!("embedding model {model}: {error}; search and plans use words alone meanwhile");
    Error::outage(message).caused_by(error)
}

/// `progress` is told how each download is going.
pub async fn load(
    settings: &Settings,
    spec: &ModelSpec,
    progress: impl Fn(&str),
) -> Result<Embedder> {
    if spec.provider != EmbedProvider::Local {
        let model = HostedEmbedder::new(&settings.providers, spec)?;
        return Ok(Embedder::Hosted(Arc::new(model)));
    }
    let folder = download::folder(settings, spec, progress).await?;
    let model = tokio::task::spawn_blocking(move || LocalModel::open(&folder)).await??;
    if model.dimensions() != spec.dimensions {
        let why = format!(
            "the model gives {}; set that, and reindex",
            model.dimensions()
        );
        return Err(Error::setting("embedder.dimensions", why));
    }
    tracing::info!(model = spec.model, "embedding model loaded");
    Ok(Embedder::Local(Arc::new(model)))
}
