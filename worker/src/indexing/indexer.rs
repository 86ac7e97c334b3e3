//! The task that follows the catalog's events, and has each changed product written.

use std::time::Duration;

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
}

impl Indexer {
    pub fn new(platform: &Platform, kafka: &Kafka, alias: &Alias, writer: &Writer) -> Self {
        let topic = Aggregate::Product.topic(&platform.settings.namespace);
        Self {
            inbox: Inbox::new(kafka, GROUP, topic),
            alias: alias.clone(),
            writer: writer.clone(),
        }
    }
}

impl Task for Indexer {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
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

    async fn finish(self) {
        self.inbox.close().await;
    }
}
