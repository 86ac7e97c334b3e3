//! Creates, counts and deletes indices in the search engine.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    platform::{Error, Platform, Result, settings::Settings},
    search::{Engine, Layout, Method},
};

/// Writes go through an alias of their own, which the engine will not create as it would an index.
pub fn write_alias(index: &str) -> String {
    format!("{index}-write")
}

/// Which documents to count.
#[derive(Clone, Copy)]
pub enum Documents {
    /// Tombstones too.
    All,
    Products,
    WithVectors,
}

#[derive(Clone)]
pub struct Indices {
    engine: Engine,
    settings: Arc<Settings>,
}

impl Indices {
    pub fn new(platform: &Platform, engine: &Engine) -> Self {
        Self {
            engine: engine.clone(),
            settings: platform.settings.clone(),
        }
    }

    /// `None` if the index does not exist.
    pub async fn layout(&self, name: &str) -> Result<Option<Layout>> {
        self.engine.layout(name).await
    }

    /// Creates the index unless it exists, and returns the layout that it has.
    pub async fn ensure(&self, name: &str) -> Result<Layout> {
        if let Some(layout) = self.layout(name).await? {
            return Ok(layout);
        }
        let layout = self.engine.new_layout(&self.settings).await?;
        let mut definition = layout.definition(self.settings.indexing.shards);
        definition["aliases"] = json!({ write_alias(name): {} });
        if let Some(replicas) = self.settings.indexing.replicas {
            // A cluster that is spread over zones may refuse an index with any other number.
            definition["settings"]["index"]["number_of_replicas"] = replicas.into();
        }
        let created = self.engine.call(Method::PUT, name, &definition).await;
        created.map_err(blame_replicas)?;
        Ok(layout)
    }

    /// A restored index comes without its aliases.
    pub async fn add_write_alias(&self, name: &str) -> Result<()> {
        let path = format!("{name}/_alias/{}", write_alias(name));
        self.engine.call(Method::PUT, &path, &Value::Null).await?;
        Ok(())
    }

    /// Turns on the refreshes and replicas that were left off to load it faster.
    pub async fn open_for_search(&self, name: &str) -> Result<()> {
        let settings = match self.settings.indexing.replicas {
            Some(replicas) => json!({ "refresh_interval": "1s", "number_of_replicas": replicas }),
            None => json!({ "refresh_interval": "1s", "auto_expand_replicas": "0-1" }),
        };
        let path = format!("{name}/_settings");
        self.engine
            .call(Method::PUT, &path, &json!({ "index": settings }))
            .await?;
        Ok(())
    }

    /// Makes everything written so far searchable.
    pub async fn refresh(&self, name: &str) -> Result<()> {
        let path = format!("{name}/_refresh");
        self.engine.call(Method::POST, &path, &Value::Null).await?;
        Ok(())
    }

    pub async fn count(&self, name: &str, documents: Documents) -> Result<u64> {
        let query = match documents {
            Documents::All => json!({ "match_all": {} }),
            Documents::Products => json!({ "term": { "deleted": false } }),
            Documents::WithVectors => json!({ "term": { "has_vector": true } }),
        };
        let path = format!("{name}/_count");
        let reply = self
            .engine
            .call(Method::POST, &path, &json!({ "query": query }))
            .await?;
        Ok(reply["count"].as_u64().unwrap_or(0))
    }

    /// An index that is already gone is no error.
    pub async fn delete(&self, name: &str) -> Result<()> {
        let path = format!("{name}?ignore_unavailable=true");
        self.engine
            .call(Method::DELETE, &path, &Value::Null)
            .await?;
        Ok(())
    }
}

/// Names the setting that mends it, if the engine has refused the number of an index's copies.
fn blame_replicas(error: Error) -> Error {
    if !error.message().contains("awareness attributes") {
        return error;
    }
    let why = format!("set it to one less than the engine has zones; {error}");
    Error::setting("indexing.replicas", why).caused_by(error)
}
