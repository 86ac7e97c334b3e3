//! The record of rebuilds in PostgreSQL. At most one is unfinished.

use chrono::Utc;
use serde_json::Value;
use sqlx::{FromRow, PgExecutor};
use waypost_shared::{
    Instant,
    index::{Phase, Rebuild},
};

use super::RebuildId;
use crate::{
    indexing::targets::Targets,
    platform::{
        Error, Platform, Result, audit,
        lease::Fenced,
        postgres::{Db, Limits, Tx},
    },
};

const MOST_LISTED: u32 = 500;

const UNFINISHED: &str = "
    SELECT id, index_name, phase, requested_by, restore_from
    FROM @rebuild
    WHERE finished_at IS NULL";

/// A rebuild that has not finished.
#[derive(FromRow)]
pub struct Run {
    pub id: RebuildId,
    pub index_name: String,
    #[sqlx(try_from = "String")]
    pub phase: Phase,
    pub requested_by: String,
    /// The snapshot that it starts from, in place of an export.
    pub restore_from: Option<String>,
}

#[derive(Clone)]
pub struct Runs {
    db: Db,
    targets: Targets,
}

impl Runs {
    pub fn new(platform: &Platform, targets: &Targets) -> Self {
        Self {
            db: platform.db.clone(),
            targets: targets.clone(),
        }
    }

    pub async fn unfinished(&self, executor: impl PgExecutor<'_>) -> Result<Option<Run>> {
        Ok(self.db.rows(UNFINISHED).fetch_optional(executor).await?)
    }

    /// The same, once the driver's current write has ended. It can make no other until `tx` ends.
    pub async fn lock_unfinished(&self, tx: &mut Tx) -> Result<Option<Run>> {
        let sql = format!("{UNFINISHED} FOR UPDATE");
        Ok(self.db.rows(&sql).fetch_optional(&mut **tx).await?)
    }

    pub async fn insert(
        &self,
        tx: &mut Tx,
        index: &str,
        by: &str,
        snapshot: Option<&str>,
    ) -> Result<RebuildId> {
        let id = self
            .db
            .value(
                "INSERT INTO @rebuild (index_name, requested_by, restore_from)
                 VALUES ($1, $2, $3)
                 RETURNING id",
            )
            .bind(index)
            .bind(by)
            .bind(snapshot)
            .fetch_one(&mut **tx)
            .await?;
        Ok(id)
    }

    /// Moves the run on to its next phase.
    pub async fn advance(&self, fenced: &mut Fenced, id: RebuildId, phase: Phase) -> Result<()> {
        self.enter(fenced.tx(), id, phase).await
    }

    /// Ends a run whose index is now live, and asks for a snapshot of the one that it replaced.
    pub async fn finish(
        &self,
        fenced: &mut Fenced,
        run: &Run,
        replaced: Option<&str>,
    ) -> Result<()> {
        self.advance(fenced, run.id, Phase::Done).await?;
        if let Some(replaced) = replaced {
            self.db
                .query(
                    "UPDATE @rebuild
                     SET replaced = $2, snapshot = $3, snapshot_state = 'wanted'
                     WHERE id = $1",
                )
                .bind(run.id)
                .bind(replaced)
                .bind(format!("{replaced}-before-{}", run.id))
                .execute(fenced.connection())
                .await?;
        }
        let outcome = format!("rebuild {} is done, and {} is live", run.id, run.index_name);
        audit::note(&self.db, fenced.connection(), "rebuild", &outcome).await
    }

    /// `run` must come from [`Self::lock_unfinished`] in the same transaction.
    pub async fn cancel(&self, tx: &mut Tx, run: &Run) -> Result<()> {
        self.abandon(tx, run, Phase::Cancelled).await
    }

