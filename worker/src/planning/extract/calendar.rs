//! The dates that a request names: exact, relative to today, or loose.

use std::ops::Range;

use chrono::{Datelike, Duration, Months, NaiveDate};
use icu_calendar::{Date, cal::KoreanTraditional, types::Month};

use super::grammar::{Found, READ, Text, matches, rule, value};

/// The first and last day on which the trip may start.
pub type When = (NaiveDate, NaiveDate);
pub type Mentions<T> = Vec<(Range<usize>, T)>;

pub struct Calendar {
    pub today: NaiveDate,
    /// Named in words, as in `내년`.
    pub year: Option<i32>,
}

pub fn day(date: NaiveDate) -> When {
    (date, date)
}

fn month_end(first: NaiveDate) -> NaiveDate {
    first + Months::new(1) - Duration::days(1)
}

impl Calendar {
    pub fn coming(&self, from: NaiveDate, weekday: i64) -> NaiveDate {
        from + Duration::days(
            (weekday - i64::from(from.weekday().num_days_from_monday())).rem_euclid(7),
        )
    }

    /// With no year given, the next such date.
    fn date(&self, year: Option<i64>, month: i64, day: i64) -> Option<NaiveDate> {
        let in_year = |year| NaiveDate::from_ymd_opt(year, month as u32, day as u32);
        match year
            .map(|year| if year < 100 { year + 2000 } else { year } as i32)
            .or(self.year)
        {
            Some(year) => in_year(year),
            None => (self.today.year()..=self.today.year() + 1)
                .filter_map(in_year)
                .find(|date| *date >= self.today),
        }
    }

    /// The first day of the month that a match names, by number, name or offset.
    fn month(&self, found: &Found) -> Option<NaiveDate> {
        let this = self.today.with_day(1)?;
        match (
            found.number("m").or(found.value("month")),
            found.value("offset"),
        ) {
            (Some(month), _) => Self {
                today: this,
                year: self.year,
            }
            .date(found.number("y"), month, 1),
            (None, Some(offset)) => Some(this - Months::new(1) + Months::new((offset + 1) as u32)),
            (None, None) => Some(this),
        }
    }

    pub fn exact(&self, text: &mut Text, lengths: &mut Mentions<i64>) -> Mentions<When> {
        let mut dates = Vec::new();
        let read = |found: &Found| {
            self.date(
                found.number("y"),
                found.number("m").or(found.value("month"))?,
                found.number("d")?,
            )
        };
        let lunar = text.read(
            r"음력 (?<m>[0-9]{1,2}) [월/.] (?<d>[0-9]{1,2})(?: 일)?",
            |found| {
                self.lunar(found.number("m")? * 100 + found.number("d")?)
                    .map(day)
            },
        );
        dates.extend(lunar);
        // One date such as 23/6 shows that the writer puts the day first.
        if text.whole.is_ascii() && matches(r"(?<![0-9/])(?:1[3-9]|2[0-9]|3[01])/[0-9]", &text.rest)
        {
            dates.extend(text.read(
                r"(?<![0-9/])(?<d>[0-9]{1,2})/(?<m>[0-9]{1,2})(?![0-9])(?:/(?<y>20[0-9]{2}))?",
                |found| read(found).map(day),
            ));
        }
        let days_first = r"(?<![0-9])(?<d>[0-9]{1,2})(?:st|nd|rd|th)? {through} (?:the)? (?<last>[0-9]{1,2})(?:st|nd|rd|th)? (?:of)? (?<month>{month})";
        for (span, (first, days)) in text.read(days_first, |found| {
            Some((read(found)?, found.number("last")? - found.number("d")? + 1))
                .filter(|(_, days)| *days > 0)
        }) {
            lengths.push((span.clone(), days));
            dates.push((span, day(first)));
        }
        for pattern in [
            r"(?<![0-9])(?<y>20[0-9]{2}) [-./년] (?<m>[0-9]{1,2}) [-./월] (?<d>[0-9]{1,2})(?![0-9])(?: 일)?",
            r"(?<![0-9])(?:(?<y>[0-9]{2}) 년 )?(?:(?<m>[0-9]{1,2}) 월|(?=[가-힣])(?<month>{month})) (?<d>[0-9]{1,2}|[이삼]?십[일이삼사오육칠팔구]?(?= 일)|[일이삼사오육칠팔구](?= 일))(?: 일|(?= [~-]))",
            r"(?<![0-9])(?<y>2[0-9])\.(?<m>[0-9]{2})\.(?<d>[0-9]{2})(?![0-9])",
            r"(?<month>{month})\.? (?:the)? (?<d>[0-9]{1,2})(?:st|nd|rd|th)?(?![0-9a-z]| (?:{adult}|{child}|{people}))(?:,? (?<y>20[0-9]{2}))?",
            r"(?<![0-9])(?<d>[0-9]{1,2})(?:st|nd|rd|th)? (?:of)? (?<month>{month})(?:,? (?<y>20[0-9]{2}))?",
            r"(?<![0-9.])(?<m>[0-9]{1,2})[/.](?<d>[0-9]{1,2})(?![0-9])(?:/(?<y>20[0-9]{2})|일)?",
        ] {
            dates.extend(text.read(pattern, |found| read(found).map(day)));
        }
        let eve = |found: &Found| {
            let count = found
                .number("n")
                .or(found.value("day_count"))
                .unwrap_or(1)
                .min(99);
            Duration::days(
                count
                    * if found.get("before").is_some() {
                        -1
                    } else {
                        found.get("after").is_some().into()
                    },
            )
        };
        dates.extend(text.read(
            r"(?:(?:(?<n1>{n}) days|day) (?:(?<before1>before)|(?<after1>after)) )?(?:(?<holiday>{holiday})|(?<lunar>{lunar}|설(?= 연휴)))(?: (?:(?<before>전 날|전야|eve(?![a-z]))|(?<after>다음 날|연휴 (?:마지막|끝) 날)|(?:(?<n>[0-9]) 일|(?<day_count>{day_count})) (?:(?<before2>전)|(?<after2>뒤|후))|(?<break>연휴(?: 첫 날)?|holidays?)|당일|날))?",
            |found| {
                let fixed = found.value("holiday").and_then(|holiday| self.date(None, holiday / 100, holiday % 100));
                let lunar = found.get("lunar").and_then(|name| self.lunar(value("lunar", name).unwrap_or(101)));
                // The break around 설날 and 추석 begins the day before.
                let early = Duration::days((lunar.is_some() && found.get("break").is_some()).into());
                Some(day(fixed.or(lunar)? + eve(found) - early))
            },
        ));
        dates
    }

