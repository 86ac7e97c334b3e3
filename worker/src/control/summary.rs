//! Heartbeats, and the summary that one worker composes from them each second.

use std::{collections::HashMap, time::Duration};

use chrono::{Offset, Utc};
use futures_util::future::join_all;
use redis::AsyncCommands;
use serde::{Deserialize, Serialize};
use waypost_shared::{
    PROTOCOL,
    index::Phase,
    keys,
    queues::SourceStatus,
    status::{Health, Lock, SILENCE_SECS, State, Summary, Worker},
};

use super::{Control, Dependency, problems};
use crate::platform::{Result, lock, task::Step};

/// What PostgreSQL has not said by then is shown as unknown.
const PATIENCE: Duration = Duration::from_millis(2500);

#[derive(Serialize, Deserialize)]
struct Heartbeat {
    worker: Worker,
    dependencies: Vec<Health>,
    sources: Vec<SourceStatus>,
    #[serde(default)]
    consumer_lag: Option<u64>,
}

impl Control {
    /// One step of the heartbeat task.
    pub async fn heartbeat(&self) -> Result<Step> {
        self.beat().await?;
        let mut turn = redis::cmd("SET");
        turn.arg(self.platform.redis.key("summary:turn"))
            .arg(1)
            .arg("NX")
            .arg("PX")
            .arg(900);
        if turn
            .query_async(&mut self.platform.redis.link().await?)
            .await?
        {
            self.publish().await?;
        } else if self.monitor.gauges_are_due() {
            // Only composing a summary sets the gauges, and a worker that never gets the turn must not export old ones.
            self.summary().await?;
        }
        Ok(Step::idle_ms(1000))
    }

    async fn beat(&self) -> Result<()> {
        let (platform, mut link) = (&self.platform, self.platform.redis.link().await?);
        let worker = Worker {
            id: platform.worker_id.to_string(),
            version: env!("CARGO_PKG_VERSION").into(),
            roles: platform
                .settings
                .roles
                .iter()
                .map(ToString::to_string)
                .collect(),
            started_at: self.monitor.started_at,
            seen_at: link.now().await?,
            tasks: self.board.health(),
            plans_running: self.planning.running(),
        };
        let sources = self
            .sources
            .all()
            .filter_map(|source| self.monitor.source(source.name.as_str()))
            .collect();
        let heartbeat = serde_json::to_string(&Heartbeat {
            worker,
            dependencies: self.monitor.dependencies(),
            sources,
            consumer_lag: self.monitor.consumer_lag(),
        })?;
        Ok(link
            .hset(
                platform.redis.key("workers"),
                platform.worker_id.as_str(),
                heartbeat,
            )
            .await?)
    }

    /// Tells consoles at once that this worker has stopped.
    pub async fn leave(&self) -> Result<()> {
        let () = self
            .platform
            .redis
            .link()
            .await?
            .hdel(
                self.platform.redis.key("workers"),
                self.platform.worker_id.as_str(),
            )
            .await?;
        self.publish().await
    }

    async fn publish(&self) -> Result<()> {
        let (name, summary) = (
            keys::summary(&self.platform.settings.namespace),
            serde_json::to_string(&self.summary().await?)?,
        );
        let mut publish = redis::pipe();
        Ok(publish
            .set_ex(&name, &summary, 86_400)
            .publish(&name, &summary)
            .exec_async(&mut self.platform.redis.link().await?)
            .await?)
    }

    /// Measured now, so that a script which has just changed something never reads "caught up" from before it.
    pub(super) async fn fresh_summary(&self) -> Result<Summary> {
        let reachable = self.sources.all().filter(|source| {
            self.monitor
                .source(source.name.as_str())
                .is_none_or(|status| status.reachable)
        });
        let _ = tokio::time::timeout(
            PATIENCE,
            join_all(reachable.map(|source| self.monitor.measure(source))),
        )
        .await;
        self.beat().await?;
        self.summary().await
    }

