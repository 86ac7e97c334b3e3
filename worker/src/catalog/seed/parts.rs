//! What fictional products are put together from, as `data/seed.toml` lists it.

use serde::Deserialize;
use waypost_shared::search::Category;

use crate::catalog::Minute;

/// The whole file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parts {
    /// Made-up names of businesses.
    pub names: Vec<String>,
    #[serde(rename = "region")]
    pub regions: Vec<Region>,
    #[serde(rename = "kind")]
    pub kinds: Vec<Kind>,
}

/// A city that gets every kind of product.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Region {
    pub name: String,
    pub id_prefix: String,
    pub neighbourhoods: Vec<Neighbourhood>,
}

/// A real place that products are scattered around.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Neighbourhood {
    pub district: String,
    pub name: String,
    pub lat: f64,
    pub lng: f64,
}

/// A kind of product, such as a guest house or a jazz concert.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kind {
    pub category: Category,
    /// How many of it a region has at scale 1.
    pub copies: u32,
    pub name: String,
    pub description: String,
    pub tags: Vec<String>,
    /// The usual price, which each product varies.
    pub price: i64,
    /// How many people one unit takes, if it is not one.
    pub guests: Option<u32>,
    #[serde(default)]
    pub min_age: u32,
    pub duration_min: Option<u32>,
    /// The opening and closing times of each open day.
    pub hours: Option<Vec<(Minute, Minute)>>,
    /// When a performance begins.
    pub start: Option<Minute>,
}

impl Parts {
    /// Reads the file, which is built into the program.
    pub fn load() -> Self {
        toml::from_str(include_str!("../data/seed.toml")).expect("tested")
    }
}
