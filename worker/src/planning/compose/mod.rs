//! The built-in composer: a beam search over each day's slots, run once for each of three
//! characters. It is pure.

mod beam;
mod menu;
mod timetable;
mod traits;
mod weights;

use std::{cmp::Reverse, collections::HashSet};

use chrono::{Datelike, NaiveDate, Weekday};
use waypost_shared::plan::{Conditions, Plan};

use self::{
    beam::Beam,
    menu::Menu,
    weights::{Character, Fullness, Style, THRIFTS},
};
use super::{
    PLANS,
    place::Place,
    window::Window,
    wording::{Language, describe},
};

/// How many start dates get a full search.
const MOST_STARTS: usize = 8;
/// How many of those are chosen for their weekend days. If the weekends fail it is often on price,
/// so the rest are the cheapest.
const WEEKEND_STARTS: usize = 3;

pub struct Composer<'a> {
    pub conditions: &'a Conditions,
    pub places: &'a [Place],
    /// Plans that exist already. They come first, and the new ones must differ from them.
    pub drafted: &'a [Plan],
    pub language: Language,
}

impl Composer<'_> {
    /// Three plans that start on one date in the window, or the most that any date tried gave.
    pub fn compose(&self, starts: Window) -> Vec<Plan> {
        let mut menus = preferred_starts(starts, self.conditions.days)
            .into_iter()
            .map(|start| Menu::new(self.conditions, self.places, start))
            .filter(Menu::could_work);

        // The first date usually works, so the other menus are made only when they are needed.
        let mut best = Vec::new();
        for menu in menus.by_ref().take(WEEKEND_STARTS) {
            self.improve(&mut best, &menu);
            if best.len() == PLANS {
                return best;
            }
        }

        let mut dearest_first: Vec<_> = menus.collect();
        dearest_first.sort_by_key(|menu| Reverse(menu.least_total()));
        for menu in dearest_first
            .iter()
            .rev()
            .take(MOST_STARTS - WEEKEND_STARTS)
        {
            self.improve(&mut best, menu);
            if best.len() == PLANS {
                break;
            }
        }
        best
    }

    /// Replaces `best` if this menu gives more plans.
    fn improve(&self, best: &mut Vec<Plan>, menu: &Menu) {
        for fullness in [Fullness::Full, Fullness::Lean] {
            let plans = self.plans_from(menu, fullness);
            if plans.len() > best.len() {
                *best = plans;
            }
            if best.len() == PLANS {
                return;
            }
        }
    }

    fn plans_from(&self, menu: &Menu, fullness: Fullness) -> Vec<Plan> {
        let mut plans = self.drafted.to_vec();
        for character in Character::ALL.into_iter().skip(self.drafted.len()) {
            match self.next_plan(menu, character, fullness, &plans) {
                Some(plan) => plans.push(plan),
                None => break,
            }
        }
        plans
    }

    fn next_plan(
        &self,
        menu: &Menu,
        character: Character,
        fullness: Fullness,
        earlier: &[Plan],
    ) -> Option<Plan> {
        let others: Vec<_> = earlier.iter().map(|plan| self.places_in(plan)).collect();

        // Only a budget can make a route fail on price.
        let thrifts = match self.conditions.budget {
            Some(_) => &THRIFTS[..],
            None => &THRIFTS[..1],
        };
        let route = thrifts.iter().find_map(|&thrift| {
            let style = Style::new(character, thrift, fullness);
            Beam {
                menu,
                style,
                others: &others,
            }
            .best()
        })?;

        let mut plan = menu.plan(&route);
        let visited: Vec<_> = route
            .iter()
            .map(|stop| &self.places[stop.offer.place])
            .collect();
        describe(
            &mut plan,
            character.heading(),
            &visited,
            self.conditions,
            self.language,
        );
        Some(plan)
    }

    /// Where the plan's products are in `self.places`.
    fn places_in(&self, plan: &Plan) -> HashSet<usize> {
        let index_of = |id: &str| self.places.iter().position(|place| place.product.id == id);
        plan.items()
            .filter_map(|item| index_of(&item.product_id))
            .collect()
    }
}

/// Trips that end inside the window come first, and among them those with most weekend days.
fn preferred_starts(starts: Window, days: u32) -> Vec<NaiveDate> {
    let mut dates: Vec<_> = starts.dates().collect();
    dates.sort_by_key(|start| {
        let trip = Window::on(*start).covered_by(days);
        let runs_over = trip.last > starts.last;
        let is_weekend = |day: &NaiveDate| matches!(day.weekday(), Weekday::Sat | Weekday::Sun);
        (runs_over, Reverse(trip.dates().filter(is_weekend).count()))
    });
    dates
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weekend_is_tried_first_and_a_trip_that_runs_over_is_tried_last() {
        let thursday = NaiveDate::from_ymd_opt(2027, 8, 12).unwrap();
        let to_sunday = Window::starting(thursday, chrono::Days::new(3));
        let order: Vec<_> = preferred_starts(to_sunday, 2)
            .iter()
            .map(Datelike::weekday)
            .collect();
        assert_eq!(
            order,
            [Weekday::Sat, Weekday::Fri, Weekday::Thu, Weekday::Sun]
        );
    }
}
