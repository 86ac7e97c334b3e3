//! The search itself: lodging first, then every day's slots in order, keeping the best few partial routes.

use std::collections::{HashMap, HashSet};

use waypost_shared::{Won, plan::Pace};

use super::{
    Character,
    menu::{Menu, Offer, Stop, km},
};
use crate::catalog::Minute;

/// Routes kept for each combination of musts met and outings so far today.
const WIDTH: usize = 6;
const LODGING_START: i32 = 24 * 60;
/// Roads are longer and slower than the straight line that the rules allow for.
const MINUTES_PER_KM: f64 = 2.4;

#[derive(Clone, Copy, PartialEq)]
enum Slot {
    /// An optional outing that must be over by this minute.
    Outing(i32),
    Lunch,
    Dinner,
}

pub struct Style {
    per_km: f64,
    /// For each 10,000 won a head.
    per_price: f64,
    per_outing: f64,
    per_shared: f64,
}

impl Style {
    pub fn new(character: Character, thrift: f64, lean: bool) -> Self {
        let (per_km, per_price) = match character {
            Character::Best | Character::Drafted => (0.16, 0.03),
            Character::Compact => (0.45, 0.06),
            Character::Thrifty => (0.16, 0.7),
        };
        Self {
            per_km,
            per_price: per_price * thrift,
            per_outing: if lean { -6.0 } else { 3.5 },
            per_shared: if lean { 6.0 } else { 1.6 },
        }
    }
}

/// A partial route's running totals.
#[derive(Clone, Copy, Default)]
struct Tally {
    score: f64,
    cost: Won,
    musts: u32,
    tastes: u32,
    kinds: u64,
    shared: [usize; 2],
    /// The minute and place at which the last stop of today ended.
    free_at: Option<i32>,
    position: Option<[f64; 2]>,
    outings_today: usize,
}

#[derive(Clone, Default)]
struct Route<'a> {
    stops: Vec<Stop<'a>>,
    tally: Tally,
}

pub struct Search<'a, 'm> {
    pub menu: &'m Menu<'a>,
    pub style: Style,
    /// The places of the plans so far.
    pub others: &'m [HashSet<usize>],
}

fn products(stops: &[Stop]) -> HashSet<usize> {
    stops.iter().map(|stop| stop.offer.place).collect()
}

