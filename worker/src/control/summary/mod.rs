//! The summary that consoles show, composed from every worker's heartbeat and from the stores.

mod catalogs;
mod failing;
mod gauges;
mod heartbeats;
mod merge;
mod problems;
mod sales;
mod stranded;
mod task;

use std::time::Duration;

use chrono::{Offset, Utc};
use futures_util::future::{join, join_all};
use redis::AsyncCommands;
use waypost_shared::{PROTOCOL, catalog::CatalogStatus, index::IndexStatus, keys, status::Summary};

use self::heartbeats::{Heartbeat, Heartbeats};
pub use self::{heartbeats::running_workers, sales::SalesWatch, task::HeartbeatTask};
use super::{Jobs, Monitor, pauses::Pauses};
use crate::{
    indexing::Backlog,
    platform::{Dependency, Platform, Result, lock, task::Board},
};

/// What a database has not said by then is shown as unknown.
const PATIENCE: Duration = Duration::from_millis(2500);
/// The last summary is kept this many seconds, so that a console can show it when no worker is left,
/// and can tell that from a namespace which is not in use.
const KEEP_SECS: &str = "2592000";

#[derive(Clone)]
pub struct Summarizer {
    platform: Platform,
    jobs: Jobs,
    monitor: Monitor,
    pauses: Pauses,
    heartbeats: Heartbeats,
}

/// The part of a summary that comes from the namespace's database.
#[derive(Default)]
struct Stored {
    catalog_sources: Vec<CatalogStatus>,
    backlog: Option<Backlog>,
    index: IndexStatus,
    paused: Vec<String>,
    parked_holds: Option<u64>,
    stranded: Vec<Heartbeat>,
}

impl Summarizer {
    pub fn new(
        platform: &Platform,
        board: &Board,
        jobs: &Jobs,
        monitor: &Monitor,
        pauses: &Pauses,
    ) -> Self {
        Self {
            platform: platform.clone(),

            jobs: jobs.clone(),
            monitor: monitor.clone(),
            pauses: pauses.clone(),
            heartbeats: Heartbeats::new(platform, board, monitor, jobs),
        }
    }

    /// A summary measured now, so that a script which has just changed something never reads
    /// "caught up" from before its change.
    pub async fn fresh(&self) -> Result<Summary> {
        let measuring = self
            .jobs
            .sources
            .all()
            .filter(|source| !self.monitor.is_unreachable(source))
            .map(|source| self.monitor.measure(source));
        // A source that is slow keeps its last measurement.
        let measuring = tokio::time::timeout(PATIENCE, join_all(measuring));
        let (_, unread_logs) = join(measuring, self.jobs.mirrors.wait_for_logs()).await;
        self.heartbeats.send().await?;
        self.compose(&unread_logs).await
    }

    /// Publishes a summary that no longer has this worker in it.
    pub async fn leave(&self) -> Result<()> {
        self.heartbeats.withdraw().await?;
        self.publish().await
    }

    async fn publish(&self) -> Result<()> {
        let name = keys::summary(&self.platform.settings.namespace);
        let summary = self.compose(&[]).await?;
        let json = serde_json::to_string(&summary)?;
        let mut link = self.platform.redis.link().await?;
        let () = link
            .write_even_if_full(&["SET", &name, &json, "EX", KEEP_SECS])
            .await?;
        let () = link.publish(&name, &json).await?;

        // A full Redis takes no figures, and the summary says that it is full.
        let levels = gauges::levels(&summary);
        let _ = self
            .platform
            .figures
            .store_levels(summary.at, &levels)
            .await;
        Ok(())
    }

    /// It also sets the gauges that come from a summary. `unread_logs` names the catalog sources
    /// that may have more changes than their last measurement says.
    async fn compose(&self, unread_logs: &[String]) -> Result<Summary> {
        let settings = &self.platform.settings;
        let local_now = Utc::now().with_timezone(&settings.time_zone);
        let mut summary = Summary {
            protocol: PROTOCOL,
            environment: settings.environment.clone(),
            utc_offset_secs: local_now.offset().fix().local_minus_utc(),
            locks: lock::list(&self.platform.redis).await?,
            ..Summary::default()
        };

        // The database may be slow, so it is read before the clock and the heartbeats are.
        let stored = self.stored().await;
        summary.paused = stored.paused;
        summary.index = stored.index;
        if let Some(backlog) = &stored.backlog {
            summary.queues.indexing = Some(backlog.products);
            summary.queues.vectors = Some(backlog.vectors);
            summary.queues.rebuild = Some(backlog.for_rebuild);
        }
        let parked = stored.backlog.zip(stored.parked_holds);
        let parked = parked.map(|(backlog, holds)| backlog.parked + holds);

        summary.at = self.platform.redis.link().await?.now().await?;
        let roll = self.heartbeats.roll(summary.at).await?;
        merge::add_roll(&mut summary, roll, stored.stranded);
        merge::add_source_totals(&mut summary, parked);
        catalogs::add(&mut summary, stored.catalog_sources, unread_logs);
        summary.holds.active = self.jobs.holds.active().await?;
        summary.queues.journal = Some(self.jobs.holds.journal_length().await?);
        let found = sales::latest(&self.platform.redis).await?;
        summary.hoards = found.hoards;
        summary.refunding = found.refunding;
        summary.problems = problems::find(&summary);

        gauges::set_shared(Some(&summary));
        Ok(summary)
    }

    /// As much as can be read in time. The summary shows a database that is down or slow among the
    /// dependencies.
    async fn stored(&self) -> Stored {
        let mut stored = Stored::default();
        if self.monitor.is_down(Dependency::Postgres) {
            return stored;
        }
        let indexing = &self.jobs.indexing;
        // Each part is read for itself, so that one table which is locked hides no other.
        let index = async {
            // A change goes from its source's queue to the backlog, and must not slip between them.
            stored.catalog_sources = self.jobs.mirrors.statuses().await?;
            let backlog = stored.backlog.insert(indexing.backlog().await?);
            stored.index = indexing.status(backlog).await?;
            stored.paused = self.pauses.stored().await?;
            Result::<()>::Ok(())
        };
        let holds = async {
            stored.stranded = stranded::recent(&self.platform.db).await?;
            stored.parked_holds = Some(self.jobs.holds.parked().await?);
            Result::<()>::Ok(())
        };
        let _ = tokio::time::timeout(PATIENCE, join(index, holds)).await;
        stored
    }
}

/// Leaves an empty summary unless there is one, so that consoles know the namespace from a misspelt
/// one before any worker has run in it.
pub async fn announce_namespace(platform: &Platform) -> Result<()> {
    let mut link = platform.redis.link().await?;
    let summary = serde_json::to_string(&Summary {
        protocol: PROTOCOL,
        at: link.now().await?,
        environment: platform.settings.environment.clone(),
        ..Summary::default()
    })?;
    let name = keys::summary(&platform.settings.namespace);
    link.write_even_if_full(&["SET", &name, &summary, "NX", "EX", KEEP_SECS])
        .await
}
