//! The task that asks whether a job's requests would be served, so that a job which is broken shows
//! before a customer meets it, and for as long as it stays broken.

use super::Jobs;
use crate::platform::{
    Result,
    settings::Settings,
    task::{Pulse, Step, Task},
    work::{Job, Tallies},
};
use waypost_shared::status::Role;

/// The jobs whose requests this worker answers.
pub fn served_jobs(settings: &Settings) -> Vec<Job> {
    let jobs = [
        (Role::Http, Job::Holds),
        (Role::Http, Job::Payments),
        (Role::Search, Job::Search),
        (Role::Planning, Job::Plans),
    ];
    let served = jobs.into_iter().filter(|(role, _)| settings.has(*role));
    served.map(|(_, job)| job).collect()
}

pub struct Rehearsal {
    pub job: Job,
    pub jobs: Jobs,
    pub tallies: Tallies,
}

impl Task for Rehearsal {
    async fn step(&mut self, pulse: &Pulse) -> Result<Step> {
        // A failure is the job's, and not this task's.
        if let Some(result) = pulse.stop.run_until_cancelled(self.rehearse()).await {
            self.tallies.rehearsed(&self.job, result.err());
        }
        Ok(Step::idle_ms(1000))
    }
}

impl Rehearsal {
    async fn rehearse(&self) -> Result<()> {
        let Jobs {
            holds,
            search,
            planning,
            ..
        } = &self.jobs;
        match self.job {
            Job::Holds => holds.rehearse_hold().await,
            Job::Payments => holds.rehearse_payment().await,
            Job::Search => search.rehearse().await,
            Job::Plans => {
                search.rehearse().await?;
                planning.rehearse().await
            }
            // These look for work all the time, which is rehearsal enough.
            Job::Indexing | Job::Relay(_) => Ok(()),
        }
    }
}
