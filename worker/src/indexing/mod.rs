//! Keeps the search index true to the catalog.
//!
//! Promise: the index converges on the database, and search is never empty, partial or stale
//! because of a rebuild. An event says only which product changed, and the writer sends that
//! product's current row to every target. It uses search, models and the catalog.

mod alias;
mod auditor;
mod bulk;
mod debts;
mod documents;
mod entries;
mod housekeeper;
mod inbox;
mod indexer;
mod indices;
mod inspector;
mod letters;
mod rebuild;
mod snapshots;
mod status;
mod targets;
mod upkeep;
mod usurpers;
mod vectors;
mod version;
mod writer;

use std::sync::Arc;

use waypost_shared::index::{Comparison, IndexStatus, Rebuild};

use self::{
    alias::Alias,
    auditor::{Auditor, Depth, PeriodicAudit},
    debts::CatchUp,
    entries::Entries,
    housekeeper::Housekeeper,
    indexer::Indexer,
    indices::Indices,
    inspector::Inspector,
    letters::Letters,
    rebuild::{Builder, Driver, Exporter, Loader, Orders, Runs, Verifier},
    snapshots::Snapshots,
    status::Reporter,
    targets::Targets,
    vectors::{VectorCache, VectorFiller},
    writer::Writer,
};
pub use self::{
    auditor::Repair,
    indexer::GROUP as INDEXER_GROUP,
    rebuild::{PartStore, RebuildId, parts_topic},
    status::Backlog,
};
use crate::{
    models::Models,
    platform::{
        Platform, Result, kafka::Kafka, letters::Queue, postgres::Tx, stall::Stall, task::Task,
    },
    search::Engine,
};

/// Everything that the doors may ask of indexing, and the tasks that do its work.
#[derive(Clone)]
pub struct Indexing(Arc<Parts>);

struct Parts {
    platform: Platform,
    targets: Targets,
    alias: Alias,
    letters: Letters,
    writer: Writer,
    vector_filler: VectorFiller,
    auditor: Auditor,
    inspector: Inspector,
    snapshots: Snapshots,
    runs: Runs,
    orders: Orders,
    builder: Builder,
    verifier: Verifier,
    reporter: Reporter,
    indices: Indices,
}

impl Indexing {
    /// The name under which the indexer's task runs, and is paused.
    pub const INDEXER: &str = "indexer";

    /// The tasks that search does not wait for.
    pub const HOUSEKEEPING: &str = "housekeeping";
    pub const CATCH_UP: &str = "index-catch-up";

    /// The documents in one of a rebuild's bulk requests.
    pub const LOAD_CHUNK: usize = rebuild::LOAD_CHUNK;

    pub fn new(platform: &Platform, engine: &Engine, models: &Models) -> Self {
        let targets = Targets::new(platform);
        let indices = Indices::new(platform, engine);
        let alias = Alias::new(platform, engine, &targets, &indices);
        let letters = Letters::new(platform);
        let cache = VectorCache::new(platform, models);
        let writer = Writer::new(platform, engine, &targets, &cache, &letters);
        let auditor = Auditor::new(platform, engine, &targets, &writer);
        let snapshots = Snapshots::new(platform, engine);
        let runs = Runs::new(platform, &targets);
        Self(Arc::new(Parts {
            platform: platform.clone(),
            vector_filler: VectorFiller::new(platform, &targets, &cache, &writer),
            inspector: Inspector::new(platform, engine, &writer),
            orders: Orders::new(platform, &runs, &targets, &alias, &snapshots, &writer),
            builder: Builder::new(platform, &indices, &alias, &writer, &auditor, &snapshots),
            verifier: Verifier::new(&targets, &indices, &runs),
            reporter: Reporter::new(platform, &runs),
            targets,
            indices,
            alias,
            letters,
            writer,
            auditor,
            snapshots,
            runs,
        }))
    }

    /// The statement that reads products for the index. `condition` is over `v.product_id`.
    pub fn entries_sql(condition: &str) -> String {
        Entries::sql(condition)
    }

