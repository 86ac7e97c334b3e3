//! The ground every job stands on: settings, connections, locks, tasks and schedules. It knows no job.

pub mod audit;
pub mod crash;
mod error;
pub mod kafka;
pub mod letters;
pub mod lock;
mod pool;
pub mod postgres;
pub mod redis;
pub mod schedule;
pub mod schema;
pub mod settings;
pub mod task;

use std::sync::Arc;

use chrono::{NaiveDate, Utc};
pub use error::{Code, Error, Kind, Result, Retry, SqlState};
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

use self::{postgres::Db, redis::Redis, settings::Settings};

/// What one worker process shares among its jobs. Nothing connects until it is first used.
#[derive(Clone)]
pub struct Platform {
    pub settings: Arc<Settings>,
    pub worker_id: Arc<str>,
    pub db: Db,
    pub redis: Redis,
}

impl Platform {
    pub fn new(settings: Settings) -> Result<Self> {
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname")
            .unwrap_or_else(|_| "worker".into());
        Ok(Self {
            worker_id: format!(
                "{}:{}:{:04x}",
                host.trim(),
                std::process::id(),
                fastrand::u16(..)
            )
            .into(),
            db: Db::own(&settings)?,
            redis: Redis::new(&settings)?,
            settings: Arc::new(settings),
        })
    }

    pub fn today(&self) -> NaiveDate {
        self.settings.today()
    }

    /// An instant as people at the shop read it.
    pub fn local_time(&self, instant: chrono::DateTime<Utc>) -> String {
        instant
            .with_timezone(&self.settings.time_zone)
            .format("%Y-%m-%d %H:%M:%S")
            .to_string()
    }
}

pub fn nfc(text: &str) -> String {
    text.nfc().collect()
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> [u8; 32] {
    Sha256::digest(bytes).into()
}

/// Checks an id or name that came from outside, and returns it in NFC.
pub fn label(field: &str, text: &str) -> Result<String> {
    let text = nfc(text);
    if text.trim().is_empty() || text.chars().count() > 200 || text.contains(char::is_control) {
        return Err(Error::invalid(
            field,
            "expected 1 to 200 characters, none of them a control character",
        ));
    }
    Ok(text)
}
