//! The console against a real worker: on a real terminal, and at the level of the protocol.

mod absence;
mod protocol;
mod terminal;
