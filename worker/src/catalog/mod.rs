//! Products and their SKUs: reading, importing and exporting them, mirroring them from the shop's
//! own databases, and generating products or stock.
//!
//! Promise: whichever way the catalog is edited, the triggers in the migrations announce the
//! change. An import has two halves: `import` reads files into typed products and SKUs, and
//! `writer` stores those without knowing where they came from. It uses the feeds and the
//! platform.

pub mod concepts;
pub mod dishes;
mod export;
pub mod facts;
mod fill;
mod hours;
mod import;
pub mod mirror;
mod named;
pub mod names;
pub mod patterns;
pub mod places;
mod product;
mod record;
pub mod sale;
mod seed;
mod table;
mod writer;

pub use export::export;
pub use fill::fill;
pub use hours::{Hours, Minute, Span};
pub use import::{Options as ImportOptions, enrich, import};
pub use named::products_named;
pub use names::Position;
pub use product::{
    COLUMNS, Described, FACT_COLUMNS, Product, Sku, described_products, products, shed_overbooking,
};
pub use seed::{SeedSize, seed, seed_concert};
