//! What a product is or serves, such as `raw_fish`, recognised in its name, tags and description.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use waypost_shared::search::Category;

use super::patterns;

/// One entry of `data/concepts.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Concept {
    /// Its id, such as `raw_fish`.
    pub name: String,
    /// What a Korean reader is shown.
    pub ko: String,
    /// What an English reader is shown.
    pub en: String,
    /// Only products of these categories can have it.
    categories: Vec<Category>,
    /// How requests name it.
    pub said: String,
    /// How the catalog names it.
    #[serde(deserialize_with = "patterns::any")]
    found: Regex,
    /// Words that only look like it. They are blanked out before `found` is tried.
    #[serde(default, deserialize_with = "patterns::optional")]
    unless: Option<Regex>,
    /// Words that often mean it. They count against a traveller who refuses it, and never for one
    /// who asks for it.
    #[serde(default, deserialize_with = "patterns::optional")]
    likely: Option<Regex>,
    /// A wider concept that it is part of.
    pub within: Option<String>,
}

impl Concept {
    /// Whether it is a food or a drink.
    pub fn is_eaten(&self) -> bool {
        self.categories.first() == Some(&Category::Food)
    }

    fn is_in(&self, text: &str) -> bool {
        // An id with an underscore is no everyday word, so a text that has it means the concept.
        if self.name.contains('_') && text.contains(&self.name) {
            return true;
        }
        self.matches(&self.found, text)
    }

    fn is_likely_in(&self, text: &str) -> bool {
        let likely = self.likely.as_ref();
        self.is_in(text) || likely.is_some_and(|likely| self.matches(likely, text))
    }

    fn matches(&self, pattern: &Regex, text: &str) -> bool {
        // Most texts end here, and are spared the blanking.
        if !pattern.is_match(text) {
            return false;
        }
        match &self.unless {
            Some(lookalikes) => pattern.is_match(&lookalikes.replace_all(text, " ")),
            None => true,
        }
    }
}

/// Every concept, in the order of the file.
pub fn all() -> &'static [Concept] {
    #[derive(Deserialize)]
    struct File {
        concept: Vec<Concept>,
    }
    static FILE: LazyLock<File> =
        LazyLock::new(|| toml::from_str(include_str!("data/concepts.toml")).expect("tested"));
    &FILE.concept
}

/// The concept with this id.
pub fn named(name: &str) -> Option<&'static Concept> {
    all().iter().find(|concept| concept.name == name)
}

/// The ids of the concepts in a product's text and of the wider ones they belong to, sorted.
pub fn recognise(category: Category, text: &str) -> Vec<&'static str> {
    let mut names = Vec::new();
    for concept in all() {
        if concept.categories.contains(&category) && concept.is_in(text) {
            names.push(concept.name.as_str());
            names.extend(concept.within.as_deref());
        }
    }
    names.sort_unstable();
    names.dedup();
    names
}

/// Whether a traveller who refuses this concept should be kept from a product with this text.
pub fn is_likely(name: &str, category: Category, text: &str) -> bool {
    all()
        .iter()
        .filter(|concept| concept.name == name || concept.within.as_deref() == Some(name))
        .any(|concept| concept.categories.contains(&category) && concept.is_likely_in(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn raw_fish_is_a_concept_and_not_a_syllable() {
        let is_raw = |text| recognise(Category::Food, text).contains(&"raw_fish");
        for raw in [
            "자갈치 횟집",
            "시원한 물회",
            "모둠 사시미",
            "회전초밥",
            "싱싱한 회를 낸다",
            "광어회, 매운탕",
            "Sushi bar",
            "회덮밥",
        ] {
            assert!(is_raw(raw), "{raw}");
        }
        for cooked in [
            "연회석 완비",
            "단체 회식에 좋다",
            "한우 육회",
            "시민회관 옆",
            "요리 대회에서 우승",
            "하루 2회 굽는 빵",
        ] {
            assert!(!is_raw(cooked), "{cooked}");
        }
    }

    #[test]
    fn a_doubt_counts_against_a_refusal_and_not_for_a_wish() {
        let text = "손만두와 국밥";
        assert!(is_likely("pork", Category::Food, text));
        assert!(!recognise(Category::Food, text).contains(&"pork"));
    }

    #[test]
    fn a_concept_brings_the_wider_one() {
        assert_eq!(recognise(Category::Food, "사시미"), ["raw_fish", "seafood"]);
    }

    #[test]
    fn a_restaurant_beside_a_museum_is_not_a_museum() {
        assert!(!recognise(Category::Food, "박물관 옆 식당").contains(&"museum"));
        assert!(recognise(Category::Activity, "해양 박물관").contains(&"museum"));
    }

    #[test]
    fn a_syllable_inside_another_word_is_not_a_concept() {
        let found = recognise(Category::Activity, "현대 미술과 예술을 친절하게");
        assert!(!found.contains(&"alcohol"));
        assert!(!found.contains(&"temple"));
    }
}
