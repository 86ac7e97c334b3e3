//! The task that holds a source's lease, and does all the work on it meanwhile.

use std::{
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use chrono::Utc;

use super::{
    Source,
    comparer::Comparer,
    ledger::Ledger,
    listener::Listener,
    refresher::Refresher,
    shift::{LogState, Shift},
};
use crate::platform::{
    Code, Platform, Result,
    lease::{Custody, Lease},
    postgres::Db,
    stall::Stall,
    task::{Pulse, Step, Task},
};

const RENEW_EVERY: Duration = Duration::from_secs(1);

pub struct Keeper {
    db: Db,
    source: Arc<Source>,
    ledger: Ledger,
    lease: Lease,
    /// Set from the taking of the lease until the work begins.
    shift: Option<Arc<Shift>>,
    stall: Stall,
}

impl Task for Keeper {
    async fn step(&mut self, pulse: &Pulse) -> Result<Step> {
        let Some(shift) = self.shift.take() else {
            if !self.stall.is_standing_back() {
                self.shift = self.take_lease().await?;
            }
            return Ok(match self.shift {
                Some(_) => Step::Busy,
                None => Step::idle_ms(500),
            });
        };

        // Each part only ever has a transaction open, so it may be dropped at any moment.
        let ended = tokio::select! {
            ended = self.keep(&shift, pulse) => ended,
            lost = Box::pin(Refresher::new(&shift).run()) => lost,
            lost = Box::pin(Listener::run(&shift)) => lost,
            lost = Box::pin(Comparer::new(&shift).run()) => lost,
        };
        match ended {
            Err(error) if error.code() == Code::Fenced => {
                tracing::warn!(task = self.source.job(), "{error}");
            }
            ended => {
                ended?;
                self.lease.release().await?;
            }
        }
        Ok(Step::Idle(Duration::ZERO))
    }
}

impl Keeper {
    pub fn new(platform: &Platform, source: &Arc<Source>) -> Self {
        let ledger = Ledger::new(&platform.db, &source.name);
        let custody = Custody::InRow(platform.worker_id.clone());
        Self {
            db: platform.db.clone(),
            source: source.clone(),
            lease: Lease::new(ledger.fence_row(), custody),
            ledger,
            shift: None,
            stall: Stall::default(),
        }
    }

    async fn take_lease(&self) -> Result<Option<Arc<Shift>>> {
        self.ledger.enrol().await?;
        let Some(tenure) = self.lease.take().await? else {
            return Ok(None);
        };
        let mut fenced = tenure.begin().await?;
        let standing = self.ledger.lock(fenced.tx()).await?;
        let fingerprint = &self.source.fingerprint;
        if standing.settings.as_ref() != Some(fingerprint) {
            let cause = match standing.settings {
                Some(_) => "its settings have changed",
                None => "it is new",
            };
            self.ledger
                .start_over(&mut fenced, fingerprint, cause)
                .await?;
        }
        fenced.commit().await?;

        let troubles = standing.gauges.unwrap_or_default().troubles;
        let shift = Shift::new(&self.db, &self.source, tenure, troubles);
        Ok(Some(Arc::new(shift)))
    }

    /// Renews the lease and publishes the gauges, until it is time to let go.
    async fn keep(&mut self, shift: &Shift, pulse: &Pulse) -> Result<()> {
        let mut per_sec = 0.0;
        loop {
            let began = Instant::now();
            let rest = tokio::time::sleep(RENEW_EVERY);
            if pulse.stop.run_until_cancelled(rest).await.is_none() || pulse.is_paused() {
                return Ok(());
            }
            self.lease.renew(&shift.tenure, "").await?;
            pulse.beat("");

            let read = shift.products_read.swap(0, Ordering::Relaxed);
            per_sec = (per_sec + read as f64 / began.elapsed().as_secs_f64()) / 2.0;
            let mut gauges = shift.gauges.lock().clone();
            gauges.at = Utc::now();
            gauges.per_sec = per_sec.round();
            gauges.follows_log = *shift.log.lock() != LogState::Unread;
            let mut fenced = shift.tenure.begin().await?;
            self.ledger.set_gauges(&mut fenced, &gauges).await?;
            fenced.commit().await?;

            if !shift.is_cut_off() {
                self.stall.end();
            } else if self.stall.calls_for_giving_way(began) {
                return Ok(());
            }
        }
    }
}
