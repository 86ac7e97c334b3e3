//! Amounts, dates, times and ages as people and spreadsheets write them. An error says what was expected.

use std::sync::LazyLock;

use chrono::{Datelike, Days, NaiveDate};
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use crate::catalog::Minute;

pub type Read<T> = Result<T, String>;

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new($text).expect("tested"));
        &*PATTERN
    }};
}
pub(super) use pattern;

/// Lower case, with full-width digits and unusual spaces made plain.
pub fn folded(text: &str) -> String {
    text.nfkc().collect::<String>().trim().to_lowercase()
}

/// What people put in a cell to say that it has no value.
pub fn is_nothing(text: &str) -> bool {
    [
        "", "-", "–", "—", "n/a", "na", "#n/a", "null", "none", "nan", "없음",
    ]
    .iter()
    .any(|word| text.eq_ignore_ascii_case(word))
}

pub fn whole(text: &str) -> Read<i64> {
    if let Ok(number) = text.parse() {
        return Ok(number);
    }
    let text = folded(text);
    let digits = pattern!(r"^(?:[₩\\]|krw)?\s*(.*?)\s*(?:원|won|krw|₩|명|인|개|석|실|매)?$")
        .replace(&text, "$1");
    if pattern!(r"^[0-9]{1,3}\.[0-9]{3}$").is_match(&digits) {
        return Err(
            "is ambiguous, as the dot may mark thousands or decimals; write the number without it"
                .into(),
        );
    }
    let grouped =
        pattern!(r"^([0-9]+|[0-9]{1,3}(?:[,.'’ ][0-9]{3})+)(?:[.,]0{1,2})?$").captures(&digits);
    let grouped = grouped.and_then(|parts| {
        parts[1]
            .replace(|c: char| !c.is_ascii_digit(), "")
            .parse()
            .ok()
    });
    let in_words = || {
        let parts = pattern!(r"^(?:([0-9]{1,6}(?:\.[0-9]{1,4})?)\s*만)?\s*(?:([0-9]{1,3})\s*천)?$")
            .captures(&digits)?;
        let part = |index| {
            parts
                .get(index)
                .map_or(Some(0.0), |part| part.as_str().parse::<f64>().ok())
        };
        (!digits.is_empty()).then_some((part(1)? * 1e4 + part(2)? * 1e3).round() as i64)
    };
    grouped
        .or_else(in_words)
        .ok_or_else(|| "is not a whole number; expected one such as 12000 or 12,000원".into())
}

pub fn price(text: &str) -> Read<i64> {
    if text == "무료" || text.eq_ignore_ascii_case("free") {
        Ok(0)
    } else {
        whole(text)
    }
}

pub fn degrees(text: &str) -> Read<f64> {
    let number = folded(text)
        .replace(',', ".")
        .replace('−', "-")
        .trim_end_matches('°')
        .parse::<f64>();
    number
        .ok()
        .filter(|number| number.is_finite())
        .ok_or_else(|| "is not a number of degrees, such as 35.18".into())
}

pub fn minutes(text: &str) -> Read<i64> {
    let text = folded(text);
    let form = pattern!(
        r"^(?:([0-9]{1,2}(?:\.[0-9]+)?)\s*(?:시간|hours?|h|:))?\s*(?:([0-9]{1,5})\s*(?:분|min(?:ute)?s?|m|:00)?)?$"
    );
    let Some(parts) = form.captures(&text) else {
        return whole(&text).map_err(|_| "is not a duration, such as 90 or 1시간 30분".into());
    };
    let part = |index| {
        parts
            .get(index)
            .and_then(|part| part.as_str().parse::<f64>().ok())
            .unwrap_or(0.0)
    };
    Ok((part(1) * 60.0 + part(2)).round() as i64)
}

