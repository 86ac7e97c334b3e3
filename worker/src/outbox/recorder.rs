//! Writes down what became of events, while later ones are being sent.
//!
//! It writes in the order of sending, and stops at its first failure. What is then sent again is
//! all that followed some point, so a key's last message is still its newest.

use std::{sync::Arc, time::Duration};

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

/// No more entries join a commit that has this many bytes, so the sending has room meanwhile.
const COMMIT_BYTES: usize = 1 << 20;

/// A trickle of events gathers for a while, so that it does not cost a commit and a row for each.
const TRICKLE_BYTES: usize = 256 << 10;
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

/// An entry, with the room that it takes until it is written.
type Queued = (Entry, OwnedSemaphorePermit);

pub struct Recorder {
    queue: mpsc::UnboundedSender<Queued>,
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
            while let Some((entry, room)) = next_commit(&mut entries).await {
                write(&source, &tenure, &entry, retention).await?;
                if room.num_permits() < TRICKLE_BYTES {
                    drop((entry, room));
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
        let bytes: usize = events.map(Event::weight).sum();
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

/// Waits for an entry, and joins to it those that are queued behind it.
async fn next_commit(entries: &mut mpsc::UnboundedReceiver<Queued>) -> Option<Queued> {
    let (mut all, mut room) = entries.recv().await?;
    while room.num_permits() < COMMIT_BYTES
        && let Ok((later, its_room)) = entries.try_recv()
    {
        all.sent.extend(later.sent);
        all.bad.extend(later.bad);
        all.kept.extend(later.kept);
        all.bookmark = later.bookmark;
        room.merge(its_room);
    }
    Some((all, room))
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
