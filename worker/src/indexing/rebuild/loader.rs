//! The task that loads announced parts into the new index. Every indexing worker runs one.
//!
//! It needs no lease: loading a part twice writes the same documents and the same counts.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{PartStore, ids::PartId, part, parts_topic};
use crate::{
    indexing::{inbox::Inbox, targets::Target, writer::Writer},
    platform::{
        Platform, Result, crash,
        kafka::Kafka,
        postgres::Db,
        task::{Pulse, Step, Task},
    },
    search::Entry,
};

/// The documents in one request. A live change waits behind those in flight, so they are short.
pub const LOAD_CHUNK: usize = 500;

/// The engine runs dry as each batch ends, so a batch has this many parts for each one in flight.
const BATCH_FACTOR: usize = 8;
const LINGER: Duration = Duration::from_millis(20);

pub struct Loader {
    inbox: Inbox,
    db: Db,
    store: PartStore,
    writer: Writer,

    parallelism: usize,
}

#[derive(Default)]
struct Counts {
    loaded: usize,
    parked: usize,
}

impl Task for Loader {
    async fn step(&mut self, pulse: &Pulse) -> Result<Step> {
        let began = Instant::now();
        let result = self.load_batch(pulse).await;
        self.inbox.note_step(began, result.as_ref().err());
        result
    }

    async fn finish(self) {
        self.inbox.close().await;
    }
}

impl Loader {
    pub fn new(platform: &Platform, kafka: &Kafka, store: &PartStore, writer: &Writer) -> Self {
        Self {
            inbox: Inbox::new(kafka, "loader", parts_topic(&platform.settings.namespace)),
            db: platform.db.clone(),
            store: store.clone(),
            writer: writer.clone(),

            parallelism: platform.settings.indexing.parallelism,
        }
    }

    async fn load_batch(&mut self, pulse: &Pulse) -> Result<Step> {
        let keys = self
            .inbox
            .keys(self.parallelism * BATCH_FACTOR, LINGER)
            .await?;
        let parts: Vec<_> = keys
            .iter()
            .filter_map(|key| PartId::from_key(key))
            .collect();
        let loading = stream::iter(parts)
            .map(|part| self.load_or_give_up(part, pulse))
            .buffer_unordered(self.parallelism)
            .try_collect::<()>();

        // A worker that is stopping leaves the rest of its batch to the next.
        if let Some(result) = pulse.stop.run_until_cancelled(loading).await {
            result?;
            self.inbox.done();
        }
        if keys.is_empty() {
            Ok(Step::idle_ms(0))
        } else {
            Ok(Step::Busy)
        }
    }

    /// A part that can never be loaded is marked, and the run's driver then ends the run.
    async fn load_or_give_up(&self, part: PartId, pulse: &Pulse) -> Result<()> {
        match self.load(part, pulse).await {
            Err(error) if !error.is_passing() => {
                self.db
                    .query(
                        "UPDATE @rebuild_part SET error = $3
                         WHERE rebuild_id = $1 AND part = $2 AND loaded IS NULL",
                    )
                    .bind(part.run)
                    .bind(part.number)
                    .bind(error.to_string())
                    .execute(&self.db.pool)
                    .await?;
                Ok(())
            }
            other => other,
        }
    }

    async fn load(&self, part: PartId, pulse: &Pulse) -> Result<()> {
        let Some(target) = self.waiting_target(part).await? else {
            return Ok(());
        };
        let csv = self.store.get(part).await?;
        let mut entries = part::entries(part, &csv);
        let mut counts = Counts::default();
        loop {
            let chunk: Vec<Entry> = entries.by_ref().take(LOAD_CHUNK).collect::<Result<_>>()?;
            if chunk.is_empty() {
                break;
            }
            pulse.beat("loading");
            let parked = self.writer.load(&target, &chunk).await?;
            counts.loaded += chunk.len() - parked;
            counts.parked += parked;
        }
        crash::point("rebuild:after-load");
        self.record(part, &counts).await
    }

    /// The index that waits for this part. `None` if the part is loaded, or its run has ended.
    async fn waiting_target(&self, part: PartId) -> Result<Option<Target>> {
        let target = self
            .db
            .rows(
                "SELECT target.name, target.state, target.layout
                 FROM @rebuild_part AS part
                 JOIN @rebuild AS run ON run.id = part.rebuild_id
                 JOIN @search_index AS target ON target.name = run.index_name
                 WHERE run.id = $1
                   AND part.part = $2
                   AND part.exported IS NOT NULL
                   AND part.loaded IS NULL
                   AND target.state = 'building'",
            )
            .bind(part.run)
            .bind(part.number)
            .fetch_optional(&self.db.pool)
            .await?;
        Ok(target)
    }

    /// It needs no lease, as any worker may load a part. That the part is in the index stays true
    /// whoever drives the rebuild.
    async fn record(&self, part: PartId, counts: &Counts) -> Result<()> {
        self.db
            .query(
                "UPDATE @rebuild_part
                 SET loaded = $3, parked = $4, loaded_at = now()
                 WHERE rebuild_id = $1 AND part = $2",
            )
            .bind(part.run)
            .bind(part.number)
            .bind(counts.loaded as i32)
            .bind(counts.parked as i32)
            .execute(&self.db.pool)
            .await?;
        Ok(())
    }
}
