//! The demo's shoppers. They use the real API, and touch only fictional products.

mod on_sale;
mod shoppers;
mod storefront;

pub use self::{on_sale::play as on_sale, shoppers::simulate as shoppers};
