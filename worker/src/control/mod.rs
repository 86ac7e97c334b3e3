//! The console's door: heartbeats, summaries and commands over Redis.
//!
//! Promise: a command acts once however often it is sent, only with the permission of the stream
//! it came on, and status can be read while PostgreSQL is down. It may use every job.

mod actions;
mod changes;
mod letters;
mod monitor;
mod pauses;
mod queries;
mod recent;
mod rehearsals;
mod responder;
mod sales;
mod streams;
mod summary;
mod watches;

use std::sync::Arc;

use self::{
    actions::Actions,
    changes::Changes,
    letters::LetterQueues,
    pauses::Pauses,
    queries::Queries,
    rehearsals::Rehearsal,
    responder::Responder,
    streams::CommandStreams,
    summary::{HeartbeatTask, SalesWatch, Summarizer},
    watches::{DependencyWatch, Prober, SourceWatch},
};
pub use self::{
    monitor::Monitor,
    rehearsals::served_jobs,
    summary::{announce_namespace, running_workers},
};
use crate::{
    catalog::mirror::Mirrors,
    holds::Holds,
    indexing::Indexing,
    outbox::{Source, Sources},
    planning::Planning,
    platform::{
        Dependency, Platform, Result,
        checkup::Finding,
        kafka::Kafka,
        task::{Board, Task},
        work::Job,
    },
    search::{Engine, Search},
};

/// The jobs that commands are about. Every worker has all of them, whichever tasks it runs.
#[derive(Clone)]
pub struct Jobs {
    pub sources: Sources,
    pub mirrors: Mirrors,
    pub holds: Holds,
    pub indexing: Indexing,
    pub search: Search,
    pub planning: Planning,
}

#[derive(Clone)]
pub struct Control {
    platform: Platform,
    jobs: Jobs,
    monitor: Monitor,
    pauses: Pauses,
    prober: Prober,
    summarizer: Summarizer,
    responder: Responder,
}

impl Control {
    /// `kafka` is `None` in a worker whose roles do not need it.
    pub fn new(
        platform: &Platform,
        board: &Board,
        jobs: &Jobs,
        engine: &Engine,
        kafka: Option<&Kafka>,
    ) -> Self {
        let monitor = Monitor::new();
        let pauses = Pauses::new(platform, board, &jobs.sources);
        let letters = LetterQueues::new(jobs);
        let summarizer = Summarizer::new(platform, board, jobs, &monitor, &pauses);
        let queries = Queries::new(platform, jobs, &letters, &summarizer);
        let actions = Actions::new(platform, jobs, &letters, &pauses);
        Self {
            platform: platform.clone(),
            jobs: jobs.clone(),
            prober: Prober::new(platform, engine, kafka, &monitor, &pauses),
            responder: Responder::new(platform, queries, Changes::new(platform, actions)),
            monitor,
            pauses,
            summarizer,
        }
    }

    pub fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    /// Asks a dependency now whether it is well.
    pub async fn probe(&self, dependency: Dependency) -> Finding {
        self.prober.probe(dependency).await
    }

    /// Tells this worker's tasks which of them are paused.
    pub async fn read_pauses(&self) -> Result<()> {
        self.pauses.refresh().await
    }

    /// Tells consoles at once that this worker has stopped.
    pub async fn leave(&self) -> Result<()> {
        self.summarizer.leave().await
    }

    pub fn heartbeat_task(&self) -> impl Task + use<> {
        HeartbeatTask::new(&self.platform, &self.summarizer)
    }

    pub fn sales_task(&self) -> impl Task + use<> {
        SalesWatch::new(&self.platform, &self.jobs.holds)
    }

    pub fn commands_task(&self) -> impl Task + use<> {
        CommandStreams::new(&self.platform, &self.responder)
    }

    pub fn dependency_task(&self, dependency: Dependency) -> impl Task + use<> {
        DependencyWatch {
            dependency,
            prober: self.prober.clone(),
            monitor: self.monitor.clone(),
        }
    }

    pub fn rehearsal_task(&self, job: &Job) -> impl Task + use<> {
        Rehearsal {
            job: job.clone(),
            jobs: self.jobs.clone(),
            tallies: self.platform.tallies.clone(),
        }
    }

    pub fn source_task(&self, source: &Arc<Source>) -> impl Task + use<> {
        SourceWatch {
            source: source.clone(),
            monitor: self.monitor.clone(),
            worker_id: self.platform.worker_id.clone(),
        }
    }
}
