//! Where the trip goes, as opposed to where the party lives or where it was not to go.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
    sync::LazyLock,
};

use fancy_regex::Regex;

use crate::{
    catalog::places::{Region, regions},
    planning::extract::{
        Request,
        grammar::{Found, any_of, matches, regex, squeezed},
        text::{READ, Text},
        things::Sort,
        words::{is_filler, is_slip_for, stem, words},
    },
};

// How much a mention speaks for its region.
const NAMED: u32 = 4;
const BY_A_LANDMARK: u32 = 3;
/// A province, or a name that is an everyday word too.
const IN_DOUBT: u32 = 1;
const AS_A_DESTINATION: u32 = 4;
const AS_THE_CHOICE: u32 = 8;
const ON_SALE: u32 = 1;

#[derive(Clone)]
pub struct RegionMention {
    pub span: Range<usize>,
    pub region: String,
    is_doubtful: bool,
}

/// By each spelling, in lower case and without spaces.
static NAMES: LazyLock<HashMap<String, &'static Region>> = LazyLock::new(|| {
    let names = spellings().map(|(name, region)| (squeezed(&name), region));
    names.collect()
});

static SAID: LazyLock<Regex> = LazyLock::new(|| {
    let names = Vec::from_iter(spellings().map(|(name, _)| name));
    let names = any_of(names.iter().map(String::as_str));
    let ending = r"[\s-](?:do|si|island|city)(?![a-z])";
    let gateway =
        r"\s?(?:역(?!사|시)|(?:국제)?공항|터미널|항(?![가-힣]{2})|station|airport|port(?![a-z]))";
    regex(&format!(
        "(?<name>{names})(?:{ending})?(?<gateway>{gateway})?"
    ))
});

fn spellings() -> impl Iterator<Item = (String, &'static Region)> {
    regions().iter().flat_map(|region| {
        let names = region.spellings.iter().chain([&region.name]);
        names.map(move |name| (name.to_lowercase(), region))
    })
}

pub fn read(request: &mut Request) {
    find_mentions(request);

    let mut scores = BTreeMap::<String, u32>::new();
    let mut fallback = None;
    for mention in request.regions.clone() {
        if !mention.is_doubtful && request.text.rejects(&mention.span) {
            continue;
        }
        let score = score(&mention, &request.text);
        fallback = fallback.or(Some(mention.region.clone()));
        *scores.entry(mention.region).or_default() += score;
    }
    for thing in &request.things {
        if let Some(region) = &thing.region {
            let score = if is_origin(&thing.span, &request.text) {
                0
            } else {
                BY_A_LANDMARK
            };
            fallback = fallback.or(Some(region.clone()));
            *scores.entry(region.clone()).or_default() += score;
        }
    }
    scores.retain(|_, score| *score > 0);

    let region = choose(request, scores).or(fallback);
    if request.reading.contradiction.is_none() && !(request.is_follow_up && region.is_none()) {
        request.conditions().region = region.or_else(|| misspelt(request));
    }
    account_for_mentions(request);
}

fn find_mentions(request: &mut Request) {
    let on_sale = request.known.regions();
    let mut mentions = Vec::new();
    for found in Found::all(&SAID, &request.text.rest, 0) {
        let Some(region) = found.get("name").and_then(|it| NAMES.get(&squeezed(it))) else {
            continue;
        };
        let text = &request.text;
        let is_a_dish = text.says_after(&found.span, "^ (?:탕|비빔밥|닭갈비|뽈|김밥|기념)");
        let is_province = region.landmarks.is_empty()
            && region
                .spellings
                .iter()
                .any(|it| it.ends_with('도') && it.len() > 6);
        let is_inside_a_word = !text.is_short()
            && (text.rest[..found.span.start].ends_with(char::is_alphabetic)
                || region.landmarks.is_empty() && !text.says_after(&found.span, "^{after_thing}"));
        if found.has("gateway") && !found.text.is_ascii() {
            request.note(found.span.clone(), &squeezed(&found.text), Sort::Area);
        } else if found.text.ends_with("station") {
            request.note(
                found.span.clone(),
                &format!("{}역", region.name),
                Sort::Area,
            );
        }
        if !is_a_dish {
            let is_doubtful = region.ambiguous
                || is_province && !on_sale.contains(&region.name)
                || is_inside_a_word;
            mentions.push(RegionMention {
                span: found.span,
                region: region.name.into(),
                is_doubtful,
            });
        }
    }

    // The catalog may have regions that are not listed.
    for region in on_sale
        .iter()
        .filter(|it| !NAMES.contains_key(**it) && it.chars().count() > 1)
    {
        let wanted = region.to_ascii_lowercase();
        for (start, _) in request.text.rest.match_indices(&wanted) {
            mentions.push(RegionMention {
                span: start..start + wanted.len(),
                region: (*region).into(),
                is_doubtful: false,
            });
        }
    }
    mentions.sort_by_key(|mention| mention.span.start);
    for mention in mentions.iter().filter(|it| !it.is_doubtful) {
        if !request.things.iter().any(|it| it.span == mention.span) {
            request.text.mark(mention.span.clone(), READ);
        }
    }
    request.regions = mentions;
}

