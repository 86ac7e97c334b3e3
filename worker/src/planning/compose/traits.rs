//! What the search asks of a place again and again, worked out once.

use waypost_shared::{plan::Conditions, search::Category};

use super::weights;
use crate::planning::place::{KIDS, KM_PER_DEGREE, Place};

const HARD_ON_CHILDREN: [&str; 3] = ["spicy", "hiking", "water_sports"];
/// Concepts that so many places have that sharing one does not make two places alike.
const TOO_COMMON_FOR_A_KIND: [&str; 3] = [KIDS, "spicy", "show"];

/// A point on a flat map, in kilometres. A region is small enough to be taken as flat.
#[derive(Clone, Copy)]
pub struct Position {
    east: f64,
    north: f64,
}

impl Position {
    pub fn km_to(self, other: Self) -> f64 {
        ((self.east - other.east).powi(2) + (self.north - other.north).powi(2)).sqrt()
    }
}

pub struct Traits {
    pub position: Position,
    /// One bit for each of the request's musts that it meets.
    pub musts: u32,
    /// One bit for each of the request's tastes that it meets.
    pub tastes: u32,
    /// How well it suits the request, whatever else is in the plan.
    pub appeal: f64,
    /// One bit for each kind of place that it is. Places of one kind make a dull plan together.
    pub kinds: u64,
    pub is_cafe: bool,
}

/// The traits of each place, in the same order.
pub fn traits(conditions: &Conditions, places: &[Place]) -> Vec<Traits> {
    // A degree of longitude shrinks with latitude, and any one place's will do for the region.
    let latitude = places
        .first()
        .and_then(|place| place.product.lat)
        .unwrap_or(0.0);
    let shrinkage = latitude.to_radians().cos();
    let position = |place: &Place| Position {
        east: place.product.lng.unwrap_or(0.0) * shrinkage * KM_PER_DEGREE,
        north: place.product.lat.unwrap_or(0.0) * KM_PER_DEGREE,
    };

    let in_area = places.iter().filter(|place| is_in_area(place, conditions));
    let area: Vec<_> = in_area.map(position).collect();

    let traits_of = |place: &Place| {
        let position = position(place);
        let distances = area.iter().map(|spot| spot.km_to(position));
        let km_from_area = distances.min_by(f64::total_cmp).unwrap_or(0.0);
        Traits {
            position,
            musts: wishes_met(place, &conditions.include),
            tastes: wishes_met(place, &conditions.tastes),
            appeal: appeal(place, conditions, km_from_area),
            kinds: kinds(place),
            is_cafe: place.product.category == Category::Food && place.has("cafe"),
        }
    };
    places.iter().map(traits_of).collect()
}

fn is_in_area(place: &Place, conditions: &Conditions) -> bool {
    let Some(area) = &conditions.area else {
        return false;
    };
    place.product.name.contains(area) || place.product.district.contains(area)
}

fn wishes_met(place: &Place, wishes: &[String]) -> u32 {
    let mut bits = 0;
    for (bit, wish) in (0..u32::BITS).zip(wishes) {
        if place.has(wish) {
            bits |= 1 << bit;
        }
    }
    bits
}

fn appeal(place: &Place, conditions: &Conditions, km_from_area: f64) -> f64 {
    let mut appeal = place.relevance + fit_to_party(place, conditions);
    appeal -= (km_from_area * weights::PER_KM_FROM_AREA).min(weights::MOST_FOR_DISTANCE_FROM_AREA);
    if place.hours.is_none() {
        appeal -= weights::UNKNOWN_HOURS;
    }
    appeal
}

fn fit_to_party(place: &Place, conditions: &Conditions) -> f64 {
    let has_children = conditions.children > 0;
    if has_children && place.has("alcohol") {
        -weights::ALCOHOL_WITH_CHILDREN
    } else if has_children && HARD_ON_CHILDREN.iter().any(|concept| place.has(concept)) {
        -weights::HARD_ON_CHILDREN
    } else if has_children && place.has(KIDS) {
        weights::SUITS_CHILDREN
    } else if place.has(KIDS) && place.product.category != Category::Food {
        -weights::CHILDISH
    } else {
        0.0
    }
}

/// A place's kinds are its concepts and its first tag.
fn kinds(place: &Place) -> u64 {
    let concepts = place.concepts.iter().copied();
    let telling = concepts.filter(|concept| !TOO_COMMON_FOR_A_KIND.contains(concept));
    let first_tag = place.product.tags.first().map(String::as_str);
    telling
        .chain(first_tag)
        .fold(0, |bits, kind| bits | bit_for(kind))
}

/// Two kinds may share a bit, which costs a route a little for a likeness that is not there. The
/// hash is fixed, so that the same request gives the same plans in every build.
fn bit_for(kind: &str) -> u64 {
    let hash = kind
        .bytes()
        .fold(7u64, |hash, byte| hash.wrapping_mul(31) ^ u64::from(byte));
    1 << (hash % 61)
}
