//! The real binaries against real servers, each test in a namespace of its own. `scripts/test` starts the servers.

mod catalog;
mod chaos;
mod connections;
mod console;
mod extractor;
mod holds;
mod hosted;
mod import;
mod indexing;
mod outbox;
mod planning;
mod releases;

mod search;
mod service;
