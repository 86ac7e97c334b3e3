//! The task that audits on a schedule, whenever changes stop reaching the index, and whenever the
//! database may have lost some.

use std::time::{Duration, Instant};

use super::{Auditor, Depth, Repair};
use crate::indexing::{Indexing, upkeep};
use crate::platform::{
    Platform, Result, audit,
    schedule::Schedule,
    task::{Pulse, Step, Task},
};

/// How long the number of overdue changes must stand still before they count as lost.
const STALL: Duration = Duration::from_secs(10);

pub struct PeriodicAudit {
    platform: Platform,
    auditor: Auditor,
    watch: StallWatch,
    /// It stays set until an audit has finished, so an outage only delays one.
    due: Option<Depth>,
}

/// Notices changes whose events will never come, because Kafka lost them or its offsets, or
/// because someone discarded them.
#[derive(Default)]
struct StallWatch {
    overdue: i64,
    since: Option<Instant>,
    /// When any was first found overdue.
    began: Option<Instant>,
}

impl StallWatch {
    fn age(&self) -> Duration {
        self.began.map_or(Duration::ZERO, |began| began.elapsed())
    }

    fn is_stalled(&mut self, overdue: i64, now: Instant) -> bool {
        self.began = (overdue > 0).then(|| self.began.unwrap_or(now));
        if overdue != self.overdue {
            self.overdue = overdue;
            self.since = None;
        }
        let since = *self.since.get_or_insert(now);
        overdue > 0 && now - since > STALL
    }
}

impl PeriodicAudit {
    pub fn new(platform: &Platform, auditor: &Auditor) -> Self {
        Self {
            platform: platform.clone(),
            auditor: auditor.clone(),
            watch: StallWatch::default(),
            due: None,
        }
    }

    /// The changes that have left the outbox and should have reached the index by now.
    ///
    /// None counts while the indexer is paused, or while the outbox is too long to look through. Nor
    /// does one that fell overdue during the watch, or a stream of lost changes would never stand
    /// still.
    async fn overdue(&self) -> Result<i64> {
        let db = &self.platform.db;
        let overdue = db
            .value(
                "SELECT count(*)
                 FROM @index_backlog
                 WHERE NOT EXISTS (SELECT FROM @paused_job WHERE name = $1)
                   AND NOT EXISTS (SELECT FROM @outbox OFFSET 20000)
                   AND since < now() - make_interval(secs => 10 + $2)
                   AND product_id NOT IN (
                       SELECT aggregateid
                       FROM @outbox
                       WHERE aggregatetype = 'product' AND aggregateid IS NOT NULL
                       LIMIT 20000)",
            )
            .bind(Indexing::INDEXER)
            .bind(self.watch.age().as_secs_f64())
            .fetch_one(&db.pool)
            .await?;
        Ok(overdue)
    }

    async fn is_scheduled_now(&self) -> Result<bool> {
        let schedule = Schedule::of_audits(&self.platform.settings)?;
        let Some(claim) = schedule.claim(&self.platform.db).await? else {
            return Ok(false);
        };
        claim.commit().await?;
        Ok(true)
    }
}

impl Task for PeriodicAudit {
    async fn step(&mut self, pulse: &Pulse) -> Result<Step> {
        let overdue = self.overdue().await?;
        if self.watch.is_stalled(overdue, Instant::now()) || self.is_scheduled_now().await? {
            self.due = self.due.max(Some(Depth::Versions));
        }
        if upkeep::claim_audit(&self.platform.db).await? {
            self.due = Some(Depth::Contents);
        }
        let Some(depth) = self.due else {
            return Ok(Step::idle_ms(3000));
        };

        let auditing = self
            .auditor
            .audit_live(depth, Repair::Yes, || pulse.beat("comparing"));
        let Some(found) = pulse.stop.run_until_cancelled(auditing).await else {
            return Ok(Step::Busy);
        };
        let found = found?;
        self.due = None;
        self.watch = StallWatch::default();
        if found > 0 {
            let db = &self.platform.db;
            let outcome =
                format!("{found} documents differed from the database, and were repaired");
            audit::note(db, &db.pool, "audit index", &outcome).await?;
        }
        Ok(Step::idle_ms(3000))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_backlog_that_stands_still_is_stalled() {
        let start = Instant::now();
        let mut watch = StallWatch::default();
        let mut is_stalled =
            |overdue, secs| watch.is_stalled(overdue, start + Duration::from_secs(secs));
        assert!(!is_stalled(0, 0));
        assert!(!is_stalled(0, 60));
        assert!(!is_stalled(9, 61));
        assert!(!is_stalled(4, 75));
        assert!(!is_stalled(4, 84));
        assert!(is_stalled(4, 86));
    }
}
