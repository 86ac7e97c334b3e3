//! Dates by their month and day, or by their holiday: `8월 13일`, `Aug 13`, `추석 다음 날`.

use chrono::{Duration, NaiveDate};

use super::{Calendar, When, day};
use crate::planning::extract::{
    grammar::{Found, matches, value},
    text::{Mentions, Text},
};

const LUNAR: &str = r"음력 (?<m>[0-9]{1,2}) [월/.] (?<d>[0-9]{1,2})(?: 일)?";
/// One date such as 23/6 shows that the writer puts the day first.
const NO_MONTH_FIRST: &str = r"(?<![0-9/])(?:1[3-9]|2[0-9]|3[01])/[0-9]";
const DAY_FIRST: &str =
    r"(?<![0-9/])(?<d>[0-9]{1,2})/(?<m>[0-9]{1,2})(?![0-9])(?:/(?<y>20[0-9]{2}))?";
/// Such as `21st to 23rd August`.
const DAYS_OF_A_MONTH: &str = concat!(
    r"(?<![0-9])(?<d>[0-9]{1,2})(?:st|nd|rd|th)? {through} {weekday}?,? (?:the)? ",
    r"(?<last>[0-9]{1,2})(?:st|nd|rd|th)? (?:of)? (?<month>{month})",
);
const DATES: [&str; 7] = [
    // 2027-08-13
    r"(?<![0-9])(?<y>20[0-9]{2}) [-./년] (?<m>[0-9]{1,2}) [-./월] (?<d>[0-9]{1,2})(?![0-9])(?: 일)?",
    // 8월 13일, 팔월 십삼일
    concat!(
        r"(?<![0-9])(?:(?<y>[0-9]{2}) 년 )?(?:(?<m>[0-9]{1,2}) 월|(?=[가-힣])(?<month>{month})) ",
        r"(?<d>[0-9]{1,2}|[이삼]?십[일이삼사오육칠팔구]?(?= 일)|[일이삼사오육칠팔구](?= 일))",
        r"(?: 일|(?= [~-]))",
    ),
    // 27.08.13
    r"(?<![0-9])(?<y>2[0-9])\.(?<m>[0-9]{2})\.(?<d>[0-9]{2})(?![0-9])",
    // August 13
    concat!(
        r"(?<month>{month})\.? (?:the)? (?<d>[0-9]{1,2})(?:st|nd|rd|th)?",
        r"(?![0-9a-z]| (?:{adult}|{child}|{people}))(?:,? (?<y>20[0-9]{2}))?",
    ),
    // 13 August
    r"(?<![0-9])(?<d>[0-9]{1,2})(?:st|nd|rd|th)? (?:of)? (?<month>{month})(?:,? (?<y>20[0-9]{2}))?",
    // 8. 13.
    r"(?<![0-9.])(?<m>[0-9]{1,2})\. (?<d>[0-9]{1,2})\.(?![0-9])",
    // 8/13
    r"(?<![0-9.])(?<m>[0-9]{1,2})[/.](?<d>[0-9]{1,2})(?![0-9])(?:/(?<y>20[0-9]{2})|일)?",
];
const HOLIDAY: &str = concat!(
    r"(?:(?:(?<n1>{n}) days|day) (?:(?<before1>before)|(?<after1>after)) )?",
    r"(?:(?<holiday>{holiday})|(?<lunar>{lunar}|설(?= 연휴)))",
    r"(?: (?:(?<before>전 날|전야|eve(?![a-z]))|(?<after>다음 날|연휴 (?:마지막|끝) 날)",
    r"|(?:(?<n>[0-9]) 일|(?<day_count>{day_count})) (?:(?<before2>전)|(?<after2>뒤|후))",
    r"|(?<break>연휴(?: 첫 날)?|holidays?)|당일|날))?",
);
/// The word lists give a holiday as its month times 100, plus its day.
const LUNAR_NEW_YEAR: i64 = 101;
const MOST_DAYS_FROM_A_HOLIDAY: i64 = 99;

impl Calendar {
    /// A range that names its month once adds its length to `lengths`.
    pub fn exact(&self, text: &mut Text, lengths: &mut Mentions<i64>) -> Mentions<When> {
        let lunar = |found: &Found| self.lunar(found.number("m")?, found.number("d")?).map(day);
        let mut dates = text.read(LUNAR, lunar);
        if text.whole.is_ascii() && matches(NO_MONTH_FIRST, &text.rest) {
            dates.extend(text.read(DAY_FIRST, |found| self.written(found).map(day)));
        }

        let range = |found: &Found| {
            let days = found.number("last")? - found.number("d")? + 1;
            (days > 0).then_some((self.written(found)?, days))
        };
        for (span, (first, days)) in text.read(DAYS_OF_A_MONTH, range) {
            lengths.push((span.clone(), days));
            dates.push((span, day(first)));
        }

        for pattern in DATES {
            dates.extend(text.read(pattern, |found| self.written(found).map(day)));
        }
        dates.extend(text.read(HOLIDAY, |found| self.near_holiday(found).map(day)));
        dates
    }

    fn written(&self, found: &Found) -> Option<NaiveDate> {
        let month = found.number("m").or(found.value("month"))?;
        self.date(found.number("y"), month, found.number("d")?)
    }

    fn near_holiday(&self, found: &Found) -> Option<NaiveDate> {
        let holiday = match (found.value("holiday"), found.get("lunar")) {
            (Some(date), _) => self.date(None, date / 100, date % 100)?,
            (None, name) => {
                let date = value("lunar", name?).unwrap_or(LUNAR_NEW_YEAR);
                self.lunar(date / 100, date % 100)?
            }
        };
        let count = found.number("n").or(found.value("day_count")).unwrap_or(1);
        let count = Duration::days(count.min(MOST_DAYS_FROM_A_HOLIDAY));

        // The break around 설날 and 추석 begins the day before.
        if found.has("before") || found.has("lunar") && found.has("break") {
            Some(holiday - count)
        } else if found.has("after") {
            Some(holiday + count)
        } else {
            Some(holiday)
        }
    }
}
