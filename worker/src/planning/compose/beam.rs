//! The search itself: lodging first, then every day's slots in order, keeping the best few partial
//! routes after each.

use std::{
    cmp::Ordering,
    collections::{HashMap, HashSet},
};

use waypost_shared::Won;

use super::{
    menu::{Menu, Offer, Stop},
    timetable::{Slot, Timetable},
    traits::Position,
    weights::{self, Style},
};
use crate::{catalog::Minute, planning::PLANS};

/// How many routes are kept for each combination of musts met and outings so far today.
const WIDTH: usize = 6;
const MOST_ROUTES: usize = WIDTH * 32;

/// Visits are marked down for ending after these times.
const BEDTIME: Minute = Minute::at(22, 0);
const CHILDRENS_BEDTIME: Minute = Minute::at(20, 30);
const LIKELY_CLOSING_TIME: Minute = Minute::at(17, 30);
const TIME_TO_GO_HOME: Minute = Minute::at(17, 0);

/// A partial route's running totals.
#[derive(Clone, Copy, Default)]
struct Tally {
    score: f64,
    cost: Won,
    musts: u32,
    tastes: u32,
    kinds: u64,
    /// How many products it has in common with each earlier plan.
    shared: [usize; PLANS - 1],
    /// When today's latest visit ended.
    free_at: Option<Minute>,
    position: Option<Position>,
    outings_today: usize,
}

#[derive(Clone, Default)]
struct Route<'a> {
    /// One for each night, and then the visits in order.
    stops: Vec<Stop<'a>>,
    tally: Tally,
}

impl Route<'_> {
    fn has(&self, offer: &Offer) -> bool {
        self.stops
            .iter()
            .any(|stop| stop.offer.place == offer.place)
    }
}

/// One way in which a route could go on. Most are dropped, so the route's stops are not copied yet.
struct Move<'a> {
    route: usize,
    /// `None` leaves the slot empty.
    stop: Option<Stop<'a>>,
    tally: Tally,
}

/// A slot on one day of the trip.
#[derive(Clone, Copy)]
struct Turn<'t> {
    timetable: &'t Timetable,
    day: usize,
    slot: Slot,
    days_left: usize,
    /// How many meals the rules ask for after this slot.
    meals_left: usize,
}

pub struct Beam<'a, 'm> {
    pub menu: &'m Menu<'a>,
    pub style: Style,
    /// The places of each earlier plan.
    pub others: &'m [HashSet<usize>],
}

