//! Cuts the catalog into parts, exports each as CSV, and announces it on Kafka.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use rdkafka::producer::{FutureProducer, FutureRecord};
use serde::{Deserialize, Serialize};
use waypost_shared::search::Category;

use super::{PartStore, run::Run};
use crate::{
    catalog::Product,
    indexing::{Indexing, targets::State},
    platform::{
        Error, Result, crash,
        kafka::{Kafka, Quiet},
    },
    search::Entry,
};

/// Parts are announced again when none has been loaded for this long.
const SILENCE_SECS: f64 = 15.0;

/// One line of a part. A deleted product has only its id and version.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Line {
    id: String,
    version: i64,
    category: Option<Category>,
    name: String,
    description: String,
    region: String,
    district: String,
    lat: Option<f64>,
    lng: Option<f64>,
    min_age: i32,
    /// JSON lists.
    tags: String,
    offers: String,
}

impl Line {
    fn new(
        Entry {
            id,
            version,
            product,
            offers,
        }: Entry,
    ) -> serde_json::Result<Self> {
        let Some(Product {
            category,
            name,
            description,
            region,
            district,
            lat,
            lng,
            min_age,
            tags,
            ..
        }) = product
        else {
            return Ok(Self {
                id,
                version,
                ..Self::default()
            });
        };
        let (tags, offers) = (
            serde_json::to_string(&tags)?,
            serde_json::to_string(&offers)?,
        );
        Ok(Self {
            id,
            version,
            category: Some(category),
            name,
            description,
            region,
            district,
            lat,
            lng,
            min_age,
            tags,
            offers,
        })
    }

    pub fn entry(self) -> serde_json::Result<Entry> {
        let Self {
            id,
            version,
            category,
            name,
            description,
            region,
            district,
            lat,
            lng,
            min_age,
            tags,
            offers,
        } = self;
        let Some(category) = category else {
            return Ok(Entry {
                id,
                version,
                product: None,
                offers: Vec::new(),
            });
        };
        let tags = serde_json::from_str(&tags)?;
        let product = Product {
            id: id.clone(),
            category,
            name,
            description,
            region,
            district,
            lat,
            lng,
            tags,
            min_age,
            duration_min: None,
            hours: None,
        };
        Ok(Entry {
            id,
            version,
            product: Some(product),
            offers: serde_json::from_str(&offers)?,
        })
    }
}

impl Indexing {
    pub fn parts_topic(&self) -> String {
        format!("{}.rebuild.parts", self.platform.settings.namespace)
    }