/// The youngest age that is let in. Months are rounded up, and a school stands for the age of its first year.
pub fn age(text: &str) -> Read<i64> {
    let text = folded(text).replace(' ', "");
    let stated =
        pattern!(r"^(?:만)?([0-9]{1,3})(?:(개월)|세|살)(?:$|이상|부터|~|\+)|^([0-9]{1,3})\+?$")
            .captures(&text);
    if let Some(parts) = stated {
        let number = parts
            .get(1)
            .or(parts.get(3))
            .and_then(|number| number.as_str().parse::<u32>().ok())
            .unwrap_or(0);
        return Ok(number
            .div_ceil(if parts.get(2).is_some() { 12 } else { 1 })
            .into());
    }
    let words = [
        ("전체", 0),
        ("전연령", 0),
        ("제한없", 0),
        ("연령제한없", 0),
        ("누구나", 0),
        ("all", 0),
        ("초", 7),
        ("취학", 7),
        ("중학", 13),
        ("중고", 13),
        ("고등", 16),
        ("성인", 19),
    ];
    let named = words
        .iter()
        .find(|(word, _)| {
            text.starts_with(word) && !pattern!("이하|미만|취학전|학년").is_match(&text)
        })
        .map(|(_, age)| Ok(*age));
    named.unwrap_or_else(|| whole(&text).map_err(|_| "is not an age, such as 8 or 8세 이상".into()))
}

pub fn time(text: &str) -> Read<Minute> {
    let text = folded(text);
    let wrong = || "is not a time; expected 00:00 to 23:59".to_owned();
    // A spreadsheet keeps a time as a fraction of a day.
    if pattern!(r"^0\.[0-9]{3,}$|^0\.(5|75)$").is_match(&text) {
        return text
            .parse::<f64>()
            .map(|day| Minute((day * 1440.0).round() as i32 % 1440))
            .map_err(|_| wrong());
    }
    let form = pattern!(
        r"^(오전|오후)?\s*([0-9]{1,2})(?::([0-9]{2})(?::00(?:\.0+)?)?|\s*시\s*(?:([0-9]{1,2})\s*분)?|([0-9]{2}))\s*(am|pm)?$"
    );
    let parts = form.captures(&text).ok_or_else(wrong)?;
    let number = |part: Option<regex::Match>| {
        part.and_then(|part| part.as_str().parse::<i32>().ok())
            .unwrap_or(0)
    };
    let (hour, minute) = (
        number(parts.get(2)),
        number(parts.get(3).or(parts.get(4)).or(parts.get(5))),
    );
    let hour = match parts.get(1).or(parts.get(6)).map(|half| half.as_str()) {
        Some("오후" | "pm") if hour < 12 => hour + 12,
        Some("오전" | "am") if hour == 12 => 0,
        _ => hour,
    };
    (hour < 24 && minute < 60)
        .then_some(Minute(hour * 60 + minute))
        .ok_or_else(wrong)
}

/// The date, and its time of day unless that is midnight.
pub fn date(text: &str) -> Read<(NaiveDate, Option<Minute>)> {
    let (date, clock) = match text.parse::<NaiveDate>() {
        Ok(date) if text.len() == 10 => (date, None),
        _ => {
            let text = pattern!(r"\s*\([^)0-9]*\)|\s+[월화수목금토일]요일")
                .replace(&folded(text), "")
                .into_owned();
            let clock = pattern!(r"(?:t|\s+)((?:오[전후]\s*)?[0-9]{1,2}:[0-9:.]+\s*(?:[ap]m)?)$")
                .captures(&text);
            let day = &text[..clock
                .as_ref()
                .map_or(text.len(), |clock| clock.get_match().start())];
            (
                day_alone(day)?,
                clock.map(|clock| time(&clock[1])).transpose()?,
            )
        }
    };
    if !(2000..2200).contains(&date.year()) {
        return Err("is not in the years 2000 to 2199".into());
    }
    Ok((date, clock.filter(|clock| clock.0 > 0)))
}

