//! Times of day and weekly opening hours.

use std::{
    collections::BTreeMap,
    fmt,
    ops::{Add, Sub},
    str::FromStr,
};

use chrono::{Datelike, NaiveDate, NaiveTime, Timelike};
use serde::{Deserialize, Serialize};
use waypost_shared::named_enum;

/// An hour, in minutes.
pub const HOUR: i32 = 60;
/// A day, in minutes.
pub const DAY: i32 = 24 * HOUR;

/// Minutes after midnight. As text it is `HH:MM`, from 00:00 to 24:00.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Minute(pub i32);

impl Minute {
    pub const fn at(hour: i32, minute: i32) -> Self {
        Self(hour * HOUR + minute)
    }
}

/// So many minutes later.
impl Add<i32> for Minute {
    type Output = Self;

    fn add(self, minutes: i32) -> Self {
        Self(self.0 + minutes)
    }
}

/// So many minutes earlier.
impl Sub<i32> for Minute {
    type Output = Self;

    fn sub(self, minutes: i32) -> Self {
        Self(self.0 - minutes)
    }
}

/// The minutes since an earlier time.
impl Sub for Minute {
    type Output = i32;

    fn sub(self, earlier: Self) -> i32 {
        self.0 - earlier.0
    }
}

/// A stretch of one day. If it ends on the next day, its end is past 24:00.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: Minute,
    pub end: Minute,
}

impl FromStr for Minute {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        read_clock(text).ok_or_else(|| format!("{text:?} is not a time; expected 00:00 to 24:00"))
    }
}

fn read_clock(text: &str) -> Option<Minute> {
    let (hours, minutes) = text.split_once(':')?;
    if minutes.len() != 2 {
        return None;
    }
    let hours = i32::from(hours.parse::<u8>().ok()?);
    let minutes = i32::from(minutes.parse::<u8>().ok()?);
    let total = hours * HOUR + minutes;
    (minutes < HOUR && total <= DAY).then_some(Minute(total))
}

impl TryFrom<String> for Minute {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<NaiveTime> for Minute {
    fn from(time: NaiveTime) -> Self {
        Self(time.hour() as i32 * HOUR + time.minute() as i32)
    }
}

impl fmt::Display for Minute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02}:{:02}", self.0 / HOUR, self.0 % HOUR)
    }
}

impl From<Minute> for String {
    fn from(minute: Minute) -> Self {
        minute.to_string()
    }
}

named_enum! {
    /// A day of the week. [`Weekday::ALL`] starts on Monday.
    #[serde(try_from = "String")]
    Weekday {
        Mon = "mon",
        Tue = "tue",
        Wed = "wed",
        Thu = "thu",
        Fri = "fri",
        Sat = "sat",
        Sun = "sun",
    }
}

impl Weekday {
    fn of(date: NaiveDate) -> Self {
        Self::ALL[date.weekday().num_days_from_monday() as usize]
    }
}

/// Each weekday's pairs of opening and closing times. A weekday that is missing or empty is closed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Hours(pub BTreeMap<Weekday, Vec<(Minute, Minute)>>);

impl Hours {
    /// The openings that begin on this date.
    pub fn on(&self, date: NaiveDate) -> impl Iterator<Item = Span> {
        let openings = self.0.get(&Weekday::of(date)).into_iter().flatten();
        openings.map(|&(start, closes)| {
            let end = if closes <= start {
                closes + DAY
            } else {
                closes
            };
            Span { start, end }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closing_time_before_its_opening_is_on_the_next_day() {
        let hours: Hours =
            serde_json::from_str(r#"{"sat": [["18:00", "02:00"]], "sun": []}"#).unwrap();
        let on = |date: &str| hours.on(date.parse().unwrap()).collect::<Vec<_>>();
        let overnight = Span {
            start: Minute::at(18, 0),
            end: Minute::at(26, 0),
        };
        assert_eq!(on("2027-08-14"), [overnight]);
        assert!(on("2027-08-15").is_empty());
        assert!(on("2027-08-16").is_empty());
    }

    #[test]
    fn only_real_times_are_read() {
        assert_eq!("9:05".parse(), Ok(Minute(545)));
        for wrong in ["24:01", "12:60", "12", "12:5", "-1:00", "noon"] {
            assert!(wrong.parse::<Minute>().is_err(), "{wrong}");
        }
    }
}
