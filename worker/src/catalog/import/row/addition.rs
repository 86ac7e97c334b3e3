//! What a row of an enriching file adds to a product that it names without an id.

use waypost_shared::search::Category;

use super::{Doubts, Row, cell::list, facts, product};
use crate::catalog::{
    Hours, Position,
    facts::Stated,
    import::{
        mapping::{self, Field},
        values::Read,
    },
};

/// A field that is empty here leaves the product's as it is.
pub struct Addition {
    pub name: String,
    /// `None` if the file does not know where the place is.
    pub position: Option<Position>,
    /// Only products of this category are meant, if it is given.
    pub category: Option<Category>,
    pub description: String,
    pub tags: Vec<String>,
    pub duration_min: Option<i64>,
    pub min_age: Option<i64>,
    pub hours: Option<Hours>,
    pub facts: Stated,
}

impl Addition {
    pub fn read(row: &Row, doubts: &mut Doubts) -> Read<Self> {
        Ok(Self {
            name: row.required(Field::Name, |name| Ok(name.to_owned()))?,
            position: product::position(row, doubts)?,
            category: row.optional(Field::Category, mapping::category)?,
            description: row.text(Field::Description)?.into_owned(),
            tags: row.lenient(Field::Tags, doubts, list)?.unwrap_or_default(),
            duration_min: product::duration(row, doubts)?,
            min_age: product::min_age(row, doubts)?,
            hours: product::hours(row, doubts)?,
            facts: facts::read(row, doubts)?,
        })
    }
}
