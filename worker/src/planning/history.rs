//! The stored runs.

use sqlx::{FromRow, types::Json};
use uuid::Uuid;
use waypost_shared::{
    Instant,
    plan::{PlanEntry, PlanReply, PlanRun, PlanTrace},
    topic::{Match, Topic},
};

use crate::platform::{
    Code, Error, Result,
    postgres::Db,
    task::{Pulse, Step, Task},
};

const MOST_LISTED: u32 = 500;

/// As a task, it removes the runs that are past their retention.
#[derive(Clone)]
pub struct History {
    db: Db,
    days_kept: u32,
}

#[derive(FromRow)]
struct EntryRow {
    id: Uuid,
    at: Instant,
    actor: String,
    text: String,
    plans: i32,
    refusal: Option<String>,
}

#[derive(FromRow)]
struct RunRow {
    at: Instant,
    actor: String,
    text: String,
    reply: Json<PlanReply>,
    trace: Json<PlanTrace>,
}

impl History {
    pub fn new(db: &Db, days_kept: u32) -> Self {
        Self {
            db: db.clone(),
            days_kept,
        }
    }

    /// A run whose id is stored already, as when a command is sent twice, changes nothing.
    pub async fn store(&self, run: &PlanRun) -> Result<()> {
        // PostgreSQL's text cannot hold a NUL.
        let text = run.text.replace('\0', " ");
        self.db
            .query(
                "INSERT INTO @plan_run (id, at, actor, text, reply, trace)
                 VALUES ($1, $2, $3, $4, $5, $6::json)
                 ON CONFLICT DO NOTHING",
            )
            .bind(run.reply.id)
            .bind(run.at)
            .bind(&run.actor)
            .bind(text)
            .bind(Json(&run.reply))
            .bind(serde_json::to_string(&run.trace)?)
            .execute(&self.db.pool)
            .await?;
        Ok(())
    }

    /// A run reads the catalog before it is stored, so that is tried too.
    pub async fn rehearse(&self) -> Result<()> {
        let run = "EXPLAIN INSERT INTO @plan_run (text) SELECT name FROM @product, @sku";
        self.db.rehearse(run).await
    }

    pub async fn latest(&self, limit: u32) -> Result<Vec<PlanEntry>> {
        let rows = self
            .db
            .rows::<EntryRow>(
                "SELECT id, at, actor, text,
                        jsonb_array_length(jsonb_path_query_array(reply, '$.plans[*]')) AS plans,
                        reply #>> '{refusal,code}' AS refusal
                 FROM @plan_run
                 ORDER BY at DESC
                 LIMIT $1",
            )
            .bind(i64::from(limit.min(MOST_LISTED)))
            .fetch_all(&self.db.pool)
            .await?;
        let entries = rows.into_iter().map(|row| PlanEntry {
            id: row.id,
            at: row.at,
            actor: row.actor,
            text: row.text,
            plans: row.plans as u32,
            refusal: row.refusal,
        });
        Ok(entries.collect())
    }

    pub async fn like(&self, part: &str) -> Result<Vec<Match>> {
        let runs: Vec<(String, String)> = self
            .db
            .rows(
                "SELECT id::text, left(text, 100) FROM @plan_run
                 WHERE strpos(id::text, $1) > 0
                 ORDER BY at DESC LIMIT 30",
            )
            .bind(part)
            .fetch_all(&self.db.pool)
            .await?;
        let matches = runs.into_iter().map(|(id, detail)| Match {
            topic: Topic::PlanRun { id },
            detail,
        });
        Ok(matches.collect())
    }

    pub async fn get(&self, id: Uuid) -> Result<PlanRun> {
        let row = self
            .db
            .rows::<RunRow>("SELECT at, actor, text, reply, trace FROM @plan_run WHERE id = $1")
            .bind(id)
            .fetch_optional(&self.db.pool)
            .await?;
        let Some(row) = row else {
            let why = format!("there is no plan run {id}; old ones are removed");
            return Err(Error::new(Code::UnknownPlan, why));
        };
        Ok(PlanRun {
            at: row.at,
            actor: row.actor,
            text: row.text,
            reply: row.reply.0,
            trace: row.trace.0,
        })
    }
}

impl Task for History {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        let pruned = self.db.prune("@plan_run", self.days_kept).await?;
        Ok(Step::after_pruning(pruned))
    }
}
