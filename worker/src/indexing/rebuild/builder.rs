//! Brings a run's new index into being, and up to date with the changes made meanwhile.

use super::runs::Run;
use crate::{
    indexing::{
        alias::Alias,
        auditor::{Auditor, Depth, Repair},
        entries::Entries,
        indices::Indices,
        snapshots::Snapshots,
        targets::{State, Targets},
        writer::Writer,
    },
    platform::{Error, Platform, Result, lease::Tenure, postgres::Db},
};

#[derive(Clone)]
pub struct Builder {
    db: Db,
    entries: Entries,
    targets: Targets,
    indices: Indices,
    alias: Alias,
    writer: Writer,
    auditor: Auditor,
    snapshots: Snapshots,
}

impl Builder {
    pub fn new(
        platform: &Platform,
        indices: &Indices,
        alias: &Alias,
        writer: &Writer,
        auditor: &Auditor,
        snapshots: &Snapshots,
    ) -> Self {
        Self {
            db: platform.db.clone(),
            entries: Entries::new(platform),
            targets: Targets::new(platform),
            indices: indices.clone(),
            alias: alias.clone(),
            writer: writer.clone(),
            auditor: auditor.clone(),
            snapshots: snapshots.clone(),
        }
    }

    /// Creates the index, empty, and registers it as a target.
    ///
    /// This must come before any product is exported, so that no change can slip between the two.
    pub async fn create(&self, run: &Run, tenure: &Tenure) -> Result<()> {
        self.alias.ensure_live_index().await?;
        let name = &run.index_name;
        let layout = self.indices.ensure(name).await?;
        let mut fenced = tenure.begin().await?;
        self.targets
            .register(fenced.tx(), name, State::Building, &layout)
            .await?;
        fenced.commit().await
    }

    /// Writes the changes that were queued while the parts were loaded.
    pub async fn catch_up(&self, run: &Run, tenure: &Tenure) -> Result<()> {
        // From here on changes are written to the new index directly, so the queue only shrinks.
        let mut fenced = tenure.begin().await?;
        self.targets
            .mark_loaded(&mut fenced, &run.index_name)
            .await?;
        fenced.commit().await?;

        let target = self.targets.loaded(&run.index_name).await?;
        loop {
            let queued: Vec<(i64, String)> = self
                .db
                .rows("SELECT seq, product_id FROM @rebuild_queue ORDER BY seq LIMIT 1000")
                .fetch_all(&self.db.pool)
                .await?;
            if queued.is_empty() {
                return Ok(());
            }
            let (seqs, ids): (Vec<_>, Vec<_>) = queued.into_iter().unzip();
            let entries = self.entries.read(&ids).await?;
            self.writer.load(&target, &entries).await?;

            // Rows are deleted by name and not by range, since a lower one may commit later.
            let mut fenced = tenure.begin().await?;
            self.db
                .query("DELETE FROM @rebuild_queue WHERE seq = ANY ($1)")
                .bind(seqs)
                .execute(fenced.connection())
                .await?;
            fenced.commit().await?;
        }
    }

    /// Returns once the index shows every change, and has shown that it takes more.
    pub async fn make_fit_to_go_live(&self, run: &Run) -> Result<()> {
        let target = self.targets.loaded(&run.index_name).await?;
        self.writer.make_fit_to_go_live(&target).await
    }

    /// Restores the run's snapshot as its index, and repairs that from the database.
    pub async fn restore(&self, run: &Run, tenure: &Tenure) -> Result<()> {
        let name = &run.index_name;
        let snapshot = run.restore_from.as_deref().unwrap_or_default();
        // An earlier driver may have started the restore.
        if self.indices.layout(name).await?.is_none() {
            self.snapshots.start_restoring(snapshot, name).await?;
        }
        self.snapshots.await_restored(snapshot, name).await?;
        self.indices.add_write_alias(name).await?;
        let Some(layout) = self.indices.layout(name).await? else {
            return Err(Error::fault(format!("snapshot {snapshot} held no index")));
        };

        // It takes new changes before the audit looks for the old ones, so that none is missed.
        let mut fenced = tenure.begin().await?;
        self.targets
            .register(fenced.tx(), name, State::Loaded, &layout)
            .await?;
        fenced.commit().await?;
        let target = self.targets.loaded(name).await?;
        self.auditor
            .audit(&target, Depth::Contents, Repair::Yes, || ())
            .await?;
        Ok(())
    }
}
