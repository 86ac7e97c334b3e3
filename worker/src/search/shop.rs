//! The shop's search box: paged results and autocomplete.

use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD};
use chrono::{Datelike, Days, NaiveDate};
use serde_json::{Value, json};
use waypost_shared::search::{Hit, Hits, Ranking, SearchQuery, Sort, Suggestions};

use super::{
    Filter, Ranked, Search,
    document::DAY,
    query::{MOST_DAYS, words_query},
    terms,
};
use crate::{
    catalog::places,
    platform::{Error, Result, nfc},
};

const LONGEST_QUERY: usize = 200;
/// How far down each ranking a search by relevance goes.
const DEPTH: usize = 200;
const SUGGESTIONS: usize = 10;

/// The last hit of the page before: its score and id.
type Cursor = (f64, String);

impl Search {
    pub async fn search(&self, query: &SearchQuery) -> Result<Hits> {
        let (text, limit) = (checked_text(&query.q)?, query.limit.unwrap_or(20) as usize);
        if !(1..=100).contains(&limit) {
            return Err(Error::invalid(
                "limit",
                format!("{limit} is out of range; expected 1 to 100"),
            ));
        }
        let filter = self.filter(query)?;
        let cursor = query.cursor.as_deref().map(read_cursor).transpose()?;
        self.layout().await?;

        let mut note = None;
        let by_date = filter.dates.filter(|_| query.sort == Some(Sort::Date));
        let mut found = if by_date.is_some() || text.is_empty() {
            self.listed(&text, &filter, by_date.is_some(), cursor, limit + 1)
                .await?
        } else {
            let ranking = query.ranking.unwrap_or(Ranking::Hybrid);
            let vector = match ranking {
                Ranking::Words => None,
                _ => self
                    .query_vector(&text)
                    .await?
                    .map_err(|why| note = Some(format!("ranked by words alone: {why}")))
                    .ok(),
            };
            let words = (ranking != Ranking::Vectors || vector.is_none()).then_some(&*text);
            let mut ranked = self
                .rank(words, vector.as_deref(), &filter, DEPTH, false)
                .await?;
            ranked.retain(|hit| {
                cursor
                    .as_ref()
                    .is_none_or(|(score, id)| (-hit.score, &hit.id) > (-score, id))
            });
            ranked
        };
        let more = found.len() > limit;
        found.truncate(limit);
        let next = found.last().filter(|_| more).map(|last| {
            BASE64_URL_SAFE_NO_PAD.encode(json!([last.score.to_bits(), last.id]).to_string())
        });
        let hit = |hit: Ranked| Hit {
            date: by_date
                .map(|(first, _)| first + Days::new(MOST_DAYS.saturating_sub(hit.score as u64))),
            product_id: hit.id,
            name: hit.name,
            category: hit.category,
            score: hit.score,
            region: hit.region,
            district: hit.district,
        };
        Ok(Hits {
            hits: found.into_iter().map(hit).collect(),
            next,
            note,
        })
    }

    fn filter(&self, query: &SearchQuery) -> Result<Filter> {
        let dated = query.from.is_some() || query.to.is_some() || query.sort == Some(Sort::Date);
        let first = query.from.unwrap_or(
            self.platform
                .settings
                .today()
                .min(query.to.unwrap_or(NaiveDate::MAX)),
        );
        let last = query
            .to
            .unwrap_or(NaiveDate::from_yo_opt(2199, 365).unwrap_or_default());
        let (least, most) = (
            query.min_price.unwrap_or(0),
            query.max_price.unwrap_or(DAY - 1).min(DAY - 1),
        );
        for (wrong, field, why) in [
            (
                !(2000..2200).contains(&last.year()),
                "to",
                "expected a year from 2000 to 2199",
            ),
            (
                !(2000..2200).contains(&first.year()),
                "from",
                "expected a year from 2000 to 2199",
            ),
            (last < first, "to", "it is before `from`"),
            (
                !(0..DAY).contains(&least),
                "min_price",
                "expected whole won, not below 0",
            ),
            (most < least, "max_price", "it is below `min_price`"),
        ] {
            if wrong {
                return Err(Error::invalid(field, why));
            }
        }
        let exact = |text: &Option<String>| text.as_deref().map(|text| nfc(text.trim()));
        Ok(Filter {
            category: query.category,
            tag: exact(&query.tag).map(|tag| tag.to_lowercase()),
            region: exact(&query.region).map(|region| places::usual_name(&region).into()),
            district: exact(&query.district),
            dates: dated.then_some((first, last)),
            prices: (query.min_price.is_some() || query.max_price.is_some())
                .then_some((least, most)),
            concept: None,
        })
    }

