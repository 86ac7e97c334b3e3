//! Turns a pattern that names word lists into a regular expression.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
    sync::{Arc, LazyLock},
};

use fancy_regex::{Captures, Regex, RegexBuilder};
use parking_lot::RwLock;
use serde::Deserialize;

/// A pattern is tried at each character of a request, and every try counts against this.
const MOST_BACKTRACKING: usize = 20_000_000;

/// Each entry is a text with spaces between its words.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Words {
    values: BTreeMap<String, String>,
    lists: BTreeMap<String, String>,
}

static WORDS: LazyLock<Words> = LazyLock::new(|| {
    let files = [
        include_str!("data/words.toml"),
        include_str!("data/dates.toml"),
        include_str!("data/party.toml"),
        include_str!("data/places.toml"),
        include_str!("data/wishes.toml"),
        include_str!("data/ways.toml"),
    ];
    let mut all = Words::default();
    for file in files {
        let words: Words = toml::from_str(file).expect("tested");
        all.values.extend(words.values);
        all.lists.extend(words.lists);
    }
    all
});

pub fn list(name: &str) -> impl Iterator<Item = &'static str> + use<> {
    WORDS.lists[name].split_whitespace()
}

/// The `word=meaning` entries of a list of values.
fn pairs(name: &str) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
    let entries = WORDS.values[name].split_whitespace();
    entries.filter_map(|entry| entry.split_once('='))
}

pub fn squeezed(text: &str) -> String {
    text.replace([' ', '_'], "")
}

/// What a word of this list stands for.
pub fn meaning(list: &str, word: &str) -> Option<&'static str> {
    let word = squeezed(word);
    let is_same = |known: &str| known.chars().filter(|c| *c != '_').eq(word.chars());
    pairs(list)
        .find(|(known, _)| is_same(known))
        .map(|(_, meaning)| meaning)
}

/// The number that a word of this list stands for.
pub fn value(list: &str, word: &str) -> Option<i64> {
    meaning(list, word)?.parse().ok()
}

/// Digits, or a number word.
pub fn number(text: &str) -> Option<i64> {
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(text.parse().unwrap_or(i64::MAX).min(1_000_000));
    }
    let digit = |word: &str, unstated| match word {
        "" => Some(unstated),
        _ => value("sino", word),
    };
    let tens = || {
        let (tens, ones) = text.split_once('십')?;
        Some(digit(tens, 1)? * 10 + digit(ones, 0)?)
    };
    value("count", text)
        .or_else(|| value("sino", text))
        .or_else(tens)
}

/// Any one of the entries, the longest first.
pub fn any_of<'a>(entries: impl Iterator<Item = &'a str>) -> String {
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.len()));
    let is_latin = |entry: &&str| {
        entry.is_ascii()
            && entry.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '(')
            && !entry.starts_with("(?")
    };
    let (latin, mut all): (Vec<_>, Vec<_>) = entries.into_iter().partition(is_latin);
    let whole_words = format!("(?<![a-z])(?:{})(?![a-z])", latin.join("|"));
    if !latin.is_empty() {
        all.insert(0, &whole_words);
    }
    format!(
        "(?:{})",
        all.join("|").replace("_?", "_").replace('_', " ?")
    )
}

/// A regular expression as it is written, which no request is too long for.
pub fn regex(expression: &str) -> Regex {
    let built = RegexBuilder::new(expression)
        .backtrack_limit(MOST_BACKTRACKING)
        .build();
    built.unwrap_or_else(|error| panic!("{expression}: {error}"))
}

/// In a pattern, `{list}` is any word of that list, `{n}` is a number, and a space is an optional one.
fn compile(pattern: &str) -> Regex {
    let mut expression = pattern
        .replace(' ', r"\s*")
        .replace("{n}", r"(?:(?<![0-9])[0-9]+(?![0-9])|{count})");
    for name in WORDS.values.keys().chain(WORDS.lists.keys()) {
        let mention = format!("{{{name}}}");
        if !expression.contains(&mention) {
            continue;
        }
        let words = match WORDS.lists.contains_key(name) {
            true => any_of(list(name)),
            false => any_of(pairs(name).map(|(word, _)| word)),
        };
        expression = expression.replace(&mention, &words);
    }
    debug_assert!(
        !names_a_list(&expression),
        "{pattern} names an unknown list"
    );
    regex(&expression)
}

fn names_a_list(expression: &str) -> bool {
    let mut after_braces = expression.split('{').skip(1);
    after_braces.any(|after| after.starts_with(|c: char| c.is_ascii_lowercase()))
}

/// The pattern, which is compiled the first time that it is asked for.
pub fn compiled(pattern: &'static str) -> Arc<Regex> {
    static COMPILED: LazyLock<RwLock<HashMap<&'static str, Arc<Regex>>>> =
        LazyLock::new(RwLock::default);
    if let Some(regex) = COMPILED.read().get(pattern) {
        return regex.clone();
    }
    let regex = Arc::new(compile(pattern));
    COMPILED.write().entry(pattern).or_insert(regex).clone()
}

pub fn matches(pattern: &'static str, text: &str) -> bool {
    compiled(pattern).is_match(text).unwrap_or(false)
}

/// One match of a pattern, with its named groups.
#[derive(Clone)]
pub struct Found {
    pub span: Range<usize>,
    pub text: String,
    groups: HashMap<String, (Range<usize>, String)>,
}

impl Found {
    /// Every match in a text that begins at this offset of the request.
    pub fn all(regex: &Regex, text: &str, offset: usize) -> Vec<Self> {
        let captures = regex.captures_iter(text).map_while(Result::ok);
        captures
            .filter_map(|it| Self::new(regex, &it, offset))
            .collect()
    }

    fn new(regex: &Regex, captures: &Captures, offset: usize) -> Option<Self> {
        let shifted = |range: Range<usize>| offset + range.start..offset + range.end;
        let group = |name: &str| {
            let part = captures.name(name)?;
            let name = name.trim_end_matches(char::is_numeric).to_owned();
            Some((name, (shifted(part.range()), part.as_str().to_owned())))
        };
        let whole = captures.get(0)?;
        Some(Self {
            span: shifted(whole.range()),
            text: whole.as_str().into(),
            groups: regex.capture_names().flatten().filter_map(group).collect(),
        })
    }

    /// Groups whose names differ only in a trailing digit are one, as a name cannot repeat.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.groups.get(name).map(|(_, text)| text.as_str())
    }

    pub fn has(&self, name: &str) -> bool {
        self.groups.contains_key(name)
    }

    pub fn span_of(&self, name: &str) -> Option<Range<usize>> {
        self.groups.get(name).map(|(span, _)| span.clone())
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        number(self.get(name)?)
    }

    /// The value of the group that is named after its list.
    pub fn value(&self, list: &str) -> Option<i64> {
        value(list, self.get(list)?)
    }
}
