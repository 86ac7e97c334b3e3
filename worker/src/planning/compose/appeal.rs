//! How much a party would want a place, whatever else is in the plan.

use chrono::{Datelike, NaiveDate, Weekday};
use waypost_shared::search::Category;

use super::weights;
use crate::{
    catalog::{
        dishes::Dish,
        facts::{Audience, Effort, Season},
    },
    planning::{
        atlas::Area,
        meaning::{Fit, Meaning},
        place::{KIDS, Place, youngest},
        trip::Trip,
    },
};

/// A child below this age is carried up a hill.
const WALKS_FAR_AT: u32 = 7;
/// Dishes that few children will eat.
const ACQUIRED_TASTES: [&str; 6] = ["곰장어", "양곱창", "곱창", "막창", "산낙지", "추어탕"];

/// What a place is worth on any day. `dish` is what it is known for.
pub fn worth(place: &Place, dish: Option<&Dish>, trip: &Trip) -> f64 {
    let fame = trip.atlas.fame(&place.product.id);
    let mut points = weights::RELEVANCE * place.relevance;
    if place.is_outing() {
        points += weights::DRAW * place.facts.kind.draw + weights::FAME * fame;
        points += if fame > 0.0 { weights::KNOWN } else { 0.0 };
    } else {
        points += weights::FAME * weights::FAME_OF_OTHERS * fame;
    }

    if place.is_lodging() {
        points += weights::DRAW * place.facts.kind.draw;
    } else if place.hours.is_none() && place.facts.indoors != Some(false) {
        points -= weights::UNKNOWN_HOURS;
    }
    if dish.is_some_and(|dish| dish.homes.contains(&trip.atlas.region.as_str())) {
        points += weights::LOCAL_DISH;
    }
    if trip
        .wishes()
        .any(|it| trip.meaning(it).fit(place) == Fit::Sure)
    {
        points += weights::SURE_FIT;
    }
    points + welcome(place, trip) - misfit(place, trip)
}

/// Whether it is known to suit the party's children or its seniors.
pub fn suits(place: &Place, audience: Audience, trip: &Trip) -> bool {
    let conditions = &trip.conditions;
    let is_stated = place.facts.suits.contains(&audience);
    match audience {
        Audience::Children => {
            conditions.children > 0 && (is_stated || place.concepts.contains(&KIDS))
        }
        Audience::Seniors => conditions.seniors && is_stated,
        _ => false,
    }
}

fn welcome(place: &Place, trip: &Trip) -> f64 {
    let is_for_the_young = place.facts.kind.suits.contains(&Audience::Children);
    let mut points = 0.0;
    for audience in [Audience::Children, Audience::Seniors] {
        if suits(place, audience, trip) {
            points += weights::SUITS_THE_PARTY;
        }
    }
    // A zoo is more to a child than a village that merely admits one.
    if trip.conditions.children > 0 && (is_for_the_young || place.is_surely(KIDS)) {
        points += weights::MADE_FOR_CHILDREN;
    }
    points
}

