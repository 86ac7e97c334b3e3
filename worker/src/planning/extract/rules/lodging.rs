//! Where the party sleeps: `숙소는 서면`, `we've booked a hotel in Haeundae`.

use std::ops::Range;

use crate::planning::extract::{
    Request,
    text::READ,
    things::{Sort, Thing},
    words::is_filler,
};

/// An area that neither the lists nor the catalog know, told by the words around it.
const UNKNOWN_AREA: &str = r"(?<![가-힣])(?<name>[가-힣]{2,5}?)(?= (?:쪽|근처|인근|부근|주변)|에 (?:있는)? (?:{lodging}|\x01))|(?<![가-힣])[가-힣]{2,3}?(?= 살아서| 살고)|(?<=위치는\s|숙소는\s)[가-힣]{2,4}?(?=(?:이|가|으로|로) (?:좋|해|잡|부탁)|으?로[,요])|(?<=호텔은\s|숙소는\s|잠은\s)[가-힣]{2,3}(?=에\s)|(?<![가-힣])(?<name1>[가-힣]{1,3}[동역])(?={after_thing})";

const NEARBY: &str =
    r"^\s(?:근처|가까운)\s(?!{lodging})(?<name>[가-힣]{2,3}?)(?=(?:에서|으로|이|가)(?:\s|요))";

pub fn read(request: &mut Request) {
    let mut mentions = Vec::from_iter(request.text.find("{lodging}").into_iter().map(|it| it.span));
    let named = request
        .things
        .iter()
        .filter(|it| matches!(it.sort, Sort::Lodging | Sort::Roof));
    mentions.extend(named.map(|it| it.span.clone()));
    mentions.sort_by_key(|span| span.start);

    let mut areas = Vec::new();
    for span in &mentions {
        let is_own = is_own(request, span);
        // A day trip has no lodging, its own or another.
        let is_a_day_trip = request.conditions().days == 1 && !request.reading.is_assumed("days");
        request.conditions().own_lodging |= is_own && !is_a_day_trip;
        areas.extend(area(request, span, is_own));
        if is_own {
            take_what_describes_it(request, span);
        }
        if request.is_follow_up && request.text.says_after(span, "^[가-힣\\s]{0,6}{book_one}") {
            request.conditions().own_lodging = false;
        }
        if !request.things.iter().any(|it| it.span == *span) {
            request.text.mark(span.clone(), READ);
        }
    }

    if areas.is_empty() {
        areas.extend(
            mentions
                .iter()
                .find_map(|span| area_said_later(request, span)),
        );
    }
    areas.dedup_by_key(|(span, _)| span.clone());
    let mut areas = request.text.standing(areas);
    // In "서면이나 남포동" the first is as good as any, and the other is quoted.
    let is_a_change = areas.last().is_some_and(|(span, _)| {
        request
            .text
            .says(request.text.sentence(span), "{correction}|하기로")
    });
    if is_a_change {
        areas.reverse();
    }
    let mut areas = areas.into_iter();
    if let Some((at, name)) = areas.next() {
        for (span, _) in areas.filter(|(_, other)| *other != name) {
            request.text.set_aside(span);
        }
        // In "부산역 근처 초량" the station only says where the neighbourhood is.
        let nearby = request.text.take_at(at.end, NEARBY);
        let nearby = nearby.and_then(|found| found.get("name").map(String::from));
        // "애월 1박 오션뷰" says where the trip is, as much as where to sleep.
        let text = &request.text;
        if text.is_short() && !text.says_anywhere("{lodging}") {
            request.conditions().area = Some(name.clone());
        }
        request.conditions().lodging_area = Some(nearby.unwrap_or(name));
    }
}

/// Whether the party has this lodging already, or wants none.
fn is_own(request: &mut Request, span: &Range<usize>) -> bool {
    let text = &mut request.text;
    let sentence = text.sentence(span);
    let clause = text.clause(span);
    let next_clause = text.clause_at(clause.end).end.min(sentence.end);
    if text.says(clause.start..next_clause.max(clause.end), "{not_booked}") {
        return false;
    }

    let cues = text.find_in(
        clause.start..next_clause.max(clause.end),
        "{booked}[가-힣]*",
    );
    // In "숙소는 서면, 렌트는 예약했어요" it is the car that is booked.
    let mut cues = cues
        .into_iter()
        .filter(|cue| !text.says(span.end..cue.span.start, "{bookable}"));
    let cue = cues.next().map(|cue| cue.span);
    // In Korean, what was done about a lodging is done: "에어비앤비 해놨어요".
    let is_done = text.says(span.end..clause.end, "{settled}")
        && !text.says(span.end..sentence.end, "{still_wanted}|{bookable}");
    let is_own = cue.is_some() || is_done || text.says(span.clone(), "{relatives_home}");
    if let Some(cue) = cue {
        text.mark(cue, READ);
    }
    is_own
}

