//! A relay's reading of a log, which lasts until something fails or the lease changes hands.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Bookmark, events::events, existing::Copy, held::Held};
use crate::{
    feeds::{Feed, Log},
    outbox::{
        Source,
        conveyor::{Conveyor, READING_LIFE},
        ledger::{Ledger, PAUSE_DELAY, Switch},
        recorder::{Entry, Recorder},
    },
    platform::{Result, lease::Tenure, task::Pulse},
};

/// While Kafka takes nothing, this many events are moved from the log to the namespace's database,
/// which spares the shop's disk. The rest stay in the log.
const MOST_KEPT: i64 = 1_000_000;

pub struct Follower {
    source: Arc<Source>,
    log: Log,
    /// What was last stored. `None` until it has been read in this tenure.
    stored: Option<Bookmark>,
    /// Open just after the stored position.
    feed: Option<Feed>,
}

/// One turn at the log.
struct Turn<'a> {
    source: &'a Arc<Source>,
    tenure: &'a Tenure,
    conveyor: &'a mut Conveyor,
    recorder: Recorder,
    held: Held,
    bookmark: Bookmark,
    /// False if events can only be kept for now.
    may_send: bool,
    checked_at: Option<Instant>,
}

impl Follower {
    /// `None` for a source that is read from its table.
    pub fn of(source: &Arc<Source>) -> Option<Self> {
        Some(Self {
            source: source.clone(),
            log: source.log.clone()?,
            stored: None,
            feed: None,
        })
    }

    /// Closes the reading, so that another worker can have the slot.
    pub fn close(&mut self) {
        self.stored = None;
        self.feed = None;
    }

    /// Sends what waits in the table, and then takes a turn at the log. Returns how many events were
    /// acknowledged or parked.
    pub async fn step(
        &mut self,
        tenure: &Tenure,
        conveyor: &mut Conveyor,
        switch: Switch,
        pulse: &Pulse,
    ) -> Result<usize> {
        let stored = match self.stored.take() {
            Some(stored) => stored,
            None => self.begin(tenure, pulse).await?,
        };
        let mut bookmark = self.stored.insert(stored).clone();

        let mut held = Held::load(&self.source).await?;
        let mut from_table = Ok(0);
        if switch == Switch::Running && !held.is_empty() {
            from_table = conveyor.drain_table(tenure).await;
            held = Held::load(&self.source).await?;
        }
        let done = *from_table.as_ref().unwrap_or(&0);
        if done > 0 || held.is_empty() {
            bookmark.seq_at_headway = bookmark.seq;
        }
        if done > 0 && matches!(held, Held::All) {
            // The log waits until the table is nearly empty, or the table might never be.
            self.stored = None;
            self.feed = None;
            bookmark.commit(&self.source, tenure).await?;
            self.stored = Some(bookmark);
            return Ok(done);
        }

        let source = self.source.clone();
        let turn = Turn {
            source: &source,
            tenure,
            recorder: conveyor.recorder(tenure),
            conveyor,
            held,
            bookmark,
            may_send: switch == Switch::Running && from_table.is_ok(),
            checked_at: None,
        };
        // A step that also sent from the table must not then sit waiting for the log.
        let life = if done > 0 {
            Duration::ZERO
        } else {
            READING_LIFE
        };
        let from_log = self.take_turn(turn, life).await;
        Ok(from_table? + from_log?)
    }

    async fn begin(&mut self, tenure: &Tenure, pulse: &Pulse) -> Result<Bookmark> {
        self.feed = None;
        let bookmark = Bookmark::load_or_begin(&self.source, &self.log, tenure).await?;
        if !bookmark.owes_existing_rows {
            return Ok(bookmark);
        }
        let copy = Copy {
            source: &self.source,
            log: &self.log,
            tenure,
            pulse,
        };
        copy.run(bookmark).await
    }

    /// What it takes out of `self` goes back only once the two agree with the database again.
    async fn take_turn(&mut self, mut turn: Turn<'_>, life: Duration) -> Result<usize> {
        if turn.is_full() {
            self.feed = None;
            tokio::time::sleep(life).await;
            return Ok(0);
        }
        let mut feed = match self.feed.take() {
            Some(feed) => feed,
            None => self.log.follow(&turn.bookmark.position).await?,
        };
        self.stored = None;

        let read = turn.read(&mut feed, life).await;
        turn.recorder.finish().await?;
        let (done, outage) = read?;
        feed.confirm(&turn.bookmark.position);
        self.feed = Some(feed);
        self.stored = Some(turn.bookmark);
        outage.map(|()| done)
    }
}

impl Turn<'_> {
    fn is_full(&self) -> bool {
        self.bookmark.seq - self.bookmark.seq_at_headway >= MOST_KEPT
    }

    /// Returns how many events were acknowledged or parked, and Kafka's outage if there was one.
    async fn read(&mut self, feed: &mut Feed, life: Duration) -> Result<(usize, Result<()>)> {
        let started = Instant::now();
        let mut done = 0;
        while let Some(batch) = feed.next(life.saturating_sub(started.elapsed())).await? {
            let mut entry = Entry::default();
            let mut outage = Ok(());
            let mut to_send = events(batch.rows, &self.source.mapping, &mut self.bookmark.seq);
            if !to_send.is_empty() && !self.is_sending().await? {
                self.held = Held::All;
            }
            entry
                .kept
                .extend(to_send.extract_if(.., |event| self.held.holds_back(event)));

            // Events that join the table without being held back are sent from there at once.
            let mut is_table_due = self.may_send && matches!(self.held, Held::All);
            if !to_send.is_empty() {
                let dispatched = self.conveyor.dispatch(to_send).await;
                is_table_due = !dispatched.unsent.is_empty();
                entry.sent = dispatched.acknowledged;
                entry.bad = dispatched.bad;
                entry.kept.extend(dispatched.unsent);
                outage = dispatched.error.map_or(Ok(()), Err);
            }
            if !entry.sent.is_empty() {
                self.bookmark.seq_at_headway = self.bookmark.seq;
            }

            done += entry.sent.len() + entry.bad.len();
            if batch.position != self.bookmark.position {
                self.bookmark.position = batch.position;
                entry.bookmark = Some(self.bookmark.clone());
                self.recorder.record(entry).await?;
            }
            if is_table_due || self.is_full() || started.elapsed() >= life {
                return Ok((done, outage));
            }
        }
        Ok((done, Ok(())))
    }

    /// Makes sure, as nearly as can be, that the lease is still ours and the source is not paused.
    async fn is_sending(&mut self) -> Result<bool> {
        if self.may_send && self.checked_at.is_none_or(|at| at.elapsed() >= PAUSE_DELAY) {
            self.checked_at = Some(Instant::now());
            self.may_send = Ledger::of(self.source).switch(self.tenure).await? == Switch::Running;
        }
        Ok(self.may_send)
    }
}