    async fn summary(&self) -> Result<Summary> {
        let (platform, db) = (&self.platform, &self.platform.db);
        let mut summary = Summary {
            protocol: PROTOCOL,
            environment: platform.settings.environment.clone(),
            utc_offset_secs: Utc::now()
                .with_timezone(&platform.settings.time_zone)
                .offset()
                .fix()
                .local_minus_utc(),
            locks: lock::list(&platform.redis).await?,
            ..Summary::default()
        };
        let mut index_letters = None;
        if !self.monitor.is_down(Dependency::Postgres) {
            let stored = async {
                let (index, parked) = self.indexing.status(&mut summary.queues).await?;
                (summary.index, index_letters) = (index, Some(parked));
                summary.paused = db
                    .value("SELECT name FROM @paused_job ORDER BY 1")
                    .fetch_all(&db.pool)
                    .await?;
                Result::<()>::Ok(())
            };
            let _ = tokio::time::timeout(PATIENCE, stored).await;
        }
        self.gather_heartbeats(&mut summary).await?;
        summary.holds.active = self.holds.active().await?;
        summary.queues.journal = Some(self.holds.journal_length().await?);
        summary.queues.plans = Some(
            summary
                .workers
                .iter()
                .map(|worker| worker.plans_running)
                .sum(),
        );
        let total = |count: fn(&SourceStatus) -> u64| {
            summary
                .sources
                .iter()
                .map(|source| source.reachable.then(|| count(source)))
                .sum::<Option<u64>>()
        };
        let (backlog, parked) = (
            total(|source| source.backlog).filter(|_| !summary.sources.is_empty()),
            total(|source| source.parked),
        );
        (summary.queues.outbox, summary.queues.dead_letters) = (
            backlog,
            parked
                .zip(index_letters)
                .map(|(events, products)| events + products),
        );
        for source in &summary.sources {
            summary
                .paused
                .extend(source.paused.then(|| format!("outbox:{}", source.name)));
            summary.locks.extend(lease_as_lock(source));
        }
        summary.problems = problems::find(&summary);
        for (name, value) in [
            ("waypost_holds_active", Some(summary.holds.active)),
            ("waypost_holds_journal", summary.queues.journal),
            ("waypost_index_backlog", summary.queues.indexing),
            (
                "waypost_index_behind_seconds",
                index_letters.map(|_| {
                    summary
                        .index
                        .behind_since
                        .map_or(0, |since| (summary.at - since).num_seconds().max(0) as u64)
                }),
            ),
            ("waypost_dead_letters", summary.queues.dead_letters),
            (
                "waypost_rebuild_failed",
                index_letters.map(|_| {
                    summary
                        .index
                        .rebuild
                        .as_ref()
                        .is_some_and(|run| run.phase == Phase::Failed)
                        .into()
                }),
            ),
            (
                "waypost_tasks_stuck",
                Some(
                    self.board
                        .health()
                        .iter()
                        .filter(|task| task.state == State::Stuck)
                        .count() as u64,
                ),
            ),
        ] {
            metrics::gauge!(name).set(value.map_or(f64::NAN, |value| value as f64));
        }
        Ok(summary)
    }

    /// A dependency is shown as the worker that fares worst sees it, and a source as this worker does if it can.
    async fn gather_heartbeats(&self, summary: &mut Summary) -> Result<()> {
        let (key, mut link) = (
            self.platform.redis.key("workers"),
            self.platform.redis.link().await?,
        );
        summary.at = link.now().await?;
        let mut beats = Vec::new();
        for (id, json) in link.hgetall::<_, HashMap<String, String>>(&key).await? {
            match serde_json::from_str::<Heartbeat>(&json) {
                Ok(beat) if (summary.at - beat.worker.seen_at).num_seconds() < SILENCE_SECS => {
                    beats.push(beat)
                }
                _ => link.hdel(&key, id).await?,
            }
        }
        beats.sort_by_key(|beat| beat.worker.id != self.platform.worker_id.as_str());
        for Heartbeat {
            worker,
            dependencies,
            sources,
            consumer_lag,
        } in beats
        {
            summary.queues.consumer_lag = summary.queues.consumer_lag.or(consumer_lag);
            summary.workers.push(worker);
            for health in dependencies {
                match summary
                    .dependencies
                    .iter_mut()
                    .find(|known| known.name == health.name)
                {
                    Some(known) if health.state > known.state.max(State::Idle) => *known = health,
                    Some(_) => {}
                    None => summary.dependencies.push(health),
                }
            }
            let new: Vec<_> = sources
                .into_iter()
                .filter(|source| {
                    summary
                        .sources
                        .iter()
                        .all(|known| known.name != source.name)
                })
                .collect();
            summary.sources.extend(new);
        }
        summary.workers.sort_by(|a, b| a.id.cmp(&b.id));
        summary.sources.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(())
    }
}

fn lease_as_lock(source: &SourceStatus) -> Option<Lock> {
    Some(Lock {
        name: format!("outbox:{}", source.name),
        owner: source.holder.clone()?,
        since: source.lease_since?,
        expires_at: source.lease_until?,
        progress: if source.paused {
            "paused".into()
        } else {
            format!("{:.0} events/s", source.out_per_sec)
        },
        waiting: format!("{} events", source.backlog),
    })
}
