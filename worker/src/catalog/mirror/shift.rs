//! What the parts of the work share while one worker has a source's lease.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use chrono::Utc;
use parking_lot::Mutex;
use tokio::sync::Notify;
use waypost_shared::catalog::{Part, Trouble};

use super::{
    Source,
    ledger::{Gauges, Ledger},
    queue::Queue,
    store::Store,
};
use crate::platform::{Code, Error, Result, lease::Tenure, postgres::Db};

const AFTER_AN_OUTAGE: Duration = Duration::from_millis(500);
const AFTER_A_FAULT: Duration = Duration::from_secs(2);

pub struct Shift {
    pub source: Arc<Source>,
    pub db: Db,
    pub tenure: Tenure,
    pub ledger: Ledger,
    pub queue: Queue,
    pub store: Store,
    /// Wakes the refresher.
    pub has_queued: Notify,
    pub log: Mutex<LogState>,
    pub gauges: Mutex<Gauges>,
    /// Since the keeper last took the count.
    pub products_read: AtomicU64,
    /// The parts whose last try found a server down.
    outages: Mutex<Vec<Part>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LogState {
    /// It is not yet known whether it can be read.
    Opening,
    Following,
    /// No table is watched, or it will take a person to make the log readable.
    Unread,
}

impl Shift {
    /// `troubles` are the last holder's, which stand until each part is seen to work.
    pub fn new(db: &Db, source: &Arc<Source>, tenure: Tenure, mut troubles: Vec<Trouble>) -> Self {
        troubles.retain(|it| it.part != Part::Log || source.log.is_some());
        Self {
            source: source.clone(),
            db: db.clone(),
            tenure,
            ledger: Ledger::new(db, &source.name),
            queue: Queue::new(db, &source.name),
            store: Store::new(db, source),
            has_queued: Notify::new(),
            log: Mutex::new(match source.log {
                Some(_) => LogState::Opening,
                None => LogState::Unread,
            }),
            gauges: Mutex::new(Gauges {
                troubles,
                ..Gauges::default()
            }),
            products_read: AtomicU64::new(0),
            outages: Mutex::default(),
        }
    }

    pub fn count_read(&self, products: usize) {
        self.products_read
            .fetch_add(products as u64, Ordering::Relaxed);
    }

    /// Whether another worker might do better. A replica that is down holds up no edit.
    pub fn is_cut_off(&self) -> bool {
        let outages = self.outages.lock();
        outages.iter().any(|part| *part != Part::Comparison)
    }

    /// Records how a part's step went, and waits after a failure. It fails if the lease is lost.
    pub async fn judge(&self, part: Part, outcome: Result<()>) -> Result<()> {
        self.outages.lock().retain(|other| *other != part);
        let wait = match outcome {
            Ok(()) => {
                self.set_trouble(part, None);
                return Ok(());
            }
            Err(error) if error.code() == Code::Fenced => return Err(error),
            Err(error) => {
                self.set_trouble(part, Some(&error));
                if error.code() == Code::Unavailable {
                    self.outages.lock().push(part);
                    AFTER_AN_OUTAGE
                } else {
                    AFTER_A_FAULT
                }
            }
        };
        tokio::time::sleep(wait).await;
        Ok(())
    }

    /// A trouble is logged when it starts, changes and ends, and not at every try.
    fn set_trouble(&self, part: Part, error: Option<&Error>) {
        let task = self.source.job();
        let troubles = &mut self.gauges.lock().troubles;
        let before = troubles.extract_if(.., |it| it.part == part).next();
        let Some(error) = error else {
            if before.is_some() {
                tracing::info!(task, %part, "working again");
            }
            return;
        };
        if before.as_ref().is_none_or(|it| it.error != error.message()) {
            tracing::warn!(task, %part, "{error}; trying again");
        }
        troubles.push(Trouble {
            part,
            error: error.message().into(),
            advice: error.next_step(),
            since: before.map_or_else(Utc::now, |it| it.since),
        });
        troubles.sort_by_key(|it| it.part);
    }
}
