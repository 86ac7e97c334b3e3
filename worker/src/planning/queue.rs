//! Limits how many runs work at once, and how many may wait.

use std::sync::Arc;

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::platform::{Error, Result};

/// How many runs are admitted for each one that may work.
const ADMITTED_PER_WORKING: usize = 16;

#[derive(Clone)]
pub struct Queue {
    capacity: usize,
    /// One permit for each run that is working or waiting.
    admitted: Arc<Semaphore>,
    working: Arc<Semaphore>,
}

/// The right to work, until it is dropped.
pub struct Turn<'a> {
    _admitted: SemaphorePermit<'a>,
    _working: SemaphorePermit<'a>,
}

impl Queue {
    pub fn new(most_working: usize) -> Self {
        let capacity = most_working * ADMITTED_PER_WORKING;
        Self {
            capacity,
            admitted: Arc::new(Semaphore::new(capacity)),
            working: Arc::new(Semaphore::new(most_working)),
        }
    }

    /// Waits for a turn, or refuses at once if the queue is full.
    pub async fn turn(&self) -> Result<Turn<'_>> {
        let Ok(admitted) = self.admitted.try_acquire() else {
            return Err(Error::outage(
                "too many plans are waiting; try again shortly",
            ));
        };
        let working = self.working.acquire().await.expect("it is never closed");
        Ok(Turn {
            _admitted: admitted,
            _working: working,
        })
    }

    pub fn occupied(&self) -> usize {
        self.capacity - self.admitted.available_permits()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, poll};

    use super::*;

    #[tokio::test]
    async fn a_run_past_the_capacity_is_refused_without_waiting() {
        let queue = Queue::new(1);
        let working = queue.turn().await.unwrap();
        let mut waiting = Vec::new();
        for _ in 1..ADMITTED_PER_WORKING {
            let mut turn = Box::pin(queue.turn());
            assert!(poll!(&mut turn).is_pending());
            waiting.push(turn);
        }

        assert_eq!(queue.occupied(), ADMITTED_PER_WORKING);
        assert!(matches!(queue.turn().now_or_never(), Some(Err(_))));

        drop(working);
        assert!(waiting.remove(0).await.is_ok());
    }
}
