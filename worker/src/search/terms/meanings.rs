//! What a word of a query also means: its Korean synonyms, its concept, or a place's Korean name.

use std::{collections::HashMap, sync::LazyLock};

use super::of_concept;
use crate::catalog::{concepts, dishes, places};

static MEANINGS: LazyLock<Meanings> = LazyLock::new(|| {
    let mut meanings = Meanings::default();
    meanings.add_synonyms();
    meanings.add_concepts();
    meanings.add_dishes();
    meanings.add_places();
    meanings
});

/// The words and the terms of concepts that a lower-case word means. A phrase has `_` between its
/// words.
pub fn of(said: &str) -> &'static [String] {
    MEANINGS.terms.get(said).map_or(&[], Vec::as_slice)
}

#[derive(Default)]
struct Meanings {
    terms: HashMap<String, Vec<String>>,
}

impl Meanings {
    /// `terms` are separated by spaces.
    fn add(&mut self, said: &str, terms: &str) {
        let known = self.terms.entry(said.to_lowercase()).or_default();
        known.extend(terms.split(' ').map(String::from));
    }

    fn add_synonyms(&mut self) {
        for line in include_str!("../data/synonyms.txt").lines() {
            let Some((said, meant)) = line.split_once(" = ") else {
                continue;
            };
            for word in said.split(' ') {
                self.add(word, meant);
            }
        }
    }

    fn add_concepts(&mut self) {
        for concept in concepts::all() {
            let term = of_concept(&concept.name);
            for word in concept.said.split_whitespace() {
                self.add(word, &term);
            }
        }
    }

    fn add_dishes(&mut self) {
        for dish in dishes::all() {
            let korean = dish.spellings.iter().copied().filter(|it| !it.is_ascii());
            let korean = Vec::from_iter(korean).join(" ");
            for spelling in &dish.spellings {
                self.add(spelling, &korean);
            }
        }
    }

    fn add_places(&mut self) {
        for region in places::regions() {
            self.add_place(region.name, &region.spellings);
            for spellings in &region.landmarks {
                self.add_place(spellings[0], &spellings[1..]);
            }
        }
    }

    fn add_place(&mut self, korean_name: &str, other_spellings: &[&str]) {
        for spelling in other_spellings {
            self.add(spelling, korean_name);
        }
    }
}
