//! The two sides of autocomplete: how a name may be begun, and what was typed.

use unicode_normalization::UnicodeNormalization;

use super::words::{folded, words};
use crate::search::hangul::{initials, is_lone_letter, keystrokes};

/// Later words of a name are left out.
const MOST_WORDS: usize = 8;
/// In characters. Both sides are cut to it, so that longer typing still matches.
const LONGEST_START: usize = 16;

/// What autocomplete matches a prefix against: the name from each of its words on, as keystrokes
/// and as initials.
pub fn starts(name: &str) -> Vec<String> {
    let mut words = words(name);
    words.retain(|word| !word.is_empty());
    words.truncate(MOST_WORDS);

    let mut starts = Vec::with_capacity(2 * words.len());
    for first in 0..words.len() {
        let tail = words[first..].concat();
        let start: String = tail.chars().take(LONGEST_START).collect();
        starts.push(keystrokes(&start));
        starts.push(initials(&start));
    }
    starts
}

/// What was typed, in the form of [`starts`]. The first format of the index has kept its accents.
pub fn prefixes(typed: &str) -> [String; 2] {
    let written = String::from_iter(typed.nfc().flat_map(char::to_lowercase));
    // Folding would join lone Korean letters into syllables.
    let plain = written.chars().map(|c| match is_lone_letter(c) {
        true => c.to_string(),
        false => folded(&c.to_string()),
    });
    [&plain.collect(), &written].map(|text: &String| {
        let letters = text.chars().filter(|c| c.is_alphanumeric());
        keystrokes(&String::from_iter(letters.take(LONGEST_START)))
    })
}
