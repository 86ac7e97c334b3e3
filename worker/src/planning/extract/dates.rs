//! When the trip starts and how long it lasts.

use std::ops::Range;

use chrono::{Datelike, Duration, Months, NaiveDate};

use super::{
    Reading,
    grammar::{Found, Text, list, matches, value},
};

/// The first and last day on which the trip may start.
type When = (NaiveDate, NaiveDate);
type Mentions<T> = Vec<(Range<usize>, T)>;

pub fn read(text: &mut Text, today: NaiveDate, reading: &mut Reading) {
    let mut lengths = stays(text);
    let calendar = Calendar {
        today,
        year: text
            .read("(?<year>{year})", |found| found.value("year"))
            .pop()
            .map(|(_, offset)| today.year() + offset as i32),
    };
    let mut dates = calendar.exact(text, &mut lengths);
    reading.impossible_date = text
        .take(r"(?<![0-9])[0-9]{1,2} (?:월 [0-9]{1,2} 일|/ [0-9]{1,2})|{month} [0-9]{2}(?![0-9]| days)")
        .pop()
        .map(|found| found.text);
    dates.extend(calendar.relative(text));
    dates.extend(calendar.loose(text));
    dates.sort_by_key(|(span, _)| span.start);
    // In "8월 광복절" the month only repeats the date.
    let exact: Vec<_> = dates.iter().filter(|(_, (first, last))| first == last).map(|(_, when)| when.0).collect();
    dates.retain(|(_, (first, last))| first == last || !exact.iter().any(|date| (first..=last).contains(&date)));

    let (mut starts, mut dates) = (Vec::new(), dates.into_iter().peekable());
    while let Some((mut span, mut when)) = dates.next() {
        // A weekday beside a date only repeats it.
        let repeated =
            text.take_at(span.end, r"^ (?:\( (?:{weekday}|{day_letter}) \)|,? {weekday})").filter(|_| when.0 == when.1);
        span.end = repeated.map_or(span.end, |found| found.span.end);
        text.take_before(span.start, "{weekday},? (?:the)? $");
        if let Some(other) =
            text.take_at(span.end, r"^(?:부터|[은이])? (?:말고|아니고|아니라|대신) (?<d>[0-9]{1,2}) 일")
        {
            (span.end, when) =
                (other.span.end, other.number("d").and_then(|d| when.0.with_day(d as u32)).map_or(when, day));
        }
        let joined = |(next, _): &(Range<usize>, When)| {
            matches(
                r"^ (?:{through}|출발|가서|에|and|,|입도|체크인|[가-힣]{1,4}서|{returning}|on|the|\s)+$",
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
        text.take_at(span.end, "^ (?:에)? {returning}");
        match last {
            Some(last) if when.0 == when.1 && last >= when.0 => {
                lengths.push((span.clone(), (last - when.0).num_days() + 1))
            }
            Some(last) if last < when.0 => reading.contradiction = Some(vec![text.whole[span.clone()].into()]),
            _ => {}
        }
        starts.push((span, if when.0 == when.1 { when } else { (when.0, last.unwrap_or(when.1)) }));
    }
    let weekday = text.read("(?<weekday>{weekday})", |found| Some(calendar.coming(today, found.value("weekday")?)));
    if let (Some((first, start)), true) = (weekday.first(), starts.iter().all(|(_, when)| when.0 != when.1)) {
        let start = starts.pop().map_or(*start, |(_, when)| {
            calendar.coming(when.0.max(today), start.weekday().num_days_from_monday().into())
        });
        lengths.extend(weekday.get(1).map(|(span, end)| (span.clone(), (*end - start).num_days().rem_euclid(7) + 1)));
        starts.push((first.clone(), (start, start)));
    }
    lengths.extend(text.read(
        "(?<n>{n}|{sino}) 일(?![요욜정])(?: (?:간|동안|정도))?|(?<day_count>{day_count})(?!에|당)",
        |found| found.number("n").or(found.value("day_count")),
    ));

    let (when, days) = (reading.agreed(text.settle(starts)), reading.agreed(text.settle(lengths)));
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
        r"(?<nights>{n}|{sino}) 박(?!물)(?: (?<days>[0-9]{1,2}|{sino}) 일)?",
        r"(?<days>{n})[\s-]*(?:days?|d)(?![a-z]) (?:,|/|and)? (?<nights>{n})[\s-]*(?:nights?|n)(?![a-z])",
        r"(?<nights>{n})[\s-]*(?:nights?|nites?|n|밤)(?![a-z])(?: (?:,|/|and)? (?<days>{n})[\s-]*(?:days?|d)(?![a-z]))?",
        r"(?:(?<month>{month}) (?=[0-9]+ day trip))?(?<!in\s)(?<days>{n})[\s-]*(?:full)? days?(?![a-z]| (?:from|later|after|before))(?: trip)?",
        r"(?<!월)(?<!월\s)(?<days>{n}|{sino}) 일 (?:간|동안|짜리)",
    ] {
        lengths.extend(text.read(pattern, |found| {
            found.number("nights").map(|nights| nights + 1).or(found.number("days")).filter(|_| !is_a_date(found))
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

struct Calendar {
    today: NaiveDate,
    /// Named in words, as in `내년`.
    year: Option<i32>,
}

fn day(date: NaiveDate) -> When {
    (date, date)
}

fn month_end(first: NaiveDate) -> NaiveDate {
    first + Months::new(1) - Duration::days(1)
}

impl Calendar {
    fn coming(&self, from: NaiveDate, weekday: i64) -> NaiveDate {
        from + Duration::days((weekday - i64::from(from.weekday().num_days_from_monday())).rem_euclid(7))
    }

    /// With no year given, the next such date.
    fn date(&self, year: Option<i64>, month: i64, day: i64) -> Option<NaiveDate> {
        let in_year = |year| NaiveDate::from_ymd_opt(year, month as u32, day as u32);
        match year.map(|year| if year < 100 { year + 2000 } else { year } as i32).or(self.year) {
            Some(year) => in_year(year),
            None => (self.today.year()..=self.today.year() + 1).filter_map(in_year).find(|date| *date >= self.today),
        }
    }

    /// The first day of the month that a match names, by number, name or offset.
    fn month(&self, found: &Found) -> Option<NaiveDate> {
        let this = self.today.with_day(1)?;
        match (found.number("m").or(found.value("month")), found.value("offset")) {
            (Some(month), _) => Self { today: this, year: self.year }.date(found.number("y"), month, 1),
            (None, Some(offset)) => Some(this - Months::new(1) + Months::new((offset + 1) as u32)),
            (None, None) => Some(this),
        }
    }

    fn exact(&self, text: &mut Text, lengths: &mut Mentions<i64>) -> Mentions<When> {
        let mut dates = Vec::new();
        let read = |found: &Found| {
            self.date(found.number("y"), found.number("m").or(found.value("month"))?, found.number("d")?)
        };
        let days_first = r"(?<![0-9])(?<d>[0-9]{1,2})(?:st|nd|rd|th)? {through} (?:the)? (?<last>[0-9]{1,2})(?:st|nd|rd|th)? (?:of)? (?<month>{month})";
        for (span, (first, days)) in text.read(days_first, |found| {
            Some((read(found)?, found.number("last")? - found.number("d")? + 1)).filter(|(_, days)| *days > 0)
        }) {
            lengths.push((span.clone(), days));
            dates.push((span, day(first)));
        }
        for pattern in [
            r"(?<![0-9])(?<y>20[0-9]{2}) [-./년] (?<m>[0-9]{1,2}) [-./월] (?<d>[0-9]{1,2})(?![0-9])(?: 일)?",
            r"(?<![0-9])(?:(?<y>[0-9]{2}) 년 )?(?:(?<m>[0-9]{1,2}) 월|(?=[가-힣])(?<month>{month})) (?<d>[0-9]{1,2})(?: 일|(?= [~-]))",
            r"(?<![0-9])(?<y>2[0-9])\.(?<m>[0-9]{2})\.(?<d>[0-9]{2})(?![0-9])",
            r"(?<month>{month})\.? (?:the)? (?<d>[0-9]{1,2})(?:st|nd|rd|th)?(?![0-9a-z]| (?:{adult}|{child}|{people}))(?:,? (?<y>20[0-9]{2}))?",
            r"(?<![0-9])(?<d>[0-9]{1,2})(?:st|nd|rd|th)? (?:of)? (?<month>{month})(?:,? (?<y>20[0-9]{2}))?",
            r"(?<![0-9.])(?<m>[0-9]{1,2})[/.](?<d>[0-9]{1,2})(?![0-9])(?:/(?<y>20[0-9]{2})|일)?",
        ] {
            dates.extend(text.read(pattern, |found| read(found).map(day)));
        }
        let eve = |found: &Found| {
            Duration::days(if found.get("before").is_some() { -1 } else { found.get("after").is_some().into() })
        };
        dates.extend(text.read(
            r"(?<before1>day before )?(?<after1>day after )?(?:(?<holiday>{holiday})|(?<lunar>{lunar}|설(?= 연휴)))(?: (?:(?<before>전 날)|(?<after>다음 날)|(?<break>연휴(?: 첫 날)?|holidays?)|당일))?",
            |found| {
                let fixed = found.value("holiday").and_then(|holiday| self.date(None, holiday / 100, holiday % 100));
                let lunar = found.get("lunar").and_then(|name| self.lunar(value("lunar", name).unwrap_or(0)));
                // The break around 설날 and 추석 begins the day before.
                let early = Duration::days((lunar.is_some() && found.get("break").is_some()).into());
                Some(day(fixed.or(lunar)? + eve(found) - early))
            },
        ));
        dates
    }

    fn lunar(&self, row: i64) -> Option<NaiveDate> {
        let mut dates =
            list("lunar_dates").nth(row as usize)?.split(',').filter_map(|date| date.parse::<NaiveDate>().ok());
        dates.find(|date| self.year.map_or(*date >= self.today, |year| date.year() == year))
    }

    fn relative(&self, text: &mut Text) -> Mentions<When> {
        let mut dates = Vec::new();
        let weekday =
            |found: &Found| found.value("weekday").or(found.value("day_letter")).or(found.get("weekend").map(|_| 5));
        for pattern in [
            r"(?:(?<m>[0-9]{1,2}) 월|(?<offset>{offset}) 달) (?<ordinal>{ordinal}) (?:(?:주|째 주)? (?:(?<weekday>{weekday})|(?<weekend>주말))|주)",
            r"(?<ordinal>{ordinal}) (?:(?<weekday>{weekday})|(?<weekend>weekend)|week) (?:of|in) (?:(?<month>{month})|(?<offset>{offset}) month)",
        ] {
            dates.extend(text.read(pattern, |found| {
                let (first, nth) = (self.month(found)?, found.value("ordinal")?);
                let from =
                    if nth == 0 { month_end(first) - Duration::days(6) } else { first + Duration::weeks(nth - 1) };
                Some(weekday(found).map_or((from, from + Duration::days(6)), |weekday| day(self.coming(from, weekday))))
            }));
        }
        let monday = self.today - Duration::days(self.today.weekday().num_days_from_monday().into());
        for pattern in [
            r"(?<weekday>{weekday}),? (?:of)? (?:(?<offset>{offset}) week|(?:the)? (?:week)? (?<skip>after next))",
            r"(?<offset>{offset}) (?:주 (?<weekend>주말)|(?<weekend1>주말|weekend)|(?:주|week,? (?:on)?)? (?<weekday>{weekday})|주 (?<day_letter>{day_letter})(?![가-힣])|주(?![가-힣]{2}요|류)|week)",
        ] {
            dates.extend(text.read(pattern, |found| {
                let monday = monday + Duration::weeks(found.value("offset").or(found.get("skip").map(|_| 2))?);
                let is_coming = found.value("offset") == Some(0) && !matches("주(?!말)|week(?!end)", &found.text);
                Some(match weekday(found) {
                    Some(weekday) if is_coming => day(self.coming(self.today, weekday)),
                    Some(weekday) => day(monday + Duration::days(weekday)),
                    None => (monday, monday + Duration::days(6)),
                })
            }));
        }
        dates.extend(text.read(r"(?:(?<offset>{offset}) 달) (?<d>[0-9]{1,2}) 일|(?<d1>[0-9]{1,2})(?:st|nd|rd|th) (?:of)? (?<offset1>{offset}) month", |found| {
            self.month(found)?.with_day(found.number("d")? as u32).map(day)
        }));
        dates.extend(text.read(
            r"(?:오늘(?:로)?부터 )?(?:(?<n>{n}) (?:일|(?<weeks>주일?))|(?<day_count>{day_count})) (?:뒤|후)|(?:in )?(?:(?<n1>{n})|(?<![a-z])a) (?:days?|(?<weeks1>weeks?))(?: (?:from now|from today|later))?",
            |found| {
                let count = found.number("n").or(found.value("day_count")).unwrap_or(1).min(9999);
                Some(day(self.today + Duration::days(count * if found.get("weeks").is_some() { 7 } else { 1 })))
            },
        ));
        dates.extend(
            text.read("(?<near_day>{near_day})", |found| {
                Some(day(self.today + Duration::days(found.value("near_day")?)))
            }),
        );
        dates
    }

    fn loose(&self, text: &mut Text) -> Mentions<When> {
        let mut dates = Vec::new();
        for pattern in [
            r"(?:(?<y>20[0-9]{2}) 년 )?(?:(?<![0-9])(?<m>[0-9]{1,2}) 월 달?|(?<offset>{offset}) 달|(?=[가-힣])(?<month>{month}))(?: (?<month_part>{month_part})(?![고등딩당밥]))?",
            r"(?:(?<month_part>{month_part})[\s-]*(?:of)? )?(?:(?<month>{month})(?<!\bwe\smay)(?<!\bi\smay)(?: (?<y>20[0-9]{2}))?|(?<offset>{offset}) month)",
        ] {
            dates.extend(text.read(pattern, |found| {
                let first = self.month(found)?;
                let (from, to) =
                    found.value("month_part").map_or((1, 31), |part| [(1, 10), (10, 20), (20, 31)][part as usize]);
                Some((first.with_day(from)?, first.with_day(to).unwrap_or(month_end(first))))
            }));
        }
        let seasons = text.read(r"(?<!hot\s)(?<!hot)(?<season>{season})(?: 휴가)?", |found| {
            let first = Self { today: self.today.with_day(1)? - Months::new(2), year: self.year }.date(
                None,
                found.value("season")?,
                1,
            )?;
            Some((first, month_end(first + Months::new(2))))
        });
        // Loose dates already begin with the weekends.
        let weekend = text.read("주말|weekend", |_| Some(day(self.coming(self.today, 5))));
        if dates.is_empty() {
            let day_alone = r"(?<![0-9~-])(?<!부터)(?<!부터\s)(?<d>[0-9]{1,2}) 일(?= (?:부터|에|출발|~))|(?<=on\sthe\s)(?<d1>[0-9]{1,2})(?:st|nd|rd|th)";
            dates = text.read(day_alone, |found| {
                self.today.iter_days().take(62).find(|date| Some(date.day().into()) == found.number("d")).map(day)
            });
        }
        let named = matches(r"[0-9] [월/.]|{month}|{holiday}|{lunar}|{offset} 주|{weekday}", &text.whole);
        dates.extend(seasons.into_iter().chain(weekend).take(usize::from(!named)));
        dates
    }

    /// The end of a range that gives only a day or a weekday: `6/25~27`, `수요일부터 금요일까지`.
    fn range_end(&self, text: &mut Text, span: &mut Range<usize>, first: NaiveDate) -> Option<NaiveDate> {
        let found = text.take_at(
            span.end,
            r"^ (?:{through} (?<weekday>{weekday})|[~-] (?<day_letter>{day_letter})(?![가-힣])|(?:부터|에서) (?<d>[0-9]{1,2}(?= 일 까지)|1[5-9]|[23][0-9]) 일|[가-힣,\s]{0,8}(?<d2>[0-9]{1,2}) 일 (?:{weekday})? (?:에|날)? {returning}|(?!부터|에서){through} (?:the)? (?<d1>[0-9]{1,2})(?![0-9]| (?:{people}|(?=[a-z]){adult}))(?: 일|st|nd|rd|th)?)",
        )?;
        span.end = found.span.end;
        match found.value("weekday").or(found.value("day_letter")) {
            Some(weekday) => Some(self.coming(first, weekday)),
            None => first.iter_days().take(62).find(|date| Some(date.day().into()) == found.number("d")),
        }
    }
}
