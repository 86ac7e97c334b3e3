//! What one more stop does to a route: whether it fits the clock, and what it gains and costs.

use std::collections::HashSet;

use waypost_shared::Won;

use super::{
    base::Base,
    frame::{Frame, Need},
    menu::{Menu, Offer},
    timetable::{Slot, Starts, Timetable},
    traits::{Bits, Fare, Traits, bits},
    weights::{self, Style},
};
use crate::{
    catalog::{
        Hours, Minute, Position,
        facts::{Season, TimeOfDay},
    },
    planning::{PLANS, meaning::Meaning, place::Place, travel::hop},
};

/// Visits are marked down for ending after these times.
const BEDTIME: Minute = Minute::at(22, 0);
const EARLY_BEDTIME: Minute = Minute::at(21, 0);
const LIKELY_CLOSING_TIME: Minute = Minute::at(17, 30);
const TIME_TO_GO_HOME: Minute = Minute::at(17, 0);
const TIME_TO_END_A_DAY_TRIP: Minute = Minute::at(19, 0);
/// A party that gave no time of arrival is taken to be in town by then.
const USUAL_ARRIVAL: Minute = Minute::at(10, 0);
const HOTTEST_HOURS: std::ops::Range<Minute> = Minute::at(12, 0)..Minute::at(15, 0);
/// Only what was asked for, or has a time of its own, gets the party up earlier than this.
const EARLY_START_MINUTES: i32 = 60;
/// Dinner is brought forward by this much at most, to shorten a wait for it.
const EARLY_DINNER_MINUTES: i32 = 30;

/// A partial route's running totals.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub score: f64,
    pub cost: Won,
    pub goals: Bits,
    /// How many meals and outings it has that were only [`Need::Wanted`].
    pub wanted: u8,
    pub outings_today: u8,
    /// How many products it has in common with each earlier plan.
    pub shared: [u8; PLANS - 1],
    /// Where the party is, if that is known.
    pub position: Option<Position>,
    tastes: Bits,
    likeness: u128,
    likeness_today: u128,
    dishes: u128,
    has_had_an_evening: bool,
    /// When today's latest visit ended.
    free_at: Option<Minute>,
}

impl Tally {
    pub fn begin_day(&mut self, position: Option<Position>) {
        self.position = position;
        self.outings_today = 0;
        self.likeness_today = 0;
        self.free_at = None;
    }
}

/// A slot on one day of the trip.
#[derive(Clone, Copy)]
pub struct Turn {
    pub day: usize,
    pub slot: Slot,
}

pub struct Scorer<'a> {
    pub menu: &'a Menu<'a>,
    pub style: Style,
    pub timetable: Timetable,
    /// The sites of each earlier plan, without those that were asked for by name.
    others: &'a [HashSet<usize>],
    base: &'a Base,
    night_goals: Bits,
    night_tastes: Bits,
    named_tastes: Bits,
}

impl<'a> Scorer<'a> {
    pub fn new(menu: &'a Menu, style: Style, others: &'a [HashSet<usize>], base: &'a Base) -> Self {
        let trip = menu.pool.trip;
        let tastes = || trip.conditions.tastes.iter().map(|it| trip.meaning(it));
        Self {
            menu,
            style,
            timetable: Timetable::of(trip.conditions.pace),
            others,
            base,
            night_goals: bits(&menu.pool.goals, |goal| goal.needs_darkness()),
            night_tastes: bits(tastes(), Meaning::is_night_view),
            named_tastes: bits(tastes(), |it| !it.is_concept()),
        }
    }

