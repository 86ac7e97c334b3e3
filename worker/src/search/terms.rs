//! Splits catalog text and queries into the same terms.
//!
//! Korean becomes overlapping pairs of syllables, which run across spaces, so particles and spacing do not matter.
//! A single syllable is a term only where it is a word or ends one: 회 finds 생선회 and not 회전목마.

use std::{collections::HashMap, sync::LazyLock};

use unicode_normalization::UnicodeNormalization;

use super::hangul::{initials, is_syllable, keystrokes, romanised, sound};
use crate::catalog::{concepts, places};

const PARTICLES: [&str; 22] = [
    "에서는",
    "에서",
    "으로",
    "이랑",
    "까지",
    "부터",
    "하고",
    "에는",
    "은",
    "는",
    "이",
    "가",
    "을",
    "를",
    "에",
    "의",
    "와",
    "과",
    "도",
    "로",
    "랑",
    "만",
];
const STOP_WORDS: [&str; 14] = [
    "a", "an", "the", "in", "at", "of", "for", "to", "and", "with", "near", "on", "or", "by",
];
/// Keeps a query within the engine's limit on clauses.
const MOST_TERMS: usize = 120;

/// Lower-case words. Each is all Hangul or has none, and punctuation becomes an empty word.
fn words(text: &str) -> Vec<String> {
    // Most text is only these, which normalising leaves alone, and Unicode's tables are most of the work otherwise.
    let is_plain = |c: char| c.is_ascii() || is_syllable(c);
    let text: String = if text.chars().all(is_plain) {
        text.to_ascii_lowercase()
    } else {
        text.nfkc().flat_map(char::to_lowercase).collect()
    };
    let kind = |c: char| (is_syllable(c) || c.is_alphanumeric()).then(|| is_syllable(c));
    let (mut words, mut rest) = (Vec::new(), &*text);
    while let Some(first) = rest.chars().next() {
        let end = kind(first).map_or(first.len_utf8(), |own| {
            rest.find(|c| kind(c) != Some(own)).unwrap_or(rest.len())
        });
        if first != ' ' {
            words.push(if kind(first).is_some() {
                rest[..end].into()
            } else {
                String::new()
            });
        }
        rest = &rest[end..];
    }
    words
}

fn stem(word: &str) -> &str {
    let without_plural = word
        .strip_suffix('s')
        .filter(|rest| rest.len() > 2 && !rest.ends_with('s'));
    let without_particle = || {
        PARTICLES
            .iter()
            .find_map(|particle| word.strip_suffix(particle).filter(|rest| !rest.is_empty()))
    };
    without_plural.or_else(without_particle).unwrap_or(word)
}

/// Terms separated by spaces. `single` gives the one-syllable term of a Korean word, if it has one.
fn split(words: &[String], single: impl Fn(&str) -> Option<char>) -> String {
    let (mut terms, mut previous) = (String::with_capacity(words.len() * 24), None);
    for word in words {
        if !word.starts_with(is_syllable) {
            previous = None;
            if !word.is_empty() && word.len() < 200 && !STOP_WORDS.contains(&word.as_str()) {
                terms.extend([stem(word), " "]);
            }
            continue;
        }
        for syllable in word.chars() {
            if let Some(first) = previous.replace(syllable) {
                terms.extend([first, syllable, ' ']);
            }
        }
        if let Some(syllable) = single(word) {
            terms.extend([syllable, ' ']);
        }
    }
    terms.pop();
    terms
}

/// The terms of catalog text, separated by spaces.
pub fn of_text(text: &str) -> String {
    split(&words(text), |word| stem(word).chars().next_back())
}

/// Terms for how the parts of a name sound, so that `gukbap` finds 돼지국밥.
pub fn of_sounds(text: &str) -> String {
    let mut terms = String::new();
    for word in words(text)
        .iter()
        .filter(|word| word.starts_with(is_syllable))
    {
        let syllables: Vec<_> = word.chars().collect();
        for part in (2..=5).flat_map(|length| syllables.windows(length)) {
            terms.extend(["~", &sound(romanised(part)), " "]);
        }
    }
    terms.pop();
    terms
}

pub fn of_concept(name: &str) -> String {
    format!("#{name}")
}

