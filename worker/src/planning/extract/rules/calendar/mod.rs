//! The dates that a request names: exact, relative to today, loose, or given only in part.

mod exact;
mod loose;
mod partial;
mod relative;

use chrono::{Datelike, Duration, Months, NaiveDate};
use icu_calendar::{Date, cal::KoreanTraditional, types::Month};

use crate::planning::extract::grammar::Found;

/// Weekdays count from Monday, which is 0.
const SATURDAY: i64 = 5;

/// The first and last day on which the trip may start.
pub type When = (NaiveDate, NaiveDate);

#[derive(Clone, Copy)]
pub struct Calendar {
    pub today: NaiveDate,
    /// Named in words, as in `내년`.
    pub year: Option<i32>,
}

pub fn day(date: NaiveDate) -> When {
    (date, date)
}

fn month_end(first: NaiveDate) -> NaiveDate {
    first + Months::new(1) - Duration::days(1)
}

fn weekday_of(date: NaiveDate) -> i64 {
    date.weekday().num_days_from_monday().into()
}

impl Calendar {
    pub fn coming(&self, from: NaiveDate, weekday: i64) -> NaiveDate {
        from + Duration::days((weekday - weekday_of(from)).rem_euclid(7))
    }

    /// The same calendar, in which nothing since that day has passed yet.
    fn since(&self, today: NaiveDate) -> Self {
        Self { today, ..*self }
    }

    /// With no year given, the next such date.
    fn date(&self, year: Option<i64>, month: i64, day: i64) -> Option<NaiveDate> {
        let in_year = |year| NaiveDate::from_ymd_opt(year, month as u32, day as u32);
        let in_full = year.map(|year| if year < 100 { year + 2000 } else { year } as i32);
        if let Some(year) = in_full.or(self.year) {
            return in_year(year);
        }
        let years = self.today.year()..=self.today.year() + 1;
        years.filter_map(in_year).find(|date| *date >= self.today)
    }

    /// The first day of the month that a match names, by number, name or offset.
    fn month(&self, found: &Found) -> Option<NaiveDate> {
        let this = self.today.with_day(1)?;
        if let Some(month) = found.number("m").or(found.value("month")) {
            return self.since(this).date(found.number("y"), month, 1);
        }
        // An offset is -1 at the least.
        let offset = found.value("offset").unwrap_or(0);
        Some(this - Months::new(1) + Months::new((offset + 1) as u32))
    }

    /// The solar date of a lunar one.
    fn lunar(&self, month: i64, day: i64) -> Option<NaiveDate> {
        let solar = |year: i32| {
            let month = Month::new(month as u8);
            let lunar = Date::try_new(year.into(), month, day as u8, KoreanTraditional::new());
            let days = lunar.ok()?.to_rata_die().to_i64_date();
            NaiveDate::from_num_days_from_ce_opt(days as i32)
        };
        let is_meant = |date: &NaiveDate| match self.year {
            Some(year) => date.year() == year,
            None => *date >= self.today,
        };
        let year = self.year.unwrap_or(self.today.year());
        (year - 1..=year + 1).filter_map(solar).find(is_meant)
    }
}
