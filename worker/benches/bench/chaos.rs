//! The long runs behind `scripts/chaos`.

use std::time::Duration;

use rig::chaos::{Chaos, Fault, Verdict};

use crate::{figures::Figures, measure::resident_megabytes};

const MOST_VIOLATIONS_SHOWN: usize = 20;
const SOAK_SEED: u64 = 1;

/// Removing one guard is the control: it shows that the check can find a violation.
#[derive(Clone, Copy, PartialEq)]
pub enum Guard {
    Kept,
    Removed,
}

/// Injects `count` faults under load. The seed decides which, and in what order.
pub async fn faults(figures: &mut Figures, seed: u64, count: usize, guard: Guard) {
    let chaos = Chaos::new(seed).await;
    if guard == Guard::Removed {
        chaos.remove_guard().await;
    }

    let mut random = fastrand::Rng::with_seed(seed);
    let trouble = async {
        for number in 1..=count {
            let fault = pick(&mut random);
            eprintln!("fault {number} of {count}: {fault:?}");
            chaos.inject(fault).await;
        }
    };
    let verdict = chaos.run(trouble).await;
    report(figures, count, verdict);
}

/// The same load with no faults, and the largest worker's memory after each quarter of it.
pub async fn soak(figures: &mut Figures, minutes: u64) {
    let chaos = Chaos::new(SOAK_SEED).await;
    let quarter_length = Duration::from_secs(60 * minutes) / 4;
    let weigh_workers = async {
        for quarter in 1..=4 {
            tokio::time::sleep(quarter_length).await;
            figures.add(
                &format!("quarter_{quarter}_mb"),
                largest_worker_megabytes(&chaos),
                &format!("MB resident after quarter {quarter}"),
            );
        }
    };
    let verdict = chaos.run(weigh_workers).await;
    report(figures, 0, verdict);
}

/// The search engine takes longest to come back, so it is picked least.
fn pick(random: &mut fastrand::Rng) -> Fault {
    match random.u8(..20) {
        0..6 => Fault::Kill,
        6..10 => Fault::Freeze,
        10..13 => Fault::FlushRedis,
        13..15 => Fault::Restart("redis"),
        15..17 => Fault::Restart("postgres"),
        17..19 => Fault::Restart("kafka"),
        _ => Fault::Restart("search"),
    }
}

fn largest_worker_megabytes(chaos: &Chaos) -> f64 {
    let workers = chaos.workers.borrow();
    workers
        .iter()
        .map(|worker| resident_megabytes(worker.pid()))
        .fold(0.0, f64::max)
}

fn report(figures: &mut Figures, faults: usize, verdict: Verdict) {
    for (kind, count) in verdict.work {
        figures.count(kind, count as usize, kind);
    }
    for violation in verdict.violations.iter().take(MOST_VIOLATIONS_SHOWN) {
        println!("VIOLATION {violation}");
    }
    figures.count("faults", faults, "faults");
    figures.must_be_zero("violations", verdict.violations.len(), "violations");
}
