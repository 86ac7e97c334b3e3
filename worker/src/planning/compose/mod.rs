//! The built-in composer: a beam search over each day's slots, run once for each of three characters. It is pure.

mod beam;
mod menu;

use chrono::{Datelike, Days, NaiveDate};
use waypost_shared::plan::{Conditions, Item, Plan};

use self::{
    beam::{Search, Style},
    menu::Menu,
};
use super::{stock::Place, wording};

/// How many start dates get a full search.
const MOST_STARTS: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Character {
    /// Closest to what was asked.
    Best,
    /// Least travel.
    Compact,
    Thrifty,
    /// Written by a hosted model.
    Drafted,
}

/// Up to three plans that start on the same date in the window: the first date, weekends first, that has three.
/// They begin with the `drafted` ones.
pub fn compose(
    conditions: &Conditions,
    places: &[Place],
    window: [NaiveDate; 2],
    drafted: &[Plan],
    korean: bool,
) -> Vec<Plan> {
    let on_weekend = |start: NaiveDate| {
        start
            .iter_days()
            .take(conditions.days as usize)
            .filter(|day| day.weekday().number_from_monday() > 5)
            .count()
    };
    let mut starts: Vec<_> = window[0]
        .iter_days()
        .take_while(|start| *start <= window[1])
        .collect();
    starts.sort_by_key(|start| {
        (
            *start + Days::new(u64::from(conditions.days) - 1) > window[1],
            std::cmp::Reverse(on_weekend(*start)),
        )
    });
    let mut menus = starts
        .into_iter()
        .map(|start| Menu::new(conditions, places, start))
        .filter(Menu::could_work);

    // If the weekends fail it is often on price, so the cheapest of the other dates come next.
    let mut tries: Vec<_> = menus.by_ref().take(1).collect();
    let (mut best, mut tried) = (Vec::new(), 0);
    while let Some(menu) = tries.pop().filter(|_| tried < MOST_STARTS) {
        for lean in [false, true] {
            let plans = three(&menu, drafted, lean, korean);
            if plans.len() > best.len() {
                best = plans;
            }
            if best.len() == 3 {
                return best;
            }
        }
        tried += 1;
        tries.extend(menus.by_ref().take(if tried < 3 { 1 } else { usize::MAX }));
        tries.sort_by_key(|menu| std::cmp::Reverse(menu.least_total()));
    }
    best
}

/// `lean` plans have only what the rules ask for, which leaves more of a small catalog or budget for the others.
fn three(menu: &Menu, drafted: &[Plan], lean: bool, korean: bool) -> Vec<Plan> {
    let mut plans = drafted.to_vec();
    for character in [Character::Best, Character::Compact, Character::Thrifty]
        .into_iter()
        .skip(drafted.len())
    {
        let place = |item: &Item| {
            menu.places
                .iter()
                .position(|place| place.product.id == item.product_id)
        };
        let found: Vec<_> = plans
            .iter()
            .map(|plan| plan.items().filter_map(place).collect())
            .collect();
        let thrifts: &[f64] = if menu.conditions.budget.is_some() {
            &[1.0, 6.0, 40.0, 2000.0]
        } else {
            &[1.0]
        };
        let search = |thrift: &f64| {
            Search {
                menu,
                style: Style::new(character, *thrift, lean),
                others: &found,
            }
            .best()
        };
        let Some(route) = thrifts.iter().find_map(search) else {
            break;
        };
        let plan = menu.plan(&route);
        let places: Vec<_> = route
            .iter()
            .map(|stop| &menu.places[stop.offer.place])
            .collect();
        plans.push(wording::describe(
            plan,
            character,
            &places,
            menu.conditions,
            korean,
        ));
    }
    plans
}
