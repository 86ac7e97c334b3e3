//! How a long-running task paces itself and reports its health.
//!
//! A task is a loop around one step: `while pulse.next(job.step().await).await {}`.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use chrono::Utc;
use tokio_util::sync::CancellationToken;
use waypost_shared::status::{Health, State};

use super::Result;

/// A step that takes longer than this without a beat is reported as stuck.
const STUCK_AFTER: Duration = Duration::from_secs(90);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);

/// What a step did, and so when the next one is due.
pub enum Step {
    Busy,
    /// Worked, and should let more work gather.
    Rest(Duration),
    Idle(Duration),
}

impl Step {
    pub fn idle_ms(millis: u64) -> Self {
        Self::Idle(Duration::from_millis(millis))
    }
}

/// The health of every task in this process.
#[derive(Clone, Default)]
pub struct Board(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    tasks: BTreeMap<String, Entry>,
    paused: Vec<String>,
}

struct Entry {
    health: Health,
    due: Instant,
    worked_at: Option<Instant>,
}

impl Board {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn pulse(&self, name: &str, stop: CancellationToken) -> Pulse {
        let pulse = Pulse {
            name: name.into(),
            board: self.clone(),
            stop,
            failures: 0,
        };
        pulse.report(State::Starting, "", Duration::ZERO);
        pulse
    }

    pub fn set_paused(&self, names: Vec<String>) {
        self.entries().paused = names;
    }

    pub fn health(&self) -> Vec<Health> {
        let judged = |entry: &Entry| match entry.due.elapsed() {
            late if late > STUCK_AFTER => Health {
                state: State::Stuck,
                since: Utc::now() - late,
                detail: "its current step has not returned".into(),
                ..entry.health.clone()
            },
            _ => entry.health.clone(),
        };
        self.entries().tasks.values().map(judged).collect()
    }
}

pub struct Pulse {
    name: String,
    board: Board,
    pub stop: CancellationToken,
    failures: u32,
}

impl Pulse {
    /// Records a step's result and waits until the next is due. False once the worker is stopping.
    pub async fn next(&mut self, result: Result<Step>) -> bool {
        self.failures = if result.is_ok() { 0 } else { self.failures + 1 };
        let (state, detail, wait) = match result {
            Ok(Step::Busy) => (State::Ok, String::new(), Duration::ZERO),
            Ok(Step::Rest(wait)) => (State::Ok, String::new(), wait),
            Ok(Step::Idle(wait)) => (State::Idle, String::new(), wait),
            Err(error) => {
                metrics::counter!("waypost_task_failures_total", "task" => self.name.clone())
                    .increment(1);
                let backoff = (Duration::from_millis(50) * 2u32.pow(self.failures.min(8)))
                    .min(LONGEST_BACKOFF);
                (
                    State::Failing,
                    error.to_string(),
                    backoff.mul_f64(0.5 + fastrand::f64() / 2.0),
                )
            }
        };
        self.report(state, &detail, wait);
        self.sleep(wait).await;
        self.ready().await
    }

    /// Waits while the task is paused. False once the worker is stopping.
    pub async fn ready(&self) -> bool {
        while self.is_paused() && !self.stop.is_cancelled() {
            self.report(State::Paused, "", Duration::ZERO);
            self.sleep(Duration::from_millis(200)).await;
        }
        !self.stop.is_cancelled()
    }

    pub fn is_paused(&self) -> bool {
        self.board.entries().paused.contains(&self.name)
    }

    /// Says that a long step is still making progress.
    pub fn beat(&self, detail: &str) {
        if self.failures == 0 {
            self.report(State::Ok, detail, Duration::ZERO);
        } else if let Some(entry) = self.board.entries().tasks.get_mut(&self.name) {
            // A retry has not worked until it returns.
            entry.due = Instant::now();
        }
    }

    async fn sleep(&self, wait: Duration) {
        if wait.is_zero() {
            tokio::task::yield_now().await;
        } else {
            self.stop
                .run_until_cancelled(tokio::time::sleep(wait))
                .await;
        }
    }

    fn report(&self, mut state: State, detail: &str, next_in: Duration) {
        let now = Instant::now();
        let mut entries = self.board.entries();
        let entry = entries
            .tasks
            .entry(self.name.clone())
            .or_insert_with(|| Entry {
                health: Health {
                    name: self.name.clone(),
                    state,
                    since: Utc::now(),
                    detail: String::new(),
                },
                due: now,
                worked_at: None,
            });
        match state {
            State::Ok => entry.worked_at = Some(now),
            // A gap between two batches is not idleness.
            State::Idle if entry.worked_at.is_some_and(|at| at.elapsed().as_secs() < 5) => {
                state = State::Ok
            }
            _ => {}
        }
        if state == State::Failing && entry.health.detail != detail {
            tracing::warn!(task = self.name, "{detail}; trying again");
        } else if state != State::Failing && entry.health.state == State::Failing {
            tracing::info!(task = self.name, "working again");
        }
        if entry.health.state != state {
            (entry.health.state, entry.health.since) = (state, Utc::now());
        }
        detail.clone_into(&mut entry.health.detail);
        entry.due = now + next_in;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_step_is_stuck_but_one_that_keeps_failing_is_not() {
        let board = Board::default();
        let pulse = board.pulse("relay", CancellationToken::new());
        let state_after = |silence| {
            board.entries().tasks.get_mut("relay").unwrap().due -= silence;
            board.health()[0].state
        };
        assert_eq!(state_after(STUCK_AFTER * 2), State::Stuck);
        pulse.report(State::Failing, "Kafka is down", LONGEST_BACKOFF);
        assert_eq!(state_after(STUCK_AFTER / 2), State::Failing);
        pulse.beat("");
        assert_eq!(state_after(STUCK_AFTER / 2), State::Ok);
    }
}
