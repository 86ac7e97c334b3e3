//! The bounded buffer between the task that reads a log and whoever takes its rows.

use std::{mem, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::Notify, task::JoinSet};

use super::{Point, Position, Row};
use crate::platform::Result;

/// The reading waits once this many rows, or this many bytes, have not been taken.
const MOST_ROWS: usize = 3000;
const MOST_BYTES: usize = 2 << 20;

/// A reading that is under way. Dropping it closes its connection.
pub struct Feed {
    shared: Arc<Shared>,
    _task: JoinSet<()>,
}

/// The rows that have come since the last batch, which may be none.
pub struct Batch {
    pub rows: Vec<Row>,
    /// Just after the last of them.
    pub position: Position,
}

/// The reading's end of the buffer.
pub(super) struct Outlet(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    has_news: Notify,
    has_room: Notify,
}

struct State {
    rows: Vec<Row>,
    bytes: usize,
    position: Position,
    /// The rows to come that an earlier reading has given.
    to_skip: u64,
    is_open: bool,
    end: Option<Result<()>>,
    /// The latest point that the taker has made durable.
    stored: Point,
}

impl Feed {
    /// Returns once the reading has opened its outlet, or fails as the reading does.
    pub(super) async fn open<F>(from: &Position, reading: impl FnOnce(Outlet) -> F) -> Result<Self>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let state = State {
            rows: Vec::new(),
            bytes: 0,
            position: from.clone(),
            to_skip: from.rows_past,
            is_open: false,
            end: None,
            stored: from.point.clone(),
        };
        let shared = Arc::new(Shared {
            state: Mutex::new(state),
            has_news: Notify::new(),
            has_room: Notify::new(),
        });

        // A task of its own turns a panic over a malformed log into an error.
        let mut inner = JoinSet::new();
        inner.spawn(Box::pin(reading(Outlet(shared.clone()))));
        let ending = shared.clone();
        let mut task = JoinSet::new();
        task.spawn(async move {
            let joined = inner.join_next().await;
            ending.state.lock().end = joined.map(|joined| joined?);
            ending.has_news.notify_one();
        });

        while !shared.state.lock().has_opened()? {
            shared.has_news.notified().await;
        }
        Ok(Self {
            shared,
            _task: task,
        })
    }

    /// Waits up to `patience` for a row. An error, or the `None` that ends the feed, comes only
    /// after every row before it.
    pub async fn next(&mut self, patience: Duration) -> Result<Option<Batch>> {
        let news = async {
            while !self.shared.state.lock().has_news() {
                self.shared.has_news.notified().await;
            }
        };
        let _ = tokio::time::timeout(patience, news).await;

        let mut state = self.shared.state.lock();
        if state.rows.is_empty()
            && let Some(end) = &state.end
        {
            return end.clone().map(|()| None);
        }
        state.bytes = 0;
        self.shared.has_room.notify_one();
        Ok(Some(Batch {
            rows: mem::take(&mut state.rows),
            position: state.position.clone(),
        }))
    }

    /// Lets the server forget its log up to here.
    pub fn confirm(&self, stored: &Position) {
        self.shared.state.lock().stored = stored.point.clone();
    }
}

impl State {
    fn has_opened(&self) -> Result<bool> {
        match &self.end {
            Some(end) if !self.is_open => end.clone().map(|()| true),
            _ => Ok(self.is_open),
        }
    }

    fn has_news(&self) -> bool {
        !self.rows.is_empty() || self.end.is_some()
    }

    fn is_full(&self) -> bool {
        self.rows.len() >= MOST_ROWS || self.bytes >= MOST_BYTES
    }
}

impl Outlet {
    /// Says that the server has accepted the reading.
    pub fn open(&self) {
        self.0.state.lock().is_open = true;
        self.0.has_news.notify_one();
    }

    /// Gives a committed row, and waits while the buffer is full.
    pub async fn give(&self, row: Row) {
        if self.add(row) {
            while self.0.state.lock().is_full() {
                self.0.has_room.notified().await;
            }
        }
    }

    /// Returns whether the buffer is now full.
    fn add(&self, row: Row) -> bool {
        let mut state = self.0.state.lock();
        if state.to_skip > 0 {
            state.to_skip -= 1;
            return false;
        }
        if state.rows.is_empty() {
            self.0.has_news.notify_one();
        }
        state.bytes += row
            .cells
            .iter()
            .map(|cell| cell.bytes().len())
            .sum::<usize>();
        state.position.rows_past += 1;
        state.rows.push(row);
        state.is_full()
    }

    /// Says that every row before the point has been given, and none after it.
    pub fn reach(&self, point: Point) {
        let mut state = self.0.state.lock();
        state.position = Position {
            point,
            rows_past: state.to_skip,
        };
    }

    /// Gives every row after the point again, since they may not come in the same order as before.
    pub fn skip_nothing(&self) {
        let mut state = self.0.state.lock();
        state.to_skip = 0;
        state.position.rows_past = 0;
    }

    pub fn stored(&self) -> Point {
        self.0.state.lock().stored.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        feeds::{Cell, Lsn},
        platform::Error,
    };

    fn row(text: &str) -> Row {
        Row::written(0, vec![Cell::Text(text.into())], Default::default())
    }

    #[tokio::test]
    async fn a_resumed_transaction_gives_only_its_new_rows_and_an_error_comes_after_them() {
        let from = Position {
            point: Point::Wal(Lsn(1)),
            rows_past: 2,
        };
        let reading = async |outlet: Outlet| {
            outlet.open();
            outlet.reach(Point::Wal(Lsn(5)));
            for text in ["a", "b", "c"] {
                outlet.give(row(text)).await;
            }
            Err(Error::outage("gone"))
        };
        let mut feed = Feed::open(&from, reading).await.unwrap();

        let batch = feed.next(Duration::from_secs(60)).await.unwrap().unwrap();
        assert_eq!(batch.rows.len(), 1);
        assert_eq!(batch.rows[0].cells, row("c").cells);
        assert_eq!(batch.position.point, Point::Wal(Lsn(5)));
        assert_eq!(batch.position.rows_past, 3);
        assert!(feed.next(Duration::from_secs(60)).await.is_err());
    }
}
