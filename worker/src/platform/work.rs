//! Whether each job's work is getting done, judged by what became of its latest tries.
//!
//! A job that nobody is asking for has no tries, so it is also rehearsed: its servers are asked
//! whether they would allow what it does.

use std::{
    collections::{BTreeMap, VecDeque},
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use parking_lot::Mutex;
use waypost_shared::{
    ids::{JobName, SourceName},
    status::{Setback, WORK_WINDOW_SECS, Work},
};

use super::{Code, Error, Kind};

const WINDOW: Duration = Duration::from_secs(WORK_WINDOW_SECS);

/// A job is failing once one try in this many fails.
const TOLERATED_ONE_IN: u64 = 20;

/// A job that fails only now and then counts as failing for this long after each time.
const AFTERGLOW: Duration = Duration::from_secs(5);

/// A lasting fault does not go away with the requests that met it. It is shown until a try works,
/// or for this long.
const FAULT_MEMORY: Duration = Duration::from_secs(300);

/// Fewer failures than this may be one caller's doing, and take no worker out of rotation.
const FEWEST_TO_BE_UNREADY: u64 = 5;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    Holds,
    Payments,
    Search,
    Plans,
    Indexing,
    Relay(SourceName),
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Holds => "holds",
            Self::Payments => "payments",
            Self::Search => "search",
            Self::Plans => "plans",
            Self::Indexing => "indexing",
            Self::Relay(source) => return JobName::Relay(source.clone()).fmt(f),
        })
    }
}

/// The tally of each job in this process.
#[derive(Clone, Default)]
pub struct Tallies(Arc<Mutex<BTreeMap<Job, Tally>>>);

#[derive(Default)]
struct Tally {
    seconds: VecDeque<Second>,
    last_failure: Option<Failure>,
    rehearsal: Rehearsal,
}

struct Second {
    began: Instant,
    done: u64,
    failed: u64,
}

struct Failure {
    error: Error,
    at: Instant,
    /// When this run of failures began.
    since: waypost_shared::Instant,
    /// No try has worked since.
    is_latest: bool,
}

#[derive(Default)]
enum Rehearsal {
    #[default]
    NotYet,
    Passed,
    Failed(Error, waypost_shared::Instant),
}

impl Tallies {
    /// Counts one try. A refusal, such as of a seat that is taken, is work done.
    pub fn count(&self, job: &Job, error: Option<&Error>) {
        let failure = error.filter(|error| matches!(error.kind(), Kind::Outage | Kind::Fault));
        self.with(job, |tally| tally.count(failure, Instant::now()));
    }

    /// Notes that a job looked for work without trouble, and found none.
    pub fn found_idle(&self, job: &Job) {
        self.with(job, Tally::note_success);
    }

    pub fn rehearsed(&self, job: &Job, error: Option<Error>) {
        self.with(job, |tally| tally.rehearsed(error));
    }

    pub fn report(&self) -> Vec<Work> {
        let mut tallies = self.0.lock();
        let now = Instant::now();
        let all = tallies.iter_mut();
        all.map(|(job, tally)| tally.report(job, now)).collect()
    }

    /// Why requests for this job should go to another worker, if they should.
    pub fn why_unready(&self, job: &Job) -> Option<String> {
        let why = self.with(job, |tally| tally.why_unready(Instant::now()))?;
        Some(format!("{job} cannot be served: {why}"))
    }

    fn with<T>(&self, job: &Job, change: impl FnOnce(&mut Tally) -> T) -> T {
        change(self.0.lock().entry(job.clone()).or_default())
    }
}

impl Tally {
    fn count(&mut self, failure: Option<&Error>, now: Instant) {
        let mut second = match self
            .seconds
            .pop_back_if(|it| (now - it.began).as_secs() == 0)
        {
            Some(current) => current,
            None => {
                self.forget_old(now);
                Second {
                    began: now,
                    done: 0,
                    failed: 0,
                }
            }
        };
        match failure {
            Some(error) => {
                second.failed += 1;
                self.note_failure(error, now);
            }
            None => {
                second.done += 1;
                self.note_success();
            }
        }
        self.seconds.push_back(second);
    }

    fn note_success(&mut self) {
        if let Some(failure) = &mut self.last_failure {
            failure.is_latest = false;
        }
    }

    fn note_failure(&mut self, error: &Error, now: Instant) {
        let earlier = self.last_failure.take();
        let earlier = earlier.filter(|failure| now - failure.at < WINDOW);
        let since = earlier.as_ref().map_or_else(Utc::now, |it| it.since);
        // These follow from another failure, and must not hide the server's own words.
        let is_echo = matches!(error.code(), Code::Undecided | Code::Overloaded);
        let error = match earlier {
            Some(earlier) if is_echo => earlier.error,
            _ => error.clone(),
        };
        self.last_failure = Some(Failure {
            error,
            at: now,
            since,
            is_latest: true,
        });
    }

