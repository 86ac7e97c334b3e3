//! What each worker says of itself, kept in one Redis hash.

use std::collections::HashMap;

use chrono::Utc;
use redis::AsyncCommands;
use serde::{Deserialize, Serialize};
use waypost_shared::{
    Instant,
    queues::SourceStatus,
    status::{Health, Role, SILENCE_SECS, Worker},
};

use crate::{
    control::Monitor,
    planning::Planning,
    platform::{Platform, Result, task::Board},
};

/// Workers of other releases read it, so a new field needs a default.
#[derive(Default, Serialize, Deserialize)]
pub struct Heartbeat {
    pub worker: Worker,
    pub dependencies: Vec<Health>,
    pub sources: Vec<SourceStatus>,
    #[serde(default)]
    pub consumer_lag: Option<u64>,
}

#[derive(Clone)]
pub struct Heartbeats {
    platform: Platform,
    board: Board,
    monitor: Monitor,
    planning: Planning,
    key: String,
    started_at: Instant,
}

impl Heartbeats {
    pub fn new(platform: &Platform, board: &Board, monitor: &Monitor, planning: &Planning) -> Self {
        Self {
            platform: platform.clone(),
            board: board.clone(),
            monitor: monitor.clone(),
            planning: planning.clone(),
            key: platform.redis.key("workers"),
            started_at: Utc::now(),
        }
    }

    pub async fn send(&self) -> Result<()> {
        let mut link = self.platform.redis.link().await?;
        let id = self.platform.worker_id.as_str();
        let worker = Worker {
            id: id.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            roles: self
                .platform
                .settings
                .roles
                .iter()
                .map(Role::to_string)
                .collect(),
            started_at: self.started_at,
            seen_at: link.now().await?,
            tasks: self.board.health(),
            plans_running: self.planning.running(),
        };
        let heartbeat = Heartbeat {
            worker,
            dependencies: self.monitor.dependencies(),
            sources: self.monitor.sources(),
            consumer_lag: self.monitor.consumer_lag(),
        };
        Ok(link
            .hset(&self.key, id, serde_json::to_string(&heartbeat)?)
            .await?)
    }

    pub async fn withdraw(&self) -> Result<()> {
        let mut link = self.platform.redis.link().await?;
        Ok(link
            .hdel(&self.key, self.platform.worker_id.as_str())
            .await?)
    }

    /// The heartbeats of the workers that are alive, this one's first. The rest are deleted.
    pub async fn recent(&self, now: Instant) -> Result<Vec<Heartbeat>> {
        let mut link = self.platform.redis.link().await?;
        let stored: HashMap<String, String> = link.hgetall(&self.key).await?;
        let mut recent = Vec::new();
        for (id, json) in stored {
            match serde_json::from_str::<Heartbeat>(&json) {
                Ok(beat) if (now - beat.worker.seen_at).num_seconds() < SILENCE_SECS => {
                    recent.push(beat);
                }
                _ => link.hdel(&self.key, id).await?,
            }
        }
        recent.sort_by_key(|beat| beat.worker.id != self.platform.worker_id.as_str());
        Ok(recent)
    }
}
