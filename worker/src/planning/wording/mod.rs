//! What the planner says, in the request's language. The sentences are in `data/phrases.toml`.

mod describe;

use std::{collections::HashMap, fmt::Display, sync::LazyLock};

use waypost_shared::plan::{Refusal, RefusalCode};

pub use self::describe::describe;
use crate::catalog::concepts;

/// Each key's sentence in Korean and in English.
static PHRASES: LazyLock<HashMap<String, (String, String)>> = LazyLock::new(|| {
    toml::from_str(include_str!("../data/phrases.toml")).expect("a unit test reads it")
});

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Language {
    #[default]
    Korean,
    English,
}

/// A sentence other than a refusal's reason, which goes by its [`RefusalCode`].
#[derive(Debug, Clone, Copy, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Phrase {
    // Titles.
    Best,
    Compact,
    Thrifty,
    Drafted,
    // Reasons for a plan.
    Stay,
    Travel,
    Has,
    Without,
    ForChildren,
    HoursUnknown,
    // Suggestions after a refusal.
    Example,
    Regions,
    RaiseBudget,
    DropCondition,
    OtherDate,
}

impl Language {
    /// The language that most of the text is in.
    pub(super) fn of(text: &str) -> Self {
        /// A Hangul syllable says about as much as this many Latin letters.
        const LETTERS_PER_SYLLABLE: usize = 3;

        let syllables = text.chars().filter(|c| ('가'..='힣').contains(c)).count();
        let letters = text.chars().filter(char::is_ascii_alphabetic).count();
        if syllables * LETTERS_PER_SYLLABLE >= letters {
            Self::Korean
        } else {
            Self::English
        }
    }

    pub(super) fn say(self, phrase: Phrase, values: &[&dyn Display]) -> String {
        fill(self.template(phrase.into()), values)
    }

    pub(super) fn refuse(
        self,
        code: RefusalCode,
        values: &[&dyn Display],
        suggestions: impl IntoIterator<Item = String>,
    ) -> Refusal {
        Refusal {
            code: code.to_string(),
            reason: fill(self.template(code.as_str()), values),
            suggestions: suggestions.into_iter().collect(),
        }
    }

    /// Lists wishes: a concept by its everyday name, and anything else as it was written.
    pub(super) fn names(self, wishes: &[impl AsRef<str>]) -> String {
        let names: Vec<_> = wishes.iter().map(|wish| self.name(wish.as_ref())).collect();
        names.join(", ")
    }

    pub(super) fn name(self, wish: &str) -> &str {
        match (concepts::named(wish), self) {
            (Some(concept), Self::Korean) => &concept.ko,
            (Some(concept), Self::English) => &concept.en,
            (None, _) => wish,
        }
    }

    fn template(self, key: &str) -> &'static str {
        let (korean, english) = &PHRASES[key];
        match self {
            Self::Korean => korean,
            Self::English => english,
        }
    }
}

/// Puts the values in place of `{0}`, `{1}` and so on. It goes through the template once, so braces
/// in a user's words stay as they are.
fn fill(template: &str, values: &[&dyn Display]) -> String {
    let mut sentence = String::new();
    for (index, piece) in template.split(['{', '}']).enumerate() {
        let is_in_braces = index % 2 == 1;
        if !is_in_braces {
            sentence.push_str(piece);
        } else if let Some(value) = piece.parse().ok().and_then(|at: usize| values.get(at)) {
            sentence.push_str(&value.to_string());
        }
    }
    sentence
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use strum::VariantArray;

    use super::*;

    #[test]
    fn the_file_has_exactly_the_phrases_and_refusals_that_the_code_names() {
        let phrases = Phrase::VARIANTS.iter().map(<&str>::from);
        let refusals = RefusalCode::ALL.iter().map(|code| code.as_str());
        let named: BTreeSet<_> = phrases.chain(refusals).collect();
        let in_file: BTreeSet<_> = PHRASES.keys().map(String::as_str).collect();
        assert_eq!(named, in_file);
    }

    #[test]
    fn braces_in_a_value_are_not_filled_in() {
        assert_eq!(fill("{1} of {0}", &[&"{1}", &2]), "2 of {1}");
    }

    #[test]
    fn a_name_in_the_other_script_does_not_change_the_language() {
        assert_eq!(Language::of("부산 ktx 타고"), Language::Korean);
        assert_eq!(Language::of("three days in 부산"), Language::English);
    }
}
