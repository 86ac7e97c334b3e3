//! The task that clears up after rebuilds: their parts, snapshots, indices and records.
//!
//! One worker does it at a time, under a lease.

use std::time::Instant;

use super::{
    alias::Alias,
    indices::Indices,
    rebuild::{PartStore, RebuildId},
    snapshots::Snapshots,
    targets::Targets,
    upkeep::housekeeping_lease,
};
use crate::platform::{
    Platform, Result,
    stall::Stall,
    task::{Pulse, Step, Task},
};

pub struct Housekeeper {
    pub platform: Platform,
    pub store: PartStore,
    pub targets: Targets,
    pub indices: Indices,
    pub alias: Alias,
    pub snapshots: Snapshots,
    pub stall: Stall,
}

impl Task for Housekeeper {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        let began = Instant::now();
        let lease = housekeeping_lease(&self.platform);
        if !self.stall.is_standing_back()
            && let Some(tenure) = lease.take().await?
        {
            let done = lease.renewing(&tenure, self.do_chores()).await;
            if done.is_ok() {
                self.stall.end();
            } else if self.stall.calls_for_giving_way(began) {
                lease.release().await?;
            }
            done?;
        }
        Ok(Step::idle_ms(2000))
    }

    async fn finish(self) {
        // If this fails, the lease lapses.
        let _ = housekeeping_lease(&self.platform).release().await;
    }
}

impl Housekeeper {
    async fn do_chores(&self) -> Result<()> {
        // Every chore is tried even if an earlier one failed, and each is safe to repeat.
        let results = [
            self.delete_parts().await,
            self.snapshots.tend().await,
            self.delete_indices().await,
            self.alias.mend().await,
            self.forget_runs().await,
        ];
        results.into_iter().collect()
    }

    async fn delete_parts(&self) -> Result<()> {
        let db = &self.platform.db;
        let runs: Vec<RebuildId> = db
            .value(
                "SELECT id
                 FROM @rebuild
                 WHERE NOT parts_deleted AND finished_at <= now() - make_interval(secs => $1)",
            )
            .bind(self.platform.settings.indexing.keep_parts_hours * 3600.0)
            .fetch_all(&db.pool)
            .await?;
        for run in runs {
            self.store.delete_run(run).await?;
            db.query("UPDATE @rebuild SET parts_deleted = true WHERE id = $1")
                .bind(run)
                .execute(&db.pool)
                .await?;
        }
        Ok(())
    }

    async fn delete_indices(&self) -> Result<()> {
        for name in self.targets.expired().await? {
            // It is retired under the alias's lock, so that a rollback cannot pick it as it goes.
            let mut tx = self.platform.db.begin().await?;
            self.alias.lock(&mut tx).await?;
            if self.alias.indices().await?.contains(&name) {
                continue;
            }
            self.targets.retire(&mut *tx, &name).await?;
            tx.commit().await?;

            // The row goes only once the engine has let the index go, so none is orphaned.
            self.indices.delete(&name).await?;
            self.targets.forget(&name).await?;
        }
        Ok(())
    }

    /// A run is remembered for as long as the audit is, and until it has nothing left to clear up.
    async fn forget_runs(&self) -> Result<()> {
        let db = &self.platform.db;
        db.query(
            "DELETE FROM @rebuild
             WHERE finished_at < now() - make_interval(days => $1)
               AND parts_deleted
               AND coalesce(snapshot_state, 'gone') = 'gone'",
        )
        .bind(self.platform.settings.retention.audit_days as i32)
        .execute(&db.pool)
        .await?;
        Ok(())
    }
}
