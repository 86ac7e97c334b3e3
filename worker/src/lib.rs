//! Waypost's worker. Each layer uses only those listed after it.
//!
//! The library exists for the binary, its tests and its benchmarks; it is not an interface to build
//! on.

pub mod app;

pub mod control;
pub mod http;

pub mod indexing;
pub mod planning;

pub mod holds;
pub mod search;

pub mod catalog;
pub mod models;
pub mod outbox;

pub mod feeds;

pub mod platform;