    /// By id, or by date: each date scores one less than the day before, and a product takes its best score.
    async fn listed(
        &self,
        text: &str,
        filter: &Filter,
        by_date: bool,
        after: Option<Cursor>,
        size: usize,
    ) -> Result<Vec<Ranked>> {
        let (mut clauses, scored) = if by_date {
            let days = filter.by_day().zip((1..=MOST_DAYS).rev());
            let days: Vec<Value> = days
                .map(|(day, score)| json!({"constant_score": {"filter": day, "boost": score}}))
                .collect();
            (
                Filter {
                    prices: None,
                    ..filter.clone()
                }
                .clauses(),
                json!({"dis_max": {"queries": days}}),
            )
        } else {
            (filter.clauses(), json!({"match_all": {}}))
        };
        clauses.extend((!text.is_empty()).then(|| words_query(text, "2<60%")));
        let mut body = json!({"query": {"bool": {"filter": clauses, "must": scored}}, "sort": ["_score", "id"]});
        if let Some(after) = after {
            body["search_after"] = json!(after);
        }
        Ok(self
            .fetch(body, size)
            .await?
            .into_iter()
            .map(|(hit, score)| Ranked { score, ..hit })
            .collect())
    }

    /// Place names, then product names, with a word that begins as typed or has those initial consonants.
    pub async fn suggest(&self, typed: &str) -> Result<Suggestions> {
        let prefix = terms::prefix(&checked_text(typed)?);
        if prefix.is_empty() {
            return Ok(Suggestions::default());
        }
        self.layout().await?;
        let query = json!({"query": {"bool": {"filter": [{"prefix": {"starts": prefix}}]}}, "sort": ["id"]});
        let names: Vec<_> = self
            .fetch(query, SUGGESTIONS * 3)
            .await?
            .into_iter()
            .map(|(hit, _)| hit.name)
            .collect();
        let places = places::regions().iter().flat_map(|region| {
            region
                .landmarks
                .iter()
                .map(|names| names[0])
                .chain([region.name])
        });
        let places = places.filter(|place| {
            terms::starts(place)
                .iter()
                .any(|start| start.starts_with(&prefix))
        });
        let sold_there = places
            .filter(|place| names.iter().any(|name| name.contains(place)))
            .map(String::from);
        let mut seen = std::collections::HashSet::new();
        let suggestions = sold_there
            .chain(names.iter().cloned())
            .filter(|text| seen.insert(text.clone()));
        Ok(Suggestions {
            suggestions: suggestions.take(SUGGESTIONS).collect(),
        })
    }
}

fn checked_text(text: &str) -> Result<String> {
    let text = nfc(text.trim());
    if text.chars().count() > LONGEST_QUERY {
        return Err(Error::invalid(
            "q",
            format!("it is longer than the limit of {LONGEST_QUERY} characters"),
        ));
    }
    Ok(text)
}

fn read_cursor(text: &str) -> Result<Cursor> {
    let cursor = BASE64_URL_SAFE_NO_PAD
        .decode(text)
        .ok()
        .and_then(|json| serde_json::from_slice::<(u64, String)>(&json).ok());
    let cursor = cursor
        .map(|(bits, id)| (f64::from_bits(bits), id))
        .filter(|(score, _)| score.is_finite());
    cursor.ok_or_else(|| Error::invalid("cursor", "it is not the `next` of an earlier page"))
}