impl<'a> Search<'a, '_> {
    pub fn best(&self) -> Option<Vec<Stop<'a>>> {
        use Slot::{Dinner, Lunch, Outing};
        let (menu, others) = (self.menu, self.others);
        let (most, slots): (usize, &[Slot]) = match menu.conditions.pace {
            Pace::Relaxed => (
                2,
                &[
                    Outing(810),
                    Lunch,
                    Outing(1200),
                    Outing(1200),
                    Dinner,
                    Outing(1439),
                ],
            ),
            Pace::Normal => (
                3,
                &[
                    Outing(810),
                    Lunch,
                    Outing(1200),
                    Outing(1200),
                    Dinner,
                    Outing(1439),
                ],
            ),
            Pace::Packed => (
                5,
                &[
                    Outing(810),
                    Outing(810),
                    Lunch,
                    Outing(1200),
                    Outing(1200),
                    Outing(1200),
                    Dinner,
                    Outing(1439),
                ],
            ),
        };
        let (mut routes, mut meals_left) = (self.stays(others), menu.days.len() * 2 - 1);
        for (day, offers) in menu.days.iter().enumerate() {
            let days_left = menu.days.len() - day - 1;
            for route in &mut routes {
                let woke_at = route
                    .stops
                    .get(day.saturating_sub(1))
                    .filter(|_| menu.days.len() > 1);
                route.tally = Tally {
                    free_at: None,
                    outings_today: 0,
                    position: woke_at.map(|stay| menu.traits[stay.offer.place].position),
                    ..route.tally
                };
            }
            for &slot in slots {
                let required = slot == Lunch || slot == Dinner && days_left > 0;
                meals_left -= usize::from(required);
                let mut next = Vec::new();
                for (index, route) in routes.iter().enumerate() {
                    next.extend((!required).then_some((index, None, route.tally)));
                    let offers = match slot {
                        Outing(_) if route.tally.outings_today == most => continue,
                        Outing(_) => &offers.outings,
                        Lunch | Dinner => &offers.meals,
                    };
                    for offer in offers.iter().filter(|offer| {
                        route
                            .stops
                            .iter()
                            .all(|stop| stop.offer.place != offer.place)
                    }) {
                        let Some((stop, tally)) =
                            self.visit(route.tally, *offer, slot, days_left == 0, others)
                        else {
                            continue;
                        };
                        let still_due = menu.least_cost(
                            meals_left,
                            days_left + usize::from(tally.outings_today == 0),
                        );
                        if menu
                            .conditions
                            .budget
                            .is_none_or(|budget| tally.cost + still_due <= budget)
                        {
                            next.push((index, Some(stop), tally));
                        }
                    }
                }
                routes = prune(&routes, next);
            }
            routes.retain(|route| route.tally.outings_today > 0);
            for route in routes.iter_mut().filter(|_| days_left > 0) {
                let home = menu.traits[route.stops[day].offer.place].position;
                route.tally.score -=
                    self.style.per_km * route.tally.position.map_or(0.0, |last| km(last, home));
            }
        }
        routes.retain(|route| {
            let size = products(&route.stops).len();
            route.tally.musts.count_ones() as usize == menu.conditions.include.len()
                && route.tally.shared.iter().all(|shared| 2 * shared <= size)
        });
        routes
            .into_iter()
            .max_by(|a, b| a.tally.score.total_cmp(&b.tally.score))
            .map(|route| route.stops)
    }

    /// Each begins with one stop for each night: one lodging throughout, or the nearest other where it is full.
    fn stays(&self, others: &[HashSet<usize>]) -> Vec<Route<'a>> {
        let (menu, nights) = (self.menu, &self.menu.days[..self.menu.days.len() - 1]);
        let Some(first_night) = nights.first() else {
            return vec![Route::default()];
        };
        let stay = |anchor: &Offer<'a>| {
            let (mut route, home) = (Route::default(), menu.traits[anchor.place].position);
            for night in nights {
                let order = |offer: &&Offer| {
                    (
                        offer.place != anchor.place,
                        (km(home, menu.traits[offer.place].position) * 1000.0) as i64,
                        offer.cost,
                    )
                };
                let offer = *night.lodgings.iter().min_by_key(order)?;
                if route
                    .stops
                    .iter()
                    .all(|stop| stop.offer.place != offer.place)
                {
                    route.tally = self.add(route.tally, offer, others)?;
                    route.tally.score -= if route.stops.is_empty() { 0.0 } else { 6.0 };
                } else {
                    route.tally.cost += offer.cost;
                    route.tally.score -= self.price(offer);
                }
                route.stops.push(Stop {
                    offer,
                    start: LODGING_START,
                });
            }
            let still_due = menu.least_cost(menu.days.len() * 2 - 1, menu.days.len());
            menu.conditions
                .budget
                .is_none_or(|budget| route.tally.cost + still_due <= budget)
                .then_some(route)
        };
        let stays: Vec<_> = first_night.lodgings.iter().filter_map(stay).collect();
        prune(
            &stays,
            stays
                .iter()
                .enumerate()
                .map(|(index, route)| (index, None, route.tally))
                .collect(),
        )
    }

    fn price(&self, offer: Offer) -> f64 {
        self.style.per_price * offer.cost as f64
            / 10_000.0
            / f64::from(self.menu.conditions.party())
    }

    /// What any new product does to a route. `None` if it would have too much in common with another plan.
    fn add(&self, mut tally: Tally, offer: Offer, others: &[HashSet<usize>]) -> Option<Tally> {
        let traits = &self.menu.traits[offer.place];
        for (shared, other) in tally
            .shared
            .iter_mut()
            .zip(others)
            .filter(|(_, other)| other.contains(&offer.place))
        {
            *shared += 1;
            tally.score -= self.style.per_shared;
            if 2 * *shared > other.len() {
                return None;
            }
        }
        let new_tastes = f64::from((traits.tastes & !tally.tastes).count_ones());
        let sameness = f64::from((traits.kind & tally.kinds).count_ones())
            * if traits.tastes | traits.musts == 0 {
                1.3
            } else {
                0.4
            };
        tally.score += traits.appeal + 3.0 * new_tastes - sameness - self.price(offer);
        tally.cost += offer.cost;
        tally.musts |= traits.musts;
        tally.tastes |= traits.tastes;
        tally.kinds |= traits.kind;
        Some(tally)
    }

    fn visit(
        &self,
        tally: Tally,
        offer: Offer<'a>,
        slot: Slot,
        last_day: bool,
        others: &[HashSet<usize>],
    ) -> Option<(Stop<'a>, Tally)> {
        let (place, traits) = (
            &self.menu.places[offer.place],
            &self.menu.traits[offer.place],
        );
        let (distance, duration) = (
            tally.position.map_or(0.0, |from| km(from, traits.position)),
            place.product.duration(),
        );
        let (day_starts, rest) = match self.menu.conditions.pace {
            Pace::Relaxed => (600, 20),
            Pace::Normal => (570, 10),
            Pace::Packed => (540, 5),
        };
        let ready = tally.free_at.map_or(0, |free| {
            free + rest + (distance * MINUTES_PER_KM).ceil() as i32
        });
        let (earliest, usual, latest) = match slot {
            Slot::Outing(over_by) => (360, day_starts, over_by - duration),
            Slot::Lunch => (660, 710, 840),
            Slot::Dinner => (1020, 1070, 1230),
        };
        let allowed = ready.max(earliest)..=latest.min(1439 - duration);
        let fits = |(opens, closes): (i32, i32)| match offer.sku.start {
            Some(fixed) => Some(Minute::from(fixed).0).filter(|start| {
                allowed.contains(start) && opens <= *start && start + duration <= closes
            }),
            None => {
                let (first, last) = (
                    opens.max(*allowed.start()),
                    (closes - duration).min(*allowed.end()),
                );
                (first <= last).then(|| ((first.max(usual) + 9) / 10 * 10).min(last))
            }
        };
        let start = match &place.hours {
            Some(hours) => hours.on(offer.sku.date).filter_map(fits).min()?,
            None => fits((0, 1440))?,
        };

        let mut tally = self.add(tally, offer, others)?;
        let end = start + duration;
        // Late evenings suit neither children nor the journey home, nor a place whose hours are a guess.
        let bedtime = match offer.sku.start {
            _ if last_day && self.menu.days.len() > 1 => 1020,
            None if place.hours.is_none() && matches!(slot, Slot::Outing(_)) => 1050,
            _ if self.menu.conditions.children > 0 => 1230,
            _ => 1320,
        };
        tally.score -= self.style.per_km * distance + f64::from((end - bedtime).max(0)) / 25.0;
        match slot {
            Slot::Outing(_) => {
                tally.score += self.style.per_outing;
                tally.outings_today += 1;
            }
            Slot::Dinner if last_day => tally.score -= 6.0,
            _ if traits.is_cafe => tally.score -= if slot == Slot::Dinner { 50.0 } else { 5.0 },
            _ => tally.score -= f64::from((start - usual - 50).max(0)) / 60.0,
        }
        Some((
            Stop { offer, start },
            Tally {
                free_at: Some(end),
                position: Some(traits.position),
                ..tally
            },
        ))
    }
}

/// Keeps the best of each sort of route, so that those which have yet to earn their score are not crowded out.
fn prune<'a>(
    routes: &[Route<'a>],
    mut next: Vec<(usize, Option<Stop<'a>>, Tally)>,
) -> Vec<Route<'a>> {
    let worth = |tally: &Tally| (tally.musts.count_ones(), tally.score);
    next.sort_by(|a, b| {
        worth(&b.2)
            .partial_cmp(&worth(&a.2))
            .unwrap_or(std::cmp::Ordering::Equal)
    });
    let mut kept = HashMap::<_, usize>::new();
    let survivors = next.into_iter().filter(|(_, _, tally)| {
        let count = kept.entry((tally.musts, tally.outings_today)).or_default();
        *count += 1;
        *count <= WIDTH
    });
    survivors
        .take(WIDTH * 32)
        .map(|(index, stop, tally)| Route {
            stops: routes[index].stops.iter().copied().chain(stop).collect(),
            tally,
        })
        .collect()
}
