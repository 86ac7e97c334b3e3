//! Debezium under the smallest heap that keeps its speed.
//!
//! A JVM fills whatever heap it is given, so its memory under a generous one says nothing of what
//! it needs. Each heap of a ladder is tried in a JVM of its own, and the rate, latency and memory
//! that are reported all come from the one trial that is chosen.

use std::{fmt, time::Duration};

use rig::Debezium;
use serde_json::Value;

use super::{
    Drained, latency,
    outbox::{KEYS, Outbox, TRANSACTION_EVENTS, Way},
    patience,
};
use crate::measure::{peak_megabytes, watch};

/// Largest first, so that there is a rate to judge the small ones by.
const HEAPS_MEGABYTES: [usize; 5] = [512, 256, 128, 96, 64];
/// How far below the best rate a heap may be and still count as keeping the speed.
pub const MARGIN_PERCENT: f64 = 10.0;

/// A step is given up when it takes this many times what the best drain took, and `GRACE` more.
const MOST_SLOWDOWN: f64 = 2.0;
const GRACE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(100);

/// What Debezium did under one heap.
pub struct Trial {
    pub heap_megabytes: usize,
    pub drained: Drained,
    pub p99_ms: f64,
}

enum TooSmall {
    /// The rig has the JVM exit when it runs out of memory.
    Exited,
    /// It is alive, but collects garbage and does little else.
    Stalled,
}

#[derive(Clone, Copy)]
enum State {
    Paused,
    Running,
}

/// Drains `count` events under each heap, and returns the trial that is chosen.
pub async fn under_smallest_heap(way: Way, count: usize) -> Trial {
    let mut trials = Vec::new();
    for heap_megabytes in HEAPS_MEGABYTES {
        let limit = step_limit(count, best_rate(&trials));
        match try_heap(way, heap_megabytes, count, limit).await {
            // A slow trial does not end the ladder, since it may have been slow by chance.
            Ok(trial) => {
                eprintln!("Debezium, {heap_megabytes} MB heap: {trial}");
                trials.push(trial);
            }
            Err(too_small) => {
                eprintln!("Debezium, {heap_megabytes} MB heap: {too_small}");
                break;
            }
        }
    }

    let best = best_rate(&trials).expect("Debezium runs under the largest heap");
    let least = best * (1.0 - MARGIN_PERCENT / 100.0);
    trials
        .into_iter()
        .filter(|trial| trial.drained.per_second >= least)
        .min_by_key(|trial| trial.heap_megabytes)
        .unwrap()
}

fn best_rate(trials: &[Trial]) -> Option<f64> {
    let rates = trials.iter().map(|trial| trial.drained.per_second);
    rates.max_by(f64::total_cmp)
}

fn step_limit(count: usize, best_rate: Option<f64>) -> Duration {
    match best_rate {
        Some(rate) if rate > 0.0 => {
            let best_drain = Duration::from_secs_f64(count as f64 / rate);
            best_drain.mul_f64(MOST_SLOWDOWN) + GRACE
        }
        _ => patience(count),
    }
}

async fn try_heap(
    way: Way,
    heap_megabytes: usize,
    count: usize,
    limit: Duration,
) -> Result<Trial, TooSmall> {
    let outbox = Outbox::new(way).await;
    let mut peer = Debezium::start_with_heap(&outbox.shop, &outbox.upstream, heap_megabytes)
        .await
        .ok_or(TooSmall::Exited)?;
    let connector = peer.url.clone();

    // The first backlog only warms the JVM, so it is relayed as it is written.
    outbox.write(count, KEYS, TRANSACTION_EVENTS).await;
    let warmed = watch(POLL, async || outbox.delivered() >= count);
    supervise(&mut peer, limit, warmed).await?;

    // The second is all there before the clock starts, as Waypost's is.
    supervise(&mut peer, limit, set_state(&connector, State::Paused)).await?;
    outbox.write(count, KEYS, TRANSACTION_EVENTS).await;
    outbox.settle().await;
    let drain = async {
        // Together, since the first events arrive before Connect says that it has resumed.
        let rate = outbox.drain_rate(count..2 * count, async || true);
        let resume = set_state(&connector, State::Running);
        let (rate, ()) = tokio::join!(rate, resume);
        rate
    };
    let drained = Drained {
        per_second: supervise(&mut peer, limit, drain).await?,
        peak_megabytes: peak_megabytes(peer.child.id()),
    };

    let p99_ms = supervise(&mut peer, patience(0), latency::p99_ms(&outbox)).await?;
    Ok(Trial {
        heap_megabytes,
        drained,
        p99_ms,
    })
}

/// Waits for a step that depends on Debezium, unless it dies or takes longer than `limit`.
async fn supervise<T>(
    peer: &mut Debezium,
    limit: Duration,
    step: impl Future<Output = T>,
) -> Result<T, TooSmall> {
    tokio::select! {
        outcome = step => Ok(outcome),
        _ = watch(POLL, async || peer.has_exited()) => Err(TooSmall::Exited),
        () = tokio::time::sleep(limit) => Err(TooSmall::Stalled),
    }
}

/// It asks until Connect agrees, and leaves it to `supervise` to notice that Connect is gone.
async fn set_state(connector: &str, state: State) {
    let client = rig::client();
    let change = format!("{connector}/{}", state.action());
    watch(POLL, async || {
        let reply = client.put(&change).send().await;
        reply.is_ok_and(|reply| reply.status().is_success())
    })
    .await;
    watch(POLL, async || {
        let status = status(&client, connector).await;
        status.is_ok_and(|status| status["tasks"][0]["state"] == state.name())
    })
    .await;
}

async fn status(client: &reqwest::Client, connector: &str) -> reqwest::Result<Value> {
    let reply = client.get(format!("{connector}/status")).send().await?;
    reply.json().await
}

impl State {
    fn action(self) -> &'static str {
        match self {
            Self::Paused => "pause",
            Self::Running => "resume",
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Paused => "PAUSED",
            Self::Running => "RUNNING",
        }
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{:.0} events/s, {:.0} MB resident, {:.0} ms at the 99th percentile",
            self.drained.per_second, self.drained.peak_megabytes, self.p99_ms
        )
    }
}

impl fmt::Display for TooSmall {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Exited => "too small; it exited (see .stack/run/main/debezium-*.log)",
            Self::Stalled => "too small; it stalled",
        })
    }
}
