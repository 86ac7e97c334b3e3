//! Joins what several workers see into one summary. It is pure.

use waypost_shared::{
    ids::JobName,
    queues::SourceStatus,
    status::{Health, Lock, State, Summary, Work, Worker},
    text::counted,
};

use super::heartbeats::{Heartbeat, Roll};

/// `stranded` are the heartbeats that came by way of PostgreSQL.
pub fn add_roll(summary: &mut Summary, mut roll: Roll, stranded: Vec<Heartbeat>) {
    for heartbeat in stranded {
        let id = &heartbeat.worker.id;
        if !roll.present.iter().any(|known| known.worker.id == *id) {
            roll.present.push(heartbeat);
        }
    }
    add_heartbeats(summary, roll.present);

    let present = &summary.workers;
    roll.silent
        .retain(|silent| !present.iter().any(|worker| stands_for(worker, silent)));
    summary.silent_workers = roll.silent;
}

/// Whether `worker` is the silent one, or was started in its place.
fn stands_for(worker: &Worker, silent: &Worker) -> bool {
    let is_successor = worker.started_at > silent.seen_at && worker.roles == silent.roles;
    worker.id == silent.id || is_successor
}

/// A dependency is shown as the worker that fares worst sees it, and a source as the first does.
fn add_heartbeats(summary: &mut Summary, mut heartbeats: Vec<Heartbeat>) {
    name_lone_outages(&mut heartbeats);
    for heartbeat in heartbeats {
        for work in heartbeat.work {
            add_work(&mut summary.work, work, &heartbeat.worker.id);
        }
        summary.refunds.payments += heartbeat.refunds.payments;
        for (reason, count) in heartbeat.refunds.by_reason {
            *summary.refunds.by_reason.entry(reason).or_default() += count;
        }
        summary.workers.push(heartbeat.worker);
        summary.queues.consumer_lag = summary.queues.consumer_lag.or(heartbeat.consumer_lag);
        for health in heartbeat.dependencies {
            keep_worst(&mut summary.dependencies, health);
        }
        for source in heartbeat.sources {
            if !summary
                .sources
                .iter()
                .any(|known| known.name == source.name)
            {
                summary.sources.push(source);
            }
        }
    }
    summary.workers.sort_by(|a, b| a.id.cmp(&b.id));
    summary.sources.sort_by(|a, b| a.name.cmp(&b.name));
    let plans = summary.workers.iter().map(|worker| worker.plans_running);
    summary.queues.plans = Some(plans.sum());
}

/// A server that other workers can use is not down, so the worker that cannot is named.
fn name_lone_outages(heartbeats: &mut [Heartbeat]) {
    let seen = heartbeats.iter().flat_map(|beat| &beat.dependencies);
    let usable: Vec<String> = seen
        .filter(|health| health.state != State::Failing)
        .map(|health| health.name.clone())
        .collect();
    for heartbeat in heartbeats {
        for health in &mut heartbeat.dependencies {
            if health.state == State::Failing && usable.contains(&health.name) {
                health.detail = format!("For worker {}: {}", heartbeat.worker.id, health.detail);
                let advice = "Other workers can use it. Check the way to it from this one.";
                health.advice.get_or_insert_with(|| advice.into());
            }
        }
    }
}

fn add_work(all: &mut Vec<Work>, work: Work, worker: &str) {
    let place = all.iter().position(|known| known.job == work.job);
    let place = place.unwrap_or_else(|| {
        all.push(Work {
            job: work.job,
            ..Work::default()
        });
        all.len() - 1
    });
    let total = &mut all[place];
    total.done += work.done;
    total.failed += work.failed;
    if let Some(setback) = work.setback {
        total
            .setback
            .get_or_insert(setback)
            .workers
            .push(worker.into());
    }
}

fn keep_worst(dependencies: &mut Vec<Health>, health: Health) {
    match dependencies
        .iter_mut()
        .find(|known| known.name == health.name)
    {
        Some(known) if health.state > known.state.max(State::Idle) => *known = health,
        Some(_) => {}
        None => dependencies.push(health),
    }
}

/// Adds the sources' backlogs, dead letters, pauses and leases to the summary's own.
pub fn add_source_totals(summary: &mut Summary, parked_elsewhere: Option<u64>) {
    // With no source measured yet the backlog is unknown, and must not read as empty.
    if !summary.sources.is_empty() {
        summary.queues.outbox = total(&summary.sources, |source| source.backlog);
    }
    if let Some(events) = total(&summary.sources, |source| source.parked)
        && let Some(others) = parked_elsewhere
    {
        summary.queues.dead_letters = Some(events + others);
    }
    for source in &summary.sources {
        if source.paused {
            summary
                .paused
                .push(JobName::relay(&source.name).to_string());
        }
        summary.locks.extend(lease_as_lock(source));
    }
}

/// `None` if any source is unreachable.
fn total(sources: &[SourceStatus], count: fn(&SourceStatus) -> u64) -> Option<u64> {
    sources
        .iter()
        .map(|source| source.reachable.then(|| count(source)))
        .sum()
}

/// `None` if nobody holds the source's lease.
fn lease_as_lock(source: &SourceStatus) -> Option<Lock> {
    let progress = if source.paused {
        "paused".into()
    } else {
        format!("{:.0} events/s", source.out_per_sec)
    };
    Some(Lock {
        name: JobName::relay(&source.name).to_string(),
        owner: source.holder.clone()?,
        since: source.lease_since?,
        expires_at: source.lease_until?,
        progress,
        waiting: counted(source.backlog, "event"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dependency_that_one_worker_cannot_reach_shows_as_down() {
        let seeing = |state| Heartbeat {
            dependencies: vec![Health {
                name: "kafka".into(),
                state,
                ..Health::default()
            }],
            ..Heartbeat::default()
        };
        let mut summary = Summary::default();
        add_heartbeats(
            &mut summary,
            [State::Ok, State::Failing, State::Ok].map(seeing).into(),
        );
        assert_eq!(summary.dependencies.len(), 1);
        assert_eq!(summary.dependencies[0].state, State::Failing);
    }

    #[test]
    fn a_total_is_unknown_while_any_part_of_it_is() {
        let totals = |reachable: &[bool], parked_products| {
            let source = |&reachable| SourceStatus {
                reachable,
                backlog: 10,
                parked: 1,
                ..SourceStatus::default()
            };
            let mut summary = Summary {
                sources: reachable.iter().map(source).collect(),
                ..Summary::default()
            };
            add_source_totals(&mut summary, parked_products);
            (summary.queues.outbox, summary.queues.dead_letters)
        };
        assert_eq!(totals(&[true, true], Some(3)), (Some(20), Some(5)));
        assert_eq!(totals(&[true, true], None), (Some(20), None));
        assert_eq!(totals(&[true, false], Some(3)), (None, None));
        assert_eq!(totals(&[], None), (None, None));
    }
}
