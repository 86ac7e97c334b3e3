//! Titles, reasons and refusals in the request's language, made only of facts.

use std::{collections::HashMap, fmt::Display, sync::LazyLock};

use waypost_shared::{
    plan::{Conditions, Plan},
    search::Category,
    text::won,
};

use super::{compose::Character, stock::Place};
use crate::catalog::concepts;

pub fn say(korean: bool, phrase: &str, values: &[&dyn Display]) -> String {
    static PHRASES: LazyLock<HashMap<String, [String; 2]>> =
        LazyLock::new(|| toml::from_str(include_str!("data/phrases.toml")).expect("tested"));
    let pieces = PHRASES[phrase][usize::from(!korean)]
        .split(['{', '}'])
        .enumerate();
    let value = |index: &str| {
        index
            .parse()
            .ok()
            .and_then(|index: usize| values.get(index))
            .map(ToString::to_string)
            .unwrap_or_default()
    };
    pieces
        .map(|(place, piece)| {
            if place % 2 == 0 {
                piece.into()
            } else {
                value(piece)
            }
        })
        .collect()
}

/// Concepts by their everyday names.
pub fn names(korean: bool, wishes: &[impl AsRef<str>]) -> String {
    let name = |wish: &str| {
        concepts::named(wish).map_or(wish.into(), |concept| {
            if korean {
                concept.ko.clone()
            } else {
                concept.en.clone()
            }
        })
    };
    wishes
        .iter()
        .map(|wish| name(wish.as_ref()))
        .collect::<Vec<String>>()
        .join(", ")
}

fn distinct<T: PartialEq>(values: impl Iterator<Item = T>) -> Vec<T> {
    values.fold(Vec::new(), |mut seen, value| {
        if !seen.contains(&value) {
            seen.push(value);
        }
        seen
    })
}

pub fn describe(
    mut plan: Plan,
    character: Character,
    places: &[&Place],
    conditions: &Conditions,
    korean: bool,
) -> Plan {
    let say = |phrase, values: &[&dyn Display]| say(korean, phrase, values);
    let count_in = |district: &&str| {
        plan.items()
            .filter(|item| item.district == **district)
            .count()
    };
    let district = plan
        .items()
        .map(|item| item.district.as_str())
        .filter(|district| !district.is_empty())
        .max_by_key(count_in);
    let outings = places.iter().filter(|place| {
        matches!(
            place.product.category,
            Category::Activity | Category::Performance
        )
    });
    let themes = distinct(
        outings
            .flat_map(|place| &place.concepts)
            .filter(|concept| **concept != "kids"),
    );
    let label = match character {
        Character::Best => "best",
        Character::Compact => "compact",
        Character::Thrifty => "thrifty",
        Character::Drafted => "drafted",
    };
    let parts = [
        district
            .or(conditions.region.as_deref())
            .unwrap_or_default()
            .to_owned(),
        names(korean, &themes[..themes.len().min(2)]),
    ];
    let title = format!(
        "{}: {}",
        say(label, &[]),
        parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join(" · ")
    );

    let stays = distinct(
        plan.items()
            .filter(|item| item.category == Category::Lodging)
            .map(|item| item.name.as_str()),
    );
    let wished = conditions.include.iter().chain(&conditions.tastes);
    let met: Vec<_> = wished
        .filter(|wish| places.iter().any(|place| place.has(wish)))
        .collect();
    let for_children = distinct(
        places
            .iter()
            .filter(|place| place.has("kids"))
            .map(|place| &place.product.id),
    )
    .len();
    let unknown = plan.items().filter(|item| item.hours_unknown).count();
    let sentences = [
        (!stays.is_empty()).then(|| say("stay", &[&stays.join(", ")])),
        Some(say(
            "travel",
            &[
                &format!("{:.1}", km_a_day(&plan)),
                &won(plan.total / i64::from(conditions.party())),
            ],
        )),
        (!met.is_empty()).then(|| say("has", &[&names(korean, &met)])),
        (!conditions.exclude.is_empty())
            .then(|| say("without", &[&names(korean, &conditions.exclude)])),
        (conditions.children > 0 && for_children > 0)
            .then(|| say("for_children", &[&for_children])),
        (unknown > 0).then(|| say("hours_unknown", &[&unknown])),
    ];
    (plan.title, plan.reason) = (
        title,
        sentences
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" "),
    );
    plan
}

fn km_a_day(plan: &Plan) -> f64 {
    let items: Vec<_> = plan.items().collect();
    let legs = items.windows(2).map(|leg| {
        (leg[0].lat - leg[1].lat).hypot((leg[0].lng - leg[1].lng) * leg[0].lat.to_radians().cos())
    });
    legs.sum::<f64>() * 111.2 / plan.days.len() as f64
}
