//! Benchmarks, each beside its baseline in the same run. `scripts/bench NAME` runs one.

mod chaos;
mod console;
mod embedder;
mod holds;
mod import;
mod pgsync;
mod picture;
mod plans;
mod rebuild;
mod relay;
mod relevance;

use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};

/// Prints each figure as it is measured, and all of them as one line of JSON at the end.
#[derive(Default)]
struct Figures(Map<String, Value>);

impl Figures {
    fn add(&mut self, name: &str, value: f64, meaning: &str) -> f64 {
        println!("{value:>14.2}  {meaning}");
        self.0
            .insert(name.into(), json!((value * 100.0).round() / 100.0));
        value
    }

    fn count(&mut self, name: &str, value: i64, meaning: &str) {
        println!("{value:>14}  {meaning}");
        self.0.insert(name.into(), value.into());
    }
}

fn percentile(samples: &mut [Duration], share: f64) -> f64 {
    samples.sort_unstable();
    samples[((samples.len() - 1) as f64 * share) as usize].as_secs_f64() * 1000.0
}

fn peak_megabytes(pid: u32) -> f64 {
    megabytes(pid, "VmHWM")
}

/// 0 once the process has ended.
fn megabytes(pid: u32, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let kilobytes = status.lines().find_map(|line| {
        line.strip_prefix(field)?
            .split_whitespace()
            .nth(1)?
            .parse::<f64>()
            .ok()
    });
    kilobytes.unwrap_or(0.0) / 1024.0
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
    let args: Vec<_> = std::env::args()
        .skip(1)
        .filter(|arg| arg != "--bench")
        .collect();
    let (mut figures, size) = (
        Figures::default(),
        args.get(1)
            .map(|size| size.parse().expect("SIZE is a whole number")),
    );
    match args.first().map(String::as_str) {
        Some("holds") => holds::run(&mut figures, size.unwrap_or(100_000)).await,
        Some("relay") => relay::run(&mut figures, size.unwrap_or(500_000)).await,
        Some("rebuild") => rebuild::run(&mut figures, size.unwrap_or(100_000)).await,
        Some("pgsync") => pgsync::run(&mut figures, size.unwrap_or(100_000)).await,
        Some("embedder") => embedder::run(&mut figures, size.unwrap_or(900)).await,
        Some("plans") => plans::run(&mut figures, size.unwrap_or(10_000)).await,
        Some("console") => console::run(&mut figures, size.unwrap_or(100_000)).await,
        Some("import") => import::run(&mut figures, size.unwrap_or(1_000_000)).await,
        Some("relevance") => relevance::run(&mut figures).await,
        Some(name @ ("chaos" | "unguarded")) => {
            chaos::faults(
                &mut figures,
                size.unwrap_or(1),
                args[2].parse().unwrap(),
                name == "chaos",
            )
            .await
        }
        Some("soak") => chaos::soak(&mut figures, size.unwrap_or(20)).await,
        Some("picture") => return picture::run().await,
        _ => return eprintln!("run this through scripts/bench"),
    }
    println!("{}", json!(figures.0));
    std::process::exit(
        figures
            .0
            .get("violations")
            .is_some_and(|count| *count != 0)
            .into(),
    );
}
