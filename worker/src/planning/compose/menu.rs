//! What can be had on each day of a trip that starts on a given date.

use chrono::{Days, NaiveDate};
use waypost_shared::{
    Won,
    plan::{Conditions, Day, Plan},
    search::Category,
};

use crate::{catalog::Sku, planning::stock::Place};

const KM_PER_DEGREE: f64 = 111.2;

#[derive(Clone, Copy)]
pub struct Offer<'a> {
    pub place: usize,
    pub sku: &'a Sku,

    pub cost: Won,
}

#[derive(Clone, Copy)]
pub struct Stop<'a> {
    pub offer: Offer<'a>,
    pub start: i32,
}

#[derive(Default)]
pub struct DayMenu<'a> {
    pub lodgings: Vec<Offer<'a>>,
    pub meals: Vec<Offer<'a>>,
    pub outings: Vec<Offer<'a>>,
}

/// What the search asks of a place again and again, worked out once.
pub struct Traits {
    /// In kilometres east and north.
    pub position: [f64; 2],
    /// One bit for each must that it meets, and likewise for tastes.
    pub musts: u32,
    pub tastes: u32,
    /// How well it suits the request, whatever else is in the plan.
    pub appeal: f64,
    /// Places of one kind make a dull plan together.
    pub kind: u64,
    pub is_cafe: bool,
}

pub struct Menu<'a> {
    pub conditions: &'a Conditions,
    pub places: &'a [Place],
    pub traits: Vec<Traits>,
    pub days: Vec<DayMenu<'a>>,
    start: NaiveDate,
    /// Running sums of the lowest prices of distinct meals, and of distinct outings.
    cheapest: [Vec<Won>; 2],
}

pub fn km(from: [f64; 2], to: [f64; 2]) -> f64 {
    ((from[0] - to[0]).powi(2) + (from[1] - to[1]).powi(2)).sqrt()
}

fn traits(conditions: &Conditions, places: &[Place]) -> Vec<Traits> {
    let squeeze = places
        .first()
        .and_then(|place| place.product.lat)
        .unwrap_or(0.0)
        .to_radians()
        .cos();
    let position = |place: &Place| {
        [
            place.product.lng.unwrap_or(0.0) * squeeze,
            place.product.lat.unwrap_or(0.0),
        ]
        .map(|degrees| degrees * KM_PER_DEGREE)
    };
    let in_area = |place: &&Place| {
        conditions.area.as_ref().is_some_and(|area| {
            place.product.name.contains(area) || place.product.district.contains(area)
        })
    };
    let area: Vec<_> = places.iter().filter(in_area).map(position).collect();
    let traits = |place: &Place| {
        let bits = |wishes: &[String]| {
            wishes
                .iter()
                .take(32)
                .enumerate()
                .fold(0, |bits, (bit, wish)| {
                    bits | u32::from(place.has(wish)) << bit
                })
        };
        let is_hard = ["spicy", "hiking", "water_sports"]
            .iter()
            .any(|concept| place.has(concept));
        let for_children = match (place.has("kids"), is_hard) {
            _ if conditions.children > 0 && place.has("alcohol") => -4.0,
            (_, true) if conditions.children > 0 => -2.5,
            (true, _) if conditions.children > 0 => 0.8,
            (true, _) if place.product.category != Category::Food => -0.5,
            _ => 0.0,
        };
        let from_area = area
            .iter()
            .map(|spot| km(*spot, position(place)))
            .min_by(f64::total_cmp)
            .unwrap_or(0.0);
        let kinds = place
            .concepts
            .iter()
            .filter(|concept| !["kids", "spicy", "show"].contains(concept))
            .copied();
        let kinds = kinds.chain(place.product.tags.first().map(String::as_str));
        Traits {
            position: position(place),
            musts: bits(&conditions.include),
            tastes: bits(&conditions.tastes),
            appeal: place.relevance + for_children
                - (from_area * 0.15).min(2.0)
                - if place.hours.is_none() { 0.1 } else { 0.0 },
            kind: kinds.fold(0, |bits, kind| {
                bits | 1
                    << (kind
                        .bytes()
                        .fold(7u64, |hash, byte| hash.wrapping_mul(31) ^ u64::from(byte))
                        % 61)
            }),
            is_cafe: place.product.category == Category::Food && place.has("cafe"),
        }
    };
    places.iter().map(traits).collect()
}

