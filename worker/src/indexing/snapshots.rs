//! Snapshots of the indices that rebuilds replaced: taking, expiring and restoring them.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::FromRow;

use super::rebuild::RebuildId;
use crate::{
    platform::{
        Code, Error, Platform, Result, audit,
        postgres::{Db, Tx},
    },
    search::{Engine, Method},
};

const NO_REPOSITORY: &str =
    "the engine has no path.repo, and indexing.snapshot_repository is not set";
const RESTORE_POLL: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Snapshots {
    db: Db,
    engine: Engine,
    repository: String,
    /// Whether the operator named the repository. If not, Waypost makes one.
    is_named: bool,
    keep_secs: f64,
}

/// A snapshot that is to be taken, or whose time is up.
#[derive(FromRow)]
struct Due {
    rebuild: RebuildId,
    index: String,
    name: String,
    is_wanted: bool,
}

/// A snapshot's state in the engine.
#[derive(Debug, Clone, Copy)]
enum Found {
    Nothing,
    UnderWay,
    Whole,
    /// Partial or failed, which the engine also answers with 200.
    Broken,
}

#[derive(Debug, PartialEq, Eq)]
enum Action {
    Wait,
    Take,
    Delete,
    Record(Outcome),
}

/// The values of `rebuild.snapshot_state` after `wanted`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum Outcome {
    Taken,
    Gone,
}

/// Each action leads to another state, which the next step finds. So none needs to be remembered.
fn next_action(is_wanted: bool, found: Found) -> Action {
    match found {
        Found::UnderWay => Action::Wait,
        Found::Whole if is_wanted => Action::Record(Outcome::Taken),
        Found::Whole | Found::Broken => Action::Delete,
        Found::Nothing if is_wanted => Action::Take,
        Found::Nothing => Action::Record(Outcome::Gone),
    }
}

/// A line of `_cat/shards`.
#[derive(Deserialize)]
struct Shard {
    /// `p` for a primary, and `r` for a replica.
    prirep: String,
    state: String,
    #[serde(rename = "unassigned.reason")]
    unassigned_because: Option<String>,
}

impl Shard {
    fn is_awaited(&self) -> bool {
        self.prirep == "p" && self.state != "STARTED"
    }

    fn has_failed(&self) -> bool {
        self.state == "UNASSIGNED"
            && self.unassigned_because.as_deref() == Some("ALLOCATION_FAILED")
    }
}

impl Snapshots {
    pub fn new(platform: &Platform, engine: &Engine) -> Self {
        let settings = &platform.settings;
        let named = settings.indexing.snapshot_repository.clone();
        Self {
            db: platform.db.clone(),
            engine: engine.clone(),
            is_named: named.is_some(),
            repository: named.unwrap_or_else(|| settings.namespace.to_string()),
            keep_secs: settings.indexing.keep_snapshots_hours * 3600.0,
        }
    }

    /// Why no snapshot can be taken, if none can.
    pub async fn warning(&self) -> Result<Option<String>> {
        if self.has_repository().await? {
            return Ok(None);
        }
        if self.is_named {
            let why = format!("the engine has no repository {:?}", self.repository);
            return Err(Error::setting("indexing.snapshot_repository", why));
        }
        let reply = self
            .engine
            .get("_nodes/settings?filter_path=nodes.*.settings.path.repo")
            .await?;
        Ok(reply["nodes"].is_null().then(|| NO_REPOSITORY.into()))
    }

    /// The snapshots that can be restored, newest first.
    pub async fn kept(&self, tx: &mut Tx) -> Result<Vec<String>> {
        let names = self
            .db
            .value("SELECT snapshot FROM @rebuild WHERE snapshot_state = 'taken' ORDER BY id DESC")
            .fetch_all(&mut **tx)
            .await?;
        Ok(names)
    }

    /// Moves the oldest snapshot that needs attention one step on.
    pub async fn tend(&self) -> Result<()> {
        let Some(due) = self.oldest_due().await? else {
            return Ok(());
        };
        if self.warning().await?.is_some() {
            let outcome = format!("none of {}: {NO_REPOSITORY}", due.index);
            audit::note(&self.db, &self.db.pool, "snapshot", &outcome).await?;
            return self.record(&due, Outcome::Gone).await;
        }
        self.ensure_repository().await?;

        let path = self.path(&due.name);
        match next_action(due.is_wanted, self.look_up(&path).await?) {
            Action::Wait => Ok(()),
            Action::Take => self.take(&due).await,
            Action::Delete => {
                self.engine
                    .call(Method::DELETE, &path, &Value::Null)
                    .await?;
                Ok(())
            }
            Action::Record(outcome) => self.record(&due, outcome).await,
        }
    }

