//! Musts, exclusions and tastes, and how far each cue reaches.
//!
//! Things joined by `랑` or `and` form one group. A Korean cue follows its group and an English one usually leads it.

use std::{collections::HashMap, ops::Range, sync::LazyLock};

use fancy_regex::Regex;

use super::{
    Reading,
    grammar::{READ, Text, WISH, any_of, matches, squeezed},
    is_filler, is_slip_for, stem, words,
};
use crate::catalog::concepts;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Wish {
    Must,
    Exclude,
    /// A double negative or an "is fine": said outright, so no other cue overrules it.
    Allowed,
    Taste,
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Back,
    Forward,
    Either,
}

pub struct Thing {
    span: Range<usize>,
    name: String,
    wish: Option<Wish>,
    /// Its wish came from a Korean word before it, so a cue after it says more.
    led: bool,
}

const CUES: [(&str, Wish, Reach); 10] = [
    ("{exclude_label}", Wish::Exclude, Reach::Forward),
    (
        "(?:안|못) [가-힣]{1,5}(?: [가-힣]{1,3})?는 (?:게|건|거|것이) 아니[라고],? (?:꼭|반드시|무조건)",
        Wish::Must,
        Reach::Back,
    ),
    ("{taste_after}[가-힣]*", Wish::Allowed, Reach::Back),
    ("{must_after}[가-힣]*", Wish::Must, Reach::Back),
    ("{must_before}", Wish::Must, Reach::Forward),
    ("{taste_before}", Wish::Allowed, Reach::Forward),
    ("{exclude_after}[가-힣]*", Wish::Exclude, Reach::Back),
    (
        "{exclude_before}(?: (?:really|to|want|like|eat|do|have|need|into|keen on|a fan of|interested in|include)(?![a-z]))*",
        Wish::Exclude,
        Reach::Forward,
    ),
    ("{must_either}[가-힣]*", Wish::Must, Reach::Either),
    ("{taste_either}[가-힣]*", Wish::Taste, Reach::Either),
];

static SAID: LazyLock<(Regex, HashMap<String, &'static str>)> = LazyLock::new(|| {
    let said: Vec<_> = concepts::all()
        .iter()
        .flat_map(|concept| {
            concept
                .said
                .split_whitespace()
                .map(|word| (word, concept.name.as_str()))
        })
        .collect();
    let (short, long): (Vec<_>, Vec<_>) = said
        .iter()
        .map(|(word, _)| *word)
        .partition(|word| word.chars().count() == 1);
    let long: Vec<_> = long.iter().map(|word| spelling(word)).collect();
    // A one-syllable name counts only as a word of its own: 절 is a temple, and 절대 is not.
    let alone = "(?:(?<![가-힣0-9])|(?<=[고랑와과꼭])|(?<=필수))";
    let ends = "(?=$|[^가-힣]|[은는을를이가도만랑과와나에]|하고|빼|꼭|제외|필수|금지|불가|못|안|싫|말고|없|먹|마시|좋|무조건|같은)";
    let pattern = format!(
        "{}|{alone}{}{ends}",
        any_of(long.iter().map(String::as_str)),
        any_of(short.into_iter())
    );
    (
        Regex::new(&pattern).expect("tested"),
        said.into_iter()
            .map(|(word, name)| (squeezed(word), name))
            .collect(),
    )
});

/// English may be plural, and a long Korean word may be typed with spaces.
fn spelling(word: &str) -> String {
    match word.chars().count() {
        _ if word.is_ascii() => format!("{word}(?:e?s)?"),
        ..4 => word.into(),
        _ => squeezed(word)
            .chars()
            .map(String::from)
            .collect::<Vec<_>>()
            .join("_"),
    }
}

/// The concept whose name is one letter from this word, such as 온쳔.
fn misspelt(word: &str) -> Option<&'static str> {
    let names = SAID
        .1
        .iter()
        .filter(|(name, _)| !name.is_ascii() || name.len() > 5);
    names
        .filter(|(name, _)| {
            is_slip_for(word, name) || is_slip_for(word.trim_end_matches('s'), name)
        })
        .map(|(_, concept)| *concept)
        .min()
}

/// Taken before numbers, as names such as 한우, 온천 and "night market" hold their words. A one-syllable name, or one
/// inside a word, can be told only once its neighbours are read.
pub fn long_names(text: &mut Text) -> Vec<Thing> {
    things(text, true)
}

