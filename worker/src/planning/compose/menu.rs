//! What can be had on each day of a trip that starts on a given date.

use chrono::NaiveDate;
use waypost_shared::{
    Won,
    plan::{Day, Plan},
    search::Category,
};

use super::{
    appeal,
    frame::{Frame, Need},
    timetable::{ALL_DAY, LAST_MINUTE, Slot},
    traits::{Bits, Fare, Goal, Traits, Wanted, bits},
};
use crate::{
    catalog::{Minute, Sku, Span},
    planning::{meaning::Meaning, place::Place, recorder::BUILTIN, trip::Trip},
};

/// The price of what cannot be had. A whole trip of these still adds up without overflow.
const UNOBTAINABLE: Won = Won::MAX / 64;

/// The candidates and what is known of them, whatever the dates.
pub struct Pool<'a> {
    pub trip: &'a Trip,
    pub places: &'a [Place],
    pub goals: Vec<Goal<'a>>,
    pub traits: Vec<Traits>,
}

/// A SKU that has room for the party.
pub struct Offer<'a> {
    /// Its product's index in the pool's places and traits.
    pub place: usize,
    pub sku: &'a Sku,
    /// For the whole party.
    pub cost: Won,
    /// What the place is worth on that day.
    pub appeal: f64,
    /// When the party could be there, given its hours and their arrival and departure.
    pub openings: Vec<Span>,
}

#[derive(Clone, Copy)]
pub struct Stop<'m> {
    pub offer: &'m Offer<'m>,
    /// A lodging has none.
    pub start: Option<Minute>,
}

pub struct DayMenu<'a> {
    pub frame: Frame,
    pub lodgings: Vec<Offer<'a>>,
    meals: Vec<Offer<'a>>,
    cafes: Vec<Offer<'a>>,
    outings: Vec<Offer<'a>>,
    /// The goals that may be met on this day.
    pub open_goals: Bits,
    /// Those that can be met on no other.
    pub own_goals: Bits,
}

impl<'a> DayMenu<'a> {
    pub fn offers(&self, slot: Slot) -> impl Iterator<Item = &Offer<'a>> {
        let (first, second): (&[Offer], &[Offer]) = match slot {
            Slot::Lunch | Slot::Dinner => (&self.meals, &self.cafes),
            Slot::Coffee => (&self.cafes, &[]),
            Slot::Morning | Slot::Afternoon | Slot::Evening => (&self.outings, &[]),
        };
        first.iter().chain(second)
    }

    fn visits(&self) -> impl Iterator<Item = &Offer<'a>> {
        self.offers(Slot::Lunch).chain(&self.outings)
    }
}

pub struct Menu<'a> {
    pub pool: &'a Pool<'a>,
    pub days: Vec<DayMenu<'a>>,
    meals: Cheapest,
    outings: Cheapest,
}

/// At each index, the least that this many different places can cost together.
struct Cheapest(Vec<Won>);

impl Cheapest {
    fn among<'o>(offers: impl Iterator<Item = &'o Offer<'o>>) -> Self {
        let mut prices: Vec<_> = offers.map(|offer| (offer.place, offer.cost)).collect();
        prices.sort_unstable();
        prices.dedup_by_key(|(place, _)| *place);
        prices.sort_unstable_by_key(|(_, price)| *price);

        let mut sums = vec![0];
        let mut sum = 0;
        for (_, price) in prices {
            sum += price;
            sums.push(sum);
        }
        Self(sums)
    }

    fn of(&self, count: usize) -> Won {
        self.0.get(count).copied().unwrap_or(UNOBTAINABLE)
    }
}

