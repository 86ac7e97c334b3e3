//! How one task paces itself and reports its health.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio_util::sync::CancellationToken;
use waypost_shared::{ids::JobName, status::State};

use super::{Board, Step};
use crate::platform::Result;

const PAUSE_POLL: Duration = Duration::from_millis(200);

/// Jitter adds up to as much again, so the longest wait is two seconds.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_secs(1))
    .with_jitter()
    .without_max_times();

/// A task's line to the [`Board`], and to the signal that stops the worker.
pub struct Pulse {
    name: JobName,
    board: Board,
    pub stop: CancellationToken,
    /// Set while the task's steps are failing.
    backoff: Option<ExponentialBackoff>,
}

impl Pulse {
    pub fn new(board: &Board, name: JobName, stop: CancellationToken) -> Self {
        board.report(&name, State::Starting, "", Duration::ZERO);
        Self {
            name,
            board: board.clone(),
            stop,
            backoff: None,
        }
    }

    pub fn is_paused(&self) -> bool {
        self.board.is_paused(&self.name)
    }

    /// Says that a long step is still making progress.
    pub fn beat(&self, detail: &str) {
        if self.backoff.is_some() {
            // A retry has not worked until it returns, so the task goes on showing as failing.
            self.board.touch(&self.name);
        } else {
            self.report(State::Ok, detail, Duration::ZERO);
        }
    }

    /// Waits while the task is paused. False once the worker is stopping.
    pub async fn ready(&self) -> bool {
        while self.is_paused() && !self.stop.is_cancelled() {
            self.report(State::Paused, "", Duration::ZERO);
            self.sleep(PAUSE_POLL).await;
        }
        !self.stop.is_cancelled()
    }

    /// Records a step's result, and waits until the next step is due.
    pub(super) async fn rest_after(&mut self, result: Result<Step>) {
        let wait = match result {
            Ok(step) => {
                self.backoff = None;
                let (state, wait) = match step {
                    Step::Busy => (State::Ok, Duration::ZERO),
                    Step::Rest(wait) => (State::Ok, wait),
                    Step::Idle(wait) => (State::Idle, wait),
                };
                self.report(state, "", wait);
                wait
            }
            Err(error) => {
                let task = self.name.to_string();
                metrics::counter!("waypost_task_failures_total", "task" => task).increment(1);
                let backoff = self.backoff.get_or_insert_with(|| BACKOFF.build());
                let wait = backoff.next().unwrap_or_default();
                self.board.report_failure(&self.name, &error, wait);
                wait
            }
        };
        self.sleep(wait).await;
    }

    fn report(&self, state: State, detail: &str, next_in: Duration) {
        self.board.report(&self.name, state, detail, next_in);
    }

    async fn sleep(&self, wait: Duration) {
        if wait.is_zero() {
            // A task that is always busy must still let the others run.
            tokio::task::yield_now().await;
        } else {
            let sleep = tokio::time::sleep(wait);
            self.stop.run_until_cancelled(sleep).await;
        }
    }
}
