//! Products and SKUs as stored.

use chrono::{NaiveDate, NaiveTime};
use sqlx::FromRow;
use waypost_shared::{Won, search::Category};

use super::{Hours, concepts};
use crate::platform::{Result, postgres::Db};

/// What a query must select from `product AS p` to read a [`Product`]. Plain SQL may have stored any normal form.
pub const COLUMNS: &str = "p.id, p.category, normalize(p.name) AS name, normalize(p.description) AS description,
    normalize(p.region) AS region, normalize(p.district) AS district, p.lat, p.lng,
    ARRAY(SELECT normalize(tag) FROM unnest(p.tags) AS tag) AS tags, p.duration_min, p.min_age, p.hours::text";

#[derive(Debug, Clone, FromRow)]
pub struct Product {
    pub id: String,
    #[sqlx(try_from = "String")]
    pub category: Category,
    pub name: String,
    pub description: String,
    pub region: String,
    pub district: String,
    pub lat: Option<f64>,
    pub lng: Option<f64>,
    pub tags: Vec<String>,
    pub duration_min: Option<i32>,
    pub min_age: i32,
    /// JSON, which plain SQL may have left in any shape.
    pub hours: Option<String>,
}

impl Product {
    pub fn duration(&self) -> i32 {
        self.duration_min.unwrap_or(match self.category {
            Category::Lodging | Category::Food => 60,
            Category::Activity => 90,
            Category::Performance => 120,
        })
    }

    /// `Ok(None)` is unknown.
    pub fn opening_hours(&self) -> serde_json::Result<Option<Hours>> {
        self.hours.as_deref().map(serde_json::from_str).transpose()
    }

    /// Everything written about it.
    pub fn text(&self) -> String {
        format!(
            "{}\n{}\n{}",
            self.name,
            self.tags.join(", "),
            self.description
        )
    }

    pub fn concepts(&self) -> Vec<&'static str> {
        concepts::recognise(self.category, &self.text())
    }
}

#[derive(Debug, Clone, FromRow)]
pub struct Sku {
    pub id: String,
    pub product_id: String,
    pub date: NaiveDate,
    pub start: Option<NaiveTime>,
    pub price: Won,
    pub guests: i32,
    /// Before live holds are counted.
    pub unsold: i32,
}

impl Sku {
    pub fn units_for(&self, party: u32) -> u32 {
        party.div_ceil(self.guests as u32)
    }

    pub fn has_room_for(&self, party: u32) -> bool {
        i64::from(self.unsold) >= self.units_for(party).into()
    }
}

pub async fn products(db: &Db, ids: &[String]) -> Result<Vec<Product>> {
    let query = db.rows(&format!(
        "SELECT {COLUMNS} FROM @product AS p WHERE p.id = ANY ($1)"
    ));
    Ok(query.bind(ids).fetch_all(&db.pool).await?)
}

pub async fn skus_between(
    db: &Db,
    products: &[String],
    first: NaiveDate,
    last: NaiveDate,
) -> Result<Vec<Sku>> {
    let query = db.rows(
        "SELECT id, product_id, date, start, price, guests, capacity - sold AS unsold FROM @sku
         WHERE product_id = ANY ($1) AND date BETWEEN $2 AND $3",
    );
    Ok(query
        .bind(products)
        .bind(first)
        .bind(last)
        .fetch_all(&db.pool)
        .await?)
}
