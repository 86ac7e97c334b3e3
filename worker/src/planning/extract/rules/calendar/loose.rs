//! Dates that leave the planner a choice: `8월 중순`, `this autumn`.

use chrono::{Datelike, Months};

use super::{Calendar, SATURDAY, When, day, month_end};
use crate::planning::extract::{
    grammar::{Found, matches},
    text::{Mentions, Text},
};

const MONTHS: [&str; 2] = [
    concat!(
        r"(?:(?<y>20[0-9]{2}) 년 )?(?:(?<![0-9])(?<m>[0-9]{1,2}) 월 달?",
        r"|(?<![가-힣])(?<offset>{offset}) 달(?![라리려맞콤])|(?=[가-힣])(?<month>{month}))",
        r"(?: (?<month_part>{month_part})(?![고등딩당밥]))?",
    ),
    concat!(
        r"(?:(?<month_part>{month_part})[\s-]*(?:of)? )?(?:(?<month>{month})",
        // "We may" names no month.
        r"(?<!\bi\smay)(?<!\bit\smay)(?<!\bthey\smay)(?<!e\smay)",
        r"(?: (?<y>20[0-9]{2}))?|(?<offset>{offset}) month)",
    ),
];
/// The first and last days of a month's beginning, its middle and its end.
const MONTH_PARTS: [(u32, u32); 3] = [(1, 10), (10, 20), (20, 31)];
const SEASON: &str =
    r"(?<!hot\s)(?<!hot)(?<![해가와])(?<season>{season})(?! (?:야구|밤|옷))(?: 휴가)?";
const CLOSER_DATE: &str = r"[0-9] [월/.]|{month}|{holiday}|{lunar}|{offset} 주|{weekday}";

impl Calendar {
    pub fn loose(&self, text: &mut Text) -> Mentions<When> {
        let mut dates = Vec::new();
        for pattern in MONTHS {
            dates.extend(text.read(pattern, |found| self.part_of_month(found)));
        }

        // A season or a weekend adds nothing to a closer date, which begins with weekends anyway.
        let mut vague = text.read(SEASON, |found| self.season(found));
        let saturday = self.coming(self.today, SATURDAY);
        vague.extend(text.read("주말|weekend", |_| Some(day(saturday))));
        if !matches(CLOSER_DATE, &text.whole) {
            dates.extend(vague.into_iter().next());
        }
        dates
    }

    fn part_of_month(&self, found: &Found) -> Option<When> {
        let first = self.month(found)?;
        let part = found.value("month_part");
        let (from, to) = part.map_or((1, 31), |part| MONTH_PARTS[part as usize]);
        let last = first.with_day(to).unwrap_or(month_end(first));
        Some((first.with_day(from)?, last))
    }

    /// The next such season, or this one if it is not over.
    fn season(&self, found: &Found) -> Option<When> {
        let earliest = self.today.with_day(1)? - Months::new(2);
        let first = self.since(earliest).date(None, found.value("season")?, 1)?;
        Some((first, month_end(first + Months::new(2))))
    }
}