    /// Has the engine begin to restore a snapshot's index under the name `index`.
    pub async fn start_restoring(&self, snapshot: &str, index: &str) -> Result<()> {
        let request = json!({
            "rename_pattern": ".+",
            "rename_replacement": index,
            "include_aliases": false,
        });
        let path = format!("{}/_restore", self.path(snapshot));
        self.engine.call(Method::POST, &path, &request).await?;
        Ok(())
    }

    /// Returns once every primary shard of `index` has started.
    pub async fn await_restored(&self, snapshot: &str, index: &str) -> Result<()> {
        let path = format!("_cat/shards/{index}?format=json&h=prirep,state,unassigned.reason");
        loop {
            let mut shards: Vec<Shard> = serde_json::from_value(self.engine.get(&path).await?)?;
            shards.retain(Shard::is_awaited);
            if shards.is_empty() {
                return Ok(());
            }
            if shards.iter().any(Shard::has_failed) {
                return Err(Error::fault(format!(
                    "the engine could not restore snapshot {snapshot}; it may be damaged"
                )));
            }
            tokio::time::sleep(RESTORE_POLL).await;
        }
    }

    fn path(&self, snapshot: &str) -> String {
        format!("_snapshot/{}/{snapshot}", self.repository)
    }

    async fn has_repository(&self) -> Result<bool> {
        let path = format!("_snapshot/{}", self.repository);
        Ok(self.engine.find(&path).await?.is_some())
    }

    /// Makes the repository under the engine's `path.repo`, unless it exists.
    async fn ensure_repository(&self) -> Result<()> {
        if !self.has_repository().await? {
            let path = format!("_snapshot/{}", self.repository);
            let definition = json!({ "type": "fs", "settings": { "location": self.repository } });
            self.engine.call(Method::PUT, &path, &definition).await?;
        }
        Ok(())
    }

    async fn oldest_due(&self) -> Result<Option<Due>> {
        let due = self
            .db
            .rows(
                "SELECT id AS rebuild, replaced AS index, snapshot AS name,
                        snapshot_state = 'wanted' AS is_wanted
                 FROM @rebuild
                 WHERE snapshot_state = 'wanted'
                    OR (snapshot_state = 'taken'
                        AND finished_at < now() - make_interval(secs => $1))
                 ORDER BY id
                 LIMIT 1",
            )
            .bind(self.keep_secs)
            .fetch_optional(&self.db.pool)
            .await?;
        Ok(due)
    }

    async fn look_up(&self, path: &str) -> Result<Found> {
        let Some(reply) = self.engine.find(path).await? else {
            return Ok(Found::Nothing);
        };
        Ok(match reply["snapshots"][0]["state"].as_str() {
            Some("IN_PROGRESS" | "STARTED") => Found::UnderWay,
            Some("SUCCESS") => Found::Whole,
            _ => Found::Broken,
        })
    }

    async fn take(&self, due: &Due) -> Result<()> {
        let request = json!({ "indices": due.index, "include_global_state": false });
        match self
            .engine
            .call(Method::PUT, &self.path(&due.name), &request)
            .await
        {
            Ok(_) => Ok(()),
            // The index has been deleted, so there is nothing left to keep.
            Err(error) if error.code() == Code::NotInEngine => {
                self.record(due, Outcome::Gone).await
            }
            Err(error) => Err(error),
        }
    }

    async fn record(&self, due: &Due, outcome: Outcome) -> Result<()> {
        self.db
            .query("UPDATE @rebuild SET snapshot_state = $2 WHERE id = $1")
            .bind(due.rebuild)
            .bind(<&str>::from(outcome))
            .execute(&self.db.pool)
            .await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_snapshot_is_deleted_and_then_taken_again() {
        assert_eq!(next_action(true, Found::Broken), Action::Delete);
        assert_eq!(next_action(true, Found::Nothing), Action::Take);
        assert_eq!(next_action(true, Found::UnderWay), Action::Wait);
        assert_eq!(
            next_action(true, Found::Whole),
            Action::Record(Outcome::Taken)
        );
    }

    #[test]
    fn an_expired_snapshot_is_recorded_as_gone_only_once_it_is() {
        assert_eq!(next_action(false, Found::Whole), Action::Delete);
        assert_eq!(
            next_action(false, Found::Nothing),
            Action::Record(Outcome::Gone)
        );
    }
}
