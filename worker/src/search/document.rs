//! A product as the index holds it.

use chrono::NaiveDate;
use serde::Serialize;
use sqlx::FromRow;
use waypost_shared::{Won, search::Category};

use super::{Layout, terms};
use crate::catalog::Product;

/// More than any price, so that one number can hold a SKU's date and price and a range can ask for both.
pub const DAY: i64 = 10_000_000_000;

pub fn offer(date: NaiveDate, price: Won) -> i64 {
    i64::from(date.to_epoch_days()) * DAY + price
}

/// One version of one product id.
pub struct Entry {
    pub id: String,
    pub version: i64,
    /// `None` is deleted.
    pub product: Option<Product>,
    /// Each SKU's days since 1970 times [`DAY`], plus its price.
    pub offers: Vec<i64>,
}

impl FromRow<'_, sqlx::postgres::PgRow> for Entry {
    fn from_row(row: &sqlx::postgres::PgRow) -> sqlx::Result<Self> {
        use sqlx::Row;
        let exists = row.try_get::<Option<&str>, _>("id")?.is_some();
        Ok(Self {
            id: row.try_get("product_id")?,
            version: row.try_get("version")?,
            product: exists.then(|| Product::from_row(row)).transpose()?,
            offers: row.try_get("offers")?,
        })
    }
}

impl Entry {
    /// What its vector is made from. Stock and prices are left out, so changing them costs no embedding.
    pub fn embedded_text(&self, prefix: &str) -> Option<String> {
        self.product.as_ref().map(|p| {
            format!(
                "{prefix}{}. {}. {}",
                p.name,
                p.tags.join(", "),
                p.description
            )
        })
    }
}

#[derive(Serialize)]
pub struct Document<'a> {
    id: &'a str,
    /// A tombstone stays, because the engine soon forgets a real deletion and would let an older write undo it.
    deleted: bool,
    has_vector: bool,
    #[serde(flatten)]
    product: Option<Fields<'a>>,
}

#[derive(Serialize)]
struct Fields<'a> {
    name: &'a str,
    category: Category,
    region: &'a str,
    district: &'a str,
    tags: Vec<String>,
    concepts: Vec<&'static str>,
    min_age: i32,
    has_position: bool,
    title: String,
    body: String,
    starts: Vec<String>,
    offers: &'a [i64],
    prices: Vec<Won>,
}

impl<'a> Document<'a> {
    pub fn new(entry: &'a Entry, has_vector: bool) -> Self {
        let fields = |product: &'a Product| {
            let (concepts, tags) = (product.concepts(), product.tags.join(","));
            let mut prices: Vec<_> = entry.offers.iter().map(|offer| offer % DAY).collect();
            prices.sort_unstable();
            prices.dedup();
            let mut body = vec![terms::of_text(&format!(
                "{},{},{}",
                product.region,
                product.district,
                product.text()
            ))];
            body.push(terms::of_sounds(&format!(
                "{},{},{tags}",
                product.name, product.district
            )));
            body.extend(concepts.iter().map(|concept| terms::of_concept(concept)));
            Fields {
                name: &product.name,
                category: product.category,
                region: crate::catalog::places::usual_name(&product.region),
                district: &product.district,
                tags: product.tags.iter().map(|tag| tag.to_lowercase()).collect(),
                min_age: product.min_age,
                has_position: product.lat.is_some(),
                title: terms::of_text(&format!("{},{tags}", product.name)),
                body: body.join(" "),
                starts: terms::starts(&product.name),
                offers: &entry.offers,
                concepts,
                prices,
            }
        };
        Self {
            id: &entry.id,
            deleted: entry.product.is_none(),
            has_vector,
            product: entry.product.as_ref().map(fields),
        }
    }

    /// Its two lines of a bulk request. The same version with a vector outranks the one without.
    pub fn bulk_lines(
        entry: &Entry,
        layout: &Layout,
        vector: Option<&[f32]>,
    ) -> serde_json::Result<Vec<u8>> {
        let version = 2 * entry.version + i64::from(vector.is_some());
        let action = serde_json::json!({"index": {"_id": entry.id, "version": version, "version_type": "external"}});
        let mut lines = format!("{action}\n").into_bytes();
        serde_json::to_writer(&mut lines, &Document::new(entry, vector.is_some()))?;
        if let Some(vector) = vector {
            lines.pop();
            lines.extend(
                format!(
                    ",\"{}\":{}}}",
                    layout.vector_field(),
                    layout.vector_json(vector)
                )
                .bytes(),
            );
        }
        lines.push(b'\n');
        Ok(lines)
    }
}