fn day_alone(text: &str) -> Read<NaiveDate> {
    let wrong = || "is not a date; expected one such as 2027-08-14".to_owned();
    let numeric = pattern!(
        r"^([0-9]{1,4})\s*[-./년]\s*([0-9]{1,2})\s*[-./월]\s*([0-9]{1,4})\s*[.일]?$|^([0-9]{4})([0-9]{2})([0-9]{2})$"
    );
    if let Some(parts) = numeric.captures(text) {
        let [a, b, c] = parts
            .extract::<3>()
            .1
            .map(|part| part.parse::<u32>().unwrap_or(0));
        let (year, month, day) = match (a, b, c) {
            (1000.., ..) => (a, b, c),
            (13.., _, 1000..) => (c, b, a),
            (_, _, 1000..) if b > 12 || a == b => (c, a, b),
            _ => {
                return Err(
                    "is ambiguous; write the year first and in full, as in 2027-08-14".into(),
                );
            }
        };
        return NaiveDate::from_ymd_opt(year as i32, month, day)
            .ok_or_else(|| "is not in the calendar".into());
    }
    // Spreadsheets count days from the end of 1899.
    let serial = pattern!(r"^([0-9]{5})(?:\.0+)?$")
        .captures(text)
        .and_then(|parts| parts[1].parse().ok());
    let serial = serial
        .and_then(|days| NaiveDate::from_ymd_opt(1899, 12, 30)?.checked_add_days(Days::new(days)));
    let named = || {
        ["%d %B %Y", "%B %d, %Y", "%B %d %Y", "%d-%B-%Y"]
            .iter()
            .find_map(|form| NaiveDate::parse_from_str(text, form).ok())
    };
    serial.or_else(named).ok_or_else(wrong)
}

#[cfg(test)]
mod tests {
    use waypost_shared::text::grouped;

    use super::*;

    #[test]
    fn any_price_is_read_back_however_it_is_written() {
        let mut random = fastrand::Rng::with_seed(1);
        for amount in (0..2000).map(|round| random.i64(0..10i64.pow(1 + round % 9))) {
            let commas = grouped(amount);
            for text in [
                format!("{commas}원"),
                format!("₩ {commas}"),
                format!("￦{amount}"),
                format!("{commas}.00"),
                commas.replace(',', "\u{a0}"),
            ] {
                assert_eq!(price(&text), Ok(amount), "{text}");
            }
        }
        assert_eq!(
            ["1.2만원", "3만 5천원", "무료"].map(price),
            [Ok(12_000), Ok(35_000), Ok(0)]
        );
        for wrong in [
            "12.000",
            "12,00,0",
            "1.5",
            "원",
            "1.2E+4",
            "$12",
            "12,000~15,000",
            "99999999999999999999",
        ] {
            assert!(price(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn any_date_is_read_back_however_it_is_written() {
        let (mut random, first) = (
            fastrand::Rng::with_seed(2),
            NaiveDate::from_ymd_opt(2000, 1, 1).unwrap(),
        );
        for offset in (0..1000).map(|_| random.u64(..60_000)) {
            let day = first + Days::new(offset);
            let forms = [
                "%F",
                "%Y.%-m.%-d",
                "%Y. %-m. %-d.",
                "%Y%m%d",
                "%Y/%m/%d (%a)",
                "%Y년 %-m월 %-d일",
                "%F 00:00:00",
                "%-d %b %Y",
            ];
            for text in forms
                .map(|form| day.format(form).to_string())
                .into_iter()
                .chain([(offset + 36_526).to_string()])
            {
                assert_eq!(date(&text), Ok((day, None)), "{text}");
            }
            let year_last = date(&day.format("%m/%d/%Y").to_string());
            assert!(
                year_last == Ok((day, None))
                    || day.day() <= 12 && year_last.unwrap_err().contains("ambiguous")
            );
        }
        for wrong in ["2027-02-30", "27.8.14", "8/14", "1999-12-31", "soon"] {
            assert!(date(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn times_durations_and_ages_are_read_in_their_usual_forms() {
        for text in [
            "19:30",
            "19:30:00",
            "7:30 PM",
            "오후 7:30",
            "19시 30분",
            "1930",
            "0.8125",
        ] {
            assert_eq!(time(text), Ok(Minute(1170)), "{text}");
        }
        assert_eq!(
            ["90", "90분", "1시간 30분", "1.5시간", "1:30"].map(minutes),
            [const { Ok(90) }; 5]
        );
        assert_eq!(
            ["만 7세 이상", "30개월 이상", "전체 관람가", "초등학생 이상"].map(age),
            [Ok(7), Ok(3), Ok(0), Ok(7)]
        );
        assert!(age("7세 이하").is_err() && time("25:00").is_err());
    }
}
