//! What the tests and benchmarks share: a namespace, its workers, and servers that may be broken.
//!
//! A test makes a [`Shop`], starts a [`Worker`] in it, and talks to that through its [`Api`], the
//! console or SQL. The rig shares no code with the worker, and it panics on any failure.

mod api;
pub mod chaos;
mod debezium;
mod events;
mod json;
mod kafka;
pub mod needs;
mod output;
mod plans;
mod process;
mod proxy;
mod sentinel;
mod servers;
mod shop;
mod terminal;
mod upstream;
mod wait;
mod worker;

use std::path::Path;

pub use self::{
    api::{Api, Reply, client},
    debezium::Debezium,
    json::Json,
    kafka::{Received, Topic},
    output::Output,
    plans::{items, public_data},
    process::{Daemon, signal, succeed},
    proxy::{Proxy, Trouble},
    sentinel::RedisGroup,
    servers::{Servers, free_port, until_listening},
    shop::{Shop, redis_command},
    terminal::Terminal,
    upstream::{Engine, Session, Upstream},
    wait::{until, until_within},
    worker::Worker,
};

/// A day for stock that will not pass while the tests are in use.
pub const DATE: &str = "2099-08-14";

/// The top folder of the checkout.
pub fn root() -> &'static Path {
    let worker = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    worker.parent().unwrap()
}