impl<'a> Beam<'a, '_> {
    /// The best whole route that was found, if any was.
    pub fn best(&self) -> Option<Vec<Stop<'a>>> {
        let menu = self.menu;
        let timetable = &Timetable::of(menu.conditions.pace);
        let mut routes = self.stays();
        let mut meals_left = menu.required_meals();

        for day in 0..menu.days.len() {
            let days_left = menu.days.len() - day - 1;
            self.begin_day(&mut routes, day);
            for &slot in timetable.slots {
                if is_required(slot, days_left) {
                    meals_left -= 1;
                }
                routes = self.fill(
                    &routes,
                    Turn {
                        timetable,
                        day,
                        slot,
                        days_left,
                        meals_left,
                    },
                );
            }
            routes.retain(|route| route.tally.outings_today > 0);
            if days_left > 0 {
                self.go_to_bed(&mut routes, day);
            }
        }

        routes.retain(|route| menu.has_every_must(route.tally.musts) && is_distinct(route));
        let best = routes
            .into_iter()
            .max_by(|a, b| a.tally.score.total_cmp(&b.tally.score))?;
        Some(best.stops)
    }

    /// The routes that have only their lodgings, one route for each lodging of the first night.
    fn stays(&self) -> Vec<Route<'a>> {
        let Some(first_night) = self.menu.nights().first() else {
            return vec![Route::default()];
        };
        let lodgings = first_night.lodgings.iter();
        let stays: Vec<_> = lodgings
            .filter_map(|lodging| self.stay_at(lodging))
            .collect();

        let unchanged = |(route, stay): (usize, &Route)| Move {
            route,
            stop: None,
            tally: stay.tally,
        };
        prune(&stays, stays.iter().enumerate().map(unchanged).collect())
    }

    /// One lodging throughout, or the nearest other on a night when it is full.
    fn stay_at(&self, first: &Offer<'a>) -> Option<Route<'a>> {
        let menu = self.menu;
        let home = menu.position(first);
        let preference = |offer: &&Offer| {
            let is_elsewhere = offer.place != first.place;
            let metres = (home.km_to(menu.position(offer)) * 1000.0) as i64;
            (is_elsewhere, metres, offer.cost)
        };

        let mut route = Route::default();
        for night in menu.nights() {
            let offer = *night.lodgings.iter().min_by_key(preference)?;
            if route.has(&offer) {
                route.tally.cost += offer.cost;
                route.tally.score -= self.price_points(offer);
            } else {
                route.tally = self.with_product(route.tally, offer)?;
                if !route.stops.is_empty() {
                    route.tally.score -= weights::CHANGE_OF_LODGING;
                }
            }
            route.stops.push(Stop { offer, start: None });
        }

        let still_due = menu.least_cost(menu.required_meals(), menu.days.len());
        menu.is_affordable(route.tally.cost + still_due)
            .then_some(route)
    }

    fn begin_day(&self, routes: &mut [Route], day: usize) {
        let is_day_trip = self.menu.nights().is_empty();
        for route in routes {
            route.tally.free_at = None;
            route.tally.outings_today = 0;
            if !is_day_trip {
                // The first day sets out from the lodging of the night ahead.
                let lodging = &route.stops[day.saturating_sub(1)].offer;
                route.tally.position = Some(self.menu.position(lodging));
            }
        }
    }

    fn go_to_bed(&self, routes: &mut [Route], day: usize) {
        for route in routes {
            let lodging = self.menu.position(&route.stops[day].offer);
            let km = route.tally.position.map_or(0.0, |last| last.km_to(lodging));
            route.tally.score -= self.style.per_km * km;
        }
    }

    /// Tries every offer in this slot of every route, and keeps the best routes.
    fn fill(&self, routes: &[Route<'a>], turn: Turn) -> Vec<Route<'a>> {
        let today = &self.menu.days[turn.day];
        let mut moves = Vec::new();
        for (index, route) in routes.iter().enumerate() {
            if !is_required(turn.slot, turn.days_left) {
                moves.push(Move {
                    route: index,
                    stop: None,
                    tally: route.tally,
                });
            }

            let has_enough = route.tally.outings_today == turn.timetable.most_outings;
            let offers = match turn.slot {
                Slot::Outing { .. } if has_enough => continue,
                Slot::Outing { .. } => &today.outings,
                Slot::Lunch | Slot::Dinner => &today.meals,
            };
            for offer in offers.iter().filter(|offer| !route.has(offer)) {
                if let Some((stop, tally)) = self.visit(route.tally, *offer, turn)
                    && self.can_finish(&tally, turn)
                {
                    moves.push(Move {
                        route: index,
                        stop: Some(stop),
                        tally,
                    });
                }
            }
        }
        prune(routes, moves)
    }

    /// Whether the budget has enough left for what the rules still ask for.
    fn can_finish(&self, tally: &Tally, turn: Turn) -> bool {
        let outings_left = turn.days_left + usize::from(tally.outings_today == 0);
        let still_due = self.menu.least_cost(turn.meals_left, outings_left);
        self.menu.is_affordable(tally.cost + still_due)
    }

    /// The visit and the totals after it, unless it fits neither the clock nor the other plans.
    fn visit(&self, before: Tally, offer: Offer<'a>, turn: Turn) -> Option<(Stop<'a>, Tally)> {
        let place = &self.menu.places[offer.place];
        let traits = &self.menu.traits[offer.place];
        let duration = place.product.duration();

        let km = before
            .position
            .map_or(0.0, |from| from.km_to(traits.position));
        let arrival = before
            .free_at
            .map(|free_at| turn.timetable.arrival(free_at, km));
        let starts = turn.timetable.starts(turn.slot, duration, arrival);
        let start = starts.choose(place, offer.sku)?;
        let end = start + duration;

        let mut tally = self.with_product(before, offer)?;
        tally.free_at = Some(end);
        tally.position = Some(traits.position);

        let overrun = f64::from((end - self.bedtime(offer, turn)).max(0));
        tally.score -= self.style.per_km * km + overrun / weights::MINUTES_PAST_BEDTIME_PER_POINT;

        match turn.slot {
            Slot::Outing { .. } => {
                tally.score += self.style.per_outing;
                tally.outings_today += 1;
            }
            Slot::Dinner if turn.days_left == 0 => tally.score -= weights::LAST_DAY_DINNER,
            Slot::Dinner if traits.is_cafe => tally.score -= weights::CAFE_FOR_DINNER,
            Slot::Lunch if traits.is_cafe => tally.score -= weights::CAFE_FOR_LUNCH,
            Slot::Lunch | Slot::Dinner => {
                let late = (start - starts.usual - weights::MEAL_GRACE_MINUTES).max(0);
                tally.score -= f64::from(late) / weights::MINUTES_OF_LATE_MEAL_PER_POINT;
            }
        }
        Some((
            Stop {
                offer,
                start: Some(start),
            },
            tally,
        ))
    }

    /// Late evenings suit neither the journey home, nor a place whose hours are a guess, nor
    /// children.
    fn bedtime(&self, offer: Offer, turn: Turn) -> Minute {
        let menu = self.menu;
        let is_going_home = turn.days_left == 0 && !menu.nights().is_empty();
        let may_be_closed = offer.sku.start.is_none() && menu.places[offer.place].hours.is_none();

        if is_going_home {
            TIME_TO_GO_HOME
        } else if may_be_closed && matches!(turn.slot, Slot::Outing { .. }) {
            LIKELY_CLOSING_TIME
        } else if menu.conditions.children > 0 {
            CHILDRENS_BEDTIME
        } else {
            BEDTIME
        }
    }

    /// What any new product does to a route. `None` if the route would then have more than half of
    /// another plan.
    fn with_product(&self, mut tally: Tally, offer: Offer) -> Option<Tally> {
        for (shared, other) in tally.shared.iter_mut().zip(self.others) {
            if other.contains(&offer.place) {
                *shared += 1;
                tally.score -= self.style.per_shared;
                if 2 * *shared > other.len() {
                    return None;
                }
            }
        }

        let traits = &self.menu.traits[offer.place];
        let is_wished = traits.tastes | traits.musts != 0;
        let per_kind = if is_wished {
            weights::SAME_KIND_IF_WISHED
        } else {
            weights::SAME_KIND
        };
        let sameness = f64::from((traits.kinds & tally.kinds).count_ones()) * per_kind;
        let novelty = weights::NEW_TASTE * f64::from((traits.tastes & !tally.tastes).count_ones());

        tally.score += traits.appeal + novelty - sameness - self.price_points(offer);
        tally.cost += offer.cost;
        tally.musts |= traits.musts;
        tally.tastes |= traits.tastes;
        tally.kinds |= traits.kinds;
        Some(tally)
    }

    fn price_points(&self, offer: Offer) -> f64 {
        let party = f64::from(self.menu.conditions.party());
        self.style.per_price * offer.cost as f64 / weights::PRICE_UNIT / party
    }
}

fn is_required(slot: Slot, days_left: usize) -> bool {
    match slot {
        Slot::Outing { .. } => false,
        Slot::Lunch => true,
        Slot::Dinner => days_left > 0,
    }
}

/// Whether at most half of a whole route is in any other plan. Its size is known only at its end.
fn is_distinct(route: &Route) -> bool {
    let products: HashSet<_> = route.stops.iter().map(|stop| stop.offer.place).collect();
    route
        .tally
        .shared
        .iter()
        .all(|shared| 2 * shared <= products.len())
}

/// Keeps the best of each sort of route, so that those which have yet to earn their score are not
/// crowded out.
fn prune<'a>(routes: &[Route<'a>], mut moves: Vec<Move<'a>>) -> Vec<Route<'a>> {
    let worth = |next: &Move| (next.tally.musts.count_ones(), next.tally.score);
    moves.sort_by(|a, b| worth(b).partial_cmp(&worth(a)).unwrap_or(Ordering::Equal));

    let mut kept = Vec::new();
    let mut kept_by_sort = HashMap::<_, usize>::new();
    for Move { route, stop, tally } in moves {
        let of_its_sort = kept_by_sort
            .entry((tally.musts, tally.outings_today))
            .or_default();
        if *of_its_sort == WIDTH {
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
