//! The heartbeats of workers that cannot reach Redis, kept in PostgreSQL for the others to show.
//!
//! Without them such a worker would drop out of the summary, and all would seem well while it
//! failed every hold.

use super::heartbeats::Heartbeat;
use crate::platform::{Result, postgres::Db};

pub async fn store(db: &Db, heartbeat: &Heartbeat) -> Result<()> {
    db.query(
        "WITH forgotten AS (
             DELETE FROM @stranded_worker WHERE id <> $1 AND seen_at < now() - interval '1 hour'
         )
         INSERT INTO @stranded_worker (id, heartbeat) VALUES ($1, $2)
         ON CONFLICT (id) DO UPDATE SET heartbeat = excluded.heartbeat, seen_at = now()",
    )
    .bind(&heartbeat.worker.id)
    .bind(serde_json::to_string(heartbeat)?)
    .execute(&db.pool)
    .await?;
    Ok(())
}

/// A stranded worker waits for Redis before each heartbeat, so it is given longer than the others.
pub async fn recent(db: &Db) -> Result<Vec<Heartbeat>> {
    let stored: Vec<String> = db
        .value(
            "SELECT heartbeat FROM @stranded_worker WHERE seen_at > now() - interval '10 seconds'",
        )
        .fetch_all(&db.pool)
        .await?;
    let readable = stored
        .iter()
        .filter_map(|json| serde_json::from_str(json).ok());
    Ok(readable.collect())
}
