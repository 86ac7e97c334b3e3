//! A run's last phases: catching up or restoring, verifying, and moving the alias.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use waypost_shared::index::Phase;

use super::run::Run;
use crate::{
    indexing::{
        Indexing,
        targets::{State, Target, write_alias},
    },
    platform::{Error, Result, audit, crash},
    search::Method,
};

/// How long verification waits for the next vector before it gives up.
const VECTOR_PATIENCE: Duration = Duration::from_secs(300);

impl Indexing {
    async fn loaded_target(&self, run: &Run) -> Result<Target> {
        let target = self
            .target(State::Loaded)
            .await?
            .filter(|target| target.name == run.index_name);
        target.ok_or_else(|| Error::fault(format!("the new index {} has gone", run.index_name)))
    }

    /// From here on changes are written to the new index directly, so the queue can only shrink.
    pub(super) async fn catch_up(&self, run: &Run) -> Result<()> {
        let (db, mut tx) = (self.db(), self.fenced(run).await?);
        let direct = db.query(
            "UPDATE @search_index SET state = 'loaded' WHERE name = $1 AND state = 'building'",
        );
        direct.bind(&run.index_name).execute(&mut *tx).await?;
        tx.commit().await?;
        let target = self.loaded_target(run).await?;
        loop {
            let queued = db.rows::<(i64, String)>(
                "SELECT seq, product_id FROM @rebuild_queue ORDER BY seq LIMIT 1000",
            );
            let (done, ids): (Vec<_>, Vec<_>) =
                queued.fetch_all(&db.pool).await?.into_iter().unzip();
            if done.is_empty() {
                return Ok(());
            }
            self.write_cached(&target, &self.entries(&ids).await?, false)
                .await?;
            db.query("DELETE FROM @rebuild_queue WHERE seq = ANY ($1)")
                .bind(done)
                .execute(&db.pool)
                .await?;
        }
    }

    /// Restores a snapshot under the run's index name, then brings it up to date from the database.
    pub(super) async fn restore(&self, run: &Run) -> Result<()> {
        let (name, snapshot) = (
            &run.index_name,
            run.restore_from.as_deref().unwrap_or_default(),
        );
        if self.engine.layout(name).await?.is_none() {
            let body = json!({"rename_pattern": ".+", "rename_replacement": name, "include_aliases": false});
            self.engine
                .call(
                    Method::Post,
                    &format!("_snapshot/{}/{snapshot}/_restore", self.repository()),
                    &body,
                )
                .await?;
        }
        let restored = |shards: &Value| {
            shards.as_array().is_some_and(|shards| {
                shards
                    .iter()
                    .all(|shard| shard["prirep"] == "r" || shard["state"] == "STARTED")
            })
        };
        while let shards = self
            .engine
            .get(&format!(
                "_cat/shards/{name}?format=json&h=prirep,state,unassigned.reason"
            ))
            .await?
            && !restored(&shards)
        {
            if shards.as_array().into_iter().flatten().any(|shard| {
                shard["prirep"] == "p"
                    && shard["state"] == "UNASSIGNED"
                    && shard["unassigned.reason"] == "ALLOCATION_FAILED"
            }) {
                return Err(Error::fault(format!(
                    "the engine could not restore snapshot {snapshot}; it may be damaged"
                )));
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        self.engine
            .call(
                Method::Put,
                &format!("{name}/_alias/{}", write_alias(name)),
                &Value::Null,
            )
            .await?;
        let layout = self
            .engine
            .layout(name)
            .await?
            .ok_or_else(|| Error::fault(format!("snapshot {snapshot} held no index")))?;
        let mut tx = self.fenced(run).await?;
        self.register(&mut tx, name, State::Loaded, &layout).await?;
        tx.commit().await?;
        self.audit_index(&self.loaded_target(run).await?, true, || ())
            .await
            .map(drop)
    }

    async fn count(&self, index: &str, query: Value) -> Result<u64> {
        let reply = self
            .engine
            .call(
                Method::Post,
                &format!("{index}/_count"),
                &json!({"query": query}),
            )
            .await?;
        Ok(reply["count"].as_u64().unwrap_or(0))
    }

    /// The share of an index's products that have a vector.
    async fn coverage(&self, index: &str) -> Result<f64> {
        let products = self
            .count(index, json!({"term": {"deleted": false}}))
            .await?;
        let vectors = self
            .count(index, json!({"term": {"has_vector": true}}))
            .await?;
        Ok(if products == 0 {
            1.0
        } else {
            vectors as f64 / products as f64
        })
    }

    pub(super) async fn verify(&self, run: &Run) -> Result<()> {
        crash::point("rebuild:before-verify");
        let (target, name) = (self.loaded_target(run).await?, &run.index_name);
        self.open_for_search(name).await?;
        self.engine
            .call(Method::Post, &format!("{name}/_refresh"), &Value::Null)
            .await?;
        let counts = self.rebuilds(1).await?.pop().unwrap_or_default();
        // Deleted products leave tombstones, so an index that is whole can never hold fewer than were exported.
        let (found, wanted) = (
            self.count(name, json!({"match_all": {}})).await?,
            counts.expected.max(counts.exported),
        );
        if found + counts.parked < wanted
            || counts.parked > (wanted / 100).max(5)
            || (found == 0 && wanted > 0)
        {
            return Err(Error::fault(format!(
                "the new index is short: {found} documents of {wanted}, with {} parked",
                counts.parked
            )));
        }

        let live = self.live().await?;
        let has_live = self.engine.layout(&live.name).await?.is_some()
            && self
                .count(&live.name, json!({"term": {"has_vector": true}}))
                .await?
                > 0;
        let needed = if has_live && target.layout.model.is_some() {
            self.coverage(&live.name).await? - 0.01
        } else {
            0.0
        };
        let (mut best, mut improved_at) = (0.0, Instant::now());
        loop {
            let coverage = self.coverage(name).await?;
            if coverage >= needed {
                return Ok(());
            } else if coverage > best {
                (best, improved_at) = (coverage, Instant::now());
            } else if improved_at.elapsed() > VECTOR_PATIENCE {
                let (found, needed) = (coverage * 100.0, needed * 100.0);
                return Err(Error::fault(format!(
                    "{found:.0}% of the new index has vectors, where the live one has {needed:.0}%; is the embedder down?"
                )));
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    pub(super) async fn swap(&self, run: &Run) -> Result<()> {
        let (db, mut tx) = (self.db(), self.fenced(run).await?);
        let replaced = self.make_live(&mut tx, &run.index_name).await?;
        self.enter(&mut tx, run.id, Phase::Done).await?;
        let snapshot = db.query(
            "UPDATE @rebuild SET replaced = $2, snapshot = $2 || '-before-' || id, snapshot_state = 'wanted' WHERE id = $1 AND $2 IS NOT NULL",
        );
        snapshot
            .bind(run.id)
            .bind(replaced)
            .execute(&mut *tx)
            .await?;
        audit::note(
            db,
            &mut *tx,
            "rebuild",
            &format!("rebuild {} is done, and {} is live", run.id, run.index_name),
        )
        .await?;
        Ok(tx.commit().await?)
    }
}
