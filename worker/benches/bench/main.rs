//! Benchmarks, each beside its baseline in the same run. `scripts/bench NAME` runs one.
//!
//! A run prints its figures and then exits with 1 if it found anything lost, out of order or
//! against the rules. Being slow is never a failure.

mod chaos;
mod connection;
mod console;
mod embedder;
mod figures;
mod freshness;
mod holds;
mod import;
mod measure;
mod mirror;
mod onsale;
mod pgsync;
mod picture;
mod plans;
mod reading;
mod rebuild;
mod relay;
mod relevance;
mod search;
mod seeding;

use std::process::ExitCode;

use self::{chaos::Guard, figures::Figures, relay::Way};

const MISUSE: u8 = 2;

/// One thread, since the load that it makes shares the cores with what it measures.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // Cargo adds `--bench` to the arguments.
    let mut args = std::env::args().skip(1).filter(|arg| arg != "--bench");
    let Some(name) = args.next() else {
        // A bare `cargo bench` comes here, and has not failed.
        eprintln!("run this through scripts/bench");
        return ExitCode::SUCCESS;
    };
    let mut number_or = |default: usize| match args.next() {
        Some(arg) => arg.parse().expect("a whole number after the name"),
        None => default,
    };

    let mut figures = Figures::default();
    match name.as_str() {
        "holds" => holds::run(&mut figures, number_or(100_000)).await,
        "confirm" => holds::confirm::run(&mut figures, number_or(30_000)).await,
        "onsale" => onsale::run(&mut figures, number_or(50_000)).await,
        "relay" => relay::run(&mut figures, Way::Table, number_or(500_000)).await,
        "relay-mysql" => relay::run(&mut figures, Way::Binlog, number_or(500_000)).await,
        "relay-log" => relay::run(&mut figures, Way::Slot, number_or(500_000)).await,
        "mirror" => mirror::run(&mut figures, number_or(1_000_000)).await,
        "rebuild" => rebuild::run(&mut figures, number_or(100_000)).await,
        "pgsync" => pgsync::run(&mut figures, number_or(100_000)).await,
        "embedder" => embedder::run(&mut figures, number_or(900)).await,
        "plans" => plans::run(&mut figures, number_or(10_000)).await,
        "reading" => reading::run(&mut figures).await,
        "console" => console::run(&mut figures, number_or(100_000)).await,
        "import" => import::run(&mut figures, number_or(1_000_000)).await,
        "search" => search::run(&mut figures, number_or(100_000)).await,
        "relevance" => relevance::run(&mut figures).await,
        "chaos" | "unguarded" => {
            let guard = match name.as_str() {
                "chaos" => Guard::Kept,
                _ => Guard::Removed,
            };
            let seed = number_or(1) as u64;
            let faults = number_or(25);
            chaos::faults(&mut figures, seed, faults, guard).await;
        }
        "soak" => chaos::soak(&mut figures, number_or(20) as u64).await,
        "picture" => {
            picture::run().await;
            return ExitCode::SUCCESS;
        }
        _ => {
            eprintln!("there is no benchmark named {name:?}; scripts/bench lists them");
            return ExitCode::from(MISUSE);
        }
    }
    figures.finish()
}
