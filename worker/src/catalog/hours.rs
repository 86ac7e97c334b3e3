//! Times of day and weekly opening hours.

use std::{collections::BTreeMap, fmt, str::FromStr};

use chrono::{Datelike, NaiveDate, NaiveTime, Timelike};
use serde::{Deserialize, Serialize};
use waypost_shared::named_enum;

/// Minutes after midnight.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Minute(pub i32);

impl FromStr for Minute {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text
            .split_once(':')
            .filter(|(_, minutes)| minutes.len() == 2);
        match parsed.and_then(|(hours, minutes)| {
            Some((hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?))
        }) {
            Some(time @ ((..24, ..60) | (24, 0))) => {
                Ok(Self(i32::from(time.0) * 60 + i32::from(time.1)))
            }
            _ => Err(format!("{text:?} is not a time; expected 00:00 to 24:00")),
        }
    }
}

impl TryFrom<String> for Minute {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<NaiveTime> for Minute {
    fn from(time: NaiveTime) -> Self {
        Self(time.num_seconds_from_midnight() as i32 / 60)
    }
}

impl fmt::Display for Minute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02}:{:02}", self.0 / 60, self.0 % 60)
    }
}

impl From<Minute> for String {
    fn from(minute: Minute) -> Self {
        minute.to_string()
    }
}

named_enum!(#[serde(try_from = "String")] Weekday { Mon = "mon", Tue = "tue", Wed = "wed", Thu = "thu", Fri = "fri", Sat = "sat", Sun = "sun" });

/// A weekday that is missing or empty is closed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Hours(pub BTreeMap<Weekday, Vec<(Minute, Minute)>>);

impl Hours {
    /// The openings that begin on this date. One that ends on the next day runs past minute 1440.
    pub fn on(&self, date: NaiveDate) -> impl Iterator<Item = (i32, i32)> {
        let spans = self
            .0
            .get(&Weekday::ALL[date.weekday().num_days_from_monday() as usize]);
        spans.into_iter().flatten().map(|(open, close)| {
            (
                open.0,
                if close <= open {
                    close.0 + 1440
                } else {
                    close.0
                },
            )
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
        assert_eq!(on("2027-08-14"), [(1080, 1560)]);
        assert!(on("2027-08-15").is_empty() && on("2027-08-16").is_empty());
    }

    #[test]
    fn only_real_times_are_read() {
        assert_eq!("9:05".parse(), Ok(Minute(545)));
        for wrong in ["24:01", "12:60", "12", "12:5", "-1:00", "noon"] {
            assert!(wrong.parse::<Minute>().is_err(), "{wrong}");
        }
    }
}
