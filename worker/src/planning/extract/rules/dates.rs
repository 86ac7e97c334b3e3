//! When the trip starts and how long it lasts, from all the dates that a request names.
//!
//! One date is the start. A later one may be the day of the journey home, and the others that fall
//! inside the trip are single days of it.

use std::ops::Range;

use chrono::{Datelike, NaiveDate};

use super::{
    Marker,
    calendar::{Calendar, When, day},
    lengths::Lengths,
};
use crate::planning::extract::{
    Request,
    text::{Mentions, READ, Text},
};

/// A weekday or a part of the day beside a date only repeats it.
const REPEATED: &str = concat!(
    r"^ (?:\( (?:{weekday}|{day_letter}) \)|,? {weekday}|{day_letter}(?![가-힣])|\( (?<d>[0-9]{1,2}) 일 \)",
    r"|{day_letter}(?=부터|까지))(?: (?:밤|저녁|아침|오전|오후|새벽|night(?!s)|morning|evening))?",
);
/// What stands between the two ends of a range.
const JOINING: &str = concat!(
    r"^ (?:{through}|출발|도착|가서|에|and|,|입도|체크인|(?:가|와|해|출발해|들어가)서|(?:내려가|올라가)서?",
    r"|{returning}|on|the|{weekday}|[자쉬놀묵]고|\s)+$",
);
const MOVED: &str =
    "^ {weekday}? (?:으?로 (?:밀|바[뀌꿔꼈]|변경|미[뤄루뤘]|옮|당[겨겼])|출발, [0-9] 박)";
const OTHER_DAY: &str =
    r"^(?:부터|[은이])? (?:말고|아니고|아니라|대신) (?<d>[0-9]{1,2}) 일(?: {weekday})?";
const YEAR: &str = r"(?<year>{year})(?=[에은는]? (?:[0-9]+ [월/]|{season}|{holiday}|{lunar}|{month}|초|말|음력))|(?<=[a-z0-9]\s)(?<year1>(?=[a-z]){year})";
const IMPOSSIBLE: &str =
    r"(?<![0-9])[0-9]{1,2}(?: 월 [0-9]{1,2} 일|/[0-9]{1,2})|{month} [0-9]{2}(?![0-9]| days)";
const WEEKDAY: &str = r"(?<weekday>{weekday})|(?<![^;])(?<day_letter>{day_letter})(?= [:-])";

/// No later date is taken for the journey home than this many days after the start.
const LONGEST_TRIP: i64 = 31;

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
        .or_else(|| length_by_dates(request, first_day?, &mut dates));
    match lengths.conclude(surest, request) {
        Some(days) => {
            request.conditions().days = days.clamp(1, 9999) as u32;
            request.reading.state("days");
        }
        None if !request.is_follow_up => guess_length(request, start.as_ref()),
        None => {}
    }

    if let Some(start) = &start {
        let (first, last) = start.when;
        request.conditions().start_date = start.is_exact().then_some(first);
        request.conditions().start_between = (!start.is_exact()).then_some([first, last]);
        request.reading.state("start_date");
    }
    account_for(request, start, first_day, dates);
    weekdays
        .into_iter()
        .for_each(|(span, _)| request.text.set_aside(span));
}

/// Every date and loose date, in the order of the text.
fn mentions(
    request: &mut Request,
    calendar: &Calendar,
    lengths: &mut Mentions<i64>,
) -> Mentions<When> {
    let text = &mut request.text;
    let mut dates = calendar.exact(text, lengths);
    if let Some(impossible) = text.find(IMPOSSIBLE).pop()
        && (dates.is_empty() || text.is_short() || !impossible.text.contains('/'))
    {
        text.mark(impossible.span, READ);
        request.reading.impossible_date = Some(impossible.text);
    }
    dates.extend(calendar.relative(text, lengths));
    dates.extend(calendar.loose(text));
    let mut known = dates.clone();
    known.extend(request.reading.conditions.start_date.map(|start| {
        (
            0..0,
            day(start.with_day(1).unwrap_or(start).max(calendar.today)),
        )
    }));
    dates.extend(calendar.day_alone(text, &known));
    dates.sort_by_key(|(span, _)| span.start);
    dates
}

/// Joins the two ends of each range into one date, and notes the range's length.
fn with_ranges(
    request: &mut Request,
    calendar: &Calendar,
    mentions: Mentions<When>,
    lengths: &mut Mentions<i64>,
) -> Vec<Date> {
    let text = &mut request.text;
    let mut dates = Vec::new();
    let mut mentions = mentions.into_iter().peekable();
    while let Some((mut span, mut when)) = mentions.next() {
        let is_exact = when.0 == when.1;
        if is_exact && let Some(repeated) = text.take_at(span.end, REPEATED) {
            span.end = repeated.span.end;
            // People count the weeks of a month in two ways, and a day's number in one.
            let numbered = repeated.number("d").and_then(|d| when.0.with_day(d as u32));
            when = numbered.map_or(when, day);
        }
        text.take_before(span.start, "{weekday},? (?:the)? $");
        if let Some(other) = text.take_at(span.end, OTHER_DAY) {
            span.end = other.span.end;
            when = other
                .number("d")
                .and_then(|d| when.0.with_day(d as u32))
                .map_or(when, day);
        }

        // In "8월 광복절" or "다음 주 금요일, 13일" the second only says the first again.
        let is_the_other_end = |(next, end): &(Range<usize>, When)| {
            let is_within = when.0 <= end.0 && end.1 <= when.1;
            let is_a_list = text.says(span.end..next.start, "^, $")
                && (text.says_after(next, "^, [0-9]") || text.says_before(&span, "[0-9], $"));
            !is_within
                && !is_a_list
                && text.says(span.end..next.start, JOINING)
                && (is_exact || end.0 != end.1)
        };
        let mut last = None;
        if let Some((next, end)) = mentions.next_if(is_the_other_end) {
            text.mark(span.end..next.start, READ);
            // "20일에서 27일로 밀렸어요" is no range.
            match text.says(span.end..next.start, "에서|→") && text.says_after(&next, MOVED) {
                true => when = end,
                false => last = Some(end.1),
            }
            span.end = next.end;
        } else if is_exact {
            last = calendar.range_end(text, &mut span, when.0);
        }
        let starts = last.is_some()
            || text.says_after(&span, "^ (?:부터|출발)")
            || text.says_before(&span, "{starting} $");
        if last.is_some() {
            text.take_at(span.end, REPEATED);
            text.take_at(span.end, r"^[\s\x02]*(?:에)? {returning}");
        }

        match last {
            Some(last) if last < when.0 => {
                request.reading.contradiction = Some(vec![text.quote(span.clone())])
            }
            Some(last) if is_exact => lengths.push((span.clone(), (last - when.0).num_days() + 1)),
            Some(last) => when.1 = last,
            None => {}
        }
        dates.push(Date { span, when, starts });
    }
    dates
}

