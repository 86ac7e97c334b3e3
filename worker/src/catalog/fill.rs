//! Generated stock, for products that came without any.

use std::path::Path;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use serde_json::json;
use waypost_shared::search::Category;

use super::{Minute, hours::Weekday, places};
use crate::platform::{Error, Result, nfc, postgres::Db};

const MOST_DAYS: i64 = 1100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Template {
    stock: Vec<Rule>,
}

/// A product follows the first rule whose selectors all hold.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    category: Option<Category>,
    region: Option<String>,
    products: Option<Vec<String>>,
    tags: Option<Vec<String>>,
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
    fn check(&mut self) -> Result<(), &'static str> {
        self.region = self
            .region
            .as_deref()
            .map(|region| places::usual_name(&nfc(region)).into());
        match (self.price, self.price_up_to.or(self.price)) {
            _ if self.skip => Ok(()),
            _ if self.capacity.is_none() => Err("give a capacity, or skip = true"),
            _ if !(1..=1000).contains(&self.guests.unwrap_or(1)) => Err("guests must be 1 to 1000"),
            _ if self.start == Some(Minute(1440)) => Err("start must be before 24:00"),
            (Some(least), Some(most)) if least <= most && most <= 1_000_000_000 => Ok(()),
            _ => Err("give a price of at most 1,000,000,000, and no price_up_to below it"),
        }
    }
}

/// Adds one SKU for each open day on which a product has none. Returns how many products and SKUs that was.
pub async fn fill(
    db: &Db,
    template: &Path,
    first: NaiveDate,
    last: NaiveDate,
    dry_run: bool,
) -> Result<(i64, i64)> {
    let wrong = |why: &dyn std::fmt::Display| Error::invalid(&template.display().to_string(), why);
    let text = std::fs::read_to_string(template).map_err(|error| wrong(&error))?;
    let mut rules = toml::from_str::<Template>(&text)
        .map_err(|error| wrong(&error))?
        .stock;
    for (number, rule) in (1..).zip(&mut rules) {
        rule.check()
            .map_err(|why| wrong(&format!("rule {number}: {why}")))?;
    }
    if !(0..MOST_DAYS).contains(&(last - first).num_days())
        || [first, last]
            .iter()
            .any(|day| !(2000..2200).contains(&chrono::Datelike::year(day)))
    {
        return Err(Error::invalid(
            "--to",
            "expected a date from --from to 1,100 days after it, in the years 2000 to 2199",
        ));
    }
    let named: Vec<_> = rules
        .iter()
        .flat_map(|rule| rule.products.iter().flatten())
        .collect();
    let unknown = db
        .value::<String>("SELECT id FROM unnest($1::text[]) AS id EXCEPT SELECT id FROM @product");
    if let Some(id) = unknown.bind(named).fetch_optional(&db.pool).await? {
        return Err(wrong(&format!("there is no product {id:?}")));
    }
    let mut tx = db.begin_patiently().await?;
    db.serialize(&mut tx, "import").await?;
    let counts = db
        .rows(include_str!("fill.sql"))
        .bind(json!(rules))
        .bind(first)
        .bind(last)
        .fetch_one(&mut *tx)
        .await?;
    if !dry_run {
        tx.commit().await?;
        db.query("ANALYZE @product, @sku").execute(&db.pool).await?;
    }
    Ok(counts)
}
