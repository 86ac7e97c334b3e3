//! Opening hours written as free text. One word that is not understood makes them unknown, never a
//! guess.

mod tokens;
mod week;

use self::{tokens::tokens, week::Week};
use super::values::folded;
use crate::catalog::{
    Hours,
    hours::{DAY, Weekday},
};

/// A text of this many bytes is not read.
const TOO_LONG: usize = 2000;

/// The weekly hours that a text such as `월-금 10:00~21:00, 화요일 휴무` gives, if it is clear.
pub fn read(text: &str) -> Option<Hours> {
    if text.len() >= TOO_LONG {
        return None;
    }
    let tokens = tokens(&folded(text))?;
    Week::from_tokens(&tokens)?.into_hours()
}

/// The hours, less the weekdays that a text such as `1월 1일, 매주 월요일` names as closed.
pub fn without_days(mut hours: Hours, closed: &str) -> Hours {
    // A lone 월 or 일 may be part of a date.
    for (name, day) in "월화수목금토일".chars().zip(Weekday::ALL) {
        if closed.contains(&format!("{name}요일")) {
            hours.0.remove(day);
        }
    }
    hours
}

/// A stretch of time, in minutes after the midnight before it. It may close on the next day.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Span {
    opens: i32,
    closes: i32,
}

impl Span {
    const ALL_DAY: Self = Self {
        opens: 0,
        closes: DAY,
    };
}

/// A set of weekdays, with Monday in the lowest bit.
#[derive(Clone, Copy)]
struct Days(u8);

impl Days {
    const NONE: Self = Self(0);
    const MONDAY_TO_FRIDAY: Self = Self(0b001_1111);
    const WEEKEND: Self = Self(0b110_0000);
    const ALL: Self = Self(0b111_1111);

    fn only(day: Weekday) -> Self {
        Self(1 << day as u8)
    }

    /// Both days and those between. It may go round the week's end, as Friday to Monday does.
    fn between(first: Weekday, last: Weekday) -> Self {
        let mut days = Self::only(last);
        let from_first = Weekday::ALL.iter().cycle().skip(first as usize);
        for day in from_first.take_while(|day| **day != last) {
            days.add(Self::only(*day));
        }
        days
    }

    fn add(&mut self, more: Self) {
        self.0 |= more.0;
    }

    fn contains(self, day: Weekday) -> bool {
        self.0 & Self::only(day).0 != 0
    }

    fn iter(self) -> impl Iterator<Item = Weekday> {
        let week = Weekday::ALL.iter().copied();
        week.filter(move |day| self.contains(*day))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Minute;

    /// One day's hours, as in `10:00-15:00 17:00-21:00`.
    fn on(day: Weekday, text: &str) -> String {
        let mut hours = read(text).unwrap_or_else(|| panic!("{text:?} was not understood"));
        let spans = hours.0.remove(&day).unwrap_or_default();
        let spans: Vec<_> = spans
            .iter()
            .map(|(opens, closes)| format!("{opens}-{closes}"))
            .collect();
        spans.join(" ")
    }

    #[test]
    fn days_breaks_and_last_orders_are_told_apart() {
        let text = "월-금 : 10:40~21:10\n\
                    (15:10-16:40 브레이크 타임)\n\
                    (14:10, 20:10 라스트 오더)\n\
                    토, 일요일 18:00~02:00(익일)\n\
                    *화요일 정기 휴무";
        assert_eq!(on(Weekday::Mon, text), "10:40-15:10 16:40-21:10");
        assert_eq!(on(Weekday::Tue, text), "");
        assert_eq!(on(Weekday::Sun, text), "18:00-02:00");
    }

    #[test]
    fn a_span_is_read_in_its_usual_forms() {
        for text in [
            "오픈 09:00 / 마감 18:00",
            "am 9:00 ~ pm 6:00",
            "9:00a.m. ~ 18:00p.m.",
            "매일 오전 9시~오후 6시",
            "Mon-Fri 9:00-18:00",
        ] {
            assert_eq!(on(Weekday::Mon, text), "09:00-18:00", "{text}");
        }
    }

    #[test]
    fn a_range_of_days_may_go_round_the_end_of_the_week() {
        let text = "토-월 09:00-18:00";
        assert_eq!(on(Weekday::Mon, text), "09:00-18:00");
        assert_eq!(on(Weekday::Tue, text), "");
    }

    #[test]
    fn a_column_of_closing_days_closes_weekdays_and_not_dates() {
        let hours = without_days(read("09:00~18:00").unwrap(), "1월 1일, 매주 화요일");
        let closed = Weekday::ALL.iter().filter(|day| !hours.0.contains_key(day));
        assert_eq!(Vec::from_iter(closed), [&Weekday::Tue]);
    }

    #[test]
    fn what_is_not_clear_is_unknown() {
        for text in [
            "",
            "전화 문의",
            "13:00 / 19:00",
            "11:00-소진 시",
            "10:00-9:00",
            "9시~6시",
            "09:00-18:00(평일) 10:00-14:00(주말)",
            "하절기 09:00-19:00",
            "09:00-18:00\n10:00-20:00",
            "09:00-18:00 휴업중",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn any_day_with_a_break_is_read_back() {
        const QUARTER: i32 = DAY / 4;
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let mut in_quarter = |quarter: i32| Minute(quarter * QUARTER + random.i32(0..QUARTER));
            let opens = in_quarter(0);
            let pauses = in_quarter(1);
            let resumes = in_quarter(2);
            let closes = in_quarter(3);
            let dash = random.choice(["-", "~", " ~ ", "–"]).unwrap();
            let expected = format!("{opens}-{pauses} {resumes}-{closes}");
            for text in [
                format!("{opens}{dash}{pauses} / {resumes}{dash}{closes}"),
                format!("{opens}{dash}{closes}\n({pauses}{dash}{resumes} 브레이크타임)"),
                format!("매일 {opens}{dash}{closes} break time {pauses}{dash}{resumes}"),
            ] {
                assert_eq!(on(Weekday::Wed, &text), expected, "{text}");
            }
        }
    }

    #[test]
    fn no_jumble_gives_impossible_hours() {
        const PIECES: [&str; 15] = [
            "월",
            "-",
            "금",
            "휴무",
            "\n",
            "(",
            ")",
            "29:59",
            "00:00",
            "12:30",
            "~",
            "브레이크",
            "24시간",
            "pm",
            " ",
        ];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let jumble: String = (0..random.usize(..12))
                .map(|_| random.choice(PIECES).unwrap())
                .collect();
            if let Some(hours) = read(&jumble) {
                let stored = serde_json::to_string(&hours).unwrap();
                assert!(serde_json::from_str::<Hours>(&stored).is_ok(), "{jumble}");
            }
        }
    }
}
