//! Where the trip goes, as opposed to where it starts from or where it was not to go.

use std::{collections::HashMap, ops::Range, sync::LazyLock};

use fancy_regex::Regex;

use super::{
    Districts, Reading,
    grammar::{READ, Text, any_of, matches, squeezed},
    is_slip_for, stem, words,
};
use crate::catalog::places::{Region, regions};

#[derive(Clone)]
pub struct Mention {
    span: Range<usize>,
    region: String,
    area: Option<String>,
    /// A province or an everyday word: it counts only when nothing else is named.
    weak: bool,
}

type Names = HashMap<String, (&'static Region, Option<&'static str>)>;

static NAMES: LazyLock<(Regex, Names)> = LazyLock::new(|| {
    let mut spelled = Vec::new();
    for region in regions() {
        spelled.extend(
            region
                .spellings
                .iter()
                .chain([&region.name])
                .map(|name: &&str| (name.to_lowercase(), (region, None))),
        );
        for landmark in &region.landmarks {
            spelled.extend(
                landmark
                    .iter()
                    .map(|name| (name.to_lowercase(), (region, Some(landmark[0])))),
            );
        }
    }
    let pattern = format!(
        r"(?<name>{})(?:[\s-](?:dong|do|si|gu|gil|island|beach|city)(?![a-z])|\s?(?:해수욕장|해변))?",
        any_of(
            spelled
                .iter()
                .map(|spelling: &(String, _)| spelling.0.as_str())
        )
    );
    (
        Regex::new(&pattern).expect("tested"),
        spelled
            .into_iter()
            .map(|(name, place)| (squeezed(&name), place))
            .collect(),
    )
});

/// Takes the place names first, as many hold syllables that other rules would read as numbers or wishes.
pub fn mentions(text: &mut Text, districts: &Districts) -> Vec<Mention> {
    let mut mentions = Vec::new();
    let mut note =
        |text: &mut Text, span: Range<usize>, region: &str, area: Option<&str>, weak: bool| {
            if !weak {
                text.blank(span.clone(), READ);
            }
            mentions.push(Mention {
                span,
                region: region.into(),
                area: area.map(String::from),
                weak,
            });
        };
    for found in text.find(&NAMES.0, 0) {
        let Some((region, area)) = found
            .get("name")
            .and_then(|name| NAMES.1.get(&squeezed(name)))
        else {
            continue;
        };
        let is_province = region
            .spellings
            .iter()
            .any(|name| name.ends_with('도') && name.chars().count() > 2)
            && region.landmarks.is_empty();
        let is_dish = matches(
            "^ (?:탕|비빔밥|닭갈비|뽈|김밥|기념)",
            &text.rest[found.span.end..],
        );
        // 오이도 and 우도 hide inside ordinary words and particles, as in 한우도.
        let inside_a_word = area.is_some()
            && found.text.chars().count() == 2
            && matches("[가-힣]$", &text.rest[..found.span.start]);
        if !is_dish && !inside_a_word {
            note(
                text,
                found.span,
                region.name,
                *area,
                region.ambiguous
                    || is_province && !districts.iter().any(|(known, _)| known == region.name),
            );
        }
    }
    for (region, district) in districts {
        let shared = districts
            .iter()
            .any(|(other, same)| same == district && other != region);
        for (name, area) in [(region, None), (district, Some(district.as_str()))] {
            if let Some(start) = text
                .rest
                .find(&name.to_lowercase())
                .filter(|_| name.chars().count() > 1 && !(shared && area.is_some()))
            {
                note(
                    text,
                    start..start + name.to_lowercase().len(),
                    region,
                    area,
                    false,
                );
            }
        }
    }
    mentions.sort_by_key(|mention| mention.span.start);
    mentions
}

pub fn read(text: &mut Text, mut mentions: Vec<Mention>, reading: &mut Reading) {
    mentions.retain(|mention| !mention.weak || !text.rest[mention.span.clone()].contains(READ));
    let any_strong = mentions.iter().any(|mention| !mention.weak);
    mentions.retain(|mention| !(mention.weak && any_strong));
    mentions
        .iter()
        .for_each(|mention| text.blank(mention.span.clone(), READ));
    mentions.retain(|mention| !text.rejects(&mention.span));
    let is_behind = |mention: &Mention| {
        matches(
            r"^[은는도][가-힣\s]{0,8}(?:가 봤|다녀왔|갔다 왔|갔었)",
            &text.whole[mention.span.end..],
        )
    };
    if !mentions.iter().all(is_behind) {
        mentions.retain(|mention| !is_behind(mention));
    }
    for leaving in [
        "^(?:에서|에)? {origin_after}[가-힣]*",
        "^ (?:에서|서(?![가-힣])|→|->|to(?![a-z]))",
    ] {
        let mut kept = mentions.clone();
        kept.retain(|mention| {
            !matches(leaving, &text.rest[mention.span.end..])
                && !matches("{origin_before} $", &text.rest[..mention.span.start])
        });
        if !kept.is_empty()
            && mentions
                .iter()
                .any(|mention| mention.region != mentions[0].region)
        {
            mentions = kept;
        }
    }
    // 남산 is in 서울, and in "경주 남산" it is not.
    if let Some(named) = mentions
        .iter()
        .find(|mention| mention.area.is_none())
        .cloned()
    {
        mentions.retain(|mention| {
            mention.area.is_none()
                || mention.span.start > named.span.end + 1
                || mention.span.start < named.span.end
                || mention.region == named.region
        });
    }
    let is_chosen = |mention: &Mention| matches("^ {chosen_after}", &text.rest[mention.span.end..]);
    if mentions.iter().any(is_chosen) {
        mentions.retain(is_chosen);
    }
    let region = reading.agreed(
        text.settle(
            mentions
                .iter()
                .map(|mention| (mention.span.clone(), mention.region.clone()))
                .collect(),
        ),
    );
    reading.conditions.area = mentions
        .into_iter()
        .filter(|mention| Some(&mention.region) == region.as_ref())
        .find_map(|mention| mention.area);
    reading.conditions.region = region.or_else(|| {
        reading
            .contradiction
            .is_none()
            .then(|| misspelt(text, reading))
            .flatten()
    });
}

/// A word one letter away from a well-known region, such as 여슈.
fn misspelt(text: &mut Text, reading: &mut Reading) -> Option<String> {
    let (span, region) = words(&text.rest)
        .filter(|(_, word)| !super::is_filler(word))
        .find_map(|(start, word)| {
            let mut well_known = regions().iter().filter(|region| region.landmarks.len() > 5);
            let region = well_known.find(|region| {
                [region.name, region.spellings[0]]
                    .iter()
                    .any(|name| is_slip_for(word, name) || is_slip_for(stem(word), name))
            })?;
            Some((start..start + word.len(), region.name))
        })?;
    text.blank(span, READ);
    reading.assume("region");
    Some(region.into())
}
