//! What each worker says of itself, kept in one Redis hash.

use std::{collections::HashMap, time::Duration};

use chrono::Utc;
use redis::AsyncCommands;
use serde::{Deserialize, Serialize};
use waypost_shared::{
    Instant,
    queues::SourceStatus,
    status::{Health, Refunds, Role, SILENCE_SECS, Work, Worker},
};

use super::stranded;
use crate::{
    control::{Jobs, Monitor},
    platform::{Platform, Result, task::Board},
};

const KEY: &str = "workers";
/// A worker that has fallen silent is remembered until it has been so for this long.
const MISSED_FOR_SECS: i64 = 45;

/// Workers of other releases read it, so a new field needs a default.
#[derive(Default, Serialize, Deserialize)]
pub struct Heartbeat {
    pub worker: Worker,
    pub dependencies: Vec<Health>,
    pub sources: Vec<SourceStatus>,
    #[serde(default)]
    pub consumer_lag: Option<u64>,
    #[serde(default)]
    pub work: Vec<Work>,
    #[serde(default)]
    pub refunds: Refunds,
}

#[derive(Default)]
pub struct Roll {
    /// This worker's comes first.
    pub present: Vec<Heartbeat>,
    pub silent: Vec<Worker>,
}

#[derive(Clone)]
pub struct Heartbeats {
    platform: Platform,
    board: Board,
    monitor: Monitor,
    jobs: Jobs,
    key: String,
    started_at: Instant,
}

impl Heartbeats {
    pub fn new(platform: &Platform, board: &Board, monitor: &Monitor, jobs: &Jobs) -> Self {
        Self {
            platform: platform.clone(),
            board: board.clone(),
            monitor: monitor.clone(),
            jobs: jobs.clone(),
            key: platform.redis.key(KEY),
            started_at: Utc::now(),
        }
    }

    /// If Redis cannot be told, PostgreSQL is.
    pub async fn send(&self) -> Result<()> {
        let sent = self.send_to_redis().await;
        if sent.is_err() {
            let _ = stranded::store(&self.platform.db, &self.own(Utc::now())).await;
        }
        sent
    }

    async fn send_to_redis(&self) -> Result<()> {
        let mut link = self.platform.redis.link().await?;
        let heartbeat = serde_json::to_string(&self.own(link.now().await?))?;
        let id = self.platform.worker_id.as_str();
        link.write_even_if_full(&["HSET", &self.key, id, &heartbeat])
            .await
    }

    pub fn own(&self, now: Instant) -> Heartbeat {
        let roles = self.platform.settings.roles.iter();
        let worker = Worker {
            id: self.platform.worker_id.to_string(),
            version: env!("CARGO_PKG_VERSION").into(),
            roles: roles.map(Role::to_string).collect(),
            started_at: self.started_at,
            seen_at: now,
            tasks: self.board.health(),
            plans_running: self.jobs.planning.running(),
        };
        Heartbeat {
            worker,
            dependencies: self.monitor.dependencies(),
            sources: self.monitor.sources(),
            consumer_lag: self.monitor.consumer_lag(),
            work: self.platform.tallies.report(),
            refunds: self.jobs.holds.latest_payments(),
        }
    }

    pub async fn withdraw(&self) -> Result<()> {
        let mut link = self.platform.redis.link().await?;
        Ok(link
            .hdel(&self.key, self.platform.worker_id.as_str())
            .await?)
    }

    /// Who is there, and who was until lately. Older heartbeats are deleted.
    pub async fn roll(&self, now: Instant) -> Result<Roll> {
        let mut link = self.platform.redis.link().await?;
        let stored: HashMap<String, String> = link.hgetall(&self.key).await?;

        let mut roll = Roll::default();
        let age = |beat: &Heartbeat| (now - beat.worker.seen_at).num_seconds();
        for (id, json) in stored {
            match serde_json::from_str::<Heartbeat>(&json) {
                Ok(beat) if age(&beat) < SILENCE_SECS => roll.present.push(beat),
                Ok(beat) if age(&beat) < MISSED_FOR_SECS => roll.silent.push(beat.worker),
                _ => link.hdel(&self.key, id).await?,
            }
        }
        roll.present
            .sort_by_key(|beat| beat.worker.id != self.platform.worker_id.as_str());
        Ok(roll)
    }
}

/// The ids of the namespace's workers that are running. It waits as long as it takes to tell one that
/// has just been killed from one that lives.
pub async fn running_workers(platform: &Platform) -> Result<Vec<String>> {
    const POLL: Duration = Duration::from_millis(250);

    let mut link = platform.redis.link().await?;
    let asked_at = link.now().await?;
    loop {
        let now = link.now().await?;
        let stored: Vec<String> = link.hvals(platform.redis.key(KEY)).await?;
        let heard: Vec<Worker> = stored
            .iter()
            .filter_map(|json| serde_json::from_str::<Heartbeat>(json).ok())
            .map(|beat| beat.worker)
            .filter(|worker| (now - worker.seen_at).num_seconds() < SILENCE_SECS)
            .collect();
        if heard.iter().all(|worker| worker.seen_at > asked_at) {
            return Ok(heard.into_iter().map(|worker| worker.id).collect());
        }
        tokio::time::sleep(POLL).await;
    }
}
