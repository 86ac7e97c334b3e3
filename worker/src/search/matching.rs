//! The clauses that match a query's words. Users' text only ever becomes terms, never query syntax.

use serde_json::{Value, json};

use super::terms::{self, QueryTerms};

const TITLE_BOOST: f64 = 1.5;
/// What each word of the query is worth to a product that has it.
const WORD_POINTS: f64 = 25.0;
/// Words after this many earn no points.
const MOST_WORDS: usize = 8;

/// How many of its terms make a word count as present: all of up to two, and 70% of more.
pub const MOST_OF_A_WORD: &str = "2<70%";

/// Matches a product that has any of the text's own terms, or any that the text means. Weak matches
/// sink by themselves.
pub fn words_clause(text: &str) -> Value {
    let terms = terms::of_query(text);
    let own = terms.own.join(" ");
    let meant = terms.meant.join(" ");
    json!({
        "bool": {
            "should": [
                { "match": { "body": own } },
                { "match": { "title": { "query": own, "boost": TITLE_BOOST } } },
                { "match": { "body": { "query": meant } } },
                { "match": { "title": { "query": meant } } },
            ],
        },
    })
}

/// Points for each word of the text that a product has, so that having them all beats having one
/// many times.
pub fn coverage_clauses(text: &str) -> Vec<Value> {
    let words: Vec<_> = text
        .split_whitespace()
        .take(MOST_WORDS)
        .map(terms::of_query)
        .filter(|word| !word.own.is_empty())
        .collect();
    if words.len() < 2 {
        return Vec::new();
    }
    words.iter().map(points_for_having).collect()
}

fn points_for_having(word: &QueryTerms) -> Value {
    let own = json!({
        "query": word.own.join(" "),
        "minimum_should_match": MOST_OF_A_WORD,
    });
    let either = json!([
        { "match": { "body": own } },
        { "match": { "body": word.meant.join(" ") } },
    ]);
    json!({
        "constant_score": {
            "filter": { "bool": { "should": either } },
            "boost": WORD_POINTS,
        },
    })
}
