//! The shape of a day at each pace, and when a visit can start in it.

use waypost_shared::plan::Pace;

use crate::catalog::{Minute, Span};

/// A start that the composer is free to choose is a multiple of this many minutes.
const ROUND_MINUTES: i32 = 10;

const EARLIEST_OUTING: Minute = Minute::at(6, 0);
/// No visit runs into the next day.
pub const LAST_MINUTE: Minute = Minute::at(23, 59);
pub const ALL_DAY: Span = Span {
    start: Minute::at(0, 0),
    end: Minute::at(24, 0),
};

/// A part of the day that one visit may fill. They are declared in the day's order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Morning,
    Lunch,
    Afternoon,
    /// A stop at a café.
    Coffee,
    Dinner,
    Evening,
}

impl Slot {
    pub fn is_outing(self) -> bool {
        matches!(self, Self::Morning | Self::Afternoon | Self::Evening)
    }
}

/// When a visit in some slot may start, and when it would by choice.
#[derive(Debug, Clone, Copy)]
pub struct Starts {
    pub earliest: Minute,
    pub usual: Minute,
    pub latest: Minute,
}

pub struct Timetable {
    pub slots: &'static [Slot],
    pub most_outings: usize,
    /// When the party leaves its lodging.
    pub sets_out_at: Minute,
    /// Between one visit and the journey to the next.
    pub rest_minutes: i32,
}

impl Timetable {
    pub fn of(pace: Pace) -> Self {
        use Slot::{Afternoon, Coffee, Dinner, Evening, Lunch, Morning};
        const USUAL: &[Slot] = &[
            Morning, Lunch, Afternoon, Coffee, Afternoon, Dinner, Evening,
        ];
        match pace {
            Pace::Relaxed => Self {
                slots: USUAL,
                most_outings: 2,
                sets_out_at: Minute::at(10, 0),
                rest_minutes: 25,
            },
            Pace::Normal => Self {
                slots: USUAL,
                most_outings: 3,
                sets_out_at: Minute::at(9, 30),
                rest_minutes: 10,
            },
            Pace::Packed => Self {
                slots: &[
                    Morning, Morning, Lunch, Afternoon, Coffee, Afternoon, Afternoon, Dinner,
                    Evening,
                ],
                most_outings: 5,
                sets_out_at: Minute::at(8, 40),
                rest_minutes: 5,
            },
        }
    }

    /// The starts for a visit of this many minutes, before it is known where the party comes from.
    pub fn starts(&self, slot: Slot, duration: i32) -> Starts {
        let at = Minute::at;
        let (earliest, usual, latest) = match slot {
            Slot::Morning => (EARLIEST_OUTING, self.sets_out_at, at(13, 30) - duration),
            Slot::Lunch => (at(11, 0), at(11, 50), at(14, 0)),
            Slot::Afternoon => (at(12, 0), at(13, 0), at(20, 0) - duration),
            // Any earlier or later, and it would count as a meal.
            Slot::Coffee => (at(14, 10), at(14, 30), at(16, 50)),
            Slot::Dinner => (at(17, 0), at(17, 50), at(20, 30)),
            Slot::Evening => (at(18, 0), at(19, 0), LAST_MINUTE),
        };
        Starts {
            earliest,
            usual,
            latest: latest.min(LAST_MINUTE - duration),
        }
    }
}

impl Starts {
    /// When to start, if the place is open for the whole visit at any of these starts.
    pub fn choose(self, openings: &[Span], duration: i32, fixed: Option<Minute>) -> Option<Minute> {
        let starts = openings
            .iter()
            .filter_map(|it| self.within(*it, duration, fixed));
        starts.min_by_key(|start| (*start - self.usual).abs())
    }

    fn within(self, open: Span, duration: i32, fixed: Option<Minute>) -> Option<Minute> {
        let first = self.earliest.max(open.start);
        let last = self.latest.min(open.end - duration);
        let start = fixed.unwrap_or_else(|| {
            let latest_round = Minute(last.0 - last.0.rem_euclid(ROUND_MINUTES));
            let latest = if latest_round >= first {
                latest_round
            } else {
                last
            };
            rounded_up(first.max(self.usual)).min(latest)
        });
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
        let mut starts = Timetable::of(Pace::Normal).starts(Slot::Lunch, 60);
        starts.earliest = starts.earliest.max(arrival);
        starts.choose(&[open], 60, fixed)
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
            Some(Minute::at(11, 10))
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
