//! Dates that take their month, or their week, from the date before them: `6/25~27`, `16일에 와요`.

use std::ops::Range;

use chrono::{Datelike, NaiveDate};

use super::{Calendar, When, day};
use crate::planning::extract::{
    grammar::{Found, matches},
    text::{Mentions, READ, Text},
};

const DAY_ALONE: &str = concat!(
    r"(?<![0-9~-])(?<!부터)(?<!부터\s)(?<!에서\s)(?<!말고\s)(?<!\()(?<d>[0-9]{1,2}) 일",
    r"(?:\s{day_letter}(?![가-힣]))?(?= (?:{after_a_date}|{weekday}|\x02{2}))|(?<=the\s)(?<d1>[0-9]{1,2})(?:st|nd|rd|th)",
);
/// Before words that were read already, `3일` is a date only if they are a length or a time.
const AFTER_A_DAY: &str = r"^ (?:{after_a_date}|{weekday}|[0-9] 박|당일|{day_part}|$)";
const END_OR_LENGTH: &str = "^ (?:부터|에서) (?<d>[0-9]{1,2}) 일(?! (?:간|동안|일정|짜리))";
const END: &str = concat!(
    r"^ (?:{through} (?<weekday>{weekday})",
    r"|[가-힣,\s]{0,8}?(?<weekday1>{weekday}) (?:에|날)? (?:{returning}|[와오올옵옴])",
    r"|[~-] (?<day_letter>{day_letter})(?![가-힣])",
    r"|(?:부터|에서) (?<d>[0-9]{1,2}(?= 일 (?:\(.\)|{weekday})? 까지)|1[5-9]|[23][0-9]) 일",
    r"|[가-힣,\s]{0,8}(?<d2>[0-9]{1,2}) 일 (?:{weekday})? (?:에|날)? {returning}",
    r"|(?!부터|에서)(?:{through}|and(?= [0-9]{1,2}(?:st|nd|rd|th)? (?:$|[,.]|for))) (?:the)? ",
    r"(?<d1>[0-9]{1,2})(?![0-9]| (?:{people}|(?=[a-z]){adult}))(?: 일|st|nd|rd|th)?)",
);
/// In `2일부터 4일`, a number up to this is taken for a length.
const LONGEST_USUAL_TRIP: i64 = 5;
/// Every number of a day comes round within this many.
const DAYS_IN_TWO_MONTHS: usize = 62;

impl Calendar {
    /// A day with no month: in the month of the date before it, or else the next such day.
    pub fn day_alone(&self, text: &mut Text, known: &Mentions<When>) -> Mentions<When> {
        let whole = text.whole.clone();
        text.read(DAY_ALONE, |found| {
            if !found.text.is_ascii() && !matches(AFTER_A_DAY, &whole[found.span.end..]) {
                return None;
            }
            let earlier = known
                .iter()
                .filter(|(span, _)| span.end <= found.span.start);
            let Some((span, (before, _))) = earlier.max_by_key(|(span, _)| span.end) else {
                return numbered(found, self.today).map(day);
            };
            // A correction may move the date back.
            let between = &whole[span.end..found.span.start];
            let from = match matches("{correction}|{rejected_after}", between) {
                true => before.with_day(1)?.max(self.today),
                false => *before,
            };
            numbered(found, from).map(day)
        })
    }

    /// Takes the end of a range that gives only a day or a weekday, and adds it to the span.
    pub fn range_end(
        &self,
        text: &mut Text,
        span: &mut Range<usize>,
        first: NaiveDate,
    ) -> Option<NaiveDate> {
        let is_an_end = |found: &Found| {
            let number = found.number("d").unwrap_or(0);
            let is_no_length = number > LONGEST_USUAL_TRIP || found.text.contains("에서");
            number > first.day().into() && is_no_length
        };
        let near = text.find_in(span.end..text.rest.len(), END_OR_LENGTH).pop();
        let found = near
            .filter(is_an_end)
            .or_else(|| text.take_at(span.end, END))?;
        text.mark(found.span.clone(), READ);
        span.end = found.span.end;

        match found.value("weekday").or(found.value("day_letter")) {
            Some(weekday) => Some(self.coming(first, weekday)),
            None => numbered(&found, first),
        }
    }
}

/// The first day with the match's number, from this one on.
fn numbered(found: &Found, from: NaiveDate) -> Option<NaiveDate> {
    let number = found.number("d")?;
    let mut days = from.iter_days().take(DAYS_IN_TWO_MONTHS);
    days.find(|date| i64::from(date.day()) == number)
}
