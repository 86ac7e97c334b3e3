//! The search itself: lodging first, then every day's slots in order, keeping the best few partial
//! routes after each.

use std::{cmp::Ordering, collections::HashMap};

use waypost_shared::Won;

use super::{
    frame::Need,
    menu::{Offer, Stop},
    scorer::{Scorer, Tally, Turn},
    timetable::Slot,
    weights,
};
use crate::catalog::Position;

/// Routes are of one sort if they have met the same goals and had as many outings today. So many
/// are kept of each, and fewer where there are many sorts.
const WIDTH: usize = 14;
const LEAST_WIDTH: usize = 2;
const MOST_ROUTES: usize = 120;
/// One route may go on in this many ways that meet no new goal, which keeps the others alive.
const WAYS_ON: usize = 4;
/// A lodging is judged by how far it is from this many of the best outings.
const SIGHTS_TO_BE_NEAR: usize = 12;

#[derive(Clone, Default)]
struct Route<'a> {
    /// One for each night that is booked, and then the visits in order.
    stops: Vec<Stop<'a>>,
    tally: Tally,
}

/// One way in which a route could go on. Most are dropped, so the route's stops are not copied yet.
struct Move<'a> {
    route: usize,
    /// `None` leaves the slot empty.
    stop: Option<Stop<'a>>,
    tally: Tally,
}

pub struct Beam<'a> {
    pub scorer: Scorer<'a>,
    /// The most that the route may cost.
    pub ceiling: Option<Won>,
}

impl<'a> Beam<'a> {
    /// The best whole route that was found, if any was.
    pub fn best(&self) -> Option<Vec<Stop<'a>>> {
        let menu = self.scorer.menu;
        let mut routes = self.stays();
        let mut meals_left = menu.required_meals();

        for (day, today) in menu.days.iter().enumerate() {
            for route in &mut routes {
                let arrives_at = today.frame.arrival.and_then(|edge| edge.position);
                let home = self.home(route, day.saturating_sub(1));
                route.tally.begin_day(arrives_at.or(home));
            }
            for &slot in self.scorer.timetable.slots {
                meals_left -= usize::from(today.frame.need(slot) == Need::Required);
                routes = self.fill(&routes, Turn { day, slot }, meals_left);
            }
            routes.retain(|Route { tally, .. }| {
                let has_outing = tally.outings_today > 0 || today.frame.outing != Need::Required;
                has_outing && tally.goals & today.own_goals == today.own_goals
            });
            for route in &mut routes {
                let end = match today.frame.is_last {
                    true => today.frame.departure.and_then(|edge| edge.position),
                    false => self.home(route, day),
                };
                route.tally.score -= self.scorer.way_back(&route.tally, end);
            }
        }

