//! The tasks that probe dependencies and measure outbox sources.
//!
//! Each has a task of its own, so one that hangs delays nothing else.

use std::{sync::Arc, time::Duration};

use waypost_shared::{queues::SourceStatus, status::Role};

use super::{Dependency, Monitor, pauses::Pauses};
use crate::{
    indexing::INDEXER_GROUP,
    outbox::{Aggregate, Source},
    platform::{
        Code, Platform, Result, WorkerId,
        checkup::Finding,
        kafka::Kafka,
        task::{Pulse, Step, Task},
    },
    search::Engine,
};

const EVERY_SECOND: Step = Step::Idle(Duration::from_secs(1));
const EMBEDDED_BROKER: &str =
    "Kafka is the embedded broker: one worker, not durable, for trying things only";

#[derive(Clone)]
pub struct Prober {
    platform: Platform,
    engine: Engine,
    kafka: Option<Kafka>,
    monitor: Monitor,
    pauses: Pauses,
}

impl Prober {
    pub fn new(
        platform: &Platform,
        engine: &Engine,
        kafka: Option<&Kafka>,
        monitor: &Monitor,
        pauses: &Pauses,
    ) -> Self {
        Self {
            platform: platform.clone(),
            engine: engine.clone(),
            kafka: kafka.cloned(),
            monitor: monitor.clone(),
            pauses: pauses.clone(),
        }
    }

    pub async fn probe(&self, dependency: Dependency) -> Finding {
        match dependency {
            Dependency::Postgres => self.probe_postgres().await,
            Dependency::Redis => {
                self.platform.redis.follow_failover().await?;
                self.platform.redis.rehearse_write().await?;
                self.platform.redis.eviction_warning().await
            }
            Dependency::Kafka => self.probe_kafka().await,
            Dependency::Search => {
                self.engine.get("_cluster/health?local=true").await?;
                Ok(None)
            }
        }
    }

    /// Reading the pauses is the probe, so they reach every worker within a second.
    async fn probe_postgres(&self) -> Finding {
        let db = &self.platform.db;
        if self.pauses.refresh().await.is_err() {
            // The pool may only be busy, which a connection of its own shows.
            db.probe().await?;
            return Ok(None);
        }
        // This also rids the pool of connections that were opened while it was read-only.
        match db.rehearse("DELETE FROM @paused_job WHERE false").await {
            Err(error) if error.code() == Code::ReadOnly => Err(error),
            _ => Ok(None),
        }
    }

    /// It also measures the indexer's lag.
    async fn probe_kafka(&self) -> Finding {
        let Some(kafka) = &self.kafka else {
            return Ok(None);
        };
        if kafka.is_embedded() {
            return Ok(Some(EMBEDDED_BROKER.into()));
        }

        let settings = &self.platform.settings;
        let topic = Aggregate::Product.topic(&settings.namespace);
        let has_topic = kafka.has_topic(&topic).await;
        let lag = match has_topic {
            Ok(true) if settings.has(Role::Indexing) => kafka.lag(INDEXER_GROUP, &topic).await.ok(),
            _ => None,
        };
        self.monitor.set_consumer_lag(lag);
        if let Some(lag) = lag {
            metrics::gauge!("waypost_index_consumer_lag").set(lag as f64);
        }
        has_topic?;
        Ok(None)
    }
}

pub struct DependencyWatch {
    pub dependency: Dependency,
    pub prober: Prober,
    pub monitor: Monitor,
}

impl Task for DependencyWatch {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        // An outage is the dependency's failure, and not this task's.
        let finding = self.prober.probe(self.dependency).await;
        let is_up = u8::from(finding.is_ok());
        metrics::gauge!("waypost_dependency_up", "name" => self.dependency.as_str()).set(is_up);
        self.monitor.record(self.dependency, &finding);
        Ok(EVERY_SECOND)
    }
}

pub struct SourceWatch {
    pub source: Arc<Source>,
    pub monitor: Monitor,
    pub worker_id: WorkerId,
}

impl Task for SourceWatch {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        let status = self.monitor.measure(&self.source).await;
        self.export(&status);
        Ok(EVERY_SECOND)
    }
}

impl SourceWatch {
    fn export(&self, status: &SourceStatus) {
        let set = |name: &'static str, value: f64| {
            metrics::gauge!(name, "source" => status.name.clone()).set(value);
        };
        // An unreachable source must not read as an empty one.
        let if_known = |value: f64| if status.reachable { value } else { f64::NAN };
        let oldest_age = status.oldest_age_secs.unwrap_or(0.0);
        let drain = status.drain_secs.unwrap_or(f64::INFINITY);
        let is_holder = status.holder.as_deref() == Some(self.worker_id.as_str());
        let failing_since = status.error_since.map_or(0, |since| since.timestamp());

        set("waypost_outbox_backlog", if_known(status.backlog as f64));
        set("waypost_outbox_oldest_age_seconds", if_known(oldest_age));
        set("waypost_outbox_in_per_second", status.in_per_sec);
        set("waypost_outbox_out_per_second", status.out_per_sec);
        set("waypost_outbox_drain_seconds", drain);
        set("waypost_outbox_parked", if_known(status.parked as f64));
        set("waypost_outbox_lease_held", u8::from(is_holder).into());
        set("waypost_outbox_failing_since_seconds", failing_since as f64);
        if self.source.is_feed() {
            let bytes = |bytes: Option<u64>| bytes.map_or(f64::NAN, |bytes| bytes as f64);
            set("waypost_outbox_log_lag_bytes", bytes(status.log_lag_bytes));
            set(
                "waypost_outbox_slot_retained_bytes",
                bytes(status.slot_retained_bytes),
            );
        }
    }
}
