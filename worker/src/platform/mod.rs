//! The ground every job stands on: settings, connections, leases, tasks and schedules.
//!
//! It knows no job.

pub mod audit;
pub mod checkup;
pub mod crash;
mod error;
pub mod kafka;
pub mod lease;
pub mod letters;
pub mod lock;
mod origin;
pub mod past;
pub mod postgres;
pub mod redis;
pub mod schedule;
pub mod schema;
pub mod settings;
pub mod stall;
pub mod task;
mod text;
pub mod together;
pub mod work;

use std::{fmt, sync::Arc};

pub use self::{
    error::{Code, Dependency, Error, Kind, Result, SqlState},
    origin::Origin,
    text::{is_plain, label, needle, nfc, sha256},
};
use self::{past::Figures, postgres::Db, redis::Redis, settings::Settings, work::Tallies};

/// What one worker process shares among its jobs. Nothing connects until it is first used.
#[derive(Clone)]
pub struct Platform {
    pub settings: Arc<Settings>,
    pub worker_id: WorkerId,
    pub db: Db,
    pub redis: Redis,
    pub tallies: Tallies,
    pub figures: Figures,
}

impl Platform {
    pub fn new(settings: Settings) -> Result<Self> {
        let db = Db::own(&settings)?;
        let redis = Redis::new(&settings)?;
        Ok(Self {
            worker_id: WorkerId::generate(),
            db,
            figures: Figures::new(&redis),
            redis,
            tallies: Tallies::default(),
            settings: Arc::new(settings),
        })
    }
}

/// Names one run of one worker process, as `host:pid:nonce`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WorkerId(Arc<str>);

impl WorkerId {
    fn generate() -> Self {
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname");
        let host = host.as_deref().map_or("worker", str::trim);
        // A restarted container has the same host name and process id as the one before it.
        let nonce = fastrand::u16(..);
        Self(format!("{host}:{}:{nonce:04x}", std::process::id()).into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for WorkerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
