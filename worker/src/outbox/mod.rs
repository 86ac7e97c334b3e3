//! Relays transactional outboxes to Kafka.
//!
//! Promise: every committed event reaches Kafka at least once, and a key's first deliveries keep
//! their order. A [`Relay`] joins three parts: a reader that gives unsent events, a dispatcher
//! that takes events to Kafka and says which were acknowledged, and a [`Ledger`] of those sent and
//! parked.
//!
//! A source that is read from its table keeps its records beside that table. One that is read from
//! a log keeps them in the namespace's database, where the events that must wait form an outbox
//! table like any other. It uses the platform and feeds.

mod checks;
mod conveyor;
mod dispatcher;
mod event;
mod ledger;
mod log;
mod mapping;
mod meter;
mod own;
mod pruner;
mod reader;
mod recorder;
mod relay;
mod replay;
mod sent_rows;
mod setup;
mod shape;
mod source;
mod spec;
mod status;
mod tables;
mod tail;
mod trace;

pub use self::{
    ledger::Ledger,
    log::{drop_slot, set_position},
    meter::Meter,
    own::{Aggregate, NewEvent, append},
    pruner::SentPruner,
    relay::Relay,
    setup::{source_sql, table_sql},
    source::{Source, Sources},
};
