//! While a job is failing, status must show a problem.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    time::{Duration, Instant},
};

use chrono::{DateTime, Utc};
use serde_json::Value;

use super::{Chaos, feeds::Feed};

const POLL: Duration = Duration::from_millis(500);

/// After this long with no summary, a console says that there is no worker.
const SUMMARY_LIFE: Duration = Duration::from_secs(6);

/// Work that has waited this long shows that its job is failing.
const OVERDUE: [(&str, &str); 2] = [
    (
        "the relay",
        "outbox WHERE written_at < now() - interval '5 seconds'",
    ),
    (
        "indexing",
        "index_backlog WHERE since < now() - interval '5 seconds'",
    ),
];

/// What an operator would make of the console.
pub struct Console {
    /// Its top line is red.
    pub shows_breakage: bool,
    /// The seats of the workers that it names as silent.
    silent_seats: Vec<usize>,
    problems: Value,
}

/// Watches each job's failures beside what status says.
pub struct Honesty {
    patience: Duration,
    streaks: RefCell<BTreeMap<String, Streak>>,
    latest_problems: RefCell<Value>,
    pub violations: RefCell<Vec<String>>,
    /// How many streaks status was seen to show.
    pub shown: Cell<i64>,
}

/// Failures of one job with no success between them.
struct Streak {
    /// When it began, or when status last showed it. A problem that is shown once and then no
    /// more, perhaps another job's, must not excuse the rest of the streak.
    unshown_since: Instant,
    /// Of the worker that was asked, if one was.
    seat: Option<usize>,
    was_shown: bool,
    is_reported: bool,
}

impl Honesty {
    pub fn new(patience: Duration) -> Self {
        Self {
            patience,
            streaks: RefCell::default(),
            latest_problems: RefCell::default(),
            violations: RefCell::default(),
            shown: Cell::new(0),
        }
    }

    /// Notes how a request to a worker ended, by its HTTP status.
    pub fn note_reply(&self, job: &str, seat: usize, status: u16) {
        let has_worked = (1..500).contains(&status);
        self.note(&format!("{job} on worker {seat}"), Some(seat), has_worked);
    }

    fn note(&self, job: &str, seat: Option<usize>, has_worked: bool) {
        let mut streaks = self.streaks.borrow_mut();
        if has_worked {
            streaks.remove(job);
            return;
        }
        let streak = streaks.entry(job.into()).or_insert_with(|| Streak {
            unshown_since: Instant::now(),
            seat,
            was_shown: false,
            is_reported: false,
        });
        if !streak.is_reported && streak.unshown_since.elapsed() > self.patience {
            streak.is_reported = true;
            let violation = format!(
                "{job} failed for {:?}, and status showed nothing of it: {}",
                self.patience,
                self.latest_problems.borrow()
            );
            eprintln!("{violation}");
            self.violations.borrow_mut().push(violation);
        }
    }

    /// Whether this job has been reported as failing unshown.
    pub fn has_reported(&self, job: &str) -> bool {
        let streaks = self.streaks.borrow();
        streaks.get(job).is_some_and(|streak| streak.is_reported)
    }

    /// Every job has just been seen to work.
    pub fn end_streaks(&self) {
        self.streaks.borrow_mut().clear();
    }

    /// Returns once `going` is false.
    pub async fn watch(&self, chaos: &Chaos, going: &Cell<bool>) {
        while going.get() {
            let console = chaos.console().await;
            for streak in self.streaks.borrow_mut().values_mut() {
                // Of a worker that reaches no server, the others can say only that it is silent.
                let is_silent = |seat| console.silent_seats.contains(&seat);
                let is_shown = console.shows_breakage || streak.seat.is_some_and(is_silent);
                if is_shown {
                    streak.unshown_since = Instant::now();
                    self.shown
                        .set(self.shown.get() + i64::from(!streak.was_shown));
                    streak.was_shown = true;
                }
            }
            self.latest_problems.replace(console.problems);
            tokio::time::sleep(POLL).await;
        }
    }

    /// Notes whether the jobs that nobody calls are keeping up, until `going` is false.
    pub async fn watch_backlogs(&self, chaos: &Chaos, going: &Cell<bool>) {
        while going.get() {
            let of_feed = |feed: &Feed| (feed.name(), feed.overdue(Duration::from_secs(5)));
            let own = OVERDUE.map(|(job, overdue)| (job, overdue.to_owned()));
            let source = (
                "the catalog source",
                chaos.catalog.overdue(Duration::from_secs(5)),
            );
            let feeds = chaos.feeds.iter().map(of_feed);
            for (job, overdue) in own.into_iter().chain(feeds).chain([source]) {
                if let Some(is_late) = chaos.shop.has_any(&overdue).await {
                    self.note(job, None, !is_late);
                }
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

impl Chaos {
    /// Reads the summary as a console does, which asks no worker.
    pub(super) async fn console(&self) -> Console {
        let master = self.redis.master().await;
        let key = self.shop.key("summary");
        let json: Option<String> = self.redis.query(master, &format!("GET {key}")).await;
        let summary: Value = json
            .and_then(|json| serde_json::from_str(&json).ok())
            .unwrap_or_default();

        let at = summary["at"]
            .as_str()
            .and_then(|at| at.parse::<DateTime<Utc>>().ok());
        let is_live = at.is_some_and(|at| Utc::now() < at + SUMMARY_LIFE);
        let mut problems = summary["problems"].as_array().into_iter().flatten();
        let silent = summary["silent_workers"].as_array().into_iter().flatten();
        let pids = self.pids();
        // A worker's id is its host, its process id and a random part.
        let seat_of = |worker: &Value| {
            let pid: u32 = worker["id"].as_str()?.rsplit(':').nth(1)?.parse().ok()?;
            pids.iter().position(|seated| *seated == pid)
        };
        Console {
            shows_breakage: !is_live || problems.any(|problem| problem["critical"] == true),
            silent_seats: silent.filter_map(seat_of).collect(),
            problems: summary["problems"].clone(),
        }
    }
}