impl<'a> Menu<'a> {
    pub fn new(conditions: &'a Conditions, places: &'a [Place], start: NaiveDate) -> Self {
        let mut days: Vec<DayMenu> = (0..conditions.days).map(|_| DayMenu::default()).collect();
        let mut lowest = [Vec::new(), Vec::new()];
        for (index, place) in places.iter().enumerate() {
            let mut least = None;
            for sku in &place.skus {
                let units = sku.units_for(conditions.party());
                let day = usize::try_from((sku.date - start).num_days())
                    .ok()
                    .and_then(|day| days.get_mut(day));
                let Some(day) = day.filter(|_| sku.has_room_for(conditions.party())) else {
                    continue;
                };
                let offer = Offer {
                    place: index,
                    sku,
                    cost: sku.price * Won::from(units),
                };
                least = Some(least.unwrap_or(Won::MAX).min(offer.cost));
                match place.product.category {
                    Category::Lodging => day.lodgings.push(offer),
                    Category::Food => day.meals.push(offer),
                    Category::Activity | Category::Performance => day.outings.push(offer),
                }
            }
            if place.product.category != Category::Lodging {
                lowest[usize::from(place.product.category != Category::Food)].extend(least);
            }
        }
        let cheapest = lowest.map(|mut prices| {
            prices.sort_unstable();
            [0].into_iter()
                .chain(prices)
                .scan(0, |sum, price| {
                    Some(std::mem::replace(sum, *sum + price) + price)
                })
                .collect()
        });
        Self {
            conditions,
            places,
            traits: traits(conditions, places),
            days,
            start,
            cheapest,
        }
    }

    /// No plan can get this many more meals and outings for less.
    pub fn least_cost(&self, meals: usize, outings: usize) -> Won {
        [meals, outings]
            .iter()
            .zip(&self.cheapest)
            .map(|(count, sums)| sums.get(*count).copied().unwrap_or(Won::MAX / 8))
            .sum()
    }

    pub fn least_total(&self) -> Won {
        let nights = self.days.iter().rev().skip(1).map(|day| {
            day.lodgings
                .iter()
                .map(|offer| offer.cost)
                .min()
                .unwrap_or(Won::MAX / 64)
        });
        nights.sum::<Won>() + self.least_cost(self.days.len() * 2 - 1, self.days.len())
    }

    /// A quick test that spares the search from dates that cannot work.
    pub fn could_work(&self) -> bool {
        let offers = self
            .days
            .iter()
            .flat_map(|day| day.lodgings.iter().chain(&day.meals).chain(&day.outings));
        let musts = offers.fold(0, |bits, offer| bits | self.traits[offer.place].musts);
        musts.count_ones() as usize == self.conditions.include.len()
            && self
                .days
                .iter()
                .all(|day| !day.meals.is_empty() && !day.outings.is_empty())
            && self.least_total()
                <= self
                    .conditions
                    .budget
                    .unwrap_or(Won::MAX)
                    .min(Won::MAX / 128)
    }

    pub fn plan(&self, route: &[Stop]) -> Plan {
        let item = |stop: &Stop| {
            self.places[stop.offer.place].item(stop.offer.sku, self.conditions.party(), stop.start)
        };
        let day = |date| {
            let mut stops: Vec<_> = route
                .iter()
                .filter(|stop| stop.offer.sku.date == date)
                .collect();
            stops.sort_by_key(|stop| stop.start);
            Day {
                date,
                items: stops.into_iter().map(item).collect(),
            }
        };
        let days = (0..self.days.len() as u64)
            .map(|offset| day(self.start + Days::new(offset)))
            .collect();
        Plan {
            composer: "builtin".into(),
            total: route.iter().map(|stop| stop.offer.cost).sum(),
            days,
            ..Plan::default()
        }
    }
}
