//! Reads a summary as someone on call would: what is wrong, since when, and what to do. It is pure.

use chrono::TimeDelta;
use waypost_shared::{
    ids::{JobName, SourceName},
    index::Phase,
    queues::SourceStatus,
    status::{Health, Problem, Role, State, Summary, Work, Worker},
    text::{counted, span},
    topic::Topic,
};

use super::{catalogs, failing, sales};
use crate::{
    indexing::Indexing,
    models,
    platform::{Dependency, work::Job},
};

/// A backlog is a problem once its oldest item has waited this long.
const LATE_SECS: i64 = 60;
/// Or this long, if nothing at all is getting through.
const STALLED_SECS: i64 = 12;

const KEEPS_TRYING: &str = "It keeps trying. Mend the cause named.";

/// The problems, with the critical ones first.
pub fn find(summary: &Summary) -> Vec<Problem> {
    let mut problems = Vec::new();
    problems.extend(summary.dependencies.iter().filter_map(of_dependency));
    let work = summary.work.iter();
    problems.extend(work.filter_map(|work| failing::of_work(work, summary)));
    problems.extend(failing::of_refunds(&summary.refunds));
    problems.extend(summary.refunding.iter().map(sales::of_refunding));
    problems.extend(summary.hoards.iter().map(sales::of_hoard));
    problems.extend(summary.silent_workers.iter().map(silent));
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
                .filter_map(|task| of_task(worker, task, summary)),
        );
    }
    for source in &summary.sources {
        problems.extend(of_source(source, summary));
    }
    for source in &summary.catalog_sources {
        problems.extend(catalogs::problems(source, summary));
    }
    problems.extend(late_index(summary));
    problems.extend(failed_rebuild(summary));
    problems.extend(dead_letters(summary));
    problems.extend(summary.paused.iter().map(|job| paused(job)));
    problems.sort_by_key(|problem| !problem.critical);
    problems
}

/// Whether the server is shown as down, so that what fails because of it need not be.
pub fn is_down(server: Option<&str>, summary: &Summary) -> bool {
    let mut all = summary.dependencies.iter();
    all.any(|health| health.state == State::Failing && server == Some(&health.name))
}

fn work_of<'a>(job: &Job, summary: &'a Summary) -> Option<&'a Work> {
    let name = job.to_string();
    summary.work.iter().find(|work| work.job == name)
}

/// Whether the job has a problem of its own, with the share that fails.
fn is_shown_failing(job: &Job, summary: &Summary) -> bool {
    work_of(job, summary).is_some_and(|work| work.setback.is_some())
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
        about: Some(Topic::Workers),
        critical: is_down,
        what: health.detail.clone(),
        since: Some(health.since),
        advice: health.advice.as_deref().unwrap_or(advice).into(),
    })
}

fn missing_role(role: Role, workers: &[Worker]) -> Option<Problem> {
    let mut roles = workers.iter().flat_map(|worker| &worker.roles);
    if roles.any(|name| name == role.as_str()) {
        return None;
    }
    Some(Problem {
        about: Some(Topic::Workers),
        critical: false,
        what: format!("No worker has the {role} role"),
        since: None,
        advice: "Start a worker with it, or add it to --roles.".into(),
    })
}

fn silent(worker: &Worker) -> Problem {
    Problem {
        about: Some(Topic::Workers),
        critical: false,
        what: format!("Worker {} has fallen silent", worker.id),
        since: Some(worker.seen_at),
        advice: "It has died, is frozen or is cut off. Its jobs are taken over; check its host."
            .into(),
    }
}

fn of_task(worker: &Worker, task: &Health, summary: &Summary) -> Option<Problem> {
    let name = task.name.as_str();
    let is_told_already = match JobName::from(name).source() {
        Some(source) => is_shown_failing(&Job::Relay(source.clone()), summary),
        None if name == Indexing::INDEXER => is_shown_failing(&Job::Indexing, summary),
        None => false,
    };
    match task.state {
        State::Stuck => Some(Problem {
            about: Some(Topic::Job { id: name.into() }),
            critical: true,
            what: format!("{name} is stuck on {}", worker.id),
            since: Some(task.since),
            advice: "Restart that worker; its work is taken over.".into(),
        }),
        State::Failing if !is_told_already && !is_down(task.server.as_deref(), summary) => {
            Some(Problem {
                about: Some(Topic::Job { id: name.into() }),
                critical: !is_chore(name),
                what: format!("{name} is failing: {}", task.detail),
                since: Some(task.since),
                advice: task.advice.as_deref().unwrap_or(KEEPS_TRYING).into(),
            })
        }
        _ => None,
    }
}

