//! Turns a sentence into three itineraries that can be booked.
//!
//! Promise: every plan shown passed every rule against live stock; otherwise the reply says why, and what would work.
//! It uses search, holds, models and the catalog. Planning takes no holds.

mod compose;
pub mod extract;
mod history;
mod hosted;
mod recorder;
mod refusal;
mod retrieve;
mod run;
mod stock;
mod validate;
mod wording;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::{Mutex, Semaphore};

use crate::{
    holds::Holds,
    models::Chat,
    platform::{Platform, Result, settings::Settings},
    search::Search,
};

type Districts = Arc<Vec<(String, String)>>;

#[derive(Clone)]
pub struct Planning {
    platform: Platform,
    search: Search,
    holds: Holds,
    extractor: Option<Arc<Chat>>,
    composer: Option<Arc<Chat>>,
    /// One permit for each run that is working or waiting.
    admitted: Arc<Semaphore>,
    working: Arc<Semaphore>,
    districts: Arc<Mutex<Option<(Instant, Districts)>>>,
}

/// How many runs may wait for each one that works.
const QUEUE_FACTOR: usize = 16;

impl Planning {
    pub fn new(platform: &Platform, search: &Search, holds: &Holds) -> Result<Self> {
        let Settings {
            planning,
            providers,
            ..
        } = &*platform.settings;
        let most = planning.max_concurrent;
        Ok(Self {
            extractor: Chat::new(
                providers,
                "planning.extractor",
                &planning.extractor,
                "claude-haiku-5-5",
            )?
            .map(Arc::new),
            composer: Chat::new(
                providers,
                "planning.composer",
                &planning.composer,
                "claude-sonnet-5-5",
            )?
            .map(Arc::new),
            platform: platform.clone(),
            search: search.clone(),
            holds: holds.clone(),
            admitted: Arc::new(Semaphore::new(most * QUEUE_FACTOR)),
            working: Arc::new(Semaphore::new(most)),
            districts: Arc::default(),
        })
    }

    fn model_time(&self) -> Duration {
        Duration::from_secs(self.platform.settings.planning.model_secs)
    }

    /// Runs that are working or waiting.
    pub fn running(&self) -> u64 {
        (self.platform.settings.planning.max_concurrent * QUEUE_FACTOR
            - self.admitted.available_permits()) as u64
    }
}
