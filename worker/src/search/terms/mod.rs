//! Splits catalog text and queries into the same terms.
//!
//! Korean becomes overlapping pairs of syllables, which run across spaces, so particles and spacing
//! do not matter. A single syllable is a term only where it is a word or ends one: 회 finds 생선회
//! and not 회전목마.

mod completion;
mod meanings;
mod names;
mod words;

use std::{collections::HashSet, ops::RangeInclusive};

pub use self::{
    completion::{prefixes, starts},
    meanings::of as meanings,
    names::{family, key, keys, spelled},
    words::{accented, folded, is_korean, is_stop_word, stem, words},
};
use super::hangul::{romanised, sound};

/// Keeps a query within the engine's limit on clauses.
const MOST_TERMS: usize = 120;
/// In bytes. A longer word that is not Korean gives no term.
const LONGEST_WORD: usize = 199;
/// About the bytes that one word's terms take.
const ROOM_PER_WORD: usize = 24;

/// Begins the term for a sound. No word has it, so the two kinds of term cannot meet.
const SOUND_MARK: &str = "~";
/// The lengths, in syllables, of the parts of a name that are indexed by sound.
const SOUND_SYLLABLES: RangeInclusive<usize> = 2..=5;
/// A shorter Latin word would sound like too many Korean ones.
const SHORTEST_ROMANISATION: usize = 4;

/// The terms of a query, each once.
#[derive(Debug, Default)]
pub struct QueryTerms {
    /// From its words as they are written.
    pub own: Vec<String>,
    /// From how its words sound, and from what they mean.
    pub meant: Vec<String>,
}

/// The terms of catalog text, separated by spaces.
pub fn of_text(text: &str) -> String {
    split(&words(text), |word| stem(word).chars().next_back())
}

/// Terms for how the parts of a name sound, so that `gukbap` finds 돼지국밥.
pub fn of_sounds(text: &str) -> String {
    let mut terms = String::new();
    for word in words(text).iter().filter(|word| is_korean(word)) {
        let syllables: Vec<_> = word.chars().collect();
        for length in SOUND_SYLLABLES {
            for part in syllables.windows(length) {
                terms.extend([SOUND_MARK, &sound(romanised(part)), " "]);
            }
        }
    }
    terms.pop();
    terms
}

/// The term that every product of a concept has.
pub fn of_concept(name: &str) -> String {
    format!("#{name}")
}

/// The terms that stand in a row in any text which has this word.
pub fn of_word(word: &str) -> String {
    match word.starts_with('#') {
        true => word.into(),
        false => split(&words(&word.replace('_', " ")), only_char),
    }
}

/// The term for how a Latin word sounds, if it may be a romanised Korean one.
pub fn of_sound(word: &str) -> Option<String> {
    may_be_romanised(word).then(|| format!("{SOUND_MARK}{}", sound(word.bytes())))
}

pub fn of_query(text: &str) -> QueryTerms {
    let words = words(text);
    let own = split(&words, |word| only_char(stem(word)));
    let own = own.split_whitespace().map(String::from).collect();
    let mut meant = meant_by(&words);
    meant.extend(accented(text));
    QueryTerms {
        own: first_distinct(own),
        meant: first_distinct(meant),
    }
}

fn meant_by(words: &[String]) -> Vec<String> {
    let mut terms = Vec::new();
    for (index, word) in words.iter().enumerate() {
        if word.is_empty() {
            continue;
        }
        terms.extend(of_sound(word));
        let phrase = words
            .get(index + 1)
            .map(|next| format!("{word}_{}", stem(next)));
        for said in [phrase.as_deref().unwrap_or_default(), word, stem(word)] {
            for meant in meanings::of(said) {
                terms.extend(of_word(meant).split(' ').map(String::from));
            }
        }
    }
    terms
}

fn may_be_romanised(word: &str) -> bool {
    word.is_ascii() && word.len() >= SHORTEST_ROMANISATION && !is_stop_word(word)
}

fn first_distinct(mut terms: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    terms.retain(|term| seen.insert(term.clone()));
    terms.truncate(MOST_TERMS);
    terms
}

/// The character of a word that has just one.
fn only_char(word: &str) -> Option<char> {
    let mut chars = word.chars();
    let first = chars.next()?;
    chars.next().is_none().then_some(first)
}

/// Terms separated by spaces. `single` gives the one-syllable term of a Korean word, if it has one.
/// Those come last, so that the pairs of a phrase stand in a row.
fn split(words: &[String], single: impl Fn(&str) -> Option<char>) -> String {
    let mut terms = String::with_capacity(words.len() * ROOM_PER_WORD);
    let mut singles = String::new();
    // It outlives its word, which is how a pair runs across a space.
    let mut previous_syllable = None;
    for word in words {
        if !is_korean(word) {
            previous_syllable = None;
            if !word.is_empty() && word.len() <= LONGEST_WORD && !is_stop_word(word) {
                terms.extend([stem(word), " "]);
            }
            continue;
        }
        for syllable in word.chars() {
            if let Some(previous) = previous_syllable {
                terms.extend([previous, syllable, ' ']);
            }
            previous_syllable = Some(syllable);
        }
        if let Some(syllable) = single(word) {
            singles.extend([syllable, ' ']);
        }
    }
    terms += &singles;
    // The last space separates nothing.
    terms.pop();
    terms
}

#[cfg(test)]
mod tests {
    use unicode_normalization::UnicodeNormalization;

    use super::*;

    fn finds(query: &str, text: &str) -> bool {
        let indexed = format!("{} {}", of_text(text), of_sounds(text));
        let query = of_query(query);
        let mut asked = query.own.iter().chain(&query.meant);
        asked.any(|term| indexed.split(' ').any(|known| known == term))
    }

    #[test]
    fn a_one_syllable_word_finds_words_that_end_in_it() {
        assert!(finds("회", "싱싱한 생선회를"));
        assert!(finds("회는", "회 전문"));
        assert!(!finds("회", "회전목마"));
    }

    #[test]
    fn case_spacing_and_decomposed_hangul_do_not_matter() {
        assert_eq!(
            of_query("돼지 국밥 BBQ").own,
            of_query(&"돼지국밥bbq".nfd().collect::<String>()).own
        );
    }

    #[test]
    fn english_and_romanised_words_find_korean() {
        assert!(finds("Hotels", "바다 호텔"));
        assert!(finds("gukbap", "송정 돼지국밥"));
        assert!(finds("haeundae", "해운대구"));
        assert!(!finds("hotel", "돼지국밥"));
    }
}
