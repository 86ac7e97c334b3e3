//! The record, in PostgreSQL, of which indices exist and how changes reach each.

use serde_json::json;
use sqlx::{FromRow, PgExecutor};
use waypost_shared::named_enum;

use crate::{
    platform::{
        Error, Platform, Result,
        lease::Fenced,
        postgres::{Db, Tx},
    },
    search::Layout,
};

named_enum!(State {
    /// A rebuild is loading it, and changes wait for it in `rebuild_queue`.
    Building = "building",
    /// It is loaded and takes changes directly, but is not searched yet.
    Loaded = "loaded",
    /// It was live, and goes on taking changes so that it can be rolled back to.
    Previous = "previous",
    Live = "live",
    /// It takes no changes, and waits to be deleted.
    Retired = "retired",
});

/// An index that changes must reach.
#[derive(Debug, Clone, PartialEq, FromRow)]
pub struct Target {
    pub name: String,
    #[sqlx(try_from = "String")]
    pub state: State,
    #[sqlx(json)]
    pub layout: Layout,
}

#[derive(Clone)]
pub struct Targets {
    db: Db,
}

/// The first index is made by the indexer, so its absence passes.
pub fn no_live_index() -> Error {
    Error::outage("there is no live index yet")
}

impl Targets {
    pub fn new(platform: &Platform) -> Self {
        Self {
            db: platform.db.clone(),
        }
    }

    /// Every index that is not retired.
    ///
    /// The live one comes last. Written in this order, an index that may replace it never lacks
    /// what a searcher has already seen.
    pub async fn all(&self, executor: impl PgExecutor<'_>) -> Result<Vec<Target>> {
        let targets = self
            .db
            .rows(
                "SELECT name, state, layout
                 FROM @search_index
                 WHERE state <> 'retired'
                 ORDER BY state = 'live', name",
            )
            .fetch_all(executor)
            .await?;
        Ok(targets)
    }

    pub async fn find(
        &self,
        executor: impl PgExecutor<'_>,
        state: State,
    ) -> Result<Option<Target>> {
        let targets = self.all(executor).await?;
        Ok(targets.into_iter().find(|target| target.state == state))
    }

    pub async fn live(&self) -> Result<Target> {
        let live = self.find(&self.db.pool, State::Live).await?;
        live.ok_or_else(no_live_index)
    }

    /// A rebuild's new index, once it takes changes directly.
    pub async fn loaded(&self, name: &str) -> Result<Target> {
        let loaded = self.find(&self.db.pool, State::Loaded).await?;
        loaded
            .filter(|target| target.name == name)
            .ok_or_else(|| Error::fault(format!("the new index {name} has gone")))
    }

    /// Registering an index again leaves it as it is.
    pub async fn register(
        &self,
        tx: &mut Tx,
        name: &str,
        state: State,
        layout: &Layout,
    ) -> Result<()> {
        self.db
            .query(
                "INSERT INTO @search_index (name, state, layout)
                 VALUES ($1, $2, $3)
                 ON CONFLICT DO NOTHING",
            )
            .bind(name)
            .bind(state.as_str())
            .bind(json!(layout))
            .execute(&mut **tx)
            .await?;
        Ok(())
    }

    /// Has changes written to a building index directly from now on.
    pub async fn mark_loaded(&self, fenced: &mut Fenced, name: &str) -> Result<()> {
        self.db
            .query(
                "UPDATE @search_index SET state = 'loaded' WHERE name = $1 AND state = 'building'",
            )
            .bind(name)
            .execute(fenced.connection())
            .await?;
        Ok(())
    }

    /// Records `name` as live, and returns the index that it replaced, which is kept for
    /// `keep_secs`.
    pub async fn promote(&self, tx: &mut Tx, name: &str, keep_secs: f64) -> Result<Option<String>> {
        // Each step makes room for the next: one index is previous, and one is live.
        self.db
            .query(
                "UPDATE @search_index
                 SET state = 'retired', retire_at = now()
                 WHERE state = 'previous' AND name <> $1",
            )
            .bind(name)
            .execute(&mut **tx)
            .await?;
        let replaced = self
            .db
            .value(
                "UPDATE @search_index
                 SET state = 'previous', retire_at = now() + make_interval(secs => $2)
                 WHERE state = 'live' AND name <> $1
                 RETURNING name",
            )
            .bind(name)
            .bind(keep_secs)
            .fetch_optional(&mut **tx)
            .await?;
        self.db
            .query("UPDATE @search_index SET state = 'live', retire_at = NULL WHERE name = $1")
            .bind(name)
            .execute(&mut **tx)
            .await?;
        Ok(replaced)
    }

    /// Records `name` as live, and retires the indices that were live and previous.
    pub async fn replace_all(&self, tx: &mut Tx, name: &str, layout: &Layout) -> Result<()> {
        self.db
            .query(
                "UPDATE @search_index SET state = 'retired', retire_at = now()
                 WHERE state IN ('live', 'previous')",
            )
            .execute(&mut **tx)
            .await?;
        self.db
            .query(
                "INSERT INTO @search_index (name, state, layout) VALUES ($1, 'live', $2)
                 ON CONFLICT (name) DO UPDATE SET state = 'live', layout = $2, retire_at = NULL",
            )
            .bind(name)
            .bind(json!(layout))
            .execute(&mut **tx)
            .await?;
        Ok(())
    }

    /// Stops writing to an index. The live one is never retired.
    pub async fn retire(&self, executor: impl PgExecutor<'_>, name: &str) -> Result<()> {
        self.db
            .query(
                "UPDATE @search_index
                 SET state = 'retired', retire_at = now()
                 WHERE name = $1 AND state <> 'live'",
            )
            .bind(name)
            .execute(executor)
            .await?;
        Ok(())
    }

    /// Retires the index of a rebuild that ended early, whether or not it was registered.
    pub async fn discard(&self, tx: &mut Tx, name: &str) -> Result<()> {
        // One that is not registered may be being created just now, so its deletion waits a little.
        self.db
            .query(
                r#"INSERT INTO @search_index (name, state, layout, retire_at)
                   VALUES ($1, 'retired', '{"dialect": "script"}', now() + interval '5 seconds')
                   ON CONFLICT (name) DO UPDATE SET state = 'retired', retire_at = now()"#,
            )
            .bind(name)
            .execute(&mut **tx)
            .await?;
        Ok(())
    }

    /// The indices whose time is up. One whose snapshot cannot be taken is kept a day longer.
    pub async fn expired(&self) -> Result<Vec<String>> {
        let names = self
            .db
            .value(
                "SELECT name
                 FROM @search_index
                 WHERE state IN ('previous', 'retired')
                   AND retire_at <= now()
                   AND name NOT IN (
                       SELECT replaced
                       FROM @rebuild
                       WHERE snapshot_state = 'wanted' AND retire_at > now() - interval '1 day')",
            )
            .fetch_all(&self.db.pool)
            .await?;
        Ok(names)
    }

    pub async fn forget(&self, name: &str) -> Result<()> {
        self.db
            .query("DELETE FROM @search_index WHERE name = $1")
            .bind(name)
            .execute(&self.db.pool)
            .await?;
        Ok(())
    }
}
