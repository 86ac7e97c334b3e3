//! The task that follows the catalog's events, and has each changed product written.

use std::time::{Duration, Instant};

use super::{
    alias::Alias,
    inbox::Inbox,
    writer::{Embedding, Writer},
};
use crate::{
    outbox::Aggregate,
    platform::{
        Platform, Result,
        kafka::Kafka,
        task::{Pulse, Step, Task},
        work::{Job, Tallies},
    },
};

/// The consumer group of the workers that index changes.
pub const GROUP: &str = "indexer";

const BATCH: usize = 500;
/// Each batch ends in a refresh, so a short wait for company saves the engine many tiny segments.
const LINGER: Duration = Duration::from_millis(250);

pub struct Indexer {
    inbox: Inbox,
    alias: Alias,
    writer: Writer,
    tallies: Tallies,
}

impl Indexer {
    pub fn new(platform: &Platform, kafka: &Kafka, alias: &Alias, writer: &Writer) -> Self {
        let topic = Aggregate::Product.topic(&platform.settings.namespace);
        Self {
            inbox: Inbox::new(kafka, GROUP, topic),
            alias: alias.clone(),
            writer: writer.clone(),
            tallies: platform.tallies.clone(),
        }
    }

    async fn index_batch(&mut self) -> Result<Step> {
        self.alias.ensure_live_index().await?;
        let ids = self.inbox.keys(BATCH, LINGER).await?;
        let step = if ids.is_empty() {
            // The inbox has done the waiting.
            Step::idle_ms(0)
        } else {
            self.writer.sync(&ids, Embedding::Later).await?;
            Step::Busy
        };
        // The offsets move only after the write, so a crash repeats the batch.
        self.inbox.done();
        Ok(step)
    }
}

impl Task for Indexer {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        let began = Instant::now();
        let result = self.index_batch().await;
        self.inbox.note_step(began, result.as_ref().err());
        match &result {
            Ok(Step::Idle(_)) => self.tallies.found_idle(&Job::Indexing),
            tried => self.tallies.count(&Job::Indexing, tried.as_ref().err()),
        }
        result
    }

    async fn finish(self) {
        self.inbox.close().await;
    }
}