fn is_origin(span: &Range<usize>, text: &Text) -> bool {
    text.says_after(span, "^(?:에서|서|에)? {origin_after}")
        || text.says_after(
            span,
            r"^ (?:(?:에서|서(?![가-힣]))(?! {stay_there})|→|->|↔|to(?![a-z]))",
        )
        || text.says_before(span, "{origin_before} $")
}

fn score(mention: &RegionMention, text: &Text) -> u32 {
    let span = &mention.span;
    let has_been = text.has_been_to(span);
    if is_origin(span, text) || has_been || text.is_abandoned(span) {
        return 0;
    }
    let is_destination = text.says_after(span, "^{destination_after}")
        || text.says_before(span, "{destination_before} $");
    let is_chosen =
        text.says_after(span, "^ {chosen_after}") || text.says_before(span, "{chosen_before} $");
    if mention.is_doubtful {
        return IN_DOUBT;
    }
    NAMED + AS_A_DESTINATION * u32::from(is_destination) + AS_THE_CHOICE * u32::from(is_chosen)
}

/// The region that most speaks for. Two that are listed together, or level in a short text, are a
/// contradiction.
fn choose(request: &mut Request, scores: BTreeMap<String, u32>) -> Option<String> {
    let on_sale = request.known.regions();
    let standing = |(region, score): &(&String, &u32)| {
        **score
            + ON_SALE * u32::from(!request.text.is_short() && on_sale.contains(&region.as_str()))
    };
    let best = scores.iter().max_by_key(standing)?;
    let level = scores.iter().filter(|it| standing(it) == standing(&best));
    let mut rivals = Vec::from_iter(level.map(|(region, _)| region.clone()));

    // In a long text the others are most likely small talk, which comes after the point.
    let is_a_guess = rivals.len() > 1 && !request.text.is_short();
    let mut best = best;
    if is_a_guess {
        let mut mentioned = request.regions.iter().map(|it| &it.region);
        let first = mentioned.find(|region| rivals.contains(region));
        best = scores.get_key_value(first.unwrap_or(best.0))?;
        rivals.clear();
    }

    for pair in request.regions.windows(2) {
        let are_listed = request
            .text
            .says(pair[0].span.end..pair[1].span.start, "^ {listing}? $");
        let regions = [&pair[0].region, &pair[1].region];
        let both_stand = regions
            .iter()
            .all(|it| scores.get(*it).is_some_and(|score| *score >= NAMED));
        let is_settled = *best.1 >= NAMED + AS_THE_CHOICE;
        if are_listed
            && !is_settled
            && both_stand
            && regions[0] != regions[1]
            && regions.contains(&best.0)
            && scores.len() == 2
        {
            rivals = regions.map(String::clone).into();
        }
    }
    if rivals.len() > 1 {
        request.reading.contradiction = Some(rivals);
        return None;
    }
    if is_a_guess {
        request.reading.assume("region");
    }
    Some(best.0.clone())
}

/// Takes the destination's mentions and the way from home, and quotes any other region that might
/// have been meant.
fn account_for_mentions(request: &mut Request) {
    let chosen = request.reading.conditions.region.clone();
    for mention in &request.regions {
        let text = &mut request.text;
        if Some(&mention.region) == chosen.as_ref() {
            if mention.is_doubtful {
                text.mark(mention.span.clone(), READ);
            }
        } else if is_origin(&mention.span, text) {
            text.take_at(mention.span.end, "^(?:에서|서|에)? {origin_after}[가-힣]*");
        } else if !mention.is_doubtful
            && !text.rest[mention.span.end..].trim_start().starts_with(READ)
        {
            text.set_aside(mention.span.clone());
        }
    }
}

/// A word one letter away from a well-known region, such as 여슈.
fn misspelt(request: &mut Request) -> Option<String> {
    let well_known = Vec::from_iter(regions().iter().filter(|it| it.landmarks.len() > 5));
    let slip = |(span, word): (Range<usize>, &str)| {
        let is_meant = |name: &&str| is_slip_for(word, name) || is_slip_for(stem(word), name);
        let region = well_known
            .iter()
            .find(|it| [it.name, it.spellings[0]].iter().any(is_meant))?;
        Some((span, region.name))
    };
    let unread = words(&request.text.rest, 0)
        .filter(|(_, word)| !is_filler(word) && !matches("^{no_name}$", word));
    let (span, region) = unread.into_iter().find_map(slip)?;
    request.text.mark(span, READ);
    request.reading.assume("region");
    Some(region.into())
}

#[cfg(test)]
mod tests {
    use crate::planning::extract::{extract, tests::TODAY};

    #[test]
    fn the_destination_is_told_from_home_and_from_other_trips() {
        for (text, region) in [
            ("대구 사는 부부인데 부산 가요", "부산"),
            ("부산 사람인데 이번엔 서울 구경 갑니다", "서울"),
            ("처음엔 제주 생각했는데 여수로 정했어요", "여수"),
            ("김해공항 도착해서 부산 2박", "부산"),
            ("We live in Seoul and are heading to Gangneung", "강릉"),
        ] {
            let reading = extract(text, TODAY, &[]);
            assert_eq!(reading.conditions.region.as_deref(), Some(region), "{text}");
        }
    }

    #[test]
    fn two_destinations_are_a_contradiction() {
        let reading = extract("부산이랑 경주 가요", TODAY, &[]);
        assert_eq!(reading.contradiction.unwrap(), ["부산", "경주"]);
    }
}
