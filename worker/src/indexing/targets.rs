//! The indices that changes are written to, and the alias that searches go through.

use serde_json::{Value, json};
use sqlx::{FromRow, PgExecutor};
use waypost_shared::named_enum;

use super::Indexing;
use crate::{
    platform::{Error, Result, postgres::Tx},
    search::{Layout, Method},
};

named_enum!(State { Building = "building", Loaded = "loaded", Previous = "previous", Live = "live", Retired = "retired" });

#[derive(Debug, Clone, PartialEq, FromRow)]
pub struct Target {
    pub name: String,
    #[sqlx(try_from = "String")]
    pub state: State,
    #[sqlx(json)]
    pub layout: Layout,
}

/// Writes go through an alias of their own, which the engine will not create as it would an index.
pub fn write_alias(index: &str) -> String {
    format!("{index}-write")
}

impl Indexing {
    /// The live index comes last, so the one that may replace it never lacks what a searcher has already seen.
    pub(super) async fn targets(&self, executor: impl PgExecutor<'_>) -> Result<Vec<Target>> {
        let targets = self.db().rows(
            "SELECT * FROM @search_index WHERE state <> 'retired' ORDER BY state = 'live', name",
        );
        Ok(targets.fetch_all(executor).await?)
    }

    pub(super) async fn target(&self, state: State) -> Result<Option<Target>> {
        Ok(self
            .targets(&self.db().pool)
            .await?
            .into_iter()
            .find(|target| target.state == state))
    }

    pub(super) async fn live(&self) -> Result<Target> {
        self.target(State::Live)
            .await?
            .ok_or_else(|| Error::outage("there is no live index yet"))
    }

    /// Until `tx` ends. Even a patient transaction is given a limit, or a worker frozen in one would stop every rebuild.
    pub(super) async fn lock_alias(&self, tx: &mut Tx) -> Result<()> {
        let limit = self.db().query(
            "SELECT set_config(name, '60s', true) FROM (VALUES ('idle_in_transaction_session_timeout')) AS setting(name)
             WHERE current_setting(name) = '0'",
        );
        limit.execute(&mut **tx).await?;
        self.db().serialize(tx, "alias").await
    }

    /// Makes the namespace's first index, empty. The events that are waiting then fill it.
    pub(super) async fn first_index(&self) -> Result<()> {
        if self.target(State::Live).await?.is_some() {
            return Ok(());
        }
        let (db, layout) = (
            self.db(),
            self.engine.new_layout(&self.platform.settings).await?,
        );
        let mut tx = db.begin_patiently().await?;
        self.lock_alias(&mut tx).await?;
        if self
            .targets(&mut *tx)
            .await?
            .iter()
            .any(|target| target.state == State::Live)
        {
            return Ok(());
        }
        let name = format!("{}-0", self.engine.alias);
        self.aliased().await?;
        // One may be left from a crash at this step, or from a database that has since been dropped.
        self.delete_index(&name).await?;
        self.create_index(&name, &layout).await?;
        self.open_for_search(&name).await?;
        self.register(&mut tx, &name, State::Loaded, &layout)
            .await?;
        self.make_live(&mut tx, &name).await?;
        Ok(tx.commit().await?)
    }

    pub(super) async fn register(
        &self,
        tx: &mut Tx,
        name: &str,
        state: State,
        layout: &Layout,
    ) -> Result<()> {
        let insert = self
            .db()
            .query("INSERT INTO @search_index (name, state, layout) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        insert
            .bind(name)
            .bind(state.as_str())
            .bind(json!(layout))
            .execute(&mut **tx)
            .await?;
        Ok(())
    }

    pub(super) async fn retire(&self, executor: impl PgExecutor<'_>, name: &str) -> Result<()> {
        let retire = self
            .db()
            .query("UPDATE @search_index SET state = 'retired', retire_at = now() WHERE name = $1 AND state <> 'live'");
        retire.bind(name).execute(executor).await?;
        Ok(())
    }

    pub(super) async fn create_index(&self, name: &str, layout: &Layout) -> Result<()> {
        if self.engine.layout(name).await?.is_none() {
            let mut definition = layout.definition(self.settings().shards);
            definition["aliases"] = json!({write_alias(name): {}});
            self.engine.call(Method::Put, name, &definition).await?;
        }
        Ok(())
    }

    /// Turns on what was left off to load it faster.
    pub(super) async fn open_for_search(&self, name: &str) -> Result<()> {
        let settings = match self.settings().replicas {
            Some(replicas) => json!({"refresh_interval": "1s", "number_of_replicas": replicas}),
            None => json!({"refresh_interval": "1s", "auto_expand_replicas": "0-1"}),
        };
        self.engine
            .call(
                Method::Put,
                &format!("{name}/_settings"),
                &json!({"index": settings}),
            )
            .await
            .map(drop)
    }

    pub(super) async fn delete_index(&self, name: &str) -> Result<()> {
        self.engine
            .call(
                Method::Delete,
                &format!("{name}?ignore_unavailable=true"),
                &Value::Null,
            )
            .await
            .map(drop)
    }

    /// The indices behind the search alias.
    pub(super) async fn aliased(&self) -> Result<Vec<String>> {
        let alias = &self.engine.alias;
        let reply = self
            .engine
            .find(&format!("{alias}/_alias"))
            .await?
            .unwrap_or_default();
        let indices: Vec<_> = reply
            .as_object()
            .into_iter()
            .flat_map(|indices| indices.keys().cloned())
            .collect();
        if indices.contains(alias) {
            return Err(Error::fault(format!(
                "{alias} should be an alias but is a real index; delete it, then run `waypost reindex`"
            )));
        }
        Ok(indices)
    }

    /// Moves the alias in one call, and records it in `tx`. Returns the index that was live.
    pub(super) async fn make_live(&self, tx: &mut Tx, name: &str) -> Result<Option<String>> {
        let (db, alias) = (self.db(), &self.engine.alias);
        self.lock_alias(tx).await?;
        let others = self
            .aliased()
            .await?
            .into_iter()
            .filter(|index| index != name);
        let mut actions: Vec<_> = others
            .map(|index| json!({"remove": {"index": index, "alias": alias, "must_exist": true}}))
            .collect();
        actions.push(json!({"add": {"index": name, "alias": alias}}));
        self.engine
            .call(Method::Post, "_aliases", &json!({"actions": actions}))
            .await?;
        crate::platform::crash::point("rebuild:after-alias");

        let older = db.query(
            "UPDATE @search_index SET state = 'retired', retire_at = now() WHERE state = 'previous' AND name <> $1",
        );
        older.bind(name).execute(&mut **tx).await?;
        let replaced = db.value(
            "UPDATE @search_index SET state = 'previous', retire_at = now() + make_interval(secs => $2)
             WHERE state = 'live' AND name <> $1 RETURNING name",
        );
        let replaced = replaced
            .bind(name)
            .bind(self.settings().keep_previous_hours * 3600.0)
            .fetch_optional(&mut **tx)
            .await?;
        db.query("UPDATE @search_index SET state = 'live', retire_at = NULL WHERE name = $1")
            .bind(name)
            .execute(&mut **tx)
            .await?;
        Ok(replaced)
    }
}
