//! Reads a summary as someone on call would: what is wrong, since when, and what to do. It is pure.

use waypost_shared::{
    Instant,
    index::Phase,
    status::{Problem, Role, State, Summary},
    text::span,
};

const LATE_SECS: i64 = 60;

pub fn find(summary: &Summary) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut add = |critical, what: String, since: Option<Instant>, advice: &str| {
        problems.push(Problem {
            critical,
            what,
            since,
            advice: advice.into(),
        })
    };
    let mut outage = false;
    for health in summary
        .dependencies
        .iter()
        .filter(|health| health.state >= State::Warning)
    {
        let is_down = health.state == State::Failing;
        outage |= is_down;
        let advice = match (health.name.as_str(), is_down) {
            ("postgres", true) => {
                "Bring PostgreSQL back. Holds on loaded stock go on; payments, relay and indexing wait."
            }
            ("kafka", true) => {
                "Bring Kafka back. Events wait in their outboxes, and nothing is lost."
            }
            ("search", true) => {
                "Bring the search engine back. Search and plans fail meanwhile; changes wait."
            }
            ("redis", false) => "Set maxmemory-policy to noeviction.",
            ("kafka", false) => "Set kafka_brokers to a real cluster before relying on it.",
            _ => "Bring it back; the jobs resume by themselves.",
        };
        add(is_down, health.detail.clone(), Some(health.since), advice);
    }
    for role in Role::ALL.iter().filter(|role| {
        !summary
            .workers
            .iter()
            .any(|worker| worker.roles.iter().any(|own| own == role.as_str()))
    }) {
        add(
            false,
            format!("No worker has the {role} role"),
            None,
            "Start a worker with it, or add it to --roles.",
        );
    }
    for (worker, task) in summary
        .workers
        .iter()
        .flat_map(|worker| worker.tasks.iter().map(move |task| (worker, task)))
    {
        match task.state {
            State::Stuck => add(
                true,
                format!("{} is stuck on {}", task.name, worker.id),
                Some(task.since),
                "Restart that worker; its work is taken over.",
            ),
            // In an outage these only repeat it.
            State::Failing if !outage && !task.name.starts_with("outbox:") => {
                add(
                    task.name != "model",
                    format!("{} is failing: {}", task.name, task.detail),
                    Some(task.since),
                    "It keeps trying. Mend the cause named.",
                );
            }
            _ => {}
        }
    }
    for source in summary.sources.iter().filter(|source| !source.paused) {
        let age = source.oldest_age_secs.unwrap_or(0.0) as i64;
        if let (Some(since), Some(error)) = (source.error_since, &source.last_error) {
            if !outage {
                add(
                    true,
                    format!("Outbox {} is not being relayed: {error}", source.name),
                    Some(since),
                    "It keeps trying. Mend the cause named.",
                );
            }
        } else if age > LATE_SECS && source.backlog > source.parked {
            let drain = source
                .drain_secs
                .map_or("is not draining".into(), |seconds| {
                    format!("drains in {}", span(seconds as i64))
                });
            let what = format!(
                "Outbox {} is {} events behind, and {drain}",
                source.name, source.backlog
            );
            add(
                source.drain_secs.is_none(),
                what,
                Some(summary.at - chrono::Duration::seconds(age)),
                "Compare its rates in and out under Queues.",
            );
        }
    }
    if let Some(since) = summary
        .index
        .behind_since
        .filter(|since| (summary.at - *since).num_seconds() > LATE_SECS)
    {
        add(
            false,
            format!(
                "{} catalog changes are not searchable yet",
                summary.queues.indexing.unwrap_or(0)
            ),
            Some(since),
            "Check the indexer, and the main outbox under Queues.",
        );
    }
    if let Some(run) = summary
        .index
        .rebuild
        .as_ref()
        .filter(|run| run.phase == Phase::Failed)
    {
        let what = format!(
            "Rebuild {} failed: {}",
            run.id,
            run.error.as_deref().unwrap_or_default()
        );
        add(
            false,
            what,
            run.finished_at,
            "Search still uses the old index. Mend the cause, then reindex.",
        );
    }
    if let Some(count) = summary.queues.dead_letters.filter(|count| *count > 0) {
        add(
            false,
            format!("{count} dead letters are parked"),
            None,
            "Look at their causes under Queues, then retry or discard them.",
        );
    }
    for job in &summary.paused {
        add(
            false,
            format!("{job} is paused"),
            None,
            "Resume it when the reason has passed; Activity says who paused it.",
        );
    }
    problems.sort_by_key(|problem| !problem.critical);
    problems
}

#[cfg(test)]
mod tests {
    use waypost_shared::status::{Health, Worker};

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
