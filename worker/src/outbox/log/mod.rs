//! An outbox that is read from its server's log.
//!
//! An event goes straight to Kafka unless it has to wait: behind a parked event of its key, for its
//! topic, for Kafka or for a pause to end. It is then kept in the namespace's database, in the same
//! transaction that moves the position past it, and is sent from there as from any table.

mod bookmark;
mod commands;
mod events;
mod existing;
mod follower;
mod held;

pub use self::commands::{drop_slot, set_position};
pub(super) use self::{
    bookmark::Bookmark,
    events::{keep, wanted_columns},
    follower::Follower,
};
