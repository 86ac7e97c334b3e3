//! A reading as the engine's clauses: what a product must have, and what puts it ahead.
//!
//! Users' text only ever becomes terms, never query syntax.

use serde_json::{Value, json};

use super::areas::Area;
use crate::{
    catalog::places,
    search::{
        Layout,
        matching::{MOST_OF_A_WORD, words_clause},
        reading::{Reading, Wish, Word},
        terms,
    },
};

// What each is worth. No sum of the others reaches a whole name.
const WHOLE_NAME: f64 = 1000.0;
const PART_OF_NAME: f64 = 60.0;
/// Beside an area, a name that happens to hold the query is only one of the places there.
const PART_OF_NAME_IN_AREA: f64 = 8.0;
const SIGHT: f64 = 30.0;
const BEST: f64 = 40.0;
const GOOD: f64 = 15.0;
/// The share of those that a vague need gets beside another.
const VAGUE: f64 = 0.5;
/// The share that each further mark of one wish adds.
const ANOTHER_MARK: f64 = 0.12;
const WORD: f64 = 10.0;
const WORD_IN_TITLE: f64 = 12.0;
const CLOSENESS: f64 = 40.0;
const BM25: f64 = 0.3;

/// A shorter run of Latin letters is inside too many names.
const SHORTEST_LATIN_PART: usize = 5;

/// How much of a reading a product must meet.
#[derive(Clone, Copy, PartialEq)]
pub enum Demand {
    /// All of it. Beside a need, a word that no list has is only how the need is put.
    Everything,
    /// Its things and its known words, in a wider area.
    Things,
    /// Half of its parts.
    Half,
}

/// A text, and what it was understood to ask for.
pub struct Question {
    pub text: String,
    pub reading: Reading,
    pub area: Option<Area>,
}

pub struct Clauses<'a>(pub &'a Layout);

