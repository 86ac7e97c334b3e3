//! Finds the documents that keep a change out of the live index, though they are not newer than it.
//!
//! The engine refuses a write whose version it has already seen. That is usually a repeat. But a
//! database that was restored from a backup gives its lost versions out again.

use super::{
    documents::Stored,
    entries::{Entries, WrongDocument},
};
use crate::{
    platform::{Platform, Result, postgres::Db},
    search::Engine,
};

#[derive(Clone)]
pub struct Usurpers {
    db: Db,
    engine: Engine,
    entries: Entries,
}

impl Usurpers {
    pub fn new(platform: &Platform, engine: &Engine) -> Self {
        Self {
            db: platform.db.clone(),
            engine: engine.clone(),
            entries: Entries::new(platform),
        }
    }

    /// `refused` are the products whose write met a version conflict.
    pub async fn among(&self, index: &str, refused: &[String]) -> Result<Vec<WrongDocument>> {
        if refused.is_empty() {
            return Ok(Vec::new());
        }
        // With no change waiting, the write was a repeat.
        let waiting: Vec<String> = self
            .db
            .value("SELECT DISTINCT product_id FROM @index_backlog WHERE product_id = ANY ($1)")
            .bind(refused)
            .fetch_all(&self.db.pool)
            .await?;
        if waiting.is_empty() {
            return Ok(Vec::new());
        }

        // The index is read first, so another worker's newer write cannot seem to be ahead.
        let documents = Stored::get(&self.engine, index, &waiting).await?;
        let entries = self.entries.read(&waiting).await?;
        let is_usurper = |document: &&Stored| {
            let entry = entries.iter().find(|entry| entry.id == document.id);
            entry.is_some_and(|entry| {
                document.version.of_row() > entry.version || document.contradicts(entry)
            })
        };
        Ok(documents
            .iter()
            .filter(is_usurper)
            .map(Stored::as_wrong)
            .collect())
    }
}
