//! The search engine, the shape of its documents, and queries over them.
//!
//! Promise: the same query gives the same products on Elasticsearch and OpenSearch, with no plugin for Korean, and
//! still answers by words when vectors cannot be had. It uses models and the catalog's word lists.

mod dialect;
mod document;
mod engine;
mod fusion;
mod hangul;
mod query;
mod shop;
mod terms;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub use dialect::Layout;
pub use document::{Document, Entry};
pub use engine::{Engine, Method};
pub use fusion::Ranked;
pub use query::Filter;
use tokio::sync::Mutex;

use crate::{
    models::Models,
    platform::{Error, Platform, Result},
};

/// How long the alias is trusted to point where it did.
const LAYOUT_LIFE: Duration = Duration::from_secs(1);

/// The live index's layout, and when it was read.
type Seen = (Instant, Arc<Layout>);

#[derive(Clone)]
pub struct Search {
    platform: Platform,
    engine: Engine,
    models: Models,
    live: Arc<Mutex<Option<Seen>>>,
}

impl Search {
    pub fn new(platform: &Platform, engine: &Engine, models: &Models) -> Self {
        Self {
            platform: platform.clone(),
            engine: engine.clone(),
            models: models.clone(),
            live: Arc::default(),
        }
    }

    /// Read from the engine and not from PostgreSQL, so that search outlives a database outage.
    async fn layout(&self) -> Result<Arc<Layout>> {
        if let Some((_, layout)) = self
            .live
            .lock()
            .await
            .as_ref()
            .filter(|(at, _)| at.elapsed() < LAYOUT_LIFE)
        {
            return Ok(layout.clone());
        }
        let missing = || {
            Error::outage(format!(
                "the search alias {} does not exist yet; it needs a worker with the indexing role, or `waypost reindex`",
                self.engine.alias
            ))
        };
        let layout = Arc::new(
            self.engine
                .layout(&self.engine.alias)
                .await?
                .ok_or_else(missing)?,
        );
        *self.live.lock().await = Some((Instant::now(), layout.clone()));
        Ok(layout)
    }
}
