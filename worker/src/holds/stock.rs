//! Copies SKUs' stock from PostgreSQL to Redis, as absolute values under each SKU's version.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::json;
use tokio::sync::{Mutex, MutexGuard};

use super::gate::{Gate, LoadRequest, Repair};
use crate::platform::{
    Code, Error, Platform, Result,
    postgres::Db,
    redis::Redis,
    task::{Pulse, Step, Task},
};

/// A crowd does not queue for long behind a server that is down.
const LONGEST_QUEUE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct StockLoader {
    db: Db,
    redis: Redis,
    turn: Arc<Mutex<Option<LastLoad>>>,
}

/// What the latest turn found or put in Redis.
pub struct LastLoad {
    skus: Vec<String>,
    ended_at: Instant,
}

/// What a load found.
#[derive(Default)]
pub struct Loaded {
    /// The SKUs that PostgreSQL does not have.
    pub unknown: Vec<String>,
    /// How many SKUs Redis had wrong.
    pub repaired: u64,
}

impl StockLoader {
    pub fn new(platform: &Platform) -> Self {
        Self {
            db: platform.db.clone(),
            redis: platform.redis.clone(),
            turn: Arc::default(),
        }
    }

    /// Lets one request of this process load from PostgreSQL while the others wait for it.
    pub async fn turn(&self) -> Result<MutexGuard<'_, Option<LastLoad>>> {
        tokio::time::timeout(LONGEST_QUEUE, self.turn.lock())
            .await
            .map_err(|_| Error::outage("stock is still being loaded from PostgreSQL"))
    }

    /// Loads stock that a script found missing. A SKU that PostgreSQL lacks is the caller's
    /// mistake.
    pub async fn load_missing(&self, skus: &[String]) -> Result<()> {
        let asked_at = Instant::now();
        let mut turn = self.turn().await?;
        // A crowd that waited for one SKU must not then ask Redis about it one by one.
        if let Some(last) = &*turn
            && last.ended_at > asked_at
            && skus.iter().all(|sku| last.skus.contains(sku))
        {
            return Ok(());
        }
        let gate = Gate::verified(&self.redis).await?;
        // Whoever had the turn before may have loaded them.
        let missing = gate.not_loaded_among(skus).await?;
        let loaded = self.load(&gate, &missing).await?;

        let Some(sku) = loaded.unknown.first() else {
            *turn = Some(LastLoad {
                skus: skus.into(),
                ended_at: Instant::now(),
            });
            return Ok(());
        };
        let error = Error::new(Code::UnknownSku, format!("sku_id: there is no SKU {sku:?}"));
        Err(error.with(json!({ "field": "sku_id", "sku_id": sku })))
    }

    pub async fn load(&self, gate: &Gate, skus: &[String]) -> Result<Loaded> {
        let mut loaded = Loaded::default();
        if skus.is_empty() {
            return Ok(loaded);
        }

        // Listed before PostgreSQL is read, so that an edit which this read misses is carried over.
        gate.list_as_loaded(skus).await?;
        let versions_in_redis = gate.stock_versions(skus).await?;
        let opening = gate.opening().await?;
        let mut rows: Vec<LoadRequest> = self
            .db
            .rows(include_str!("stock.sql"))
            .bind(skus)
            .fetch_all(&self.db.pool)
            .await?;

        for (sku, in_redis) in skus.iter().zip(versions_in_redis) {
            let Some(stock) = rows.iter_mut().find(|row| row.sku_id == *sku) else {
                gate.unload(sku).await?;
                loaded.unknown.push(sku.clone());
                continue;
            };
            // Redis was read first, so it can be ahead only if PostgreSQL was restored from a
            // backup.
            if in_redis.is_some_and(|version| version > stock.version) {
                gate.unload(sku).await?;
            }
            stock.opening.clone_from(&opening);
            if gate.load(stock).await? == Repair::Repaired {
                loaded.repaired += 1;
            }
        }
        Ok(loaded)
    }
}

/// The task that carries SQL edits and cancellations over to Redis.
#[derive(Clone)]
pub struct StockFollower {
    db: Db,
    redis: Redis,
    loader: StockLoader,
}

impl StockFollower {
    pub fn new(platform: &Platform, loader: &StockLoader) -> Self {
        Self {
            db: platform.db.clone(),
            redis: platform.redis.clone(),
            loader: loader.clone(),
        }
    }
}

impl Task for StockFollower {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        let db = &self.db;
        let changes: Vec<(i64, String)> = db
            .rows("SELECT seq, sku_id FROM @stock_change ORDER BY seq LIMIT 1000")
            .fetch_all(&db.pool)
            .await?;
        if changes.is_empty() {
            return Ok(Step::idle_ms(100));
        }
        let (seqs, mut skus): (Vec<_>, Vec<_>) = changes.into_iter().unzip();
        skus.sort_unstable();
        skus.dedup();

        // Stock that nobody has asked for stays out of Redis.
        let gate = Gate::connect(&self.redis).await?;
        let wanted = gate.wanted_among(&skus).await?;
        self.loader.load(&gate, &wanted).await?;

        // By exact number, since a change with a lower one may have committed since the read.
        db.query("DELETE FROM @stock_change WHERE seq = ANY ($1)")
            .bind(seqs)
            .execute(&db.pool)
            .await?;
        Ok(Step::Busy)
    }
}