impl Clauses<'_> {
    /// A product with the text in its name matches whatever else the text seems to ask for.
    pub fn matching(&self, question: &Question, demand: Demand) -> Value {
        let reading = &question.reading;
        let things = reading.things.iter().filter_map(|it| self.meeting(it));
        let needs = Vec::from_iter(reading.needs.iter().filter_map(|it| self.meeting(it)));
        let words = reading.words.iter();

        let mut required = Vec::new();
        if demand == Demand::Half {
            let parts = things.chain(needs).chain(words.map(|it| self.bearing(it)));
            required.push(at_least(reading.parts().div_ceil(2), parts));
        } else {
            let is_strict = demand == Demand::Everything;
            let needs_all_words = is_strict && reading.needs.is_empty();
            let words = words.filter(|it| {
                needs_all_words || it.is_a_thing || places::region(&it.text).is_some()
            });
            required.extend(things.take(1).chain(words.map(|it| self.having(it))));
            required.extend((is_strict && !needs.is_empty()).then(|| at_least(1, needs)));
            required.extend(
                reading
                    .category()
                    .map(|it| json!({ "term": { "category": it } })),
            );
        }
        if let Some(area) = &question.area {
            required.push(area.clause(self, demand != Demand::Everything));
        }

        let mut ways = vec![json!({ "term": { "keys": terms::key(&question.text) } })];
        ways.extend(self.in_name(&question.text));
        if !self.0.is_current() {
            let as_written = terms::accented(&question.text);
            ways.push(json!({ "terms": { "body": as_written } }));
        }
        if !required.is_empty() && (reading.parts() > 0 || question.area.is_some()) {
            ways.push(json!({ "bool": { "filter": required } }));
        }
        at_least(1, ways)
    }

    pub fn scoring(&self, question: &Question) -> Vec<Value> {
        let reading = &question.reading;
        let mut scores = self.scores_of_name(question);
        for wish in reading.needs.iter().chain(&reading.things) {
            let share = if wish.is_vague && reading.needs.len() > 1 {
                VAGUE
            } else {
                1.0
            };
            let best = self.marks(&wish.best).map(|it| worth(share * BEST, it));
            let good = self.marks(&wish.good).map(|it| worth(share * GOOD, it));
            let marks = Vec::from_iter(best.chain(good));
            // One place is of one kind, and more words for that kind say no more.
            let is_a_need = reading.needs.iter().any(|it| std::ptr::eq(*it, *wish));
            let another = if is_a_need { ANOTHER_MARK } else { 0.0 };
            if !marks.is_empty() {
                scores.push(json!({ "dis_max": { "queries": marks, "tie_breaker": another } }));
            }
        }
        for word in &reading.words {
            scores.push(worth(WORD, self.having(word)));
            scores.push(worth(WORD_IN_TITLE, self.in_field("title", word)));
        }
        let words = Vec::from_iter(reading.words.iter().map(|word| &*word.text)).join(",");
        let words = if question.area.is_some() {
            &words
        } else {
            &question.text
        };
        scores.push(json!({ "bool": { "should": words_clause(words), "boost": BM25 } }));
        scores.extend(
            question
                .area
                .as_ref()
                .and_then(|it| it.closeness(CLOSENESS)),
        );
        scores
    }

    fn scores_of_name(&self, question: &Question) -> Vec<Value> {
        let key = terms::key(&question.text);
        let mut scores = vec![worth(WHOLE_NAME, json!({ "term": { "keys": key } }))];
        if let Some(in_name) = self.in_name(&question.text) {
            if question.area.is_some() {
                scores.push(worth(PART_OF_NAME_IN_AREA, in_name));
                return scores;
            }
            scores.push(worth(PART_OF_NAME, in_name));
        }
        // A sight stands before the shops and hotels that are named after it.
        let Reading { words, .. } = &question.reading;
        let is_only_a_name =
            words.len() == question.reading.parts() && !question.reading.has_a_known_word();
        if is_only_a_name && !words.is_empty() {
            let mut is_the_sight = Vec::from_iter(words.iter().map(|it| self.in_name_or_meant(it)));
            is_the_sight.push(json!({ "term": { "category": "activity" } }));
            scores.push(worth(SIGHT, json!({ "bool": { "filter": is_the_sight } })));
        }
        scores
    }

    /// Whether the name holds the text, whatever spaces and signs either has.
    pub fn in_name(&self, text: &str) -> Option<Value> {
        let key = terms::key(text);
        let shortest = if key.is_ascii() {
            SHORTEST_LATIN_PART
        } else {
            2
        };
        (key.chars().count() >= shortest).then(|| match self.0.is_current() {
            true => self.phrase("spelled", &terms::spelled(text)),
            false => self.phrase("title", &terms::of_word(text)),
        })
    }

    fn in_name_or_meant(&self, word: &Word) -> Value {
        let forms = word.meant.iter().chain([&word.text]);
        let in_name = forms.filter_map(|form| self.in_name(form));
        let by_sound = terms::of_sound(&word.text).map(|it| json!({ "term": { "body": it } }));
        let is_latin = word.text.is_ascii().then(|| self.in_field("title", word));
        at_least(1, in_name.chain(by_sound).chain(is_latin))
    }

    /// Whether any of its text has the word, or something as good.
    pub fn having(&self, word: &Word) -> Value {
        let mut ways = vec![self.in_field("body", word)];
        let in_body = terms::of_sound(&word.text);
        ways.extend(in_body.map(|term| json!({ "term": { "body": term } })));
        ways.extend(self.in_name(&word.text));
        at_least(1, ways)
    }

    /// Whether its name or its tags have most of the word. A known word may be anywhere.
    fn bearing(&self, word: &Word) -> Value {
        let terms = terms::of_word(&word.text);
        let most = json!({ "query": terms, "minimum_should_match": MOST_OF_A_WORD });
        match word.is_a_thing {
            true => self.having(word),
            false => at_least(
                1,
                [
                    json!({ "match": { "title": most } }),
                    self.in_name_or_meant(word),
                ],
            ),
        }
    }

    fn in_field(&self, field: &str, word: &Word) -> Value {
        let stem = terms::stem(&word.text);
        // What is left of 송도 without its last syllable is no word.
        let stem = Some(stem).filter(|it| it.chars().count() > 1 && *it != word.text);
        let forms = word
            .meant
            .iter()
            .map(String::as_str)
            .chain(stem)
            .chain([&*word.text]);
        at_least(
            1,
            forms.map(|form| self.phrase(field, &terms::of_word(form))),
        )
    }

    /// `None` for a wish that only says a category.
    fn meeting(&self, wish: &Wish) -> Option<Value> {
        let marks = Vec::from_iter(self.marks(&wish.best).chain(self.marks(&wish.good)));
        // An older index has no facts, so a kind of place is known only by its category.
        let is_unknowable =
            !self.0.is_current() && wish.category.is_some() && wish.best.starts_with('@');
        (!marks.is_empty() && !is_unknowable).then(|| at_least(1, marks))
    }

    /// A list of `data/wishes.toml`.
    fn marks(&self, list: &str) -> impl Iterator<Item = Value> {
        let one = |mark: &str| match mark.split_at(mark.starts_with(['@', '#', '^']).into()) {
            ("@", fact) => json!({ "term": { "facts": fact } }),
            ("#", concept) => json!({ "term": { "concepts": concept } }),
            ("^", word) => self.phrase("title", &terms::of_word(word)),
            (_, word) => self.phrase("body", &terms::of_word(word)),
        };
        let all_of = move |marks: &str| Vec::from_iter(marks.split('+').map(one));
        let lists = list.split_whitespace().map(all_of);
        lists.map(|marks| json!({ "bool": { "filter": marks } }))
    }

    /// An older index does not know the order of terms, so there they need only all be present.
    pub fn phrase(&self, field: &str, terms: &str) -> Value {
        match self.0.is_current() {
            true => json!({ "match_phrase": { field: terms } }),
            false => json!({ "match": { field: { "query": terms, "operator": "and" } } }),
        }
    }
}

/// With no clauses it matches nothing.
pub fn at_least(count: usize, clauses: impl IntoIterator<Item = Value>) -> Value {
    match Vec::from_iter(clauses) {
        clauses if clauses.is_empty() => json!({ "match_none": {} }),
        clauses => json!({ "bool": { "should": clauses, "minimum_should_match": count } }),
    }
}

pub fn worth(points: f64, clause: Value) -> Value {
    json!({ "constant_score": { "filter": clause, "boost": points } })
}

/// Adds each product's appeal to the query's score, which settles what is otherwise level.
pub fn with_appeal(query: Value) -> Value {
    json!({
        "function_score": {
            "query": query,
            "field_value_factor": { "field": "appeal", "missing": 0 },
            "boost_mode": "sum",
        },
    })
}
