//! This worker's latest view of its dependencies and outbox sources.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use chrono::Utc;
use parking_lot::Mutex;
use waypost_shared::{
    ids::SourceName,
    queues::SourceStatus,
    status::{Health, State},
};

use crate::{
    outbox::{Meter, Source},
    platform::{Code, Dependency, Error, checkup::Finding},
};

/// A source that takes longer than this to measure counts as unreachable.
const SOURCE_PATIENCE: Duration = Duration::from_secs(6);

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

    /// `None` once the latest probe has passed.
    pub fn why_down(&self, dependency: Dependency) -> Option<String> {
        match self.0.lock().dependencies.get(&dependency) {
            None => Some(format!("{dependency} has not answered yet")),
            Some(health) if health.state == State::Failing => {
                Some(format!("{dependency} cannot be used: {}", health.detail))
            }
            Some(_) => None,
        }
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
    pub(super) fn record(&self, dependency: Dependency, finding: &Finding) {
        let (state, detail) = match finding {
            Ok(None) => (State::Ok, ""),
            Ok(Some(warning)) => (State::Warning, warning.as_str()),
            Err(error) => (State::Failing, error.message()),
        };
        let dependencies = &mut self.0.lock().dependencies;
        let unchanged = dependencies
            .get(&dependency)
            .filter(|known| known.state == state);
        if unchanged.is_none() && state != State::Ok {
            tracing::warn!("{detail}");
        }

        // For a plain outage the summary has advice that is particular to each server.
        let particular = finding
            .as_ref()
            .err()
            .filter(|error| error.code() != Code::Unavailable);
        let health = Health {
            name: dependency.to_string(),
            state,
            since: unchanged.map_or_else(Utc::now, |known| known.since),
            detail: detail.into(),
            server: None,
            advice: particular.map(Error::next_step),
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
