//! Asks the gate, first bringing back from PostgreSQL whatever it finds missing.

use std::sync::Arc;

use super::{
    gate::{Gate, Guarded, Rules},
    reconciler::Reconciler,
    stock::StockLoader,
};
use crate::platform::{Code, Error, Platform, Result, redis::Redis, settings::Settings};

/// One for a recovery, one for a load, one for the answer, and two in case Redis restarts.
const TRIES: usize = 5;

#[derive(Clone)]
pub struct Keeper {
    redis: Redis,
    settings: Arc<Settings>,
    loader: StockLoader,
    reconciler: Reconciler,
}

impl Keeper {
    pub fn new(platform: &Platform, loader: &StockLoader, reconciler: &Reconciler) -> Self {
        Self {
            redis: platform.redis.clone(),
            settings: platform.settings.clone(),
            loader: loader.clone(),
            reconciler: reconciler.clone(),
        }
    }

    /// Never answers from state that Redis has lost. That is recovered first, or this fails as an
    /// outage. A SKU that PostgreSQL lacks too fails with [`Code::UnknownSku`].
    pub async fn ask<T, F>(&self, question: impl Fn(Gate) -> F) -> Result<T>
    where
        F: Future<Output = Result<Guarded<T>>>,
    {
        for _ in 0..TRIES {
            let gate = self.gate().await?;
            match question(gate).await? {
                Guarded::Answer(answer) => return Ok(answer),
                Guarded::NotRecovered => self.reconciler.recover().await?,
                Guarded::NotLoaded(skus) => self.loader.load_missing(&skus).await?,
            }
        }
        let message = "Redis keeps losing the stock that is loaded into it";
        Err(Error::new(Code::StockNotKept, message))
    }

    /// The gate itself, for what is safe whatever Redis has lost.
    pub async fn gate(&self) -> Result<Gate> {
        Gate::connect(&self.redis).await
    }

    /// The rules of sale as they stand now.
    pub fn rules(&self) -> Rules {
        Rules {
            today: self.settings.today(),
            default_limit: self.settings.holds.limit_per_holder,
        }
    }
}
