//! Asks the gate, first bringing back from PostgreSQL whatever it finds missing.

use std::time::Instant;

use super::{
    gate::{Gate, Guarded},
    reconciler::Reconciler,
    stock::StockLoader,
};
use crate::platform::{Code, Error, Platform, Result, redis::Redis};

/// One for a recovery, one for a load, one for the answer, and two in case Redis restarts.
const TRIES: usize = 5;

#[derive(Clone)]
pub struct Keeper {
    redis: Redis,
    loader: StockLoader,
    reconciler: Reconciler,
}

impl Keeper {
    pub fn new(platform: &Platform, loader: &StockLoader, reconciler: &Reconciler) -> Self {
        Self {
            redis: platform.redis.clone(),
            loader: loader.clone(),
            reconciler: reconciler.clone(),
        }
    }

    /// Never answers from state that Redis has lost. That is recovered first, or this fails as an
    /// outage. A SKU that PostgreSQL lacks too fails with [`Code::UnknownSku`].
    pub async fn ask<T, F>(&self, question: impl Fn(Gate) -> F + Sync) -> Result<T>
    where
        F: Future<Output = Result<Guarded<T>>>,
    {
        let question = &question;
        self.insist(|| async move { question(self.gate().await?).await })
            .await
    }

    /// As [`Self::ask`], for a question that finds its own way to the gate.
    pub async fn insist<T, F>(&self, question: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<Guarded<T>>>,
    {
        let mut tries = 0;
        while tries < TRIES {
            let asked_at = Instant::now();
            // Mending is rare and its futures are large, so they are kept out of every caller's.
            match question().await? {
                Guarded::Answer(answer) => return Ok(answer),
                Guarded::NotRecovered => self.reconciler.recover().await?,
                Guarded::NotLoaded(skus) => {
                    Box::pin(self.loader.load_missing(&skus, asked_at)).await?
                }
                // Each run drops some of the lapsed claims, so this comes to an end.
                Guarded::Again => continue,
            }
            tries += 1;
        }
        let message = "Redis keeps losing the stock that is loaded into it";
        Err(Error::new(Code::StockNotKept, message))
    }

    /// The gate itself, for what is safe whatever Redis has lost.
    pub async fn gate(&self) -> Result<Gate> {
        Gate::connect(&self.redis).await
    }
}
