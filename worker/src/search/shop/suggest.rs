//! Autocomplete.

use serde_json::json;
use waypost_shared::search::Suggestions;

use super::request::checked_text;
use crate::{
    catalog::places,
    platform::Result,
    search::{Search, terms},
};

const SUGGESTIONS: usize = 10;
/// More than are shown, since several products may share a name.
const NAMES_FETCHED: usize = 3 * SUGGESTIONS;

impl Search {
    /// Place names, then product names, with a word that begins as typed or has those initial
    /// consonants.
    pub async fn suggest(&self, typed: &str) -> Result<Suggestions> {
        let prefix = terms::prefix(&checked_text(typed)?);
        if prefix.is_empty() {
            return Ok(Suggestions::default());
        }
        // A missing alias must read as an outage, and not as the engine's 404.
        self.layout().await?;

        let body = json!({
            "query": { "bool": { "filter": [{ "prefix": { "starts": prefix } }] } },
            "sort": ["id"],
        });
        let products = self.fetch_in_order(body, NAMES_FETCHED).await?;
        let names: Vec<_> = products.iter().map(|product| &*product.name).collect();
        Ok(Suggestions {
            suggestions: choose(&prefix, &names),
        })
    }
}

fn choose(prefix: &str, product_names: &[&str]) -> Vec<String> {
    let mut candidates = Vec::new();
    for place in place_names() {
        // A place in no product's name could lead to an empty search.
        let is_sold_there = product_names.iter().any(|name| name.contains(place));
        if is_sold_there && has_start(place, prefix) {
            candidates.push(place);
        }
    }
    candidates.extend(product_names);

    let mut chosen: Vec<String> = Vec::new();
    for candidate in candidates {
        let is_new = chosen.iter().all(|earlier| earlier != candidate);
        if is_new && chosen.len() < SUGGESTIONS {
            chosen.push(candidate.into());
        }
    }
    chosen
}

/// The Korean names of each region's landmarks, followed by the region's own.
fn place_names() -> Vec<&'static str> {
    let mut names = Vec::new();
    for region in places::regions() {
        names.extend(region.landmarks.iter().map(|spellings| spellings[0]));
        names.push(region.name);
    }
    names
}

fn has_start(name: &str, prefix: &str) -> bool {
    let starts = terms::starts(name);
    starts.iter().any(|start| start.starts_with(prefix))
}