    /// Ends the run as failed.
    pub async fn fail(&self, fenced: &mut Fenced, run: &Run, error: &Error) -> Result<()> {
        let id = run.id;
        let tx = fenced.tx();
        self.abandon(tx, run, Phase::Failed).await?;
        self.db
            .query("UPDATE @rebuild SET error = $2 WHERE id = $1")
            .bind(id)
            .bind(error.to_string())
            .execute(&mut **tx)
            .await?;
        let outcome = format!("rebuild {id} failed, and the live index is unchanged: {error}");
        audit::note(&self.db, &mut **tx, "rebuild", &outcome).await
    }

    /// The latest runs with their counts, newest first.
    pub async fn latest(&self, limit: u32) -> Result<Vec<Rebuild>> {
        let rows: Vec<Value> = self
            .db
            .value(
                "SELECT to_jsonb(run) || to_jsonb(counts) || jsonb_build_object(
                            'index', index_name,
                            'snapshot', CASE WHEN snapshot_state = 'taken' THEN snapshot END)
                 FROM @rebuild AS run,
                      LATERAL (SELECT coalesce(sum(exported), 0) AS exported,
                                      coalesce(sum(loaded), 0) AS loaded,
                                      coalesce(sum(parked), 0) AS parked
                               FROM @rebuild_part
                               WHERE rebuild_id = run.id) AS counts
                 ORDER BY id DESC
                 LIMIT $1",
            )
            .bind(i64::from(limit.min(MOST_LISTED)))
            .fetch_all(&self.db.pool)
            .await?;

        let mut runs = Vec::new();
        for row in rows {
            let mut run: Rebuild = serde_json::from_value(row)?;
            run.seconds_left = seconds_left(&run, Utc::now());
            runs.push(run);
        }
        Ok(runs)
    }

    /// Ends a run without its index going live.
    async fn abandon(&self, tx: &mut Tx, run: &Run, ending: Phase) -> Result<()> {
        tx.limit(Limits::SLOW).await?;
        self.enter(tx, run.id, ending).await?;
        self.targets.discard(tx, &run.index_name).await?;
        self.db
            .query("DELETE FROM @rebuild_queue")
            .execute(&mut **tx)
            .await?;
        Ok(())
    }

    /// Records how long the current phase took, and starts `phase`.
    async fn enter(&self, tx: &mut Tx, id: RebuildId, phase: Phase) -> Result<()> {
        // On the right of each `=`, the columns still have their old values.
        self.db
            .query(
                "UPDATE @rebuild
                 SET phase = $2,
                     phase_since = clock_timestamp(),
                     finished_at = CASE WHEN $3 THEN clock_timestamp() END,
                     phases = phases || jsonb_build_object(
                         'phase', phase,
                         'seconds', extract(epoch FROM clock_timestamp() - phase_since))
                 WHERE id = $1",
            )
            .bind(id)
            .bind(phase.as_str())
            .bind(phase.is_over())
            .execute(&mut **tx)
            .await?;
        Ok(())
    }
}

/// How long the rest of the load will take at the rate so far.
fn seconds_left(run: &Rebuild, now: Instant) -> Option<u64> {
    if run.phase > Phase::Load || run.loaded == 0 {
        return None;
    }
    let elapsed = (now - run.started_at).num_seconds().max(0) as u64;
    let remaining = run.expected.saturating_sub(run.loaded);
    Some(elapsed * remaining / run.loaded)
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    #[test]
    fn time_left_is_estimated_only_while_parts_are_being_loaded() {
        let left = |phase, loaded| {
            let run = Rebuild {
                phase,
                loaded,
                expected: 1000,
                ..Rebuild::default()
            };
            seconds_left(&run, run.started_at + TimeDelta::seconds(10))
        };
        assert_eq!(left(Phase::Load, 250), Some(30));
        assert_eq!(left(Phase::Load, 1100), Some(0));
        assert_eq!(left(Phase::Export, 0), None);
        assert_eq!(left(Phase::Verify, 1000), None);
    }
}
