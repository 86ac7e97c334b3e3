//! Which products a query may give, as the engine's clauses.

use chrono::{Days, NaiveDate};
use serde_json::{Value, json};
use waypost_shared::{Won, search::Category};

use super::document::{DAY, HIGHEST_PRICE, offer, read_offer};

/// A query that needs a clause for each date looks at no more dates than this.
pub const MOST_DAYS: u64 = 400;

/// Every condition given must hold. The dates and the prices must hold for one and the same SKU.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub category: Option<Category>,
    /// In lower case.
    pub tag: Option<String>,
    /// By its usual name.
    pub region: Option<String>,
    pub district: Option<String>,
    /// The first and the last, both included.
    pub dates: Option<(NaiveDate, NaiveDate)>,
    /// The least and the most, both included.
    pub prices: Option<(Won, Won)>,
    pub concept: Option<String>,
}

impl Filter {
    /// The clauses that a document must all pass. One of them leaves out deleted products.
    pub(super) fn clauses(&self) -> Vec<Value> {
        let exact = [
            ("category", self.category.map(Category::as_str)),
            ("tags", self.tag.as_deref()),
            ("region", self.region.as_deref()),
            ("district", self.district.as_deref()),
            ("concepts", self.concept.as_deref()),
        ];
        let mut clauses = vec![json!({ "term": { "deleted": false } })];
        for (field, value) in exact {
            if let Some(value) = value {
                clauses.push(json!({ "term": { field: value } }));
            }
        }
        clauses.extend(self.sku_clause());
        clauses
    }

    fn sku_clause(&self) -> Option<Value> {
        match (self.dates, self.prices) {
            // Offers sort by date and then by price, so each date's prices are a separate range.
            (Some(_), Some(_)) => Some(json!({ "bool": { "should": self.by_day() } })),
            (Some((first, last)), None) => {
                let lowest = offer(first, 0);
                let highest = offer(last, HIGHEST_PRICE);
                Some(between("offers", lowest, highest))
            }
            (None, Some((least, most))) => Some(between("prices", least, most)),
            (None, None) => None,
        }
    }

    /// For each date in order, the clause for having a SKU on it at an allowed price.
    pub(super) fn by_day(&self) -> Vec<Value> {
        let Some((first, last)) = self.dates else {
            return Vec::new();
        };
        let (least, most) = self.prices.unwrap_or((0, HIGHEST_PRICE));
        first
            .iter_days()
            .take_while(|day| *day <= last && *day < first + Days::new(MOST_DAYS))
            .map(|day| between("offers", offer(day, least), offer(day, most)))
            .collect()
    }
}

/// The SKUs that a shopper could buy and that pass a filter.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub dates: (NaiveDate, NaiveDate),
    pub prices: (Won, Won),
}

impl Stretch {
    /// The date and the price of each of these offers that is in it.
    pub fn among(self, offers: &[i64]) -> impl Iterator<Item = (NaiveDate, Won)> {
        let Self { dates, prices } = self;
        let offers = offers.iter().copied().filter_map(read_offer);
        offers.filter(move |(date, price)| {
            (dates.0..=dates.1).contains(date) && (prices.0..=prices.1).contains(price)
        })
    }

    /// The sort by each product's lowest price in it. One that has none comes last.
    pub fn by_lowest_price(self) -> Value {
        let fares = json!({ "path": "fares", "filter": self.fare_clause() });
        json!({ "fares.price": { "mode": "min", "nested": fares, "missing": DAY } })
    }

    /// The clause for having a SKU in it, however far off its last date is.
    pub fn clause(self, has_current_index: bool) -> Value {
        if has_current_index {
            return json!({ "nested": { "path": "fares", "query": self.fare_clause() } });
        }
        // A product that has no earlier SKU needs only a price that passes.
        let past = between("offers", i64::MIN, offer(self.dates.0, 0) - 1);
        let filter = Filter {
            dates: Some(self.dates),
            prices: Some(self.prices),
            ..Filter::default()
        };
        let mut ways = filter.by_day();
        ways.push(json!({ "bool": { "must_not": past } }));
        json!({ "bool": { "should": ways } })
    }

    fn fare_clause(self) -> Value {
        let [first, last] = [self.dates.0, self.dates.1].map(|it| it.to_epoch_days().into());
        let prices = between("fares.price", self.prices.0, self.prices.1);
        json!({ "bool": { "filter": [between("fares.days", first, last), prices] } })
    }
}

fn between(field: &str, least: i64, most: i64) -> Value {
    json!({ "range": { field: { "gte": least, "lte": most } } })
}
