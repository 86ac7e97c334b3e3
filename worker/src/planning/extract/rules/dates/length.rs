//! The length that the dates imply, when the request gives none in nights.

use chrono::NaiveDate;

use super::Date;
use crate::planning::extract::Request;

/// No later date is taken for the journey home than this many days after the start.
const LONGEST_TRIP: i64 = 31;

/// The length up to the last date that is the day of the journey home, or that ends a run of days.
pub(super) fn length_by_dates(request: &Request, first: NaiveDate, dates: &[Date]) -> Option<i64> {
    let text = &request.text;
    let number = |date: &Date| (date.when.0 - first).num_days() + 1;
    let later = || {
        dates
            .iter()
            .filter(|it| it.is_exact() && (2..=LONGEST_TRIP).contains(&number(it)))
            .filter(|it| !it.is_of_something_else(text))
    };
    let is_homeward = |date: &&Date| {
        let clause = text.clause(&date.span);
        request
            .homeward
            .iter()
            .any(|it| it.contains(&date.span.start))
            || text.says(
                date.span.end..clause.end,
                "^ 까지|{returning}|{going_home}|출발|[와옵]요|옵니",
            )
            || text.says(
                clause.start..date.span.start,
                "(?:{returning}|{going_home}|{through})일?[은는:]?(?: [a-z]+){0,3} $",
            )
    };
    if let Some(days) = later().filter(is_homeward).map(number).max() {
        return Some(days);
    }
    let run = (2..)
        .take_while(|days| later().any(|it| number(it) == *days))
        .last();
    run.filter(|_| !request.is_follow_up)
}

/// With no length given, a day that is named for an outing is a day trip and a weekend two days.
pub(super) fn guess_length(request: &mut Request, start: Option<&Date>) {
    let text = &request.text;
    let last_marked = request.markers.iter().filter_map(|it| it.day).max();
    let speaks_of_nights = text.says_anywhere("{lodging}") || !request.markers.is_empty();
    let days = match start.filter(|it| it.is_exact() && !it.starts) {
        _ if request.markers.len() > 1
            && last_marked > Some(1)
            && request.markers.iter().all(|it| it.day.is_some()) =>
        {
            last_marked
        }
        Some(start) if text.says(start.span.clone(), "주말|weekend") => Some(2),
        Some(start) if text.says(start.span.clone(), "연휴|holidays") => None,
        Some(start) if !speaks_of_nights && is_one_day(start, request) => Some(1),
        _ => last_marked.filter(|last| *last > request.reading.conditions.days),
    };
    if let Some(days) = days {
        request.conditions().days = days;
    }
}

fn is_one_day(start: &Date, request: &Request) -> bool {
    let text = &request.text;
    let conditions = &request.reading.conditions;
    match (&conditions.arrive, &conditions.depart) {
        (Some(arrive), Some(depart)) => arrive < depart,
        (Some(_), None) => false,
        _ => {
            text.says(start.span.clone(), "{weekday}|{near_day}")
                && !text.says(start.span.clone(), "[0-9]")
                || text.says_after(&start.span, "^에")
                || text.says_before(&start.span, "(?<![a-z])on $")
        }
    }
}
