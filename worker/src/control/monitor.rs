//! This worker's latest view of its dependencies and outbox sources.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use chrono::Utc;
use parking_lot::Mutex;
use waypost_shared::{
    ids::SourceName,
    named_enum,
    queues::SourceStatus,
    status::{Health, State},
};

use crate::outbox::{Meter, Source};

/// A source that takes longer than this to measure counts as unreachable.
const SOURCE_PATIENCE: Duration = Duration::from_secs(6);

named_enum!(Dependency {
    Postgres = "postgres",
    Redis = "redis",
    Kafka = "kafka",
    Search = "search",
});

#[derive(Clone)]
pub struct Monitor(Arc<Mutex<Seen>>);

#[derive(Default)]
struct Seen {
    dependencies: BTreeMap<Dependency, Health>,
    sources: BTreeMap<SourceName, SeenSource>,
    consumer_lag: Option<u64>,
}

#[derive(Default)]
struct SeenSource {
    status: SourceStatus,
    meter: Meter,
}

impl Monitor {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// False until the first probe has answered.
    pub fn is_up(&self, dependency: Dependency) -> bool {
        self.state(dependency)
            .is_some_and(|state| state != State::Failing)
    }

    /// False until the first probe has failed.
    pub(super) fn is_down(&self, dependency: Dependency) -> bool {
        self.state(dependency) == Some(State::Failing)
    }

    fn state(&self, dependency: Dependency) -> Option<State> {
        Some(self.0.lock().dependencies.get(&dependency)?.state)
    }

    pub(super) fn dependencies(&self) -> Vec<Health> {
        self.0.lock().dependencies.values().cloned().collect()
    }

    /// Records a probe's result. Trouble is logged when it starts, and not at every probe.
    pub(super) fn record(&self, dependency: Dependency, state: State, detail: String) {
        let dependencies = &mut self.0.lock().dependencies;
        if let Some(known) = dependencies.get_mut(&dependency)
            && known.state == state
        {
            known.detail = detail;
            return;
        }
        if state != State::Ok {
            tracing::warn!("{detail}");
        }
        let health = Health {
            name: dependency.to_string(),
            state,
            since: Utc::now(),
            detail,
        };
        dependencies.insert(dependency, health);
    }

    pub(super) fn consumer_lag(&self) -> Option<u64> {
        self.0.lock().consumer_lag
    }

    pub(super) fn set_consumer_lag(&self, lag: Option<u64>) {
        self.0.lock().consumer_lag = lag;
    }

    /// The sources that have been measured, by name.
    pub(super) fn sources(&self) -> Vec<SourceStatus> {
        let seen = self.0.lock();
        seen.sources
            .values()
            .map(|source| source.status.clone())
            .collect()
    }

    /// Whether the source's last measurement failed.
    pub(super) fn is_unreachable(&self, source: &Source) -> bool {
        let seen = self.0.lock();
        seen.sources
            .get(&source.name)
            .is_some_and(|seen| !seen.status.reachable)
    }

    /// Measures the source now, and records the result.
    pub(super) async fn measure(&self, source: &Source) -> SourceStatus {
        let reading = tokio::time::timeout(SOURCE_PATIENCE, source.measure()).await;
        let reading = reading.unwrap_or_else(|_| Err(source.silence()));

        let mut all = self.0.lock();
        let seen = all.sources.entry(source.name.clone()).or_default();
        seen.status = match reading {
            Ok(measured) => seen.meter.status(source, measured),
            Err(error) => {
                // An outage is dated from its first failed measurement.
                let earlier = seen.status.error_since.filter(|_| !seen.status.reachable);
                SourceStatus {
                    name: source.name.to_string(),
                    last_error: Some(error.to_string()),
                    error_since: Some(earlier.unwrap_or_else(Utc::now)),
                    ..SourceStatus::default()
                }
            }
        };
        seen.status.clone()
    }
}
