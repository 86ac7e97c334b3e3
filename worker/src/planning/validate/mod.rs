//! The validate stage: the plan rules, as a pure check.
//!
//! It shares no decision and no constant with the composer, and only reads the same facts. A
//! mistake in one is then caught by the other.

mod day;
mod item;
#[cfg(test)]
mod tests;
mod violation;

use std::collections::HashSet;

use chrono::Days;
use waypost_shared::{
    plan::{Day, Item, Plan},
    search::Category,
};

pub use self::violation::{Violation, sentences};
use super::{daylight::sunset, place::Place, trip::Trip};

pub struct Validator<'a> {
    /// A plan is held to its `start_date`, so that must be set.
    trip: &'a Trip,
    places: &'a [Place],
}

impl<'a> Validator<'a> {
    pub fn new(trip: &'a Trip, places: &'a [Place]) -> Self {
        Self { trip, places }
    }

    /// Every rule that the plan breaks, beside the plans that are already accepted.
    pub fn violations(&self, plan: &Plan, accepted: &[Plan]) -> Vec<Violation> {
        let mut broken = Vec::new();
        self.check_days(plan, &mut broken);
        self.check_cost(plan, &mut broken);
        self.check_musts(plan, &mut broken);
        self.check_variety(plan, accepted, &mut broken);
        broken
    }

    fn check_days(&self, plan: &Plan, broken: &mut Vec<Violation>) {
        let conditions = &self.trip.conditions;
        if plan.days.len() != conditions.days as usize {
            broken.push(Violation::WrongLength {
                days: plan.days.len(),
                asked: conditions.days,
            });
        }

        for (index, day) in plan.days.iter().enumerate() {
            let number = index + 1;
            let date = day.date;
            let due = conditions
                .start_date
                .map(|start| start + Days::new(index as u64));
            if Some(date) != due {
                broken.push(Violation::WrongDate { number, date });
            }

            for item in &day.items {
                for fault in item::faults(item, date, number as u32, self.place(item), self.trip) {
                    broken.push(Violation::Item {
                        name: item.name.clone(),
                        date,
                        fault,
                    });
                }
            }

            let bounds = day::Bounds::of(self.trip, index, plan.days.len());
            day::check_shape(day, bounds, self.trip, broken);
            day::check_bounds(day, bounds, broken);
            day::check_journeys(day, conditions.transport, |item| self.place(item), broken);
        }
    }

    fn check_cost(&self, plan: &Plan, broken: &mut Vec<Violation>) {
        let actual = plan
            .items()
            .map(|item| item.unit_price * i64::from(item.units))
            .sum();
        if plan.total != actual {
            broken.push(Violation::WrongTotal {
                actual,
                stated: plan.total,
            });
        }
        if self
            .trip
            .conditions
            .budget
            .is_some_and(|budget| actual > budget)
        {
            broken.push(Violation::OverBudget(actual));
        }
    }

    fn check_musts(&self, plan: &Plan, broken: &mut Vec<Violation>) {
        let conditions = &self.trip.conditions;
        for must in &conditions.include {
            if !plan.days.iter().any(|day| self.has(day, must)) {
                broken.push(Violation::MustUnmet(must.clone()));
            }
        }
        for wanted in self.trip.day_wishes() {
            let day = (wanted.day as usize)
                .checked_sub(1)
                .and_then(|at| plan.days.get(at));
            if !day.is_some_and(|day| self.has(day, &wanted.wish)) {
                broken.push(Violation::DayWishUnmet(wanted.day, wanted.wish.clone()));
            }
        }
        for id in &conditions.pinned {
            if !plan.items().any(|item| item.product_id == *id) {
                broken.push(Violation::MustUnmet(id.clone()));
            }
        }
    }

    fn has(&self, day: &Day, wish: &str) -> bool {
        let needs_darkness = self.trip.meaning(wish).is_night_view();
        day.items.iter().any(|item| {
            let is_dark = item::span(item).is_some_and(|span| span.start >= sunset(day.date));
            let is_met = self.place(item).is_some_and(|it| self.trip.meets(it, wish));
            is_met && (is_dark || !needs_darkness)
        })
    }

    /// No place but a lodging comes twice, and no two plans share more than half of the smaller.
    fn check_variety(&self, plan: &Plan, accepted: &[Plan], broken: &mut Vec<Violation>) {
        let visits = plan.items().filter(|it| it.category != Category::Lodging);
        let visited: Vec<_> = visits.filter_map(|item| self.place(item)).collect();
        for (index, place) in visited.iter().enumerate() {
            if visited[..index]
                .iter()
                .any(|earlier| earlier.is_same_as(place))
            {
                broken.push(Violation::VisitedTwice(place.product.name.clone()));
            }
        }

        let own = self.chosen_products(plan);
        for other in accepted.iter().map(|plan| self.chosen_products(plan)) {
            let shared = own.intersection(&other).count();
            if 2 * shared > own.len().min(other.len()) {
                broken.push(Violation::TooAlike(shared));
            }
        }
    }

    /// A plan's products, but for those that were asked for by name.
    fn chosen_products<'p>(&self, plan: &'p Plan) -> HashSet<&'p str> {
        let is_named = |item: &Item| {
            self.place(item)
                .is_some_and(|it| self.trip.asks_by_name_for(it))
        };
        let chosen = plan.items().filter(|item| !is_named(item));
        chosen.map(|item| item.product_id.as_str()).collect()
    }

    fn place(&self, item: &Item) -> Option<&'a Place> {
        self.places
            .iter()
            .find(|place| place.product.id == item.product_id)
    }
}
