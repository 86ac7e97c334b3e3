//! Cuts text into words, and words down to their stems.

use deunicode::deunicode_char;
use unicode_normalization::UnicodeNormalization;

use crate::search::hangul::is_syllable;

/// The first that fits is taken off, so each comes before any shorter one that it ends in.
#[rustfmt::skip]
const PARTICLES: [&str; 22] = [
    "에서는", "에서", "으로", "이랑", "까지", "부터", "하고", "에는",
    "은", "는", "이", "가", "을", "를", "에", "의", "와", "과", "도", "로", "랑", "만",
];
const STOP_WORDS: [&str; 14] = [
    "a", "an", "the", "in", "at", "of", "for", "to", "and", "with", "near", "on", "or", "by",
];
/// A shorter word keeps its `s`, as "bus" must.
const SHORTEST_SINGULAR: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Syllable,
    OtherLetterOrDigit,
    Separator,
}

impl Class {
    fn of(c: char) -> Self {
        if is_syllable(c) {
            Self::Syllable
        } else if c.is_alphanumeric() {
            Self::OtherLetterOrDigit
        } else {
            Self::Separator
        }
    }
}

/// Lower-case words, each of which is all Hangul or has none. Every separator but a space becomes
/// an empty word, which stops a pair of syllables from running across it.
pub fn words(text: &str) -> Vec<String> {
    let text = folded(text);
    let mut words = Vec::new();
    let mut rest = text.as_str();
    while let Some(first) = rest.chars().next() {
        let class = Class::of(first);
        if class == Class::Separator {
            if first != ' ' {
                words.push(String::new());
            }
            rest = &rest[first.len_utf8()..];
        } else {
            let end = rest.find(|c| Class::of(c) != class).unwrap_or(rest.len());
            words.push(rest[..end].into());
            rest = &rest[end..];
        }
    }
    words
}

/// In NFKC and lower case, with Latin letters plain and without what cannot be seen.
pub fn folded(text: &str) -> String {
    // Most text is only these, which normalising leaves alone. Unicode's tables are most of the
    // work otherwise.
    let is_plain = |c: char| c.is_ascii() || is_syllable(c);
    if text.chars().all(is_plain) {
        return text.to_ascii_lowercase();
    }
    let mut plain = String::with_capacity(text.len());
    for c in text.nfkc().flat_map(char::to_lowercase) {
        match c {
            '\u{ad}'
            | '\u{300}'..='\u{36f}'
            | '\u{200b}'..='\u{200d}'
            | '\u{2060}'
            | '\u{feff}' => {}
            'ß'..='\u{24f}' | '\u{1e00}'..='\u{1eff}' if c.is_alphabetic() => {
                plain.extend(deunicode_char(c).map(str::to_ascii_lowercase))
            }
            _ => plain.push(c),
        }
    }
    plain
}

/// The words that [`folded`] would change, as the first format of the index has them.
pub fn accented(text: &str) -> Vec<String> {
    let text = String::from_iter(text.nfkc().flat_map(char::to_lowercase));
    let words = text.split(|c| Class::of(c) != Class::OtherLetterOrDigit);
    let accented = words.filter(|word| folded(word) != *word);
    accented.map(|word| stem(word).into()).collect()
}

pub fn is_korean(word: &str) -> bool {
    word.starts_with(is_syllable)
}

pub fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.contains(&word)
}

/// A word without its English plural or its Korean particle.
pub fn stem(word: &str) -> &str {
    if let Some(singular) = word.strip_suffix('s')
        && singular.len() >= SHORTEST_SINGULAR
        && !singular.ends_with('s')
    {
        return singular;
    }
    for particle in &PARTICLES {
        if let Some(noun) = word.strip_suffix(particle)
            && !noun.is_empty()
        {
            return noun;
        }
    }
    word
}
