//! Every date in a request, with the two ends of each range joined.

use std::ops::Range;

use chrono::Datelike;

use super::Date;
use crate::planning::extract::{
    Request,
    rules::calendar::{Calendar, When, day},
    text::{Mentions, READ},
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
const IMPOSSIBLE: &str =
    r"(?<![0-9])[0-9]{1,2}(?: 월 [0-9]{1,2} 일|/[0-9]{1,2})|{month} [0-9]{2}(?![0-9]| days)";

/// Every date and loose date, in the order of the text.
pub(super) fn mentions(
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
pub(super) fn with_ranges(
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
