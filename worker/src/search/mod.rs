//! The search engine, the shape of its documents, and queries over them.
//!
//! Promise: the same query gives the same products on Elasticsearch and OpenSearch, with no plugin
//! for Korean, and still answers by words when vectors cannot be had. It uses models and the
//! catalog's word lists.

mod dialect;
mod document;
mod engine;
mod filter;
mod fusion;
mod hangul;
mod keyboard;
mod matching;
mod ranking;
mod reading;
mod shop;
mod terms;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use self::{
    dialect::Layout,
    document::{Document, Entry},
    engine::{Engine, Method},
    filter::Filter,
    fusion::Ranked,
    hangul::{romanised, sound},
};
use crate::{
    models::Models,
    platform::{Error, Platform, Result},
};

/// How long the alias is trusted to point where it did.
const LAYOUT_LIFE: Duration = Duration::from_secs(1);

/// Queries over the live index.
#[derive(Clone)]
pub struct Search {
    platform: Platform,
    engine: Engine,
    models: Models,
    live: Arc<Mutex<Option<SeenLayout>>>,
    vocabulary: Arc<reading::Vocabulary>,
    areas: shop::KnownAreas,
}

struct SeenLayout {
    layout: Arc<Layout>,
    at: Instant,
}

impl Search {
    pub fn new(platform: &Platform, engine: &Engine, models: &Models) -> Self {
        Self {
            platform: platform.clone(),
            engine: engine.clone(),
            models: models.clone(),
            live: Arc::default(),
            vocabulary: Arc::new(reading::Vocabulary::new(&platform.settings.search)),
            areas: shop::KnownAreas::default(),
        }
    }

    /// Fails if the engine would not answer a search.
    pub async fn rehearse(&self) -> Result<()> {
        self.layout().await?;
        self.fetch_in_order(json!({ "query": { "match_none": {} } }), 0)
            .await?;
        Ok(())
    }

    /// The live index's layout, or an outage if there is no live index yet. It is read from the
    /// engine and not from PostgreSQL, so that search outlives a database outage.
    async fn layout(&self) -> Result<Arc<Layout>> {
        if let Some(seen) = &*self.live.lock()
            && seen.at.elapsed() < LAYOUT_LIFE
        {
            return Ok(seen.layout.clone());
        }

        let alias = &self.engine.alias;
        let Some(layout) = self.engine.layout(alias).await? else {
            return Err(Error::outage(format!(
                "the search alias {alias} does not exist yet; \
                 it needs a worker with the indexing role, or `waypost reindex`"
            )));
        };
        let layout = Arc::new(layout);
        *self.live.lock() = Some(SeenLayout {
            layout: layout.clone(),
            at: Instant::now(),
        });
        Ok(layout)
    }

    /// The `fields` of the first `size` hits of a search body, in the engine's order.
    async fn fetch<T: DeserializeOwned>(
        &self,
        mut body: Value,
        size: usize,
        fields: &[&str],
    ) -> Result<Vec<T>> {
        body["size"] = size.into();
        body["track_total_hits"] = false.into();
        body["_source"] = json!(fields);
        let hits = self.engine.search(&self.engine.alias, &body).await?;
        let read = |hit: &Value| Ok(T::deserialize(&hit["_source"])?);
        hits.iter().map(read).collect()
    }

    async fn fetch_in_order(&self, body: Value, size: usize) -> Result<Vec<Ranked>> {
        self.fetch(
            body,
            size,
            &["id", "name", "category", "region", "district"],
        )
        .await
    }
}
