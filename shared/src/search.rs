//! A search and its results.
//!
//! Doc comments on the types with an `openapi` derive are published in the OpenAPI document.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::named_enum;

named_enum! {
    #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
    Category {
        Lodging = "lodging",
        Food = "food",
        Activity = "activity",
        Performance = "performance",
    }
}

named_enum! {
    #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
    Sort {
        Relevance = "relevance",
        Date = "date",
    }
}

named_enum! {
    #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
    Ranking {
        Hybrid = "hybrid",
        Words = "words",
        Vectors = "vectors",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
pub struct SearchQuery {
    /// Up to 200 characters. Empty lists whatever passes the filters.
    pub q: String,
    pub category: Option<Category>,
    /// A tag or genre.
    #[serde(alias = "genre")]
    pub tag: Option<String>,
    pub region: Option<String>,
    pub district: Option<String>,
    /// The date and price filters must all hold for one and the same SKU.
    pub from: Option<NaiveDate>,
    pub to: Option<NaiveDate>,
    pub min_price: Option<i64>,
    pub max_price: Option<i64>,
    pub sort: Option<Sort>,
    pub ranking: Option<Ranking>,
    /// 1 to 100; 20 if not given.
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Hits {
    pub hits: Vec<Hit>,
    #[serde(default)]
    pub next: Option<String>,
    /// Set when the ranking had to do without vectors.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Hit {
    pub product_id: String,
    pub name: String,
    pub category: Category,
    pub score: f64,
    pub region: String,
    pub district: String,
    /// The earliest date on offer, when sorting by date.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date: Option<NaiveDate>,
    /// The shop's own facts about the product.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(value_type = Object))]
    pub attributes: serde_json::Map<String, serde_json::Value>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Suggestions {
    pub suggestions: Vec<String>,
}
