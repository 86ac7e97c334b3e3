//! Writes products, as they are now, to every index that needs them.

use std::collections::HashSet;

use super::{
    bulk::{Bulk, Searchable},
    entries::{Entries, WrongDocument},
    letters::{Letters, Rejection},
    targets::{State, Target, Targets, no_live_index},
    vectors::VectorCache,
};
use crate::{
    platform::{
        Code, Error, Platform, Result, audit, crash,
        postgres::{Db, column},
    },
    search::{Engine, Entry},
};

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
    letters: Letters,
}

/// What is left to record after a batch has been written.
#[derive(Default)]
struct Leftovers {
    rejections: Vec<Rejection>,
    /// The products that some index still lacks a vector for.
    owed: HashSet<String>,
}

/// What a failed write to one index means for the batch.
#[derive(Debug, PartialEq, Eq)]
enum Setback {
    /// The index is gone, and nobody searches it.
    Lost,
    /// The previous index missed a change. It is given up if the live one takes that change.
    FellBehind,
    /// The batch has to be tried again.
    Fatal,
}

/// Trouble with an index that nobody searches must not stop the one that they do.
fn setback(state: State, error: &Error) -> Setback {
    match state {
        State::Live => Setback::Fatal,
        _ if error.code() == Code::IndexMissing => Setback::Lost,
        State::Previous => Setback::FellBehind,
        _ => Setback::Fatal,
    }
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
            letters: letters.clone(),
        }
    }

    /// Returns once each of the products is searchable or parked.
    pub async fn sync(&self, ids: &[String], embedding: Embedding) -> Result<()> {
        let entries = self.entries.read(ids).await?;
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
        self.settle(&entries, &leftovers).await?;
        metrics::counter!("waypost_indexed_products_total").increment(entries.len() as u64);
        Ok(())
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

    /// Writes to a rebuild's index alone, with the vectors that are cached. Returns how many of
    /// the entries were parked.
    pub async fn load(&self, target: &Target, entries: &[Entry]) -> Result<usize> {
        let vectors = self.cache.cached(&target.layout, entries).await?;
        let rejections = self
            .bulk
            .write(target, entries, &vectors, Searchable::Later)
            .await?;
        self.letters.park(&rejections).await?;
        self.cache.owe(&target.layout, entries, &vectors).await?;
        Ok(rejections.len())
    }

    /// Writes to the targets in the order given.
    async fn write_round(
        &self,
        targets: &[Target],
        entries: &[Entry],
        embedding: Embedding,
        leftovers: &mut Leftovers,
    ) -> Result<()> {
        let mut behind = None;
        for target in targets {
            if target.state == State::Building {
                self.queue_for_rebuild(entries).await?;
                continue;
            }

            let layout = &target.layout;
            let can_embed = self.cache.can_embed(layout);
            let vectors = if can_embed && embedding == Embedding::Now {
                self.cache.complete(layout, entries).await?
            } else {
                self.cache.cached(layout, entries).await?
            };
            match self
                .bulk
                .write(target, entries, &vectors, Searchable::OnReturn)
                .await
            {
                Ok(rejections) => leftovers.rejections.extend(rejections),
                Err(error) => match setback(target.state, &error) {
                    Setback::Lost => self.targets.retire(&self.db.pool, &target.name).await?,
                    Setback::FellBehind => behind = Some(&target.name),
                    Setback::Fatal => return Err(error),
                },
            }

            // A debt to a previous index whose model cannot be loaded would never be paid.
            if can_embed || target.state != State::Previous {
                let owed = self.cache.owe(layout, entries, &vectors).await?;
                leftovers.owed.extend(owed);
            }
        }

        // The live index took what this one would not, so this one is unfit to roll back to.
        if let Some(name) = behind {
            self.targets.retire(&self.db.pool, name).await?;
            let outcome = format!("{name} stopped taking writes, so it cannot be rolled back to");
            audit::note(&self.db, &self.db.pool, "retire index", &outcome).await?;
        }
        Ok(())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_index_stops_the_batch_only_if_it_is_live() {
        let missing = Error::new(Code::IndexMissing, "gone");
        assert_eq!(setback(State::Live, &missing), Setback::Fatal);
        assert_eq!(setback(State::Loaded, &missing), Setback::Lost);
        assert_eq!(setback(State::Previous, &missing), Setback::Lost);
    }

    #[test]
    fn only_the_previous_index_may_miss_a_change() {
        let busy = Error::outage("busy");
        assert_eq!(setback(State::Previous, &busy), Setback::FellBehind);
        assert_eq!(setback(State::Loaded, &busy), Setback::Fatal);
        assert_eq!(setback(State::Live, &busy), Setback::Fatal);
    }
}
