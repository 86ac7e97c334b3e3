//! Runs of dates: when a trip may start, and which days it may then cover.

use chrono::{Days, NaiveDate};
use waypost_shared::plan::Conditions;

/// A loose date, such as "this autumn", is searched no further than this from its beginning.
const LONGEST: Days = Days::new(92);

/// The dates from `first` to `last`, both included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    pub first: NaiveDate,
    pub last: NaiveDate,
}

impl Window {
    pub fn on(date: NaiveDate) -> Self {
        Self {
            first: date,
            last: date,
        }
    }

    pub fn starting(first: NaiveDate, length: Days) -> Self {
        Self {
            first,
            last: first + length,
        }
    }

    /// The starts that the request allows, if it gave a date.
    pub fn asked(conditions: &Conditions) -> Option<Self> {
        match (conditions.start_date, conditions.start_between) {
            (Some(date), _) => Some(Self::on(date)),
            (None, Some([first, last])) => Some(Self { first, last }),
            (None, None) => None,
        }
    }

    /// The part that is worth searching. It is never empty: one that ends before `earliest`
    /// becomes its own last day.
    pub fn searched_from(self, earliest: NaiveDate) -> Self {
        let first = self.first.max(earliest);
        Self {
            first: first.min(self.last),
            last: self.last.min(first + LONGEST),
        }
    }

    /// Every date of a trip of this many days that starts in the window.
    pub fn covered_by(self, days: u32) -> Self {
        let nights = days.saturating_sub(1);
        Self {
            first: self.first,
            last: self.last + Days::new(nights.into()),
        }
    }

    pub fn is_empty(self) -> bool {
        self.last < self.first
    }

    pub fn dates(self) -> impl Iterator<Item = NaiveDate> {
        self.first
            .iter_days()
            .take_while(move |date| *date <= self.last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn date(text: &str) -> NaiveDate {
        text.parse().unwrap()
    }

    fn window(first: &str, last: &str) -> Window {
        Window {
            first: date(first),
            last: date(last),
        }
    }

    #[test]
    fn the_days_that_have_passed_are_not_searched() {
        let august = window("2027-08-01", "2027-08-31");
        assert_eq!(
            august.searched_from(date("2027-08-20")),
            window("2027-08-20", "2027-08-31")
        );
        assert_eq!(
            august.searched_from(date("2027-09-01")),
            Window::on(august.last)
        );
    }

    #[test]
    fn a_whole_year_is_cut_to_about_three_months() {
        let year = window("2028-01-01", "2028-12-31");
        assert_eq!(
            year.searched_from(date("2027-06-02")),
            window("2028-01-01", "2028-04-02")
        );
    }

    #[test]
    fn a_trip_that_starts_on_the_last_day_reaches_past_it() {
        let starts = window("2027-08-01", "2027-08-31");
        assert_eq!(starts.covered_by(3), window("2027-08-01", "2027-09-02"));
        assert_eq!(starts.covered_by(1), starts);
    }
}
