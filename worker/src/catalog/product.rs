//! Products and SKUs as stored.

use chrono::{NaiveDate, NaiveTime};
use sqlx::FromRow;
use waypost_shared::{Won, search::Category};

use super::{
    Hours, Position, concepts,
    facts::{Facts, Stated, Text},
};
use crate::platform::{
    Result,
    postgres::{Db, Tx},
};

/// What a query must select from `product AS p` to read a [`Product`]. Text is normalized here,
/// because plain SQL may have stored it in any normal form.
pub const COLUMNS: &str = "
    p.id,
    p.category,
    normalize(p.name) AS name,
    normalize(p.description) AS description,
    normalize(p.region) AS region,
    normalize(p.district) AS district,
    p.lat,
    p.lng,
    ARRAY(SELECT normalize(tag) FROM unnest(p.tags) AS tag) AS tags,
    p.duration_min,
    p.min_age,
    p.hours::text";

/// What it must select as well to read the product's [`Stated`] facts.
pub const FACT_COLUMNS: &str = "
    p.popularity, p.plannable, p.place_kind, p.indoors, p.effort,
    p.seasons, p.times_of_day, p.suits";

/// A place to stay or eat, or something to do or see.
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
    /// As stated, if it was. [`Product::duration`] always has one.
    pub duration_min: Option<i32>,
    pub min_age: i32,
    /// JSON, which plain SQL may have left in any shape.
    pub hours: Option<String>,
}

/// A product with what the shop states of it as a place.
#[derive(Debug, Clone, FromRow)]
pub struct Described {
    #[sqlx(flatten)]
    pub product: Product,
    #[sqlx(flatten)]
    pub stated: Stated,
}

impl Product {
    pub fn position(&self) -> Option<Position> {
        Position::of(self.lat, self.lng)
    }

    /// These facts, with the others derived from its text.
    pub fn facts(&self, stated: &Stated) -> Facts {
        let text = Text {
            category: self.category,
            name: &self.name,
            tags: &self.tags,
            description: &self.description,
        };
        Facts::new(&text, stated)
    }

    /// How many minutes a visit takes: as stated, or else what is usual in its category.
    pub fn duration(&self) -> i32 {
        self.duration_min.unwrap_or(match self.category {
            Category::Lodging | Category::Food => 60,
            Category::Activity => 90,
            Category::Performance => 120,
        })
    }

    /// Its weekly hours. `Ok(None)` means that they are unknown, and an error that they are stored
    /// in another shape.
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

    /// The concepts that its text speaks of.
    pub fn concepts(&self) -> Vec<&'static str> {
        concepts::recognise(self.category, &self.text())
    }

    /// Whether a traveller who refuses the concept should be kept from it. A doubt counts.
    pub fn may_have(&self, concept: &str, facts: &Facts) -> bool {
        facts.kind.concepts.iter().any(|of_kind| of_kind == concept)
            || concepts::is_likely(concept, self.category, &self.text())
    }
}

/// What can be bought of a product on one date, and perhaps at one time.
#[derive(Debug, Clone, FromRow)]
pub struct Sku {
    pub id: String,
    pub product_id: String,
    pub date: NaiveDate,
    pub start: Option<NaiveTime>,
    /// For one unit.
    pub price: Won,
    /// How many people one unit is for.
    pub guests: i32,
    /// The units that are left, before live holds are counted.
    pub unsold: i32,
}

impl Sku {
    /// How many units a party of this size needs.
    pub fn units_for(&self, party: u32) -> u32 {
        party.div_ceil(self.guests as u32)
    }

    /// Whether that many units are unsold.
    pub fn has_room_for(&self, party: u32) -> bool {
        i64::from(self.unsold) >= self.units_for(party).into()
    }
}

/// The products with these ids, in no order. An id that is unknown or off sale is passed over.
pub async fn products(db: &Db, ids: &[String]) -> Result<Vec<Product>> {
    let described = described_products(db, ids).await?;
    Ok(described.into_iter().map(|row| row.product).collect())
}

/// The same, each with its stated facts.
pub async fn described_products(db: &Db, ids: &[String]) -> Result<Vec<Described>> {
    let sql = format!(
        "SELECT {COLUMNS}, {FACT_COLUMNS}
         FROM @product AS p
         WHERE p.id = ANY ($1) AND NOT (hidden OR withdrawn)"
    );
    Ok(db.rows(&sql).bind(ids).fetch_all(&db.pool).await?)
}

/// Takes away the stock that these SKUs kept only because it was sold, and that no longer is.
/// Returns whether any of them had such stock.
pub async fn shed_overbooking(db: &Db, tx: &mut Tx, skus: &[String]) -> Result<bool> {
    let shed = db
        .query(
            "UPDATE @sku AS t
         SET (capacity, seats, overbooked) = (
             SELECT * FROM @stock_with_sales(
                 t.id, t.sold, t.capacity - t.overbooked, t.seats[:t.capacity - t.overbooked]
             )
         )
         WHERE id = ANY ($1) AND overbooked > 0",
        )
        .bind(skus)
        .execute(&mut **tx)
        .await?;
    Ok(shed.rows_affected() > 0)
}
