//! The task that loads stock before its sale opens, so that the first buyers need not wait for it.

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

const SKUS_IN_A_STEP: usize = 100;

#[derive(Clone)]
pub struct Opener {
    db: Db,
    redis: Redis,
    loader: StockLoader,
}

impl Opener {
    pub fn new(platform: &Platform, loader: &StockLoader) -> Self {
        Self {
            db: platform.db.clone(),
            redis: platform.redis.clone(),
            loader: loader.clone(),
        }
    }
}

impl Task for Opener {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        let db = &self.db;
        let opening: Vec<String> = db
            .value(
                "SELECT id FROM @sku
                 WHERE sale_from BETWEEN now() - interval '1 minute' AND now() + interval '10 minutes'
                   AND NOT (withdrawn OR cancelled)
                 ORDER BY sale_from, date, id
                 LIMIT 5000",
            )
            .fetch_all(&db.pool)
            .await?;

        // What is loaded before a recovery does not count, and the sweeper is about to begin one.
        let gate = Gate::connect(&self.redis).await?;
        let mut missing = gate.not_loaded_among(&opening).await?;
        if missing.is_empty() || !gate.is_recovered().await? {
            return Ok(Step::idle_ms(1000));
        }
        missing.truncate(SKUS_IN_A_STEP);
        self.loader.load(&gate, &missing).await?;
        Ok(Step::Busy)
    }
}
