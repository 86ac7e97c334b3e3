//! Loads announced parts into the new index. Every indexing worker helps.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{PartStore, parts::Line};
use crate::{
    indexing::{Inbox, Indexing, targets::Target},
    platform::{
        Error, Result, crash,
        kafka::Kafka,
        task::{Pulse, Step},
    },
};

impl Indexing {
    /// Documents in one of the loader's requests. A live change waits behind those in flight, so they are kept short.
    pub const LOAD_CHUNK: usize = 500;

    pub fn parts_inbox(&self, kafka: &Kafka) -> Inbox {
        Inbox::new(kafka, "loader", self.parts_topic())
    }

    pub async fn load_parts(
        &self,
        inbox: &mut Inbox,
        store: &PartStore,
        pulse: &Pulse,
    ) -> Result<Step> {
        let parallelism = self.settings().parallelism;
        // The engine runs dry as each batch ends, so batches are long.
        let keys = inbox
            .batch(parallelism * 8, Duration::from_millis(20))
            .await?;
        let parts = keys.iter().filter_map(|key| key.split_once('/'));
        let parts: Vec<(i64, i32)> = parts
            .filter_map(|(run, part)| run.parse().ok().zip(part.parse().ok()))
            .collect();
        let load = |(run, part)| async move {
            match self.load_part(store, run, part, pulse).await {
                Err(error) if !error.is_passing() => self.fail(run, &error).await,
                other => other,
            }
        };
        let loading = stream::iter(parts)
            .map(load)
            .buffer_unordered(parallelism)
            .try_collect::<()>();
        // A worker that is stopping leaves the rest of its batch to the next.
        if pulse
            .stop
            .run_until_cancelled(loading)
            .await
            .transpose()?
            .is_some()
        {
            inbox.done();
        }
        Ok(if keys.is_empty() {
            Step::idle_ms(0)
        } else {
            Step::Busy
        })
    }

    async fn load_part(&self, store: &PartStore, run: i64, part: i32, pulse: &Pulse) -> Result<()> {
        let db = self.db();
        let target = db.rows::<Target>(
            "SELECT i.* FROM @rebuild_part AS p JOIN @rebuild AS r ON r.id = p.rebuild_id JOIN @search_index AS i ON i.name = r.index_name
             WHERE r.id = $1 AND p.part = $2 AND p.exported IS NOT NULL AND p.loaded IS NULL AND i.state = 'building'",
        );
        let Some(target) = target.bind(run).bind(part).fetch_optional(&db.pool).await? else {
            return Ok(());
        };
        let csv = store.get(run, part).await?;
        let damaged = |error: &dyn std::fmt::Display| {
            Error::fault(format!("part {part} is damaged: {error}"))
        };
        let mut lines = csv::Reader::from_reader(&csv[..]).into_deserialize::<Line>();
        let (mut loaded, mut parked) = (0, 0);
        loop {
            let entry = |line: csv::Result<Line>| {
                line.map_err(|error| damaged(&error))?
                    .entry()
                    .map_err(|error| damaged(&error))
            };
            let entries = lines
                .by_ref()
                .take(Self::LOAD_CHUNK)
                .map(entry)
                .collect::<Result<Vec<_>>>()?;
            if entries.is_empty() {
                break;
            }
            pulse.beat("loading");
            let bad = self.write_cached(&target, &entries, false).await?;
            (loaded, parked) = (loaded + entries.len() - bad, parked + bad);
        }
        crash::point("rebuild:after-load");
        let record = db.query(
            "UPDATE @rebuild_part SET loaded = $3, parked = $4, loaded_at = now() WHERE rebuild_id = $1 AND part = $2",
        );
        record
            .bind(run)
            .bind(part)
            .bind(loaded as i32)
            .bind(parked as i32)
            .execute(&db.pool)
            .await?;
        Ok(())
    }

    /// Writes to one index with the vectors that are cached. Returns how many entries were parked.
    pub(super) async fn write_cached(
        &self,
        target: &Target,
        entries: &[crate::search::Entry],
        searchable: bool,
    ) -> Result<usize> {
        let vectors = self.vectors(&target.layout, entries, false).await?;
        let rejections = self.write(target, entries, &vectors, searchable).await?;
        self.park(&self.db().pool, &rejections).await?;
        self.owe_vectors(&target.layout, entries, &vectors).await?;
        Ok(rejections.len())
    }
}
