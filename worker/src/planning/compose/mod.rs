//! The built-in composer: a beam search over each day's slots, run once for each of three
//! characters, or once to revise a plan. It is pure.
//!
//! `appeal` says what a place is worth to the party, `scorer` what a visit does to a route, and
//! `beam` which routes are kept. The numbers are all in `weights`.

mod appeal;
mod base;
mod beam;
mod frame;
mod menu;
mod scorer;
mod timetable;
mod traits;
mod weights;

use std::{cmp::Reverse, collections::HashSet};

use chrono::{Datelike, NaiveDate, Weekday};
use waypost_shared::{Won, plan::Plan};

pub use self::{
    appeal::suits,
    base::{Original, slot_of},
    timetable::Slot,
};
use self::{
    base::Base,
    beam::Beam,
    menu::{Menu, Pool},
    scorer::Scorer,
    traits::{Goal, traits},
    weights::{Character, Fullness, Style},
};
use super::{PLANS, place::Place, trip::Trip, window::Window};

/// How many start dates get a full search.
const MOST_STARTS: usize = 8;
/// How many of those are chosen for their weekend days. If the weekends fail it is often on price,
/// so the rest are the cheapest.
const WEEKEND_STARTS: usize = 3;

/// What is to be composed.
#[derive(Clone)]
pub enum Brief {
    /// Three plans. These exist already and come first, and the new ones must differ from them.
    Three { drafted: Vec<Plan> },
    /// One that is as like the original as it can be, and costs no more than `ceiling`.
    Revision {
        original: Box<Original>,
        ceiling: Option<Won>,
    },
}

impl Brief {
    pub fn plans_wanted(&self) -> usize {
        match self {
            Self::Three { .. } => PLANS,
            Self::Revision { .. } => 1,
        }
    }

    pub fn ceiling(&self) -> Option<Won> {
        match self {
            Self::Three { .. } => None,
            Self::Revision { ceiling, .. } => *ceiling,
        }
    }

    /// The ids of the products that the plans are to be made with if they can be.
    pub fn kept_products(&self) -> Vec<String> {
        let plans = match self {
            Self::Three { drafted } => drafted.as_slice(),
            Self::Revision { original, .. } => std::slice::from_ref(&original.plan),
        };
        let items = plans.iter().flat_map(Plan::items);
        items.map(|item| item.product_id.clone()).collect()
    }
}

pub struct Composer<'a> {
    pool: Pool<'a>,
    brief: &'a Brief,
    base: Base,
}

impl<'a> Composer<'a> {
    pub fn new(trip: &'a Trip, places: &'a [Place], brief: &'a Brief) -> Self {
        let goals = Goal::all_of(trip);
        let pool = Pool {
            trip,
            places,
            traits: traits(trip, &goals, places),
            goals,
        };
        let base = match brief {
            Brief::Three { .. } => Base::default(),
            Brief::Revision { original, .. } => Base::new(original, &pool),
        };
        Self { pool, brief, base }
    }

    /// All the plans that are wanted, starting on one date in the window, or else the most that any
    /// date tried gave.
    pub fn compose(&self, starts: Window) -> Vec<Plan> {
        let wanted = self.brief.plans_wanted();
        let mut menus = preferred_starts(starts, self.pool.trip.conditions.days)
            .into_iter()
            .map(|start| Menu::new(&self.pool, start))
            .filter(Menu::could_work);

        // The first date usually works, so the other menus are made only when they are needed.
        let mut best = Vec::new();
        for menu in menus.by_ref().take(WEEKEND_STARTS) {
            self.improve(&mut best, &menu);
            if best.len() == wanted {
                return best;
            }
        }

        let mut cheapest_first: Vec<_> = menus.collect();
        cheapest_first.sort_by_cached_key(Menu::least_total);
        for menu in cheapest_first.iter().take(MOST_STARTS - WEEKEND_STARTS) {
            self.improve(&mut best, menu);
            if best.len() == wanted {
                break;
            }
        }
        best
    }

    /// Replaces `best` if this menu gives more plans.
    fn improve(&self, best: &mut Vec<Plan>, menu: &Menu) {
        for fullness in [Fullness::Full, Fullness::Lean] {
            let plans = match self.brief {
                Brief::Three { drafted } => self.three(menu, drafted, fullness),
                Brief::Revision { ceiling, .. } => {
                    Vec::from_iter(self.one(menu, Character::Best, fullness, &[], *ceiling))
                }
            };
            if plans.len() > best.len() {
                *best = plans;
            }
            if best.len() == self.brief.plans_wanted() {
                return;
            }
        }
    }

    fn three(&self, menu: &Menu, drafted: &[Plan], fullness: Fullness) -> Vec<Plan> {
        let mut plans = drafted.to_vec();
        for character in Character::ALL.into_iter().skip(drafted.len()) {
            let Some(mut plan) = self.one(menu, character, fullness, &plans, None) else {
                break;
            };
            // The cheap plan is to be the cheapest, if any can be.
            let least = plans.iter().map(|earlier| earlier.total).min();
            if character == Character::Thrifty
                && let Some(least) = least.filter(|least| *least <= plan.total)
                && let Some(cheaper) = self.one(menu, character, fullness, &plans, Some(least - 1))
            {
                plan = cheaper;
            }
            plans.push(plan);
        }
        plans
    }

    fn one(
        &self,
        menu: &Menu,
        character: Character,
        fullness: Fullness,
        earlier: &[Plan],
        ceiling: Option<Won>,
    ) -> Option<Plan> {
        let conditions = &self.pool.trip.conditions;
        let others: Vec<_> = earlier.iter().map(|plan| self.sites_in(plan)).collect();
        let ceiling = ceiling.into_iter().chain(conditions.budget).min();
        if ceiling.is_some_and(|most| menu.least_total() > most) {
            return None;
        }

        // Only a ceiling can make a route fail on price.
        let style = Style::new(character, fullness, conditions.cheapest_first);
        let tries = if ceiling.is_some() { usize::MAX } else { 1 };
        style.ever_thriftier().take(tries).find_map(|style| {
            let scorer = Scorer::new(menu, style, &others, &self.base);
            let route = Beam { scorer, ceiling }.best()?;
            Some(menu.plan(&route))
        })
    }

    /// The sites of a plan's products, but for those that were asked for by name.
    fn sites_in(&self, plan: &Plan) -> HashSet<usize> {
        let places = self.pool.places.iter().zip(&self.pool.traits);
        let is_planned = |place: &Place| plan.items().any(|it| it.product_id == place.product.id);
        let chosen = places.filter(|(place, traits)| !traits.is_named && is_planned(place));
        chosen.map(|(_, traits)| traits.site).collect()
    }
}

/// Trips that end inside the window come first, and among them those with most weekend days.
pub fn preferred_starts(starts: Window, days: u32) -> Vec<NaiveDate> {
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
