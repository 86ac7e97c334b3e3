//! The shop's own synonyms and place names, from its settings.

use std::collections::HashMap;

use crate::{
    platform::settings::{self, Place},
    search::terms::{self, key},
};

#[derive(Default)]
pub struct Vocabulary {
    /// By [`key`], so that a phrase may be typed with or without its spaces.
    synonyms: HashMap<String, Vec<String>>,
    places: HashMap<String, (String, Place)>,
}

impl Vocabulary {
    pub fn new(settings: &settings::Search) -> Self {
        let mut own = Self::default();
        for (said, meant) in &settings.synonyms {
            let known = own.synonyms.entry(key(said)).or_default();
            known.extend(meant.iter().map(|word| terms::folded(word)));
        }
        for (name, place) in &settings.places {
            own.places.insert(key(name), (name.clone(), place.clone()));
        }
        own
    }

    pub fn synonyms(&self, said: &str) -> &[String] {
        self.synonyms.get(&key(said)).map_or(&[], Vec::as_slice)
    }

    pub fn place(&self, name: &str) -> Option<&Place> {
        self.places.get(&key(name)).map(|(_, place)| place)
    }

    pub fn place_names(&self) -> impl Iterator<Item = &str> {
        self.places.values().map(|(name, _)| name.as_str())
    }

    pub fn knows(&self, word: &str) -> bool {
        self.place(word).is_some() || !self.synonyms(word).is_empty()
    }
}
