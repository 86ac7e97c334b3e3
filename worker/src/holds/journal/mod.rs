//! Moves the journal that the scripts write in Redis into PostgreSQL, in order and once.
//!
//! A hold whose changes PostgreSQL will not take is parked, and the others go on.

mod letters;
mod rows;

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use sqlx::Executor;
use waypost_shared::ids::HoldId;

pub use self::rows::write_holds;
use self::{letters::Letters, rows::Rows};
use super::{
    gate::{Gate, JournalEntry, RawEntry},
    history::History,
};
use crate::platform::{
    Error, Platform, Result, crash,
    letters::Queue,
    postgres::{Db, Tx},
    redis::Redis,
    task::{Pulse, Step, Task},
    together::Together,
};

/// Larger batches cost less for each hold, but keep Redis and this process from buyers for longer.
const BATCH: usize = 500;
const POLL: Duration = Duration::from_millis(25);
const LETTER_POLL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Journal {
    db: Db,
    redis: Redis,
    rows: Rows,
    letters: Letters,
}

/// The task that keeps the journal short.
pub struct JournalTask {
    journal: Journal,
    letters_tried_at: Instant,
}

/// Flushes the journal for requests. Those that ask at the same moment share one flush, and so one
/// connection.
#[derive(Clone)]
pub struct Flusher(Together<(), (), ()>);

impl Flusher {
    pub fn new(journal: &Journal) -> Self {
        Self(Together::new(
            usize::MAX,
            journal.clone(),
            |journal, (), waiting| async move {
                let gate = Gate::connect(&journal.redis).await?;
                journal.flush_through(&gate).await?;
                Ok(waiting)
            },
        ))
    }

    /// As [`Journal::flush_through`].
    pub async fn flush(&self) -> Result<()> {
        self.0.ask((), ()).await
    }
}

/// How entries are written.
#[derive(Clone, Copy)]
enum Manner {
    Together,
    /// Slowly, but so that one hold's failure is its own.
    HoldByHold,
}

impl Task for JournalTask {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        if self.letters_tried_at.elapsed() > LETTER_POLL {
            self.letters_tried_at = Instant::now();
            let due = self.journal.letters.due().await?;
            self.journal.retry(&due).await?;
        }

        let gate = Gate::connect(&self.journal.redis).await?;
        if gate.journal_length().await? == 0 {
            return Ok(Step::Idle(POLL));
        }
        match self.journal.store_batch(&gate).await? {
            BATCH => Ok(Step::Busy),
            _ => Ok(Step::Rest(POLL)),
        }
    }
}

impl Journal {
    pub fn new(platform: &Platform, history: &History) -> Self {
        Self {
            db: platform.db.clone(),
            redis: platform.redis.clone(),
            rows: Rows::new(&platform.db, history),
            letters: Letters::new(&platform.db),
        }
    }

    pub fn task(&self) -> JournalTask {
        JournalTask {
            journal: self.clone(),
            letters_tried_at: Instant::now(),
        }
    }

    pub fn dead_letters(&self) -> Queue {
        self.letters.queue()
    }

    pub async fn parked(&self) -> Result<u64> {
        self.letters.count().await
    }

    pub async fn length(&self) -> Result<u64> {
        Gate::connect(&self.redis).await?.journal_length().await
    }

    /// Returns once everything that was in the journal at the call is in PostgreSQL, or parked.
    pub async fn flush_through(&self, gate: &Gate) -> Result<()> {
        let batches = gate.journal_length().await?.div_ceil(BATCH as u64);
        // At least once. A batch that another worker read before Redis lost it may still be on its
        // way, and taking the lock waits for it.
        for _ in 0..batches.max(1) {
            self.store_batch(gate).await?;
        }
        Ok(())
    }

    /// Tries again to store a hold that was parked. It fails if the hold stays parked.
    pub async fn unpark(&self, hold: HoldId) -> Result<()> {
        match self.retry(&[hold.to_string()]).await?.pop() {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    /// Returns why those that stay parked do.
    async fn retry(&self, holds: &[String]) -> Result<Vec<Error>> {
        if holds.is_empty() {
            return Ok(Vec::new());
        }
        let mut tx = self.begin().await?;
        let parked = self.letters.of(&mut tx, holds).await?;
        let refusals = self.store_hold_by_hold(&mut tx, &parked).await?;
        tx.commit().await?;
        Ok(refusals)
    }

    /// One worker stores at a time, so that batches go in the journal's order.
    async fn begin(&self) -> Result<Tx> {
        let mut tx = self.db.begin().await?;
        self.db.serialize(&mut tx, "journal").await?;
        Ok(tx)
    }

    /// Returns how many entries it read.
    async fn store_batch(&self, gate: &Gate) -> Result<usize> {
        match self.store_oldest(gate, Manner::Together).await {
            Err(error) if !error.is_passing() => self.store_oldest(gate, Manner::HoldByHold).await,
            stored => stored,
        }
    }

    async fn store_oldest(&self, gate: &Gate, manner: Manner) -> Result<usize> {
        let mut tx = self.begin().await?;
        let entries = gate.read_journal(BATCH).await?;
        let Some(last) = entries.last() else {
            return Ok(0);
        };

        // A hold's parked changes come before its new ones.
        let holds: Vec<_> = entries.iter().map(RawEntry::hold_id).collect();
        let mut parked = self.letters.of(&mut tx, &holds).await?;
        match manner {
            Manner::Together if parked.is_empty() => self.store(&mut tx, &entries).await?,
            _ => {
                parked.extend(entries.iter().cloned());
                self.store_hold_by_hold(&mut tx, &parked).await?;
            }
        }
        tx.commit().await?;

        // After a crash here the entries are read again, and are then no news.
        crash::point("journal:after-commit");
        gate.trim_journal(last).await?;
        Ok(entries.len())
    }

    async fn store(&self, tx: &mut Tx, entries: &[RawEntry]) -> Result<()> {
        let entries = entries.iter().map(RawEntry::decode);
        let entries: Vec<JournalEntry> = entries.collect::<Result<_>>()?;
        self.rows.write(tx, &entries).await
    }

    /// Parks the holds that PostgreSQL will not take, and returns why.
    async fn store_hold_by_hold(&self, tx: &mut Tx, entries: &[RawEntry]) -> Result<Vec<Error>> {
        let mut by_hold = BTreeMap::<_, Vec<_>>::new();
        for entry in entries {
            by_hold
                .entry(entry.hold_id())
                .or_default()
                .push(entry.clone());
        }

        let mut refusals = Vec::new();
        for (hold, entries) in by_hold {
            tx.execute("SAVEPOINT one_hold").await?;
            match self.store(tx, &entries).await {
                Ok(()) => self.letters.remove(tx, &hold).await?,
                Err(error) if error.is_passing() => return Err(error),
                Err(error) => {
                    tx.execute("ROLLBACK TO one_hold").await?;
                    self.letters.park(tx, &hold, &entries, &error).await?;
                    refusals.push(error);
                }
            }
            tx.execute("RELEASE one_hold").await?;
        }
        Ok(refusals)
    }
}
