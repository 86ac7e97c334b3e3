//! A name as its letters alone, so that spaces and punctuation do not matter.

use super::words::folded;
use crate::catalog::names;

/// In characters. Both sides are cut to it, so that a longer name still matches.
const LONGEST_KEY: usize = 200;
const WORDS_OF_A_FAMILY: usize = 2;

/// A text with no letters at all, such as `!!!`, keeps its signs.
pub fn key(text: &str) -> String {
    let text = folded(text);
    let has_letters = text.contains(char::is_alphanumeric);
    let counts = |c: &char| c.is_alphanumeric() || !has_letters && !c.is_whitespace();
    text.chars().filter(counts).take(LONGEST_KEY).collect()
}

/// The [`key`] of the whole name first, and then those of its usual shorter forms.
pub fn keys(name: &str) -> Vec<String> {
    let mut keys = vec![key(name)];
    if name.contains([' ', '(']) {
        keys.extend([key(&names::without_brackets(name)), key(&names::key(name))]);
    }
    keys.dedup();
    keys
}

/// The overlapping pairs of its [`key`], with spaces between them.
pub fn spelled(text: &str) -> String {
    let letters = Vec::from_iter(key(text).chars());
    let pairs = letters.windows(2).flat_map(|pair| [pair[0], pair[1], ' ']);
    String::from_iter(pairs).trim_end().into()
}

/// The first words of a name, up to any number.
pub fn family(name: &str) -> String {
    let first_words = String::from_iter(name.split_whitespace().take(WORDS_OF_A_FAMILY));
    let mut letters = key(&first_words);
    if let Some(number @ 1..) = letters.find(|c: char| c.is_ascii_digit()) {
        letters.truncate(number);
    }
    letters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accents_ligatures_and_punctuation_are_no_part_of_a_key() {
        assert_eq!(key("Café Lu\u{ad}mière"), key("cafe-lumiere"));
        assert_eq!(key("Bœuf & Straße"), "boeufstrasse");
        assert_eq!(key("! ! !"), "!!!");
    }

    #[test]
    fn branches_are_one_family() {
        assert_eq!(family("달빛 커피 서면점"), family("달빛커피12호점"));
        assert_ne!(family("달빛 커피"), family("달빛 연주회"));
    }
}
