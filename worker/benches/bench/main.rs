//! Benchmarks, each beside its baseline in the same run. `scripts/bench NAME` runs one.

mod embedder;
mod holds;
mod pgsync;
mod rebuild;
mod relay;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/integration/rig/mod.rs"]
mod rig;

use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};

/// Prints each figure as it is measured, and all of them as one line of JSON at the end.
#[derive(Default)]
struct Figures(Map<String, Value>);

impl Figures {
    fn add(&mut self, name: &str, value: f64, meaning: &str) -> f64 {
        println!("{value:>14.2}  {meaning}");
        self.0.insert(name.into(), json!((value * 100.0).round() / 100.0));
        value
    }
}

fn percentile(samples: &mut [Duration], share: f64) -> f64 {
    samples.sort_unstable();
    samples[((samples.len() - 1) as f64 * share) as usize].as_secs_f64() * 1000.0
}

fn peak_megabytes(pid: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kilobytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<f64>().ok());
    kilobytes.unwrap() / 1024.0
}

/// Polls briskly and without a deadline, where the tests' `until` backs off.
async fn watch(every_ms: u64, mut condition: impl AsyncFnMut() -> bool) -> Instant {
    while !condition().await {
        tokio::time::sleep(Duration::from_millis(every_ms)).await;
    }
    Instant::now()
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let (mut figures, size) =
        (Figures::default(), args.get(1).map(|size| size.parse().expect("SIZE is a whole number")));
    match args.first().map(String::as_str) {
        Some("holds") => holds::run(&mut figures, size.unwrap_or(100_000)).await,
        Some("relay") => relay::run(&mut figures, size.unwrap_or(500_000)).await,
        Some("rebuild") => rebuild::run(&mut figures, size.unwrap_or(100_000)).await,
        Some("pgsync") => pgsync::run(&mut figures, size.unwrap_or(100_000)).await,
        Some("embedder") => embedder::run(&mut figures, size.unwrap_or(900)).await,
        _ => return eprintln!("run this through scripts/bench"),
    }
    println!("{}", Value::Object(figures.0));
}
