//! Checks a shopper's query, and fills in its defaults.

use std::ops::RangeInclusive;

use chrono::{Datelike, NaiveDate};
use waypost_shared::{
    Won,
    search::{Ranking, SearchQuery, Sort},
};

use super::cursor::Cursor;
use crate::{
    catalog::places,
    platform::{Error, Result, nfc, settings::RADII},
    search::{Filter, document::HIGHEST_PRICE, filter::Stretch},
};

const LONGEST_QUERY: usize = 200;
const USUAL_PAGE: u32 = 20;
const LARGEST_PAGE: u32 = 100;
/// In metres.
const USUAL_RADIUS: u32 = 2000;
const YEARS: RangeInclusive<i32> = 2000..=2199;
/// Where a range of dates with no `to` ends.
const LAST_DATE: NaiveDate = NaiveDate::from_ymd_opt(*YEARS.end(), 12, 31).unwrap();

/// A query that can be run.
pub struct Request {
    /// Trimmed and in NFC. It may be empty.
    pub text: String,
    pub filter: Filter,
    /// The SKUs that a hit's price and date are taken from.
    pub stretch: Stretch,
    /// A position or a name, and the metres around it.
    pub near: Option<(String, u32)>,
    pub ranking: Ranking,
    pub order: Order,
    pub limit: usize,
    pub after: Option<Cursor>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Order {
    Relevance,
    /// By one measure, which popularity does not bend: distance, likeness, or with neither, id.
    Exactly,
    /// By each product's earliest date on offer.
    Date,
    Price,
}

impl Request {
    pub fn check(query: &SearchQuery, today: NaiveDate) -> Result<Self> {
        let text = checked_text(&query.q)?;
        let limit = checked_limit(query.limit)?;
        let filter = checked_filter(query, today)?;
        let ranking = query.ranking.unwrap_or(Ranking::Hybrid);
        let order = match query.sort {
            Some(Sort::Date) => Order::Date,
            Some(Sort::Price) => Order::Price,
            _ if text.is_empty() || ranking == Ranking::Vectors => Order::Exactly,
            _ => Order::Relevance,
        };
        Ok(Self {
            stretch: Stretch {
                dates: filter.dates.unwrap_or((today, LAST_DATE)),
                prices: filter.prices.unwrap_or((0, HIGHEST_PRICE)),
            },
            near: checked_near(query)?,
            after: query.cursor.as_deref().map(Cursor::decode).transpose()?,
            text,
            filter,
            ranking,
            order,
            limit,
        })
    }
}

fn checked_near(query: &SearchQuery) -> Result<Option<(String, u32)>> {
    let radius = query.radius.unwrap_or(USUAL_RADIUS);
    if !RADII.contains(&radius) {
        let why = format!("expected metres, from {} to {}", RADII.start(), RADII.end());
        return Err(Error::invalid("radius", why));
    }
    match query.near.as_deref().map(tidied) {
        Some(near) if near.chars().count() > LONGEST_QUERY => {
            Err(Error::invalid("near", "it is too long"))
        }
        None if query.radius.is_some() => Err(Error::invalid("radius", "it needs `near`")),
        near => Ok(near.map(|near| (near, radius))),
    }
}

/// What was typed, trimmed and in NFC.
pub fn checked_text(text: &str) -> Result<String> {
    let text = tidied(text);
    if text.chars().count() > LONGEST_QUERY {
        let why = format!("it is longer than the limit of {LONGEST_QUERY} characters");
        return Err(Error::invalid("q", why));
    }
    Ok(text)
}

fn tidied(text: &str) -> String {
    nfc(text.trim())
}

fn checked_limit(limit: Option<u32>) -> Result<usize> {
    let limit = limit.unwrap_or(USUAL_PAGE);
    if !(1..=LARGEST_PAGE).contains(&limit) {
        let why = format!("{limit} is out of range; expected 1 to {LARGEST_PAGE}");
        return Err(Error::invalid("limit", why));
    }
    Ok(limit as usize)
}

fn checked_filter(query: &SearchQuery, today: NaiveDate) -> Result<Filter> {
    let tag = query.tag.as_deref().map(tidied);
    let region = query.region.as_deref().map(tidied);
    Ok(Filter {
        category: query.category,
        tag: tag.map(|tag| tag.to_lowercase()),
        region: region.map(|region| places::usual_name(&region).into()),
        district: query.district.as_deref().map(tidied),
        dates: checked_dates(query, today)?,
        prices: checked_prices(query)?,
        concept: None,
    })
}

/// Sorting by date needs a range of dates, even if the query gives none.
fn checked_dates(query: &SearchQuery, today: NaiveDate) -> Result<Option<(NaiveDate, NaiveDate)>> {
    let first = match (query.from, query.to) {
        (Some(from), _) => from,
        // A `to` in the past asks for that one day.
        (None, Some(to)) => today.min(to),
        (None, None) => today,
    };
    let last = query.to.unwrap_or(LAST_DATE);
    // `to` comes first, since `first` may have been taken from it.
    check_year("to", last)?;
    check_year("from", first)?;
    if last < first {
        return Err(Error::invalid("to", "it is before `from`"));
    }
    let is_dated = query.from.is_some() || query.to.is_some() || query.sort == Some(Sort::Date);
    Ok(is_dated.then_some((first, last)))
}

fn check_year(field: &str, date: NaiveDate) -> Result<()> {
    if !YEARS.contains(&date.year()) {
        let why = format!("expected a year from {} to {}", YEARS.start(), YEARS.end());
        return Err(Error::invalid(field, why));
    }
    Ok(())
}

fn checked_prices(query: &SearchQuery) -> Result<Option<(Won, Won)>> {
    if query.min_price.is_none() && query.max_price.is_none() {
        return Ok(None);
    }
    let least = query.min_price.unwrap_or(0);
    // A higher price would reach into the next day's offers.
    let most = query.max_price.unwrap_or(HIGHEST_PRICE).min(HIGHEST_PRICE);
    if !(0..=HIGHEST_PRICE).contains(&least) {
        let why = "expected whole won, not below 0";
        return Err(Error::invalid("min_price", why));
    }
    if most < least {
        return Err(Error::invalid("max_price", "it is below `min_price`"));
    }
    Ok(Some((least, most)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const TODAY: NaiveDate = NaiveDate::from_ymd_opt(2027, 8, 14).unwrap();

    fn check(query: Value) -> Result<Request> {
        Request::check(&serde_json::from_value(query).unwrap(), TODAY)
    }

    #[test]
    fn sorting_by_date_counts_from_today() {
        let request = check(json!({ "sort": "date" })).unwrap();
        assert_eq!(
            (request.order, request.stretch.dates.0),
            (Order::Date, TODAY)
        );
    }

    #[test]
    fn a_refusal_names_the_field_that_was_given() {
        for (query, field) in [
            (json!({ "to": "1999-01-01" }), "to"),
            (json!({ "from": "2200-01-01" }), "from"),
            (json!({ "min_price": -1 }), "min_price"),
            (json!({ "max_price": -1 }), "max_price"),
            (json!({ "limit": 0 }), "limit"),
            (json!({ "near": "서면", "radius": 2 }), "radius"),
        ] {
            let error = check(query).err().unwrap();
            assert_eq!(error.members(), Some(&json!({ "field": field })));
        }
    }
}
