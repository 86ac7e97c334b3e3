//! When a worker that is getting nowhere should let another have its work.
//!
//! The fault may be this worker's alone, such as its route to a server. So a lease, or a share of a
//! consumer group, is kept by progress and not by being alive.

use std::time::{Duration, Instant};

/// How long a worker may fail at work that no other can do meanwhile.
const TURN: Duration = Duration::from_secs(10);

/// How long a worker that gave way leaves the work alone. Its rivals ask every second.
const STAND_BACK: Duration = Duration::from_secs(4);

#[derive(Default)]
pub struct Stall {
    /// When the first try began that has not been followed by progress.
    since: Option<Instant>,
    gave_way_at: Option<Instant>,
}

impl Stall {
    /// Notes that work got done, or that none is waiting.
    pub fn end(&mut self) {
        self.since = None;
    }

    /// Notes a try that began at `began` and got nowhere. True if it is time to give way.
    pub fn calls_for_giving_way(&mut self, began: Instant) -> bool {
        if self.since.get_or_insert(began).elapsed() < TURN {
            return false;
        }
        self.since = None;
        self.gave_way_at = Some(Instant::now());
        true
    }

    /// Whether the others should still have the first chance at what this worker gave up.
    pub fn is_standing_back(&self) -> bool {
        self.gave_way_at.is_some_and(|at| at.elapsed() < STAND_BACK)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_is_timed_from_its_first_try_and_ended_by_progress() {
        let mut stall = Stall::default();
        assert!(!stall.calls_for_giving_way(Instant::now() - TURN / 2));
        assert!(!stall.calls_for_giving_way(Instant::now() - TURN));
        assert!(!stall.is_standing_back());

        stall.end();
        assert!(stall.calls_for_giving_way(Instant::now() - TURN));
        assert!(stall.is_standing_back());
    }
}
