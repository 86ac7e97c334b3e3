//! The standard Korean keyboard: what its other mode would have typed, and which slips are likely.

use super::hangul::{is_lone_letter, is_syllable, keystrokes, syllable_of};

const ROW_LENGTHS: [usize; 3] = [10, 9, 7];
/// Row by row, and then the keys that Shift changes.
const LATIN: &str = "qwertyuiopasdfghjklzxcvbnmQWERTOP";
const KOREAN: &str = "ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔㅁㄴㅇㄹㅎㅗㅓㅏㅣㅋㅌㅊㅍㅠㅜㅡㅃㅉㄸㄲㅆㅒㅖ";
const SOUND_ALIKE: [&str; 12] = [
    "ㅐㅔㅒㅖ",
    "ㅏㅑ",
    "ㅓㅕ",
    "ㅗㅛ",
    "ㅜㅠ",
    "ㅜㅡㅗ",
    "ㅓㅗ",
    "ㄱㄲㅋ",
    "ㄷㄸㅌ",
    "ㅂㅃㅍ",
    "ㅅㅆ",
    "ㅈㅉㅊ",
];
/// An initial, two vowels and two finals.
const MOST_KEYS_OF_A_SYLLABLE: usize = 5;

/// What the same keys give in the other mode, if that could be meant. Only the last syllable of a
/// Korean word may be unfinished.
pub fn flipped(word: &str) -> Option<String> {
    if word.contains(|c| is_syllable(c) || is_lone_letter(c)) {
        let keys = keystrokes(word);
        let keys = keys
            .chars()
            .map(|key| across(key, KOREAN, LATIN).unwrap_or(key));
        return Some(keys.collect());
    }
    // Caps Lock, or a phone's capital at the start, is no Shift.
    let korean = in_korean(word);
    let is_whole = |text: &String| !text.contains(is_lone_letter);
    let is_in_capitals = !word.contains(|c: char| c.is_ascii_lowercase());
    let korean = match is_whole(&korean) && !is_in_capitals {
        true => korean,
        false => in_korean(&word.to_ascii_lowercase()),
    };
    let finished = korean.strip_suffix(is_lone_letter).unwrap_or(&korean);
    (finished.contains(is_syllable) && !finished.contains(is_lone_letter)).then_some(korean)
}

fn across(key: char, from: &str, to: &str) -> Option<char> {
    to.chars().nth(from.chars().position(|it| it == key)?)
}

fn in_korean(word: &str) -> String {
    let letter = |key: char| {
        let unshifted = || across(key.to_ascii_lowercase(), LATIN, KOREAN);
        across(key, LATIN, KOREAN).or_else(unshifted).unwrap_or(key)
    };
    let keys = Vec::from_iter(word.chars().map(letter));

    let mut text = String::new();
    let mut rest = &keys[..];
    while let Some(first) = rest.first() {
        // A consonant before a vowel begins the next syllable.
        let is_a_vowel = |at: usize| rest.get(at).is_some_and(|key| ('ㅏ'..='ㅣ').contains(key));
        let lengths = (2..=MOST_KEYS_OF_A_SYLLABLE.min(rest.len())).rev();
        let mut fitting = lengths.filter(|length| !is_a_vowel(*length));
        let found = fitting.find_map(|length| Some((syllable_of(&rest[..length])?, length)));
        let (next, length) = found.unwrap_or((*first, 1));
        text.push(next);
        rest = &rest[length..];
    }
    text
}

/// Whether one of two words that differ in a letter is easily typed for the other: the letters sound
/// alike, or their keys are side by side.
pub fn is_a_likely_slip(typed: &str, meant: &str) -> bool {
    let (typed, meant) = (keystrokes(typed), keystrokes(meant));
    if typed.len() != meant.len() {
        return false;
    }
    let Some((one, other)) = typed.chars().zip(meant.chars()).find(|(a, b)| a != b) else {
        return false;
    };
    let are_near = place_of(one)
        .zip(place_of(other))
        .is_some_and(|(a, b)| a.0.abs_diff(b.0) + a.1.abs_diff(b.1) <= 1);
    are_near
        || SOUND_ALIKE
            .iter()
            .any(|it| it.contains(one) && it.contains(other))
}

/// The row and the column of a letter's key.
fn place_of(letter: char) -> Option<(usize, usize)> {
    let mut column = LATIN.find(across(letter, KOREAN, LATIN)?.to_ascii_lowercase())?;
    for (row, length) in ROW_LENGTHS.into_iter().enumerate() {
        if column < length {
            return Some((row, column));
        }
        column -= length;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_read_in_the_other_mode_both_ways() {
        for (typed, meant) in [
            ("godnseo", "해운대"),
            ("GODNSEO", "해운대"),
            ("EjrqhRdl", "떡볶이"),
            ("ekfrrkfql2", "닭갈비2"),
            ("godnse", "해운ㄷ"),
            ("ㅗㅐㅅ디", "hotel"),
            ("ㅙㅅ디", "hotel"),
        ] {
            assert_eq!(flipped(typed).as_deref(), Some(meant));
        }
        assert_eq!(flipped("hotel"), None);
    }

    #[test]
    fn a_slip_is_likely_by_sound_or_by_a_neighbouring_key() {
        assert!(is_a_likely_slip("해운데", "해운대") && is_a_likely_slip("국밮", "국밥"));
        assert!(is_a_likely_slip("밀먄", "밀면") && !is_a_likely_slip("주식", "중식"));
    }
}
