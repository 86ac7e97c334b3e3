//! This worker's own view of its dependencies and outbox sources. Each is probed by a task of its own, so one that
//! hangs delays nothing else.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use chrono::Utc;
use waypost_shared::{
    Instant, named_enum,
    queues::SourceStatus,
    status::{Health, Role, State},
};

use super::Control;
use crate::{
    outbox::{self, Meter, Source},
    platform::{Result, kafka::Kafka, task::Step},
    search::Engine,
};

named_enum!(Dependency { Postgres = "postgres", Redis = "redis", Kafka = "kafka", Search = "search" });

pub struct Monitor {
    pub started_at: Instant,
    engine: Engine,
    /// `None` in a worker whose roles need no Kafka.
    kafka: Option<Kafka>,
    dependencies: Mutex<BTreeMap<Dependency, Health>>,
    sources: Mutex<BTreeMap<String, (SourceStatus, Meter)>>,
    consumer_lag: Mutex<Option<u64>>,
    beats: AtomicU64,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Monitor {
    pub fn new(engine: &Engine, kafka: Option<&Kafka>) -> Self {
        let (dependencies, sources, consumer_lag, beats) = Default::default();
        Self {
            started_at: Utc::now(),
            engine: engine.clone(),
            kafka: kafka.cloned(),
            dependencies,
            sources,
            consumer_lag,
            beats,
        }
    }

    pub fn dependencies(&self) -> Vec<Health> {
        locked(&self.dependencies).values().cloned().collect()
    }

    pub(super) fn consumer_lag(&self) -> Option<u64> {
        *locked(&self.consumer_lag)
    }

    pub(super) fn gauges_are_due(&self) -> bool {
        self.beats
            .fetch_add(1, Ordering::Relaxed)
            .is_multiple_of(10)
    }

    pub fn is_up(&self, dependency: Dependency) -> bool {
        locked(&self.dependencies)
            .get(&dependency)
            .is_some_and(|health| health.state != State::Failing)
    }

    pub(super) fn is_down(&self, dependency: Dependency) -> bool {
        locked(&self.dependencies)
            .get(&dependency)
            .is_some_and(|health| health.state == State::Failing)
    }

    pub(super) fn source(&self, name: &str) -> Option<SourceStatus> {
        locked(&self.sources)
            .get(name)
            .map(|(status, _)| status.clone())
    }

    pub(super) async fn measure(&self, source: &Source) -> SourceStatus {
        let reading = tokio::time::timeout(Duration::from_secs(6), source.measure()).await;
        let reading = reading.unwrap_or_else(|_| Err(source.silence()));
        let mut sources = locked(&self.sources);
        let (status, meter) = sources.entry(source.name.to_string()).or_default();
        *status = match reading {
            Ok(measured) => meter.status(source, measured),
            Err(error) => SourceStatus {
                name: source.name.to_string(),
                last_error: Some(error.to_string()),
                error_since: status
                    .error_since
                    .filter(|_| !status.reachable)
                    .or(Some(Utc::now())),
                ..SourceStatus::default()
            },
        };
        status.clone()
    }
}

impl Control {
    /// `Ok(Some(…))` is a warning.
    pub async fn probe(&self, dependency: Dependency) -> Result<Option<String>> {
        let Monitor { engine, kafka, .. } = &*self.monitor;
        match (dependency, kafka) {
            (Dependency::Postgres, _) => self.read_pauses().await.map(|()| None),
            (Dependency::Redis, _) => {
                self.platform.redis.follow_failover().await?;
                self.platform.redis.eviction_warning().await
            }
            (Dependency::Search, _) => engine.get("_cluster/health?local=true").await.map(|_| None),
            (Dependency::Kafka, Some(kafka)) if kafka.is_embedded() => Ok(Some(
                "Kafka is the embedded broker: one worker, not durable, for trying things only"
                    .into(),
            )),
            (Dependency::Kafka, Some(kafka)) => {
                let topic = outbox::Aggregate::Product.topic(&self.platform.settings.namespace);
                let exists = kafka
                    .has_topic(&topic)
                    .await
                    .inspect_err(|_| *locked(&self.monitor.consumer_lag) = None)?;
                let lag = if exists && self.platform.settings.has(Role::Indexing) {
                    kafka.lag("indexer", &topic).await.ok()
                } else {
                    None
                };
                lag.inspect(|lag| metrics::gauge!("waypost_index_consumer_lag").set(*lag as f64));
                *locked(&self.monitor.consumer_lag) = lag;
                Ok(None)
            }
            (Dependency::Kafka, None) => Ok(None),
        }
    }

    /// Also the probe of PostgreSQL. A direct connection tells why, where the pool only times out.
    pub async fn read_pauses(&self) -> Result<()> {
        let db = &self.platform.db;
        match tokio::time::timeout(
            Duration::from_secs(1),
            db.value("SELECT name FROM @paused_job").fetch_all(&db.pool),
        )
        .await
        {
            Ok(Ok(paused)) => {
                self.board.set_paused(
                    <[String]>::iter(&paused)
                        .map(|name| name.as_str().into())
                        .collect(),
                );
                Ok(())
            }
            _ => db.probe().await,
        }
    }

    /// One step of a dependency's watching task.
    pub async fn watch(&self, dependency: Dependency) -> Result<Step> {
        let (state, detail) = match self.probe(dependency).await {
            Ok(None) => (State::Ok, String::new()),
            Ok(Some(warning)) => (State::Warning, warning),
            Err(error) => (State::Failing, error.to_string()),
        };
        metrics::gauge!("waypost_dependency_up", "name" => dependency.as_str())
            .set(u8::from(state != State::Failing));
        let mut dependencies = locked(&self.monitor.dependencies);
        let known = dependencies
            .get(&dependency)
            .filter(|known| known.state == state)
            .map(|known| known.since);
        if known.is_none() && state != State::Ok {
            tracing::warn!("{detail}");
        }
        dependencies.insert(
            dependency,
            Health {
                name: dependency.to_string(),
                state,
                since: known.unwrap_or(Utc::now()),
                detail,
            },
        );
        Ok(Step::idle_ms(1000))
    }

    /// One step of a source's measuring task.
    pub async fn measure(&self, source: &Source) -> Result<Step> {
        let status = self.monitor.measure(source).await;
        let is_holder = status.holder.as_deref() == Some(self.platform.worker_id.as_str());
        let known = |value: f64| if status.reachable { value } else { f64::NAN };
        for (name, value) in [
            ("waypost_outbox_backlog", known(status.backlog as f64)),
            (
                "waypost_outbox_oldest_age_seconds",
                known(status.oldest_age_secs.unwrap_or(0.0)),
            ),
            ("waypost_outbox_in_per_second", status.in_per_sec),
            ("waypost_outbox_out_per_second", status.out_per_sec),
            (
                "waypost_outbox_drain_seconds",
                status.drain_secs.unwrap_or(f64::INFINITY),
            ),
            ("waypost_outbox_parked", known(status.parked as f64)),
            ("waypost_outbox_lease_held", u8::from(is_holder).into()),
            (
                "waypost_outbox_failing_since_seconds",
                status
                    .error_since
                    .map_or(0.0, |since| since.timestamp() as f64),
            ),
        ] {
            metrics::gauge!(name, "source" => source.name.to_string()).set(value);
        }
        Ok(Step::idle_ms(1000))
    }
}
