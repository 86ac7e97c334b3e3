//! Turns a rule that names word lists into a regular expression, and keeps track of what has been read.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

use fancy_regex::Regex;
use serde::Deserialize;

/// Stands in the text for a concept that has been read, so that cues can look for one beside them.
pub const WISH: char = '\u{1}';
/// Stands for anything else that has been read.
pub const READ: char = '\u{2}';

#[derive(Deserialize)]
struct Words {
    values: HashMap<String, String>,
    lists: HashMap<String, String>,
}

static WORDS: LazyLock<Words> =
    LazyLock::new(|| toml::from_str(include_str!("data/words.toml")).expect("tested"));

pub fn list(name: &str) -> impl Iterator<Item = &'static str> + use<> {
    WORDS.lists[name].split_whitespace()
}

fn values(name: &str) -> impl Iterator<Item = (&'static str, i64)> + use<> {
    WORDS.values[name]
        .split_whitespace()
        .filter_map(|entry| entry.split_once('='))
        .map(|(word, value)| (word, value.parse().expect("tested")))
}

pub fn squeezed(text: &str) -> String {
    text.chars()
        .filter(|c| !c.is_whitespace() && *c != '_')
        .collect()
}

/// The number that a word of this list stands for.
pub fn value(list: &str, word: &str) -> Option<i64> {
    let word = squeezed(word);
    values(list)
        .find(|(known, _)| squeezed(known) == word)
        .map(|(_, value)| value)
}

/// Digits, or a number word.
pub fn number(text: &str) -> Option<i64> {
    let digits = text
        .bytes()
        .all(|byte| byte.is_ascii_digit())
        .then(|| text.parse().unwrap_or(i64::MAX).min(1_000_000));
    let tens = || {
        let (tens, ones) = text.split_once('십')?;
        let digit = |word: &str, unstated| {
            if word.is_empty() {
                Some(unstated)
            } else {
                value("sino", word)
            }
        };
        Some(digit(tens, 1)? * 10 + digit(ones, 0)?)
    };
    digits
        .or_else(|| value("count", text))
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
    let (latin, other): (Vec<_>, Vec<_>) = entries.into_iter().partition(is_latin);
    let latin = (!latin.is_empty()).then(|| format!("(?<![a-z])(?:{})(?![a-z])", latin.join("|")));
    let all = latin
        .into_iter()
        .chain(other.into_iter().map(String::from))
        .collect::<Vec<_>>()
        .join("|");
    format!(
        "(?:{})",
        all.replace("_?", "_")
            .replace("[_", "[ ")
            .replace("_]", " ]")
            .replace('_', " ?")
    )
}

/// In a rule, `{list}` is any word of that list, `{n}` is a number, and a space is any amount of space.
fn compile(rule: &str) -> Regex {
    let mut pattern = rule
        .replace(' ', r"\s*")
        .replace("{n}", r"(?:(?<![0-9])[0-9]+(?![0-9])|{count})");
    for name in WORDS.values.keys() {
        if pattern.contains(&format!("{{{name}}}")) {
            let words: Vec<_> = values(name)
                .map(|(word, _)| {
                    word.replace("번째", "_번째")
                        .replace("한달", "한_달")
                        .replace("일모레", "일_모레")
                })
                .collect();
            pattern = pattern.replace(
                &format!("{{{name}}}"),
                &any_of(words.iter().map(String::as_str)),
            );
        }
    }
    for name in WORDS.lists.keys() {
        if pattern.contains(&format!("{{{name}}}")) {
            pattern = pattern.replace(&format!("{{{name}}}"), &any_of(list(name)));
        }
    }
    Regex::new(&pattern).unwrap_or_else(|error| panic!("rule {rule}: {error}"))
}

pub fn rule(text: &'static str) -> Arc<Regex> {
    static RULES: LazyLock<Mutex<HashMap<&'static str, Arc<Regex>>>> =
        LazyLock::new(Mutex::default);
    RULES
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(text)
        .or_insert_with(|| Arc::new(compile(text)))
        .clone()
}

pub fn matches(pattern: &'static str, text: &str) -> bool {
    rule(pattern).is_match(text).unwrap_or(false)
}

/// One match of a rule, with its named groups.
#[derive(Clone)]
pub struct Found {
    pub span: Range<usize>,
    pub text: String,
    groups: HashMap<String, String>,
}

