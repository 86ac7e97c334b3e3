//! The shape of a day at each pace, and when a visit can start in it.

use waypost_shared::plan::Pace;

use crate::{
    catalog::{Minute, Sku, Span},
    planning::place::Place,
};

/// Roads are longer and slower than the straight line that the rules allow for.
const MINUTES_PER_KM: f64 = 2.4;
/// A start that the composer is free to choose is a multiple of this many minutes.
const ROUND_MINUTES: i32 = 10;

const EARLIEST_OUTING: Minute = Minute::at(6, 0);
/// No visit runs into the next day.
const LAST_MINUTE: Minute = Minute::at(23, 59);
const ALL_DAY: Span = Span {
    start: Minute::at(0, 0),
    end: Minute::at(24, 0),
};

const MORNING: Slot = Slot::Outing {
    over_by: Minute::at(13, 30),
};
const AFTERNOON: Slot = Slot::Outing {
    over_by: Minute::at(20, 0),
};
const EVENING: Slot = Slot::Outing {
    over_by: LAST_MINUTE,
};

/// A place in the day that one visit may fill.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Slot {
    /// It may be left empty.
    Outing {
        over_by: Minute,
    },
    Lunch,
    Dinner,
}

/// When a visit in some slot may start, and when it would by choice.
#[derive(Debug, Clone, Copy)]
pub struct Starts {
    earliest: Minute,
    pub usual: Minute,
    latest: Minute,
}

pub struct Timetable {
    pub slots: &'static [Slot],
    pub most_outings: usize,
    sets_out_at: Minute,
    /// Between one visit and the journey to the next.
    rest_minutes: i32,
}

impl Timetable {
    pub fn of(pace: Pace) -> Self {
        use Slot::{Dinner, Lunch};
        match pace {
            Pace::Relaxed => Self {
                slots: &[MORNING, Lunch, AFTERNOON, AFTERNOON, Dinner, EVENING],
                most_outings: 2,
                sets_out_at: Minute::at(10, 0),
                rest_minutes: 20,
            },
            Pace::Normal => Self {
                slots: &[MORNING, Lunch, AFTERNOON, AFTERNOON, Dinner, EVENING],
                most_outings: 3,
                sets_out_at: Minute::at(9, 30),
                rest_minutes: 10,
            },
            Pace::Packed => Self {
                slots: &[
                    MORNING, MORNING, Lunch, AFTERNOON, AFTERNOON, AFTERNOON, Dinner, EVENING,
                ],
                most_outings: 5,
                sets_out_at: Minute::at(9, 0),
                rest_minutes: 5,
            },
        }
    }

    /// When a party that is free at `free_at` can be this far away.
    pub fn arrival(&self, free_at: Minute, km: f64) -> Minute {
        free_at + self.rest_minutes + (km * MINUTES_PER_KM).ceil() as i32
    }

    /// The starts for a visit of this many minutes. The day's first visit has no `arrival`.
    pub fn starts(&self, slot: Slot, duration: i32, arrival: Option<Minute>) -> Starts {
        let mut starts = match slot {
            Slot::Outing { over_by } => Starts {
                earliest: EARLIEST_OUTING,
                usual: self.sets_out_at,
                latest: over_by - duration,
            },
            Slot::Lunch => Starts {
                earliest: Minute::at(11, 0),
                usual: Minute::at(11, 50),
                latest: Minute::at(14, 0),
            },
            Slot::Dinner => Starts {
                earliest: Minute::at(17, 0),
                usual: Minute::at(17, 50),
                latest: Minute::at(20, 30),
            },
        };
        if let Some(arrival) = arrival {
            starts.earliest = starts.earliest.max(arrival);
        }
        starts.latest = starts.latest.min(LAST_MINUTE - duration);
        starts
    }
}

impl Starts {
    /// When to start at this place, if it is open for the whole visit at any of these starts.
    pub fn choose(self, place: &Place, sku: &Sku) -> Option<Minute> {
        let fixed = sku.start.map(Minute::from);
        let duration = place.product.duration();
        match &place.hours {
            Some(hours) => {
                let openings = hours.on(sku.date);
                openings
                    .filter_map(|open| self.within(open, duration, fixed))
                    .min()
            }
            None => self.within(ALL_DAY, duration, fixed),
        }
    }

    fn within(self, open: Span, duration: i32, fixed: Option<Minute>) -> Option<Minute> {
        let first = self.earliest.max(open.start);
        let last = self.latest.min(open.end - duration);
        let start = fixed.unwrap_or_else(|| rounded_up(first.max(self.usual)).min(last));
        (first..=last).contains(&start).then_some(start)
    }
}

fn rounded_up(Minute(minute): Minute) -> Minute {
    Minute((minute + ROUND_MINUTES - 1) / ROUND_MINUTES * ROUND_MINUTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The start of an hour's lunch at a normal pace.
    fn lunch(arrival: Minute, open: Span, fixed: Option<Minute>) -> Option<Minute> {
        let starts = Timetable::of(Pace::Normal).starts(Slot::Lunch, 60, Some(arrival));
        starts.within(open, 60, fixed)
    }

    #[test]
    fn a_meal_waits_for_its_usual_time_and_else_starts_on_a_round_minute() {
        assert_eq!(
            lunch(Minute::at(10, 0), ALL_DAY, None),
            Some(Minute::at(11, 50))
        );
        assert_eq!(
            lunch(Minute::at(12, 31), ALL_DAY, None),
            Some(Minute::at(12, 40))
        );
        assert_eq!(lunch(Minute::at(14, 1), ALL_DAY, None), None);
    }

    #[test]
    fn a_meal_is_brought_forward_to_end_by_closing_time() {
        let open = Span {
            start: Minute::at(7, 0),
            end: Minute::at(12, 15),
        };
        assert_eq!(
            lunch(Minute::at(10, 0), open, None),
            Some(Minute::at(11, 15))
        );
        assert_eq!(lunch(Minute::at(11, 16), open, None), None);
    }

    #[test]
    fn a_fixed_start_is_kept_or_missed_but_never_moved() {
        let sitting = Some(Minute::at(12, 5));
        assert_eq!(lunch(Minute::at(12, 5), ALL_DAY, sitting), sitting);
        assert_eq!(lunch(Minute::at(12, 6), ALL_DAY, sitting), None);
    }
}
