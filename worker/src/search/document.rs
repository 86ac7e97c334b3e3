//! A product as the index holds it.

use chrono::NaiveDate;
use serde::Serialize;
use serde_json::json;
use sqlx::{FromRow, Row, postgres::PgRow};
use waypost_shared::{Won, search::Category};

use super::{Layout, terms};
use crate::catalog::{Product, places};

/// More than any price, so that one number can hold a SKU's date and price, and a range can ask
/// for both.
const DAY: i64 = 10_000_000_000;
/// The highest price that an offer can hold.
pub const HIGHEST_PRICE: Won = DAY - 1;

/// A SKU's date and price as one number, which sorts by date and then by price.
pub fn offer(date: NaiveDate, price: Won) -> i64 {
    i64::from(date.to_epoch_days()) * DAY + price
}

/// One version of one product id.
pub struct Entry {
    pub id: String,
    pub version: i64,
    /// `None` is deleted, or off sale.
    pub product: Option<Product>,
    /// A JSON object, unless there are none.
    pub attributes: Option<String>,
    /// Each SKU's days since 1970 times `DAY`, plus its price.
    pub offers: Vec<i64>,
}

impl FromRow<'_, PgRow> for Entry {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        // The product's own columns are null once it has been deleted.
        let product = match row.try_get::<Option<&str>, _>("id")? {
            Some(_) => Some(Product::from_row(row)?),
            None => None,
        };
        Ok(Self {
            id: row.try_get("product_id")?,
            version: row.try_get("version")?,
            product,
            attributes: row.try_get("attributes")?,
            offers: row.try_get("offers")?,
        })
    }
}

impl Entry {
    /// What its vector is made from. Stock and prices are left out, so changing them costs no
    /// embedding.
    pub fn embedded_text(&self, prefix: &str) -> Option<String> {
        let product = self.product.as_ref()?;
        let name = &product.name;
        let tags = product.tags.join(", ");
        let description = &product.description;
        Some(format!("{prefix}{name}. {tags}. {description}"))
    }
}

/// What the index holds of an entry, apart from its vector.
#[derive(Serialize)]
pub struct Document<'a> {
    id: &'a str,
    /// A tombstone stays, because the engine soon forgets a real deletion and would let an older
    /// write undo it.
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
    /// The terms of its name and tags.
    title: String,
    /// The terms of all its text, of its sounds and of its concepts.
    body: String,
    /// For autocomplete.
    starts: Vec<String>,
    offers: &'a [i64],
    /// For a filter on prices that names no dates.
    prices: Vec<Won>,
    /// As one text, so that no name or depth in them means anything to the engine.
    attributes: Option<&'a str>,
}

impl<'a> Document<'a> {
    pub fn new(entry: &'a Entry, has_vector: bool) -> Self {
        let product = entry.product.as_ref();
        Self {
            id: &entry.id,
            deleted: product.is_none(),
            has_vector,
            product: product.map(|product| Fields::new(product, entry)),
        }
    }

    /// Its two lines of a bulk request.
    pub fn bulk_lines(
        entry: &Entry,
        layout: &Layout,
        vector: Option<&[f32]>,
    ) -> serde_json::Result<Vec<u8>> {
        // The same version with a vector outranks the one without.
        let version = 2 * entry.version + i64::from(vector.is_some());
        let action = json!({
            "index": { "_id": entry.id, "version": version, "version_type": "external" },
        });
        let mut lines = format!("{action}\n").into_bytes();
        serde_json::to_writer(&mut lines, &Document::new(entry, vector.is_some()))?;

        if let Some(vector) = vector {
            // The field's name depends on the model, so it is written in place of the closing
            // brace.
            let field = layout.vector_field();
            let value = layout.vector_json(vector);
            lines.pop();
            lines.extend(format!(r#","{field}":{value}}}"#).bytes());
        }
        lines.push(b'\n');
        Ok(lines)
    }
}

impl<'a> Fields<'a> {
    /// Texts are joined with commas, since a pair of syllables does not run across one.
    fn new(product: &'a Product, entry: &'a Entry) -> Self {
        let offers = &entry.offers;
        let name = &product.name;
        let region = &product.region;
        let district = &product.district;
        let tags = product.tags.join(",");
        let concepts = product.concepts();

        let mut body = vec![
            terms::of_text(&format!("{region},{district},{}", product.text())),
            terms::of_sounds(&format!("{name},{district},{tags}")),
        ];
        body.extend(concepts.iter().map(|concept| terms::of_concept(concept)));

        Self {
            name,
            category: product.category,
            region: places::usual_name(region),
            district,
            tags: product.tags.iter().map(|tag| tag.to_lowercase()).collect(),
            concepts,
            min_age: product.min_age,
            has_position: product.lat.is_some(),
            title: terms::of_text(&format!("{name},{tags}")),
            body: body.join(" "),
            starts: terms::starts(name),
            offers,
            prices: distinct_prices(offers),
            attributes: entry.attributes.as_deref(),
        }
    }
}

fn distinct_prices(offers: &[i64]) -> Vec<Won> {
    let mut prices: Vec<_> = offers.iter().map(|offer| offer % DAY).collect();
    prices.sort_unstable();
    prices.dedup();
    prices
}
