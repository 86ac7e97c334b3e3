//! Relays transactional outboxes to Kafka.
//!
//! Promise: every committed event reaches Kafka at least once, and a key's first deliveries keep
//! their order. A [`Relay`] joins three parts: a reader that gives unsent events, a dispatcher
//! that takes events to Kafka and says which were acknowledged, and a [`Ledger`] of those sent and
//! parked. It uses only the platform, and keeps a source's records in that source's own database.

mod dispatcher;
mod event;
mod ledger;
mod own;
mod pruner;
mod reader;
mod relay;
mod setup;
mod source;
mod status;
mod table;

pub use self::{
    ledger::Ledger,
    own::{Aggregate, NewEvent, append},
    pruner::SentPruner,
    relay::Relay,
    setup::setup_sql,
    source::{Source, Sources},
    status::Meter,
};
