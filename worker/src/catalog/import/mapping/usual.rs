//! The names that columns and categories go by without a mapping, from `data/columns.toml`.

use std::{
    collections::{BTreeMap, HashMap},
    sync::LazyLock,
};

use serde::Deserialize;
use waypost_shared::search::Category;

use super::Field;
use crate::catalog::import::values::{Read, folded};

/// Each value is a list of words with a space between them.
#[derive(Deserialize)]
struct Usual {
    names: BTreeMap<Field, String>,
    categories: BTreeMap<Category, String>,
    facts: BTreeMap<String, String>,
}

static USUAL: LazyLock<Usual> =
    LazyLock::new(|| toml::from_str(include_str!("../data/columns.toml")).expect("tested"));

/// A column's name as it is compared: without case, spaces, punctuation or a unit in brackets.
pub fn key(column: &str) -> String {
    let column = folded(column);
    let without_unit = match column.split_once(['(', '[']) {
        Some((name, _unit)) if !name.is_empty() => name,
        _ => &column,
    };
    without_unit.replace(|c: char| !c.is_alphanumeric(), "")
}

/// The field that a column with this [`key`] usually holds.
pub fn field(key_of_column: &str) -> Option<Field> {
    static FIELDS: LazyLock<HashMap<String, Field>> = LazyLock::new(fields_by_key);
    FIELDS.get(key_of_column).copied()
}

fn fields_by_key() -> HashMap<String, Field> {
    let mut fields = HashMap::new();
    for (field, names) in &USUAL.names {
        for name in names.split(' ') {
            fields.insert(key(name), *field);
        }
    }
    // These go in last, so that a field's own name always means that field.
    for field in Field::ALL {
        fields.insert(key(field.as_str()), *field);
    }
    fields
}

/// A category, by its own name or by a usual word for it.
pub fn category(text: &str) -> Read<Category> {
    let text = folded(text);
    for (category, words) in &USUAL.categories {
        if words.split(' ').any(|word| word == text) {
            return Ok(*category);
        }
    }
    text.parse()
        .map_err(|_| "is not a category; expected lodging, food, activity or performance".into())
}

/// Those of a fact's `values` that a word stands for.
pub fn fact_values(word: &str, values: &[impl ToString]) -> Vec<String> {
    let word = folded(word);
    let is_meant =
        |value: &String| *value == word || USUAL.facts[value].split(' ').any(|other| other == word);
    let values = values.iter().map(ToString::to_string);
    values.filter(is_meant).collect()
}
