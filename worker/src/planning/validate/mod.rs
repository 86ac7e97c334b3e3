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
    plan::{Conditions, Item, Plan},
    search::Category,
};

pub use self::violation::{Violation, sentences};
use super::place::Place;

pub struct Validator<'a> {
    /// A plan is held to its `start_date`, so that must be set.
    conditions: &'a Conditions,
    places: &'a [Place],
}

impl<'a> Validator<'a> {
    pub fn new(conditions: &'a Conditions, places: &'a [Place]) -> Self {
        Self { conditions, places }
    }

    /// Every rule that the plan breaks, beside the plans that are already accepted.
    pub fn violations(&self, plan: &Plan, accepted: &[Plan]) -> Vec<Violation> {
        let mut broken = Vec::new();
        self.check_days(plan, &mut broken);
        self.check_cost(plan, &mut broken);
        self.check_musts(plan, &mut broken);
        check_variety(plan, accepted, &mut broken);
        broken
    }

    fn check_days(&self, plan: &Plan, broken: &mut Vec<Violation>) {
        let conditions = self.conditions;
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
                for fault in item::faults(item, date, self.place(item), conditions) {
                    broken.push(Violation::Item {
                        name: item.name.clone(),
                        date,
                        fault,
                    });
                }
            }

            let is_last = number == plan.days.len();
            day::check_shape(day, is_last, conditions.pace, broken);
            day::check_journeys(day, |item| self.place(item), broken);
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
        if self.conditions.budget.is_some_and(|budget| actual > budget) {
            broken.push(Violation::OverBudget(actual));
        }
    }

    fn check_musts(&self, plan: &Plan, broken: &mut Vec<Violation>) {
        for must in &self.conditions.include {
            let mut places = plan.items().filter_map(|item| self.place(item));
            if !places.any(|place| place.has(must)) {
                broken.push(Violation::MustUnmet(must.clone()));
            }
        }
    }

    fn place(&self, item: &Item) -> Option<&'a Place> {
        self.places
            .iter()
            .find(|place| place.product.id == item.product_id)
    }
}

/// Nothing but a lodging comes twice, and no two plans share more than half of the smaller one.
fn check_variety(plan: &Plan, accepted: &[Plan], broken: &mut Vec<Violation>) {
    let mut visited = HashSet::new();
    for item in plan.items() {
        if item.category != Category::Lodging && !visited.insert(&item.product_id) {
            broken.push(Violation::VisitedTwice(item.name.clone()));
        }
    }

    let own = products(plan);
    for other in accepted.iter().map(products) {
        let shared = own.intersection(&other).count();
        if 2 * shared > own.len().min(other.len()) {
            broken.push(Violation::TooAlike(shared));
        }
    }
}

fn products(plan: &Plan) -> HashSet<&str> {
    plan.items().map(|item| item.product_id.as_str()).collect()
}
