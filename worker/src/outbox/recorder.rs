//! Writes down what became of events, while later ones are being sent.
//!
//! It writes in the order of sending, and stops at its first failure. What is then sent again is
//! all that followed some point, so a key's last message is still its newest.

use std::{mem, sync::Arc, time::Duration};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use super::{
    Ledger, Source,
    event::{BadEvent, Event},
    log::{self, Bookmark},
    reader,
};
use crate::platform::{Error, Result, lease::Tenure};

/// The sending waits once events of about this many bytes are unrecorded.
const MOST_BYTES: usize = 6 << 20;
const BYTES_BESIDE_PAYLOAD: usize = 300;

/// A trickle of events gathers for a while, so that it does not cost a commit and a row for each.
const TRICKLE: usize = 500;
const GATHERING: Duration = Duration::from_millis(100);

/// What became of one window.
#[derive(Default)]
pub struct Entry {
    pub sent: Vec<Event>,
    pub bad: Vec<BadEvent>,
    /// Events from a log that are to wait in the table.
    pub kept: Vec<Event>,
    /// Where the window ends, if it came from a log. One recorder takes only one kind.
    pub bookmark: Option<Bookmark>,
}

pub struct Recorder {
    queue: mpsc::UnboundedSender<(Entry, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
    closing: CancellationToken,
    task: JoinSet<Result<()>>,
}

impl Recorder {
    pub fn start(source: &Arc<Source>, tenure: &Tenure, retention: Duration) -> Self {
        let (queue, mut entries) = mpsc::unbounded_channel();
        let closing = CancellationToken::new();
        let source = source.clone();
        let tenure = tenure.clone();
        let is_closing = closing.clone();

        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut waiting = Vec::new();
            while entries.recv_many(&mut waiting, usize::MAX).await > 0 {
                let (all, _room): (Vec<_>, Vec<_>) = mem::take(&mut waiting).into_iter().unzip();
                let entry = Entry::joined(all);
                write(&source, &tenure, &entry, retention).await?;
                if entry.sent.len() + entry.kept.len() < TRICKLE {
                    drop((entry, _room));
                    is_closing
                        .run_until_cancelled(tokio::time::sleep(GATHERING))
                        .await;
                }
            }
            Ok(())
        });
        Self {
            queue,
            room: Arc::new(Semaphore::new(MOST_BYTES)),
            closing,
            task,
        }
    }

    /// Waits while too much is unrecorded. It fails if an earlier entry has.
    pub async fn record(&mut self, entry: Entry) -> Result<()> {
        let events = entry.sent.iter().chain(&entry.kept);
        let bytes: usize = events
            .map(|event| event.size() + BYTES_BESIDE_PAYLOAD)
            .sum();
        let room = self
            .room
            .clone()
            .acquire_many_owned(bytes.min(MOST_BYTES) as u32)
            .await;
        if room.is_ok_and(|room| self.queue.send((entry, room)).is_ok()) {
            return Ok(());
        }
        outcome(&mut self.task).await?;
        Err(Error::fault("the recorder has ended"))
    }

    /// Returns once every entry is written.
    pub async fn finish(mut self) -> Result<()> {
        drop(self.queue);
        self.closing.cancel();
        outcome(&mut self.task).await
    }
}

async fn outcome(task: &mut JoinSet<Result<()>>) -> Result<()> {
    task.join_next().await.unwrap_or(Ok(Ok(())))?
}

impl Entry {
    fn joined(entries: Vec<Self>) -> Self {
        let join = |mut all: Self, later: Self| {
            all.sent.extend(later.sent);
            all.bad.extend(later.bad);
            all.kept.extend(later.kept);
            all.bookmark = later.bookmark;
            all
        };
        entries.into_iter().reduce(join).unwrap_or_default()
    }
}

async fn write(
    source: &Arc<Source>,
    tenure: &Tenure,
    entry: &Entry,
    retention: Duration,
) -> Result<()> {
    let ledger = Ledger::of(source);
    let shape = source.shape().await?;
    let mut fenced = tenure.begin().await?;
    match &entry.bookmark {
        Some(bookmark) => {
            log::keep(source, &mut fenced, &entry.kept).await?;
            bookmark.store(source, &mut fenced).await?;
        }
        None => reader::remove(source, &shape, &mut fenced, &entry.sent).await?,
    }
    ledger
        .record_sent(&mut fenced, &entry.sent, retention)
        .await?;
    for event in &entry.bad {
        ledger.park(&mut fenced, event).await?;
    }
    fenced.commit().await
}
