//! Filters, and ranking by words and vectors. Users' text only ever becomes terms, never query syntax.

use chrono::{Days, NaiveDate};
use serde::Deserialize;
use serde_json::{Value, json};
use waypost_shared::{Won, search::Category};

use super::{
    Search,
    document::{DAY, offer},
    fusion::{Ranked, fuse},
    terms,
};
use crate::platform::{Kind, Result};

/// A query that needs a clause for each date looks at no more dates than this.
pub const MOST_DAYS: u64 = 400;
const WORD_POINTS: f64 = 25.0;

#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub category: Option<Category>,
    pub tag: Option<String>,
    pub region: Option<String>,
    pub district: Option<String>,
    pub dates: Option<(NaiveDate, NaiveDate)>,
    pub prices: Option<(Won, Won)>,
    pub concept: Option<String>,
}

fn between(field: &str, least: i64, most: i64) -> Value {
    json!({"range": {field: {"gte": least, "lte": most}}})
}

impl Filter {
    pub(super) fn clauses(&self) -> Vec<Value> {
        let exact = [
            ("category", self.category.map(Category::as_str)),
            ("tags", self.tag.as_deref()),
            ("region", self.region.as_deref()),
            ("district", self.district.as_deref()),
            ("concepts", self.concept.as_deref()),
        ];
        let mut clauses = vec![json!({"term": {"deleted": false}})];
        clauses.extend(
            exact
                .iter()
                .filter_map(|(field, value)| Some(json!({"term": {*field: (*value)?}}))),
        );
        clauses.extend(match (self.dates, self.prices) {
            (Some(_), Some(_)) => {
                Some(json!({"bool": {"should": self.by_day().collect::<Vec<_>>()}}))
            }
            (Some((first, last)), None) => {
                Some(between("offers", offer(first, 0), offer(last, DAY - 1)))
            }
            (None, prices) => prices.map(|(least, most)| between("prices", least, most)),
        });
        clauses
    }

    /// For each date in order, the clause for having a SKU on it at an allowed price.
    pub(super) fn by_day(&self) -> impl Iterator<Item = Value> {
        let (least, most) = self.prices.unwrap_or((0, DAY - 1));
        let days = self.dates.into_iter().flat_map(|(first, last)| {
            first
                .iter_days()
                .take_while(move |day| *day <= last && *day < first + Days::new(MOST_DAYS))
        });
        days.map(move |day| between("offers", offer(day, least), offer(day, most)))
    }
}

/// `enough` is the share of the query's own terms that a product must have, unless it has one that the query means.
pub(super) fn words_query(text: &str, enough: &str) -> Value {
    let terms = terms::of_query(text);
    let (own, meant) = (terms.own.join(" "), terms.meant.join(" "));
    json!({"bool": {"should": [ {"match": {"body": {"query": own, "minimum_should_match": enough}}},
        {"match": {"title": {"query": own, "minimum_should_match": enough, "boost": 1.5}}},
        {"match": {"body": {"query": meant}}},
        {"match": {"title": {"query": meant}}},
    ]}})
}

/// Points for each word of the query that a product has, so that having them all beats having one many times.
fn coverage(text: &str) -> Vec<Value> {
    let words: Vec<_> = text
        .split_whitespace()
        .take(8)
        .map(terms::of_query)
        .filter(|word| !word.own.is_empty())
        .collect();
    let has = |word: &terms::QueryTerms| {
        let either = [
            json!({"match": {"body": {"query": word.own.join(" "), "minimum_should_match": "2<70%"}}}),
            json!({"match": {"body": word.meant.join(" ")}}),
        ];
        json!({"constant_score": {"filter": {"bool": {"should": either}}, "boost": WORD_POINTS}})
    };
    words.iter().filter(|_| words.len() > 1).map(has).collect()
}

impl Search {
    /// The text's vector, or why there is none.
    pub async fn query_vector(&self, text: &str) -> Result<Result<Vec<f32>, String>> {
        Ok(match &self.layout().await?.model {
            Some(model) => self
                .models
                .embed_query(model, text)
                .await
                .map_err(|error| error.to_string()),
            None => Err("the index has no vectors".into()),
        })
    }

    /// Up to `depth` products by each ranking, fused. With `fill`, those that match no word still count, last.
    pub async fn rank(
        &self,
        text: Option<&str>,
        vector: Option<&[f32]>,
        filter: &Filter,
        depth: usize,
        fill: bool,
    ) -> Result<Vec<Ranked>> {
        let clauses = filter.clauses();
        let by_words = async {
            let Some(text) = text else {
                return Ok(Vec::new());
            };
            let (mut should, matching) = (coverage(text), words_query(text, "1"));
            let must = if fill {
                should.push(matching);
                None
            } else {
                Some(matching)
            };
            let words = json!({"bool": {"filter": clauses, "must": Vec::from_iter(must), "should": should}});
            self.fetch(json!({"query": words, "sort": ["_score", "id"]}), depth)
                .await
        };
        let by_vector = async {
            let Some(vector) = vector else {
                return Ok(Vec::new());
            };
            match self
                .fetch(self.layout().await?.nearest(vector, &clauses, depth), depth)
                .await
            {
                // The alias has just moved to an index of another model.
                Err(error) if error.kind() == Kind::Fault => {
                    tracing::warn!("ranking by words alone: {error}");
                    Ok(Vec::new())
                }
                other => other,
            }
        };
        let (by_words, by_vector) = tokio::try_join!(by_words, by_vector)?;
        let plain = |hits: Vec<(Ranked, f64)>| hits.into_iter().map(|(hit, _)| hit).collect();
        Ok(fuse(plain(by_words), plain(by_vector)))
    }

    /// Each hit with the engine's score.
    pub(super) async fn fetch(&self, mut body: Value, size: usize) -> Result<Vec<(Ranked, f64)>> {
        body["size"] = size.into();
        body["track_total_hits"] = false.into();
        body["_source"] = json!(["id", "name", "category", "region", "district"]);
        let hits = self.engine.search(&self.engine.alias, &body).await?;
        hits.iter()
            .map(|hit| {
                Ok((
                    Ranked::deserialize(&hit["_source"])?,
                    hit["_score"].as_f64().unwrap_or(0.0),
                ))
            })
            .collect()
    }
}