/// Whether customers are served without this task. With no model, search goes on by words alone.
fn is_chore(task: &str) -> bool {
    let chores = [
        models::LOADER_TASK,
        Indexing::HOUSEKEEPING,
        Indexing::CATCH_UP,
    ];
    chores.contains(&task) || task.starts_with("forget:")
}

fn of_source(source: &SourceStatus, summary: &Summary) -> Option<Problem> {
    let name = &source.name;
    let job = Job::Relay(name.as_str().into());
    if source.paused || is_shown_failing(&job, summary) {
        return None;
    }
    if let Some(error) = &source.last_error
        && source.error_since.is_some()
    {
        let what = if source.partly_failing {
            format!("Outbox {name} is being relayed, but {error}")
        } else {
            format!("Outbox {name} is not being relayed: {error}")
        };
        let is_own = SourceName::from(name.as_str()) == SourceName::own();
        let repeats_outage = is_own && is_down(Some(Dependency::Postgres.as_str()), summary);
        return (!repeats_outage).then(|| Problem {
            about: Some(Topic::Queues),
            critical: true,
            what,
            since: source.error_since,
            advice: KEEPS_TRYING.into(),
        });
    }

    let age_secs = source.waiting_secs? as i64;
    let is_stalled = age_secs > STALLED_SECS && source.out_per_sec == 0.0;
    if age_secs <= LATE_SECS && !is_stalled {
        return None;
    }
    let outlook = match source.drain_secs {
        Some(seconds) => format!("drains in {}", span(seconds as i64)),
        None => "is not draining".into(),
    };
    let advice = match source.holder {
        Some(_) => "Compare its rates in and out under Queues.",
        None => "Start a worker that has the relay role, and this source in its settings.",
    };
    Some(Problem {
        about: Some(Topic::Queues),
        critical: source.drain_secs.is_none(),
        what: format!(
            "Outbox {name} is {} behind, and {outlook}",
            counted(source.backlog, "event")
        ),
        since: Some(summary.at - TimeDelta::seconds(age_secs)),
        advice: advice.into(),
    })
}

fn late_index(summary: &Summary) -> Option<Problem> {
    let since = summary.index.behind_since?;
    let changes = summary.queues.indexing.unwrap_or(0);
    let age_secs = (summary.at - since).num_seconds();
    let is_paused = summary.paused.iter().any(|job| job == Indexing::INDEXER);
    let is_idle = work_of(&Job::Indexing, summary).is_some_and(|work| work.done == 0);
    let is_stalled = age_secs > STALLED_SECS && is_idle && !is_paused;
    (age_secs > LATE_SECS || is_stalled).then(|| Problem {
        about: Some(Topic::Queues),
        critical: is_stalled,
        what: format!("{changes} catalog changes are not searchable yet"),
        since: Some(since),
        advice: "Check the indexer, and the main outbox under Queues.".into(),
    })
}

fn failed_rebuild(summary: &Summary) -> Option<Problem> {
    let run = summary.index.rebuild.as_ref()?;
    let error = run.error.as_deref().unwrap_or_default();
    (run.phase == Phase::Failed).then(|| Problem {
        about: Some(Topic::Index),
        critical: false,
        what: format!("Rebuild {} failed: {error}", run.id),
        since: run.finished_at,
        advice: "Search still uses the old index. Mend the cause, then reindex.".into(),
    })
}

fn dead_letters(summary: &Summary) -> Option<Problem> {
    let count = summary.queues.dead_letters?;
    (count > 0).then(|| Problem {
        about: Some(Topic::Letters),
        critical: false,
        what: match count {
            1 => "1 dead letter is parked".into(),
            _ => format!("{count} dead letters are parked"),
        },
        since: None,
        advice: "Look at their causes under Queues, then retry or discard them.".into(),
    })
}

fn paused(job: &str) -> Problem {
    Problem {
        about: Some(Topic::Job { id: job.into() }),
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
            server: Some("kafka".into()),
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