    fn place(&self, offer: &Offer) -> &'a Place {
        &self.menu.pool.places[offer.place]
    }

    fn traits(&self, offer: &Offer) -> &'a Traits {
        &self.menu.pool.traits[offer.place]
    }

    /// The totals after a first night in a lodging.
    pub fn stay(&self, before: Tally, offer: &Offer, night: usize) -> Option<Tally> {
        let open_goals = self.menu.days[night].open_goals;
        let mut tally = self.with_product(before, offer, open_goals, false)?;
        if self.base.anchor(offer.place).is_some() {
            tally.score += weights::KEPT * self.menu.nights().len() as f64;
        }
        Some(tally)
    }

    /// The start of the visit and the totals after it, unless it fits neither the clock nor the
    /// other plans.
    pub fn visit(&self, before: &Tally, offer: &Offer, turn: Turn) -> Option<(Minute, Tally)> {
        let today = &self.menu.days[turn.day];
        let frame = &today.frame;
        let place = self.place(offer);
        if !self.suits_slot(offer, turn.slot) {
            return None;
        }
        let position = place.position();
        let journey = self.minutes_between(before.position, position);
        let duration = place.product.duration();

        let starts = self.starts(before, offer, turn, journey);
        let fixed = offer.sku.start.map(Minute::from);
        let start = starts.choose(&offer.openings, duration, fixed)?;
        let end = start + duration;

        let is_dark = start >= frame.dusk;
        let mut tally = self.with_product(*before, offer, today.open_goals, is_dark)?;
        tally.free_at = Some(end);
        tally.position = Some(position);

        tally.score -= match before.free_at {
            Some(free_at) => self.hop_points(journey) + idleness(start - free_at, journey),
            None => self.commute_points(journey),
        };
        let overrun = (end - self.bedtime(offer, turn)).max(0);
        tally.score -= f64::from(overrun) / weights::MINUTES_PAST_BEDTIME_PER_POINT;
        let outings = usize::from(before.outings_today);
        tally.score += self
            .base
            .points(offer.place, turn.day, turn.slot, start, outings);

        let need = if turn.slot.is_outing() {
            tally.score += self.outing_points(before, offer, start, turn);
            tally.outings_today += 1;
            tally.has_had_an_evening |= turn.slot == Slot::Evening;
            if outings == 0 {
                frame.outing
            } else {
                Need::Optional
            }
        } else {
            tally.score -= self.meal_objection(before, offer, start, turn);
            frame.need(turn.slot)
        };
        tally.wanted += u8::from(need == Need::Wanted);
        Some((start, tally))
    }

    /// What it costs to end the day at the lodging, the station or the airport.
    pub fn way_back(&self, tally: &Tally, to: Option<Position>) -> f64 {
        match to.filter(|_| tally.free_at.is_some()) {
            Some(to) => self.commute_points(self.minutes_between(tally.position, to)),
            None => 0.0,
        }
    }

    pub fn price_points(&self, offer: &Offer) -> f64 {
        let party = f64::from(self.menu.pool.trip.conditions.party());
        self.style.per_price * offer.cost as f64 / weights::PRICE_UNIT / party
    }

    fn minutes_between(&self, from: Option<Position>, to: Position) -> u32 {
        let conditions = &self.menu.pool.trip.conditions;
        from.map_or(0, |from| hop(from.km_to(to), conditions).minutes)
    }

    fn hop_points(&self, minutes: u32) -> f64 {
        let excess = minutes.saturating_sub(weights::EASY_HOP_MINUTES);
        let across_town = minutes.saturating_sub(weights::LONG_HOP_MINUTES);
        self.style.per_minute * f64::from(minutes + 2 * excess + 5 * across_town)
    }

    fn commute_points(&self, minutes: u32) -> f64 {
        let excess = minutes.saturating_sub(2 * weights::EASY_HOP_MINUTES);
        self.style.per_minute * weights::COMMUTE * f64::from(minutes + 4 * excess)
    }

    /// A show is at the time of its SKU, whatever is usual for the place.
    fn suits_slot(&self, offer: &Offer, slot: Slot) -> bool {
        let time = match slot {
            Slot::Morning => TimeOfDay::Morning,
            Slot::Afternoon => TimeOfDay::Afternoon,
            Slot::Evening => TimeOfDay::Evening,
            Slot::Lunch | Slot::Coffee | Slot::Dinner => return true,
        };
        let place = self.place(offer);
        // Hours that begin after dark leave no choice either.
        let opens_late = |hours: &Hours| {
            hours
                .on(offer.sku.date)
                .all(|it| it.start >= TIME_TO_GO_HOME)
        };
        offer.sku.start.is_some()
            || place.facts.times_of_day.contains(&time)
            || slot == Slot::Evening && place.hours.as_ref().is_some_and(opens_late)
    }

    fn starts(&self, before: &Tally, offer: &Offer, turn: Turn, journey: u32) -> Starts {
        let frame = &self.menu.days[turn.day].frame;
        let timetable = &self.timetable;
        let mut starts = timetable.starts(turn.slot, self.place(offer).product.duration());
        if offer.sku.start.is_none() && !self.traits(offer).is_named {
            starts.earliest = starts
                .earliest
                .max(timetable.sets_out_at - EARLY_START_MINUTES);
        }
        match before.free_at {
            Some(free_at) => {
                let arrival = free_at + timetable.rest_minutes + journey as i32;
                starts.earliest = starts.earliest.max(arrival);
                if turn.slot == Slot::Dinner {
                    let rested = arrival + weights::REST_MINUTES;
                    starts.usual = rested.clamp(starts.usual - EARLY_DINNER_MINUTES, starts.usual);
                }
            }
            None if frame.is_first && frame.arrival.is_none() => {
                starts.usual = starts.usual.max(USUAL_ARRIVAL);
            }
            None => starts.usual = starts.usual.max(timetable.sets_out_at + journey as i32),
        }

        if turn.slot == Slot::Evening && self.place(offer).has_a_view_after_dark() {
            starts.usual = frame.dusk;
        }
        if let Some(anchor) = self.base.anchor(offer.place)
            && anchor.slot == Some(turn.slot)
            && let Some(was) = anchor.start
        {
            // It may have been made for a date with an earlier sunset.
            let is_night_view = turn.slot == Slot::Evening && starts.usual == frame.dusk;
            starts.usual = if is_night_view {
                was.max(frame.dusk)
            } else {
                was
            };
        }
        starts
    }

    /// Late evenings suit neither the journey home, nor a place whose hours are a guess, nor
    /// children and seniors.
    fn bedtime(&self, offer: &Offer, turn: Turn) -> Minute {
        let conditions = &self.menu.pool.trip.conditions;
        let frame = &self.menu.days[turn.day].frame;
        let place = self.place(offer);

        let may_have_shut = place.hours.is_none() && offer.cost > 0 && offer.sku.start.is_none();
        let mut bedtime = if conditions.children > 0 || conditions.seniors || may_have_shut {
            EARLY_BEDTIME
        } else {
            BEDTIME
        };
        if frame.is_last && frame.departure.is_none() {
            let home_time = if frame.is_first {
                TIME_TO_END_A_DAY_TRIP
            } else {
                TIME_TO_GO_HOME
            };
            bedtime = bedtime.min(home_time);
        }
        if turn.slot.is_outing() && offer.sku.start.is_none() && !place.suits_evenings() {
            if place.hours.is_none() {
                bedtime = bedtime.min(LIKELY_CLOSING_TIME);
            }
            if place.facts.indoors != Some(true) {
                bedtime = bedtime.min(frame.dusk);
            }
        }
        bedtime
    }

    fn outing_points(&self, before: &Tally, offer: &Offer, start: Minute, turn: Turn) -> f64 {
        let frame = &self.menu.days[turn.day].frame;
        let mut points = self.style.per_outing;
        if turn.slot == Slot::Evening && !before.has_had_an_evening {
            points += weights::FIRST_EVENING_OUT;
        }
        if self.place(offer).facts.indoors == Some(false) && is_harsh(frame, start) {
            points -= weights::HARSH_WEATHER;
        }
        points
    }

    fn meal_objection(&self, before: &Tally, offer: &Offer, start: Minute, turn: Turn) -> f64 {
        if turn.slot == Slot::Coffee {
            return weights::COFFEE;
        }
        let conditions = &self.menu.pool.trip.conditions;
        let frame = &self.menu.days[turn.day].frame;
        let is_dinner = turn.slot == Slot::Dinner;
        let is_adults_night_out = is_dinner && conditions.children == 0 && !conditions.seniors;

        let mut points = match self.traits(offer).fare {
            Fare::Bar if is_adults_night_out => weights::BAR_FOR_ADULTS,
            Fare::Cafe | Fare::Bar => weights::NO_MEAL,
            Fare::Snack if is_dinner => weights::SNACK_FOR_DINNER,
            Fare::Snack | Fare::Meal => 0.0,
        };
        let usual = self.timetable.starts(turn.slot, 0).usual;
        let late = (start - usual - weights::MEAL_GRACE_MINUTES).max(0);
        points += f64::from(late) / weights::MINUTES_OF_LATE_MEAL_PER_POINT;

        if is_dinner && frame.dinner == Need::Optional {
            points += weights::LAST_DAY_DINNER;
        }
        if !is_dinner && before.free_at.is_none() && !frame.is_first {
            points += weights::NO_MORNING;
        }
        points
    }

    /// What any new product does to a route. `None` if the route would then have more than half of
    /// another plan.
    fn with_product(
        &self,
        mut tally: Tally,
        offer: &Offer,
        open_goals: Bits,
        is_dark: bool,
    ) -> Option<Tally> {
        let traits = self.traits(offer);
        let is_outing = self.place(offer).is_outing();
        for (shared, other) in tally.shared.iter_mut().zip(self.others) {
            if other.contains(&traits.site) {
                *shared += 1;
                tally.score -= self.style.per_shared * if is_outing { 1.0 } else { 2.0 };
                if 2 * usize::from(*shared) > other.len() {
                    return None;
                }
            }
        }

        let (goals, tastes) = match is_dark {
            true => (traits.goals, traits.tastes),
            false => (
                traits.goals & !self.night_goals,
                traits.tastes & !self.night_tastes,
            ),
        };
        let count = |bits: u128| f64::from(bits.count_ones());
        let new_tastes = tastes & !tally.tastes;
        let novelty = weights::NEW_TASTE * count((new_tastes & !self.named_tastes).into())
            + weights::NEW_TASTE_BY_NAME * count((new_tastes & self.named_tastes).into());

        let mut sameness = weights::ALIKE_ON_TRIP * count(traits.likeness & tally.likeness)
            + weights::ALIKE_TODAY * count(traits.likeness & tally.likeness_today);
        if goals | tastes != 0 {
            sameness *= weights::ALIKE_IF_WISHED;
        }
        sameness += weights::SAME_DISH * count(traits.dish & tally.dishes);

        tally.score += offer.appeal + novelty - sameness - self.price_points(offer);
        tally.cost += offer.cost;
        tally.goals |= goals & open_goals;
        tally.tastes |= tastes;
        tally.likeness |= traits.likeness;
        tally.likeness_today |= traits.likeness;
        tally.dishes |= traits.dish;
        Some(tally)
    }
}

/// What a gap between two visits costs, of which so many minutes are the journey.
fn idleness(gap: i32, journey: u32) -> f64 {
    let idle = (gap - journey as i32 - weights::REST_MINUTES).max(0);
    let points = f64::from(idle) / weights::IDLE_MINUTES_PER_POINT;
    if gap > weights::LONGEST_GAP_MINUTES {
        return points + weights::LONG_GAP;
    }
    points
}

fn is_harsh(frame: &Frame, start: Minute) -> bool {
    match Season::of(frame.date) {
        Season::Summer => HOTTEST_HOURS.contains(&start),
        Season::Winter => start >= frame.dusk,
        Season::Spring | Season::Autumn => false,
    }
}
