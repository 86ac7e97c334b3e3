//! Which jobs an operator has paused. A pause is stored, so it holds on every worker until resumed.

use std::time::Duration;

use waypost_shared::ids::JobName;

use crate::{
    outbox::{Ledger, Sources},
    platform::{
        Error, Platform, Result,
        postgres::{Db, Tx},
        task::Board,
    },
};

const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Switch {
    Paused,
    Running,
}

#[derive(Clone)]
pub struct Pauses {
    db: Db,
    board: Board,
    sources: Sources,
}

impl Pauses {
    pub fn new(platform: &Platform, board: &Board, sources: &Sources) -> Self {
        Self {
            db: platform.db.clone(),
            board: board.clone(),
            sources: sources.clone(),
        }
    }

    pub async fn set(&self, tx: &mut Tx, job: &JobName, switch: Switch) -> Result<()> {
        // A relay's pause is kept in its source's database, which is all that a relay needs.
        if let Some(source) = job.source() {
            let ledger = Ledger::of(self.sources.named(source)?);
            return ledger.set_paused(switch == Switch::Paused).await;
        }

        let pausable = self.board.pausable();
        if !pausable.contains(job) {
            return Err(not_pausable(job, &pausable));
        }
        let sql = match switch {
            Switch::Paused => "INSERT INTO @paused_job (name) VALUES ($1) ON CONFLICT DO NOTHING",
            Switch::Running => "DELETE FROM @paused_job WHERE name = $1",
        };
        self.db
            .query(sql)
            .bind(job.to_string())
            .execute(&mut **tx)
            .await?;
        Ok(())
    }

    /// The paused jobs other than relays, by name.
    pub async fn stored(&self) -> Result<Vec<String>> {
        let names = self
            .db
            .value("SELECT name FROM @paused_job ORDER BY name")
            .fetch_all(&self.db.pool)
            .await?;
        Ok(names)
    }

    /// Passes the stored pauses on to this worker's tasks.
    pub async fn refresh(&self) -> Result<()> {
        let Ok(names) = tokio::time::timeout(PATIENCE, self.stored()).await else {
            return Err(Error::outage(
                "PostgreSQL is slow to say which jobs are paused",
            ));
        };
        let paused = names?.iter().map(|name| name.as_str().into()).collect();
        self.board.set_paused(paused);
        Ok(())
    }
}

fn not_pausable(job: &JobName, pausable: &[JobName]) -> Error {
    let mut names = vec![JobName::relay("SOURCE").to_string()];
    names.extend(pausable.iter().map(JobName::to_string));
    let job = job.to_string();
    let why = format!("{job:?} cannot be paused; these can: {}", names.join(", "));
    Error::invalid("job", why)
}