    fn rehearsed(&mut self, error: Option<Error>) {
        self.rehearsal = match (error, std::mem::take(&mut self.rehearsal)) {
            (Some(error), Rehearsal::Failed(_, since)) => Rehearsal::Failed(error, since),
            (Some(error), _) => Rehearsal::Failed(error, Utc::now()),
            (None, Rehearsal::Failed(..)) => {
                // The cause has gone, so the failures that it caused say nothing of the present.
                *self = Self::default();
                Rehearsal::Passed
            }
            (None, _) => Rehearsal::Passed,
        };
    }

    fn forget_old(&mut self, now: Instant) {
        self.seconds.retain(|second| now - second.began < WINDOW);
    }

    fn report(&mut self, job: &Job, now: Instant) -> Work {
        self.forget_old(now);
        let (done, failed) = self.totals();
        let trouble = match (&self.rehearsal, self.telling_failure(now)) {
            (Rehearsal::Failed(error, since), _) => Some((error, *since)),
            (_, Some(failure)) => Some((&failure.error, failure.since)),
            (_, None) => None,
        };
        Work {
            job: job.to_string(),
            done,
            failed,
            setback: trouble.map(|(error, since)| Setback {
                error: error.message().into(),
                server: error.server().map(|server| server.to_string()),
                since,
                advice: error.next_step(),
                workers: Vec::new(),
            }),
        }
    }

    /// The last failure, if the tries show that the job is failing.
    fn telling_failure(&self, now: Instant) -> Option<&Failure> {
        let failure = self.last_failure.as_ref()?;
        let age = now - failure.at;
        let (done, failed) = self.totals();

        let is_common = failed > 0 && failed * TOLERATED_ONE_IN >= done + failed;
        let goes_on = failure.is_latest || (failed > 1 && age < AFTERGLOW);
        let is_unmended = failure.is_latest && !failure.error.is_passing() && age < FAULT_MEMORY;
        ((is_common && goes_on) || is_unmended).then_some(failure)
    }

    fn why_unready(&mut self, now: Instant) -> Option<String> {
        match &self.rehearsal {
            Rehearsal::NotYet => return Some("the worker is starting".into()),
            Rehearsal::Failed(error, _) => return Some(error.message().into()),
            Rehearsal::Passed => self.forget_old(now),
        }
        let (done, failed) = self.totals();
        let failure = self.last_failure.as_ref()?;
        // Taking a busy worker out of rotation would only overload the others.
        let is_busy = failure.error.code() == Code::Overloaded;
        let mostly_fails = failed >= FEWEST_TO_BE_UNREADY && failed > done;
        (mostly_fails && failure.is_latest && !is_busy).then(|| failure.error.message().into())
    }

    /// How many tries were done, and how many failed.
    fn totals(&self) -> (u64, u64) {
        let done = self.seconds.iter().map(|second| second.done).sum();
        let failed = self.seconds.iter().map(|second| second.failed).sum();
        (done, failed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(done: u32, failed: u32, error: &Error, now: Instant) -> Tally {
        let mut tally = Tally::default();
        tally.rehearsed(None);
        (0..done).for_each(|_| tally.count(None, now));
        (0..failed).for_each(|_| tally.count(Some(error), now));
        tally
    }

    fn is_failing(tally: &mut Tally, now: Instant) -> bool {
        tally.report(&Job::Holds, now).setback.is_some()
    }

    #[test]
    fn a_job_is_failing_from_one_try_in_twenty_and_unready_from_one_in_two() {
        let now = Instant::now();
        let down = Error::outage("down");
        assert!(!is_failing(&mut after(100, 5, &down, now), now));
        assert!(is_failing(&mut after(95, 5, &down, now), now));
        assert_eq!(after(95, 5, &down, now).why_unready(now), None);
        assert_eq!(after(0, 4, &down, now).why_unready(now), None);
        assert_eq!(after(4, 5, &down, now).why_unready(now).unwrap(), "down");
    }

    #[test]
    fn an_outage_is_forgotten_with_its_tries_and_a_lasting_fault_is_not() {
        let now = Instant::now();
        let later = now + WINDOW * 2;
        assert!(!is_failing(
            &mut after(0, 9, &Error::outage("down"), now),
            later
        ));

        let mut broken = after(0, 9, &Error::fault("a constraint"), now);
        assert!(is_failing(&mut broken, later));
        broken.count(None, later);
        assert!(!is_failing(&mut broken, later));
    }

    #[test]
    fn a_rehearsal_speaks_for_a_job_with_no_tries_and_clears_it_once_the_cause_has_gone() {
        let now = Instant::now();
        let denied = Error::new(Code::NotGranted, "permission denied");
        let mut tally = after(0, 9, &denied, now);
        tally.rehearsed(Some(denied));
        assert!(is_failing(&mut tally, now + WINDOW * 2));
        tally.rehearsed(None);
        assert!(!is_failing(&mut tally, now));
    }

    #[test]
    fn a_busy_worker_is_failing_but_stays_in_rotation() {
        let now = Instant::now();
        let mut tally = after(0, 9, &Error::new(Code::Overloaded, "busy"), now);
        assert!(is_failing(&mut tally, now));
        assert_eq!(tally.why_unready(now), None);
    }
}
