//! The needs and the kinds of place in `data/wishes.toml`.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use serde::Deserialize;
use waypost_shared::search::Category;

use crate::{catalog::patterns, search::terms};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wish {
    #[serde(deserialize_with = "patterns::any")]
    said: Regex,
    pub category: Option<Category>,
    #[serde(default)]
    pub best: String,
    #[serde(default)]
    pub good: String,
    /// It gives way to anything else that is asked for.
    #[serde(default)]
    pub is_vague: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wishes {
    #[serde(deserialize_with = "patterns::whole")]
    pub filler: Regex,
    #[serde(rename = "need")]
    pub needs: Vec<Wish>,
    #[serde(rename = "thing")]
    pub things: Vec<Wish>,
}

pub fn all() -> &'static Wishes {
    static FILE: LazyLock<Wishes> =
        LazyLock::new(|| toml::from_str(include_str!("../data/wishes.toml")).expect("tested"));
    &FILE
}

impl Wish {
    /// Where it is said as a need, with the whole of its first and last words.
    pub fn as_need(&self, text: &str) -> Option<Range<usize>> {
        let span = self
            .spans(text)
            .find(|span| !is_inside_latin(text, span.start))?;
        Some(span.start..word_end(text, span.end))
    }

    /// Where it ends a word, with any particle. One syllable before it would be no word of its own.
    pub fn as_thing(&self, text: &str) -> Option<Range<usize>> {
        self.spans(text).find_map(|span| {
            let end = word_end(text, span.end);
            let before = text[..span.start].rsplit(' ').next().unwrap_or_default();
            let is_at_the_end =
                end == span.end || terms::stem(&text[span.start..end]) == &text[span.clone()];
            let is_apart = before.chars().count() != 1 && !is_inside_latin(text, span.start);
            (is_at_the_end && is_apart).then_some(span.start..end)
        })
    }

    /// Without the spaces that a pattern's edges take.
    fn spans(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        self.said.find_iter(text).map(|found| {
            let start = found.end() - found.as_str().trim_start().len();
            start..start + found.as_str().trim().len()
        })
    }
}

fn word_end(text: &str, at: usize) -> usize {
    text[at..].find(' ').map_or(text.len(), |space| at + space)
}

fn is_inside_latin(text: &str, at: usize) -> bool {
    text[..at].ends_with(|c: char| c.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::{
        concepts,
        facts::{Audience, Kind},
    };

    #[test]
    fn every_concept_and_fact_that_is_asked_for_exists() {
        let flags = ["outing", "known", "indoors", "evening", "low_effort"];
        let wishes = all().needs.iter().chain(&all().things);
        let lists = wishes.flat_map(|wish| [&wish.best, &wish.good]);
        for mark in lists.flat_map(|list| list.split([' ', '+'])) {
            if let Some(concept) = mark.strip_prefix('#') {
                assert!(concepts::named(concept).is_some(), "{mark}");
            } else if let Some(fact) = mark.strip_prefix('@') {
                let is_listed =
                    fact.parse::<Category>().is_ok() || fact.parse::<Audience>().is_ok();
                assert!(
                    is_listed || flags.contains(&fact) || Kind::named(fact).is_some(),
                    "{mark}"
                );
            }
        }
    }
}
