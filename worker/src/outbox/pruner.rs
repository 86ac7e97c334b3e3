//! The task that removes sent events once they are too old to replay, and the marks of parked
//! events that somebody has deleted or given another key.
//!
//! It stands apart from the relay, so that its failing never stops an event. Any number of workers
//! may run it.

use std::{sync::Arc, time::Duration};

use super::Source;
use crate::platform::{
    Platform, Result,
    task::{Pulse, Step, Task},
};

const BATCH: u64 = 1000;

/// Such a mark would hold back its key for ever, with no event to retry.
const OUTDATED_MARKS: &str = "
    DELETE FROM {parked} AS mark
    WHERE NOT EXISTS (
        SELECT FROM (SELECT seq, {family} AS family, {key} AS key FROM {outbox}) AS event
        WHERE (event.seq, family, key) = (mark.seq, mark.aggregatetype, mark.aggregateid)
    )";
const OUTDATED_MARKS_OF_FEEDS: &str = "
    DELETE FROM @feed_parked AS mark
    WHERE NOT EXISTS (
        SELECT FROM @feed_event AS event
        WHERE (event.source, event.seq) = (mark.source, mark.seq)
          AND coalesce(event.aggregatetype, '') = mark.aggregatetype
          AND coalesce(event.aggregateid, '') = mark.aggregateid
    )";

pub struct SentPruner {
    source: Arc<Source>,
    retention: Duration,
}

impl SentPruner {
    pub fn new(platform: &Platform, source: &Arc<Source>) -> Self {
        Self {
            source: source.clone(),
            retention: platform.settings.outbox.retention(),
        }
    }
}

impl Task for SentPruner {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        let mut pruned = self.prune("{sent}").await?;
        self.clear(OUTDATED_MARKS).await?;
        // This covers feeds that are gone from the settings too.
        if self.source.is_own() {
            self.clear(OUTDATED_MARKS_OF_FEEDS).await?;
            pruned = pruned.max(self.prune("@feed_sent").await?);
        }
        if pruned == BATCH {
            Ok(Step::Busy)
        } else {
            Ok(Step::idle_ms(2000))
        }
    }
}

impl SentPruner {
    async fn clear(&self, marks: &str) -> Result<()> {
        let clearing = self.source.query(marks).execute(&self.source.db.pool);
        clearing.await.map_err(|error| self.source.blame(error))?;
        Ok(())
    }

    async fn prune(&self, table: &str) -> Result<u64> {
        let pruned = self
            .source
            .query(&format!(
                "DELETE FROM {table} WHERE ctid = ANY (ARRAY(
                     SELECT ctid FROM {table} WHERE sent_at < now() - make_interval(secs => $1)
                     ORDER BY sent_at LIMIT $2
                 ))"
            ))
            .bind(self.retention.as_secs_f64())
            .bind(BATCH as i64)
            .execute(&self.source.db.pool)
            .await
            .map_err(|error| self.source.blame(error))?;
        Ok(pruned.rows_affected())
    }
}
