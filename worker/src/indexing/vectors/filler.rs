//! The task that makes the vectors that are owed. Workers share it by claiming a batch each.

use super::VectorCache;
use crate::{
    indexing::{
        targets::{State, Targets},
        writer::{Embedding, Writer},
    },
    platform::{
        Platform, Result,
        postgres::Db,
        task::{Pulse, Step, Task},
    },
};

const BATCH: i64 = 32;

#[derive(Clone)]
pub struct VectorFiller {
    db: Db,
    targets: Targets,
    cache: VectorCache,
    writer: Writer,
}

impl VectorFiller {
    pub fn new(
        platform: &Platform,
        targets: &Targets,
        cache: &VectorCache,
        writer: &Writer,
    ) -> Self {
        Self {
            db: platform.db.clone(),
            targets: targets.clone(),
            cache: cache.clone(),
            writer: writer.clone(),
        }
    }

    async fn is_any_owed(&self) -> Result<bool> {
        let owed = self
            .db
            .value("SELECT EXISTS (SELECT FROM @vector_backlog WHERE claimed_until < now())")
            .fetch_one(&self.db.pool)
            .await?;
        Ok(owed)
    }

    /// The previous index's model is not waited for, since it may no longer be available.
    async fn are_models_ready(&self) -> Result<bool> {
        let targets = self.targets.all(&self.db.pool).await?;
        Ok(targets
            .iter()
            .filter(|target| target.state != State::Previous && target.layout.model.is_some())
            .all(|target| self.cache.can_embed(&target.layout)))
    }

    /// A claim lapses, so the batch of a worker that died goes to another.
    async fn claim(&self) -> Result<Vec<String>> {
        let ids = self
            .db
            .value(
                "UPDATE @vector_backlog
                 SET claimed_until = now() + interval '20 seconds'
                 WHERE product_id IN (
                     SELECT product_id
                     FROM @vector_backlog
                     WHERE claimed_until < now()
                     ORDER BY claimed_until
                     LIMIT $1
                     FOR UPDATE SKIP LOCKED)
                 RETURNING product_id",
            )
            .bind(BATCH)
            .fetch_all(&self.db.pool)
            .await?;
        Ok(ids)
    }
}

impl Task for VectorFiller {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        // A model that is not ready is no failure here: its own task reports why.
        if !self.is_any_owed().await? || !self.are_models_ready().await? {
            return Ok(Step::idle_ms(200));
        }
        let ids = self.claim().await?;
        self.writer.sync(&ids, Embedding::Now).await?;
        Ok(Step::Busy)
    }
}
