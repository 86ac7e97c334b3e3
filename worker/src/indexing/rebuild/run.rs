//! Drives a run through its phases while holding the lock.

use std::time::Duration;

use sqlx::FromRow;
use waypost_shared::{index::Phase, keys::FULL_INDEXING_LOCK, text::grouped};

use super::PartStore;
use crate::{
    indexing::Indexing,
    platform::{
        Code, Error, Result, audit,
        kafka::Kafka,
        lock::Lock,
        postgres::Tx,
        task::{Pulse, Step},
    },
};

#[derive(FromRow)]
pub(super) struct Run {
    pub id: i64,
    pub index_name: String,
    #[sqlx(try_from = "String")]
    pub phase: Phase,
    pub fence: i64,
    pub restore_from: Option<String>,
}

impl Indexing {
    /// One step of the rebuild task: starts the nightly run when it is due, and carries on any run that has no driver.
    pub async fn rebuild_when_asked(
        &self,
        store: &PartStore,
        kafka: &Kafka,
        pulse: &Pulse,
    ) -> Result<Step> {
        let db = self.db();
        let running =
            db.value::<bool>("SELECT EXISTS (SELECT FROM @rebuild WHERE finished_at IS NULL)");
        if !running.fetch_one(&db.pool).await? {
            let Some(mut claim) = self.rebuild_schedule()?.claim(db).await? else {
                return Ok(Step::idle_ms(200));
            };
            self.request_rebuild(&mut claim, "schedule", None).await?;
            claim.commit().await?;
        }
        let lock = Lock {
            redis: self.platform.redis.clone(),
            name: FULL_INDEXING_LOCK.into(),
            owner: self.platform.worker_id.to_string(),

            waiting: "other rebuilds and rollbacks",
        };
        if !lock.take("starting").await? {
            return Ok(Step::idle_ms(500));
        }
        let take_over = db.rows::<Run>(
            "UPDATE @rebuild SET fence = fence + 1 WHERE finished_at IS NULL RETURNING *",
        );
        let result = match take_over.fetch_optional(&db.pool).await? {
            Some(run) => tokio::select! {
                            biased;
                            result = self.drive(&run, store, kafka) => result.map(|()| Step::Busy),
            // The rest gives a rival the first chance at a lock that was taken away.
                            result = self.keep_lock(&run, &lock, pulse) => result.map(|()| Step::idle_ms(1500)),
                            () = pulse.stop.cancelled() => Ok(Step::Busy),
                        },
            None => Ok(Step::Busy),
        };
        // During an outage the lock stays, so that the console still shows who is trying.
        if result.is_ok() {
            lock.release().await;
        }
        result
    }

    /// Returns when the run is no longer this worker's to drive.
    async fn keep_lock(&self, run: &Run, lock: &Lock, pulse: &Pulse) -> Result<()> {
        loop {
            let latest = self
                .rebuilds(1)
                .await?
                .pop()
                .filter(|latest| latest.id == run.id && !latest.phase.is_over());
            let Some(now) = latest.filter(|_| !pulse.is_paused()) else {
                return Ok(());
            };
            let progress = format!(
                "rebuild {}: {}, {} of {} loaded",
                now.id,
                now.phase,
                grouped(now.loaded as i64),
                grouped(now.expected as i64)
            );
            pulse.beat(&progress);
            if !lock.renew(&progress).await? {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    async fn drive(&self, run: &Run, store: &PartStore, kafka: &Kafka) -> Result<()> {
        let mut phase = run.phase;
        while !phase.is_over() {
            let (work, next) = match phase {
                Phase::Queued if run.restore_from.is_some() => (Ok(()), Phase::Restore),
                Phase::Queued => (self.prepare(run).await, Phase::Export),
                Phase::Export => (self.export(run, store, kafka).await, Phase::Load),
                Phase::Load => (self.await_load(run, kafka).await, Phase::CatchUp),
                Phase::Restore => (self.restore(run).await, Phase::Verify),
                Phase::CatchUp => (self.catch_up(run).await, Phase::Verify),
                Phase::Verify => (self.verify(run).await, Phase::Swap),
                _ => match self.swap(run).await {
                    Ok(()) => return Ok(()),
                    failed => (failed, Phase::Done),
                },
            };
            match work {
                Err(error) if error.code() == Code::Fenced => return Ok(()),
                Err(error) if error.is_passing() => return Err(error),
                Err(error) => return self.fail(run.id, &error).await,
                Ok(()) => phase = next,
            }
            let mut tx = self.fenced(run).await?;
            self.enter(&mut tx, run.id, phase).await?;
            tx.commit().await?;
        }
        Ok(())
    }

    pub(super) async fn fail(&self, id: i64, error: &Error) -> Result<()> {
        let (db, mut tx) = (self.db(), self.db().begin().await?);
        let running = db.value::<String>(
            "SELECT index_name FROM @rebuild WHERE id = $1 AND finished_at IS NULL FOR UPDATE",
        );
        if let Some(index) = running.bind(id).fetch_optional(&mut *tx).await? {
            self.abandon(&mut tx, id, &index, Phase::Failed, Some(&error.to_string()))
                .await?;
            audit::note(
                db,
                &mut *tx,
                "rebuild",
                &format!("rebuild {id} failed, and the live index is unchanged: {error}"),
            )
            .await?;
        }
        Ok(tx.commit().await?)
    }

    /// A transaction in which the run is still unfinished and still this driver's, whatever Redis says.
    pub(super) async fn fenced(&self, run: &Run) -> Result<Tx> {
        let mut tx = self.db().begin().await?;
        let check = self
            .db()
            .query("SELECT FROM @rebuild WHERE id = $1 AND fence = $2 AND finished_at IS NULL FOR NO KEY UPDATE");
        match check
            .bind(run.id)
            .bind(run.fence)
            .fetch_optional(&mut *tx)
            .await?
        {
            Some(_) => Ok(tx),
            None => Err(Error::new(
                Code::Fenced,
                format!("rebuild {} was cancelled or taken over", run.id),
            )),
        }
    }
}
