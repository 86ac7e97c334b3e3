//! Lists of patterns for catalog text, as the data files write them.
//!
//! Patterns have spaces between them. In one, `<` and `>` are the edges of a word and `~` is an
//! optional space.

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Deserializer};

// The edges are spelled out, since Unicode word boundaries would put the regex engine on its slow
// path for every Korean text.
const WORD_START: &str = r"(?:^|[^가-힣a-z0-9])";
const WORD_END: &str = r"(?:$|[^가-힣a-z0-9])";
const OPTIONAL_SPACE: &str = r"\s?";

/// Reads a list as one pattern that matches any of its entries.
pub fn any<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Regex, D::Error> {
    let list = String::deserialize(deserializer)?;
    let alternatives: Vec<_> = list.split_whitespace().collect();
    let expression = alternatives
        .join("|")
        .replace('<', WORD_START)
        .replace('>', WORD_END)
        .replace('~', OPTIONAL_SPACE);
    RegexBuilder::new(&expression)
        .case_insensitive(true)
        .build()
        .map_err(serde::de::Error::custom)
}

pub fn optional<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Regex>, D::Error> {
    any(deserializer).map(Some)
}

/// As [`any`], where an entry must match the whole text.
pub fn whole<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Regex, D::Error> {
    let any = any(deserializer)?;
    Regex::new(&format!("^(?:{})$", any.as_str())).map_err(serde::de::Error::custom)
}
