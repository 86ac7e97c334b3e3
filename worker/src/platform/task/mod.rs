//! Long-running work, as a value that owns its state and is driven one step at a time.

mod board;
mod pulse;

use std::time::Duration;

pub use self::{board::Board, pulse::Pulse};
use super::Result;

/// Work that goes on for as long as the worker runs.
pub trait Task: Sized + Send + 'static {
    /// Does the next piece of the work. After an error it is called again, with backoff. A long
    /// piece must beat the pulse, or the task counts as stuck.
    fn step(&mut self, pulse: &Pulse) -> impl Future<Output = Result<Step>> + Send;

    /// Hands back what the task holds, once the worker is stopping.
    fn finish(self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// What a step did, and so when the next one is due.
#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    /// It worked, and more is waiting.
    Busy,
    /// It worked, and should let more work gather.
    Rest(Duration),
    /// It found nothing to do.
    Idle(Duration),
}

impl Step {
    pub const IDLE_FOR_AN_HOUR: Self = Self::Idle(Duration::from_secs(3600));

    /// Pruning goes on until a batch removes nothing.
    pub fn after_pruning(removed: u64) -> Self {
        match removed {
            0 => Self::IDLE_FOR_AN_HOUR,
            _ => Self::Busy,
        }
    }

    pub fn idle_ms(millis: u64) -> Self {
        Self::Idle(Duration::from_millis(millis))
    }
}

/// Repeats the task's step until the worker stops. A step that has begun is left to end.
pub async fn run(mut task: impl Task, mut pulse: Pulse) {
    while pulse.ready().await {
        let result = task.step(&pulse).await;
        pulse.rest_after(result).await;
    }
    task.finish().await;
}
