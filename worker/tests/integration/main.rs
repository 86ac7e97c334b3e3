//! The real binaries against real servers, each test in a namespace of its own.
//!
//! `scripts/test` starts the servers. [`rig::needs`] says how a test is skipped if one is missing.

mod catalog;
mod chaos;
mod connections;
mod console;
mod extractor;
mod holds;
mod hosted;
mod import;
mod indexing;
mod lease;
mod outages;
mod outbox;
mod planning;
mod releases;
mod search;
mod service;
