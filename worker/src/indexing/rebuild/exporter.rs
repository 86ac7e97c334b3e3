//! Cuts the catalog into parts, exports each, and announces it on Kafka until it is loaded.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use rdkafka::producer::{FutureProducer, FutureRecord};
use serde_json::json;
use sqlx::FromRow;
use waypost_shared::ids::Namespace;

use super::{PartStore, ids::PartId, part::PartWriter, runs::Run};
use crate::{
    indexing::entries::Entries,
    platform::{
        Error, Platform, Result, crash,
        kafka::{Kafka, Quiet},
        lease::Tenure,
        postgres::{Db, Limits},
    },
    search::Entry,
};

/// Parts are announced again when none has been announced or loaded for this long.
const SILENCE: Duration = Duration::from_secs(15);
const LOAD_POLL: Duration = Duration::from_millis(100);

/// The topic on which parts are announced.
pub fn parts_topic(namespace: &Namespace) -> String {
    format!("{namespace}.rebuild.parts")
}

pub struct Exporter {
    db: Db,
    kafka: Kafka,
    store: PartStore,
    topic: String,
    part_size: u32,
    parallelism: usize,
}

/// The product ids after `after_id`, up to and including `last_id`. The last part has no end.
#[derive(FromRow)]
struct Range {
    part: i32,
    after_id: String,
    last_id: Option<String>,
}

#[derive(FromRow)]
struct Unloaded {
    count: i64,
    /// The parts whose announcement was never made, or seems to have been lost.
    forgotten: Option<Vec<i32>>,
    /// Why some part can never be loaded.
    error: Option<String>,
}

impl Exporter {
    pub fn new(platform: &Platform, kafka: &Kafka, store: &PartStore) -> Self {
        let settings = &platform.settings;
        Self {
            db: platform.db.clone(),
            kafka: kafka.clone(),
            store: store.clone(),
            topic: parts_topic(&settings.namespace),
            part_size: settings.indexing.part_size,
            parallelism: settings.indexing.parallelism,
        }
    }

    /// Divides the product ids into ranges, and records how many products to expect.
    pub async fn cut(&self, run: &Run, tenure: &Tenure) -> Result<()> {
        let mut fenced = tenure.begin().await?;
        fenced.tx().limit(Limits::SLOW).await?;
        self.db
            .query("DELETE FROM @rebuild_part WHERE rebuild_id = $1")
            .bind(run.id)
            .execute(fenced.connection())
            .await?;
        self.db
            .query(include_str!("cut.sql"))
            .bind(run.id)
            .bind(i64::from(self.part_size))
            .execute(fenced.connection())
            .await?;
        fenced.commit().await
    }

    /// Exports and announces the parts that no earlier driver exported.
    pub async fn export(&self, run: &Run, tenure: &Tenure) -> Result<()> {
        let producer = &self.producer().await?;
        let ranges: Vec<Range> = self
            .db
            .rows(
                "SELECT part, after_id, last_id
                 FROM @rebuild_part
                 WHERE rebuild_id = $1 AND exported IS NULL
                 ORDER BY part",
            )
            .bind(run.id)
            .fetch_all(&self.db.pool)
            .await?;
        stream::iter(ranges)
            .map(|range| async move {
                self.export_part(run, tenure, &range).await?;
                crash::point("rebuild:after-export");
                self.announce(producer, run, tenure, range.part).await
            })
            .buffer_unordered(self.parallelism)
            .try_collect()
            .await
    }

    /// Returns once every part is loaded.
    pub async fn await_load(&self, run: &Run, tenure: &Tenure) -> Result<()> {
        loop {
            let unloaded = self.unloaded(run).await?;
            if unloaded.count == 0 {
                return Ok(());
            }
            if let Some(error) = unloaded.error {
                return Err(Error::fault(error));
            }
            let Some(forgotten) = unloaded.forgotten else {
                tokio::time::sleep(LOAD_POLL).await;
                continue;
            };
            let producer = self.producer().await?;
            for number in forgotten {
                self.announce(&producer, run, tenure, number).await?;
            }
        }
    }

    async fn export_part(&self, run: &Run, tenure: &Tenure, range: &Range) -> Result<()> {
        let part = PartId {
            run: run.id,
            number: range.part,
        };
        let written = self.read(range).await?;
        let lines = written.lines();

        // The file is stored before it is recorded, so a loader never looks for it too early.
        self.store.put(part, written.into_bytes()?).await?;
        let mut fenced = tenure.begin().await?;
        self.db
            .query(
                "UPDATE @rebuild_part
                 SET exported = $3
                 WHERE rebuild_id = $1 AND part = $2 AND exported IS NULL",
            )
            .bind(part.run)
            .bind(part.number)
            .bind(lines)
            .execute(fenced.connection())
            .await?;
        fenced.commit().await
    }

    /// Each part is one short statement, so no snapshot of the database is held for long.
    async fn read(&self, range: &Range) -> Result<PartWriter> {
        let sql = Entries::sql("v.product_id > $1 AND (v.product_id <= $2 OR $2 IS NULL)");
        let mut writer = PartWriter::new();
        // On a transaction the rows arrive one by one, where the pool would collect them first.
        let mut tx = self.db.begin_under(Limits::SLOW).await?;
        let mut entries = self
            .db
            .rows::<Entry>(&sql)
            .bind(&range.after_id)
            .bind(&range.last_id)
            .fetch(&mut *tx);
        while let Some(entry) = entries.try_next().await? {
            writer.add(entry)?;
        }
        drop(entries);
        tx.commit().await?;
        Ok(writer)
    }

    async fn unloaded(&self, run: &Run) -> Result<Unloaded> {
        let unloaded = self
            .db
            .rows(
                "WITH parts AS (
                     SELECT part, loaded, announced_at, error,
                            max(greatest(announced_at, loaded_at)) OVER () AS last_news
                     FROM @rebuild_part
                     WHERE rebuild_id = $1
                 )
                 SELECT count(*) AS count, min(error) AS error,
                        array_agg(part) FILTER (
                            WHERE announced_at IS NULL
                               OR last_news < now() - make_interval(secs => $2)) AS forgotten
                 FROM parts
                 WHERE loaded IS NULL",
            )
            .bind(run.id)
            .bind(SILENCE.as_secs_f64())
            .fetch_one(&self.db.pool)
            .await?;
        Ok(unloaded)
    }

    async fn producer(&self) -> Result<FutureProducer<Quiet>> {
        self.kafka.ensure_topic(&self.topic).await?;
        // Announcements need no order, so they may time out and let the outage show.
        let mut config = self.kafka.producer_config();
        config.set("message.timeout.ms", "5000");
        Ok(config.create_with_context(Quiet)?)
    }

    async fn announce(
        &self,
        producer: &FutureProducer<Quiet>,
        run: &Run,
        tenure: &Tenure,
        number: i32,
    ) -> Result<()> {
        let key = PartId {
            run: run.id,
            number,
        }
        .key();
        let value = json!({ "rebuild": run.id.0, "part": number, "index": run.index_name });
        let value = value.to_string();
        let record = FutureRecord::to(&self.topic).key(&key).payload(&value);
        producer
            .send(record, Duration::ZERO)
            .await
            .map_err(|(error, _message)| error)?;

        let mut fenced = tenure.begin().await?;
        self.db
            .query(
                "UPDATE @rebuild_part
                 SET announced_at = now()
                 WHERE rebuild_id = $1 AND part = $2",
            )
            .bind(run.id)
            .bind(number)
            .execute(fenced.connection())
            .await?;
        fenced.commit().await
    }
}
