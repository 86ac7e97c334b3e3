//! Which column holds which field: by the usual names, or by a mapping.

use std::{
    collections::{BTreeMap, HashMap},
    sync::LazyLock,
};

use regex::Regex;
use serde::Deserialize;
use waypost_shared::{named_enum, search::Category};

use super::values::{folded, pattern};
use crate::platform::{Error, Result};

named_enum!(#[serde(try_from = "String")] Field {
    Id = "id", ProductId = "product_id", Category = "category", Name = "name", Description = "description",
    Region = "region", District = "district", Address = "address", Lat = "lat", Lng = "lng", Tags = "tags",
    DurationMin = "duration_min", MinAge = "min_age", Hours = "hours", Skus = "skus",
    SkuId = "sku_id", Date = "date", Start = "start", Price = "price", Guests = "guests", Capacity = "capacity",
    Seats = "seats", HolderLimit = "holder_limit",
});

const READY: [(&str, &str); 5] = [
    ("tourapi", include_str!("mappings/tourapi.toml")),
    ("busan-food", include_str!("mappings/busan-food.toml")),
    (
        "busan-food-older",
        include_str!("mappings/busan-food-older.toml"),
    ),
    (
        "national-performances",
        include_str!("mappings/national-performances.toml"),
    ),
    (
        "national-attractions",
        include_str!("mappings/national-attractions.toml"),
    ),
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mapping {
    #[serde(skip)]
    pub name: String,
    columns: BTreeMap<Field, Choices>,
    constants: BTreeMap<Field, toml::Value>,
    /// Replacements for a field's values. A key that ends in `*` is a prefix.
    values: BTreeMap<Field, BTreeMap<String, String>>,
    /// The columns that a missing id is made from.
    identity: Vec<String>,
    /// Fields that are left out and counted when they cannot be read.
    pub lenient: Vec<Field>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a column's name, or a list of them")]
enum Choices {
    One(String),
    FirstFilled(Vec<String>),
}

#[derive(Clone)]
pub enum Piece {
    Column(usize),
    Text(String),
}

/// A header, understood.
pub struct Layout<'a> {
    pub header: Vec<String>,
    pub mapping: &'a Mapping,
    /// For each field, in the order of `Field::ALL`, its alternatives.
    sources: Vec<Vec<Vec<Piece>>>,
    pub identity: Vec<usize>,
}

#[derive(Deserialize)]
struct Usual {
    names: BTreeMap<Field, String>,
    categories: BTreeMap<String, String>,
}

static USUAL: LazyLock<Usual> =
    LazyLock::new(|| toml::from_str(include_str!("data/columns.toml")).expect("tested"));

fn key(column: &str) -> String {
    let column = folded(column);
    let without_unit = column
        .split(['(', '['])
        .next()
        .filter(|name| !name.is_empty())
        .unwrap_or(&column);
    without_unit.replace(|c: char| !c.is_alphanumeric(), "")
}

fn usual_field(key_of_column: &str) -> Option<Field> {
    static FIELDS: LazyLock<HashMap<String, Field>> = LazyLock::new(|| {
        let others = USUAL
            .names
            .iter()
            .flat_map(|(field, names)| names.split(' ').map(|name| (key(name), *field)));
        others
            .chain(Field::ALL.iter().map(|field| (key(field.as_str()), *field)))
            .collect()
    });
    FIELDS.get(key_of_column).copied()
}

pub fn category(text: &str) -> Result<Category, String> {
    let text = folded(text);
    let named = USUAL
        .categories
        .iter()
        .find(|(_, words)| words.split(' ').any(|word| word == text));
    let name = named.map_or(&text, |(name, _)| name);
    name.parse()
        .map_err(|_| "is not a category; expected lodging, food, activity or performance".into())
}

impl Choices {
    fn templates(&self) -> Vec<String> {
        let all = match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::FirstFilled(all) => all,
        };
        all.iter()
            .map(|text| {
                if text.contains('{') {
                    text.clone()
                } else {
                    format!("{{{text}}}")
                }
            })
            .collect()
    }
}

impl Mapping {
    /// A ready mapping by its name, or a TOML file.
    pub fn open(name: &str) -> Result<Self> {
        let wrong =
            |why: &dyn std::fmt::Display| Error::invalid("--mapping", format!("{name}: {why}"));
        let text = match READY.iter().find(|(ready, _)| *ready == name) {
            Some((_, text)) => (*text).into(),
            None => std::fs::read_to_string(name).map_err(|error| {
                wrong(&format!(
                    "{error}; the ready ones are {}",
                    READY.map(|(name, _)| name).join(", ")
                ))
            })?,
        };
        Ok(Self {
            name: name.into(),
            ..toml::from_str(&text).map_err(|error| wrong(&error))?
        })
    }

    fn wanted(&self) -> Vec<String> {
        let templates = self.columns.values().flat_map(Choices::templates);
        let names = |template: String| {
            template
                .split(['{', '}'])
                .skip(1)
                .step_by(2)
                .map(String::from)
                .collect::<Vec<_>>()
        };
        templates
            .flat_map(names)
            .chain(self.identity.iter().cloned())
            .collect()
    }

    pub fn translate(&self, field: Field, value: &str) -> Option<&str> {
        let values = self.values.get(&field)?;
        let by_prefix = || {
            values.iter().rev().find(|(key, _)| {
                key.strip_suffix('*')
                    .is_some_and(|start| value.starts_with(start))
            })
        };
        values
            .get(value)
            .or_else(|| Some(by_prefix()?.1))
            .map(String::as_str)
    }
}

