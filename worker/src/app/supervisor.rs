//! Keeps named tasks alive, and stops them within a deadline.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use tokio::task::{Id, JoinSet};
use tokio_util::sync::CancellationToken;

use crate::platform::{
    Error, Result, crash,
    task::{self, Board, Pulse, Task},
};

/// A task that dies more often than this within `WINDOW` cannot be kept alive.
const MOST_RESTARTS: usize = 3;
const WINDOW: Duration = Duration::from_secs(60);

pub struct Supervisor {
    board: Board,
    pub stop: CancellationToken,
    tasks: JoinSet<Result<()>>,
    names: HashMap<Id, String>,
}

impl Supervisor {
    pub fn new(board: &Board) -> Self {
        Self {
            board: board.clone(),
            stop: CancellationToken::new(),
            tasks: JoinSet::new(),
            names: HashMap::new(),
        }
    }

    /// `start` makes the task afresh each time it panics, or returns before it is told to stop.
    pub fn spawn<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        name: &str,
        start: impl Fn(Pulse) -> F + Send + 'static,
    ) {
        let (board, stop, own_name) = (self.board.clone(), self.stop.clone(), name.to_owned());
        let keeper = self.tasks.spawn(async move {
            let (name, mut deaths) = (own_name, Vec::new());
            loop {
                let (task, point) = (
                    start(Pulse::new(&board, name.as_str().into(), stop.clone())),
                    name.clone(),
                );
                let ended = tokio::spawn(async move {
                    crash::panic_point(&point);
                    task.await;
                });
                let cause = ended
                    .await
                    .err()
                    .map_or("it returned".into(), |error| error.to_string());
                if stop.is_cancelled() {
                    return Ok(());
                }
                deaths.retain(|at: &Instant| at.elapsed() < WINDOW);
                deaths.push(Instant::now());
                if deaths.len() > MOST_RESTARTS {
                    return Err(Error::fault(format!(
                        "task {name} cannot be kept alive: {cause}"
                    )));
                }
                tracing::error!(task = name, "{cause}; starting it again");
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        });
        self.names.insert(keeper.id(), name.into());
    }

    /// Runs the task that `make` gives, and a fresh one each time it panics.
    pub fn keep<T: Task>(&mut self, name: &str, make: impl Fn() -> T + Send + 'static) {
        self.spawn(name, move |pulse| task::run(make(), pulse));
    }

    /// Returns when a task is given up on.
    pub async fn failure(&mut self) -> Error {
        loop {
            match self.tasks.join_next_with_id().await {
                Some(Ok((id, Ok(())))) => drop(self.names.remove(&id)),
                Some(Ok((id, Err(error)))) => {
                    self.names.remove(&id);
                    return error;
                }
                Some(Err(error)) => return error.into(),
                None => std::future::pending().await,
            }
        }
    }

    /// Lets each task finish its step. Those that do not in time are named and left; their work is safe to cut short.
    pub async fn shut_down(mut self, deadline: Duration) {
        self.stop.cancel();
        let drained = async {
            while let Some(ended) = self.tasks.join_next_with_id().await {
                self.names
                    .remove(&ended.map_or_else(|error| error.id(), |(id, _)| id));
            }
        };
        if tokio::time::timeout(deadline, drained).await.is_err() {
            tracing::warn!(tasks = ?self.names.values().collect::<Vec<_>>(), "still busy at the shutdown deadline");
        }
    }
}
