//! A product as the index holds it.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::{FromRow, Row, postgres::PgRow};
use waypost_shared::{Won, search::Category};

use super::{Layout, terms};
use crate::catalog::{
    Position, Product,
    facts::{Effort, Facts, Plannable, Stated, TimeOfDay},
    places,
};

/// More than any price, so that one number can hold a SKU's date and price, and a range can ask
/// for both.
pub const DAY: i64 = 10_000_000_000;
/// The highest price that an offer can hold.
pub const HIGHEST_PRICE: Won = DAY - 1;

/// A SKU's date and price as one number, which sorts by date and then by price.
pub fn offer(date: NaiveDate, price: Won) -> i64 {
    i64::from(date.to_epoch_days()) * DAY + price
}

/// The date and the price of an [`offer`].
pub fn read_offer(offer: i64) -> Option<(NaiveDate, Won)> {
    let date = NaiveDate::from_epoch_days(offer.div_euclid(DAY).try_into().ok()?)?;
    Some((date, offer.rem_euclid(DAY)))
}

/// Goes up with each change in how products are indexed. An index keeps the format that it was made
/// with, and is searched as well as that allows until a rebuild replaces it.
pub const FORMAT: u32 = 2;
/// The fields that mean the same in every format.
const LASTING: [&str; 9] = [
    "id",
    "deleted",
    "name",
    "category",
    "district",
    "tags",
    "min_age",
    "offers",
    "attributes",
];
/// A kind that draws visitors less than this is no outing.
const LEAST_DRAW: f64 = 0.2;

/// One version of one product id.
#[derive(Default)]
pub struct Entry {
    pub id: String,
    pub version: i64,
    /// `None` is deleted, or off sale.
    pub product: Option<Product>,
    pub stated: Stated,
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
            stated: Stated::from_row(row)?,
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
    format: u32,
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
    /// The ways in which its whole name may be typed.
    keys: Vec<String>,
    /// The pairs of its name's letters, which run across all punctuation.
    spelled: String,
    /// For autocomplete.
    starts: Vec<String>,
    /// What the branches of a chain share.
    family: String,
    facts: Vec<&'static str>,
    /// How far its popularity and its kind put it ahead of an equal match.
    appeal: f64,
    position: Option<Point>,
    offers: &'a [i64],
    /// For a filter on prices that names no dates.
    prices: Vec<Won>,
    fares: Vec<Fare>,
    /// As one text, so that no name or depth in them means anything to the engine.
    attributes: Option<&'a str>,
}

/// One price, and the days since 1970 on which a SKU has it.
#[derive(Serialize)]
struct Fare {
    price: Won,
    days: Vec<i64>,
}

#[derive(Serialize, Deserialize, Clone, Copy)]
pub struct Point {
    pub lat: f64,
    pub lon: f64,
}

impl From<Position> for Point {
    fn from(Position { lat, lng }: Position) -> Self {
        Self { lat, lon: lng }
    }
}

impl From<Point> for Position {
    fn from(Point { lat, lon }: Point) -> Self {
        Self { lat, lng: lon }
    }
}

impl<'a> Document<'a> {
    /// Whether a stored document is wrong if this field differs from what would be written now.
    pub fn is_comparable(stored: &Value, field: &str) -> bool {
        stored["format"] == FORMAT || LASTING.contains(&field)
    }

    pub fn new(entry: &'a Entry, has_vector: bool) -> Self {
        let product = entry.product.as_ref();
        Self {
            id: &entry.id,
            format: FORMAT,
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
        let fares = fares(offers);
        let name = &product.name;
        let region = &product.region;
        let district = &product.district;
        let tags = product.tags.join(",");
        let concepts = product.concepts();
        let facts = product.facts(&entry.stated);
        let popularity = entry.stated.popularity.unwrap_or(0.0).clamp(0.0, f64::MAX);
        let is_on_earth = |at: &Position| at.lat.abs() <= 90.0 && at.lng.abs() <= 180.0;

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
            keys: terms::keys(name),
            spelled: terms::spelled(name),
            starts: terms::starts(name),
            family: terms::family(name),
            facts: fact_terms(product.category, &facts, popularity),
            // Rounded, so that it comes back from the engine as it went in.
            appeal: (1e4 * (popularity.ln_1p() + facts.kind.draw)).round() / 1e4,
            position: product.position().filter(is_on_earth).map(Point::from),
            offers,
            prices: fares.iter().map(|fare| fare.price).collect(),
            fares,
            attributes: entry.attributes.as_deref(),
        }
    }
}

/// What `data/wishes.toml` may ask for after an `@`.
fn fact_terms(category: Category, facts: &Facts, popularity: f64) -> Vec<&'static str> {
    let is_an_outing = category == Category::Activity
        && facts.plannable == Plannable::Yes
        && facts.kind.draw >= LEAST_DRAW;
    let flags = [
        ("outing", is_an_outing),
        ("known", popularity > 0.0),
        ("indoors", facts.indoors == Some(true)),
        ("evening", facts.times_of_day.contains(&TimeOfDay::Evening)),
        ("low_effort", facts.effort == Effort::Low),
    ];
    let mut terms = vec![category.as_str(), &facts.kind.name];
    terms.extend(
        flags
            .iter()
            .filter(|(_, holds)| *holds)
            .map(|(term, _)| term),
    );
    terms.extend(facts.suits.iter().map(|audience| audience.as_str()));
    terms
}

fn fares(offers: &[i64]) -> Vec<Fare> {
    let mut by_price = BTreeMap::<Won, Vec<i64>>::new();
    for offer in offers {
        let days = by_price.entry(offer.rem_euclid(DAY)).or_default();
        days.push(offer.div_euclid(DAY));
    }
    let fares = by_price.into_iter();
    fares.map(|(price, days)| Fare { price, days }).collect()
}
