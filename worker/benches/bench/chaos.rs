//! The long runs behind `scripts/chaos`.

use std::time::Duration;

use rig::chaos::{Chaos, Fault, Verdict};

use crate::{Figures, megabytes};

/// The engine takes longest to come back, so it is picked least.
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

fn report(figures: &mut Figures, faults: usize, verdict: Verdict) {
    for (name, count) in verdict.work {
        figures.count(name, count, name);
    }
    verdict
        .violations
        .iter()
        .take(20)
        .for_each(|violation| println!("VIOLATION {violation}"));
    figures.count("faults", faults as i64, "faults");
    figures.count("violations", verdict.violations.len() as i64, "violations");
}

pub async fn faults(figures: &mut Figures, seed: usize, count: usize, guarded: bool) {
    let (chaos, mut random) = (
        Chaos::new(seed as u64).await,
        fastrand::Rng::with_seed(seed as u64),
    );
    if !guarded {
        chaos.remove_guard().await;
    }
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

/// The same load with no faults, and the largest worker's memory in each quarter of it.
pub async fn soak(figures: &mut Figures, minutes: usize) {
    let chaos = Chaos::new(1).await;
    let watch = async {
        for quarter in 1..=4 {
            tokio::time::sleep(Duration::from_secs(15 * minutes as u64)).await;
            let largest = chaos
                .workers
                .borrow()
                .iter()
                .map(|worker| megabytes(worker.pid(), "VmRSS"))
                .fold(0.0, f64::max);
            figures.add(
                &format!("quarter_{quarter}_mb"),
                largest,
                &format!("MB resident after quarter {quarter}"),
            );
        }
    };
    let verdict = chaos.run(watch).await;
    report(figures, 0, verdict);
}
