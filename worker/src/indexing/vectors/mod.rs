//! Products' vectors. Text never waits for them: it is indexed at once, and the vector follows.

mod cache;
mod filler;

pub use self::{
    cache::{VectorCache, Vectors},
    filler::VectorFiller,
};