    /// Creates the index and registers it as a target before anything is read, so that no change can slip between.
    pub(super) async fn prepare(&self, run: &Run) -> Result<()> {
        let db = self.db();
        self.first_index().await?;
        let layout = match self.engine.layout(&run.index_name).await? {
            Some(layout) => layout,
            None => self.engine.new_layout(&self.platform.settings).await?,
        };
        self.create_index(&run.index_name, &layout).await?;
        let mut tx = self.fenced(run).await?;
        self.register(&mut tx, &run.index_name, State::Building, &layout)
            .await?;
        db.query("DELETE FROM @rebuild_part WHERE rebuild_id = $1")
            .bind(run.id)
            .execute(&mut *tx)
            .await?;
        let cut = db.query(
            "WITH RECURSIVE cuts (part, after_id, last_id) AS (
                 SELECT -1, NULL::text COLLATE \"C\", '' COLLATE \"C\"
                 UNION ALL
                 SELECT part + 1, last_id, (SELECT product_id FROM @product_version WHERE product_id > last_id ORDER BY 1 OFFSET $2 - 1 LIMIT 1)
                 FROM cuts WHERE last_id IS NOT NULL
             ), parts AS (INSERT INTO @rebuild_part (rebuild_id, part, after_id, last_id) SELECT $1, * FROM cuts WHERE part >= 0)
             UPDATE @rebuild SET expected = (SELECT count(*) FROM @product_version) WHERE id = $1",
        );
        cut.bind(run.id)
            .bind(i64::from(self.settings().part_size))
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await?)
    }

    /// Each part is one short statement, so no snapshot is held for long.
    pub(super) async fn export(&self, run: &Run, store: &PartStore, kafka: &Kafka) -> Result<()> {
        let (db, producer) = (self.db(), &self.announcer(kafka).await?);
        let parts = db.rows::<(i32, String, Option<String>)>(
            "SELECT part, after_id, last_id FROM @rebuild_part WHERE rebuild_id = $1 AND exported IS NULL ORDER BY 1",
        );
        let export = |(part, after, last): (i32, String, Option<String>)| async move {
            let entries = db.rows::<Entry>(&Self::entries_sql(
                "v.product_id > $1 AND (v.product_id <= $2 OR $2 IS NULL)",
            ));
            let mut tx = db.begin().await?;
            let mut entries = entries.bind(after).bind(last).fetch(&mut *tx);
            let (mut csv, mut count) = (csv::Writer::from_writer(Vec::new()), 0);
            while let Some(entry) = entries.try_next().await? {
                csv.serialize(Line::new(entry)?)
                    .map_err(|error| Error::fault(error.to_string()))?;
                count += 1;
            }
            drop(entries);
            tx.commit().await?;
            store
                .put(
                    run.id,
                    part,
                    csv.into_inner()
                        .map_err(|error| Error::fault(error.to_string()))?,
                )
                .await?;
            let record = db.query(
                "UPDATE @rebuild_part SET exported = $3 WHERE rebuild_id = $1 AND part = $2 AND exported IS NULL",
            );
            record
                .bind(run.id)
                .bind(part)
                .bind(count)
                .execute(&db.pool)
                .await?;
            crash::point("rebuild:after-export");
            self.announce(producer, run, part).await
        };
        let parts = stream::iter(parts.bind(run.id).fetch_all(&db.pool).await?);
        parts
            .map(export)
            .buffer_unordered(self.settings().parallelism)
            .try_collect()
            .await
    }

    pub(super) async fn await_load(&self, run: &Run, kafka: &Kafka) -> Result<()> {
        let db = self.db();
        loop {
            let progress = db.rows::<(i64, Option<Vec<i32>>)>(
                "SELECT count(*) FILTER (WHERE loaded IS NULL), array_agg(part) FILTER (WHERE loaded IS NULL AND (
                            announced_at IS NULL OR latest < now() - make_interval(secs => $2)))
                 FROM (SELECT *, max(greatest(announced_at, loaded_at)) OVER () AS latest FROM @rebuild_part WHERE rebuild_id = $1) AS parts",
            );
            match progress
                .bind(run.id)
                .bind(SILENCE_SECS)
                .fetch_one(&db.pool)
                .await?
            {
                (0, _) => return Ok(()),
                (_, None) => tokio::time::sleep(Duration::from_millis(100)).await,
                (_, Some(forgotten)) => {
                    let producer = self.announcer(kafka).await?;
                    for part in forgotten {
                        self.announce(&producer, run, part).await?;
                    }
                }
            }
        }
    }

    async fn announcer(&self, kafka: &Kafka) -> Result<FutureProducer<Quiet>> {
        kafka.ensure_topic(&self.parts_topic()).await?;
        Ok(kafka
            .producer_config()
            .set("message.timeout.ms", "5000")
            .create_with_context(Quiet)?)
    }

    async fn announce(&self, producer: &FutureProducer<Quiet>, run: &Run, part: i32) -> Result<()> {
        let (topic, key) = (self.parts_topic(), format!("{}/{part}", run.id));
        let value = serde_json::json!({"rebuild": run.id, "part": part, "index": run.index_name})
            .to_string();
        producer
            .send(
                FutureRecord::to(&topic).key(&key).payload(&value),
                Duration::ZERO,
            )
            .await
            .map_err(|(error, _)| error)?;
        let record = self.db().query(
            "UPDATE @rebuild_part SET announced_at = now() WHERE rebuild_id = $1 AND part = $2",
        );
        record
            .bind(run.id)
            .bind(part)
            .execute(&self.db().pool)
            .await?;
        Ok(())
    }
}