impl<'a> Pool<'a> {
    fn day(&self, index: usize, date: NaiveDate) -> DayMenu<'a> {
        let mut day = DayMenu {
            frame: Frame::new(self.trip, index, date),
            lodgings: Vec::new(),
            meals: Vec::new(),
            cafes: Vec::new(),
            outings: Vec::new(),
            open_goals: bits(&self.goals, |goal| goal.day.is_none_or(|day| day == index)),
            own_goals: bits(&self.goals, |goal| goal.day == Some(index)),
        };
        let party = self.trip.conditions.party();
        let number = index as u32 + 1;
        for (at, place) in self.places.iter().enumerate() {
            if !self.may_go_on(index, at) {
                continue;
            }
            let skus = place.skus.iter();
            for sku in skus.filter(|sku| sku.date == date && sku.has_room_for(party)) {
                let offer = Offer {
                    place: at,
                    sku,
                    cost: sku.price * Won::from(sku.units_for(party)),
                    appeal: self.traits[at].worth
                        - appeal::ill_timing(place, number, date, self.trip)
                        - appeal::remoteness(place, number, self.trip),
                    openings: self.openings(place, &day.frame),
                };
                match place.product.category {
                    Category::Lodging => day.lodgings.push(offer),
                    _ if offer.openings.is_empty() => {}
                    Category::Food if self.traits[at].fare == Fare::Cafe => day.cafes.push(offer),
                    Category::Food => day.meals.push(offer),
                    Category::Activity | Category::Performance => day.outings.push(offer),
                }
            }
        }
        day
    }

    /// A place that was named for one day is kept for it, and a rainy day is kept indoors.
    fn may_go_on(&self, day: usize, at: usize) -> bool {
        let place = &self.places[at];
        let is_named_by = |goal: &&Goal| match goal.wanted {
            Wanted::Wish(meaning @ Meaning::Place { .. }) => meaning.names(place),
            _ => false,
        };
        let promised = self.goals.iter().filter(is_named_by);
        let promised = Vec::from_iter(promised.filter_map(|goal| goal.day));
        let is_rained_off = self.trip.is_indoors_on(day as u32 + 1)
            && place.is_outing()
            && place.facts.indoors == Some(false)
            && !self.trip.insists_on(place);
        (promised.is_empty() || promised.contains(&day)) && !is_rained_off
    }

    fn openings(&self, place: &Place, frame: &Frame) -> Vec<Span> {
        let conditions = &self.trip.conditions;
        let from = frame.earliest_at(place.position(), conditions);
        let until = frame.latest_at(place.position(), conditions);
        let mut openings = match &place.hours {
            Some(hours) => hours.on(frame.date).collect(),
            None => vec![ALL_DAY],
        };
        openings.retain_mut(|open| {
            open.start = open.start.max(from.unwrap_or(ALL_DAY.start));
            open.end = open.end.min(until.unwrap_or(LAST_MINUTE));
            open.end - open.start >= place.product.duration()
        });
        openings
    }
}

impl<'a> Menu<'a> {
    pub fn new(pool: &'a Pool<'a>, start: NaiveDate) -> Self {
        let dates = start.iter_days().take(pool.trip.conditions.days as usize);
        let days = Vec::from_iter(dates.enumerate().map(|(index, date)| pool.day(index, date)));
        Self {
            meals: Cheapest::among(days.iter().flat_map(|day| day.offers(Slot::Lunch))),
            outings: Cheapest::among(days.iter().flat_map(|day| &day.outings)),
            pool,
            days,
        }
    }

    /// The days that end in a lodging which is to be booked.
    pub fn nights(&self) -> &[DayMenu<'a>] {
        &self.days[..self.pool.trip.nights_to_book()]
    }

    pub fn required_meals(&self) -> usize {
        self.days.iter().map(|it| it.frame.required_meals()).sum()
    }

    /// How many days from this index on must have an outing.
    pub fn required_outings_from(&self, day: usize) -> usize {
        let days = self.days[day..].iter();
        days.filter(|it| it.frame.outing == Need::Required).count()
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
        beds + self.least_cost(self.required_meals(), self.required_outings_from(0))
    }

    pub fn has_every_goal(&self, goals: Bits) -> bool {
        goals.count_ones() as usize == self.pool.goals.len()
    }

    /// A quick test that spares the search from dates that cannot work.
    pub fn could_work(&self) -> bool {
        let mut goals = 0;
        for (index, day) in self.days.iter().enumerate() {
            let lacks_meals = day.frame.required_meals() > day.offers(Slot::Lunch).count();
            if lacks_meals || day.frame.outing == Need::Required && day.outings.is_empty() {
                return false;
            }
            let lodgings = day.lodgings.iter().filter(|_| index < self.nights().len());
            for offer in day.visits().chain(lodgings) {
                goals |= self.pool.traits[offer.place].goals & day.open_goals;
            }
        }
        let least = self.least_total();
        let budget = self.pool.trip.conditions.budget;
        self.has_every_goal(goals) && least < UNOBTAINABLE && budget.is_none_or(|it| least <= it)
    }

    /// The route as a plan, with no words yet.
    pub fn plan(&self, route: &[Stop]) -> Plan {
        let day = |day: &DayMenu| self.day(route, day.frame.date);
        Plan {
            composer: BUILTIN.into(),
            total: route.iter().map(|stop| stop.offer.cost).sum(),
            days: self.days.iter().map(day).collect(),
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

        let party = self.pool.trip.conditions.party();
        let items = stops.into_iter().map(|stop| {
            let place = &self.pool.places[stop.offer.place];
            place.item(stop.offer.sku, party, stop.start)
        });
        Day {
            date,
            items: items.collect(),
        }
    }
}
