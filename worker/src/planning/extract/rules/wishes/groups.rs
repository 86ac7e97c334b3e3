//! Things that are joined by `랑`, `and` or commas form a group, and one verdict holds for it.

use std::ops::Range;

use super::super::cues::{Cues, Wish};
use crate::planning::extract::{
    grammar::matches,
    text::{READ, THING, Text},
    things::{Sort, Thing},
};

/// What may stand between two things of one group.
const JOINING: &str = r"^(?:\s?[가-힣]{1,4}?(?=랑|이랑|[과와]\s))?(?: \([^)]*\))? (?:(?:{joins}|[a-z]|an|any|the|some|also|so is)(?![a-z]) )*(?:[가-힣]{1,3}동 )?$";

pub struct Group {
    pub things: Vec<Thing>,
    pub span: Range<usize>,
}

pub fn groups(text: &Text, things: Vec<Thing>, cues: &Cues) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for thing in things {
        let is_joined = |group: &&mut Group| {
            let gap = group.span.end..thing.span.start;
            let between = text.rest.get(gap.clone()).unwrap_or(".");
            // In "no pork, museums are a must" the comma ends the reach of "no".
            let has_its_own_verb = between.contains(',')
                && text.says_after(&thing.span, "^ (?:is|are|required|needed|allerg)");
            let is_marked = cues.within(gap).next().is_some();
            matches(JOINING, between) && !has_its_own_verb && !is_marked
        };
        match groups.last_mut().filter(is_joined) {
            Some(group) => {
                group.span.end = thing.span.end;
                group.things.push(thing);
            }
            None => groups.push(Group {
                span: thing.span.clone(),
                things: vec![thing],
            }),
        }
    }
    groups
}

/// Whether it is in a story in brackets, as in `오이는 안 돼요 (김밥에서도 빼는 사람이라)`.
pub fn is_a_remark(text: &Text, group: &Group) -> bool {
    const LEAST_WORDS: usize = 3;
    let line = text.line(&group.span);
    let brackets = text.find_in(line.clone(), r"\([^()]*\)");
    brackets.into_iter().any(|it| {
        it.span.contains(&group.span.start)
            && text.rest[line.start..it.span.start].contains(THING)
            && text.whole[it.span].split(' ').count() >= LEAST_WORDS
    })
}

/// Where the words about the first group end: at the next group, or with the sentence.
pub fn reach(text: &Text, groups: &[Group], cues: &Cues) -> usize {
    let span = &groups[0].span;
    let sentence = text.sentence(span);
    let is_a_topic = |span: &Range<usize>| text.says_after(span, "^[은는]");
    let is_in_a_reason = |next: &Group| {
        let clause = text.clause(&next.span);
        let mut cues_so_far = cues.within(span.end..clause.end);
        let is_a_reason = text.says(clause.clone(), "{reason_or_concession} ,?$")
            && cues_so_far.all(|cue| cue.wish == Wish::Taste);
        // In "미술관은 전시 보러 꼭" the second is what there is at the first.
        let is_found_there = groups[0].things[0].sort == Sort::Sight
            && matches!(next.things[0].sort, Sort::Concept | Sort::Word)
            && cues.within(span.end..next.span.start).next().is_none();
        is_a_topic(span) && !is_a_topic(&next.span) && (is_a_reason || is_found_there)
    };
    let next = groups[1..].iter().find(|next| !is_in_a_reason(next));
    next.map_or(sentence.end, |next| next.span.start.min(sentence.end))
}

/// `around` runs from the group before to the end of what is said about this one.
pub fn verdict(text: &mut Text, group: &Group, around: Range<usize>, cues: &Cues) -> Option<Wish> {
    let span = &group.span;
    let after = cues.after(text, span, around.end);
    let before = cues.before(text, span, around.start);
    let label = cues.label(text, span);
    if label == Some(Wish::Exclude) {
        return label;
    }
    let said = after.max(before).max(label);
    if matches!(said, None | Some(Wish::Taste | Wish::Allowed))
        && let Some(firm) = cues.orphan(text, span).filter(|it| *it != Wish::Allowed)
    {
        return Some(firm);
    }
    if said == Some(Wish::Allowed) && text.says(span.end..around.end, "{been_there}") {
        return Some(Wish::Exclude);
    }
    if said > Some(Wish::Taste) {
        return said;
    }

    // "거긴 빼주세요" and "so skip that one" point back, even from the next sentence.
    let sentence = text.sentence(span);
    let next_sentence = text.sentence_at(sentence.end);
    let pointers = text.find_in(
        span.end..next_sentence.end.max(sentence.end),
        "{pointing_back}",
    );
    let Some(pointer) = pointers
        .first()
        .filter(|it| !text.rest[span.end..it.span.start].contains(THING))
        .filter(|it| !text.says(sentence.end..it.span.start, "{allergy}"))
    else {
        return said;
    };
    let limit = text.clause(&pointer.span).end;
    // "It" is too common to go by, unless its verb leads it at once.
    let is_led = text.says_before(
        &pointer.span,
        "(?:{skip_it}|{visiting}|try|do|include|need) $",
    );
    if pointer.text.is_ascii() && !is_led {
        return said;
    }
    let pointed =
        cues.after(text, &pointer.span, limit)
            .max(cues.before(text, &pointer.span, span.end));
    if pointed > said {
        text.mark(pointer.span.clone(), READ);
    }
    pointed.max(said)
}

/// Whether it is the 광안리 of `광안리 야경`.
pub fn only_says_where(thing: &Thing, group: &Group, text: &Text) -> bool {
    let is_next = |other: &Thing| {
        other.span.start >= thing.span.end && text.says(thing.span.end..other.span.start, "^ $")
    };
    thing.sort == Sort::Area
        && group
            .things
            .iter()
            .any(|it| is_next(it) && it.sort != Sort::Area && it.sort != Sort::Sight)
}

/// Whether it is the 밀가루 of `밀가루가 안 받아서 면은 빼주세요`. An allergy always stands.
pub fn only_says_why(thing: &Thing, text: &Text) -> bool {
    let clause = text.clause(&thing.span);
    let rest_of_sentence = &text.rest[clause.end..text.sentence(&clause).end];
    thing.sort == Sort::Word
        && rest_of_sentence.contains(THING)
        && text.says(clause.clone(), "(?:서|니까) ,?$")
        && !text.says(clause, "{allergy}|[못안] [먹드]")
}
