//! The task that sends this worker's heartbeat each second, and the summary when it has the turn.

use std::time::Duration;

use chrono::Utc;

use super::{Summarizer, gauges};
use crate::platform::{
    Platform, Result,
    redis::Redis,
    task::{Pulse, Step, Task},
};

/// A little under a second, so that the turn is free again at the next beat.
const TURN: Duration = Duration::from_millis(900);
/// A worker that does not get the turn still composes a summary after this many beats, since
/// nothing else sets its gauges.
const GAUGES_EVERY: u64 = 10;

pub struct HeartbeatTask {
    redis: Redis,
    summarizer: Summarizer,
    turns_missed: u64,
}

impl HeartbeatTask {
    pub fn new(platform: &Platform, summarizer: &Summarizer) -> Self {
        Self {
            redis: platform.redis.clone(),
            summarizer: summarizer.clone(),
            turns_missed: 0,
        }
    }

    async fn beat(&mut self) -> Result<()> {
        // This comes first, so that the counts are dropped even while nothing can be stored.
        let _ = self.summarizer.platform.figures.store_counts().await;
        self.summarizer.heartbeats.send().await?;
        if self.redis.take_turn("summary:turn", TURN).await? {
            self.summarizer.publish().await?;
        } else {
            if self.turns_missed.is_multiple_of(GAUGES_EVERY) {
                self.summarizer.compose(&[]).await?;
            }
            self.turns_missed += 1;
        }
        Ok(())
    }
}

impl Task for HeartbeatTask {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        gauges::set_own(&self.summarizer.heartbeats.own(Utc::now()));
        self.beat()
            .await
            .inspect_err(|_| gauges::set_shared(None))?;
        Ok(Step::idle_ms(1000))
    }
}
