//! The task that carries SQL edits and cancellations over to Redis.

use super::StockLoader;
use crate::{
    holds::gate::Gate,
    platform::{
        Platform, Result,
        postgres::Db,
        redis::Redis,
        task::{Pulse, Step, Task},
    },
};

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
