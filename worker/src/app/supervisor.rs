//! Keeps named tasks alive, and stops them within a deadline.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::task::{Id, JoinSet};
use tokio_util::sync::CancellationToken;
use waypost_shared::ids::JobName;

use crate::platform::{
    Error, Result, crash,
    task::{self, Board, Pulse, Task},
};

/// A task that dies more often than this within `WINDOW` cannot be kept alive.
const MOST_RESTARTS: usize = 3;
const WINDOW: Duration = Duration::from_secs(60);
const RESTART_PAUSE: Duration = Duration::from_millis(200);

/// How to run a task afresh, as often as it is needed.
pub struct Recipe {
    name: JobName,
    run: Box<dyn Fn(Pulse) -> BoxFuture<'static, ()> + Send>,
}

impl Recipe {
    pub fn new<T: Task>(name: JobName, make: impl Fn() -> T + Send + 'static) -> Self {
        Self {
            name,
            run: Box::new(move |pulse| task::run(make(), pulse).boxed()),
        }
    }
}

pub struct Supervisor {
    board: Board,
    stop: CancellationToken,
    keepers: JoinSet<Result<()>>,
    /// The tasks whose keepers have not ended.
    names: HashMap<Id, JobName>,
}

impl Supervisor {
    pub fn new(board: &Board) -> Self {
        Self {
            board: board.clone(),
            stop: CancellationToken::new(),
            keepers: JoinSet::new(),
            names: HashMap::new(),
        }
    }

    /// Runs each task, and a fresh one each time it panics.
    pub fn start(&mut self, recipes: impl IntoIterator<Item = Recipe>) {
        for recipe in recipes {
            let name = recipe.name.clone();
            let keeper = keep_alive(recipe, self.board.clone(), self.stop.clone());
            self.names.insert(self.keepers.spawn(keeper).id(), name);
        }
    }

    /// Returns when a task is given up on.
    pub async fn failure(&mut self) -> Error {
        while let Some(ended) = self.next_to_end().await {
            if let Err(error) = ended {
                return error;
            }
        }
        std::future::pending().await
    }

    /// Lets each task finish its step. Those that are too slow are named and left, since their
    /// work is safe to cut short.
    pub async fn shut_down(mut self, deadline: Duration) {
        self.stop.cancel();
        let all_ended = async { while self.next_to_end().await.is_some() {} };
        if tokio::time::timeout(deadline, all_ended).await.is_err() {
            let tasks: Vec<_> = self.names.values().map(JobName::to_string).collect();
            tracing::warn!(?tasks, "still busy at the shutdown deadline");
        }
    }

    async fn next_to_end(&mut self) -> Option<Result<()>> {
        let (id, result) = match self.keepers.join_next_with_id().await? {
            Ok(ended) => ended,
            Err(error) => (error.id(), Err(error.into())),
        };
        self.names.remove(&id);
        Some(result)
    }
}

async fn keep_alive(recipe: Recipe, board: Board, stop: CancellationToken) -> Result<()> {
    let name = recipe.name.to_string();
    let mut deaths = Deaths::default();
    loop {
        let running = (recipe.run)(Pulse::new(&board, recipe.name.clone(), stop.clone()));
        let point = name.clone();
        // On a task of its own, a panic ends here and not in the keeper.
        let ended = tokio::spawn(async move {
            crash::panic_point(&point);
            running.await;
        });
        let Err(cause) = ended.await else {
            // A task returns only once it has been told to stop.
            return Ok(());
        };
        if stop.is_cancelled() {
            return Ok(());
        }
        if deaths.is_one_too_many(Instant::now()) {
            return Err(Error::fault_in(
                format!("task {name} cannot be kept alive"),
                cause,
            ));
        }
        tracing::error!(task = name, "{cause}; starting it again");
        tokio::time::sleep(RESTART_PAUSE).await;
    }
}

/// When a task has died lately.
#[derive(Default)]
struct Deaths(Vec<Instant>);

impl Deaths {
    /// Counts a death.
    fn is_one_too_many(&mut self, now: Instant) -> bool {
        self.0.retain(|at| now - *at < WINDOW);
        self.0.push(now);
        self.0.len() > MOST_RESTARTS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_deaths_close_together_give_a_task_up() {
        let start = Instant::now();
        let mut deaths = Deaths::default();
        let given_up = [0, 1, 2, 70, 71, 72, 73]
            .map(|secs| deaths.is_one_too_many(start + Duration::from_secs(secs)));
        assert_eq!(given_up, [false, false, false, false, false, false, true]);
    }
}
