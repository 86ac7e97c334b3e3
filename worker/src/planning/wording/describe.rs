//! A plan's title and reason, made only of facts from the catalog and the request.

use std::fmt::Display;

use waypost_shared::{
    plan::{Conditions, Plan},
    search::Category,
    text::won,
};

use super::{Language, Phrase};
use crate::planning::place::{KIDS, KM_PER_DEGREE, Place};

const THEMES_IN_TITLE: usize = 2;

/// Gives the plan a title that begins with `heading`, and a reason. `places` are its items' own.
pub fn describe(
    plan: &mut Plan,
    heading: Phrase,
    places: &[&Place],
    conditions: &Conditions,
    language: Language,
) {
    let heading = language.say(heading, &[]);
    plan.title = format!("{heading}: {}", subject(plan, places, conditions, language));
    plan.reason = reason(plan, places, conditions, language);
}

/// Where most of the plan is, and what its first outings are about.
fn subject(plan: &Plan, places: &[&Place], conditions: &Conditions, language: Language) -> String {
    let location = main_district(plan)
        .or(conditions.region.as_deref())
        .unwrap_or_default();

    let outings = places.iter().filter(|place| place.is_outing());
    let concepts = outings.flat_map(|place| &place.concepts);
    let mut themes = distinct(concepts.filter(|concept| **concept != KIDS));
    themes.truncate(THEMES_IN_TITLE);
    let themes = language.names(&themes);

    let mut parts = vec![location, &themes];
    parts.retain(|part| !part.is_empty());
    parts.join(" · ")
}

fn main_district(plan: &Plan) -> Option<&str> {
    let districts = || plan.items().map(|item| item.district.as_str());
    districts()
        .filter(|district| !district.is_empty())
        .max_by_key(|district| districts().filter(|other| other == district).count())
}

fn reason(plan: &Plan, places: &[&Place], conditions: &Conditions, language: Language) -> String {
    let mut sentences = Vec::new();
    let mut say = |phrase, values: &[&dyn Display]| sentences.push(language.say(phrase, values));

    let lodgings = plan
        .items()
        .filter(|item| item.category == Category::Lodging);
    let stays = distinct(lodgings.map(|item| item.name.as_str()));
    if !stays.is_empty() {
        say(Phrase::Stay, &[&stays.join(", ")]);
    }

    let distance = format!("{:.1}", km_a_day(plan));
    let per_head = won(plan.total / i64::from(conditions.party()));
    say(Phrase::Travel, &[&distance, &per_head]);

    let wishes = conditions.include.iter().chain(&conditions.tastes);
    let met: Vec<_> = wishes
        .filter(|wish| places.iter().any(|place| place.has(wish)))
        .collect();
    if !met.is_empty() {
        say(Phrase::Has, &[&language.names(&met)]);
    }

    if !conditions.exclude.is_empty() {
        say(Phrase::Without, &[&language.names(&conditions.exclude)]);
    }

    let for_children = places.iter().filter(|place| place.has(KIDS));
    let for_children = distinct(for_children.map(|place| &place.product.id)).len();
    if conditions.children > 0 && for_children > 0 {
        say(Phrase::ForChildren, &[&for_children]);
    }

    let unknown = plan.items().filter(|item| item.hours_unknown).count();
    if unknown > 0 {
        say(Phrase::HoursUnknown, &[&unknown]);
    }

    sentences.join(" ")
}

/// The straight lines from each item to the next, averaged over the days.
fn km_a_day(plan: &Plan) -> f64 {
    let legs = plan.items().zip(plan.items().skip(1)).map(|(from, to)| {
        let north = from.lat - to.lat;
        let east = (from.lng - to.lng) * from.lat.to_radians().cos();
        north.hypot(east)
    });
    legs.sum::<f64>() * KM_PER_DEGREE / plan.days.len() as f64
}

/// Each value once, in the order of its first appearance.
fn distinct<T: PartialEq>(values: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for value in values {
        if !seen.contains(&value) {
            seen.push(value);
        }
    }
    seen
}
