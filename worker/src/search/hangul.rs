//! Hangul syllables taken apart: into letters, initials, and a rough romanisation.

use std::sync::LazyLock;

const INITIALS: [&str; 19] = [
    "ㄱ", "ㄲ", "ㄴ", "ㄷ", "ㄸ", "ㄹ", "ㅁ", "ㅂ", "ㅃ", "ㅅ", "ㅆ", "ㅇ", "ㅈ", "ㅉ", "ㅊ", "ㅋ",
    "ㅌ", "ㅍ", "ㅎ",
];
const VOWELS: &str = "ㅏ ㅐ ㅑ ㅒ ㅓ ㅔ ㅕ ㅖ ㅗ ㅗㅏ ㅗㅐ ㅗㅣ ㅛ ㅜ ㅜㅓ ㅜㅔ ㅜㅣ ㅠ ㅡ ㅡㅣ ㅣ";
const FINALS: &str = " ㄱ ㄲ ㄱㅅ ㄴ ㄴㅈ ㄴㅎ ㄷ ㄹ ㄹㄱ ㄹㅁ ㄹㅂ ㄹㅅ ㄹㅌ ㄹㅍ ㄹㅎ ㅁ ㅂ ㅂㅅ ㅅ ㅆ ㅇ ㅈ ㅊ ㅋ ㅌ ㅍ ㅎ";
const ROMAN: [&[&str]; 3] = [
    &[
        "g", "kk", "n", "d", "tt", "r", "m", "b", "pp", "s", "ss", "", "j", "jj", "ch", "k", "t",
        "p", "h",
    ],
    &[
        "a", "ae", "ya", "yae", "eo", "e", "yeo", "ye", "o", "wa", "wae", "oe", "yo", "u", "wo",
        "we", "wi", "yu", "eu", "ui", "i",
    ],
    &[
        "", "k", "k", "k", "n", "n", "n", "t", "l", "k", "m", "l", "l", "l", "p", "l", "m", "p",
        "p", "t", "t", "ng", "t", "t", "k", "t", "p", "t",
    ],
];

pub fn is_syllable(c: char) -> bool {
    ('가'..='힣').contains(&c)
}

fn parts(c: char) -> Option<[usize; 3]> {
    is_syllable(c)
        .then(|| c as usize - '가' as usize)
        .map(|code| [code / 588, code % 588 / 28, code % 28])
}

/// The keys pressed to type it, so that a half-composed syllable is a prefix of the finished word.
pub fn keystrokes(text: &str) -> String {
    static TABLES: LazyLock<[Vec<&str>; 2]> =
        LazyLock::new(|| [VOWELS, FINALS].map(|table| table.split(' ').collect()));
    let ([vowels, finals], mut keys) = (&*TABLES, String::with_capacity(text.len() * 3));
    for c in text.chars() {
        match parts(c) {
            Some([first, vowel, last]) => {
                keys.extend([INITIALS[first], vowels[vowel], finals[last]])
            }
            None => keys.push(c),
        }
    }
    keys
}

pub fn initials(text: &str) -> String {
    text.chars()
        .map(|c| {
            parts(c)
                .and_then(|[first, ..]| INITIALS[first].chars().next())
                .unwrap_or(c)
        })
        .collect()
}

/// In ASCII.
pub fn romanised(syllables: &[char]) -> impl Iterator<Item = u8> {
    syllables
        .iter()
        .filter_map(|c| parts(*c))
        .flat_map(|parts| [0, 1, 2].map(|part| ROMAN[part][parts[part]]))
        .flat_map(str::bytes)
}

/// What is left of a Latin spelling once the ways that romanisations differ are folded away.
pub fn sound(latin: impl Iterator<Item = u8>) -> String {
    let mut folded: Vec<u8> = Vec::with_capacity(24);
    for letter in latin {
        let letter = match letter {
            b'k' => b'g',
            b't' => b'd',
            b'p' => b'b',
            b'r' => b'l',
            b'o' => b'u',
            other => other,
        };
        match (folded.last(), letter) {
            (Some(b'e'), b'u') => *folded.last_mut().unwrap_or(&mut 0) = b'u',
            (Some(b'c'), b'h') => *folded.last_mut().unwrap_or(&mut 0) = b'j',
            (Some(last), _) if *last == letter => {}
            _ => folded.push(letter),
        }
    }
    String::from_utf8(folded).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_half_typed_word_is_a_prefix() {
        for typed in ["해", "행", "해우", "해운ㄷ"] {
            assert!(
                keystrokes("해운대").starts_with(&keystrokes(typed)),
                "{typed}"
            );
        }
        assert_eq!(initials("해운대 2호"), "ㅎㅇㄷ 2ㅎ");
    }

    #[test]
    fn romanisations_of_one_word_sound_alike() {
        for (korean, latin) in [
            ("국밥", "kukbap"),
            ("김치", "kimchi"),
            ("경주", "kyungju"),
            ("불고기", "bulgogi"),
            ("떡볶이", "ttokpokki"),
        ] {
            let own = sound(romanised(&korean.chars().collect::<Vec<_>>()));
            assert_eq!(own, sound(latin.bytes()), "{korean}");
        }
    }
}
