//! The two sides of autocomplete: how a name may be begun, and what was typed.

use unicode_normalization::UnicodeNormalization;

use super::words::words;
use crate::search::hangul::{initials, keystrokes};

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

/// What was typed, in the form of [`starts`].
pub fn prefix(typed: &str) -> String {
    let letters: String = typed
        .nfc()
        .flat_map(char::to_lowercase)
        .filter(|c| c.is_alphanumeric())
        .take(LONGEST_START)
        .collect();
    keystrokes(&letters)
}
