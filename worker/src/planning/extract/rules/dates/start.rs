//! Which of a request's dates is the start of the trip.

use std::ops::Range;

use super::Date;
use crate::planning::extract::{
    Request,
    rules::calendar::{Calendar, day},
    text::{Mentions, Text},
};

/// Takes the start out of the dates, or out of the weekdays.
pub(super) fn choose_start(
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
