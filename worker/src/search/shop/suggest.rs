//! Autocomplete.

use serde::Deserialize;
use serde_json::json;
use waypost_shared::search::Suggestions;

use super::{
    clauses::{at_least, with_appeal, worth},
    request::checked_text,
};
use crate::{
    catalog::places,
    platform::Result,
    search::{Search, terms},
};

const SUGGESTIONS: usize = 10;
/// More than are shown, since several products may share a name.
const NAMES_FETCHED: usize = 3 * SUGGESTIONS;
/// An older index cannot fold a chain's branches together, so more of them are gone through.
const NAMES_FETCHED_UNFOLDED: usize = 300;
/// Puts a sight ahead of a shop of any popularity that is named after it.
const SIGHT: f64 = 100.0;

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl Search {
    /// Place names, then product names, with a word that begins as typed or has those initial
    /// consonants.
    pub async fn suggest(&self, typed: &str) -> Result<Suggestions> {
        let typed = checked_text(typed)?;
        let mut found = Suggestions {
            suggestions: self.complete(&typed).await?,
            corrected: None,
        };
        if found.suggestions.is_empty() {
            let unknown = self.unknown_words(&typed).await?;
            for corrected in self.corrections(&typed, &unknown).await? {
                found.suggestions = self.complete(&corrected).await?;
                if !found.suggestions.is_empty() {
                    found.corrected = Some(corrected);
                    break;
                }
            }
        }
        Ok(found)
    }

    async fn complete(&self, typed: &str) -> Result<Vec<String>> {
        let prefixes = terms::prefixes(typed);
        let prefix = &prefixes[0];
        if prefix.is_empty() {
            return Ok(Vec::new());
        }
        let names = self.names_starting(&prefixes).await?;

        // A place in no product's name could lead to an empty search.
        let is_sold_there = |place: &&str| names.iter().any(|name| name.contains(place));
        let listed = place_names().filter(is_sold_there);
        let mut own = Vec::from_iter(self.vocabulary.place_names());
        own.sort_unstable();
        let places = own
            .into_iter()
            .chain(listed)
            .filter(|it| has_start(it, prefix));
        let mut places = Vec::from_iter(places);
        places.sort_by_key(|place| place.chars().count());

        // One of each family comes first, so that no chain crowds out the rest.
        let is_first = |(at, name): &(usize, &String)| {
            let family = terms::family(name);
            names[..*at].iter().all(|it| terms::family(it) != family)
        };
        let firsts = names
            .iter()
            .enumerate()
            .filter(is_first)
            .map(|(_, name)| name);
        let products = firsts.take(SUGGESTIONS).chain(&names).map(String::as_str);

        let mut chosen: Vec<String> = Vec::new();
        for candidate in places.into_iter().chain(products) {
            if chosen.len() < SUGGESTIONS && chosen.iter().all(|earlier| earlier != candidate) {
                chosen.push(candidate.into());
            }
        }
        Ok(chosen)
    }

    /// Sights first, and then the popular.
    async fn names_starting(&self, prefixes: &[String]) -> Result<Vec<String>> {
        let starting = at_least(
            1,
            prefixes
                .iter()
                .map(|it| json!({ "prefix": { "starts": it } })),
        );
        let is_a_sight = worth(SIGHT, json!({ "term": { "category": "activity" } }));
        let query = json!({ "bool": { "filter": starting, "should": is_a_sight } });
        let body = json!({ "query": with_appeal(query), "sort": ["_score", "id"] });

        // A missing alias must read as an outage, and not as the engine's 404.
        let mut found: Vec<Named> = Vec::new();
        let mut most = NAMES_FETCHED_UNFOLDED;
        if self.layout().await?.is_current() {
            let mut by_family = body.clone();
            by_family["collapse"] = json!({ "field": "family" });
            found = self.fetch(by_family, NAMES_FETCHED, &["name"]).await?;
            most = NAMES_FETCHED;
        }
        if found.len() < SUGGESTIONS {
            found.extend(self.fetch(body, most, &["name"]).await?);
        }
        Ok(found.into_iter().map(|product| product.name).collect())
    }
}

/// The Korean names of each region's landmarks, followed by the region's own.
fn place_names<'a>() -> impl Iterator<Item = &'a str> {
    places::regions().iter().flat_map(|region| {
        let landmarks = region.landmarks.iter().map(|spellings| spellings[0]);
        landmarks.chain([region.name])
    })
}

fn has_start(name: &str, prefix: &str) -> bool {
    let starts = terms::starts(name);
    starts.iter().any(|start| start.starts_with(prefix))
}
