//! What operators and the schedule can ask for: rebuild, restore, cancel and roll back.

use chrono::Utc;
use waypost_shared::{index::Phase, keys::FULL_INDEXING_LOCK};

use super::{RebuildId, Runs};
use crate::{
    indexing::{
        alias::Alias,
        snapshots::Snapshots,
        targets::{State, Targets},
        writer::Writer,
    },
    platform::{Code, Error, Platform, Result, lock, postgres::Tx, redis::Redis},
};

#[derive(Clone)]
pub struct Orders {
    redis: Redis,
    runs: Runs,
    targets: Targets,
    alias: Alias,
    snapshots: Snapshots,
    writer: Writer,
}

impl Orders {
    pub fn new(
        platform: &Platform,
        runs: &Runs,
        targets: &Targets,
        alias: &Alias,
        snapshots: &Snapshots,
        writer: &Writer,
    ) -> Self {
        Self {
            redis: platform.redis.clone(),
            runs: runs.clone(),
            targets: targets.clone(),
            alias: alias.clone(),
            snapshots: snapshots.clone(),
            writer: writer.clone(),
        }
    }

    pub async fn rebuild(&self, tx: &mut Tx, by: &str) -> Result<RebuildId> {
        self.queue(tx, by, None).await
    }

    pub async fn restore(&self, tx: &mut Tx, by: &str, snapshot: &str) -> Result<RebuildId> {
        let kept = self.snapshots.kept(tx).await?;
        if !kept.iter().any(|name| name == snapshot) {
            let message = format!("there is no snapshot {snapshot:?}; those kept are {kept:?}");
            return Err(Error::new(Code::UnknownSnapshot, message));
        }
        self.queue(tx, by, Some(snapshot)).await
    }

    pub async fn cancel(&self, tx: &mut Tx) -> Result<RebuildId> {
        let Some(run) = self.runs.lock_unfinished(tx).await? else {
            return Err(Error::new(Code::NoRebuild, "no rebuild is running"));
        };
        // The engine may have moved the alias already, and a cancelled run's index is deleted.
        if run.phase == Phase::Swap {
            let message = format!("rebuild {} is moving the alias", run.id);
            return Err(Error::new(Code::TooLate, message));
        }
        self.runs.cancel(tx, &run).await?;
        Ok(run.id)
    }

    /// The previous index is written to like the live one, so this is one move of the alias, once it
    /// has any change that it missed. Returns the name of that index.
    pub async fn roll_back(&self, tx: &mut Tx) -> Result<String> {
        self.exclude_rebuilds(tx).await?;
        let Some(previous) = self.targets.find(&mut **tx, State::Previous).await? else {
            return Err(Error::new(
                Code::NoPreviousIndex,
                "no previous index is kept",
            ));
        };
        self.writer.make_fit_to_go_live(&previous).await?;
        self.alias.move_to(tx, &previous.name).await?;
        Ok(previous.name)
    }

    async fn queue(&self, tx: &mut Tx, by: &str, snapshot: Option<&str>) -> Result<RebuildId> {
        self.exclude_rebuilds(tx).await?;
        let time = Utc::now().format("%Y%m%d-%H%M%S").to_string();
        // A run may be cancelled and another started within one second.
        let nonce = fastrand::u16(..);
        let index = format!("{}-{time}-{nonce:04x}", self.alias.name());
        self.runs.insert(tx, &index, by, snapshot).await
    }

    /// Fails if a rebuild is running, and keeps one from being queued until `tx` ends.
    async fn exclude_rebuilds(&self, tx: &mut Tx) -> Result<()> {
        self.alias.lock(tx).await?;
        let Some(run) = self.runs.unfinished(&mut **tx).await? else {
            return Ok(());
        };
        let holder = match lock::owner(&self.redis, FULL_INDEXING_LOCK).await? {
            Some(owner) => format!("is held by {owner}"),
            None => "is about to be taken by a worker".into(),
        };
        let message = format!(
            "{FULL_INDEXING_LOCK} {holder}: rebuild {}, asked for by {}, is in phase {}",
            run.id, run.requested_by, run.phase
        );
        Err(Error::new(Code::LockHeld, message))
    }
}
