//! The long runs behind `scripts/chaos`.

use std::time::Duration;

use rig::chaos::{Chaos, Fault, Run, Server, Verdict, Weather};

use crate::{figures::Figures, measure::resident_megabytes};

const MOST_VIOLATIONS_SHOWN: usize = 20;
const SOAK_SEED: u64 = 1;

/// Removing guards is the control: it shows that the checks can find a violation.
#[derive(Clone, Copy, PartialEq)]
pub enum Guard {
    Kept,
    Removed,
}

/// Injects `count` faults under load. The seed decides which, and in what order.
pub async fn faults(figures: &mut Figures, seed: u64, count: usize, guard: Guard) {
    let chaos = Chaos::new(seed).await;
    let mut random = fastrand::Rng::with_seed(seed);
    let faults: Vec<_> = (0..count).map(|_| pick(&mut random)).collect();
    let trouble = async |run: &Run| {
        for (number, fault) in (1..).zip(&faults) {
            eprintln!("fault {number} of {count}: {fault:?}");
            let took = run.inject(*fault).await;
            eprintln!("    every job worked again after {took:.1?}");
        }
        if guard == Guard::Removed {
            run.remove_guards().await;
        }
    };
    let verdict = chaos.run(trouble).await;
    report(figures, &faults, verdict);
}

/// The same load with no faults, and the largest worker's memory after each quarter of it.
pub async fn soak(figures: &mut Figures, minutes: u64) {
    let chaos = Chaos::new(SOAK_SEED).await;
    let quarter_length = Duration::from_secs(60 * minutes) / 4;
    let weigh_workers = async |_: &Run| {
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
    report(figures, &[], verdict);
}

/// Half are faults of the network.
fn pick(random: &mut fastrand::Rng) -> Fault {
    use Server::*;
    use Weather::*;
    let server = [Postgres, Redis, Kafka, Search, MySql][random.usize(..5)];
    let weather = [Silence, StaleConnections, LostReplies, Resets, Delay][random.usize(..5)];
    match random.u8(..24) {
        0..11 => Fault::Network(weather, server),
        11 => Fault::CutOff,
        12..14 => Fault::Kill,
        14 => Fault::Freeze,
        15 => Fault::Restart(server),
        16..18 => Fault::Crash(server),
        18 => Fault::FlushRedis,
        19 => Fault::FullRedis,
        20 => Fault::Failover,
        21 => Fault::ReadOnly,
        _ => Fault::BlockIndex,
    }
}

fn largest_worker_megabytes(chaos: &Chaos) -> f64 {
    chaos
        .pids()
        .into_iter()
        .map(resident_megabytes)
        .fold(0.0, f64::max)
}

fn report(figures: &mut Figures, faults: &[Fault], verdict: Verdict) {
    for (kind, count) in verdict.work {
        figures.count(kind, count as usize, kind);
    }
    for violation in verdict.violations.iter().take(MOST_VIOLATIONS_SHOWN) {
        println!("VIOLATION {violation}");
    }
    let slowest = verdict.slowest_recovery.as_secs_f64();
    figures.add(
        "slowest_recovery_secs",
        slowest,
        "s to the slowest recovery",
    );
    let of_network = faults.iter().filter(|fault| fault.is_of_network());
    figures.count("faults", faults.len(), "faults");
    figures.count(
        "network_faults",
        of_network.count(),
        "of them in the network",
    );
    figures.must_be_zero("violations", verdict.violations.len(), "violations");
}
