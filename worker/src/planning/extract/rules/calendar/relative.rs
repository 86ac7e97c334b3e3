//! Dates that count from today or from a month: `다음 주 금요일`, `first Sunday of August`.

use chrono::{Datelike, Duration, NaiveDate};

use super::{Calendar, SATURDAY, When, day, month_end, weekday_of};
use crate::planning::extract::{
    grammar::{Found, matches},
    text::{Mentions, Text},
};

const LAST_DAY: &str = concat!(
    r"(?:(?<m>[0-9]{1,2}) 월|(?<offset>{offset}) 달) (?:마지막 날|말일)",
    r"|last day of (?:(?<month>{month})|(?<offset1>{offset}) month)",
);
const FIRST_DAY: &str = r"(?<m>[0-9]{1,2}) 월 첫 날";
const WEEKS_OF_A_MONTH: [&str; 2] = [
    concat!(
        r"(?:(?<m>[0-9]{1,2}) 월|(?<offset>{offset}) 달) (?<ordinal>{ordinal}) ",
        r"(?:(?:주|째 주)? (?:(?<weekday>{weekday})|(?<weekend>주말))|주)",
    ),
    concat!(
        r"(?<ordinal>{ordinal}) (?:(?<weekday>{weekday})|(?<weekend>weekend)|week) (?:of|in) ",
        r"(?:(?<month>{month})|(?<offset>{offset}) month)",
    ),
];
/// Such as `이번 주 금토일`.
const RUN_OF_DAYS: &str =
    r"(?<offset>{offset}) 주 (?<day_letter>[월화수목금토])(?<others>[화수목금토일]{1,4})(?![요욜])";
const WEEKS_FROM_NOW: [&str; 2] = [
    r"(?<weekday>{weekday}),? (?:of)? (?:(?<offset>{offset}) week|(?:the)? (?:week)? after next)",
    concat!(
        r"(?<![가-힣])(?<offset>{offset}) (?:주 (?<weekend>주말)|(?<weekend1>주말|weekend)",
        r"|(?:주|week,? (?:on)?)? (?<weekday>{weekday})|주 (?<day_letter>{day_letter})(?![가-힣])",
        r"|주(?![가-힣]{2}요|[류세시셔실신차변소인문])|week(?![a-z]))",
    ),
];
/// Such as `다음 달 4일`.
const DAY_OF_A_MONTH: &str = concat!(
    r"(?<offset>{offset}) 달 (?<d>[0-9]{1,2}) 일",
    r"|(?<d1>[0-9]{1,2})(?:st|nd|rd|th) (?:of)? (?<offset1>{offset}) month",
);
const DAYS_FROM_NOW: &str = concat!(
    r"(?:오늘(?:로)?부터 )?(?:(?<n>{n}) (?:일|(?<weeks>주일?))|(?<day_count>{day_count})) (?:뒤|후)",
    r"|(?:(?<![a-z])in |(?=[a-z0-9]+ (?:days?|weeks?) from (?:now|today)))",
    r"(?:(?<n1>{n})|(?<![a-z])a) (?:days?|(?<weeks1>weeks?))(?: from (?:now|today))?",
);
const NEAR_DAY: &str = "(?!(?<=[가-힣])낼)(?<near_day>{near_day})";
const MOST_STEPS_FROM_NOW: i64 = 9999;
const WEEK_AFTER_NEXT: i64 = 2;

impl Calendar {
    /// A run of weekdays adds its length to `lengths`.
    pub fn relative(&self, text: &mut Text, lengths: &mut Mentions<i64>) -> Mentions<When> {
        let mut dates = text.read(LAST_DAY, |found| self.month(found).map(month_end).map(day));
        dates.extend(text.read(FIRST_DAY, |found| self.month(found).map(day)));
        for pattern in WEEKS_OF_A_MONTH {
            dates.extend(text.read(pattern, |found| self.week_of_month(found)));
        }

        let run = |found: &Found| {
            let monday = self.monday_in(found.value("offset")?);
            let days = 1 + found.get("others")?.chars().count() as i64;
            Some((monday + Duration::days(named_weekday(found)?), days))
        };
        for (span, (first, days)) in text.read(RUN_OF_DAYS, run) {
            lengths.push((span.clone(), days));
            dates.push((span, day(first)));
        }

        for pattern in WEEKS_FROM_NOW {
            dates.extend(text.read(pattern, |found| Some(self.week_from_now(found))));
        }
        dates.extend(text.read(DAY_OF_A_MONTH, |found| {
            self.month(found)?
                .with_day(found.number("d")? as u32)
                .map(day)
        }));
        dates.extend(text.read(DAYS_FROM_NOW, |found| Some(day(self.days_from_now(found)))));
        dates.extend(text.read(NEAR_DAY, |found| {
            Some(day(self.today + Duration::days(found.value("near_day")?)))
        }));
        dates
    }

    /// The Monday so many weeks after this week's.
    fn monday_in(&self, weeks: i64) -> NaiveDate {
        self.today - Duration::days(weekday_of(self.today)) + Duration::weeks(weeks)
    }

    fn week_of_month(&self, found: &Found) -> Option<When> {
        let first = self.month(found)?;
        let from = match found.value("ordinal")? {
            0 => month_end(first) - Duration::days(6),
            nth => first + Duration::weeks(nth - 1),
        };
        Some(match named_weekday(found) {
            Some(weekday) => day(self.coming(from, weekday)),
            None => (from, from + Duration::days(6)),
        })
    }

    fn week_from_now(&self, found: &Found) -> When {
        let weeks = found.value("offset").unwrap_or(WEEK_AFTER_NEXT);
        let monday = self.monday_in(weeks);
        // "This Monday" is still to come, and "Monday this week" may have passed.
        let is_coming = weeks == 0 && !matches("주(?!말)|week(?!end)", &found.text);
        match named_weekday(found) {
            Some(weekday) if is_coming => day(self.coming(self.today, weekday)),
            Some(weekday) => day(monday + Duration::days(weekday)),
            None => (monday, monday + Duration::days(6)),
        }
    }

    fn days_from_now(&self, found: &Found) -> NaiveDate {
        let steps = found.number("n").or(found.value("day_count")).unwrap_or(1);
        let days_in_a_step = if found.has("weeks") { 7 } else { 1 };
        self.today + Duration::days(steps.min(MOST_STEPS_FROM_NOW) * days_in_a_step)
    }
}

fn named_weekday(found: &Found) -> Option<i64> {
    let weekday = found.value("weekday").or(found.value("day_letter"));
    weekday.or(found.has("weekend").then_some(SATURDAY))
}
