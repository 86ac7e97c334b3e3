//! What `/readyz` answers: whether this worker can serve the requests that are sent to it.

use waypost_shared::status::Role;

use super::wiring::Worker;
use crate::{
    control::{Monitor, served_jobs},
    platform::{
        Dependency,
        settings::Settings,
        work::{Job, Tallies},
    },
};

pub struct Readiness {
    monitor: Monitor,
    tallies: Tallies,
    servers: Vec<Dependency>,
    jobs: Vec<Job>,
}

impl Readiness {
    pub fn of(worker: &Worker) -> Self {
        let jobs = deciding_jobs(&worker.platform.settings);
        let servers = if jobs == [Job::Search] {
            Vec::new()
        } else {
            vec![Dependency::Postgres, Dependency::Redis]
        };
        Self {
            monitor: worker.control.monitor().clone(),
            tallies: worker.platform.tallies.clone(),
            servers,
            jobs,
        }
    }

    pub fn why_unready(&self) -> Option<String> {
        let mut servers = self.servers.iter();
        let mut jobs = self.jobs.iter();
        servers
            .find_map(|server| self.monitor.why_down(*server))
            .or_else(|| jobs.find_map(|job| self.tallies.why_unready(job)))
    }
}

/// A worker that sells is judged by selling alone, or a sick search engine would take every
/// checkout out of rotation. One that is there to search or plan is judged by those.
fn deciding_jobs(settings: &Settings) -> Vec<Job> {
    if !settings.has(Role::Http) {
        return Vec::new();
    }
    let (selling, finding): (Vec<_>, Vec<_>) = served_jobs(settings)
        .into_iter()
        .partition(|job| matches!(job, Job::Holds | Job::Payments));
    if settings.has(Role::Holds) || finding.is_empty() {
        selling
    } else {
        finding
    }
}