    /// How far indexing is behind.
    pub async fn backlog(&self) -> Result<Backlog> {
        self.0.reporter.backlog().await
    }

    /// The indices, the latest rebuild and the next.
    pub async fn status(&self, backlog: &Backlog) -> Result<IndexStatus> {
        self.0.reporter.status(backlog).await
    }

    /// The latest rebuilds, newest first.
    pub async fn rebuilds(&self, limit: u32) -> Result<Vec<Rebuild>> {
        self.0.runs.latest(limit).await
    }

    /// Queues a rebuild from the database.
    pub async fn request_rebuild(&self, tx: &mut Tx, by: &str) -> Result<RebuildId> {
        self.0.orders.rebuild(tx, by).await
    }

    /// Queues a rebuild that starts from a snapshot.
    pub async fn request_restore(
        &self,
        tx: &mut Tx,
        by: &str,
        snapshot: &str,
    ) -> Result<RebuildId> {
        self.0.orders.restore(tx, by, snapshot).await
    }

    pub async fn cancel_rebuild(&self, tx: &mut Tx) -> Result<RebuildId> {
        self.0.orders.cancel(tx).await
    }

    /// Makes the previous index live again, and returns its name.
    pub async fn rollback(&self, tx: &mut Tx) -> Result<String> {
        self.0.orders.roll_back(tx).await
    }

    /// How many documents of the live index differ from the database.
    pub async fn audit(&self, repair: Repair) -> Result<u64> {
        self.0
            .auditor
            .audit_live(Depth::Contents, repair, || ())
            .await
    }

    /// One product's row beside its document. `product` is an id, or part of a name.
    pub async fn compare(&self, product: &str) -> Result<Comparison> {
        self.0.inspector.compare_named(product).await
    }

    /// Writes one product again, whatever its document holds.
    pub async fn reindex_product(&self, id: &str) -> Result<Comparison> {
        self.0.inspector.reindex(id).await
    }

    pub fn dead_letters(&self) -> Queue {
        self.0.letters.queue()
    }

    /// Why no snapshot can be taken, if none can.
    pub async fn snapshot_warning(&self) -> Result<Option<String>> {
        self.0.snapshots.warning().await
    }

    pub fn indexer_task(&self, kafka: &Kafka) -> impl Task + use<> {
        Indexer::new(&self.0.platform, kafka, &self.0.alias, &self.0.writer)
    }

    pub fn vectors_task(&self) -> impl Task + use<> {
        self.0.vector_filler.clone()
    }

    pub fn catch_up_task(&self) -> impl Task + use<> {
        CatchUp::new(&self.0.platform, &self.0.targets, &self.0.writer)
    }

    pub fn audit_task(&self) -> impl Task + use<> {
        PeriodicAudit::new(&self.0.platform, &self.0.auditor)
    }

    pub fn rebuild_task(&self, kafka: &Kafka, store: &PartStore) -> impl Task + use<> {
        Driver {
            platform: self.0.platform.clone(),
            runs: self.0.runs.clone(),
            orders: self.0.orders.clone(),
            builder: self.0.builder.clone(),
            exporter: Exporter::new(&self.0.platform, kafka, store),
            verifier: self.0.verifier.clone(),
            stall: Stall::default(),
            alias: self.0.alias.clone(),
        }
    }

    pub fn loader_task(&self, kafka: &Kafka, store: &PartStore) -> impl Task + use<> {
        Loader::new(&self.0.platform, kafka, store, &self.0.writer)
    }

    pub fn housekeeping_task(&self, store: &PartStore) -> impl Task + use<> {
        Housekeeper {
            platform: self.0.platform.clone(),
            store: store.clone(),
            targets: self.0.targets.clone(),
            indices: self.0.indices.clone(),
            alias: self.0.alias.clone(),
            snapshots: self.0.snapshots.clone(),
            stall: Stall::default(),
        }
    }
}
