//! The stages that a hosted model can fill. Whatever it returns is checked, and a built-in stage
//! stands behind it.

mod compose;
mod extract;
mod schema;
mod sketch;

pub use self::{compose::HostedComposer, extract::HostedExtractor};
