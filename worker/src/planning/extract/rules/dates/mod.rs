//! When the trip starts and how long it lasts, from all the dates that a request names.
//!
//! One date is the start. A later one may be the day of the journey home, and the others that fall
//! inside the trip are single days of it.

mod finding;
mod length;
mod start;

use std::ops::Range;

use chrono::{Datelike, NaiveDate};

use self::{
    finding::{mentions, with_ranges},
    length::{guess_length, length_by_dates},
    start::choose_start,
};
use super::{
    Marker,
    calendar::{Calendar, When, day},
    lengths::Lengths,
};
use crate::planning::extract::{Request, text::Text};

const YEAR: &str = r"(?<year>{year})(?=[에은는]? (?:[0-9]+ [월/]|{season}|{holiday}|{lunar}|{month}|초|말|음력))|(?<=[a-z0-9]\s)(?<year1>(?=[a-z]){year})";
const WEEKDAY: &str = r"(?<weekday>{weekday})|(?<![^;])(?<day_letter>{day_letter})(?= [:-])";

struct Date {
    span: Range<usize>,
    when: When,
    /// It is the first of a range, or is said to be a start.
    starts: bool,
}

impl Date {
    fn is_exact(&self) -> bool {
        self.when.0 == self.when.1
    }

    fn is_of_something_else(&self, text: &Text) -> bool {
        !self.starts
            && self.is_exact()
            && (text.says_before(&self.span, r"{not_the_trip}[이가은는]? (?:[a-z']+ ){0,3}$")
                || text.says_after(&self.span, "^[이가에은는]? {not_the_trip}(?! (?:끝|마치))"))
    }

    /// How likely it is to be the trip's start. Zero is small talk.
    fn rank(&self, text: &Text) -> u8 {
        let span = self.span.clone();
        let is_in_figures = text.says(span.clone(), "[0-9]|{sino}일");
        let is_of_the_trip = text.is_short() || text.says(text.sentence(&span), "{of_the_trip}");
        let names_a_month = text.says(span.clone(), "[0-9] 월|달|{month}|month");
        match self.is_exact() {
            _ if self.is_of_something_else(text) => 0,
            true if self.starts => 6,
            true if is_in_figures => 5,
            true if text.says(span, "^{near_day}$") => {
                // Nobody names tomorrow in passing, as they do today.
                let is_to_come = text.says(self.span.clone(), "내일|낼|모레|tomorrow");
                u8::from(is_to_come) + 2 * u8::from(is_of_the_trip)
            }
            true => 4,
            false => u8::from(names_a_month) + u8::from(is_of_the_trip),
        }
    }
}

pub fn read(request: &mut Request) {
    let text = &mut request.text;
    text.take("(?:한|두|[0-9]) 달 (?:뒤|후)(?=인?,? [0-9]+ [월/])");
    let mut lengths = Lengths::before_dates(text);
    let years = text.read(YEAR, |found| found.value("year"));
    let calendar = Calendar {
        today: request.today,
        year: years
            .last()
            .map(|(_, offset)| request.today.year() + *offset as i32),
    };

    let mentions = mentions(request, &calendar, &mut lengths.sure);
    let mut dates = with_ranges(request, &calendar, mentions, &mut lengths.sure);
    let mut weekdays = request
        .text
        .read(WEEKDAY, |it| it.value("weekday").or(it.value("day_letter")));
    weekdays = request.text.standing(weekdays);
    lengths.after_dates(&mut request.text);

    let start = choose_start(request, &calendar, &mut dates, &mut weekdays);
    let first_day = match &start {
        Some(start) => start.is_exact().then_some(start.when.0),
        None => request.reading.conditions.start_date,
    };
    if let Some(first) = first_day {
        let on = |(span, weekday)| Date {
            span,
            when: day(calendar.coming(first, weekday)),
            starts: false,
        };
        dates.extend(weekdays.drain(..).map(on));
    }

    let surest = lengths
        .surest(request)
        .or_else(|| length_by_dates(request, first_day?, &dates));
    match lengths.conclude(surest, request) {
        Some(days) => {
            request.conditions().days = days.clamp(1, 9999) as u32;
            request.reading.state("days");
        }
        None if !request.is_follow_up => guess_length(request, start.as_ref()),
        None => {}
    }

    if let Some(start) = &start {
        set_start(request, start.when);
        request.reading.state("start_date");
    }
    account_for(request, start, first_day, dates);
    weekdays
        .into_iter()
        .for_each(|(span, _)| request.text.set_aside(span));
}

