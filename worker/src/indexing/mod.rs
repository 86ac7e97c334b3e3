//! Keeps the search index true to the catalog.
//!
//! Promise: the index converges on the database, and search is never empty, partial or stale because of a rebuild.
//! It uses search, models and the catalog.

mod audit;
mod bulk;
mod compare;
mod housekeeping;
mod inbox;
mod letters;
mod partial;
mod rebuild;
mod status;
mod sync;
mod targets;
mod vectors;

pub use audit::Watch;
pub use inbox::Inbox;
pub use rebuild::PartStore;

use crate::{
    models::Models,
    platform::{Platform, postgres::Db, settings},
    search::Engine,
};

#[derive(Clone)]
pub struct Indexing {
    platform: Platform,
    engine: Engine,
    models: Models,
}

impl Indexing {
    pub fn new(platform: &Platform, engine: &Engine, models: &Models) -> Self {
        Self {
            platform: platform.clone(),
            engine: engine.clone(),
            models: models.clone(),
        }
    }

    fn db(&self) -> &Db {
        &self.platform.db
    }

    fn settings(&self) -> &settings::Indexing {
        &self.platform.settings.indexing
    }
}
