//! The real binaries against real servers, each test in a namespace of its own. `scripts/test` starts the servers.

mod catalog;
mod console;
mod extractor;
mod holds;
mod indexing;
mod outbox;
mod planning;
mod rig;
mod search;
mod service;
