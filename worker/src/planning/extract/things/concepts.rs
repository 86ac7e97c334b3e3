//! The words for concepts, such as `회` and `hot spring`.

use std::{collections::HashMap, sync::LazyLock};

use fancy_regex::Regex;

use super::Sort;
use crate::{
    catalog::concepts,
    planning::extract::{
        Request,
        grammar::{Found, any_of, matches, meaning, regex, squeezed},
        words::is_slip_for,
    },
};

/// Each concept's name by the words for it, without their spaces.
static NAMES: LazyLock<HashMap<String, &'static str>> = LazyLock::new(|| {
    let said = said().map(|(word, name)| (squeezed(word), name));
    said.collect()
});

static SAID: LazyLock<Regex> = LazyLock::new(|| {
    let words = said().map(|(word, _)| word);
    let (short, long): (Vec<_>, Vec<_>) = words.partition(|word| word.chars().count() == 1);
    let long = Vec::from_iter(long.into_iter().map(spelling));
    // A word of one syllable counts only on its own: 절 is a temple, and 계절 is not.
    let alone = "(?:(?<![가-힣0-9])|(?<=[고랑와과꼭])|(?<=필수))";
    let long = any_of(long.iter().map(String::as_str));
    regex(&format!("{long}|{alone}{}", any_of(short.into_iter())))
});

fn said() -> impl Iterator<Item = (&'static str, &'static str)> {
    concepts::all().iter().flat_map(|concept| {
        let words = concept.said.split_whitespace();
        words.map(|word| (word, concept.name.as_str()))
    })
}

pub fn is_said(word: &str) -> bool {
    NAMES.contains_key(&squeezed(word))
}

/// English may be plural, and a long Korean word may be typed with spaces.
pub fn spelling(word: &str) -> String {
    match word.chars().count() {
        _ if word.is_ascii() => format!("{word}(?:e?s)?"),
        ..4 => word.into(),
        _ => Vec::from_iter(squeezed(word).chars().map(String::from)).join("_"),
    }
}

/// The concept whose name is one letter from this word, such as 온쳔.
pub fn misspelt(word: &str) -> Option<&'static str> {
    let singular = word.trim_end_matches('s');
    let names = NAMES
        .iter()
        .filter(|(name, _)| !name.is_ascii() || name.len() > 5);
    let like = names.filter(|(name, _)| is_slip_for(word, name) || is_slip_for(singular, name));
    like.map(|(_, concept)| *concept).min()
}

/// Those of several syllables that begin a word.
pub fn clear_ones(request: &mut Request) {
    note(request, |found, before| {
        found.text.chars().count() > 1 && !before.ends_with(|c| ('가'..='힣').contains(&c))
    });
}

pub fn all(request: &mut Request) {
    note(request, |_, _| true);
}

/// The test is given each word and the text before it.
fn note(request: &mut Request, is_wanted: impl Fn(&Found, &str) -> bool) {
    for found in Found::all(&SAID, &request.text.rest, 0) {
        let text = &mut request.text;
        let word = squeezed(&found.text);
        let forms = [
            Some(&*word),
            word.strip_suffix('s'),
            word.strip_suffix("es"),
        ];
        let Some(name) = forms.into_iter().flatten().find_map(|form| NAMES.get(form)) else {
            continue;
        };
        let after = &text.rest[found.span.end..];
        // An adjective, as in 매운 or 맵게, goes on as it likes.
        let is_whole = *name == "spicy" || matches("^(?:{after_thing}|{wish_tail})", after);
        let is_another_word = text.says(
            found.span.start..text.clause(&found.span).end,
            "^{no_concept}",
        );
        if !is_whole || is_another_word || !is_wanted(&found, &text.rest[..found.span.start]) {
            continue;
        }

        // 성게국수 is one dish, and not any noodles.
        let compound = text.find_in(
            text.clause(&found.span).start..found.span.start,
            "(?<![가-힣])[가-힣]{2,3}(?<![은는랑고꼭도])$",
        );
        if let Some(first) = compound
            .first()
            .filter(|_| matches("^(?:국수|불고기|물회|초밥)$", &word) && !text.is_short())
        {
            let span = first.span.start..found.span.end;
            let dish = text.quote(span.clone());
            request.note(span, &dish, Sort::Word);
            continue;
        }

        let mut span = found.span.clone();
        while let Some(tail) = text.take_at(span.end, "^ {wish_tail}(?={after_thing})") {
            span.end = tail.span.end;
        }
        request.note(span, name, Sort::Concept).dish = meaning("cut", &word).map(String::from);
    }
}
