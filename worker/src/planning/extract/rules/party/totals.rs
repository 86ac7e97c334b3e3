//! The count of everybody: `총 네 명`, `five of us`.

use std::ops::Range;

use super::company::Company;
use crate::planning::extract::text::{Mentions, THING, Text};

/// In a long text, more people than these are somebody else, such as subscribers.
const MOST_AMONG_TALK: i64 = 99;
const TOTALS: [&str; 4] = [
    r"(?:party|group|family|table) of (?<n>{n})|인원[은:]? (?:총)? (?<n1>{n})(?: 명)?",
    r"(?<n>{n}) (?:{people}|자매|(?:[a-z]+\s)?{occupation}|friends|colleagues|girls|guys|(?:grown )?(?:wo)?men|mates)(?![a-z]|실|용|분|승| (?:늘|줄|빠|더|추가))",
    r"(?<![가-힣]{2})(?<!열)(?<n>둘|셋|넷|다섯|여섯|일곱|여덟|아홉)(?!째|러| (?:번|시|곳|군데|끼|살|개|중|해(?!서)|달|잔))(?:이서|이|서)?|(?:{kind_of_people}) (?<n1>[2-9](?![0-9]| [대살세시학])|둘|셋|넷|다섯|여섯)",
    r"(?<![a-z])(?:for|we're|we are|us) (?<n>{n})(?! (?:hours|minutes|years|months|weeks|more))|(?<both>both of us)",
];
const MEN_AND_WOMEN: &str =
    r"[남여][자성]? (?<n>{n}) 명?[,+/에]? [남여][자성]? (?<others>{n})(?: 명)?";

/// The number of everybody, if the request gives it.
pub fn total(text: &mut Text, company: &Company) -> Option<(Range<usize>, i64)> {
    let mut totals = text.read(MEN_AND_WOMEN, |found| {
        Some(found.number("n")? + found.number("others")?)
    });
    for pattern in TOTALS {
        totals.extend(text.read(pattern, |found| {
            found.number("n").or(found.get("both").map(|_| 2))
        }));
    }
    let mut totals = text.standing(totals);

    // "한 명이 못 먹어요" and "부모님 두 분" are about some of the party, and "둘 다" may be.
    let is_one_of_them = |span: &Range<usize>| {
        text.says_after(span, r"^(?:[은는도]|이(?![에요고서])| (?:of|in)(?![a-z]))")
            || text.says(span.clone(), "of us")
            || !text.is_short() && text.rest[span.end..].trim_start().starts_with(THING)
    };
    let is_partial = |(span, count): &(Range<usize>, i64)| match count {
        1 => is_one_of_them(span),
        2 => company.has_a_pair && text.says(span.clone(), "분"),
        _ => false,
    };
    totals.retain(|mention| !is_partial(mention));
    totals.retain(|(span, _)| company.others == 0 || !text.is_abandoned(span));
    totals.retain(|(_, count)| text.is_short() || *count <= MOST_AMONG_TALK);
    let is_aside = |(span, _): &(Range<usize>, i64)| text.says_after(span, "^ 다(?![가-힣])");
    let (asides, totals): (Vec<_>, Vec<_>) = totals.into_iter().partition(is_aside);
    let alone = text.read("{alone}", |_| Some(1));
    let alone = text.standing(alone);

    let is_corrected = match &totals[..] {
        [(first, _), .., (last, _)] => {
            text.says(first.end..text.sentence(last).end, "{correction}")
        }
        _ => false,
    };
    // The largest count is the whole party: in "친구 둘 포함 세 명" the others are parts of it.
    let largest = |mentions: Mentions<i64>| {
        let by_size = |mention: &(_, i64)| (mention.1, is_of_everybody(text, mention));
        mentions.into_iter().max_by_key(by_size)
    };
    let total = match is_corrected {
        true => totals.last().cloned(),
        false => sum_of_parts(text, &totals).or(largest(totals)),
    };
    total.or(alone.last().cloned()).or(largest(asides))
}

/// The party of `손님 3명 + 직원 2명`, if that is all that is counted.
fn sum_of_parts(text: &Text, totals: &Mentions<i64>) -> Option<(Range<usize>, i64)> {
    let [(first, one), (second, other)] = &totals[..] else {
        return None;
    };
    let are_added = text.says(
        first.end..second.start,
        r"^ (?:\+|과|와|이랑|하고)(?: [가-힣]{2,4}){1,2} $",
    );
    are_added.then(|| (first.start..second.end, one + other))
}

/// Whether a count is plainly of the whole party, and so outweighs those who were named. Two may
/// be any two of them.
pub fn is_of_everybody(text: &Text, (span, count): &(Range<usize>, i64)) -> bool {
    let is_a_pair = text.says_before(span, "(?:단|랑|하고|[와과저나]) $")
        || text.says_after(span, "^만")
        || text.says(span.clone(), "of us");
    (*count > 2 || *count == 2 && is_a_pair && !text.says_before(span, "{group}"))
        && (is_a_pair
            || text.says(
                span.start..text.clause(span).end,
                "^[^\\s]+?{everybody_after}|of us",
            )
            || text.says_before(span, "{everybody_before} $"))
}