        routes.retain(|route| menu.has_every_goal(route.tally.goals) && self.is_distinct(route));
        let best = routes
            .into_iter()
            .min_by(|a, b| better_first(&a.tally, &b.tally))?;
        // A party that is in town for an hour has no plan to be shown.
        Some(best.stops).filter(|stops| !stops.is_empty())
    }

    fn position(&self, offer: &Offer) -> Position {
        self.scorer.menu.pool.places[offer.place].position()
    }

    /// Where the party sleeps on the night at this index, if that is known.
    fn home(&self, route: &Route, night: usize) -> Option<Position> {
        let menu = self.scorer.menu;
        if night < menu.nights().len() {
            return Some(self.position(route.stops[night].offer));
        }
        menu.pool.trip.own_home()
    }

    fn is_affordable(&self, cost: Won, meals: usize, outings: usize) -> bool {
        let total = cost + self.scorer.menu.least_cost(meals, outings);
        self.ceiling.is_none_or(|ceiling| total <= ceiling)
    }

    /// The routes that have only their lodgings, one route for each lodging of the first night.
    fn stays(&self) -> Vec<Route<'a>> {
        let menu = self.scorer.menu;
        let Some(first_night) = menu.nights().first() else {
            return vec![Route::default()];
        };
        let sights = self.best_sights();
        let mut stays = Vec::new();
        for lodging in &first_night.lodgings {
            if let Some(mut route) = self.stay_at(lodging) {
                let km: f64 = sights
                    .iter()
                    .map(|it| it.km_to(self.position(lodging)))
                    .sum();
                route.tally.score -=
                    weights::LODGING_PER_KM_FROM_SIGHTS * km / sights.len().max(1) as f64;
                stays.push(route);
            }
        }

        let unchanged = |(route, stay): (usize, &Route)| Move {
            route,
            stop: None,
            tally: stay.tally,
        };
        prune(&stays, stays.iter().enumerate().map(unchanged).collect())
    }

    fn best_sights(&self) -> Vec<Position> {
        let menu = self.scorer.menu;
        let per_day = SIGHTS_TO_BE_NEAR.div_ceil(menu.days.len()).max(3);
        let mut chosen: Vec<&Offer> = Vec::new();
        for day in &menu.days {
            let is_new = |offer: &&Offer| chosen.iter().all(|it| it.place != offer.place);
            let mut outings: Vec<_> = day.offers(Slot::Afternoon).filter(is_new).collect();
            let is_named = |offer: &Offer| menu.pool.traits[offer.place].is_named;
            outings.sort_by(|a, b| {
                is_named(b)
                    .cmp(&is_named(a))
                    .then(b.appeal.total_cmp(&a.appeal))
            });
            chosen.extend(outings.into_iter().take(per_day));
        }
        chosen.into_iter().map(|it| self.position(it)).collect()
    }

    /// One lodging throughout, or the nearest other on a night when it is full.
    fn stay_at(&self, first: &Offer) -> Option<Route<'a>> {
        let menu = self.scorer.menu;
        let home = self.position(first);
        let preference = |offer: &&Offer| {
            let is_elsewhere = offer.place != first.place;
            let metres = (home.km_to(self.position(offer)) * 1000.0) as i64;
            (is_elsewhere, metres, offer.cost)
        };

        let mut route = Route::default();
        for (index, night) in menu.nights().iter().enumerate() {
            let offer = night.lodgings.iter().min_by_key(preference)?;
            if route.stops.iter().any(|it| it.offer.place == offer.place) {
                route.tally.cost += offer.cost;
                route.tally.score -= self.scorer.price_points(offer);
            } else {
                let before = route.tally;
                route.tally = self.scorer.stay(before, offer, index)?;
                if index > 0 {
                    // A second lodging earns nothing, however good it is.
                    let price = self.scorer.price_points(offer);
                    route.tally.score = route.tally.score.min(before.score - price);
                    route.tally.score -= weights::CHANGE_OF_LODGING;
                }
            }
            route.stops.push(Stop { offer, start: None });
        }
        let outings = menu.required_outings_from(0);
        self.is_affordable(route.tally.cost, menu.required_meals(), outings)
            .then_some(route)
    }

    /// Tries every offer in this slot of every route, and keeps the best routes. So many meals are
    /// required after it.
    fn fill(&self, routes: &[Route<'a>], turn: Turn, meals_left: usize) -> Vec<Route<'a>> {
        let menu = self.scorer.menu;
        let today = &menu.days[turn.day];
        let traits = &menu.pool.traits;
        let later_outings = menu.required_outings_from(turn.day + 1);
        let can_finish = |tally: &Tally| {
            let owes_today = tally.outings_today == 0 && today.frame.outing == Need::Required;
            self.is_affordable(
                tally.cost,
                meals_left,
                later_outings + usize::from(owes_today),
            )
        };

        let mut moves = Vec::new();
        let mut is_visited = vec![false; traits.len()];
        for (index, route) in routes.iter().enumerate() {
            let go_on = |stop, tally| Move {
                route: index,
                stop,
                tally,
            };
            if today.frame.need(turn.slot) != Need::Required {
                moves.push(go_on(None, route.tally));
            }
            let has_enough =
                usize::from(route.tally.outings_today) == self.scorer.timetable.most_outings;
            if turn.slot.is_outing() && has_enough {
                continue;
            }

            is_visited.fill(false);
            for stop in &route.stops {
                is_visited[traits[stop.offer.place].site] = true;
            }
            let mut ways: Vec<Move> = Vec::new();
            for offer in today
                .offers(turn.slot)
                .filter(|it| !is_visited[traits[it.place].site])
            {
                if let Some((start, tally)) = self.scorer.visit(&route.tally, offer, turn)
                    && can_finish(&tally)
                {
                    let start = Some(start);
                    offer_way(&mut ways, go_on(Some(Stop { offer, start }), tally));
                }
            }
            moves.append(&mut ways);
        }
        prune(routes, moves)
    }

    /// Whether at most half of a whole route is in any other plan. Its size is known only at its end.
    fn is_distinct(&self, route: &Route) -> bool {
        let traits = &self.scorer.menu.pool.traits;
        let chosen = route.stops.iter().map(|stop| stop.offer.place);
        let mut chosen: Vec<_> = chosen.filter(|it| !traits[*it].is_named).collect();
        chosen.dedup();
        let mut shared = route.tally.shared.iter();
        shared.all(|shared| 2 * usize::from(*shared) <= chosen.len())
    }
}

/// Adds a way on if it is among the best that meet the same goals.
fn offer_way<'a>(ways: &mut Vec<Move<'a>>, way: Move<'a>) {
    let rivals = ways
        .iter_mut()
        .filter(|it| it.tally.goals == way.tally.goals);
    let mut count = 0;
    let worst = rivals
        .inspect(|_| count += 1)
        .min_by(|a, b| a.tally.score.total_cmp(&b.tally.score));
    match worst {
        Some(worst) if count >= WAYS_ON => {
            if worst.tally.score < way.tally.score {
                *worst = way;
            }
        }
        _ => ways.push(way),
    }
}

/// No score makes up for a goal, or for a meal that would have fitted.
fn better_first(a: &Tally, b: &Tally) -> Ordering {
    let duties = |tally: &Tally| (tally.goals.count_ones(), tally.wanted);
    duties(b).cmp(&duties(a)).then(b.score.total_cmp(&a.score))
}

/// Keeps the best of each sort of route, so that those which have yet to earn their score are not
/// crowded out.
fn prune<'a>(routes: &[Route<'a>], mut moves: Vec<Move<'a>>) -> Vec<Route<'a>> {
    moves.sort_by(|a, b| better_first(&a.tally, &b.tally));

    let sort_of = |tally: &Tally| (tally.goals, tally.outings_today, tally.wanted);
    let mut kept_by_sort: HashMap<_, _> = moves.iter().map(|it| (sort_of(&it.tally), 0)).collect();
    let width = (MOST_ROUTES / kept_by_sort.len().max(1)).clamp(LEAST_WIDTH, WIDTH);

    let mut kept = Vec::new();
    for Move { route, stop, tally } in moves {
        let of_its_sort = kept_by_sort.entry(sort_of(&tally)).or_default();
        if *of_its_sort == width {
            continue;
        }
        *of_its_sort += 1;

        let stops = routes[route].stops.iter().copied().chain(stop).collect();
        kept.push(Route { stops, tally });
        if kept.len() == MOST_ROUTES {
            break;
        }
    }
    kept
}
