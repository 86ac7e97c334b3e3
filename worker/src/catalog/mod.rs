//! Products and their SKUs: reading them, importing them, and generating a fictional set.
//!
//! Promise: whichever way the catalog is edited, the triggers in the migrations announce the change. It uses only
//! the platform.

pub mod concepts;
mod file;
mod hours;
mod import;
pub mod places;
mod product;
mod seed;

pub use hours::{Hours, Minute};
pub use import::{Imported, import};
pub use product::{COLUMNS, Product, Sku, products, skus_between};
pub use seed::{SeedSize, seed};
