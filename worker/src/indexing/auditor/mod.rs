//! Compares an index with the database, page by page, and repairs the difference.

mod page;
mod periodic;

use std::collections::HashMap;

use serde_json::json;

use self::page::{Differences, Row};
pub use self::periodic::PeriodicAudit;
use super::{
    documents::{Stored, VECTORS},
    entries::{Entries, WrongDocument},
    indices::Indices,
    targets::{Target, Targets},
    version::DocumentVersion,
    writer::Writer,
};
use crate::{
    platform::{
        Platform, Result,
        postgres::{Db, column},
    },
    search::Engine,
};

const PAGE: usize = 1000;

/// Whether an audit mends what it finds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repair {
    Yes,
    No,
}

/// How much of each document an audit compares.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Versions,
    /// It reads every product and every document.
    Contents,
}

#[derive(Clone)]
pub struct Auditor {
    db: Db,
    entries: Entries,
    engine: Engine,
    indices: Indices,
    targets: Targets,
    writer: Writer,
}

impl Auditor {
    pub fn new(platform: &Platform, engine: &Engine, targets: &Targets, writer: &Writer) -> Self {
        Self {
            db: platform.db.clone(),
            entries: Entries::new(platform),
            engine: engine.clone(),
            indices: Indices::new(platform, engine),
            targets: targets.clone(),
            writer: writer.clone(),
        }
    }

    pub async fn audit_live(
        &self,
        depth: Depth,
        repair: Repair,
        on_page: impl Fn(),
    ) -> Result<u64> {
        let live = self.targets.live().await?;
        self.audit(&live, depth, repair, on_page).await
    }

    /// How many documents differ, leaving out changes that are on their way and parked products.
    pub async fn audit(
        &self,
        target: &Target,
        depth: Depth,
        repair: Repair,
        on_page: impl Fn(),
    ) -> Result<u64> {
        self.indices.refresh(&target.name).await?;
        let wants_vectors = target.layout.model.is_some();
        let mut after = String::new();
        let mut found = 0;
        loop {
            on_page();
            // The index is read first, so it can be ahead of the database only if something else
            // wrote to it.
            let mut documents = self.documents(&target.name, &after, depth).await?;
            let mut last = documents.get(PAGE - 1).map(|document| document.id.clone());
            let rows = self.rows(&after, last.as_deref()).await?;

            // The page ends where the first side to fill a page does.
            if let Some(row) = rows.get(PAGE - 1) {
                documents.retain(|document| document.id <= row.id);
                last = Some(row.id.clone());
            }

            let mut differences = Differences::between(rows, &documents, wants_vectors);
            if depth == Depth::Contents {
                differences.wrong.extend(self.altered(&documents).await?);
            }
            self.keep_unchanged(&target.name, &mut differences.wrong)
                .await?;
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

    async fn documents(&self, index: &str, after: &str, depth: Depth) -> Result<Vec<Stored>> {
        let source = match depth {
            Depth::Versions => json!(false),
            Depth::Contents => json!({ "excludes": [VECTORS] }),
        };
        let request = json!({
            "size": PAGE,
            "_source": source,
            "version": true,
            "sort": ["id"],
            "search_after": [after],
        });
        let hits = self.engine.search(index, &request).await?;
        Ok(hits.into_iter().filter_map(Stored::read).collect())
    }

    /// The documents that have their row's version, and not its contents.
    async fn altered(&self, documents: &[Stored]) -> Result<Vec<WrongDocument>> {
        let ids = column(documents, |document| document.id.clone());
        let entries = self.entries.read(&ids).await?;
        let by_id: HashMap<_, _> = entries.iter().map(|entry| (&entry.id, entry)).collect();
        let altered = documents.iter().filter(|document| {
            let entry = by_id.get(&document.id);
            entry.is_some_and(|entry| document.contradicts(entry))
        });
        Ok(altered.map(Stored::as_wrong).collect())
    }

    /// A document that was written between the two reads only seemed to be behind.
    async fn keep_unchanged(&self, index: &str, wrong: &mut Vec<WrongDocument>) -> Result<()> {
        let ids = column(wrong, |document| document.product_id.clone());
        let now = Stored::get(&self.engine, index, &ids).await?;
        let versions: HashMap<_, _> = now.iter().map(|it| (&it.id, it.version)).collect();
        wrong.retain(|document| {
            let version = versions.get(&document.product_id).copied();
            version.unwrap_or(DocumentVersion::MISSING) == document.version
        });
        Ok(())
    }

    /// The rows with ids after `after`, up to and including `last`.
    async fn rows(&self, after: &str, last: Option<&str>) -> Result<Vec<Row>> {
        let rows = self
            .db
            .rows(include_str!("rows.sql"))
            .bind(after)
            .bind(last)
            .bind(PAGE as i64)
            .fetch_all(&self.db.pool)
            .await?;
        Ok(rows)
    }
}
