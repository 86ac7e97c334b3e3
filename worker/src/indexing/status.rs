//! Which indices there are, and how far they are behind.

use std::sync::Arc;

use chrono::Utc;
use sqlx::FromRow;
use waypost_shared::{
    Instant,
    index::{Index, IndexStatus},
};

use super::rebuild::Runs;
use crate::platform::{Platform, Result, postgres::Db, schedule::Schedule, settings::Settings};

/// What indexing has yet to do. Each backlog is counted up to 100,000.
#[derive(FromRow)]
pub struct Backlog {
    /// The products whose text or vector is not searchable yet.
    #[sqlx(try_from = "i64")]
    pub products: u64,
    /// Those of them that are owed a vector.
    #[sqlx(try_from = "i64")]
    pub vectors: u64,
    /// The changes that wait for the index being built.
    #[sqlx(try_from = "i64")]
    pub for_rebuild: u64,
    #[sqlx(try_from = "i64")]
    pub parked: u64,
    oldest_change: Option<Instant>,
}

#[derive(FromRow)]
struct IndexRow {
    name: String,
    state: String,
    model: Option<String>,
    dialect: String,
    created_at: Instant,
    retire_at: Option<Instant>,
}

#[derive(Clone)]
pub struct Reporter {
    db: Db,
    settings: Arc<Settings>,
    runs: Runs,
}

impl Reporter {
    pub fn new(platform: &Platform, runs: &Runs) -> Self {
        Self {
            db: platform.db.clone(),
            settings: platform.settings.clone(),
            runs: runs.clone(),
        }
    }

    pub async fn status(&self, backlog: &Backlog) -> Result<IndexStatus> {
        let schedule = Schedule::of_rebuilds(&self.settings)?;
        Ok(IndexStatus {
            indices: self.indices().await?,
            rebuild: self.runs.latest(1).await?.pop(),
            next_run: schedule.next_after(Utc::now()),
            behind_since: backlog.oldest_change,
        })
    }

    pub async fn backlog(&self) -> Result<Backlog> {
        // One statement counts both, since products move from the text's backlog to the vectors'.
        let db = &self.db;
        let backlog = db
            .rows(
                "WITH text AS (SELECT product_id, since FROM @index_backlog LIMIT 100000),
                      vector AS (SELECT product_id FROM @vector_backlog LIMIT 100000),
                      queued AS (SELECT FROM @rebuild_queue LIMIT 100000),
                      missed AS (SELECT product_id FROM @index_debt
                                 JOIN @search_index ON name = index_name AND state = 'live'
                                 LIMIT 100000),
                      either AS (SELECT product_id FROM text
                                 UNION TABLE missed
                                 UNION SELECT product_id FROM vector)
                 SELECT (SELECT count(*) FROM either) AS products,
                        (SELECT count(*) FROM vector) AS vectors,
                        (SELECT count(*) FROM queued) AS for_rebuild,
                        (SELECT count(*) FROM @index_dead_letter) AS parked,
                        (SELECT min(since) FROM text) AS oldest_change",
            )
            .fetch_one(&db.pool)
            .await?;
        Ok(backlog)
    }

    /// The live index first, and then the newest.
    async fn indices(&self) -> Result<Vec<Index>> {
        let db = &self.db;
        let rows: Vec<IndexRow> = db
            .rows(
                "SELECT name, state, created_at, retire_at,
                        layout #>> '{model,model}' AS model,
                        layout ->> 'dialect' AS dialect
                 FROM @search_index
                 ORDER BY state = 'live' DESC, created_at DESC",
            )
            .fetch_all(&db.pool)
            .await?;
        Ok(rows.into_iter().map(Index::from).collect())
    }
}

impl From<IndexRow> for Index {
    fn from(row: IndexRow) -> Self {
        let model = row.model.as_deref().unwrap_or("no vectors");
        Self {
            model: format!("{model} ({})", row.dialect),
            name: row.name,
            state: row.state,
            created_at: row.created_at,
            retire_at: row.retire_at,
        }
    }
}