/// Makes markers of the dates inside the trip. Any other is quoted, or contradicts the start.
fn account_for(
    request: &mut Request,
    start: Option<Date>,
    first: Option<NaiveDate>,
    dates: Vec<Date>,
) {
    let days = i64::from(request.reading.conditions.days);
    let marker = |date: &Date| {
        let number = (date.when.0 - first?).num_days() + 1;
        (date.is_exact() && (1..=days).contains(&number)).then(|| Marker {
            span: date.span.clone(),
            day: Some(number as u32),
        })
    };
    // "9/17 금 - 광안리" lists the first day, and "금요일에 광안리" only starts the trip.
    let is_listed = |date: &&Date| {
        let text = &request.text;
        let heads_a_line = text.line(&date.span).start == date.span.start && !date.starts;
        days > 1
            && (heads_a_line || text.says_after(&date.span, "^ (?:[:-]|[은는엔]|에는)"))
            && dates.iter().any(|it| marker(it).is_some())
    };
    request
        .markers
        .extend(start.as_ref().filter(is_listed).and_then(marker));

    for date in dates {
        let text = &mut request.text;
        let holds_the_start = start
            .as_ref()
            .is_some_and(|it| date.when.0 <= it.when.0 && it.when.1 <= date.when.1);
        match (marker(&date), &start) {
            (Some(marker), _) => request.markers.push(marker),
            _ if holds_the_start => {}
            (None, Some(start))
                if text.is_short()
                    && date.is_exact() == start.is_exact()
                    && date.rank(text) >= start.rank(text).min(5) =>
            {
                settle_rivals(request, start, date);
            }
            _ => text.set_aside(date.span),
        }
    }
}

/// Of two starts, the later stands if it corrects the earlier.
fn settle_rivals(request: &mut Request, start: &Date, rival: Date) {
    let both = vec![(start.span.clone(), start.when), (rival.span, rival.when)];
    if let Some(when) = request.agreed(both) {
        set_start(request, when);
    }
}

fn set_start(request: &mut Request, (first, last): When) {
    request.conditions().start_date = (first == last).then_some(first);
    request.conditions().start_between = (first != last).then_some([first, last]);
}

#[cfg(test)]
mod tests {
    use crate::planning::extract::tests::{conditions, reading};

    /// The start as month and day, and the number of days.
    fn trip(words: &str) -> (String, u32) {
        let conditions = conditions(words);
        (
            conditions.start_date.unwrap().format("%m-%d").to_string(),
            conditions.days,
        )
    }

    #[test]
    fn the_days_of_the_arrival_and_the_departure_give_the_length() {
        for (words, start, days) in [
            ("8/13 밤 도착 8/16 아침 출발", "08-13", 4),
            ("금요일 저녁 7시 도착, 일요일 오후 3시 KTX", "08-06", 3),
            ("10월 12일에 가서 14일에 올라옵니다", "10-12", 3),
            (
                "Arriving Aug 13 at night, leaving Aug 16 in the morning",
                "08-13",
                4,
            ),
            (
                "We arrive on Monday, October 11. We leave on Friday the 15th.",
                "10-11",
                5,
            ),
        ] {
            assert_eq!(trip(words), (start.into(), days), "{words}");
        }
    }

    #[test]
    fn one_named_day_is_a_day_trip_unless_the_trip_only_starts_on_it() {
        assert_eq!(trip("토요일에 친구랑 놀러 가요"), ("08-07".into(), 1));
        assert_eq!(trip("Going on Saturday with a friend"), ("08-07".into(), 1));
        assert_eq!(trip("이번 주말에"), ("08-07".into(), 2));
        assert_eq!(trip("토요일부터"), ("08-07".into(), 3));
    }

    #[test]
    fn a_date_that_was_given_up_loses_and_two_that_stand_contradict() {
        let changed = reading("8월 27일에 가려고 했는데 28일 토요일로 할게요. 1박");
        assert_eq!(
            changed.conditions.start_date.unwrap().to_string(),
            "2027-08-28"
        );
        assert!(reading("8월 6일 1박, 9월 10일").contradiction.is_some());
    }
}
