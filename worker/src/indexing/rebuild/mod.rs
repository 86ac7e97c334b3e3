//! The full rebuild: export, announce, load, catch up, verify, and move the alias.
//!
//! A run's progress is in PostgreSQL, so whichever worker holds `Full_Indexing_Lock` carries it on.

mod finish;
mod load;
mod orders;
mod parts;
mod run;
mod store;

pub use store::PartStore;
