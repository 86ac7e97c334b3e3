//! The console's door: heartbeats, summaries and commands over Redis.
//!
//! Promise: a command acts once however often it is sent, only with the permission of the stream it came on, and
//! status can be read while PostgreSQL is down. It may use every job.

mod changes;
mod letters;
mod monitor;
mod problems;
mod queries;
mod streams;
mod summary;

use std::sync::Arc;

pub use monitor::{Dependency, Monitor};

use crate::{
    holds::Holds,
    indexing::Indexing,
    outbox::Sources,
    planning::Planning,
    platform::{Platform, task::Board},
    search::Search,
};

/// The tasks that an operator may pause, besides the outbox sources. Holds cannot wait.
pub const PAUSABLE: [&str; 5] = [
    "indexer",
    "vectors",
    "rebuild",
    "index-audit",
    "housekeeping",
];

#[derive(Clone)]
pub struct Control {
    pub platform: Platform,
    pub board: Board,
    pub monitor: Arc<Monitor>,
    pub sources: Sources,
    pub holds: Holds,
    pub indexing: Indexing,
    pub search: Search,
    pub planning: Planning,
}
