//! What the benchmarks that build a large catalog share.

use rig::Shop;
use waypost_worker::platform::postgres::Db;

/// How many products `seed` makes at a scale of 1.
pub const SEEDED_PRODUCTS: usize = 900;

const CONNECTIONS: u32 = 2;

/// The shop's schema, as the worker's own functions take it.
pub fn worker_db(shop: &Shop) -> Db {
    let url = &shop.env["WAYPOST_DATABASE_URL"];
    Db::new("database_url", url, &shop.name, CONNECTIONS).unwrap()
}
