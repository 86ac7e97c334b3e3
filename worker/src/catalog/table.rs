//! The two tables of the catalog, and the one list of each table's columns.
//!
//! Staging, comparing, merging and exporting all take their columns from here, so a new column
//! needs one line in one list.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use waypost_shared::Instant;

use self::IfOmitted::{FillIn, Guess, Keep, Never};
use super::{
    Hours, Minute,
    record::{NewProduct, NewSku},
};

/// The columns of `product` beside its id.
#[rustfmt::skip]
pub const PRODUCT: &[Binding<NewProduct>] = &[
    bind("category",     Never, |p| Cell::Text(p.category.as_str())),
    bind("name",         Never, |p| Cell::Text(&p.name)),
    bind("description",  Keep,  |p| Cell::Text(&p.description)),
    bind("region",       Never, |p| Cell::Text(&p.region)),
    bind("district",     Keep,  |p| Cell::Text(&p.district)),
    bind("lat",          Keep,  |p| p.position.map_or(Cell::Null, |at| Cell::Float(at.lat))),
    bind("lng",          Keep,  |p| p.position.map_or(Cell::Null, |at| Cell::Float(at.lng))),
    bind("tags",         Keep,  |p| Cell::List(&p.tags)),
    bind("duration_min", Guess, |p| p.duration_min.map_or(Cell::Null, Cell::Integer)),
    bind("min_age",      Keep,  |p| Cell::Integer(p.min_age)),
    bind("hours",        Keep,  |p| p.hours.as_ref().map_or(Cell::Null, Cell::Hours)),
    bind("attributes",   Keep,  |p| Cell::Object(&p.attributes)),
    bind("hidden",       Keep,  |p| Cell::Boolean(p.hidden)),
    bind("holder_limit", Keep,  |p| p.holder_limit.map_or(Cell::Null, Cell::Integer)),
    bind("popularity",   Keep,  |p| p.facts.popularity.map_or(Cell::Null, Cell::Float)),
    bind("plannable",    Keep,  |p| p.facts.plannable.map_or(Cell::Null, Cell::Boolean)),
    bind("place_kind",   Keep,  |p| p.facts.place_kind.as_deref().map_or(Cell::Null, Cell::Text)),
    bind("indoors",      Keep,  |p| p.facts.indoors.map_or(Cell::Null, Cell::Boolean)),
    bind("effort",       Keep,  |p| p.facts.effort.as_deref().map_or(Cell::Null, Cell::Text)),
    bind("seasons",      Keep,  |p| p.facts.seasons.as_deref().map_or(Cell::Null, Cell::List)),
    bind("times_of_day", Keep,  |p| p.facts.times_of_day.as_deref().map_or(Cell::Null, Cell::List)),
    bind("suits",        Keep,  |p| p.facts.suits.as_deref().map_or(Cell::Null, Cell::List)),
];

/// The columns of `sku` beside its id. `sold` and `version` are left out, as only sales and
/// triggers may write them.
#[rustfmt::skip]
pub const SKU: &[Binding<NewSku>] = &[
    bind("product_id",   Never,  |s| Cell::Text(&s.product_id)),
    bind("date",         Never,  |s| Cell::Date(s.date)),
    bind("start",        FillIn, |s| s.start.map_or(Cell::Null, Cell::Time)),
    bind("price",        Never,  |s| Cell::Integer(s.price)),
    bind("guests",       Keep,   |s| Cell::Integer(s.guests)),
    bind("capacity",     Never,  |s| Cell::Integer(s.capacity)),
    bind("seats",        Keep,   |s| s.seats.as_deref().map_or(Cell::Null, Cell::List)),
    bind("holder_limit", Keep,   |s| s.holder_limit.map_or(Cell::Null, Cell::Integer)),
    bind("grade",        Keep,   |s| s.grade.as_deref().map_or(Cell::Null, Cell::Text)),
    bind("section",      Keep,   |s| s.section.as_deref().map_or(Cell::Null, Cell::Text)),
    bind("aisles",       Keep,   |s| s.aisles.as_deref().map_or(Cell::Null, Cell::List)),
    bind("sale_from",    Keep,   |s| s.sale_from.map_or(Cell::Null, Cell::Instant)),
    bind("sale_until",   Keep,   |s| s.sale_until.map_or(Cell::Null, Cell::Instant)),
    bind("valid_until",  Keep,   |s| s.valid_until.map_or(Cell::Null, Cell::Date)),
];

/// A table of the catalog. As text it is its name in SQL.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Table {
    Product,
    Sku,
}

impl Table {
    /// Products come first, since a SKU refers to its product.
    pub const ALL: [Self; 2] = [Self::Product, Self::Sku];

    /// Its columns beside the id.
    pub fn columns(self) -> Vec<Column> {
        match self {
            Self::Product => PRODUCT.iter().map(|binding| binding.column).collect(),
            Self::Sku => SKU.iter().map(|binding| binding.column).collect(),
        }
    }

    /// What one of its columns is called in a file that has the columns of both tables.
    pub fn field_of(self, column: &'static str) -> &'static str {
        match (self, column) {
            (Self::Sku, "id") => "sku_id",
            (Self::Product, "holder_limit") => "product_holder_limit",
            _ => column,
        }
    }

    /// The names of its columns beside the id.
    pub fn column_names(self) -> Vec<&'static str> {
        self.columns().iter().map(|column| column.name).collect()
    }
}

/// A column that is written from outside.
#[derive(Debug, Clone, Copy)]
pub struct Column {
    pub name: &'static str,
    pub if_omitted: IfOmitted,
}

/// What becomes of a stored value when the source of a record has no such column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IfOmitted {
    /// Every record has a value of its own, even if it was worked out from another column.
    Never,
    /// The stored value stays, since the record holds only a default.
    Keep,
    /// The stored value stays unless the record has one from elsewhere, such as the time in a date.
    FillIn,
    /// The stored value stays if there is one, since the record holds at most a guess.
    Guess,
}

/// A column, and where a record of type `R` has its value.
pub struct Binding<R> {
    column: Column,
    pub cell: fn(&R) -> Cell<'_>,
}

const fn bind<R>(
    name: &'static str,
    if_omitted: IfOmitted,
    cell: fn(&R) -> Cell<'_>,
) -> Binding<R> {
    let column = Column { name, if_omitted };
    Binding { column, cell }
}

/// A record as a JSON object, with the names of its table's columns.
pub fn as_object<R>(id: &str, record: &R, bindings: &[Binding<R>]) -> Map<String, Value> {
    let mut object = Map::from_iter([("id".into(), id.into())]);
    for binding in bindings {
        object.insert(binding.column.name.into(), json!((binding.cell)(record)));
    }
    object
}

/// A record's value for one column.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(untagged)]
pub enum Cell<'a> {
    Null,
    Boolean(bool),
    Text(&'a str),
    Integer(i64),
    Float(f64),
    Date(NaiveDate),
    Time(Minute),
    Instant(Instant),
    List(&'a [String]),
    Hours(&'a Hours),
    Object(&'a Map<String, Value>),
}
