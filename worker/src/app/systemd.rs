//! Tells systemd that the worker is ready, how its tasks are, and that it is not stuck.
//!
//! Ready does not wait for dependencies, and the watchdog starves only for a stuck task, because
//! an outage must not become a restart loop.

use std::time::Duration;

use sd_notify::NotifyState;
use waypost_shared::status::{Health, State};

use crate::platform::{
    Result,
    task::{Board, Pulse, Step, Task},
};

const LONGEST_PERIOD: Duration = Duration::from_secs(5);

pub struct Notifier {
    board: Board,
    period: Duration,
    has_said_ready: bool,
}

impl Notifier {
    pub fn new(board: &Board) -> Self {
        // Three tries fit within the watchdog's limit.
        let period = sd_notify::watchdog_enabled().map_or(LONGEST_PERIOD, |limit| limit / 3);
        Self {
            board: board.clone(),
            period: period.min(LONGEST_PERIOD),
            has_said_ready: false,
        }
    }
}

impl Task for Notifier {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        if !self.has_said_ready {
            notify(NotifyState::Ready);
            self.has_said_ready = true;
        }
        let tasks = self.board.health();
        notify(NotifyState::Status(&status_line(&tasks)));
        if tasks.iter().all(|task| task.state != State::Stuck) {
            notify(NotifyState::Watchdog);
        }
        Ok(Step::Idle(self.period))
    }
}

pub fn say_stopping() {
    notify(NotifyState::Stopping);
}

/// The worker runs as well without systemd, so a failure is ignored.
fn notify(state: NotifyState) {
    let _ = sd_notify::notify(&[state]);
}

/// What `systemctl status` shows.
fn status_line(tasks: &[Health]) -> String {
    let troubled: Vec<_> = tasks
        .iter()
        .filter(|task| task.state >= State::Stuck)
        .map(|task| format!("{} {}", task.name, task.state))
        .collect();
    if troubled.is_empty() {
        "all tasks are well".into()
    } else {
        troubled.join(", ")
    }
}
