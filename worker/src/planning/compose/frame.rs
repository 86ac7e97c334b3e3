//! What one day of the trip must hold, given when the party arrives and leaves.

use chrono::NaiveDate;
use waypost_shared::plan::Conditions;

use super::timetable::Slot;
use crate::{
    catalog::{Minute, Position},
    planning::{
        daylight::sunset,
        travel::ride,
        trip::{Edge, Trip},
    },
};

/// For luggage, and the way out of a station or an airport.
const MINUTES_TO_GET_OUT: i32 = 20;
const MINUTES_TO_GET_OUT_BY_AIR: i32 = 45;
/// How early the party is to be at the station or the airport.
const MINUTES_TO_BOARD: i32 = 30;
const MINUTES_TO_BOARD_BY_AIR: i32 = 90;
/// The station's position is a guess, so no journey to or from it is taken to be shorter.
const LEAST_JOURNEY_MINUTES: i32 = 30;
/// With fewer minutes in town a day may go without an outing, and with the more it may not.
const SHORT_DAY_MINUTES: i32 = 3 * 60;
const WHOLE_DAY_MINUTES: i32 = 8 * 60 + 30;
/// The lights are on this long after sunset.
const DUSK_MINUTES: i32 = 15;

/// How badly a day needs a meal or an outing.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Need {
    Required,
    /// It is left out only if it does not fit.
    Wanted,
    Optional,
}

pub struct Frame {
    pub date: NaiveDate,
    pub is_first: bool,
    pub is_last: bool,
    pub dusk: Minute,
    pub arrival: Option<Edge>,
    pub departure: Option<Edge>,
    pub lunch: Need,
    pub dinner: Need,
    pub outing: Need,
}

impl Frame {
    /// Of the day at this index.
    pub fn new(trip: &Trip, index: usize, date: NaiveDate) -> Self {
        let is_last = index + 1 == trip.conditions.days as usize;
        let arrival = trip.arrival.filter(|_| index == 0);
        let departure = trip.departure.filter(|_| is_last);
        let arrives = arrival.map_or(Minute::at(0, 0), |edge| edge.at);
        let leaves = departure.map_or(Minute::at(24, 0), |edge| edge.at);

        let need = |is_easy| {
            if is_easy {
                Need::Required
            } else {
                Need::Wanted
            }
        };
        let dinner = match departure {
            _ if !is_last => need(arrives <= Minute::at(17, 0)),
            Some(edge) if edge.at >= Minute::at(19, 30) => Need::Wanted,
            _ => Need::Optional,
        };
        let day_in_town = leaves.min(Minute::at(20, 0)) - arrives.max(Minute::at(7, 30));
        Self {
            date,
            is_first: index == 0,
            is_last,
            dusk: sunset(date) + DUSK_MINUTES,
            arrival,
            departure,
            lunch: need(arrives <= Minute::at(10, 30) && leaves >= Minute::at(14, 30)),
            dinner,
            outing: match day_in_town {
                ..SHORT_DAY_MINUTES => Need::Optional,
                minutes => need(minutes >= WHOLE_DAY_MINUTES),
            },
        }
    }

    /// An outing is needed of the day, and of none of its slots.
    pub fn need(&self, slot: Slot) -> Need {
        match slot {
            Slot::Lunch => self.lunch,
            Slot::Dinner => self.dinner,
            _ => Need::Optional,
        }
    }

    pub fn required_meals(&self) -> usize {
        let meals = [self.lunch, self.dinner].into_iter();
        meals.filter(|need| *need == Need::Required).count()
    }

    /// When the party can be at a place, if it arrives that day.
    pub fn earliest_at(&self, place: Position, conditions: &Conditions) -> Option<Minute> {
        let edge = self.arrival?;
        let getting_out = if edge.is_by_air {
            MINUTES_TO_GET_OUT_BY_AIR
        } else {
            MINUTES_TO_GET_OUT
        };
        Some(edge.at + getting_out + journey(edge, place, conditions))
    }

    /// When the party must leave a place, if it departs that day.
    pub fn latest_at(&self, place: Position, conditions: &Conditions) -> Option<Minute> {
        let edge = self.departure?;
        let boarding = if edge.is_by_air {
            MINUTES_TO_BOARD_BY_AIR
        } else {
            MINUTES_TO_BOARD
        };
        Some(edge.at - boarding - journey(edge, place, conditions))
    }
}

fn journey(edge: Edge, place: Position, conditions: &Conditions) -> i32 {
    let km = edge.position.map_or(0.0, |gateway| gateway.km_to(place));
    (ride(km, conditions).minutes as i32).max(LEAST_JOURNEY_MINUTES)
}
