//! Writes products, as they are now, to every index that needs them.

use std::{collections::HashSet, time::Duration};

use super::{
    bulk::{Bulk, Searchable},
    debts::Debts,
    entries::{Entries, WrongDocument},
    indices::Indices,
    letters::{Letters, Rejection},
    targets::{State, Target, Targets, no_live_index},
    upkeep,
    usurpers::Usurpers,
    vectors::{VectorCache, Vectors},
};
use crate::{
    platform::{
        Error, Platform, Result, crash,
        postgres::{Db, column},
    },
    search::{Engine, Entry},
};

/// The longest that the live index waits for a write to another.
const STANDBY_PATIENCE: Duration = Duration::from_secs(2);

/// When the vectors that are not in the cache are made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Embedding {
    /// Before the write.
    Now,
    /// By the vector task, after the text is searchable.
    Later,
}

#[derive(Clone)]
pub struct Writer {
    db: Db,
    entries: Entries,
    targets: Targets,
    cache: VectorCache,
    bulk: Bulk,
    indices: Indices,
    letters: Letters,
    debts: Debts,
    usurpers: Usurpers,
}

/// What is left to record after a batch has been written.
#[derive(Default)]
struct Leftovers {
    rejections: Vec<Rejection>,
    /// The products that some index still lacks a vector for.
    owed: HashSet<String>,
    /// The live documents that refused a change, and are not newer than it.
    usurpers: Vec<WrongDocument>,
    /// Why another index's vectors could not be made. The live index is written all the same.
    embedding_failure: Option<Error>,
}

impl Writer {
    pub fn new(
        platform: &Platform,
        engine: &Engine,
        targets: &Targets,
        cache: &VectorCache,
        letters: &Letters,
    ) -> Self {
        Self {
            db: platform.db.clone(),
            entries: Entries::new(platform),
            targets: targets.clone(),
            cache: cache.clone(),
            bulk: Bulk::new(engine),
            indices: Indices::new(platform, engine),
            letters: letters.clone(),
            debts: Debts::new(platform),
            usurpers: Usurpers::new(platform, engine),
        }
    }

    /// Returns once each of the products is searchable or parked.
    pub async fn sync(&self, ids: &[String], embedding: Embedding) -> Result<()> {
        let usurpers = self.write(ids, embedding).await?;
        if usurpers.is_empty() {
            return Ok(());
        }

        // What brought these about will have left others, which no change is on its way to.
        upkeep::call_for_audit(&self.db).await?;
        self.entries.outrank(&usurpers).await?;
        let ids = column(&usurpers, |document| document.product_id.clone());
        match self.write(&ids, embedding).await?.first() {
            None => Ok(()),
            Some(document) => Err(Error::outage(format!(
                "something else keeps writing product {:?} to the live index",
                document.product_id
            ))),
        }
    }

    /// Returns the documents that kept a change out. Their products stay in the backlog.
    async fn write(&self, ids: &[String], embedding: Embedding) -> Result<Vec<WrongDocument>> {
        let mut entries = self.entries.read(ids).await?;
        crash::point("index:after-read");

        // The targets are read again after each round, because a rebuild may have registered one,
        // or finished loading one, meanwhile.
        let mut written = Vec::new();
        let mut leftovers = Leftovers::default();
        loop {
            let mut targets = self.targets.all(&self.db.pool).await?;
            if !targets.iter().any(|target| target.state == State::Live) {
                return Err(no_live_index());
            }
            targets.retain(|target| !written.contains(target));
            if targets.is_empty() {
                break;
            }
            self.write_round(&targets, &entries, embedding, &mut leftovers)
                .await?;
            written.extend(targets);
        }

        // Parking comes first, so that a crash cannot leave a bad product in neither list.
        self.letters.park(&leftovers.rejections).await?;
        let usurpers = &leftovers.usurpers;
        entries.retain(|entry| !usurpers.iter().any(|kept| kept.product_id == entry.id));
        self.settle(&entries, &leftovers).await?;
        metrics::counter!("waypost_indexed_products_total").increment(entries.len() as u64);
        match leftovers.embedding_failure {
            Some(error) => Err(error),
            None => Ok(leftovers.usurpers),
        }
    }

    /// Replaces documents that the engine would otherwise keep, and syncs `also` with them.
    pub async fn overwrite(&self, wrong: &[WrongDocument], mut also: Vec<String>) -> Result<()> {
        if !wrong.is_empty() {
            self.entries.outrank(wrong).await?;
        }
        also.extend(wrong.iter().map(|document| document.product_id.clone()));
        if also.is_empty() {
            return Ok(());
        }
        self.sync(&also, Embedding::Later).await
    }

    /// Writes to one index alone, with the vectors that are cached. Returns how many of
    /// the entries were parked.
    pub async fn load(&self, target: &Target, entries: &[Entry]) -> Result<usize> {
        let vectors = self.cache.cached(&target.layout, entries).await?;
        let rejections = self
            .bulk
            .write(target, entries, &vectors, Searchable::Later)
            .await?
            .rejections;
        self.letters.park(&rejections).await?;
        self.cache.owe(&target.layout, entries, &vectors).await?;
        Ok(rejections.len())
    }