fn things(text: &mut Text, only_clear: bool) -> Vec<Thing> {
    let mut things = Vec::new();
    for found in text.find(&SAID.0, 0) {
        if only_clear
            && (found.text.chars().count() == 1
                || matches("[가-힣]$", &text.rest[..found.span.start]))
        {
            continue;
        }
        let word = squeezed(&found.text);
        let forms = [
            Some(&*word),
            word.strip_suffix('s'),
            word.strip_suffix("es"),
        ];
        let Some(name) = forms
            .into_iter()
            .flatten()
            .find_map(|form| SAID.1.get(form))
        else {
            continue;
        };
        let mut span = found.span;
        while let Some(tail) = text.take_at(span.end, "^ {wish_tail}") {
            span.end = tail.span.end;
        }
        text.blank(span.clone(), WISH);
        things.push(Thing {
            span,
            name: (*name).into(),
            wish: None,
            led: false,
        });
    }
    things
}

pub fn read(text: &mut Text, mut things: Vec<Thing>, reading: &mut Reading) {
    things.extend(self::things(text, false));
    things.sort_by_key(|thing| thing.span.start);
    let mut cues = Vec::new();
    for (pattern, wish, reach) in CUES {
        cues.extend(
            text.take(pattern)
                .into_iter()
                .map(|found| (found.span, wish, reach)),
        );
    }
    cues.sort_by_key(|(span, ..)| span.start);
    let starts: Vec<_> = cues.iter().map(|(span, ..)| span.start).collect();
    for (index, (span, wish, reach)) in cues.into_iter().enumerate() {
        let cue = Cue {
            previous: index.checked_sub(1).map_or(0, |index| starts[index]),
            next: starts.get(index + 1).copied().unwrap_or(text.rest.len()),
            span,
            wish,
        };
        let attached = (reach != Reach::Forward && cue.attach_back(text, &mut things, reach))
            || (reach != Reach::Back && cue.attach_forward(text, &mut things))
            || cue.attach_own_word(text, &mut things, reach);
        let repeats = things
            .iter()
            .rfind(|thing| thing.span.end <= cue.span.start)
            .is_some_and(|thing| thing.wish == Some(wish));
        if !attached && !repeats && wish == Wish::Exclude {
            reading.unread.push(text.whole[cue.span].trim().into());
        }
    }

    let conditions = &mut reading.conditions;
    for thing in things {
        let list = match thing.wish {
            Some(Wish::Must) => &mut conditions.include,
            Some(Wish::Exclude) => &mut conditions.exclude,
            Some(Wish::Allowed) => continue,
            _ => &mut conditions.tastes,
        };
        if !list.contains(&thing.name) {
            list.push(thing.name);
        }
    }
    conditions
        .tastes
        .retain(|taste| !conditions.include.contains(taste) && !conditions.exclude.contains(taste));
    let wider = |name: &String| concepts::named(name).and_then(|concept| concept.within.clone());
    let clash = conditions.include.iter().find_map(|must| {
        Some([
            must.clone(),
            conditions
                .exclude
                .iter()
                .find(|not| *not == must || wider(must).as_ref() == Some(not))?
                .clone(),
        ])
    });
    reading.contradiction = reading.contradiction.take().or(clash.map(Vec::from));
}

struct Cue {
    span: Range<usize>,
    wish: Wish,
    /// Where the cues on either side begin.
    previous: usize,
    next: usize,
}

fn joined(text: &Text, left: &Thing, right: &Thing) -> bool {
    matches(
        r"^(?:\s?[가-힣]{1,4}?(?=랑|이랑|[과와]\s))? (?:(?:{joins}|a|an|any|the|some)(?![a-z]) )*$",
        text.rest
            .get(left.span.end..right.span.start)
            .unwrap_or("."),
    )
}

fn ends_clause(between: &str) -> bool {
    matches(r"[,;.!?/]|(?<![a-z])but(?![a-z])", between)
}