/// The mapping that was asked for, or else the ready ones and the usual names.
pub struct Mappings {
    candidates: Vec<(Mapping, Vec<String>)>,
    /// For a header that has the columns of no candidate.
    otherwise: usize,
}

impl Mappings {
    pub fn new(chosen: Option<&str>) -> Result<Self> {
        let all = match chosen {
            Some(name) => vec![Mapping::open(name)?],
            None => READY
                .iter()
                .map(|(name, _)| Mapping::open(name))
                .chain([Ok(Mapping::default())])
                .collect::<Result<_>>()?,
        };
        let with_keys = |mapping: Mapping| {
            let keys = mapping.wanted().iter().map(|name| key(name)).collect();
            (mapping, keys)
        };
        Ok(Self {
            otherwise: all.len() - 1,
            candidates: all.into_iter().map(with_keys).collect(),
        })
    }

    fn choose(&self, keys: &[String]) -> &(Mapping, Vec<String>) {
        let fits = self
            .candidates
            .iter()
            .find(|(_, wanted)| wanted.iter().all(|name| keys.contains(name)));
        fits.unwrap_or(&self.candidates[self.otherwise])
    }

    /// How many different cells are names of columns that could be used.
    pub fn known<'t>(&self, cells: impl IntoIterator<Item = &'t str>) -> usize {
        let mut keys: Vec<_> = cells.into_iter().take(1000).map(key).collect();
        keys.sort_unstable();
        keys.dedup();
        let wanted = &self.choose(&keys).1;
        keys.iter()
            .filter(|key| wanted.contains(key) || usual_field(key).is_some())
            .count()
    }

    pub fn layout(&self, header: Vec<String>) -> Result<Layout<'_>, String> {
        let keys: Vec<_> = header.iter().map(|name| key(name)).collect();
        let mapping = &self.choose(&keys).0;
        let find = |name: &str| {
            let exact = header.iter().position(|own| own.trim() == name);
            exact
                .or_else(|| keys.iter().position(|own| *own == key(name)))
                .ok_or_else(|| format!("mapping {} needs a column {name:?}", mapping.name))
        };
        let pieces = |template: &String| {
            let pieces = template
                .split(['{', '}'])
                .enumerate()
                .filter(|(_, text)| !text.is_empty());
            pieces
                .map(|(at, text)| {
                    if at % 2 == 0 {
                        Ok(Piece::Text(text.into()))
                    } else {
                        find(text).map(Piece::Column)
                    }
                })
                .collect()
        };
        let source = |field: &Field| {
            if let Some(choices) = mapping.columns.get(field) {
                return choices.templates().iter().map(pieces).collect();
            } else if let Some(constant) = mapping.constants.get(field) {
                return Ok(vec![vec![Piece::Text(
                    constant
                        .as_str()
                        .map_or_else(|| constant.to_string(), String::from),
                )]]);
            }
            let mut columns: Vec<_> = (0..keys.len())
                .filter(|at| usual_field(&keys[*at]) == Some(*field))
                .collect();
            if columns.len() > 1 && columns.iter().any(|at| keys[*at] == key(field.as_str())) {
                columns.retain(|at| keys[*at] == key(field.as_str()));
            }
            let is_amount = matches!(field, Field::Price | Field::DurationMin);
            let in_other_unit = |at: &&usize| {
                is_amount
                    && pattern!(r"[(\[].*(?:[천만백] ?원|시간|hour|usd|jpy|eur|cny|달러|엔|[$€¥])")
                        .is_match(&folded(&header[**at]))
            };
            if let Some(at) = columns.iter().find(in_other_unit) {
                return Err(format!(
                    "column {:?} is in another unit; convert it to won or minutes",
                    header[*at]
                ));
            }
            match columns[..] {
                [a, b, ..] => Err(format!(
                    "columns {:?} and {:?} could both be the {field}; rename one, or use --mapping",
                    header[a], header[b]
                )),
                _ => Ok(columns.iter().map(|at| vec![Piece::Column(*at)]).collect()),
            }
        };
        let sources = Field::ALL
            .iter()
            .map(source)
            .collect::<Result<_, String>>()?;
        let identity = mapping
            .identity
            .iter()
            .map(|name| find(name))
            .collect::<Result<_, _>>()?;
        Ok(Layout {
            header,
            mapping,
            sources,
            identity,
        })
    }
}

impl Layout<'_> {
    pub fn sources(&self, field: Field) -> &[Vec<Piece>] {
        &self.sources[field as usize]
    }

    pub fn has(&self, field: Field) -> bool {
        !self.sources(field).is_empty()
    }

    fn columns(&self, field: Field) -> impl Iterator<Item = usize> {
        self.sources(field).iter().flatten().filter_map(|piece| {
            if let Piece::Column(at) = piece {
                Some(*at)
            } else {
                None
            }
        })
    }

    /// What the file calls this field.
    pub fn column_name(&self, field: Field) -> &str {
        self.columns(field)
            .next()
            .map_or(field.as_str(), |at| self.header[at].trim())
    }

    /// The named columns that feed none of these fields.
    pub fn unused(&self, fields: &[Field]) -> impl Iterator<Item = &str> {
        let used: Vec<_> = fields
            .iter()
            .flat_map(|field| self.columns(*field))
            .chain(self.identity.iter().copied())
            .collect();
        let names = self
            .header
            .iter()
            .enumerate()
            .filter(move |(at, _)| !used.contains(at));
        names
            .map(|(_, name)| name.trim())
            .filter(|name| !name.is_empty())
    }
}
