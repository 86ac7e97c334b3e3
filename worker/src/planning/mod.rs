//! Turns a sentence into three itineraries that can be booked.
//!
//! Promise: every plan shown passed every rule against live stock; otherwise the reply says why, and what would work.
//! It uses search, holds and the catalog. Planning takes no holds.

mod compose;
pub mod extract;
mod history;
mod refusal;
mod retrieve;
mod run;
mod stock;
mod validate;
mod wording;

use std::{sync::Arc, time::Instant};

use tokio::sync::{Mutex, Semaphore};

use crate::{holds::Holds, platform::Platform, search::Search};

type Districts = Arc<Vec<(String, String)>>;

#[derive(Clone)]
pub struct Planning {
    platform: Platform,
    search: Search,
    holds: Holds,
    /// One permit for each run that is working or waiting.
    admitted: Arc<Semaphore>,
    working: Arc<Semaphore>,
    districts: Arc<Mutex<Option<(Instant, Districts)>>>,
}

/// How many runs may wait for each one that works.
const QUEUE_FACTOR: usize = 16;

impl Planning {
    pub fn new(platform: &Platform, search: &Search, holds: &Holds) -> Self {
        let most = platform.settings.planning.max_concurrent;
        Self {
            platform: platform.clone(),
            search: search.clone(),
            holds: holds.clone(),
            admitted: Arc::new(Semaphore::new(most * QUEUE_FACTOR)),
            working: Arc::new(Semaphore::new(most)),
            districts: Arc::default(),
        }
    }

    /// Runs that are working or waiting.
    pub fn running(&self) -> u64 {
        (self.platform.settings.planning.max_concurrent * QUEUE_FACTOR - self.admitted.available_permits()) as u64
    }
}
