//! The health of every task in this process, and which of them are paused.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use parking_lot::Mutex;
use waypost_shared::{
    ids::JobName,
    status::{Health, State},
};

use crate::platform::Error;

/// A task that is this late in reporting is stuck.
const STUCK_AFTER: Duration = Duration::from_secs(90);
/// A gap between two batches is not idleness, so a task shows as working for this long after one.
const WORKING_FOR: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub struct Board(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    tasks: HashMap<JobName, Entry>,
    pausable: Vec<JobName>,
    paused: Vec<JobName>,
}

struct Entry {
    health: Health,
    /// When the task should report again.
    due: Instant,
    worked_at: Option<Instant>,
}

impl Board {
    /// Makes it known that operators may pause this task, on whichever worker it runs.
    pub fn allow_pausing(&self, name: JobName) {
        self.0.lock().pausable.push(name);
    }

    pub fn pausable(&self) -> Vec<JobName> {
        self.0.lock().pausable.clone()
    }

    pub fn set_paused(&self, names: Vec<JobName>) {
        self.0.lock().paused = names;
    }

    /// Every task's health, by name.
    pub fn health(&self) -> Vec<Health> {
        let mut all: Vec<_> = self.0.lock().tasks.values().map(Entry::judge).collect();
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }

    pub(super) fn is_paused(&self, name: &JobName) -> bool {
        self.0.lock().paused.contains(name)
    }

    /// Shows that the task is alive, and leaves its state as it is.
    pub(super) fn touch(&self, name: &JobName) {
        if let Some(entry) = self.0.lock().tasks.get_mut(name) {
            entry.due = Instant::now();
        }
    }

    pub(super) fn report(&self, name: &JobName, state: State, detail: &str, next_in: Duration) {
        let mut entries = self.0.lock();
        let entry = entries.tasks.entry(name.clone());
        entry
            .or_insert_with(|| Entry::new(name))
            .update(state, detail, next_in);
    }

    pub(super) fn report_failure(&self, name: &JobName, error: &Error, next_in: Duration) {
        let mut entries = self.0.lock();
        let entry = entries.tasks.entry(name.clone());
        let entry = entry.or_insert_with(|| Entry::new(name));
        entry.update(State::Failing, &error.to_string(), next_in);
        entry.health.server = error.server().map(|server| server.to_string());
        entry.health.advice = Some(error.next_step());
    }
}

impl Entry {
    fn new(name: &JobName) -> Self {
        Self {
            health: Health {
                name: name.to_string(),
                state: State::Starting,
                since: Utc::now(),
                ..Health::default()
            },
            due: Instant::now(),
            worked_at: None,
        }
    }

    fn update(&mut self, reported: State, detail: &str, next_in: Duration) {
        let now = Instant::now();
        if reported == State::Ok {
            self.worked_at = Some(now);
        }
        let worked_lately = self.worked_at.is_some_and(|at| now - at < WORKING_FOR);
        let state = match reported {
            State::Idle if worked_lately => State::Ok,
            other => other,
        };

        // An outage is logged when it starts, changes and ends, and not at every retry.
        let task = &self.health.name;
        if state == State::Failing && self.health.detail != detail {
            tracing::warn!(task, "{detail}; trying again");
        } else if state != State::Failing && self.health.state == State::Failing {
            tracing::info!(task, "working again");
        }

        if self.health.state != state {
            self.health.state = state;
            self.health.since = Utc::now();
        }
        detail.clone_into(&mut self.health.detail);
        self.health.server = None;
        self.health.advice = None;
        self.due = now + next_in;
    }

    fn judge(&self) -> Health {
        let late = self.due.elapsed();
        if late <= STUCK_AFTER {
            return self.health.clone();
        }
        Health {
            name: self.health.name.clone(),
            state: State::Stuck,
            since: Utc::now() - late,
            detail: "its current step has not returned".into(),
            ..Health::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_step_is_stuck_but_one_that_keeps_failing_is_not() {
        let board = Board::default();
        let name = JobName::from("indexer");
        let state_after = |silence| {
            board.0.lock().tasks.get_mut(&name).unwrap().due -= silence;
            board.health()[0].state
        };

        board.report(&name, State::Starting, "", Duration::ZERO);
        assert_eq!(state_after(STUCK_AFTER * 2), State::Stuck);

        board.report(&name, State::Failing, "Kafka is down", Duration::ZERO);
        assert_eq!(state_after(STUCK_AFTER / 2), State::Failing);

        board.touch(&name);
        assert_eq!(state_after(STUCK_AFTER * 3 / 4), State::Failing);
    }

    #[test]
    fn a_gap_between_batches_shows_as_working() {
        let board = Board::default();
        let name = JobName::from("indexer");

        board.report(&name, State::Idle, "", Duration::ZERO);
        assert_eq!(board.health()[0].state, State::Idle);

        board.report(&name, State::Ok, "", Duration::ZERO);
        board.report(&name, State::Idle, "", Duration::ZERO);
        assert_eq!(board.health()[0].state, State::Ok);
    }
}
