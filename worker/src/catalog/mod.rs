//! Products and their SKUs: reading, importing and exporting them, and generating products or stock.
//!
//! Promise: whichever way the catalog is edited, the triggers in the migrations announce the change. It uses only
//! the platform.

pub mod concepts;
mod export;
mod fill;
mod hours;
mod import;
pub mod places;
mod product;
mod seed;
mod spreadsheet;

pub use export::export;
pub use fill::fill;
pub use hours::{Hours, Minute};
pub use import::{Options as ImportOptions, import};
pub use product::{COLUMNS, Product, Sku, products, skus_between};
pub use seed::{SeedSize, seed};
