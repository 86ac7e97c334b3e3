//! Changes by so much: `한 명 더`, `하루 늘려 주세요`, `a week later`, `더 싸게`.

use chrono::TimeDelta;
use waypost_shared::plan::Pace;

use crate::planning::extract::{Request, grammar::Found};

const PEOPLE: [&str; 3] = [
    r"(?:(?<child>{child})|{adult}|{companion})?[이가은는도]? (?<n>{n}) (?:명|분|사람)?[이가은는]? (?:(?<more>{more})|{fewer})[가-힣]*",
    r"(?:(?<more>add|plus|another)|remove|minus|drop) (?:an?|(?<n>{n}))? (?:more)? (?:(?<child>{child})|{adult}|person|people|guests?|friends?)(?![a-z])",
    r"(?<n>{n}) (?:(?<more>more|extra)|fewer|less) (?:(?<child>{child})|{adult}|person|people|guests?|friends?|of us)(?![a-z])",
];
const JOINS_IN: &str = r"(?<companion>{companion})(?:님)?도 (?:같이|함께)? (?:가|갑|간|갈|와|온|옵|오)[가-힣]*|(?<companion1>{companion}) (?:is|are|will be) (?:coming|joining)(?: too| us)?";
const DAYS: [&str; 3] = [
    r"(?:(?<n>{n}) (?:박|일)|(?<day_count>{day_count})(?: 밤)?|(?<one>하룻밤))[을를만]? (?:더 )?(?:(?<more>{longer})|{shorter})[가-힣]*",
    r"(?:(?<more>add|extend(?: (?:it|the trip))?(?: by)?|another)|(?:shorten|cut)(?: (?:it|the trip))?(?: by)?) (?:an?|(?<n>{n}))? (?:more|extra)? (?:days?|nights?)(?![a-z]| [0-9])",
    r"(?:an?|(?<n>{n})) (?:(?:(?<more>more|extra)|fewer|less) (?:days?|nights?)|(?:days?|nights?) (?:(?<more1>longer|more)|shorter|less))(?![a-z])",
];
const SHIFT: &str = concat!(
    r"(?:(?<n>{n}) (?:일|(?<weeks>주일?))|(?<day_count>{day_count}))[만]? (?:(?<later>뒤로|미[뤄루룰]|늦[춰추]|연기)|앞으로|앞?당[겨기길])[가-힣]*(?: (?:미[뤄루룰]|당[겨기길])[가-힣]*)?",
    r"|(?:an?|(?<n1>{n})) (?:days?|(?<weeks1>weeks?)) (?:(?<later1>later)|earlier)",
);

pub fn asks_for_cheaper(request: &mut Request) -> bool {
    !request.text.take("{cheaper}[가-힣]*").is_empty()
}

pub fn read(request: &mut Request) {
    let signed = |found: &Found| {
        let count = found.number("n").or(found.value("day_count")).unwrap_or(1);
        if found.has("more") || found.has("later") {
            count
        } else {
            -count
        }
    };
    let stepped = |value: u32, step: i64| (i64::from(value) + step).clamp(0, 9999) as u32;

    for found in request.text.take(SHIFT) {
        let days = signed(&found) * if found.has("weeks") { 7 } else { 1 };
        let start = &mut request.conditions().start_date;
        *start = start
            .and_then(|start| start.checked_add_signed(TimeDelta::days(days.clamp(-9999, 9999))));
        request.reading.state("start_date");
    }
    for found in DAYS
        .into_iter()
        .flat_map(|pattern| request.text.take(pattern))
        .collect::<Vec<_>>()
    {
        let days = &mut request.conditions().days;
        *days = stepped(*days, signed(&found)).max(1);
        request.reading.state("days");
    }

    for found in PEOPLE
        .into_iter()
        .flat_map(|pattern| request.text.take(pattern))
        .collect::<Vec<_>>()
    {
        let conditions = request.conditions();
        if found.has("child") {
            conditions.children = stepped(conditions.children, signed(&found));
            conditions.child_ages.truncate(conditions.children as usize);
        } else {
            conditions.adults = stepped(conditions.adults, signed(&found));
            request.reading.state("adults");
        }
    }
    for (_, count) in request
        .text
        .read(JOINS_IN, |found| found.value("companion"))
    {
        let adults = &mut request.conditions().adults;
        *adults = stepped(*adults, count);
    }

    // "너무 빡빡해요" complains of the pace, and does not ask for it.
    let pace = request.reading.conditions.pace;
    if !request.text.take("{too_packed}[가-힣]*").is_empty() {
        request.conditions().pace = if pace == Pace::Packed {
            Pace::Normal
        } else {
            Pace::Relaxed
        };
        request.reading.state("pace");
    } else if !request.text.take("{too_empty}[가-힣]*").is_empty() {
        request.conditions().pace = if pace == Pace::Relaxed {
            Pace::Normal
        } else {
            Pace::Packed
        };
        request.reading.state("pace");
    }
}
