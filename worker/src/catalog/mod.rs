//! Products and their SKUs: reading, importing and exporting them, mirroring them from the shop's
//! own databases, and generating products or stock.
//!
//! Promise: whichever way the catalog is edited, the triggers in the migrations announce the
//! change. An import has two halves: `import` reads files into typed products and SKUs, and
//! `writer` stores those without knowing where they came from. It uses the feeds and the
//! platform.

pub mod concepts;
mod export;
mod fill;
mod hours;
mod import;
pub mod mirror;
pub mod places;
mod product;
mod record;
pub mod sale;
mod seed;
mod spreadsheet;
mod table;
mod writer;

pub use export::export;
pub use fill::fill;
pub use hours::{Hours, Minute, Span};
pub use import::{Options as ImportOptions, import};
pub use product::{COLUMNS, Product, Sku, products, shed_overbooking};
pub use seed::{SeedSize, seed, seed_concert};
