//! Generated stock, for products that came without any.

use std::{
    fmt::Display,
    ops::{Range, RangeInclusive},
    path::Path,
};

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};
use serde_json::json;
use waypost_shared::search::Category;

use super::{
    Minute,
    hours::{DAY, Weekday},
    places, writer,
};
use crate::platform::{Error, Result, nfc, postgres::Db};

const MOST_DAYS: i64 = 1100;
const YEARS: Range<i32> = 2000..2200;
const GUESTS: RangeInclusive<u16> = 1..=1000;
const HIGHEST_PRICE: u32 = 1_000_000_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Template {
    stock: Vec<Rule>,
}

/// A product follows the first rule whose selectors all hold. `fill.sql` reads the fields by name.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    // The selectors. One that is left out holds for every product.
    category: Option<Category>,
    region: Option<String>,
    products: Option<Vec<String>>,
    tags: Option<Vec<String>>,

    // What the selected products get.
    #[serde(default)]
    skip: bool,
    price: Option<u32>,
    /// Each product then gets one price between the two, by its id.
    price_up_to: Option<u32>,
    capacity: Option<u16>,
    guests: Option<u16>,
    start: Option<Minute>,
    weekdays: Option<Vec<Weekday>>,
}

impl Rule {
    fn check(&self) -> Result<(), &'static str> {
        if self.skip {
            return Ok(());
        }
        if self.capacity.is_none() {
            return Err("give a capacity, or skip = true");
        }
        if self.guests.is_some_and(|guests| !GUESTS.contains(&guests)) {
            return Err("guests must be 1 to 1000");
        }
        if self.start == Some(Minute(DAY)) {
            return Err("start must be before 24:00");
        }
        if !self.has_valid_prices() {
            return Err("give a price of at most 1,000,000,000, and no price_up_to below it");
        }
        Ok(())
    }

    fn has_valid_prices(&self) -> bool {
        let Some(least) = self.price else {
            return false;
        };
        let most = self.price_up_to.unwrap_or(least);
        least <= most && most <= HIGHEST_PRICE
    }
}

/// Adds one SKU for each open day on which a product has none. Returns how many products and SKUs
/// that was.
pub async fn fill(
    db: &Db,
    template: &Path,
    first: NaiveDate,
    last: NaiveDate,
    dry_run: bool,
) -> Result<(i64, i64)> {
    let rules = read_rules(template)?;
    check_dates(first, last)?;
    if let Some(id) = unknown_product(db, &rules).await? {
        return Err(bad_template(
            template,
            format!("there is no product {id:?}"),
        ));
    }

    let mut tx = writer::begin_alone(db).await?;
    let counts = db
        .rows(include_str!("fill.sql"))
        .bind(json!(rules))
        .bind(first)
        .bind(last)
        .fetch_one(&mut *tx)
        .await?;
    // A dry run gets its counts from the same insert, which dropping `tx` rolls back.
    if !dry_run {
        tx.commit().await?;
        db.query("ANALYZE @product, @sku").execute(&db.pool).await?;
    }
    Ok(counts)
}

/// The template's rules, checked, and with their regions under their usual names.
fn read_rules(path: &Path) -> Result<Vec<Rule>> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| bad_template(path, &error).caused_by(error))?;
    let mut template: Template =
        toml::from_str(&text).map_err(|error| bad_template(path, &error).caused_by(error))?;

    for (number, rule) in (1..).zip(&mut template.stock) {
        if let Err(why) = rule.check() {
            return Err(bad_template(path, format!("rule {number}: {why}")));
        }
        if let Some(region) = &mut rule.region {
            *region = places::usual_name(&nfc(region)).to_owned();
        }
    }
    Ok(template.stock)
}

fn bad_template(path: &Path, why: impl Display) -> Error {
    Error::invalid(&path.display().to_string(), why)
}

fn check_dates(first: NaiveDate, last: NaiveDate) -> Result<()> {
    let days_apart = (last - first).num_days();
    let in_years = YEARS.contains(&first.year()) && YEARS.contains(&last.year());
    if (0..MOST_DAYS).contains(&days_apart) && in_years {
        return Ok(());
    }
    Err(Error::invalid(
        "--to",
        "expected a date from --from to 1,100 days after it, in the years 2000 to 2199",
    ))
}

/// An id that a rule names and the catalog does not have.
async fn unknown_product(db: &Db, rules: &[Rule]) -> Result<Option<String>> {
    let named: Vec<&String> = rules
        .iter()
        .filter_map(|rule| rule.products.as_ref())
        .flatten()
        .collect();
    let unknown = db
        .value(
            "SELECT id FROM unnest($1::text[]) AS id
             EXCEPT
             SELECT id FROM @product",
        )
        .bind(named)
        .fetch_optional(&db.pool)
        .await?;
    Ok(unknown)
}
