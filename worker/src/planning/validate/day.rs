//! The rules for one day of a plan.

use std::ops::RangeInclusive;

use waypost_shared::{
    plan::{Day, Item, Pace, Transport},
    search::Category,
};

use super::{Violation, item::span};
use crate::{
    catalog::{Minute, Product},
    planning::{
        place::Place,
        trip::{Edge, Trip},
    },
};

/// When a meal must start to count as one.
const LUNCH: RangeInclusive<Minute> = Minute::at(11, 0)..=Minute::at(14, 0);
const DINNER: RangeInclusive<Minute> = Minute::at(17, 0)..=Minute::at(20, 30);

/// The least that it takes to get into town, and to get out of it in time.
const MINUTES_AFTER_ARRIVAL: i32 = 30;
const MINUTES_BEFORE_DEPARTURE: i32 = 45;
/// An airport takes this much more, each way.
const MINUTES_MORE_BY_AIR: i32 = 30;
/// A meal or an outing is due only if it would fit with this much to spare at each edge.
const MINUTES_TO_SPARE: i32 = 90;
const SIGHTSEEING: RangeInclusive<Minute> = Minute::at(9, 30)..=Minute::at(18, 0);
/// The part of those hours that has room for an outing as well as a meal.
const MINUTES_FOR_AN_OUTING: i32 = 270;

const EARTH_RADIUS_KM: f64 = 6371.0;

/// When the party is free on one day.
#[derive(Clone, Copy)]
pub struct Bounds {
    from: Option<Minute>,
    until: Option<Minute>,
    is_last: bool,
}

impl Bounds {
    /// Of the day at this index, in a plan of so many days.
    pub fn of(trip: &Trip, index: usize, days: usize) -> Self {
        let is_last = index + 1 == days;
        let by_air = |edge: Edge| i32::from(edge.is_by_air) * MINUTES_MORE_BY_AIR;
        let arrival = trip.arrival.filter(|_| index == 0);
        let departure = trip.departure.filter(|_| is_last);
        Self {
            from: arrival.map(|edge| edge.at + MINUTES_AFTER_ARRIVAL + by_air(edge)),
            until: departure.map(|edge| edge.at - MINUTES_BEFORE_DEPARTURE - by_air(edge)),
            is_last,
        }
    }

    /// How many of these minutes the party is easily free for. It is negative if there are none.
    fn spare_minutes_in(self, hours: &RangeInclusive<Minute>) -> i32 {
        let from = self.from.map(|from| from + MINUTES_TO_SPARE);
        let until = self.until.map(|until| until - MINUTES_TO_SPARE);
        let first = from.map_or(*hours.start(), |from| from.max(*hours.start()));
        let last = until.map_or(*hours.end(), |until| until.min(*hours.end()));
        last - first
    }

    fn has_room_for_meal(self, starts: &RangeInclusive<Minute>) -> bool {
        self.spare_minutes_in(starts) >= MINUTES_TO_SPARE
    }
}

/// Nothing stands before the arrival or after the departure.
pub fn check_bounds(day: &Day, bounds: Bounds, broken: &mut Vec<Violation>) {
    for item in &day.items {
        let Some(span) = span(item) else {
            continue;
        };
        if bounds.from.is_some_and(|from| span.start < from) {
            broken.push(Violation::BeforeArrival(item.name.clone()));
        }
        if bounds.until.is_some_and(|until| span.end > until) {
            broken.push(Violation::AfterDeparture(item.name.clone()));
        }
    }
}

/// Every day has outings and a lunch, and every day but the last a dinner, if there is time for
/// them. Each night has a lodging, unless the party has its own.
pub fn check_shape(day: &Day, bounds: Bounds, trip: &Trip, broken: &mut Vec<Violation>) {
    let date = day.date;
    let of = |category| {
        day.items
            .iter()
            .filter(move |item| item.category == category)
    };

    let lodgings = of(Category::Lodging).count();
    let nights = usize::from(!bounds.is_last && !trip.conditions.own_lodging);
    if lodgings != nights {
        broken.push(Violation::Lodgings {
            date,
            count: lodgings,
        });
    }

    let outings = of(Category::Activity).count() + of(Category::Performance).count();
    let most = match trip.conditions.pace {
        Pace::Relaxed => 2,
        Pace::Normal => 3,
        Pace::Packed => 5,
    };
    let least = usize::from(bounds.spare_minutes_in(&SIGHTSEEING) >= MINUTES_FOR_AN_OUTING);
    if !(least..=most).contains(&outings) {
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
    if bounds.has_room_for_meal(&LUNCH) && !has_meal(LUNCH) {
        broken.push(Violation::NoLunch(date));
    }
    if !bounds.is_last && bounds.has_room_for_meal(&DINNER) && !has_meal(DINNER) {
        broken.push(Violation::NoDinner(date));
    }
}

/// There is time to get from each visit to the next.
pub fn check_journeys<'a>(
    day: &Day,
    transport: Option<Transport>,
    place_of: impl Fn(&Item) -> Option<&'a Place>,
    broken: &mut Vec<Violation>,
) {
    // In a straight line.
    let km_per_hour = match transport {
        Some(Transport::Walk) => 5.0,
        Some(Transport::Transit) => 25.0,
        Some(Transport::Car) | None => 40.0,
    };
    let mut visits: Vec<_> = day
        .items
        .iter()
        .filter_map(|item| Some((span(item)?, &place_of(item)?.product)))
        .collect();
    visits.sort_by_key(|(span, _)| *span);

    for ((before, from), (after, to)) in visits.iter().zip(visits.iter().skip(1)) {
        let minutes_free = f64::from(after.start - before.end);
        let minutes_needed = great_circle_km(from, to).map(|km| km / km_per_hour * 60.0);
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
