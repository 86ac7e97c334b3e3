//! Waiting on a condition, which a test does in place of sleeping.

use std::time::{Duration, Instant};

/// How long anything may take. It is generous, since many tests share a few cores.
pub(crate) const PATIENCE: Duration = Duration::from_secs(100);

const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Polls until the condition holds, and fails with `what` if it never does.
pub async fn until(what: &str, condition: impl AsyncFnMut() -> bool) {
    until_within(PATIENCE, what, condition).await;
}

/// As [`until`], where the time that it takes is itself promised.
pub async fn until_within(limit: Duration, what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !condition().await {
        let waited = started.elapsed();
        assert!(waited < limit, "gave up waiting until {what}");

        // A quick change is seen quickly, and a slow one is not slowed further by the polling.
        let pause = (waited / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        tokio::time::sleep(pause).await;
    }
}
