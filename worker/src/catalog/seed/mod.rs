//! A generated, fictional catalog. The same call always makes the same products.

mod generate;
mod parts;

use chrono::NaiveDate;
use serde_json::json;

use self::generate::generate;
use crate::platform::{
    Result,
    postgres::{Db, Limits},
};

const PRODUCTS_IN_A_TRANSACTION: usize = 150;

/// How much to generate.
pub struct SeedSize {
    /// Empty is all six.
    pub regions: Vec<String>,
    /// Multiplies the 150 products of a region.
    pub scale: u32,
    /// How many days get stock, from today on.
    pub days: u32,
}

/// Adds what is missing and changes nothing that exists. Returns how many products and SKUs were
/// added.
pub async fn seed(db: &Db, today: NaiveDate, size: &SeedSize) -> Result<(u64, u64)> {
    let mut products_added = 0;
    let mut skus_added = 0;
    for batch in generate(size).chunks(PRODUCTS_IN_A_TRANSACTION) {
        let batch = json!(batch);
        let mut tx = db.begin_under(Limits::BULK).await?;
        let products = db
            .query(
                "INSERT INTO @product (id, category, name, description, region, district,
                                       lat, lng, tags, duration_min, min_age, hours)
                 SELECT id, category, name, description, region, district,
                        lat, lng, tags, duration_min, min_age, hours
                 FROM jsonb_populate_recordset(NULL::@product, $1)
                 ON CONFLICT DO NOTHING",
            )
            .bind(&batch)
            .execute(&mut *tx)
            .await?;
        let skus = db
            .query(include_str!("skus.sql"))
            .bind(&batch)
            .bind(today)
            .bind(size.days as i32)
            .execute(&mut *tx)
            .await?;
        tx.commit().await?;
        products_added += products.rows_affected();
        skus_added += skus.rows_affected();
    }
    db.query("ANALYZE @product, @sku").execute(&db.pool).await?;
    Ok((products_added, skus_added))
}

/// Adds a showing of a fictional concert whose sale opens at `opens`, and returns one of its SKUs.
pub async fn seed_concert(
    db: &Db,
    today: NaiveDate,
    opens: waypost_shared::Instant,
    seats: u32,
) -> Result<String> {
    let adding = db.value(include_str!("concert.sql"));
    let adding = adding.bind(today).bind(opens).bind(seats as i32);
    Ok(adding.fetch_one(&db.pool).await?)
}