impl Cue {
    fn attach_back(&self, text: &Text, things: &mut [Thing], reach: Reach) -> bool {
        let Some(last) = things
            .iter()
            .rposition(|thing| thing.span.end <= self.span.start)
        else {
            return false;
        };
        let between = &text.rest[things[last].span.end..self.span.start];
        let is_open = things[last].led && reach == Reach::Back
            || things[last]
                .wish
                .is_none_or(|wish| wish == Wish::Taste && self.wish != Wish::Taste);
        let leads_another = things.get(last + 1).is_some_and(|next| {
            next.span.start < self.next && !ends_clause(&text.rest[self.span.end..next.span.start])
        });
        let is_english = text.whole[self.span.clone()].is_ascii();
        // "오이는 빼고" is about 오이, whatever came before it.
        // The word right after it is only part of its name, as in "한우 회식은".
        let has_own_subject = words(between).any(|(at, word)| {
            at > 1
                && !is_filler(word)
                && word.ends_with(['은', '는'])
                && !matches("^ [건것거게곳데]", &between[at + word.len()..])
        });
        // "싫은 건 아니지만 빼주세요" ends as an exclusion.
        let is_open = is_open
            || things[last].wish == Some(Wish::Allowed)
                && matches(
                    "(?:지만|는데|닌데|니까|어서|으니|되니)",
                    &text.whole[things[last].span.end..self.span.start],
                )
                && words(between).all(|(_, word)| is_filler(word));
        if reach == Reach::Either
            && (ends_clause(between) && (leads_another || is_english)
                || is_english && leads_another)
            || has_own_subject
        {
            return false;
        }
        // "no pork, museums are a must": the comma ends the reach of "no".
        let was_led = is_english
            && !is_open
            && reach == Reach::Back
            && last > 0
            && things[last].wish != Some(self.wish)
            && !ends_clause(between)
            && self.previous < things[last - 1].span.start;
        if !is_open && !was_led {
            return false;
        }
        (things[last].wish, things[last].led) = (Some(self.wish), false);
        for index in (0..last).rev() {
            let gap = &text.rest[things[index].span.end..things[index + 1].span.start];
            if things[index].wish.is_some()
                || !joined(text, &things[index], &things[index + 1])
                || is_english && gap.trim() == ","
            {
                break;
            }
            things[index].wish = Some(self.wish);
        }
        true
    }

    fn attach_forward(&self, text: &Text, things: &mut [Thing]) -> bool {
        let Some(first) = things
            .iter()
            .position(|thing| thing.span.start >= self.span.end)
        else {
            return false;
        };
        let between = &text.rest[self.span.end..things[first].span.start];
        let overruled = self.next < things[first].span.start && self.wish != Wish::Exclude;
        if things[first].wish.is_some()
            || ends_clause(between)
            || overruled
            || words(between).filter(|(_, word)| !is_filler(word)).count() > 1
        {
            return things[first].wish.is_some() && !ends_clause(between)
                || overruled && !ends_clause(between);
        }
        (things[first].wish, things[first].led) = (
            Some(self.wish),
            self.wish != Wish::Exclude && !text.whole[self.span.clone()].is_ascii(),
        );
        for index in first + 1..things.len() {
            if !joined(text, &things[index - 1], &things[index]) {
                break;
            }
            things[index].wish = Some(self.wish);
        }
        true
    }

    /// A must or an exclusion that names no concept keeps the request's own word.
    fn attach_own_word(&self, text: &mut Text, things: &mut Vec<Thing>, reach: Reach) -> bool {
        let forward = reach == Reach::Forward
            || reach == Reach::Either && text.whole[self.span.clone()].is_ascii();
        let is_edge = |c: char| matches!(c, READ | WISH | ',' | ';' | '.' | '!' | '?' | '/');
        let (from, to) = match forward {
            true => (
                self.span.end,
                text.rest[self.span.end..]
                    .find(is_edge)
                    .map_or(text.rest.len(), |end| self.span.end + end),
            ),
            false => (
                text.rest[..self.span.start]
                    .rfind(is_edge)
                    .map_or(0, |start| start + 1),
                self.span.start,
            ),
        };
        let mut own: Vec<_> = words(&text.rest[from..to])
            .filter(|(_, word)| !is_filler(word))
            .collect();
        if !forward {
            let listed = own
                .iter()
                .rev()
                .skip(1)
                .take_while(|(_, word)| matches("(?:랑|하고|[과와])$", word))
                .count();
            own.drain(..own.len().saturating_sub(listed + 1));
        }
        // A longer stretch is more likely a remark than a thing, and is left to be quoted as unread.
        let is_no_thing = !matches("{names_a_thing}", &text.whole[self.span.clone()])
            || own
                .iter()
                .any(|(_, word)| word.starts_with(|c: char| c.is_ascii_digit()));
        // What is left of a name whose beginning was read, such as 경주월드, is not a thing either.
        let is_no_thing = is_no_thing
            || own.iter().any(|(start, _)| {
                matches("[가-힣]$", &text.whole[..from + start]) && self.wish == Wish::Must
            });
        if own.is_empty()
            || is_no_thing
            || own.len() > 3
            || !matches!(self.wish, Wish::Must | Wish::Exclude)
            || forward && own.len() > 1
        {
            return false;
        }
        let own: Vec<_> = own
            .into_iter()
            .map(|(start, word)| {
                (
                    from + start..from + start + word.len(),
                    stem(word).to_owned(),
                )
            })
            .collect();
        for (span, name) in own {
            text.blank(span.clone(), WISH);
            things.push(Thing {
                span,
                name: misspelt(&name).map_or(name, String::from),
                wish: Some(self.wish),
                led: false,
            });
        }
        things.sort_by_key(|thing| thing.span.start);
        true
    }
}