    /// Writes some of the changes that an index has missed, and returns how many.
    pub async fn make_up_some(&self, target: &Target) -> Result<usize> {
        let (ids, versions) = self.debts.some(&target.name).await?;
        if !ids.is_empty() {
            let entries = self.entries.read(&ids).await?;
            self.load(target, &entries).await?;
            self.debts.remove(&target.name, &ids, &versions).await?;
        }
        Ok(ids.len())
    }

    /// Returns once the index shows every change, and has shown that it takes more.
    pub async fn make_fit_to_go_live(&self, target: &Target) -> Result<()> {
        while self.make_up_some(target).await? > 0 {}
        self.bulk.prove_writable(&target.name).await?;
        self.indices.refresh(&target.name).await
    }

    /// Writes to the targets in the order given.
    async fn write_round(
        &self,
        targets: &[Target],
        entries: &[Entry],
        embedding: Embedding,
        leftovers: &mut Leftovers,
    ) -> Result<()> {
        for target in targets {
            if target.state == State::Building {
                self.queue_for_rebuild(entries).await?;
                continue;
            }

            let layout = &target.layout;
            let can_embed = self.cache.can_embed(layout);
            if can_embed && embedding == Embedding::Now {
                match self.cache.fill(layout, entries).await {
                    Ok(rejections) => leftovers.rejections.extend(rejections),
                    Err(error) if target.state == State::Live => return Err(error),
                    Err(error) => leftovers.embedding_failure = Some(error),
                }
            }
            let vectors = self.cache.cached(layout, entries).await?;
            if target.state == State::Live {
                self.write_live(target, entries, &vectors, leftovers)
                    .await?;
            } else {
                self.write_standby(target, entries, &vectors, leftovers)
                    .await?;
            }

            // A debt to a previous index whose model cannot be loaded would never be paid.
            if can_embed || target.state != State::Previous {
                let owed = self.cache.owe(layout, entries, &vectors).await?;
                leftovers.owed.extend(owed);
            }
        }
        Ok(())
    }

    async fn write_live(
        &self,
        live: &Target,
        entries: &[Entry],
        vectors: &Vectors,
        leftovers: &mut Leftovers,
    ) -> Result<()> {
        let untaken = self
            .bulk
            .write(live, entries, vectors, Searchable::OnReturn)
            .await?;
        leftovers.rejections.extend(untaken.rejections);
        leftovers.usurpers = self.usurpers.among(&live.name, &untaken.conflicts).await?;
        Ok(())
    }

    /// Whatever goes wrong with an index that nobody searches, it is only left in debt.
    async fn write_standby(
        &self,
        target: &Target,
        entries: &[Entry],
        vectors: &Vectors,
        leftovers: &mut Leftovers,
    ) -> Result<()> {
        let name = &target.name;
        if !self.debts.is_avoided(name) {
            let writing = self
                .bulk
                .write(target, entries, vectors, Searchable::OnReturn);
            let why = match tokio::time::timeout(STANDBY_PATIENCE, writing).await {
                Ok(Ok(untaken)) => {
                    leftovers.rejections.extend(untaken.rejections);
                    return Ok(());
                }
                Ok(Err(error)) => error.to_string(),
                Err(_) => "it is slow to answer".into(),
            };
            tracing::info!("{name} will be caught up later: {why}");
            self.debts.avoid(name);
        }
        self.debts.add(name, entries).await
    }

    async fn queue_for_rebuild(&self, entries: &[Entry]) -> Result<()> {
        self.db
            .query("INSERT INTO @rebuild_queue (product_id) SELECT unnest($1::text[])")
            .bind(column(entries, |entry| entry.id.as_str()))
            .execute(&self.db.pool)
            .await?;
        Ok(())
    }

    /// Takes what was written off the backlogs. A product that changed again since it was read
    /// has a higher version there, and stays.
    async fn settle(&self, entries: &[Entry], leftovers: &Leftovers) -> Result<()> {
        let is_parked = |entry: &Entry| {
            let mut rejections = leftovers.rejections.iter();
            rejections.any(|bad| bad.product_id == entry.id)
        };
        // `= ANY ($1)` repeats the join's condition, so that the planner uses the primary key.
        self.db
            .query(
                "WITH written AS (
                     SELECT id, version, is_parked, is_owed
                     FROM unnest($1::text[], $2::bigint[], $3::boolean[], $4::boolean[])
                          AS written (id, version, is_parked, is_owed)
                 ), text AS (
                     DELETE FROM @index_backlog AS backlog
                     USING written
                     WHERE backlog.product_id = ANY ($1)
                       AND backlog.product_id = written.id
                       AND backlog.version <= written.version
                 ), vector AS (
                     DELETE FROM @vector_backlog AS backlog
                     USING written
                     WHERE backlog.product_id = ANY ($1)
                       AND backlog.product_id = written.id
                       AND backlog.version <= written.version
                       AND (is_parked OR NOT is_owed)
                 )
                 DELETE FROM @index_dead_letter
                 WHERE product_id IN (SELECT id FROM written WHERE NOT is_parked)",
            )
            .bind(column(entries, |entry| entry.id.as_str()))
            .bind(column(entries, |entry| entry.version))
            .bind(column(entries, is_parked))
            .bind(column(entries, |entry| leftovers.owed.contains(&entry.id)))
            .execute(&self.db.pool)
            .await?;
        Ok(())
    }
}
