//! Hangul syllables taken apart: into letters, initials, and a rough romanisation.

// Each table is in Unicode's order. A letter typed with two keys is written as both.
#[rustfmt::skip]
const INITIAL_KEYS: [char; 19] = [
    'ㄱ', 'ㄲ', 'ㄴ', 'ㄷ', 'ㄸ', 'ㄹ', 'ㅁ', 'ㅂ', 'ㅃ', 'ㅅ',
    'ㅆ', 'ㅇ', 'ㅈ', 'ㅉ', 'ㅊ', 'ㅋ', 'ㅌ', 'ㅍ', 'ㅎ',
];
#[rustfmt::skip]
const INITIAL_LATIN: [&str; 19] = [
    "g", "kk", "n", "d", "tt", "r", "m", "b", "pp", "s",
    "ss", "", "j", "jj", "ch", "k", "t", "p", "h",
];
#[rustfmt::skip]
const VOWEL_KEYS: [&str; 21] = [
    "ㅏ", "ㅐ", "ㅑ", "ㅒ", "ㅓ", "ㅔ", "ㅕ", "ㅖ", "ㅗ", "ㅗㅏ", "ㅗㅐ",
    "ㅗㅣ", "ㅛ", "ㅜ", "ㅜㅓ", "ㅜㅔ", "ㅜㅣ", "ㅠ", "ㅡ", "ㅡㅣ", "ㅣ",
];
#[rustfmt::skip]
const VOWEL_LATIN: [&str; 21] = [
    "a", "ae", "ya", "yae", "eo", "e", "yeo", "ye", "o", "wa", "wae",
    "oe", "yo", "u", "wo", "we", "wi", "yu", "eu", "ui", "i",
];
#[rustfmt::skip]
const FINAL_KEYS: [&str; 28] = [
    "", "ㄱ", "ㄲ", "ㄱㅅ", "ㄴ", "ㄴㅈ", "ㄴㅎ", "ㄷ", "ㄹ", "ㄹㄱ",
    "ㄹㅁ", "ㄹㅂ", "ㄹㅅ", "ㄹㅌ", "ㄹㅍ", "ㄹㅎ", "ㅁ", "ㅂ", "ㅂㅅ", "ㅅ",
    "ㅆ", "ㅇ", "ㅈ", "ㅊ", "ㅋ", "ㅌ", "ㅍ", "ㅎ",
];
#[rustfmt::skip]
const FINAL_LATIN: [&str; 28] = [
    "", "k", "k", "k", "n", "n", "n", "t", "l", "k",
    "m", "l", "l", "l", "p", "l", "m", "p", "p", "t",
    "t", "ng", "t", "t", "k", "t", "p", "t",
];

/// Lone letters that a keyboard makes of two keys.
#[rustfmt::skip]
const JOINED: [(char, &str); 18] = [
    ('ㄳ', "ㄱㅅ"), ('ㄵ', "ㄴㅈ"), ('ㄶ', "ㄴㅎ"), ('ㄺ', "ㄹㄱ"), ('ㄻ', "ㄹㅁ"), ('ㄼ', "ㄹㅂ"),
    ('ㄽ', "ㄹㅅ"), ('ㄾ', "ㄹㅌ"), ('ㄿ', "ㄹㅍ"), ('ㅀ', "ㄹㅎ"), ('ㅄ', "ㅂㅅ"), ('ㅘ', "ㅗㅏ"),
    ('ㅙ', "ㅗㅐ"), ('ㅚ', "ㅗㅣ"), ('ㅝ', "ㅜㅓ"), ('ㅞ', "ㅜㅔ"), ('ㅟ', "ㅜㅣ"), ('ㅢ', "ㅡㅣ"),
];

/// A syllable's three letters, as places in the tables.
#[derive(Clone, Copy)]
struct Syllable {
    initial: usize,
    vowel: usize,
    /// 0 if it has no final consonant.
    last: usize,
}

impl Syllable {
    /// Unicode numbers syllables by initial, then by vowel, then by final.
    fn of(c: char) -> Option<Self> {
        const PER_VOWEL: usize = FINAL_KEYS.len();
        const PER_INITIAL: usize = VOWEL_KEYS.len() * PER_VOWEL;

        if !is_syllable(c) {
            return None;
        }
        let number = c as usize - '가' as usize;
        Some(Self {
            initial: number / PER_INITIAL,
            vowel: number % PER_INITIAL / PER_VOWEL,
            last: number % PER_VOWEL,
        })
    }