/// A query's own terms, and those that it also means.
#[derive(Debug, Default)]
pub struct QueryTerms {
    pub own: Vec<String>,
    pub meant: Vec<String>,
}

pub fn of_query(text: &str) -> QueryTerms {
    let words = words(text);
    let lone_syllable = |word: &str| {
        Some(stem(word))
            .filter(|stem| stem.chars().count() == 1)?
            .chars()
            .next()
    };
    let own = split(&words, lone_syllable)
        .split_whitespace()
        .map(String::from)
        .collect();
    let mut terms = QueryTerms {
        own,
        meant: Vec::new(),
    };
    for (index, word) in words
        .iter()
        .enumerate()
        .filter(|(_, word)| !word.is_empty())
    {
        let pair = words
            .get(index + 1)
            .map(|next| format!("{word}_{}", stem(next)))
            .unwrap_or_default();
        let known: Vec<_> = [&pair, word, stem(word)]
            .iter()
            .filter_map(|phrase| MEANINGS.get(*phrase))
            .collect();
        if word.is_ascii() && word.len() > 3 && !STOP_WORDS.contains(&word.as_str()) {
            terms.meant.push(format!("~{}", sound(word.bytes())));
        }
        terms.meant.extend(known.into_iter().flatten().cloned());
    }
    for list in [&mut terms.own, &mut terms.meant] {
        let mut seen = std::collections::HashSet::new();
        list.retain(|term| seen.insert(term.clone()) && seen.len() <= MOST_TERMS);
    }
    terms
}

static MEANINGS: LazyLock<HashMap<String, Vec<String>>> = LazyLock::new(|| {
    let mut meanings = HashMap::<_, Vec<_>>::new();
    let mut add = |said: &str, terms: &str| {
        meanings
            .entry(said.to_lowercase())
            .or_default()
            .extend(terms.split(' ').map(String::from))
    };
    let korean = |text: &str| {
        split(&words(&text.replace(' ', ",")), |word| {
            word.chars().next().filter(|_| word.chars().count() == 1)
        })
    };
    for (said, meant) in include_str!("data/synonyms.txt")
        .lines()
        .filter_map(|line| line.split_once(" = "))
    {
        said.split(' ').for_each(|word| add(word, &korean(meant)));
    }
    for concept in concepts::all() {
        concept
            .said
            .split_whitespace()
            .for_each(|word| add(word, &of_concept(&concept.name)));
    }
    for region in places::regions() {
        region
            .spellings
            .iter()
            .for_each(|spelling| add(spelling, &korean(region.name)));
        for landmark in &region.landmarks {
            landmark[1..]
                .iter()
                .for_each(|spelling| add(spelling, &korean(landmark[0])));
        }
    }
    meanings
});

/// What autocomplete matches a prefix against: the name from each of its words on, as keystrokes and as initials.
pub fn starts(name: &str) -> Vec<String> {
    let words: Vec<_> = words(name)
        .into_iter()
        .filter(|word| !word.is_empty())
        .take(8)
        .collect();
    let tails =
        (0..words.len()).map(|first| words[first..].concat().chars().take(16).collect::<String>());
    tails
        .flat_map(|tail| [keystrokes(&tail), initials(&tail)])
        .collect()
}

/// What was typed, in the form of [`starts`].
pub fn prefix(typed: &str) -> String {
    keystrokes(
        &typed
            .nfc()
            .flat_map(char::to_lowercase)
            .filter(|c| c.is_alphanumeric())
            .take(16)
            .collect::<String>(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finds(query: &str, text: &str) -> bool {
        let (terms, indexed) = (
            of_query(query),
            format!("{} {}", of_text(text), of_sounds(text)),
        );
        terms
            .own
            .iter()
            .chain(&terms.meant)
            .any(|term| indexed.split(' ').any(|known| known == term))
    }

    #[test]
    fn a_one_syllable_word_finds_words_that_end_in_it() {
        assert!(finds("회", "싱싱한 생선회를") && finds("회는", "회 전문"));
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
        assert!(
            finds("Hotels", "바다 호텔")
                && finds("gukbap", "송정 돼지국밥")
                && finds("haeundae", "해운대구")
        );
        assert!(!finds("hotel", "돼지국밥"));
    }
}
