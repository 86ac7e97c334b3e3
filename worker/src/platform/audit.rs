//! The record of who changed what, and of what jobs did by themselves.

use serde_json::json;
use sqlx::PgExecutor;
use uuid::Uuid;
use waypost_shared::{Instant, command::Activity};

use super::{Result, postgres::Db};

/// Records something a job did, for the console's activity list.
pub async fn note(
    db: &Db,
    executor: impl PgExecutor<'_>,
    action: &str,
    outcome: &str,
) -> Result<()> {
    tracing::info!("{action}: {outcome}");
    let insert =
        db.query("INSERT INTO @audit (id, actor, action, receipt) VALUES ($1, 'worker', $2, $3)");
    insert
        .bind(Uuid::now_v7())
        .bind(action)
        .bind(json!({ "message": outcome }))
        .execute(executor)
        .await?;
    Ok(())
}

pub async fn recent(db: &Db, limit: u32) -> Result<Vec<Activity>> {
    let rows = db.rows::<(Uuid, Instant, String, String, Option<String>, String)>(
        "SELECT id, at, actor, action, reason, coalesce(receipt->>'message', '') FROM @audit ORDER BY at DESC LIMIT $1",
    );
    let rows = rows
        .bind(i64::from(limit.min(1000)))
        .fetch_all(&db.pool)
        .await?;
    let activity = |(id, at, actor, action, reason, outcome): (Uuid, _, _, _, _, _)| Activity {
        id: id.to_string(),
        at,
        actor,
        action,
        reason,
        outcome,
    };
    Ok(rows.into_iter().map(activity).collect())
}
