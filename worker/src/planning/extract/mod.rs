//! Reads a trip request in Korean or English. It is pure: a grammar over the word lists in `data/`.
//!
//! Nothing is dropped silently. What was defaulted is in `assumed`, and what no rule read is in `unread`.

mod budget;
mod calendar;
mod dates;
mod grammar;
mod party;
mod place;
mod wishes;

use chrono::NaiveDate;
use unicode_normalization::UnicodeNormalization;
use waypost_shared::plan::{Conditions, Pace};

use self::grammar::{READ, Text, WISH, list};
use super::wording::Language;

pub const DEFAULT_DAYS: u32 = 3;
pub const DEFAULT_ADULTS: u32 = 2;

/// The catalog's own regions, each with one of its districts.
pub type Districts = [(String, String)];

#[derive(Debug, Default)]
pub struct Reading {
    pub conditions: Conditions,
    pub assumed: Vec<String>,
    pub unread: Vec<String>,
    /// Parts of the request that cannot all be true.
    pub contradiction: Option<Vec<String>>,
    /// A date that is in no calendar, as it was written.
    pub impossible_date: Option<String>,
    pub language: Language,
}

impl Reading {
    fn assume(&mut self, condition: &str) {
        self.assumed.push(condition.into());
    }

    fn agreed<T>(&mut self, settled: Result<Option<T>, Vec<String>>) -> Option<T> {
        settled
            .map_err(|parts| self.contradiction = Some(parts))
            .ok()
            .flatten()
    }
}

pub fn extract(request: &str, today: NaiveDate, districts: &Districts) -> Reading {
    let mut text = Text::new(plain(request));
    let mut reading = Reading {
        language: Language::of(&text.whole),
        ..Reading::default()
    };

    // Each rule takes its words out of the text, so the order matters. Names go first, since they
    // may hold what looks like a number or a date, and the budget goes before the party, whose
    // "인" it shares in "1인당". The wishes get what is left.
    let places = place::mentions(&mut text, districts);
    let things = wishes::long_names(&mut text);
    let budget = budget::read(&mut text, &mut reading);
    text.take("하루 (?:하루|종일)");
    dates::read(&mut text, today, &mut reading);
    if reading.conditions.days == 0 {
        reading.conditions.days = DEFAULT_DAYS;
        reading.assume("days");
    }
    party::read(&mut text, &mut reading);
    reading.conditions.budget = budget.map(|budget| budget.total(&reading.conditions));
    read_pace(&mut text, &mut reading);
    place::read(&mut text, places, &mut reading);
    wishes::read(&mut text, things, &mut reading);
    reading.unread.extend(leftovers(&text));
    reading
}

/// The request in lower case, with one form of each character and single spaces.
fn plain(request: &str) -> String {
    /// How far the full-width forms of ASCII are from ASCII itself.
    const FULL_WIDTH_OFFSET: u32 = 0xfee0;

    let plain_char = |c: char| match c {
        '\n' => ';',
        '’' | '‘' => '\'',
        '〜' | '∼' => '~',
        '！'..='～' => char::from_u32(c as u32 - FULL_WIDTH_OFFSET).unwrap_or(c),
        c if c.is_control() || c.is_whitespace() => ' ',
        c => c,
    };
    let text: String = request
        .nfc()
        .map(plain_char)
        .flat_map(char::to_lowercase)
        .collect();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn read_pace(text: &mut Text, reading: &mut Reading) {
    let neither = text.read("{both_paces}[가-힣]*", |_| Some(Pace::Normal));
    // Each list also holds the denials of the other's words, which must be taken whole.
    let mut mentions = text.read(
        "(?=(?:느긋|여유|느슨|널널)){packed}[가-힣]{0,2}",
        |_| Some(Pace::Packed),
    );
    mentions.extend(text.read(
        "{relaxed}[가-힣]{0,3}(?:\\s(?:있|부리)[가-힣]*)?",
        |_| Some(Pace::Relaxed),
    ));
    mentions.extend(text.read("{packed}[가-힣]{0,2}", |_| Some(Pace::Packed)));
    // "적당히 여유 있게" is relaxed.
    let normal = text.read("{normal}[가-힣]{0,2}", |_| Some(Pace::Normal));
    let pace = reading
        .agreed(text.settle(mentions))
        .or(normal.first().or(neither.first()).map(|(_, pace)| *pace));
    if pace.is_none() {
        reading.assume("pace");
    }
    reading.conditions.pace = pace.unwrap_or_default();
}

/// A word without the particles that follow it.
fn stem(word: &str) -> &str {
    list("particles")
        .find_map(|particle| word.strip_suffix(particle))
        .filter(|stem| !stem.is_empty())
        .unwrap_or(word)
}

/// Whether a word is a slip of one letter (two, in a long Latin name) from a name that begins as it does.
fn is_slip_for(word: &str, name: &str) -> bool {
    let [word, name] = [word, name].map(|text| text.to_lowercase().nfd().collect::<String>());
    let most = 1 + usize::from(name.is_ascii() && name.len() > 7);
    word.chars().count() >= 4
        && word.chars().next() == name.chars().next()
        && strsim::osa_distance(&word, &name) <= most
}

/// Whether a word carries no condition: a particle, a politeness, or a verb of going and asking in any ending.
fn is_filler(word: &str) -> bool {
    let ending = "^(?:[은는을를이가에의와과도로랑만요서고게지죠면며데니다까습세줘주해했하할합한려러어아야여예거건것래싶있없음임인입님분으부터겠었았는구네자라들시셔실신봐드릴립려고던든되돼됩될])*$";
    let korean = |filler: &str| {
        !filler.is_ascii()
            && word
                .strip_prefix(filler)
                .is_some_and(|rest| grammar::matches(ending, rest))
    };
    grammar::matches(ending, word)
        || word.chars().all(|c| ('ㄱ'..='ㅣ').contains(&c))
        || list("filler").any(|filler| filler == word || korean(filler))
}

/// The words that are still unread, with where each begins.
fn words(rest: &str) -> impl Iterator<Item = (usize, &str)> {
    let words = rest
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words.map(move |word| (word.as_ptr() as usize - rest.as_ptr() as usize, word))
}

/// Runs of unread words, quoted from the request.
fn leftovers(text: &Text) -> Vec<String> {
    let mut spans: Vec<std::ops::Range<usize>> = Vec::new();
    for (start, word) in words(&text.rest).filter(|(_, word)| !is_filler(word)) {
        match spans.last_mut() {
            Some(last) if !text.rest[last.end..start].contains([READ, WISH, ',', ';']) => {
                last.end = start + word.len()
            }
            _ => spans.push(start..start + word.len()),
        }
    }
    spans
        .into_iter()
        .map(|span| text.whole[span].to_owned())
        .collect()
}
