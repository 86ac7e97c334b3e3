//! What was read from a trip request, and what was not.

use waypost_shared::{
    plan::{Conditions, Gateway, PlanReply},
    text::{counted, won},
};

use super::{Page, Tone};

pub fn show(page: &mut Page, reply: &PlanReply) {
    let conditions = &reply.conditions;
    let mut parts = Vec::new();
    for (name, text) in trip(conditions) {
        let is_assumed = reply.assumed.iter().any(|assumed| assumed == name);
        parts.extend(text.map(|text| {
            if is_assumed {
                text + " (assumed)"
            } else {
                text
            }
        }));
    }
    parts.extend(wishes(conditions));
    page.say(Tone::Plain, format!("Understood: {}", parts.join(" · ")));

    let is_quoted_whole = |words: &String| reply.unsure.iter().any(|it| it.contains(words));
    let unread = reply.unread.iter().filter(|it| !is_quoted_whole(it));
    for (label, quotes) in [
        ("Understood only in part", reply.unsure.clone()),
        ("Not understood", unread.cloned().collect()),
    ] {
        if !quotes.is_empty() {
            page.say(Tone::Warning, format!("{label}: {}", quotes.join(" / ")));
        }
    }
    for warning in reply.warnings.iter().chain(&reply.notes) {
        page.say(Tone::Warning, warning);
    }
}

/// Where, when and who, each under the name by which it may be assumed.
fn trip(conditions: &Conditions) -> [(&'static str, Option<String>); 9] {
    let place = conditions.region.iter().chain(&conditions.area);
    let place = Vec::from_iter(place.map(String::as_str)).join(" ");
    let exact = conditions.start_date.map(|date| format!("from {date}"));
    let loose = conditions
        .start_between
        .map(|[first, last]| format!("starting {first} to {last}"));
    let ages = match conditions.child_ages.as_slice() {
        [] => String::new(),
        ages => format!(" aged {ages:?}"),
    };
    let children = format!("children {}{ages}", conditions.children);
    let edge = |verb: &str, time: &Option<String>, gateway: Option<Gateway>| {
        let gateway = gateway
            .map(|it| format!(" at the {it}"))
            .unwrap_or_default();
        time.as_ref().map(|time| format!("{verb} {time}{gateway}"))
    };
    [
        ("region", (!place.is_empty()).then_some(place)),
        ("start_date", exact.or(loose)),
        ("days", Some(counted(conditions.days.into(), "day"))),
        (
            "arrive",
            edge("arriving", &conditions.arrive, conditions.arrive_at),
        ),
        (
            "depart",
            edge("leaving", &conditions.depart, conditions.depart_from),
        ),
        ("adults", Some(format!("adults {}", conditions.adults))),
        ("children", (conditions.children > 0).then_some(children)),
        ("pace", Some(conditions.pace.to_string())),
        (
            "budget",
            conditions.budget.map(|it| format!("within {}", won(it))),
        ),
    ]
}

fn wishes(conditions: &Conditions) -> Vec<String> {
    let mut parts = Vec::from_iter(conditions.transport.map(|by| format!("by {by}")));
    match (conditions.own_lodging, &conditions.lodging_area) {
        (true, Some(area)) => parts.push(format!("own lodging at {area}")),
        (true, None) => parts.push("own lodging".into()),
        (false, Some(area)) => parts.push(format!("lodging in {area}")),
        (false, None) => {}
    }
    for (is_on, words) in [
        (conditions.seniors, "seniors"),
        (conditions.low_effort, "little walking"),
        (conditions.indoors, "indoors"),
        (conditions.cheapest_first, "cheapest first"),
    ] {
        parts.extend(is_on.then(|| words.into()));
    }
    for (label, names) in [
        ("must have", &conditions.include),
        ("without", &conditions.exclude),
        ("likes", &conditions.tastes),
    ] {
        parts.extend((!names.is_empty()).then(|| format!("{label} {}", names.join(", "))));
    }
    for (label, ids) in [
        ("pinned", &conditions.pinned),
        ("turned down", &conditions.avoided),
    ] {
        parts.extend((!ids.is_empty()).then(|| format!("{} {label}", ids.len())));
    }
    let of_days = conditions.day_wishes.iter();
    parts.extend(of_days.map(|it| format!("day {} {}", it.day, it.wish)));
    parts
}