/// Takes the areas that are named with the lodging.
fn area(request: &mut Request, span: &Range<usize>, is_own: bool) -> Vec<(Range<usize>, String)> {
    let text = &request.text;
    let clause = text.clause(span);
    let sentence = text.sentence(span);
    // "숙소: 미정 (광안리 희망)" and "호텔은 해운대 볼까 하다가 전포로" go on past their first clause.
    let turn = text
        .find_in(span.end..sentence.end, "{daytime}")
        .into_iter()
        .next();
    let mut reach = clause.start..turn.map_or(sentence.end, |it| it.span.start);
    let is_a_place =
        |sort| matches!(sort, Sort::Area | Sort::Sight) || is_own && sort == Sort::Lodging;

    let mut places = request.things.iter().filter(|it| is_a_place(it.sort));
    let known = places.find(|it| reach.contains(&it.span.start));
    if known.is_none_or(|it| it.span.start >= clause.end) {
        let end = known.map_or(reach.end, |_| clause.end);
        let unknown = text.find_in(clause.start..end, UNKNOWN_AREA).into_iter();
        let mut unknown = unknown.filter(|it| {
            !is_filler(&it.text) && !text.says(it.span.clone(), "^(?:{no_place}|{no_thing})$")
        });
        if let Some(found) = unknown.next() {
            request.note(found.span, &found.text, Sort::Area);
        }
    }

    let text = &mut request.text;
    let mut areas: Vec<(Range<usize>, String)> = Vec::new();
    request.things.retain(|thing| {
        let at = &thing.span;
        // In "광안리 바다호텔" the name says where more exactly than the area does.
        if thing.sort == Sort::Lodging && is_own {
            areas.pop_if(|(last, _)| text.says(last.end..at.start, "^ (?:에 있는|에)? $"));
        }
        let is_elsewhere = match areas.last() {
            _ if text.says_after(at, "^ {chosen_after}") || text.says_before(at, "아니,? $") => {
                false
            }
            Some((last, _)) => {
                !text.is_abandoned(last)
                    && !text.says(
                        last.end..at.start,
                        "^ (?:쪽|근처)? (?:{listing}|{rejected_after}) $",
                    )
            }
            None => {
                let is_a_field = text.says(span.end..at.start, r"^ :|{not_booked}|\($");
                at.start >= clause.end
                    && !is_a_field
                    && (is_own || text.says(span.end..at.start, "{wish_is_over}"))
            }
        };
        let has_its_own_wish =
            !clause.contains(&at.start) && text.says(at.end..text.clause(at).end, "{visiting}");
        let is_a_sight_before = thing.sort == Sort::Sight
            && at.end <= span.start
            && !text.says_after(at, "^(?:에| (?:쪽|근처|인근|앞|옆))");
        if !is_a_place(thing.sort) || !reach.contains(&at.start) || is_a_sight_before {
            return true;
        }
        if is_elsewhere || has_its_own_wish {
            reach.end = at.start;
            return true;
        }
        text.mark(at.clone(), READ);
        areas.push((at.clone(), thing.name.clone()));
        false
    });
    areas
}

/// Takes an area that is chosen further on in the line: `방이 있을까요? 위치는 송도 쪽이요`.
fn area_said_later(request: &mut Request, span: &Range<usize>) -> Option<(Range<usize>, String)> {
    let text = &mut request.text;
    let sentence = text.sentence(span);
    let reach = sentence.start..text.sentence_at(sentence.end).end;
    let is_chosen = |thing: &Thing| {
        let at = &thing.span;
        let is_said = text.says_before(at, "(?:{chosen_before}|{placing}) $")
            || text.says_after(at, "^ (?:쪽|근처)? (?:{chosen_after}|{wanted_there})")
            || text.says(sentence.end..at.start, r"^\($") && text.says_after(at, r"^\)");
        let is_a_wish = text.says(
            text.clause(at),
            "{visiting}|{daytime}|{centred}|{firm_refusal}",
        );
        let is_in_its_sentence = sentence.contains(&at.start) && !is_a_wish;
        thing.sort == Sort::Area && reach.contains(&at.start) && (is_said || is_in_its_sentence)
    };
    let thing = request
        .things
        .remove(request.things.iter().position(is_chosen)?);
    text.mark(thing.span.clone(), READ);
    Some((thing.span, thing.name))
}

/// What a booked lodging is like is no wish.
fn take_what_describes_it(request: &mut Request, span: &Range<usize>) {
    let clause = request.text.clause(span);
    request.things.retain(|thing| {
        let describes =
            clause.contains(&thing.span.start) && matches!(thing.sort, Sort::Roof | Sort::Concept);
        if describes {
            request.text.mark(thing.span.clone(), READ);
        }
        !describes
    });
}

#[cfg(test)]
mod tests {
    use crate::planning::extract::tests::{conditions, reading};

    #[test]
    fn the_lodging_has_one_area_and_the_days_another() {
        for words in [
            "숙소는 서면, 낮에는 해운대 구경",
            "Hotel in Seomyeon, days around Haeundae",
        ] {
            let conditions = conditions(words);
            assert_eq!(conditions.lodging_area.as_deref(), Some("서면"), "{words}");
            assert_eq!(conditions.area.as_deref(), Some("해운대"), "{words}");
            assert!(!conditions.own_lodging);
        }
    }

    #[test]
    fn a_lodging_that_is_booked_is_the_partys_own() {
        for (words, area) in [
            ("숙소는 이미 예약했어요", None),
            ("광안리에 호텔 잡아놨어요", Some("광안리")),
            ("2박, 숙소는 필요 없어요", None),
            ("We've already booked a hotel in Haeundae", Some("해운대")),
        ] {
            let conditions = conditions(words);
            assert!(conditions.own_lodging, "{words}");
            assert_eq!(conditions.lodging_area.as_deref(), area);
        }
    }

    #[test]
    fn a_booked_car_and_a_room_still_to_be_booked_are_not() {
        for words in [
            "숙소는 서면이고 렌트카는 예약했어요",
            "호텔은 아직 예약 전이에요",
            "Haven't booked a hotel yet",
        ] {
            assert!(!reading(words).conditions.own_lodging, "{words}");
        }
    }
}
