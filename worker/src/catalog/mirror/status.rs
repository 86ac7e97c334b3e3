//! How each source is doing, read from the namespace's database alone.

use std::time::Duration;

use futures_util::future::join_all;
use sqlx::FromRow;
use waypost_shared::{
    Instant,
    catalog::{CatalogStatus, job_of},
};

use super::{
    Mirrors, Source,
    comparison::{Request, Urgency},
    ledger::{Ledger, STANDING, Standing},
    queue::{Lane, Queue},
};
use crate::platform::{Result, letters};

/// How long a status that is asked for waits for a listener to reach the end of its log.
const PATIENCE: Duration = Duration::from_millis(1500);
const POLL: Duration = Duration::from_millis(30);

#[derive(FromRow)]
struct Row {
    source: String,
    holder: Option<String>,
    lease_since: Option<Instant>,
    lease_until: Option<Instant>,
    #[sqlx(flatten)]
    standing: Standing,
    queued: i64,
    queued_secs: Option<f64>,
    parked: i64,
    overbooked: i64,
    overbooked_sku: Option<String>,
}

impl Mirrors {
    /// Of every source that a worker has run with, or that is in this one's settings.
    pub async fn statuses(&self) -> Result<Vec<CatalogStatus>> {
        let rows: Vec<Row> = self
            .db
            .rows(&format!(
                "SELECT source, CASE WHEN lease_until > now() THEN holder END AS holder,
                        lease_since, lease_until, {STANDING}, queue.*, letters.*, stock.*
                 FROM @catalog_source AS own, LATERAL (
                     SELECT count(*) AS queued,
                            extract(epoch FROM now() - min(due_at) FILTER (WHERE lane < $2))::float8
                                AS queued_secs
                     FROM (
                         SELECT lane, due_at FROM @catalog_change
                         WHERE source = own.source AND lane = ANY ($1)
                         ORDER BY lane, due_at LIMIT 100000
                     ) AS head
                 ) AS queue, LATERAL (
                     SELECT count(*) AS parked
                     FROM (SELECT FROM @catalog_parked WHERE source = own.source LIMIT 100000) AS head
                 ) AS letters, LATERAL (
                     SELECT count(*) AS overbooked, min(id) AS overbooked_sku FROM @sku
                     WHERE source = own.source AND overbooked > 0 AND NOT withdrawn AND date >= $3
                 ) AS stock
                 ORDER BY source"
            ))
            .bind([Lane::Edit, Lane::FanOut, Lane::Repair, Lane::AfterCopy].map(|it| it as i16))
            .bind(Lane::Repair)
            .bind(self.settings.today())
            .fetch_all(&self.db.pool)
            .await?;

        let mut all = Vec::from_iter(rows.into_iter().map(CatalogStatus::from));
        for source in &self.sources {
            if !all.iter().any(|status| status.name == source.name) {
                all.push(CatalogStatus {
                    name: source.name.clone(),
                    waiting: 1,
                    ..CatalogStatus::default()
                });
            }
        }
        Ok(all)
    }

    /// Gives the listeners a moment to queue all that is in the logs now. Returns the sources of
    /// which that cannot be said.
    pub async fn wait_for_logs(&self) -> Vec<String> {
        let waits = self.sources.iter().map(|source| async {
            let reached = tokio::time::timeout(PATIENCE, self.wait_for_log(source)).await;
            (!matches!(reached, Ok(Ok(())))).then(|| source.name.clone())
        });
        join_all(waits).await.into_iter().flatten().collect()
    }

    async fn wait_for_log(&self, source: &Source) -> Result<()> {
        let Some(log) = &source.log else {
            return Ok(());
        };
        let ledger = Ledger::new(&self.db, &source.name);
        let mut end = None;
        loop {
            let standing = ledger.find().await?;
            let standing = standing.filter(|it| it.gauges.as_ref().is_none_or(|it| it.follows_log));
            let Some(position) = standing.and_then(|it| it.position) else {
                return Ok(());
            };
            let goal = match end {
                Some(end) => end,
                None => *end.insert(log.lag(&position).await?.end),
            };
            if position.place() >= goal {
                return Ok(());
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// The names of the sources that have a row, and of those in this worker's settings.
    pub(super) async fn names(&self) -> Result<Vec<String>> {
        let names = self
            .db
            .value("SELECT source FROM @catalog_source UNION SELECT unnest($1::text[]) ORDER BY 1")
            .bind(Vec::from_iter(
                self.settings.catalog.sources.keys().cloned(),
            ));
        Ok(names.fetch_all(&self.db.pool).await?)
    }

    /// Each source's parked rows. A retry has their products read again. One that is discarded comes
    /// back at its next reading, unless it has been mended.
    pub async fn dead_letters(&self) -> Vec<letters::Queue> {
        let own = || self.settings.catalog.sources.keys().cloned().collect();
        let names = self.names().await.unwrap_or_else(|_| own());
        let queue = |name: &String| letters::Queue {
            name: job_of(name).as_str().into(),
            db: self.db.clone(),
            table: "@catalog_parked".into(),
            letters: format!(
                "SELECT ctid AS address, id, product_id AS key, kind AS family,
                        cause, detail, parked_at, payload
                 FROM @catalog_parked WHERE source = '{}'",
                name.replace('\'', "''")
            ),
            held_back: "SELECT '' AS family, '' AS key, 0::bigint AS held_back".into(),
            on_retry: Queue::retrying_sql(),
            on_discard: "SELECT".into(),
        };
        names.iter().map(queue).collect()
    }
}

impl From<Row> for CatalogStatus {
    fn from(row: Row) -> Self {
        let standing = row.standing;
        let seen_at = standing.gauges.as_ref().map(|gauges| gauges.at);
        let gauges = standing.gauges.unwrap_or_default();
        let comparison = standing.comparison.as_ref();

        let is_owed = |request: &Request| request.urgency > Urgency::Routine;
        let owes_comparison = standing.wanted.as_ref().is_some_and(is_owed)
            || comparison.is_some_and(|it| is_owed(&it.request));
        let to_copy = comparison
            .filter(|it| it.is_first_copy)
            .map(|it| &it.progress);
        let to_copy = to_copy.map_or(0, |it| it.expected.saturating_sub(it.checked));
        let waiting = row.queued as u64 + gauges.unread + to_copy;
        Self {
            name: row.source,
            per_sec: if row.holder.is_some() {
                gauges.per_sec
            } else {
                0.0
            },
            holder: row.holder,
            lease_since: row.lease_since,
            lease_until: row.lease_until,
            seen_at,
            is_copied: standing.is_copied,
            follows_log: gauges.follows_log,
            waiting: waiting.max((owes_comparison || !standing.is_copied).into()),
            lag_secs: row.queued_secs.unwrap_or(0.0).max(gauges.unread_secs),
            log_lag_bytes: gauges.log_lag_bytes,
            slot_retained_bytes: gauges.slot_retained_bytes,
            parked: row.parked as u64,
            overbooked: row.overbooked as u64,
            overbooked_sku: row.overbooked_sku,
            comparison: standing.comparison.map(|it| it.progress),
            last_comparison: standing.report,
            troubles: gauges.troubles,
        }
    }
}
