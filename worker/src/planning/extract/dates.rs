//! When the trip starts and how long it lasts.

use std::ops::Range;

use chrono::{Datelike, NaiveDate};

use super::{
    Reading,
    calendar::{Calendar, Mentions, When, day},
    grammar::{Found, Text, matches},
};

pub fn read(text: &mut Text, today: NaiveDate, reading: &mut Reading) {
    text.take("(?:한|두|[0-9]) 달 (?:뒤|후)(?=인?,? [0-9]+ [월/])");
    let mut lengths = stays(text);
    let calendar = Calendar {
        today,
        year: text
            .read(
                r"(?<year>{year})(?!에? (?:가|갔|다녀|와|왔|해|했|먹))",
                |found| found.value("year"),
            )
            .pop()
            .map(|(_, offset)| today.year() + offset as i32),
    };
    let mut dates = calendar.exact(text, &mut lengths);
    reading.impossible_date = text
        .take(r"(?<![0-9])[0-9]{1,2} (?:월 [0-9]{1,2} 일|/ [0-9]{1,2})|{month} [0-9]{2}(?![0-9]| days)")
        .pop()
        .map(|found| found.text);
    dates.extend(calendar.relative(text));
    // Beside a date in figures, a holiday or "next month" only describes it.
    let in_figures = |span: &Range<usize>| {
        matches(
            "[0-9] [월/.-] [0-9]|{month}\\.? [0-9]|[0-9](?:st|nd|rd|th)? (?:of)? {month}",
            &text.whole[span.clone()],
        )
    };
    if let Some(first) = dates
        .iter()
        .filter(|(span, _)| in_figures(span))
        .min_by_key(|(span, _)| span.start)
        .map(|(span, _)| span.start)
    {
        let starts_range = |span: &Range<usize>| {
            matches("^ (?:{through}|{rejected_after})", &text.whole[span.end..])
        };
        dates.retain(|(span, _)| span.start >= first || starts_range(span));
    }
    dates.extend(calendar.loose(text));
    dates.extend(calendar.day_alone(text, &dates));
    dates.sort_by_key(|(span, _)| span.start);
    dates.dedup_by(|later, earlier| {
        later.1 == earlier.1 && {
            earlier.0.end = later.0.end;
            true
        }
    });
    // In "8월 광복절" the month only repeats the date.
    let exact: Vec<_> = dates
        .iter()
        .filter(|(_, (first, last))| first == last)
        .map(|(_, when)| when.0)
        .collect();
    dates.retain(|(_, (first, last))| {
        first == last || !exact.iter().any(|date| (first..=last).contains(&date))
    });

    let (mut starts, mut dates) = (Vec::new(), dates.into_iter().peekable());
    while let Some((mut span, mut when)) = dates.next() {
        // A weekday beside a date only repeats it.
        let repeated = text
            .take_at(span.end, r"^ (?:\( (?:{weekday}|{day_letter}) \)|,? {weekday}|{day_letter}(?![가-힣])|\( [0-9]{1,2} 일 \))(?: (?:밤|저녁|아침|오전|오후|새벽|night(?!s)|morning|evening))?").filter(|_| when.0 == when.1);
        span.end = repeated.map_or(span.end, |found| found.span.end);
        text.take_before(span.start, "{weekday},? (?:the)? $");
        if let Some(other) = text.take_at(
            span.end,
            r"^(?:부터|[은이])? (?:말고|아니고|아니라|대신) (?<d>[0-9]{1,2}) 일(?: {weekday})?",
        ) {
            (span.end, when) = (
                other.span.end,
                other
                    .number("d")
                    .and_then(|d| when.0.with_day(d as u32))
                    .map_or(when, day),
            );
        }
        let joined = |(next, _): &(Range<usize>, When)| {
            matches(
                r"^ (?:{through}|출발|도착|가서|에|and|,|입도|체크인|(?:가|와|해|출발해|들어가)서|{returning}|on|the|{weekday}|[자쉬놀묵]고|\s)+$",
                text.whole.get(span.end..next.start).unwrap_or("."),
            )
        };
        let mut last = None;
        if let Some((next, end)) = dates.next_if(joined) {
            text.blank(span.end..next.start, super::READ);
            (span.end, last) = (next.end, Some(end.1));
        } else if when.0 == when.1 {
            last = calendar.range_end(text, &mut span, when.0);
        }
        text.take_at(
            span.end,
            r"^ (?:\( (?:{weekday}|{day_letter}) \)|{day_letter}(?![가-힣]))? (?:에)? (?:{returning})?",
        );
        match last {
            Some(last) if when.0 == when.1 && last >= when.0 => {
                lengths.push((span.clone(), (last - when.0).num_days() + 1))
            }
            Some(last) if last < when.0 => {
                reading.contradiction = Some(vec![text.whole[span.clone()].into()])
            }
            _ => {}
        }
        starts.push((
            span,
            if when.0 == when.1 {
                when
            } else {
                (when.0, last.unwrap_or(when.1))
            },
        ));
    }
    let weekday = text.read("(?<weekday>{weekday})", |found| {
        Some(calendar.coming(today, found.value("weekday")?))
    });
    if let (Some((first, start)), true) = (
        weekday.first(),
        starts.iter().all(|(_, when)| when.0 != when.1),
    ) {
        let start = starts.pop().map_or(*start, |(_, when)| {
            calendar.coming(
                when.0.max(today),
                start.weekday().num_days_from_monday().into(),
            )
        });
        lengths.extend(
            weekday
                .get(1)
                .map(|(span, end)| (span.clone(), (*end - start).num_days().rem_euclid(7) + 1)),
        );
        starts.push((first.clone(), (start, start)));
    }
    // 하루 and a number in words are too common to contradict a length that is already clear.
    let is_known = !lengths.is_empty() && !matches("{correction}|{rejected_after}", &text.whole);
    lengths.extend(text.read(
        "(?<n>{n}|(?<![가-힣]){sino}) 일(?![요욜정])(?: (?:간|동안|정도))?|(?<day_count>{day_count})(?!에|당|는|쯤은)",
        |found| {
            found
                .number("n")
                .or(found.value("day_count"))
                .filter(|_| !is_known || found.text.starts_with(|c: char| c.is_ascii_digit()))
        },
    ));

    let (when, days) = (
        reading.agreed(text.settle(starts)),
        reading.agreed(text.settle(lengths)),
    );
    reading.conditions.days = days.unwrap_or(0).clamp(0, 9999) as u32;
    match when {
        Some((first, last)) if first == last => reading.conditions.start_date = Some(first),
        Some((first, last)) => reading.conditions.start_between = Some([first, last]),
        None => reading.assume("start_date"),
    }
}

