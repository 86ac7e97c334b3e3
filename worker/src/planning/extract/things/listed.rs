//! Things that the word lists know, whatever is in the catalog.

use std::{collections::HashMap, sync::LazyLock};

use fancy_regex::Regex;

use super::{Sort, concepts};
use crate::{
    catalog::{
        dishes,
        facts::Kind,
        places::{Region, regions},
    },
    planning::extract::{
        Request,
        grammar::{Found, any_of, compiled, matches, meaning, regex, squeezed},
        text::THING,
    },
};

const LONGER_NAME: &str = "^(?:다리|호|포구|구장|궁|폭포|등대)(?={after_thing})";

pub fn dishes(request: &mut Request) {
    static SAID: LazyLock<Regex> = LazyLock::new(|| {
        let spellings = dishes::all().iter().flat_map(|dish| &dish.spellings);
        let spellings = Vec::from_iter(spellings.map(|it| concepts::spelling(it)));
        regex(&any_of(spellings.iter().map(String::as_str)))
    });
    for found in Found::all(&SAID, &request.text.rest, 0) {
        let word = &found.text;
        let dish = dishes::named(word).or_else(|| dishes::named(word.trim_end_matches('s')));
        // 대게 is in 대게는, and also in 거대게임.
        let is_inside_a_word = word.chars().count() == 2
            && !matches("^{after_thing}", &request.text.whole[found.span.end..]);
        if let Some(dish) = dish.filter(|_| !is_inside_a_word) {
            let name = if word.is_ascii() {
                dish.name.into()
            } else {
                squeezed(word)
            };
            request.note(found.span, &name, Sort::Dish);
        }
    }
}

/// Korean names that end in what the place is, such as a market or a tower.
pub fn sights(request: &mut Request) {
    const NAME: &str = "(?<![가-힣a-z0-9])(?<own>[가-힣]{1,7}?){sight_ending}(?={after_thing})";
    for found in request.text.find(NAME) {
        let own = found.get("own").unwrap_or_default();
        let is_a_kind =
            matches("^{no_name}$|[은는을를고랑과와꼭]$", own) || concepts::is_said(&found.text);
        if !is_a_kind && !matches("^{no_place}$", &found.text) {
            let region = region_named_in(&found.text).map(|region| region.name.into());
            request.note(found.span, &found.text, Sort::Sight).region = region;
        }
    }
}

/// The region whose name or landmark a name begins with.
fn region_named_in(name: &str) -> Option<&'static Region> {
    regions()
        .iter()
        .filter(|region| !region.landmarks.is_empty())
        .find(|region| {
            let mut landmarks = region.landmarks.iter().flatten();
            name.contains(region.name) || landmarks.any(|landmark| name.starts_with(landmark))
        })
}

pub struct Landmark {
    pub region: &'static Region,
    /// Its first spelling is the Korean one.
    pub spellings: &'static [&'static str],
}

/// By each spelling, in lower case and without spaces.
pub static LANDMARKS: LazyLock<HashMap<String, Landmark>> = LazyLock::new(|| {
    let mut landmarks = HashMap::new();
    for region in regions() {
        for spellings in &region.landmarks {
            for spelling in spellings {
                landmarks.insert(squeezed(spelling), Landmark { region, spellings });
            }
        }
    }
    landmarks
});

/// The districts and landmarks by which a traveller may name a region.
pub fn landmarks(request: &mut Request) {
    static SAID: LazyLock<Regex> = LazyLock::new(|| {
        let all = regions()
            .iter()
            .flat_map(|region| &region.landmarks)
            .flatten();
        let ending = r"[\s-](?:dong|do|si|gu|gil|island|area)(?![a-z])|(?:동|시티|단지|역|구|군|읍)(?=$|[^가-힣]|[은는을를이가에도으로쪽과랑])";
        regex(&format!("(?<name>{})(?:{ending})?", any_of(all.copied())))
    });
    for found in Found::all(&SAID, &request.text.rest, 0) {
        let said = found.get("name").unwrap_or_default();
        let Some(landmark) = LANDMARKS.get(&squeezed(said)) else {
            continue;
        };
        // 우도 hides inside 한우도.
        let text = &request.text;
        let is_short = said.chars().count() == 2;
        let has_a_tail = text.says_after(&found.span, LONGER_NAME);
        let is_inside_a_word = text.rest[..found.span.start].ends_with(char::is_alphabetic)
            && !text.says_before(&found.span, "[은는]$")
            || !text.is_short()
                && !has_a_tail
                && !matches("^{after_thing}", &text.whole[found.span.end..]);
        if is_short && is_inside_a_word {
            continue;
        }
        let name = if said.is_ascii() {
            landmark.spellings[0]
        } else {
            said
        };
        // 영도다리 is a place of its own, and not 영도.
        let tail = text.find_in(found.span.end..text.clause(&found.span).end, LONGER_NAME);
        if let Some(tail) = tail.first().filter(|_| found.text == said) {
            let span = found.span.start..tail.span.end;
            let name = text.quote(span.clone());
            request.note(span, &name, Sort::Sight).region = Some(landmark.region.name.into());
            continue;
        }
        let is_a_sight = Kind::is_said_by(name) || matches("[사암궁봉]$", name);
        let sort = if is_a_sight { Sort::Sight } else { Sort::Area };
        request.note(found.span.clone(), name, sort).region = Some(landmark.region.name.into());
    }
}

/// Ingredients, pastimes and kinds of lodging, which the catalog is searched for as they are.
pub fn words(request: &mut Request) {
    const SAID: &str = "(?:(?<![가-힣])|(?<=[은는랑고]))(?:(?<roof>{roof})|{pastime}|{ingredient})(?={after_thing})";
    for found in request.text.find(SAID) {
        let lists = ["roof", "pastime", "ingredient"];
        let name = lists.iter().find_map(|list| meaning(list, &found.text));
        let sort = if found.has("roof") {
            Sort::Roof
        } else {
            Sort::Word
        };
        request.note(found.span.clone(), name.unwrap_or(&found.text), sort);
    }
}

/// Makes one sight of an area and the word after it, as in `송정 해수욕장`.
pub fn join_areas_to_sights(request: &mut Request) {
    let mut index = 0;
    while index < request.things.len() {
        let area = request.things[index].clone();
        index += 1;
        if area.sort != Sort::Area {
            continue;
        }
        let after = &request.text.whole[area.span.end..];
        let tail = compiled(
            r"^ (?:[가-힣]{0,2}(?=거리|골목|마을|케이블카))?{sight_ending}(?={after_thing})",
        );
        let Some(found) = Found::all(&tail, after, area.span.end).into_iter().next() else {
            continue;
        };
        let span = area.span.start..found.span.end;
        request
            .things
            .retain(|it| it.span.start <= span.start || it.span.start >= span.end);
        request.text.mark(span.clone(), THING);
        let sight = &mut request.things[index - 1];
        sight.name = request.text.quote(span.clone());
        sight.span = span;
        sight.sort = Sort::Sight;
    }
}
