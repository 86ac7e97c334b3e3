//! The full rebuild: export, announce, load, catch up, verify, and move the alias.
//!
//! A run's progress is in PostgreSQL, so whichever worker holds the lease carries it on. That
//! worker is the [`Driver`]. Every indexing worker's [`Loader`] helps with the parts.

mod builder;
mod driver;
mod exporter;
mod ids;
mod loader;
mod orders;
mod part;
mod runs;
mod store;
mod verifier;

pub use self::{
    builder::Builder,
    driver::Driver,
    exporter::{Exporter, parts_topic},
    ids::RebuildId,
    loader::{LOAD_CHUNK, Loader},
    orders::Orders,
    runs::Runs,
    store::PartStore,
    verifier::Verifier,
};
