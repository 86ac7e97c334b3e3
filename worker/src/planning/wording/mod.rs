//! What the planner says, in the request's language. The sentences are in `data/phrases.toml`.

mod changes;
mod present;
mod template;
mod warnings;
mod why;

use std::{collections::HashMap, fmt::Display, sync::LazyLock};

use waypost_shared::{
    Won,
    plan::{Language, Refusal, RefusalCode},
    text::{grouped, won},
};

use self::template::fill;
pub use self::{
    changes::changes,
    present::Presenter,
    warnings::{catalog_warnings, request_warnings},
};
use crate::catalog::{concepts, dishes};

/// Each key's sentence in Korean and in English.
static PHRASES: LazyLock<HashMap<String, (String, String)>> = LazyLock::new(|| {
    toml::from_str(include_str!("../data/phrases.toml")).expect("a unit test reads it")
});

/// A sentence other than a refusal's reason, which goes by its [`RefusalCode`].
#[derive(Debug, Clone, Copy, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Phrase {
    // Titles.
    Famous,
    Best,
    Compact,
    Thrifty,
    Different,
    Drafted,
    Revised,
    // The reason for a plan.
    Stay,
    OwnStay,
    Travel,
    Has,
    Without,
    ForChildren,
    HoursUnknown,
    Includes,
    Nights,
    Meals,
    Cafes,
    Outings,
    // Why an item is there.
    WhyPinned,
    WhyNamed,
    WhyWished,
    WhyInArea,
    WhyNightView,
    WhyFamous,
    WhyKnown,
    WhyLocal,
    WhyDish,
    WhyOnTheWay,
    WhyRest,
    WhyCentral,
    WhyChildren,
    WhySeniors,
    WhyIndoors,
    WhyEasy,
    // Warnings.
    WarnAllergy,
    WarnAccess,
    WarnUnknownArea,
    WarnLodgingOutside,
    WarnTasteNotSold,
    WarnTasteLeftOut,
    // Parts of refusals.
    NoPlan,
    OnePlan,
    TwoPlans,
    NoRevision,
    MustNotSold,
    MustSoldOut,
    MustTooYoung,
    MustExcluded,
    MustNotPlannable,
    Length,
    NameIndoors,
    NameLowEffort,
    NameTimes,
    NameAvoided,
    // Suggestions.
    Example,
    ExampleChange,
    Regions,
    RaiseBudget,
    DropCondition,
    OtherDate,
    // What a follow-up changed.
    ChangedDates,
    ChangedParty,
    Removed,
    Added,
    Moved,
    DayAndTime,
    Pinned,
    ChangedTotal,
}

/// The language that most of the text is in.
pub fn language_of(text: &str) -> Language {
    /// A Hangul syllable says about as much as this many Latin letters.
    const LETTERS_PER_SYLLABLE: usize = 3;

    let syllables = text.chars().filter(|c| ('가'..='힣').contains(c)).count();
    let letters = text.chars().filter(char::is_ascii_alphabetic).count();
    if syllables * LETTERS_PER_SYLLABLE >= letters {
        Language::Korean
    } else {
        Language::English
    }
}

/// Says things in one language.
#[derive(Debug, Clone, Copy)]
pub struct Voice(pub Language);

impl Voice {
    pub fn say(self, phrase: Phrase, values: &[&dyn Display]) -> String {
        fill(self.template(phrase.into()), values)
    }

    pub fn refuse(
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
    pub fn names(self, wishes: &[impl AsRef<str>]) -> String {
        let names: Vec<_> = wishes.iter().map(|wish| self.name(wish.as_ref())).collect();
        names.join(", ")
    }

    pub fn name(self, wish: &str) -> String {
        if let Some(concept) = concepts::named(wish) {
            return self.pick(&concept.ko, &concept.en).clone();
        }
        let english = dishes::named(wish).and_then(|dish| dish.english());
        self.pick(None, english).unwrap_or_else(|| wish.into())
    }

    fn money(self, amount: Won) -> String {
        self.pick(format!("{}원", grouped(amount)), won(amount))
    }

    fn pick<T>(self, korean: T, english: T) -> T {
        match self.0 {
            Language::Korean => korean,
            Language::English => english,
        }
    }

    fn template(self, key: &str) -> &'static str {
        let (korean, english) = &PHRASES[key];
        self.pick(korean, english)
    }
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
    fn a_name_in_the_other_script_does_not_change_the_language() {
        assert_eq!(language_of("부산 ktx 타고"), Language::Korean);
        assert_eq!(language_of("three days in 부산"), Language::English);
    }
}