/// What counts against a place for these people.
pub fn misfit(place: &Place, trip: &Trip) -> f64 {
    if trip.insists_on(place) {
        return 0.0;
    }
    let conditions = &trip.conditions;
    let facts = &place.facts;
    let has_children = conditions.children > 0;
    let is_wished = trip
        .wishes()
        .any(|it| trip.meaning(it).fit(place) == Fit::Sure);
    let leaves_out = |audiences: &[Audience], wanted: &[Audience]| {
        !audiences.is_empty() && !wanted.iter().any(|it| audiences.contains(it))
    };

    let mut parts: Vec<&[Audience]> = Vec::new();
    if has_children {
        parts.push(&[Audience::Children, Audience::Families]);
    } else if conditions.seniors {
        parts.push(&[Audience::Seniors]);
    } else {
        parts.push(&[Audience::Couples, Audience::Friends, Audience::Solo]);
    }
    if has_children && conditions.seniors {
        parts.push(&[Audience::Seniors, Audience::Families]);
    }
    let mut points = 0.0;
    for part in parts
        .into_iter()
        .filter(|part| !is_wished && leaves_out(&facts.suits, part))
    {
        let is_of_its_kind = leaves_out(&facts.kind.suits, part);
        points += if is_of_its_kind {
            weights::UNSUITABLE
        } else {
            weights::MEANT_FOR_OTHERS
        };
    }

    let tires_soon = conditions.seniors || youngest(conditions) < WALKS_FAR_AT;
    points += match facts.effort {
        _ if is_wished => 0.0,
        Effort::High if tires_soon => weights::UNSUITABLE,
        Effort::High => weights::STRENUOUS,
        Effort::Medium if tires_soon => weights::TIRING,
        Effort::Medium | Effort::Low => 0.0,
    };

    if has_children && !is_wished {
        let has = |concept| f64::from(u8::from(place.concepts.contains(&concept)));
        points += has("spicy") * weights::SPICY_WITH_CHILDREN;
        points += has("raw_fish") * weights::RAW_WITH_CHILDREN;
        if place
            .dish()
            .is_some_and(|dish| ACQUIRED_TASTES.contains(&dish.name))
        {
            points += weights::ACQUIRED_TASTE_WITH_CHILDREN;
        }
        points += has("alcohol") * weights::MEANT_FOR_OTHERS;
    }
    points
}

/// What counts against a place on one date, which is this day of the trip, counted from 1.
pub fn ill_timing(place: &Place, day: u32, date: NaiveDate, trip: &Trip) -> f64 {
    if !place.is_outing() {
        return 0.0;
    }
    let facts = &place.facts;
    let is_missed =
        |seasons: &[Season]| !seasons.is_empty() && !seasons.contains(&Season::of(date));

    let mut points = 0.0;
    if is_missed(&facts.seasons) {
        let is_of_its_kind = is_missed(&facts.kind.seasons);
        points += if is_of_its_kind {
            weights::OUT_OF_SEASON
        } else {
            weights::NOT_ITS_BEST_SEASON
        };
    }
    if facts.kind.shut_on_mondays && place.hours.is_none() && date.weekday() == Weekday::Mon {
        points += weights::PROBABLY_SHUT;
    }
    if trip.is_indoors_on(day) && facts.indoors.is_none() {
        points += weights::MAYBE_OUTDOORS;
    }
    points
}

/// What counts against where a place is, on this day of the trip.
pub fn remoteness(place: &Place, day: u32, trip: &Trip) -> f64 {
    let position = place.position();
    let km_outside = |area: &Area| area.km_outside(&place.product.district, position);
    if place.is_lodging() {
        return match (&trip.lodging_area, &trip.area) {
            // Even inside a large district, the lodging is best near its middle.
            (Some(area), _) => {
                let km = km_outside(area) + area.centre.km_to(position) / 8.0;
                weights::LODGING_PER_KM_FROM_AREA * km
            }
            (None, Some(area)) => weights::PER_KM_FROM_AREA * area.centre.km_to(position),
            (None, None) => 0.0,
        };
    }
    if trip.asks_by_name_for(place) {
        return 0.0;
    }

    let mut own = Vec::new();
    let mut is_anothers = false;
    for wanted in trip.day_wishes() {
        match trip.meaning(&wanted.wish) {
            Meaning::Area(area) if wanted.day == day => own.push(area),
            Meaning::Area(area) => is_anothers |= place.is_in(area),
            _ => {}
        }
    }
    if own.is_empty() {
        own.extend(&trip.area);
    }
    let km = own.into_iter().map(km_outside).min_by(f64::total_cmp);
    let points = weights::PER_KM_FROM_AREA * km.unwrap_or(0.0);
    let is_used_up = is_anothers && km != Some(0.0) && place.product.category != Category::Food;
    points.min(weights::MOST_FOR_DISTANCE_FROM_AREA)
        + if is_used_up {
            weights::ANOTHER_DAYS_AREA
        } else {
            0.0
        }
}
