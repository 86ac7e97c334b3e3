//! How far the index is behind, and what its rebuilds have done.

use chrono::Utc;
use serde_json::Value;
use waypost_shared::{
    Instant,
    index::{Index, IndexStatus, Phase, Rebuild},
    status::Queues,
};

use super::Indexing;
use crate::platform::{Result, schedule::Schedule};

impl Indexing {
    /// Fills in the indexer's queues, and returns its number of dead letters with the status.
    pub async fn status(&self, queues: &mut Queues) -> Result<(IndexStatus, u64)> {
        let db = self.db();
        // Text and vectors are counted in one snapshot, since products move from one backlog to the other.
        let counts = db.rows::<(i64, i64, i64, i64, Option<Instant>)>(
            "WITH text AS (SELECT product_id, since FROM @index_backlog LIMIT 100000),
                  vector AS (SELECT product_id FROM @vector_backlog LIMIT 100000)
             SELECT (SELECT count(*) FROM (SELECT product_id FROM text UNION TABLE vector) AS waiting), (SELECT count(*) FROM vector),
                    (SELECT count(*) FROM (SELECT FROM @rebuild_queue LIMIT 100000) AS queued),
                    (SELECT count(*) FROM @index_dead_letter), (SELECT min(since) FROM text)",
        );
        let (waiting, vectors, queued, parked, behind_since) = counts.fetch_one(&db.pool).await?;
        (queues.indexing, queues.vectors, queues.rebuild) = (
            Some(waiting as u64),
            Some(vectors as u64),
            Some(queued as u64),
        );
        let indices = db.rows::<(String, String, String, Instant, Option<Instant>)>(
            "SELECT name, state, coalesce(layout #>> '{model,model}', 'no vectors') || ' (' || (layout ->> 'dialect') || ')',
                    created_at, retire_at
             FROM @search_index ORDER BY state = 'live' DESC, created_at DESC",
        );
        let indices = indices.fetch_all(&db.pool).await?.into_iter();
        let status = IndexStatus {
            indices: indices
                .map(|(name, state, model, created_at, retire_at)| Index {
                    name,
                    state,
                    model,
                    created_at,
                    retire_at,
                })
                .collect(),
            rebuild: self.rebuilds(1).await?.pop(),
            next_run: self.rebuild_schedule()?.next_after(Utc::now()),
            behind_since,
        };
        Ok((status, parked as u64))
    }

    pub(super) fn rebuild_schedule(&self) -> Result<Schedule> {
        Schedule::new(
            "indexing.rebuild_cron",
            &self.settings().rebuild_cron,
            self.platform.settings.time_zone,
        )
    }

    /// Newest first.
    pub async fn rebuilds(&self, limit: u32) -> Result<Vec<Rebuild>> {
        let rows = self.db().value::<Value>(
            "SELECT to_jsonb(r) || to_jsonb(parts) || jsonb_build_object(
                        'index', index_name, 'snapshot', CASE WHEN snapshot_state = 'taken' THEN snapshot END)
             FROM @rebuild AS r, LATERAL (
                 SELECT coalesce(sum(exported), 0) AS exported, coalesce(sum(loaded), 0) AS loaded, coalesce(sum(parked), 0) AS parked
                 FROM @rebuild_part WHERE rebuild_id = r.id) AS parts
             ORDER BY id DESC LIMIT $1",
        );
        let rebuild = |row| {
            let mut run: Rebuild = serde_json::from_value(row)?;
            let elapsed = (Utc::now() - run.started_at).num_seconds().max(0) as u64;
            run.seconds_left = (run.phase <= Phase::Load && run.loaded > 0)
                .then(|| elapsed * run.expected.saturating_sub(run.loaded) / run.loaded);
            Ok(run)
        };
        rows.bind(i64::from(limit.min(500)))
            .fetch_all(&self.db().pool)
            .await?
            .into_iter()
            .map(rebuild)
            .collect()
    }
}