    fn char(self) -> char {
        let number = (self.initial * VOWEL_KEYS.len() + self.vowel) * FINAL_KEYS.len() + self.last;
        char::from_u32('가' as u32 + number as u32).expect("the places are in the tables")
    }

    fn latin(self) -> [&'static str; 3] {
        [
            INITIAL_LATIN[self.initial],
            VOWEL_LATIN[self.vowel],
            FINAL_LATIN[self.last],
        ]
    }
}

/// Whether it is a whole syllable, as opposed to a lone letter or anything else.
pub fn is_syllable(c: char) -> bool {
    ('가'..='힣').contains(&c)
}

/// Whether it is a consonant or a vowel that is in no syllable.
pub fn is_lone_letter(c: char) -> bool {
    ('ㄱ'..='ㅣ').contains(&c)
}

/// The syllable that these keys make, in the form of [`keystrokes`].
pub fn syllable_of(keys: &[char]) -> Option<char> {
    let (first, rest) = keys.split_first()?;
    let vowels = rest.iter().take_while(|key| **key >= 'ㅏ').count();
    let place = |table: &[&str], keys: &[char]| {
        table
            .iter()
            .position(|it| it.chars().eq(keys.iter().copied()))
    };
    let syllable = Syllable {
        initial: INITIAL_KEYS.iter().position(|key| key == first)?,
        vowel: place(&VOWEL_KEYS, &rest[..vowels])?,
        last: place(&FINAL_KEYS, &rest[vowels..])?,
    };
    Some(syllable.char())
}

/// The syllables that differ from this one in one letter. A final consonant may come or go.
pub fn neighbours(c: char) -> Vec<char> {
    let Some(own) = Syllable::of(c) else {
        return Vec::new();
    };
    let initials = (0..INITIAL_KEYS.len()).map(|initial| Syllable { initial, ..own });
    let vowels = (0..VOWEL_KEYS.len()).map(|vowel| Syllable { vowel, ..own });
    let finals = (0..FINAL_KEYS.len()).map(|last| Syllable { last, ..own });
    let all = initials.chain(vowels).chain(finals).map(Syllable::char);
    all.filter(|other| *other != c).collect()
}

/// The keys pressed to type it, so that a half-composed syllable is a prefix of the finished word.
pub fn keystrokes(text: &str) -> String {
    // Most syllables are two or three keys, each as many bytes as the syllable.
    let mut keys = String::with_capacity(text.len() * 3);
    for c in text.chars() {
        match Syllable::of(c) {
            Some(syllable) => {
                keys.push(INITIAL_KEYS[syllable.initial]);
                keys.push_str(VOWEL_KEYS[syllable.vowel]);
                keys.push_str(FINAL_KEYS[syllable.last]);
            }
            None => match JOINED.iter().find(|(joined, _)| *joined == c) {
                Some((_, parts)) => keys.push_str(parts),
                None => keys.push(c),
            },
        }
    }
    keys
}

/// The text with each syllable cut down to its first consonant.
pub fn initials(text: &str) -> String {
    let initial = |c| match Syllable::of(c) {
        Some(syllable) => INITIAL_KEYS[syllable.initial],
        None => c,
    };
    text.chars().map(initial).collect()
}

/// The syllables in ASCII letters. Anything else is left out.
pub fn romanised(syllables: &[char]) -> impl Iterator<Item = u8> {
    syllables
        .iter()
        .filter_map(|c| Syllable::of(*c))
        .flat_map(Syllable::latin)
        .flat_map(str::bytes)
}

/// What is left of a Latin spelling once the ways that romanisations differ are folded away.
pub fn sound(latin: impl Iterator<Item = u8>) -> String {
    const USUAL_LENGTH: usize = 24;

    let mut folded: Vec<u8> = Vec::with_capacity(USUAL_LENGTH);
    for letter in latin {
        let letter = match letter {
            b'k' => b'g',
            b't' => b'd',
            b'p' => b'b',
            b'r' => b'l',
            b'o' => b'u',
            other => other,
        };
        match folded.last_mut() {
            // "eu" is "u", and so is "eo", whose "o" was folded above.
            Some(last @ b'e') if letter == b'u' => *last = b'u',
            Some(last @ b'c') if letter == b'h' => *last = b'j',
            // A doubled letter counts once.
            Some(last) if *last == letter => {}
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
        assert_eq!(keystrokes("ㅄ"), initials("부산"));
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