/// Lengths that cannot be mistaken for dates, in days.
fn stays(text: &mut Text) -> Mentions<i64> {
    // In "Sept 24 day trip" the number belongs to the month.
    let is_a_date = |found: &Found| found.get("month").is_some();
    let mut lengths = Vec::new();
    for pattern in [
        r"(?:(?<nights>[두세네]) 밤|(?<day_count>{day_count})(?: 밤)?)[을를]? (?:자고|묵고|묵을|숙박)",
        r"(?<nights>{n}|{sino}) 박(?!물)(?: (?<days>[0-9]{1,2}|{sino}) 일)?",
        r"(?<days>{n})[\s-]*(?:days?|d)(?![a-z]) (?:,|/|and)? (?<nights>{n})[\s-]*(?:nights?|n)(?![a-z])",
        r"(?<nights>{n})[\s-]*(?:nights?|nites?|n|밤)(?![a-z])(?: (?:,|/|and)? (?<days>{n})[\s-]*(?:days?|d)(?![a-z]))?",
        r"(?:(?<month>{month}) (?=[0-9]+ day trip))?(?<!in\s)(?<days>{n})[\s-]*(?:full)? days?(?![a-z]| (?:from (?:now|today)|later|after|before))(?: trip)?",
        r"(?<!월)(?<!월\s)(?<days>{n}|{sino}) 일 (?:간|동안|짜리)",
    ] {
        lengths.extend(text.read(pattern, |found| {
            found
                .number("nights")
                .or(found.value("day_count"))
                .map(|nights| nights + 1)
                .or(found.number("days"))
                .filter(|_| !is_a_date(found))
        }));
    }
    lengths.extend(text.read("{day_trip}", |_| Some(1)));
    lengths.extend(text.read("{one_night}", |_| Some(2)));
    lengths.extend(text.read(
        r"(?<!in\s)(?:(?<n>{n})|(?<![a-z])a)[\s-]*(?:weeks?(?![a-z]| (?:from|later))|주일? (?:간|동안))",
        |found| Some(7 * found.number("n").unwrap_or(1)),
    ));
    lengths
}
