//! A mapping as its TOML file states it, before it has met a header.

use std::{collections::BTreeMap, fmt::Display};

use serde::Deserialize;

use super::Field;
use crate::platform::{Error, Result};

/// A mapping that is built into the program.
struct Ready {
    name: &'static str,
    text: &'static str,
}

/// In the order in which they are tried on a header.
const READY: [Ready; 7] = [
    Ready {
        name: "tourapi",
        text: include_str!("../mappings/tourapi.toml"),
    },
    Ready {
        name: "busan-food",
        text: include_str!("../mappings/busan-food.toml"),
    },
    Ready {
        name: "busan-food-older",
        text: include_str!("../mappings/busan-food-older.toml"),
    },
    Ready {
        name: "national-performances",
        text: include_str!("../mappings/national-performances.toml"),
    },
    Ready {
        name: "national-attractions",
        text: include_str!("../mappings/national-attractions.toml"),
    },
    Ready {
        name: "visit-busan",
        text: include_str!("../mappings/visit-busan.toml"),
    },
    Ready {
        name: "sights-audience",
        text: include_str!("../mappings/sights-audience.toml"),
    },
];

/// Where a kind of file keeps its fields. A field that it leaves out is found by its usual names,
/// so the default mapping is the usual names alone.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mapping {
    /// A ready mapping's name or a file's path. The default mapping's is empty.
    #[serde(skip)]
    pub name: String,
    pub(super) columns: BTreeMap<Field, Choices>,
    /// Values that every row gets.
    pub(super) constants: BTreeMap<Field, toml::Value>,
    /// Replacements for a field's values. A key that ends in `*` is a prefix.
    values: BTreeMap<Field, BTreeMap<String, String>>,
    /// The columns that a missing id is made from.
    pub(super) identity: Vec<String>,
    /// Fields that are left out and counted when they cannot be read.
    pub lenient: Vec<Field>,
    /// A product with no duration gets the usual one of its kind of place.
    pub usual_lengths: bool,
}

impl Mapping {
    /// A ready mapping by its name, or a TOML file.
    pub fn open(name: &str) -> Result<Self> {
        if let Some(ready) = READY.iter().find(|ready| ready.name == name) {
            return Self::parse(name, ready.text);
        }
        let text = std::fs::read_to_string(name).map_err(|error| {
            let ready = READY.map(|ready| ready.name).join(", ");
            bad_mapping(name, format!("{error}; the ready ones are {ready}")).caused_by(error)
        })?;
        Self::parse(name, &text)
    }

    /// Every ready mapping.
    pub(super) fn ready() -> Result<Vec<Self>> {
        READY
            .iter()
            .map(|ready| Self::parse(ready.name, ready.text))
            .collect()
    }

    fn parse(name: &str, text: &str) -> Result<Self> {
        let mut mapping: Self =
            toml::from_str(text).map_err(|error| bad_mapping(name, &error).caused_by(error))?;
        mapping.name = name.into();
        Ok(mapping)
    }

    /// The columns that a file must have for this mapping to be used.
    pub(super) fn columns_named(&self) -> Vec<String> {
        let mut names = Vec::new();
        for template in self.columns.values().flat_map(Choices::templates) {
            for part in template.parts() {
                if let Part::Column(name) = part {
                    names.push(name.to_owned());
                }
            }
        }
        names.extend(self.identity.iter().cloned());
        names
    }

    /// What replaces this value of a field: its own entry, or else that of its longest prefix.
    pub fn translate(&self, field: Field, value: &str) -> Option<&str> {
        let replacements = self.values.get(&field)?;
        if let Some(replacement) = replacements.get(value) {
            return Some(replacement);
        }
        // `*` sorts before digits and letters, so going backwards meets `EX03*` before `EX*`.
        for (key, replacement) in replacements.iter().rev() {
            if let Some(prefix) = key.strip_suffix('*')
                && value.starts_with(prefix)
            {
                return Some(replacement);
            }
        }
        None
    }
}

fn bad_mapping(name: &str, why: impl Display) -> Error {
    Error::invalid("--mapping", format!("{name}: {why}"))
}

/// Where a mapping takes one field from.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a column's name, or a list of them")]
pub enum Choices {
    One(Template),
    /// Each row uses the first that is not empty in it.
    FirstFilled(Vec<Template>),
}

impl Choices {
    /// The choices, in the order in which they are tried.
    pub fn templates(&self) -> &[Template] {
        match self {
            Self::One(template) => std::slice::from_ref(template),
            Self::FirstFilled(templates) => templates,
        }
    }
}

/// Text with the names of columns in braces, such as `tourapi-{contentid}`.
#[derive(Deserialize)]
#[serde(from = "String")]
pub struct Template(String);

/// A stretch of a [`Template`].
pub enum Part<'a> {
    Text(&'a str),
    Column(&'a str),
}

impl From<String> for Template {
    /// Text without braces is the name of one column.
    fn from(text: String) -> Self {
        if text.contains('{') {
            Self(text)
        } else {
            Self(format!("{{{text}}}"))
        }
    }
}

impl Template {
    /// Text and columns by turns, starting with text. A part may be empty.
    pub fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        let stretches = self.0.split(['{', '}']).enumerate();
        stretches.map(|(index, stretch)| match index % 2 {
            0 => Part::Text(stretch),
            _ => Part::Column(stretch),
        })
    }
}
