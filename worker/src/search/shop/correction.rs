//! What a text that finds nothing may have been meant to be. A word that any product or list has is
//! never changed.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::clauses::{Clauses, with_appeal};
use crate::{
    platform::Result,
    search::{
        Filter, Search, hangul, keyboard,
        reading::{Reading, Word, plain},
        terms,
    },
};

const LONGEST_CORRECTED: usize = 16;
const MOST_WORDS_CORRECTED: usize = 2;
const WITNESSES: usize = 30;
/// As many products as a word in the lists counts for.
const LISTED: usize = 5;
/// How many times as much a likely slip counts.
const LIKELY: usize = 8;

impl Search {
    /// The words of a text that are in no product and no list.
    pub(super) async fn unknown_words(&self, text: &str) -> Result<Vec<String>> {
        let mut words = Reading::of(&plain(text), &self.vocabulary).words;
        words.retain(|word| !Word::is_listed(&word.text, &self.vocabulary));
        if words.is_empty() {
            return Ok(Vec::new());
        }
        let layout = self.layout().await?;
        let having = words
            .iter()
            .map(|word| (word.text.clone(), Clauses(&layout).having(word)));
        let having = Map::from_iter(having);
        let any = Vec::from_iter(having.values());
        let body = json!({
            "size": 0,
            "query": { "bool": { "should": any } },
            "aggs": { "words": { "filters": { "filters": having } } },
        });
        let reply = self
            .engine
            .search_in_full(&self.engine.alias, &body)
            .await?;
        let counts = &reply["aggregations"]["words"]["buckets"];
        let words = words.into_iter().map(|word| word.text);
        Ok(words
            .filter(|word| counts[word]["doc_count"] == 0)
            .collect())
    }

    /// The texts to try instead, the likeliest first.
    pub(super) async fn corrections(&self, text: &str, unknown: &[String]) -> Result<Vec<String>> {
        if unknown.is_empty() {
            return Ok(Vec::new());
        }
        let flipped_where = |is_wrong: &dyn Fn(&str) -> bool| {
            let flip = |typed: &str| match is_wrong(typed) {
                true => keyboard::flipped(typed).unwrap_or(typed.into()),
                false => typed.into(),
            };
            Vec::from_iter(text.split_whitespace().map(flip)).join(" ")
        };
        // A text in which some word stays unknown was most likely never about the catalog.
        let mut respelled = Some(plain(text)).filter(|_| unknown.len() <= MOST_WORDS_CORRECTED);
        for word in unknown {
            if let Some(so_far) = respelled {
                respelled = self
                    .respelled(word)
                    .await?
                    .map(|meant| so_far.replacen(word, &meant, 1));
            }
        }

        let has_an_unknown = |typed: &str| unknown.iter().any(|word| plain(typed).contains(word));
        let mut texts = Vec::from_iter(respelled);
        texts.extend([flipped_where(&has_an_unknown), flipped_where(&|_| true)]);
        texts.dedup();
        texts.retain(|other| plain(other) != plain(text));
        Ok(texts)
    }

    /// The word that differs from this one in one letter, and is in the most products.
    async fn respelled(&self, word: &str) -> Result<Option<String>> {
        let syllables = Vec::from_iter(word.chars());
        if !terms::is_korean(word) || !(2..=LONGEST_CORRECTED).contains(&syllables.len()) {
            return Ok(None);
        }
        // Nearly any two syllables are one letter away from something in a description.
        let is_short = syllables.len() == 2;
        let field = if is_short { "title" } else { "body" };
        let mut filters = Filter::default().clauses();
        for pair in syllables.windows(2) {
            let mut like_it = variants(pair);
            like_it.push(pair.iter().collect());
            filters.push(json!({ "terms": { field: like_it } }));
        }
        let body = json!({ "query": with_appeal(json!({ "bool": { "filter": filters } })), "sort": ["_score", "id"] });
        let witnesses: Vec<HashMap<String, Value>> = self.fetch(body, WITNESSES, &[field]).await?;
        let texts = Vec::from_iter(witnesses.iter().filter_map(|it| it.get(field)?.as_str()));

        let evidence = |meant: &String| {
            let terms = terms::of_word(meant);
            let products = texts.iter().filter(|text| text.contains(&terms)).count();
            let listed = LISTED * usize::from(Word::is_listed(meant, &self.vocabulary));
            match keyboard::is_a_likely_slip(word, meant) {
                true => LIKELY * (products + listed),
                false if is_short => listed,
                false => products + listed,
            }
        };
        let weighed = variants(&syllables)
            .into_iter()
            .map(|meant| (evidence(&meant), meant));
        Ok(weighed
            .filter(|(evidence, _)| *evidence > 0)
            .max()
            .map(|(_, meant)| meant))
    }
}

/// Every word that differs in one letter.
fn variants(syllables: &[char]) -> Vec<String> {
    let mut variants = Vec::new();
    for (at, own) in syllables.iter().enumerate() {
        let mut word = syllables.to_vec();
        for other in hangul::neighbours(*own) {
            word[at] = other;
            variants.push(word.iter().collect());
        }
    }
    variants
}