/// Takes the start out of the dates, or out of the weekdays.
fn choose_start(
    request: &mut Request,
    calendar: &Calendar,
    dates: &mut Vec<Date>,
    weekdays: &mut Mentions<i64>,
) -> Option<Date> {
    let text = &mut request.text;
    let standing = text.standing(dates.drain(..).map(|it| (it.span.clone(), it)).collect());
    dates.extend(standing.into_iter().map(|(_, date)| date));

    // Of two starts, the first is given up if a correction stands between them.
    if let Some(index) = dates
        .windows(2)
        .position(|pair| is_corrected(text, &pair[0], &pair[1]))
    {
        let given_up = dates.remove(index);
        if !text.is_short() {
            text.set_aside(given_up.span);
        } else {
            text.take("{correction}[가-힣]*");
        }
    }

    // A follow-up keeps its start unless it says that the trip moves.
    let moves = |span: &Range<usize>| {
        text.says_after(span, "^ {moved_after}") || text.says_before(span, "{moved_before} $")
    };
    let is_bare = |span: &Range<usize>| {
        !text.says_after(span, "^ (?:[은는엔]|에는)") && request.things.is_empty()
    };
    let may_start = |span: &Range<usize>| {
        let is_homeward = request.homeward.iter().any(|it| it.contains(&span.start));
        !is_homeward && (!request.is_follow_up || moves(span) || is_bare(span))
    };
    let standing = |date: &Date| {
        let is_outward = request
            .outward
            .iter()
            .any(|it| it.contains(&date.span.start));
        let is_a_change =
            date.is_exact() && text.says_after(&date.span, "^ (?:출발)? {changed_to}");
        date.rank(text) + u8::from(is_outward) + 4 * u8::from(is_a_change)
    };
    let candidates = dates
        .iter()
        .enumerate()
        .filter(|(_, it)| may_start(&it.span) && standing(it) > 0);
    let has_a_verb = |date: &Date| text.says(text.clause(&date.span), "{setting_out}");
    let best = candidates.min_by_key(|(_, it)| std::cmp::Reverse((standing(it), has_a_verb(it))));
    let best = best.map(|(index, date)| {
        (
            index,
            date.is_exact() || !text.is_short() && standing(date) > 1,
        )
    });

    let weekday = weekdays.iter().position(|(span, _)| may_start(span));
    match (best, weekday) {
        (Some((index, true)), _) | (Some((index, false)), None) => Some(dates.remove(index)),
        // "8월 토요일" is the first Saturday in August that is still to come.
        (loose, Some(index)) => {
            let (span, weekday) = weekdays.remove(index);
            let loose = loose.map(|(index, _)| dates.remove(index));
            let from = loose.map_or(calendar.today, |it| it.when.0.max(calendar.today));
            let starts = text.says_after(&span, "^ (?:부터|출발|~|-)")
                || text.says_before(&span, "{starting} $");
            let when = day(calendar.coming(from, weekday));
            Some(Date { span, when, starts })
        }
        (None, None) => None,
    }
}

fn is_corrected(text: &Text, date: &Date, next: &Date) -> bool {
    date.is_exact()
        && next.is_exact()
        && (next.starts || text.says_after(&next.span, "^[가-힣]? (?:출발|이? 맞)"))
        && text.says(
            date.span.end..next.span.start,
            "^[^;]{0,40};?[^;]{0,20}(?:{correction}|→)",
        )
}

/// The length up to the last date that is the day of the journey home, or that ends a run of days.
fn length_by_dates(request: &mut Request, first: NaiveDate, dates: &mut [Date]) -> Option<i64> {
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
                "(?:{returning}|{going_home}|{through})[은는:]?(?: [a-z]+){0,3} $",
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
fn guess_length(request: &mut Request, start: Option<&Date>) {
    let text = &request.text;
    let last_marked = request.markers.iter().filter_map(|it| it.day).max();
    let speaks_of_nights =
        text.says(0..text.whole.len(), "{lodging}") || !request.markers.is_empty();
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
    if let Some((first, last)) = request.agreed(both) {
        request.conditions().start_date = (first == last).then_some(first);
        request.conditions().start_between = (first != last).then_some([first, last]);
    }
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
