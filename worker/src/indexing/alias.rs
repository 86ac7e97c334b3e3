//! The alias that searches go through, kept in step with the record of which index is live.

use serde_json::json;

use super::{
    indices::Indices,
    targets::{State, Targets},
    upkeep,
};
use crate::{
    platform::{
        Code, Error, Platform, Result, audit, crash,
        postgres::{Db, Limits, Tx},
    },
    search::{Engine, Method},
};

#[derive(Clone)]
pub struct Alias {
    db: Db,
    engine: Engine,
    targets: Targets,
    indices: Indices,
    keep_previous_secs: f64,
}

impl Alias {
    pub fn new(platform: &Platform, engine: &Engine, targets: &Targets, indices: &Indices) -> Self {
        Self {
            db: platform.db.clone(),
            engine: engine.clone(),
            targets: targets.clone(),
            indices: indices.clone(),
            keep_previous_secs: platform.settings.indexing.keep_previous_hours * 3600.0,
        }
    }

    /// Every index's name begins with it.
    pub fn name(&self) -> &str {
        &self.engine.alias
    }

    /// Keeps everyone else from moving the alias until `tx` ends.
    pub async fn lock(&self, tx: &mut Tx) -> Result<()> {
        // The engine is called under the lock, and a worker that freezes there must not stop every
        // rebuild.
        tx.limit(Limits::SLOW).await?;
        self.db.serialize(tx, "alias").await
    }

    /// The indices that the engine has behind the alias.
    pub async fn indices(&self) -> Result<Vec<String>> {
        let alias = &self.engine.alias;
        let reply = self.engine.find(&format!("{alias}/_alias")).await?;
        let indices: Vec<String> = match reply.as_ref().and_then(|reply| reply.as_object()) {
            Some(indices) => indices.keys().cloned().collect(),
            None => Vec::new(),
        };
        if indices.contains(alias) {
            return Err(Error::fault(format!(
                "{alias} should be an alias but is a real index; \
                 delete it, then run `waypost reindex`"
            )));
        }
        Ok(indices)
    }

    /// Moves the alias in one call, and records that in `tx`. Returns the index that was live.
    pub async fn move_to(&self, tx: &mut Tx, index: &str) -> Result<Option<String>> {
        self.lock(tx).await?;

        let alias = self.name();
        let mut actions = Vec::new();
        for other in self.indices().await? {
            if other != index {
                let old = json!({ "index": other, "alias": alias, "must_exist": true });
                actions.push(json!({ "remove": old }));
            }
        }
        actions.push(json!({ "add": { "index": index, "alias": alias } }));

        // The engine goes first. After a crash here both indices are still written to, and the
        // move is recorded by the next driver or by `mend`.
        self.engine
            .call(Method::POST, "_aliases", &json!({ "actions": actions }))
            .await?;
        crash::point("rebuild:after-alias");
        self.targets
            .promote(tx, index, self.keep_previous_secs)
            .await
    }

    /// Makes the namespace's first index, empty. The events that are waiting then fill it.
    pub async fn ensure_live_index(&self) -> Result<()> {
        if self
            .targets
            .find(&self.db.pool, State::Live)
            .await?
            .is_some()
        {
            return Ok(());
        }
        let mut tx = self.db.begin().await?;
        self.lock(&mut tx).await?;
        // Another worker may have made it while this one waited for the lock.
        if self.targets.find(&mut *tx, State::Live).await?.is_some() {
            return Ok(());
        }

        // This fails if a real index has the alias's name, before anything is created.
        self.indices().await?;
        // An index of this name may be left from a crash here, or from a database since dropped.
        let name = format!("{}-0", self.name());
        self.indices.delete(&name).await?;
        let layout = self.indices.ensure(&name).await?;
        self.indices.open_for_search(&name).await?;

        self.targets
            .register(&mut tx, &name, State::Loaded, &layout)
            .await?;
        self.move_to(&mut tx, &name).await?;
        Ok(tx.commit().await?)
    }

    /// Finishes a rollback that died after moving the alias, takes up an index that the database has
    /// lost track of, and fails if the alias is astray.
    pub async fn mend(&self) -> Result<()> {
        let Some(live) = self.targets.find(&self.db.pool, State::Live).await? else {
            return Ok(());
        };
        if self.indices().await? == [live.name] {
            return Ok(());
        }

        // A move may have been under way, so both sides are read again under the lock.
        let mut tx = self.db.begin().await?;
        self.lock(&mut tx).await?;
        let aliased = self.indices().await?;
        let targets = self.targets.all(&mut *tx).await?;
        let Some(searched) = targets
            .iter()
            .find(|target| aliased == [target.name.as_str()])
        else {
            let alias = self.name();
            if let [index] = &aliased[..]
                && index.starts_with(alias)
            {
                return self.adopt(tx, index).await;
            }
            let message = format!("the search alias {alias} is missing, or points to {aliased:?}");
            return Err(Error::new(Code::AliasAstray, message));
        };
        // A new index behind the alias is left to its rebuild, which repeats the swap.
        if searched.state == State::Previous {
            self.move_to(&mut tx, &searched.name).await?;
        }
        Ok(tx.commit().await?)
    }

    /// A database that was restored from a backup names an older index as live. The one that is
    /// being searched stays, and an audit brings it back to what the database says.
    async fn adopt(&self, mut tx: Tx, index: &str) -> Result<()> {
        let Some(layout) = self.indices.layout(index).await? else {
            return Ok(());
        };
        self.indices.add_write_alias(index).await?;
        self.targets.replace_all(&mut tx, index, &layout).await?;
        let outcome = format!("{index} is being searched, so it is now recorded as live");
        audit::note(&self.db, &mut *tx, "adopt index", &outcome).await?;
        tx.commit().await?;
        upkeep::call_for_audit(&self.db).await
    }
}
