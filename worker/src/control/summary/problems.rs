//! Reads a summary as someone on call would: what is wrong, since when, and what to do. It is pure.

use chrono::TimeDelta;
use waypost_shared::{
    Instant,
    ids::JobName,
    index::Phase,
    queues::SourceStatus,
    status::{Health, Problem, Role, State, Summary, Worker},
    text::span,
};

use crate::{control::Dependency, models};

/// A backlog is a problem once its oldest item has waited this long.
const LATE_SECS: i64 = 60;
const KEEPS_TRYING: &str = "It keeps trying. Mend the cause named.";

/// The problems, with the critical ones first.
pub fn find(summary: &Summary) -> Vec<Problem> {
    // In an outage, tasks and relays fail because of it, and would only repeat it.
    let in_outage = summary
        .dependencies
        .iter()
        .any(|health| health.state == State::Failing);

    let mut problems = Vec::new();
    problems.extend(summary.dependencies.iter().filter_map(of_dependency));
    problems.extend(
        Role::ALL
            .iter()
            .filter_map(|role| missing_role(*role, &summary.workers)),
    );
    for worker in &summary.workers {
        problems.extend(
            worker
                .tasks
                .iter()
                .filter_map(|task| of_task(worker, task, in_outage)),
        );
    }
    for source in &summary.sources {
        problems.extend(of_source(source, summary.at, in_outage));
    }
    problems.extend(late_index(summary));
    problems.extend(failed_rebuild(summary));
    problems.extend(dead_letters(summary));
    problems.extend(summary.paused.iter().map(|job| paused(job)));
    problems.sort_by_key(|problem| !problem.critical);
    problems
}

fn of_dependency(health: &Health) -> Option<Problem> {
    if health.state < State::Warning {
        return None;
    }
    let is_down = health.state == State::Failing;
    let advice = match health.name.parse() {
        Ok(Dependency::Postgres) if is_down => {
            "Bring PostgreSQL back. Holds on loaded stock go on; payments, relay and indexing wait."
        }
        Ok(Dependency::Kafka) if is_down => {
            "Bring Kafka back. Events wait in their outboxes, and nothing is lost."
        }
        Ok(Dependency::Search) if is_down => {
            "Bring the search engine back. Search and plans fail meanwhile; changes wait."
        }
        Ok(Dependency::Redis) if !is_down => "Set maxmemory-policy to noeviction.",
        Ok(Dependency::Kafka) => "Set kafka_brokers to a real cluster before relying on it.",
        _ => "Bring it back; the jobs resume by themselves.",
    };
    Some(Problem {
        critical: is_down,
        what: health.detail.clone(),
        since: Some(health.since),
        advice: advice.into(),
    })
}

fn missing_role(role: Role, workers: &[Worker]) -> Option<Problem> {
    let mut roles = workers.iter().flat_map(|worker| &worker.roles);
    if roles.any(|name| name == role.as_str()) {
        return None;
    }
    Some(Problem {
        critical: false,
        what: format!("No worker has the {role} role"),
        since: None,
        advice: "Start a worker with it, or add it to --roles.".into(),
    })
}

fn of_task(worker: &Worker, task: &Health, in_outage: bool) -> Option<Problem> {
    // A relay's failure is reported with its source.
    let is_relay = JobName::from(task.name.as_str()).source().is_some();
    match task.state {
        State::Stuck => Some(Problem {
            critical: true,
            what: format!("{} is stuck on {}", task.name, worker.id),
            since: Some(task.since),
            advice: "Restart that worker; its work is taken over.".into(),
        }),
        State::Failing if !in_outage && !is_relay => Some(Problem {
            // Without a model, search and plans go on by words alone.
            critical: task.name != models::LOADER_TASK,
            what: format!("{} is failing: {}", task.name, task.detail),
            since: Some(task.since),
            advice: KEEPS_TRYING.into(),
        }),
        _ => None,
    }
}

fn of_source(source: &SourceStatus, now: Instant, in_outage: bool) -> Option<Problem> {
    if source.paused {
        return None;
    }
    let name = &source.name;
    if let Some(error) = &source.last_error
        && source.error_since.is_some()
    {
        return (!in_outage).then(|| Problem {
            critical: true,
            what: format!("Outbox {name} is not being relayed: {error}"),
            since: source.error_since,
            advice: KEEPS_TRYING.into(),
        });
    }

    // Parked events stay in the backlog, and are reported as dead letters.
    let age_secs = source.oldest_age_secs.unwrap_or(0.0) as i64;
    if age_secs <= LATE_SECS || source.backlog <= source.parked {
        return None;
    }
    let outlook = match source.drain_secs {
        Some(seconds) => format!("drains in {}", span(seconds as i64)),
        None => "is not draining".into(),
    };
    Some(Problem {
        critical: source.drain_secs.is_none(),
        what: format!(
            "Outbox {name} is {} events behind, and {outlook}",
            source.backlog
        ),
        since: Some(now - TimeDelta::seconds(age_secs)),
        advice: "Compare its rates in and out under Queues.".into(),
    })
}

fn late_index(summary: &Summary) -> Option<Problem> {
    let since = summary.index.behind_since?;
    let changes = summary.queues.indexing.unwrap_or(0);
    ((summary.at - since).num_seconds() > LATE_SECS).then(|| Problem {
        critical: false,
        what: format!("{changes} catalog changes are not searchable yet"),
        since: Some(since),
        advice: "Check the indexer, and the main outbox under Queues.".into(),
    })
}

fn failed_rebuild(summary: &Summary) -> Option<Problem> {
    let run = summary.index.rebuild.as_ref()?;
    let error = run.error.as_deref().unwrap_or_default();
    (run.phase == Phase::Failed).then(|| Problem {
        critical: false,
        what: format!("Rebuild {} failed: {error}", run.id),
        since: run.finished_at,
        advice: "Search still uses the old index. Mend the cause, then reindex.".into(),
    })
}

fn dead_letters(summary: &Summary) -> Option<Problem> {
    let count = summary.queues.dead_letters?;
    (count > 0).then(|| Problem {
        critical: false,
        what: format!("{count} dead letters are parked"),
        since: None,
        advice: "Look at their causes under Queues, then retry or discard them.".into(),
    })
}

fn paused(job: &str) -> Problem {
    Problem {
        critical: false,
        what: format!("{job} is paused"),
        since: None,
        advice: "Resume it when the reason has passed; Activity says who paused it.".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_comes_first_and_is_not_repeated_by_the_tasks_it_stops() {
        let failing = |name: &str| Health {
            name: name.into(),
            state: State::Failing,
            detail: format!("{name} is down"),
            ..Health::default()
        };
        let worker = Worker {
            roles: Role::ALL.iter().map(ToString::to_string).collect(),
            tasks: vec![failing("indexer")],
            ..Worker::default()
        };
        let summary = Summary {
            workers: vec![worker],
            dependencies: vec![failing("kafka")],
            paused: vec!["vectors".into()],
            ..Summary::default()
        };
        let found: Vec<_> = find(&summary)
            .into_iter()
            .map(|problem| problem.what)
            .collect();
        assert_eq!(found, ["kafka is down", "vectors is paused"]);
    }
}
