//! The rules for one day of a plan.

use std::ops::RangeInclusive;

use waypost_shared::{
    plan::{Day, Item, Pace},
    search::Category,
};

use super::{Violation, item::span};
use crate::{
    catalog::{Minute, Product},
    planning::place::Place,
};

/// When a meal must start to count as one.
const LUNCH: RangeInclusive<Minute> = Minute::at(11, 0)..=Minute::at(14, 0);
const DINNER: RangeInclusive<Minute> = Minute::at(17, 0)..=Minute::at(20, 30);

/// In a straight line.
const SPEED_KM_PER_HOUR: f64 = 40.0;
const EARTH_RADIUS_KM: f64 = 6371.0;

/// Every day has outings and a lunch. Every day but the last also has a dinner and a lodging.
pub fn check_shape(day: &Day, is_last: bool, pace: Pace, broken: &mut Vec<Violation>) {
    let date = day.date;
    let of = |category| {
        day.items
            .iter()
            .filter(move |item| item.category == category)
    };

    let lodgings = of(Category::Lodging).count();
    let nights = if is_last { 0 } else { 1 };
    if lodgings != nights {
        broken.push(Violation::Lodgings {
            date,
            count: lodgings,
        });
    }

    let outings = of(Category::Activity).count() + of(Category::Performance).count();
    let most = match pace {
        Pace::Relaxed => 2,
        Pace::Normal => 3,
        Pace::Packed => 5,
    };
    if !(1..=most).contains(&outings) {
        broken.push(Violation::Outings {
            date,
            count: outings,
            most,
        });
    }

    let has_meal = |starts: RangeInclusive<Minute>| {
        of(Category::Food)
            .filter_map(span)
            .any(|meal| starts.contains(&meal.start))
    };
    if !has_meal(LUNCH) {
        broken.push(Violation::NoLunch(date));
    }
    if !is_last && !has_meal(DINNER) {
        broken.push(Violation::NoDinner(date));
    }
}

/// There is time to get from each visit to the next.
pub fn check_journeys<'a>(
    day: &Day,
    place_of: impl Fn(&Item) -> Option<&'a Place>,
    broken: &mut Vec<Violation>,
) {
    let mut visits: Vec<_> = day
        .items
        .iter()
        .filter_map(|item| Some((span(item)?, &place_of(item)?.product)))
        .collect();
    visits.sort_by_key(|(span, _)| *span);

    for ((before, from), (after, to)) in visits.iter().zip(visits.iter().skip(1)) {
        let minutes_free = f64::from(after.start - before.end);
        let minutes_needed = great_circle_km(from, to).map(|km| km / SPEED_KM_PER_HOUR * 60.0);
        // Nothing shows that a place with no position can be reached.
        if minutes_needed.is_none_or(|needed| needed > minutes_free) {
            broken.push(Violation::OutOfReach {
                date: day.date,
                from: from.name.clone(),
                to: to.name.clone(),
            });
        }
    }
}

fn great_circle_km(from: &Product, to: &Product) -> Option<f64> {
    let from_lat = from.lat?.to_radians();
    let to_lat = to.lat?.to_radians();
    let east = to.lng?.to_radians() - from.lng?.to_radians();

    let haversine = |angle: f64| (angle / 2.0).sin().powi(2);
    let apart = haversine(to_lat - from_lat) + from_lat.cos() * to_lat.cos() * haversine(east);
    Some(2.0 * EARTH_RADIUS_KM * apart.sqrt().asin())
}
