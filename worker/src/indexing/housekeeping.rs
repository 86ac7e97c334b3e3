//! Snapshots the index that a rebuild replaced, and removes indices, parts, snapshots and runs after their time.

use serde_json::{Value, json};

use super::{Indexing, PartStore, targets::State};
use crate::{
    platform::{Error, Kind, Result, audit, task::Step},
    search::Method,
};

impl Indexing {
    /// One step of the housekeeping task. Each part is safe to repeat, and is tried again if the engine is busy.
    pub async fn keep_house(&self, store: &PartStore) -> Result<Step> {
        let results = [
            self.delete_parts(store).await,
            self.tend_snapshots().await,
            self.delete_indices().await,
            self.check_alias().await,
            self.forget_runs().await,
        ];
        results
            .into_iter()
            .collect::<Result<()>>()
            .map(|()| Step::idle_ms(2000))
    }

    pub(super) fn repository(&self) -> String {
        self.settings()
            .snapshot_repository
            .clone()
            .unwrap_or_else(|| self.platform.settings.namespace.to_string())
    }

    /// Why no snapshot can be taken, if none can.
    pub async fn snapshot_warning(&self) -> Result<Option<String>> {
        let name = self.repository();
        if self
            .engine
            .find(&format!("_snapshot/{name}"))
            .await?
            .is_some()
        {
            return Ok(None);
        } else if self.settings().snapshot_repository.is_some() {
            return Err(Error::setting(
                "indexing.snapshot_repository",
                format!("the engine has no repository {name:?}"),
            ));
        }
        let nodes = self
            .engine
            .get("_nodes/settings?filter_path=nodes.*.settings.path.repo")
            .await?;
        Ok(nodes["nodes"].is_null().then(|| {
            "the engine has no path.repo, and indexing.snapshot_repository is not set".into()
        }))
    }

    /// With no repository named in the settings, one is made under the engine's `path.repo`, if it has that.
    async fn ensure_repository(&self) -> Result<bool> {
        let (name, is_possible) = (self.repository(), self.snapshot_warning().await?.is_none());
        let path = format!("_snapshot/{name}");
        if is_possible && self.engine.find(&path).await?.is_none() {
            self.engine
                .call(
                    Method::Put,
                    &path,
                    &json!({"type": "fs", "settings": {"location": name}}),
                )
                .await?;
        }
        Ok(is_possible)
    }

    async fn tend_snapshots(&self) -> Result<()> {
        let db = self.db();
        let due = db.rows::<(i64, String, String, bool)>(
            "SELECT id, replaced, snapshot, snapshot_state = 'wanted' FROM @rebuild
             WHERE snapshot_state = 'wanted' OR (snapshot_state = 'taken' AND finished_at < now() - make_interval(secs => $1))
             ORDER BY id LIMIT 1",
        );
        let due = due
            .bind(self.settings().keep_snapshots_hours * 3600.0)
            .fetch_optional(&db.pool)
            .await?;
        let Some((id, index, snapshot, wanted)) = due else {
            return Ok(());
        };
        let path = format!("_snapshot/{}/{snapshot}", self.repository());
        let state = if !self.ensure_repository().await? {
            audit::note(
                db,
                &db.pool,
                "snapshot",
                &format!("none of {index}: the engine has no path.repo, and indexing.snapshot_repository is not set"),
            )
            .await?;
            "gone"
        } else {
            let found = self.engine.find(&path).await?;
            match found
                .as_ref()
                .map(|found| found["snapshots"][0]["state"].as_str().unwrap_or_default())
            {
                Some("IN_PROGRESS" | "STARTED") => return Ok(()),
                Some("SUCCESS") if wanted => "taken",
                // Past its time, or partial, which the engine also answers with 200.
                Some(_) => {
                    return self
                        .engine
                        .call(Method::Delete, &path, &Value::Null)
                        .await
                        .map(drop);
                }
                None if wanted => match self
                    .engine
                    .call(
                        Method::Put,
                        &path,
                        &json!({"indices": index, "include_global_state": false}),
                    )
                    .await
                {
                    Err(error) if error.kind() == Kind::NotFound => "gone",
                    other => return other.map(drop),
                },
                None => "gone",
            }
        };
        db.query("UPDATE @rebuild SET snapshot_state = $2 WHERE id = $1")
            .bind(id)
            .bind(state)
            .execute(&db.pool)
            .await?;
        Ok(())
    }

    /// The row goes only once the engine has let the index go, so none is orphaned. One whose snapshot cannot be taken
    /// is kept a day longer.
    async fn delete_indices(&self) -> Result<()> {
        let db = self.db();
        let due = db.value::<String>(
            "SELECT name FROM @search_index WHERE state IN ('previous', 'retired') AND retire_at <= now()
               AND name NOT IN (SELECT replaced FROM @rebuild WHERE snapshot_state = 'wanted' AND retire_at > now() - interval '1 day')",
        );
        for name in due.fetch_all(&db.pool).await? {
            // Under the alias's lock, so that a rollback cannot pick this index as it goes.
            let mut tx = db.begin().await?;
            self.lock_alias(&mut tx).await?;
            if self.aliased().await?.contains(&name) {
                continue;
            }
            self.retire(&mut *tx, &name).await?;
            tx.commit().await?;
            self.delete_index(&name).await?;
            db.query("DELETE FROM @search_index WHERE name = $1")
                .bind(&name)
                .execute(&db.pool)
                .await?;
        }
        Ok(())
    }

    async fn delete_parts(&self, store: &PartStore) -> Result<()> {
        let db = self.db();
        let due = db.value::<i64>(
            "SELECT id FROM @rebuild WHERE NOT parts_deleted AND finished_at <= now() - make_interval(secs => $1)",
        );
        for id in due
            .bind(self.settings().keep_parts_hours * 3600.0)
            .fetch_all(&db.pool)
            .await?
        {
            store.delete_run(id).await?;
            db.query("UPDATE @rebuild SET parts_deleted = true WHERE id = $1")
                .bind(id)
                .execute(&db.pool)
                .await?;
        }
        Ok(())
    }

    /// A run is remembered for as long as the audit is, and until it has nothing left to clean up.
    async fn forget_runs(&self) -> Result<()> {
        let forget = self.db().query(
            "DELETE FROM @rebuild WHERE finished_at < now() - make_interval(days => $1)
               AND parts_deleted AND coalesce(snapshot_state, 'gone') = 'gone'",
        );
        forget
            .bind(self.platform.settings.retention.audit_days as i32)
            .execute(&self.db().pool)
            .await?;
        Ok(())
    }

    /// Says what is wrong with the alias, and finishes a rollback that died after moving it.
    async fn check_alias(&self) -> Result<()> {
        let Some(live) = self.target(State::Live).await? else {
            return Ok(());
        };
        if self.aliased().await? == [live.name] {
            return Ok(());
        }
        let mut tx = self.db().begin().await?;
        self.lock_alias(&mut tx).await?;
        let (aliased, targets) = (self.aliased().await?, self.targets(&mut *tx).await?);
        match targets
            .iter()
            .find(|target| aliased == [target.name.as_str()])
        {
            Some(target) if target.state == State::Previous => {
                self.make_live(&mut tx, &target.name).await.map(drop)?
            }
            Some(_) => {}
            None => {
                return Err(Error::fault(format!(
                    "the search alias {} is missing, or points to {aliased:?}; run `waypost reindex`",
                    self.engine.alias
                )));
            }
        }
        Ok(tx.commit().await?)
    }
}
