//! Amounts, dates, times and ages as people and spreadsheets write them.
//!
//! What could be read in two ways is refused. An error says what was expected.

mod age;
mod attributes;
mod clock;
mod date;
mod instant;
mod number;

use std::str::FromStr;

use regex::Captures;
use unicode_normalization::UnicodeNormalization;

pub use self::{
    age::age,
    attributes::{attributes, check_attribute},
    clock::{minutes, time},
    date::date,
    instant::{Edge, instant},
    number::{degrees, price, whole},
};

/// A value, or what is wrong with its text, worded to follow that text: `is not a date; …`.
pub type Read<T> = Result<T, String>;

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("tested"));
        &*PATTERN
    }};
}
pub(super) use pattern;

/// Lower case, with full-width digits and unusual spaces made plain.
pub fn folded(text: &str) -> String {
    text.nfkc().collect::<String>().trim().to_lowercase()
}

/// What people put in a cell to say that it has no value.
pub fn is_nothing(text: &str) -> bool {
    const WORDS: [&str; 11] = [
        "", "-", "–", "—", "n/a", "na", "#n/a", "null", "none", "nan", "없음",
    ];
    WORDS.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// A flag, as a database, a spreadsheet or a person writes it.
pub fn yes_or_no(text: &str) -> Read<bool> {
    match folded(text).as_str() {
        "true" | "t" | "yes" | "y" | "1" | "예" | "네" => Ok(true),
        "false" | "f" | "no" | "n" | "0" | "아니오" | "아니요" => Ok(false),
        _ => Err("is neither yes nor no; expected true or false, Y or N, or 1 or 0".into()),
    }
}

/// The number in a named group, if that group took part in the match.
fn number_in<T: FromStr>(parts: &Captures, group: &str) -> Option<T> {
    parts.name(group)?.as_str().parse().ok()
}
