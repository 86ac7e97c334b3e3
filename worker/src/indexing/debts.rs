//! The changes that an index has missed, and the task that makes them up.
//!
//! The live index never waits for another. What the other did not take is noted here, and it must
//! have all of that before it can go live.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{
    targets::{State, Targets},
    writer::Writer,
};
use crate::{
    platform::{
        Code, Platform, Result, audit,
        postgres::{Db, column},
        task::{Pulse, Step, Task},
    },
    search::Entry,
};

/// After a failed write, an index's changes go straight to its debt for this long.
const AVOID_FOR: Duration = Duration::from_secs(10);

const BATCH: i64 = 500;

#[derive(Clone)]
pub struct Debts {
    db: Db,
    failed_at: Arc<Mutex<HashMap<String, Instant>>>,
}

impl Debts {
    pub fn new(platform: &Platform) -> Self {
        Self {
            db: platform.db.clone(),
            failed_at: Arc::default(),
        }
    }

    pub fn avoid(&self, index: &str) {
        self.failed_at.lock().insert(index.into(), Instant::now());
    }

    pub fn is_avoided(&self, index: &str) -> bool {
        let mut failed_at = self.failed_at.lock();
        failed_at.retain(|_, at| at.elapsed() < AVOID_FOR);
        failed_at.contains_key(index)
    }

    pub async fn add(&self, index: &str, entries: &[Entry]) -> Result<()> {
        // Rows are locked in the order of their ids, so that two writers cannot deadlock.
        self.db
            .query(
                "INSERT INTO @index_debt AS known (index_name, product_id, version)
                 SELECT name, product_id, version
                 FROM @search_index, unnest($2::text[], $3::bigint[]) AS missed (product_id, version)
                 WHERE name = $1
                 ORDER BY product_id
                 ON CONFLICT (index_name, product_id)
                 DO UPDATE SET version = greatest(known.version, excluded.version)",
            )
            .bind(index)
            .bind(column(entries, |entry| entry.id.as_str()))
            .bind(column(entries, |entry| entry.version))
            .execute(&self.db.pool)
            .await?;
        Ok(())
    }

    /// Some of the products that the index has missed, each with the version missed.
    pub async fn some(&self, index: &str) -> Result<(Vec<String>, Vec<i64>)> {
        let missed: Vec<(String, i64)> = self
            .db
            .rows("SELECT product_id, version FROM @index_debt WHERE index_name = $1 LIMIT $2")
            .bind(index)
            .bind(BATCH)
            .fetch_all(&self.db.pool)
            .await?;
        Ok(missed.into_iter().unzip())
    }

    /// A product that has been missed again since then has another version, and stays.
    pub async fn remove(&self, index: &str, ids: &[String], versions: &[i64]) -> Result<()> {
        self.db
            .query(
                "DELETE FROM @index_debt
                 WHERE index_name = $1
                   AND (product_id, version) IN (SELECT * FROM unnest($2::text[], $3::bigint[]))",
            )
            .bind(index)
            .bind(ids)
            .bind(versions)
            .execute(&self.db.pool)
            .await?;
        Ok(())
    }
}

/// Any number of workers may run it.
pub struct CatchUp {
    db: Db,
    targets: Targets,
    writer: Writer,
}

impl CatchUp {
    pub fn new(platform: &Platform, targets: &Targets, writer: &Writer) -> Self {
        Self {
            db: platform.db.clone(),
            targets: targets.clone(),
            writer: writer.clone(),
        }
    }
}

impl Task for CatchUp {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        let mut step = Ok(Step::idle_ms(500));
        for target in self.targets.all(&self.db.pool).await? {
            match self.writer.make_up_some(&target).await {
                Ok(0) => {}
                Ok(_) => step = step.and(Ok(Step::Busy)),
                Err(error) if error.code() == Code::IndexMissing && target.state != State::Live => {
                    self.targets.retire(&self.db.pool, &target.name).await?;
                    let outcome = format!("{} has gone from the engine", target.name);
                    audit::note(&self.db, &self.db.pool, "retire index", &outcome).await?;
                }
                // The other indices are still caught up.
                Err(error) => step = Err(error),
            }
        }
        step
    }
}
