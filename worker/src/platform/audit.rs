//! The record of who changed what, and of what jobs did by themselves.

use serde_json::json;
use sqlx::{FromRow, PgExecutor};
use uuid::Uuid;
use waypost_shared::{Instant, command::Activity};

use super::{
    Platform, Result,
    postgres::Db,
    task::{Pulse, Step, Task},
};

const MOST_LISTED: u32 = 1000;

/// Records something a job did, for the console's activity list.
pub async fn note(
    db: &Db,
    executor: impl PgExecutor<'_>,
    action: &str,
    outcome: &str,
) -> Result<()> {
    tracing::info!("{action}: {outcome}");
    note_by(db, executor, "worker", action, outcome).await
}

/// Records something that was done for `actor`.
pub async fn note_by(
    db: &Db,
    executor: impl PgExecutor<'_>,
    actor: &str,
    action: &str,
    outcome: &str,
) -> Result<()> {
    db.query("INSERT INTO @audit (id, actor, action, receipt) VALUES ($1, $2, $3, $4)")
        .bind(Uuid::now_v7())
        .bind(actor)
        .bind(action)
        .bind(json!({ "message": outcome }))
        .execute(executor)
        .await?;
    Ok(())
}

#[derive(FromRow)]
struct Line {
    id: Uuid,
    at: Instant,
    actor: String,
    action: String,
    reason: Option<String>,
    outcome: String,
}

/// The latest lines, newest first.
pub async fn recent(db: &Db, limit: u32) -> Result<Vec<Activity>> {
    let lines: Vec<Line> = db
        .rows(
            "SELECT id, at, actor, action, reason, coalesce(receipt->>'message', '') AS outcome
             FROM @audit
             WHERE at BETWEEN '1970-01-01Z' AND '9999-01-01Z'
             ORDER BY at DESC
             LIMIT $1",
        )
        .bind(i64::from(limit.min(MOST_LISTED)))
        .fetch_all(&db.pool)
        .await?;
    let activities = lines.into_iter().map(|line| Activity {
        id: line.id.to_string(),
        at: line.at,
        actor: line.actor,
        action: line.action,
        reason: line.reason,
        outcome: line.outcome,
    });
    Ok(activities.collect())
}

/// Removes the lines that are older than `retention.audit_days`.
pub struct Pruner {
    db: Db,
    days: u32,
}

impl Pruner {
    pub fn new(platform: &Platform) -> Self {
        Self {
            db: platform.db.clone(),
            days: platform.settings.retention.audit_days,
        }
    }
}

impl Task for Pruner {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        let pruned = self.db.prune("@audit", self.days).await?;
        Ok(Step::after_pruning(pruned))
    }
}
