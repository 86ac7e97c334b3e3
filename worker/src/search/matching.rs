//! The clauses that match a query's words. Users' text only ever becomes terms, never query syntax.

use serde_json::{Value, json};

use super::terms::{self, QueryTerms};

const TITLE_BOOST: f64 = 1.5;
/// What each word of the query is worth to a product that has it.
const WORD_POINTS: f64 = 25.0;
/// Words after this many earn no points.
const MOST_WORDS: usize = 8;

/// How many of a text's own terms a product must have.
#[derive(Clone, Copy)]
pub enum Enough {
    /// For a ranking, in which weak matches sink by themselves.
    AnyTerm,
    /// For a list in some other order: all of up to two terms, and 60% of more.
    MostOfQuery,
    /// For a single word to count as present: all of up to two terms, and 70% of more.
    MostOfWord,
}

impl Enough {
    fn minimum_should_match(self) -> &'static str {
        match self {
            Self::AnyTerm => "1",
            Self::MostOfQuery => "2<60%",
            Self::MostOfWord => "2<70%",
        }
    }
}

/// Matches a product that has enough of the text's own terms, or any term that the text means.
pub fn words_clause(text: &str, enough: Enough) -> Value {
    let terms = terms::of_query(text);
    let own = terms.own.join(" ");
    let meant = terms.meant.join(" ");
    let enough = enough.minimum_should_match();

    let own_in_body = json!({ "query": own, "minimum_should_match": enough });
    let own_in_title = json!({
        "query": own,
        "minimum_should_match": enough,
        "boost": TITLE_BOOST,
    });
    json!({
        "bool": {
            "should": [
                { "match": { "body": own_in_body } },
                { "match": { "title": own_in_title } },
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
        "minimum_should_match": Enough::MostOfWord.minimum_should_match(),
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