    /// Month times 100, plus day.
    fn lunar(&self, date: i64) -> Option<NaiveDate> {
        let solar = |year| {
            let lunar = Date::try_new(
                year,
                Month::new((date / 100) as u8),
                (date % 100) as u8,
                KoreanTraditional::new(),
            )
            .ok()?;
            NaiveDate::from_num_days_from_ce_opt(lunar.to_rata_die().to_i64_date() as i32)
        };
        let first = self.year.unwrap_or(self.today.year()) - 1;
        let mut dates = (first..first + 3).filter_map(|year| solar(year.into()));
        dates.find(|date| {
            self.year
                .map_or(*date >= self.today, |year| date.year() == year)
        })
    }

    pub fn relative(&self, text: &mut Text) -> Mentions<When> {
        let mut dates = Vec::new();
        let last_day = r"(?:(?<m>[0-9]{1,2}) 월|(?<offset>{offset}) 달) (?:마지막 날|말일)|last day of (?:(?<month>{month})|(?<offset1>{offset}) month)";
        dates.extend(text.read(last_day, |found| Some(day(month_end(self.month(found)?)))));
        let weekday = |found: &Found| {
            found
                .value("weekday")
                .or(found.value("day_letter"))
                .or(found.get("weekend").map(|_| 5))
        };
        for pattern in [
            r"(?:(?<m>[0-9]{1,2}) 월|(?<offset>{offset}) 달) (?<ordinal>{ordinal}) (?:(?:주|째 주)? (?:(?<weekday>{weekday})|(?<weekend>주말))|주)",
            r"(?<ordinal>{ordinal}) (?:(?<weekday>{weekday})|(?<weekend>weekend)|week) (?:of|in) (?:(?<month>{month})|(?<offset>{offset}) month)",
        ] {
            dates.extend(text.read(pattern, |found| {
                let (first, nth) = (self.month(found)?, found.value("ordinal")?);
                let from = if nth == 0 {
                    month_end(first) - Duration::days(6)
                } else {
                    first + Duration::weeks(nth - 1)
                };
                Some(
                    weekday(found).map_or((from, from + Duration::days(6)), |weekday| {
                        day(self.coming(from, weekday))
                    }),
                )
            }));
        }
        let monday =
            self.today - Duration::days(self.today.weekday().num_days_from_monday().into());
        for pattern in [
            r"(?<weekday>{weekday}),? (?:of)? (?:(?<offset>{offset}) week|(?:the)? (?:week)? (?<skip>after next))",
            r"(?<offset>{offset}) (?:주 (?<weekend>주말)|(?<weekend1>주말|weekend)|(?:주|week,? (?:on)?)? (?<weekday>{weekday})|주 (?<day_letter>{day_letter})(?![가-힣])|주(?![가-힣]{2}요|류)|week)",
        ] {
            dates.extend(text.read(pattern, |found| {
                let monday = monday
                    + Duration::weeks(found.value("offset").or(found.get("skip").map(|_| 2))?);
                let is_coming = found.value("offset") == Some(0)
                    && !matches("주(?!말)|week(?!end)", &found.text);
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
            text.read("(?!(?<=[가-힣])낼)(?<near_day>{near_day})", |found| {
                Some(day(self.today + Duration::days(found.value("near_day")?)))
            }),
        );
        dates
    }

    pub fn loose(&self, text: &mut Text) -> Mentions<When> {
        let mut dates = Vec::new();
        for pattern in [
            r"(?:(?<y>20[0-9]{2}) 년 )?(?:(?<![0-9])(?<m>[0-9]{1,2}) 월 달?|(?<offset>{offset}) 달|(?=[가-힣])(?<month>{month}))(?: (?<month_part>{month_part})(?![고등딩당밥]))?",
            r"(?:(?<month_part>{month_part})[\s-]*(?:of)? )?(?:(?<month>{month})(?<!\bwe\smay)(?<!\bi\smay)(?: (?<y>20[0-9]{2}))?|(?<offset>{offset}) month)",
        ] {
            dates.extend(text.read(pattern, |found| {
                let first = self.month(found)?;
                let (from, to) = found
                    .value("month_part")
                    .map_or((1, 31), |part| [(1, 10), (10, 20), (20, 31)][part as usize]);
                Some((
                    first.with_day(from)?,
                    first.with_day(to).unwrap_or(month_end(first)),
                ))
            }));
        }
        let seasons = text.read(
            r"(?<!hot\s)(?<!hot)(?<season>{season})(?: 휴가)?",
            |found| {
                let first = Self {
                    today: self.today.with_day(1)? - Months::new(2),
                    year: self.year,
                }
                .date(None, found.value("season")?, 1)?;
                Some((first, month_end(first + Months::new(2))))
            },
        );
        // Loose dates already begin with the weekends.
        let weekend = text.read("주말|weekend", |_| Some(day(self.coming(self.today, 5))));
        let named = matches(
            r"[0-9] [월/.]|{month}|{holiday}|{lunar}|{offset} 주|{weekday}",
            &text.whole,
        );
        dates.extend(seasons.into_iter().chain(weekend).take(usize::from(!named)));
        dates
    }

    /// A day with no month: in the month of the date before it, or else the next such day.
    pub fn day_alone(&self, text: &mut Text, known: &Mentions<When>) -> Mentions<When> {
        let (whole, pattern) = (
            text.whole.clone(),
            r"(?<![0-9~-])(?<!부터)(?<!부터\s)(?<!에서\s)(?<!말고\s)(?<!\()(?<d>[0-9]{1,2}) 일(?= (?:부터|에|출발|~|날|체크|{weekday}|\(|\x02{2}))|(?<=on\sthe\s)(?<d1>[0-9]{1,2})(?:st|nd|rd|th)",
        );
        text.read(pattern, |found| {
            let before = known
                .iter()
                .filter(|(span, _)| span.end <= found.span.start)
                .max_by_key(|(span, _)| span.end);
            let is_correction = before.is_some_and(|(span, _)| {
                matches(
                    "{correction}|{rejected_after}",
                    &whole[span.end..found.span.start],
                )
            });
            // Beside other things that were read, "3일" is a date only if a length follows it.
            if !matches(
                r"^ (?:부터|에|출발|~|날|체크|{weekday}|\(|[0-9] 박|당일|$)",
                &whole[found.span.end..],
            ) {
                return None;
            }
            let from = match before {
                Some((_, (first, _))) if is_correction => first.with_day(1)?.max(self.today),
                Some((_, (first, _))) => *first,
                None => self.today,
            };
            from.iter_days()
                .take(62)
                .find(|date| Some(date.day().into()) == found.number("d"))
                .map(day)
        })
    }

    /// The end of a range that gives only a day or a weekday: `6/25~27`, `수요일부터 금요일까지`.
    pub fn range_end(
        &self,
        text: &mut Text,
        span: &mut Range<usize>,
        first: NaiveDate,
    ) -> Option<NaiveDate> {
        // In "6일부터 8일" a later day of the month is an end, unless it is small enough to be a usual length.
        let is_end = |found: &Found| {
            found
                .number("d")
                .is_some_and(|d| d > first.day().into() && (d > 5 || found.text.contains("에서")))
        };
        let near = text
            .find(
                &rule("^ (?:부터|에서) (?<d>[0-9]{1,2}) 일(?! (?:간|동안|일정|짜리))"),
                span.end,
            )
            .pop()
            .filter(is_end);
        near.iter()
            .for_each(|found| text.blank(found.span.clone(), READ));
        let found = near.or_else(|| text.take_at( span.end, r"^ (?:{through} (?<weekday>{weekday})|[가-힣,\s]{0,8}?(?<weekday1>{weekday}) (?:에|날)? (?:{returning}|[와오올옵옴])|[~-] (?<day_letter>{day_letter})(?![가-힣])|(?:부터|에서) (?<d>[0-9]{1,2}(?= 일 까지)|1[5-9]|[23][0-9]) 일|[가-힣,\s]{0,8}(?<d2>[0-9]{1,2}) 일 (?:{weekday})? (?:에|날)? {returning}|(?!부터|에서)(?:{through}|and(?= [0-9]{1,2}(?:st|nd|rd|th)? (?:$|[,.]|for))) (?:the)? (?<d1>[0-9]{1,2})(?![0-9]| (?:{people}|(?=[a-z]){adult}))(?: 일|st|nd|rd|th)?)"))?;
        span.end = found.span.end;
        match found.value("weekday").or(found.value("day_letter")) {
            Some(weekday) => Some(self.coming(first, weekday)),
            None => first
                .iter_days()
                .take(62)
                .find(|date| Some(date.day().into()) == found.number("d")),
        }
    }
}
