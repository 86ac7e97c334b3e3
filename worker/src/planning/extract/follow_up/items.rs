//! Which items of the plan a follow-up means, and what is to become of them.

use std::ops::Range;

use chrono::Datelike;
use waypost_shared::{
    plan::{Item, Plan},
    search::Category,
};

use super::{Amendment, Verdict};
use crate::{
    catalog::names::{key, letters},
    planning::{
        compose::{Slot, slot_of},
        extract::{
            Request,
            rules::ordinal_days,
            text::{READ, Text},
            things::Letters,
        },
    },
};

const SLOTS: &str = concat!(
    "(?:(?<lunch>{lunch})|(?<dinner>{dinner})|(?<morning>{morning})|(?<afternoon>{afternoon})",
    "|(?<evening>{evening})|(?<cafe>{coffee})|(?<lodging>{lodging}))(?: {item_word})?",
);

/// Words that mean some of the plan's items.
struct Reference<'p> {
    span: Range<usize>,
    items: Vec<&'p Item>,
    /// It names a part of the day, and the day may have a wish for what comes instead.
    is_a_slot: bool,
}

pub fn read(request: &mut Request, plan: &Plan, amendment: &mut Amendment) {
    let mut references = by_name(&request.text, plan);
    let days = days(&request.text, plan);
    references.extend(by_slot(&request.text, plan, &days, &references));
    references.extend(whole_days(&request.text, plan, &days));
    references.sort_by_key(|it| it.span.start);

    for (index, reference) in references.iter().enumerate() {
        let text = &mut request.text;
        let later = references[index + 1..].iter();
        let Some(verdict) = verdict(
            text,
            reference,
            later.map(|it| &it.span),
            amendment.is_cheaper,
        ) else {
            continue;
        };
        text.mark(reference.span.clone(), READ);

        let ids = Vec::from_iter(reference.items.iter().map(|it| &it.product_id));
        let are_all_meant =
            !reference.is_a_slot || text.says(text.clause(&reference.span), "{every_one}");
        let is_one_day = plan
            .days
            .iter()
            .any(|day| reference.items.iter().all(|it| day.items.contains(it)));
        let is_one_place = ids.windows(2).all(|pair| pair[0] == pair[1]);
        if ids.is_empty() || !(are_all_meant || is_one_day || is_one_place) {
            amendment.unclear_item = Some(text.quote(reference.span.clone()));
            continue;
        }
        for id in ids {
            if !amendment.verdicts.iter().any(|(known, _)| known == id) {
                amendment.verdicts.push((id.clone(), verdict));
            }
        }
        if verdict != Verdict::Pin {
            forget_wishes_for(request, &reference.items);
        }
    }
    for (span, _) in days {
        // A weekday that only said which item is no new date, unless a wish follows it.
        let is_spent = request.text.rest[span.end..]
            .trim_start_matches(['은', '는', '의', ' '])
            .starts_with(READ);
        if is_spent
            && !request
                .text
                .says_after(&span, "(?<![데곳거걸])으?로(?! [가-힣]*그대로)")
        {
            request.text.mark(span, READ);
        }
    }
    request.text.take("{the_rest_stays}");
}

/// A place that is turned down is no longer a must.
fn forget_wishes_for(request: &mut Request, items: &[&Item]) {
    let atlas = &request.known.atlas;
    let means_one = |wish: &String| {
        let is_meant = |item: &&Item| key(&item.name).contains(&key(wish));
        items
            .iter()
            .any(|it| it.category != Category::Food && is_meant(it))
            && !atlas.is_area(wish)
    };
    let conditions = &mut request.reading.conditions;
    conditions.include.retain(|it| !means_one(it));
    conditions.tastes.retain(|it| !means_one(it));
    conditions.day_wishes.retain(|it| !means_one(&it.wish));
}

fn by_name<'p>(text: &Text, plan: &'p Plan) -> Vec<Reference<'p>> {
    let said = Letters::of(&text.rest);
    let mut references: Vec<Reference> = Vec::new();
    let mut names = Vec::new();
    for item in plan.items() {
        let forms = [
            letters(&item.sku_id),
            letters(&item.product_id),
            letters(&item.name),
            key(&item.name),
        ];
        names.extend(
            forms
                .into_iter()
                .filter(|it| it.chars().count() > 1)
                .map(|form| (form, item)),
        );
    }
    names.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));

    for (name, item) in names {
        for span in said.find(&name) {
            let is_inside_a_number =
                text.whole[span.end..].starts_with(|c: char| c.is_ascii_alphanumeric());
            if !is_inside_a_number && !references.iter().any(|it| overlap(&it.span, &span)) {
                references.push(Reference {
                    span,
                    items: vec![item],
                    is_a_slot: false,
                });
            }
        }
    }
    references
}

fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start < other.end && other.start < one.end
}

/// The days that the text names, by their index in the plan.
fn days(text: &Text, plan: &Plan) -> Vec<(Range<usize>, usize)> {
    // The markers are left in the text, for the rules to read a wish for that day.
    let mut copy = text.clone();
    let last = plan.days.len().saturating_sub(1);
    let ordinals = ordinal_days(&mut copy).into_iter();
    let mut days = Vec::from_iter(
        ordinals.map(|(span, day)| (span, day.map_or(last, |day| day as usize - 1))),
    );
    days.extend(copy.read(
        "(?<weekday>{weekday})|(?<![0-9])(?<d>[0-9]{1,2}) 일(?! (?:더|늘|줄|미|당))",
        |found| {
            plan.days.iter().position(|day| {
                found.value("weekday") == Some(day.date.weekday().num_days_from_monday().into())
                    || found.number("d") == Some(day.date.day().into())
            })
        },
    ));
    days
}

