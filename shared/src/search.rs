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
        Price = "price",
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
    /// A position such as `35.158,129.160`, or the name of a place.
    pub near: Option<String>,
    /// Metres around `near`; 2,000 if not given.
    pub radius: Option<u32>,
    /// The date and price filters must all hold for one and the same SKU. With no dates, they look
    /// at today and later.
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
    /// The hits of all pages.
    #[serde(default)]
    pub total: u64,
    #[serde(default)]
    pub facets: Facets,
    /// What was searched for in place of a text that found nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub corrected: Option<String>,
    /// The place that the text was taken to name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub area: Option<String>,
    /// Set when nothing matches, when the hits match only in part, or when the search had to do
    /// without something.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// How the hits of all pages divide. The largest group is first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Facets {
    pub category: Vec<Facet>,
    pub district: Vec<Facet>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Facet {
    pub value: String,
    pub count: u64,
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
    /// Of the SKUs to come that pass the filters; null if there are none.
    #[serde(default)]
    pub lowest_price: Option<i64>,
    /// Of the same SKUs.
    #[serde(default)]
    pub next_date: Option<NaiveDate>,
    /// In a straight line from `near`, or from the area that the text names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub distance_m: Option<u32>,
    /// The shop's own facts about the product.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(value_type = Object))]
    pub attributes: serde_json::Map<String, serde_json::Value>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Suggestions {
    pub suggestions: Vec<String>,
    /// What was completed in place of a text that completes nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub corrected: Option<String>,
}