impl Found {
    /// Groups whose names differ only in a trailing digit are one, as a name cannot repeat in a rule.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.groups.get(name).map(String::as_str)
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        number(self.get(name)?)
    }

    /// The value of the group that is named after its list.
    pub fn value(&self, list: &str) -> Option<i64> {
        value(list, self.get(list)?)
    }
}

/// A request being read. What a rule takes is blanked out, byte for byte, so no later rule reads it again.
pub struct Text {
    pub whole: String,
    pub rest: String,
}

impl Text {
    pub fn new(whole: String) -> Self {
        Self {
            rest: whole.clone(),
            whole,
        }
    }

    pub fn find(&self, regex: &Regex, from: usize) -> Vec<Found> {
        let found = |captures: fancy_regex::Captures<'_>| {
            let group = |name: &str| {
                Some((
                    name.trim_end_matches(char::is_numeric).into(),
                    captures.name(name)?.as_str().into(),
                ))
            };
            let whole = captures.get(0)?;
            let groups = regex.capture_names().flatten().filter_map(group).collect();
            Some(Found {
                span: from + whole.start()..from + whole.end(),
                text: whole.as_str().into(),
                groups,
            })
        };
        regex
            .captures_iter(&self.rest[from..])
            .map_while(Result::ok)
            .filter_map(found)
            .collect()
    }

    pub fn take(&mut self, pattern: &'static str) -> Vec<Found> {
        self.read(pattern, |found| Some(found.clone()))
            .into_iter()
            .map(|(_, found)| found)
            .collect()
    }

    /// Takes only the matches that have a meaning.
    pub fn read<T>(
        &mut self,
        pattern: &'static str,
        meaning: impl Fn(&Found) -> Option<T>,
    ) -> Vec<(Range<usize>, T)> {
        let read: Vec<_> = self
            .find(&rule(pattern), 0)
            .into_iter()
            .filter_map(|found| Some((found.span.clone(), meaning(&found)?)))
            .collect();
        read.iter()
            .for_each(|(span, _)| self.blank(span.clone(), READ));
        read
    }

    /// Takes a match of a rule that begins with `^`, at this place.
    pub fn take_at(&mut self, at: usize, pattern: &'static str) -> Option<Found> {
        let found = self
            .find(&rule(pattern), at)
            .pop()
            .filter(|found| !found.text.trim().is_empty())?;
        self.blank(found.span.clone(), READ);
        Some(found)
    }

    /// Takes a match of a rule that ends with `$`, just before this place.
    pub fn take_before(&mut self, at: usize, pattern: &'static str) -> bool {
        let span = rule(pattern)
            .find(&self.rest[..at])
            .ok()
            .flatten()
            .map(|found| found.range());
        span.map(|span| self.blank(span, READ)).is_some()
    }

    pub fn blank(&mut self, span: Range<usize>, mark: char) {
        self.rest
            .replace_range(span.clone(), &mark.to_string().repeat(span.len()));
    }

    /// Whether the mention is taken back, as in `강릉 말고` or `not Friday`.
    pub fn rejects(&mut self, span: &Range<usize>) -> bool {
        self.take_at(
            span.end,
            r"^ (?:부터|으로|에서|출발|[은는이가로에거건것])* (?:이미|벌써|저번에|작년에|지난번에|전에|\x02+에)? {rejected_after}[가-힣]?",
        )
        .is_some()
            || self.take_before(span.start, r"{rejected_before} (?:on|in|for)? $")
    }

    /// The one value that the mentions come to. `Err` if they differ and the later is no correction of the earlier.
    pub fn settle<T: PartialEq>(
        &mut self,
        mut mentions: Vec<(Range<usize>, T)>,
    ) -> Result<Option<T>, Vec<String>> {
        mentions.sort_by_key(|(span, _)| span.start);
        mentions.retain(|(span, _)| !self.rejects(span));
        let agree = mentions.windows(2).all(|pair| pair[0].1 == pair[1].1);
        if agree
            || mentions
                .first()
                .is_some_and(|(first, _)| matches("{correction}", &self.whole[first.end..]))
        {
            if !agree {
                self.take("{correction}[가-힣]*");
            }
            return Ok(mentions.pop().map(|(_, value)| value));
        }
        Err(mentions
            .into_iter()
            .map(|(span, _)| self.whole[span].trim().to_owned())
            .collect())
    }
}