fn by_slot<'p>(
    text: &Text,
    plan: &'p Plan,
    days: &[(Range<usize>, usize)],
    named: &[Reference],
) -> Vec<Reference<'p>> {
    let mut references = Vec::new();
    for found in text.find(SLOTS) {
        let is_a_time = text.says_after(&found.span, "^ [0-9]");
        if is_a_time || named.iter().any(|it| overlap(&it.span, &found.span)) {
            continue;
        }
        let groups = [
            ("lunch", Slot::Lunch),
            ("dinner", Slot::Dinner),
            ("morning", Slot::Morning),
            ("afternoon", Slot::Afternoon),
            ("evening", Slot::Evening),
            ("cafe", Slot::Coffee),
        ];
        let slot = groups
            .into_iter()
            .find(|(name, _)| found.has(name))
            .map(|(_, slot)| slot);

        let sentence = text.sentence(&found.span);
        let near = days
            .iter()
            .filter(|(span, _)| sentence.contains(&span.start));
        let is_english = found.text.is_ascii();
        let near = near.filter(|(span, _)| is_english || span.start < found.span.start);
        let day = near
            .min_by_key(|(span, _)| span.start.abs_diff(found.span.start))
            .map(|(_, day)| *day);

        let mut items = Vec::new();
        for (index, of_day) in plan.days.iter().enumerate() {
            if day.is_none_or(|day| day == index) {
                items.extend(
                    of_day
                        .items
                        .iter()
                        .filter(|item| slot_of(item, of_day) == slot),
                );
            }
        }
        // "카페 빼고" of a plan with no stop for coffee is about the concept.
        if !items.is_empty() || slot.is_some_and(|slot| slot != Slot::Coffee) {
            references.push(Reference {
                span: found.span,
                items,
                is_a_slot: true,
            });
        }
    }
    references
}

/// `첫날은 그대로`, `change day 2`.
fn whole_days<'p>(
    text: &Text,
    plan: &'p Plan,
    days: &[(Range<usize>, usize)],
) -> Vec<Reference<'p>> {
    let is_whole = |(span, _): &&(Range<usize>, usize)| {
        text.says_after(
            span,
            "^(?: 일정)?[은는만도을를]? (?:전부|다|통째로)? (?:{keep_it}|{swap_it})",
        ) || text.says_before(span, "(?:{keep_it}|{swap_it}) (?:the)? $")
            && text.says_after(span, r"^ (?:$|[,.]|as)")
    };
    let reference = |(span, day): &(Range<usize>, usize)| {
        let items = plan.days.get(*day).into_iter().flat_map(|day| &day.items);
        Reference {
            span: span.clone(),
            items: items
                .filter(|it| it.category != Category::Lodging)
                .collect(),
            is_a_slot: false,
        }
    };
    days.iter().filter(is_whole).map(reference).collect()
}

/// Takes the words that say what becomes of the items.
fn verdict<'r>(
    text: &mut Text,
    reference: &Reference,
    later: impl Iterator<Item = &'r Range<usize>>,
    is_cheaper: bool,
) -> Option<Verdict> {
    const SAID: &str = "(?:(?<pin>{keep_it})|(?<swap>{swap_it})|{drop_it})[가-힣]*";

    // "점심이랑 저녁 바꿔" has one verb for both.
    let span = &reference.span;
    let clause = text.clause(span);
    let mut until = text.sentence(span).end;
    let mut from = span.end;
    for next in later {
        if !text.says(
            from..next.start,
            r"^ (?:{joins}|{ordinal} 날|[0-9] 일 차|\s)*$",
        ) {
            until = until.min(next.start);
            break;
        }
        from = next.end;
    }
    let words_in = |part| text.find_as_written(part, SAID);
    let is_english = text.whole[clause.clone()]
        .chars()
        .filter(char::is_ascii_alphabetic)
        .count()
        * 2
        > clause.len();
    let leading = if is_english {
        words_in(clause.start..span.start).pop()
    } else {
        None
    };
    let following = words_in(from..until.min(text.clause(&(from..from)).end.max(clause.end)));
    let said = leading.clone().or(following.first().cloned());

    // "숙소는 서면으로" names an area, which moves the lodging if it must.
    let is_lodging = reference
        .items
        .iter()
        .all(|it| it.category == Category::Lodging);
    let names_another = reference.is_a_slot
        && text.says(
            span.end..clause.end,
            "^[은는을를]?+ +(?!다른|딴|그대|더|좀)[가-힣\\s]{2,12}로(?![가-힣])",
        );
    let verdict = match said {
        _ if names_another && is_lodging => return None,
        Some(found) if found.has("pin") => Verdict::Pin,
        Some(found) if found.has("swap") => Verdict::Swap,
        // A night cannot do without its lodging, so "호텔 빼고" is left to mean that they have one.
        Some(_) if is_lodging && reference.is_a_slot => return None,
        Some(_) if following.iter().any(|it| it.has("swap")) => Verdict::Swap,
        Some(_) => Verdict::Drop,
        None if names_another => Verdict::Swap,
        None if is_cheaper && text.rest[span.end..clause.end].contains(READ) => Verdict::Swap,
        None if is_cheaper && is_english && text.rest[clause.start..span.start].contains(READ) => {
            Verdict::Swap
        }
        None => return None,
    };
    for word in leading.into_iter().chain(following) {
        text.mark(word.span, READ);
    }
    Some(verdict)
}
