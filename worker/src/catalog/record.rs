//! Products and SKUs on their way into the catalog.

use chrono::NaiveDate;
use serde_json::{Map, Value};
use waypost_shared::{Instant, Won, search::Category};

use super::{Hours, Minute, Position, facts::Stated};

/// A product whose every field has been checked.
#[derive(Debug, Clone, PartialEq)]
pub struct NewProduct {
    pub id: String,
    pub category: Category,
    pub name: String,
    pub description: String,
    pub region: String,
    pub district: String,
    pub position: Option<Position>,
    pub tags: Vec<String>,
    /// `None` takes the category's default.
    pub duration_min: Option<i64>,
    pub min_age: i64,
    /// `None` is unknown.
    pub hours: Option<Hours>,
    /// The shop's own facts, which are only stored and given back.
    pub attributes: Map<String, Value>,
    pub hidden: bool,
    /// Over all SKUs of one showing.
    pub holder_limit: Option<i64>,
    pub facts: Stated,
}

/// A SKU whose every field has been checked. Whether its product exists is not yet known.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct NewSku {
    pub id: String,
    pub product_id: String,
    pub date: NaiveDate,
    pub start: Option<Minute>,
    pub price: Won,
    /// How many people one unit is for.
    pub guests: i64,
    pub capacity: i64,
    /// `None` for stock that is only counted.
    pub seats: Option<Vec<String>>,
    /// `None` takes the worker's setting.
    pub holder_limit: Option<i64>,
    pub grade: Option<String>,
    /// The SKUs of one showing and section draw on the same seats, or on one capacity.
    pub section: Option<String>,
    /// The seats after which an aisle runs.
    pub aisles: Option<Vec<String>>,
    pub sale_from: Option<Instant>,
    pub sale_until: Option<Instant>,
    /// The last day of a pass.
    pub valid_until: Option<NaiveDate>,
}
