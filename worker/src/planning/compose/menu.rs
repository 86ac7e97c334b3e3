//! What can be had on each day of a trip that starts on a given date.

use chrono::NaiveDate;
use waypost_shared::{
    Won,
    plan::{Conditions, Day, Plan},
    search::Category,
};

use super::traits::{Position, Traits, traits};
use crate::{
    catalog::{Minute, Sku},
    planning::{place::Place, recorder::BUILTIN},
};

/// The price of what cannot be had. A whole trip of these still adds up without overflow.
const UNOBTAINABLE: Won = Won::MAX / 64;

/// A SKU that has room for the party.
#[derive(Clone, Copy)]
pub struct Offer<'a> {
    /// Its product's index in the menu's places and traits.
    pub place: usize,
    pub sku: &'a Sku,
    /// For the whole party.
    pub cost: Won,
}

#[derive(Clone, Copy)]
pub struct Stop<'a> {
    pub offer: Offer<'a>,
    /// A lodging has none.
    pub start: Option<Minute>,
}

#[derive(Default)]
pub struct DayMenu<'a> {
    pub lodgings: Vec<Offer<'a>>,
    pub meals: Vec<Offer<'a>>,
    pub outings: Vec<Offer<'a>>,
}

pub struct Menu<'a> {
    pub conditions: &'a Conditions,
    pub places: &'a [Place],
    pub traits: Vec<Traits>,
    pub days: Vec<DayMenu<'a>>,
    start: NaiveDate,
    meals: Cheapest,
    outings: Cheapest,
}

/// At each index, the least that this many different places can cost together.
struct Cheapest(Vec<Won>);

impl Cheapest {
    fn new(mut prices: Vec<Won>) -> Self {
        prices.sort_unstable();
        let mut sums = vec![0];
        let mut sum = 0;
        for price in prices {
            sum += price;
            sums.push(sum);
        }
        Self(sums)
    }

    fn of(&self, count: usize) -> Won {
        self.0.get(count).copied().unwrap_or(UNOBTAINABLE)
    }
}

impl<'a> Menu<'a> {
    pub fn new(conditions: &'a Conditions, places: &'a [Place], start: NaiveDate) -> Self {
        let party = conditions.party();
        let mut days: Vec<_> = (0..conditions.days).map(|_| DayMenu::default()).collect();
        let mut meal_prices = Vec::new();
        let mut outing_prices = Vec::new();

        for (index, place) in places.iter().enumerate() {
            let category = place.product.category;
            let mut lowest = None;
            for sku in place.skus.iter().filter(|sku| sku.has_room_for(party)) {
                let offset = usize::try_from((sku.date - start).num_days());
                let Some(day) = offset.ok().and_then(|offset| days.get_mut(offset)) else {
                    continue;
                };
                let cost = sku.price * Won::from(sku.units_for(party));
                lowest = Some(cost.min(lowest.unwrap_or(cost)));

                let offer = Offer {
                    place: index,
                    sku,
                    cost,
                };
                match category {
                    Category::Lodging => day.lodgings.push(offer),
                    Category::Food => day.meals.push(offer),
                    Category::Activity | Category::Performance => day.outings.push(offer),
                }
            }
            match category {
                Category::Lodging => {}
                Category::Food => meal_prices.extend(lowest),
                Category::Activity | Category::Performance => outing_prices.extend(lowest),
            }
        }

        Self {
            conditions,
            places,
            traits: traits(conditions, places),
            days,
            start,
            meals: Cheapest::new(meal_prices),
            outings: Cheapest::new(outing_prices),
        }
    }

    pub fn position(&self, offer: &Offer) -> Position {
        self.traits[offer.place].position
    }

    /// The days that end in a lodging.
    pub fn nights(&self) -> &[DayMenu<'a>] {
        &self.days[..self.days.len() - 1]
    }

    /// A lunch for each day, and a dinner for each night.
    pub fn required_meals(&self) -> usize {
        self.days.len() + self.nights().len()
    }

    /// No plan can get this many more meals and outings for less.
    pub fn least_cost(&self, meals: usize, outings: usize) -> Won {
        self.meals.of(meals) + self.outings.of(outings)
    }

    /// No plan on these dates costs less.
    pub fn least_total(&self) -> Won {
        let cheapest_bed = |night: &DayMenu| {
            let costs = night.lodgings.iter().map(|offer| offer.cost);
            costs.min().unwrap_or(UNOBTAINABLE)
        };
        let beds: Won = self.nights().iter().map(cheapest_bed).sum();
        beds + self.least_cost(self.required_meals(), self.days.len())
    }

    pub fn is_affordable(&self, cost: Won) -> bool {
        self.conditions.budget.is_none_or(|budget| cost <= budget)
    }

    pub fn has_every_must(&self, musts: u32) -> bool {
        musts.count_ones() as usize == self.conditions.include.len()
    }

    /// A quick test that spares the search from dates that cannot work.
    pub fn could_work(&self) -> bool {
        let mut musts = 0;
        for day in &self.days {
            if day.meals.is_empty() || day.outings.is_empty() {
                return false;
            }
            for offer in day.lodgings.iter().chain(&day.meals).chain(&day.outings) {
                musts |= self.traits[offer.place].musts;
            }
        }
        let least = self.least_total();
        self.has_every_must(musts) && least < UNOBTAINABLE && self.is_affordable(least)
    }

    /// The route as a plan, with no title or reason yet.
    pub fn plan(&self, route: &[Stop]) -> Plan {
        let dates = self.start.iter_days().take(self.days.len());
        Plan {
            composer: BUILTIN.into(),
            total: route.iter().map(|stop| stop.offer.cost).sum(),
            days: dates.map(|date| self.day(route, date)).collect(),
            ..Plan::default()
        }
    }

    fn day(&self, route: &[Stop], date: NaiveDate) -> Day {
        let mut stops: Vec<_> = route
            .iter()
            .filter(|stop| stop.offer.sku.date == date)
            .collect();
        // The lodging comes last.
        stops.sort_by_key(|stop| (stop.start.is_none(), stop.start));

        let party = self.conditions.party();
        let items = stops.into_iter().map(|stop| {
            let place = &self.places[stop.offer.place];
            place.item(stop.offer.sku, party, stop.start)
        });
        Day {
            date,
            items: items.collect(),
        }
    }
}
