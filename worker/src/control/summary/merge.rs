//! Joins what several workers see into one summary. It is pure.

use waypost_shared::{
    ids::JobName,
    queues::SourceStatus,
    status::{Health, Lock, State, Summary},
};

use super::heartbeats::Heartbeat;

/// A dependency is shown as the worker that fares worst sees it, and a source as the first does.
pub fn add_heartbeats(summary: &mut Summary, heartbeats: Vec<Heartbeat>) {
    for heartbeat in heartbeats {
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
pub fn add_source_totals(summary: &mut Summary, parked_products: Option<u64>) {
    // With no source measured yet the backlog is unknown, and must not read as empty.
    if !summary.sources.is_empty() {
        summary.queues.outbox = total(&summary.sources, |source| source.backlog);
    }
    if let Some(events) = total(&summary.sources, |source| source.parked)
        && let Some(products) = parked_products
    {
        summary.queues.dead_letters = Some(events + products);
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
        waiting: format!("{} events", source.backlog),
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
