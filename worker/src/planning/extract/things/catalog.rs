//! Names that the region's own products have.

use std::ops::Range;

use waypost_shared::search::Category;

use super::Sort;
use crate::{
    catalog::{dishes, places},
    planning::{
        atlas::{Atlas, Entry},
        extract::{
            Request,
            grammar::matches,
            words::{is_filler, stem, words},
        },
    },
};

/// Shorter names are too often everyday words.
const LEAST_LETTERS: usize = 3;
const LEAST_LETTERS_OF_A_BUSINESS: usize = 4;

/// A text's letters and digits, and where each byte of them was.
pub struct Letters {
    letters: String,
    offsets: Vec<usize>,
}

impl Letters {
    pub fn of(text: &str) -> Self {
        let mut all = Self {
            letters: String::new(),
            offsets: Vec::new(),
        };
        // A name does not run across a line or a comma, or across what has been read.
        for (at, c) in text
            .char_indices()
            .filter(|(_, c)| !" -&'.·()".contains(*c))
        {
            all.letters.push(c);
            all.offsets.extend(at..at + c.len_utf8());
        }
        all
    }

    /// Where the text has a name, however it is spaced.
    pub fn find(&self, key: &str) -> impl Iterator<Item = Range<usize>> {
        let starts = self.letters.match_indices(key).map(|(at, _)| at);
        let starts = starts.filter(|_| !key.is_empty());
        starts.map(|at| self.offsets[at]..self.offsets[at + key.len() - 1] + 1)
    }
}

pub fn whole_names(request: &mut Request) {
    let atlas = &request.known.atlas;
    let letters = Letters::of(&request.text.rest);
    let mut found = Vec::new();
    for entry in atlas.entries() {
        let least = if entry.is_outing() {
            LEAST_LETTERS
        } else {
            LEAST_LETTERS_OF_A_BUSINESS
        };
        if entry.key.chars().count() >= least {
            found.extend(letters.find(&entry.key).map(|span| (span, entry)));
        }
    }
    found.sort_by_key(|(span, _)| std::cmp::Reverse(span.len()));

    for (span, entry) in found {
        let text = &request.text;
        let is_unread = text.rest[span.clone()] == text.whole[span.clone()];
        let stands_alone = !text.rest[..span.start].ends_with(char::is_alphanumeric)
            && matches("^{after_thing}", &text.whole[span.end..]);
        if is_unread && stands_alone && !is_only_a_description(entry, atlas) {
            let sort = if entry.category == Category::Lodging {
                Sort::Lodging
            } else {
                Sort::Sight
            };
            request.note(span, &atlas.short_name(entry), sort).region = Some(atlas.region.clone());
        }
    }
}

/// Whether a business is called what anybody would say of it, such as a place and a dish.
fn is_only_a_description(entry: &Entry, atlas: &Atlas) -> bool {
    let key = &entry.key;
    let is_common = |word: &str| {
        dishes::named(word).is_some()
            || atlas.is_area(word)
            || places::region(word).is_some()
            || matches("^(?:{lodging}|{eatery})$", word)
    };
    let mut halves = key.char_indices().skip(1).map(|(at, _)| key.split_at(at));
    !entry.is_outing()
        && (is_common(key) || halves.any(|(one, other)| is_common(one) && is_common(other)))
}

/// Districts, and the neighbourhoods that products are named after.
pub fn areas(request: &mut Request) {
    let known = request.known;
    for (region, district) in known.districts.iter() {
        let is_shared = known
            .districts
            .iter()
            .any(|(other, same)| same == district && other != region);
        let is_the_atlases = known.atlas.region == *region;
        if district.chars().count() < 2 || is_shared && !is_the_atlases {
            continue;
        }
        let wanted = district.to_lowercase();
        let starts = request.text.rest.match_indices(&wanted).map(|(at, _)| at);
        for start in Vec::from_iter(starts) {
            if !request.text.rest[..start].ends_with(char::is_alphabetic) {
                request
                    .note(start..start + wanted.len(), district, Sort::Area)
                    .region = Some(region.clone());
            }
        }
    }

    note_words(request, Sort::Area, |word| {
        known.atlas.is_area(word)
            && places::region(word).is_none()
            && !matches("^{no_place}$", word)
    });
}

/// Words such as the first of a long name, by which people know the place.
pub fn parts_of_names(request: &mut Request) {
    let atlas = &request.known.atlas;
    note_words(request, Sort::Sight, |word| {
        let mut outings = atlas.entries().iter().filter(|entry| entry.is_outing());
        word.chars().count() >= LEAST_LETTERS
            && !word.is_ascii()
            && outings.any(|entry| entry.key.contains(word))
            && !matches("^{no_place}$", word)
            && !super::concepts::is_said(word)
    });
}

/// Notes the unread words that pass the test, with or without their particles.
fn note_words(request: &mut Request, sort: Sort, is_one: impl Fn(&str) -> bool) {
    let rest = request.text.rest.clone();
    for (span, word) in words(&rest, 0) {
        let forms = [stem(stem(word)), stem(word), word];
        // 가덕도 is an island, and 기장도 is 기장 too.
        let is_name = |form: &&str| !is_filler(form) && is_one(form);
        let longest_first = forms.into_iter().rev().filter(is_name);
        let mut names = Vec::from_iter(longest_first);
        if sort == Sort::Area && names.len() > 1 && request.known.atlas.like(names[0]).is_empty() {
            names.remove(0);
        }
        if let Some(name) = names.first() {
            request.note(span.start..span.start + name.len(), name, sort);
        }
    }
}
