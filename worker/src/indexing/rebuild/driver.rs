//! The task that starts the nightly rebuild, and takes any run through its phases under a lease.

use std::time::{Duration, Instant};

use waypost_shared::{
    index::{Phase, Rebuild},
    keys::FULL_INDEXING_LOCK,
    text::grouped,
};

use super::{Builder, Exporter, Orders, RebuildId, Runs, Verifier, runs::Run};
use crate::{
    indexing::alias::Alias,
    platform::{
        Code, Platform, Result,
        lease::{Custody, FenceRow, Lease, Tenure},
        lock::Lock,
        schedule::Schedule,
        stall::Stall,
        task::{Pulse, Step, Task},
    },
};

const RENEW_EVERY: Duration = Duration::from_millis(500);
/// Resting this long gives a rival the first chance at a lease that was taken away.
const STAND_BACK: Step = Step::Idle(Duration::from_millis(1500));

pub struct Driver {
    pub platform: Platform,
    pub runs: Runs,
    pub orders: Orders,
    pub builder: Builder,
    pub exporter: Exporter,
    pub verifier: Verifier,
    pub alias: Alias,
    pub stall: Stall,
}

impl Task for Driver {
    async fn step(&mut self, pulse: &Pulse) -> Result<Step> {
        if self.stall.is_standing_back() {
            return Ok(Step::idle_ms(500));
        }
        let began = Instant::now();
        let Some(id) = self.due_run().await? else {
            return Ok(Step::idle_ms(200));
        };
        let lease = self.lease(id);
        let Some(tenure) = lease.take().await? else {
            return Ok(Step::idle_ms(500));
        };

        let result = tokio::select! {
            biased;
            driven = self.drive(id, &tenure) => driven.map(|()| Step::Busy),
            kept = self.keep(id, &lease, &tenure, pulse) => kept.map(|()| STAND_BACK),
            () = pulse.stop.cancelled() => Ok(Step::Busy),
        };
        let step = match result {
            Ok(step) => step,
            Err(error) if error.code() == Code::Fenced => STAND_BACK,
            Err(error) => {
                // Until then the lease stays, so that the console shows who is trying.
                if self.stall.calls_for_giving_way(began) {
                    lease.release().await?;
                }
                return Err(error);
            }
        };
        self.stall.end();
        lease.release().await?;
        Ok(step)
    }
}

impl Driver {
    /// The unfinished run, or a new one if the schedule calls for it.
    async fn due_run(&self) -> Result<Option<RebuildId>> {
        let db = &self.platform.db;
        if let Some(run) = self.runs.unfinished(&db.pool).await? {
            return Ok(Some(run.id));
        }
        let schedule = Schedule::of_rebuilds(&self.platform.settings)?;
        let Some(mut claim) = schedule.claim(db).await? else {
            return Ok(None);
        };
        let id = self.orders.rebuild(&mut claim, "schedule").await?;
        claim.commit().await?;
        Ok(Some(id))
    }

    fn lease(&self, id: RebuildId) -> Lease {
        let row = FenceRow {
            db: self.platform.db.clone(),
            table: "@rebuild".into(),
            condition: format!("id = {id} AND finished_at IS NULL"),
            work: format!("rebuild {id}"),
        };
        let lock = Lock {
            redis: self.platform.redis.clone(),
            name: FULL_INDEXING_LOCK.into(),
            owner: self.platform.worker_id.to_string(),
            waiting: "other rebuilds and rollbacks",
        };
        Lease::new(row, Custody::InRedis(Box::new(lock)))
    }

    /// Renews the lease until the run ends or this task is paused.
    async fn keep(
        &self,
        id: RebuildId,
        lease: &Lease,
        tenure: &Tenure,
        pulse: &Pulse,
    ) -> Result<()> {
        while let Some(run) = self.runs.latest(1).await?.pop()
            && run.id == id.0
            && !run.phase.is_over()
            && !pulse.is_paused()
        {
            let progress = progress(&run);
            pulse.beat(&progress);
            lease.renew(tenure, &progress).await?;
            tokio::time::sleep(RENEW_EVERY).await;
        }
        Ok(())
    }

    /// Takes the run to its end. An outage is returned, and any other error fails the run.
    async fn drive(&self, id: RebuildId, tenure: &Tenure) -> Result<()> {
        // The phase is read only now, since an earlier driver could move it until the fence rose.
        let unfinished = self.runs.unfinished(&self.platform.db.pool).await?;
        let Some(mut run) = unfinished.filter(|run| run.id == id) else {
            return Ok(());
        };
        while !run.phase.is_over() {
            match self.do_phase(&run, tenure).await {
                Ok(next) => run.phase = next,
                Err(error) if error.is_passing() || error.code() == Code::Fenced => {
                    return Err(error);
                }
                Err(error) => {
                    let mut fenced = tenure.begin().await?;
                    self.runs.fail(&mut fenced, &run, &error).await?;
                    return fenced.commit().await;
                }
            }
        }
        Ok(())
    }

    /// Does the work of the run's phase, and enters the next, which it returns.
    ///
    /// A driver that takes over starts the phase again, so each is safe to repeat.
    async fn do_phase(&self, run: &Run, tenure: &Tenure) -> Result<Phase> {
        let next = match run.phase {
            Phase::Queued if run.restore_from.is_some() => Phase::Restore,
            Phase::Queued => {
                self.builder.create(run, tenure).await?;
                self.exporter.cut(run, tenure).await?;
                Phase::Export
            }
            Phase::Export => {
                self.exporter.export(run, tenure).await?;
                Phase::Load
            }
            Phase::Load => {
                self.exporter.await_load(run, tenure).await?;
                Phase::CatchUp
            }
            Phase::CatchUp => {
                self.builder.catch_up(run, tenure).await?;
                Phase::Verify
            }
            Phase::Restore => {
                self.builder.restore(run, tenure).await?;
                Phase::Verify
            }
            Phase::Verify => {
                self.verifier.verify(run).await?;
                self.builder.make_fit_to_go_live(run).await?;
                Phase::Swap
            }
            Phase::Swap => {
                self.swap(run, tenure).await?;
                return Ok(Phase::Done);
            }
            Phase::Done | Phase::Failed | Phase::Cancelled => return Ok(run.phase),
        };
        let mut fenced = tenure.begin().await?;
        self.runs.advance(&mut fenced, run.id, next).await?;
        fenced.commit().await?;
        Ok(next)
    }

    /// The index becomes live and the run ends in one transaction.
    async fn swap(&self, run: &Run, tenure: &Tenure) -> Result<()> {
        if !self.alias.indices().await?.contains(&run.index_name)
            && let Err(error) = self.builder.make_fit_to_go_live(run).await
        {
            // A run cannot be cancelled in this phase, so it does its waiting in the one before.
            let mut fenced = tenure.begin().await?;
            self.runs
                .advance(&mut fenced, run.id, Phase::Verify)
                .await?;
            fenced.commit().await?;
            return Err(error);
        }

        let mut fenced = tenure.begin().await?;
        let replaced = self.alias.move_to(fenced.tx(), &run.index_name).await?;
        self.runs
            .finish(&mut fenced, run, replaced.as_deref())
            .await?;
        fenced.commit().await
    }
}

/// What the console shows beside the lock.
fn progress(run: &Rebuild) -> String {
    let loaded = grouped(run.loaded as i64);
    let expected = grouped(run.expected as i64);
    format!(
        "rebuild {}: {}, {loaded} of {expected} loaded",
        run.id, run.phase
    )
}
