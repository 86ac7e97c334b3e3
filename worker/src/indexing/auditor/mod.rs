//! Compares an index with the database, page by page, and repairs the difference.

mod page;
mod periodic;

use serde_json::{Value, json};

use self::page::{Differences, Indexed, Row};
pub use self::periodic::PeriodicAudit;
use super::{
    indices::Indices,
    targets::{Target, Targets},
    version::DocumentVersion,
    writer::Writer,
};
use crate::{
    platform::{Platform, Result, postgres::Db},
    search::Engine,
};

const PAGE: usize = 1000;

/// Whether an audit mends what it finds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repair {
    Yes,
    No,
}

#[derive(Clone)]
pub struct Auditor {
    db: Db,
    engine: Engine,
    indices: Indices,
    targets: Targets,
    writer: Writer,
}

impl Auditor {
    pub fn new(platform: &Platform, engine: &Engine, targets: &Targets, writer: &Writer) -> Self {
        Self {
            db: platform.db.clone(),
            engine: engine.clone(),
            indices: Indices::new(platform, engine),
            targets: targets.clone(),
            writer: writer.clone(),
        }
    }

    pub async fn audit_live(&self, repair: Repair, on_page: impl Fn()) -> Result<u64> {
        let live = self.targets.live().await?;
        self.audit(&live, repair, on_page).await
    }

    /// How many documents differ, leaving out changes that are on their way and parked products.
    pub async fn audit(&self, target: &Target, repair: Repair, on_page: impl Fn()) -> Result<u64> {
        self.indices.refresh(&target.name).await?;
        let wants_vectors = target.layout.model.is_some();
        let mut after = String::new();
        let mut found = 0;
        loop {
            on_page();
            // The index is read first, so it can be ahead of the database only if something else
            // wrote to it.
            let mut documents = self.documents(&target.name, &after).await?;
            let mut last = documents.get(PAGE - 1).map(|document| document.id.clone());
            let rows = self.rows(&after, last.as_deref()).await?;

            // The page ends where the first side to fill a page does.
            if let Some(row) = rows.get(PAGE - 1) {
                documents.retain(|document| document.id <= row.id);
                last = Some(row.id.clone());
            }

            let differences = Differences::between(rows, documents, wants_vectors);
            found += differences.wrong.len() as u64;
            if repair == Repair::Yes {
                self.writer
                    .overwrite(&differences.wrong, differences.late)
                    .await?;
            }
            match last {
                Some(last) => after = last,
                None => return Ok(found),
            }
        }
    }

    async fn documents(&self, index: &str, after: &str) -> Result<Vec<Indexed>> {
        let request = json!({
            "size": PAGE,
            "_source": false,
            "version": true,
            "sort": ["id"],
            "search_after": [after],
        });
        let hits = self.engine.search(index, &request).await?;
        Ok(hits.iter().filter_map(indexed).collect())
    }

    /// The rows with ids after `after`, up to and including `last`.
    async fn rows(&self, after: &str, last: Option<&str>) -> Result<Vec<Row>> {
        let rows = self
            .db
            .rows(
                "SELECT product_id AS id, version,
                        NOT EXISTS (SELECT FROM @product WHERE id = v.product_id) AS is_deleted,
                        EXISTS (SELECT FROM @index_backlog WHERE product_id = v.product_id)
                            AS is_waiting,
                        EXISTS (SELECT FROM @index_dead_letter WHERE product_id = v.product_id)
                            AS is_parked
                 FROM @product_version AS v
                 WHERE product_id > $1 AND (product_id <= $2 OR $2 IS NULL)
                 ORDER BY product_id
                 LIMIT $3",
            )
            .bind(after)
            .bind(last)
            .bind(PAGE as i64)
            .fetch_all(&self.db.pool)
            .await?;
        Ok(rows)
    }
}

fn indexed(hit: &Value) -> Option<Indexed> {
    Some(Indexed {
        id: hit["sort"][0].as_str()?.into(),
        version: DocumentVersion(hit["_version"].as_i64()?),
    })
}
