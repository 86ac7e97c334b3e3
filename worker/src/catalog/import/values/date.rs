//! Dates, which may have a weekday or a time of day beside them.

use std::ops::Range;

use chrono::{Datelike, Days, NaiveDate};

use super::{Read, folded, pattern, time};
use crate::catalog::Minute;

const YEARS: Range<i32> = 2000..2200;
const MIDNIGHT: Minute = Minute(0);
/// The day that spreadsheets count from.
const SPREADSHEET_EPOCH: NaiveDate = NaiveDate::from_ymd_opt(1899, 12, 30).unwrap();

/// The date, and its time of day unless that is midnight.
pub fn date(text: &str) -> Read<(NaiveDate, Option<Minute>)> {
    let (date, clock) = match text.parse::<NaiveDate>() {
        // The usual form needs no pattern. The length keeps `27-8-14` from being the year 27.
        Ok(date) if text.len() == "2027-08-14".len() => (date, None),
        _ => in_any_form(text)?,
    };
    if !YEARS.contains(&date.year()) {
        return Err("is not in the years 2000 to 2199".into());
    }
    Ok((date, clock.filter(|clock| *clock != MIDNIGHT)))
}

fn in_any_form(text: &str) -> Read<(NaiveDate, Option<Minute>)> {
    let weekday = pattern!(r"\s*\([^)0-9]*\)|\s+[월화수목금토일]요일");
    let clock_at_end = pattern!(r"(?:t|\s+)((?:오[전후]\s*)?[0-9]{1,2}:[0-9:.]+\s*(?:[ap]m)?)$");

    let text = folded(text);
    let text = weekday.replace(&text, "");
    let Some(found) = clock_at_end.captures(&text) else {
        return Ok((day_alone(&text)?, None));
    };
    let day = day_alone(&text[..found.get_match().start()])?;
    let clock = time(&found[1])?;
    Ok((day, Some(clock)))
}

fn day_alone(text: &str) -> Read<NaiveDate> {
    let three_numbers = pattern!(concat!(
        r"^([0-9]{1,4})\s*[-./년]\s*([0-9]{1,2})\s*[-./월]\s*([0-9]{1,4})\s*[.일]?$",
        r"|^([0-9]{4})([0-9]{2})([0-9]{2})$",
    ));
    if let Some(found) = three_numbers.captures(text) {
        let (_, numbers) = found.extract();
        return from_numbers(numbers.map(|number| number.parse().unwrap_or(0)));
    }
    from_serial_number(text)
        .or_else(|| with_month_name(text))
        .ok_or_else(|| "is not a date; expected one such as 2027-08-14".into())
}

/// The year may come last only where day and month cannot be taken for each other.
fn from_numbers(numbers: [u32; 3]) -> Read<NaiveDate> {
    let is_year = |number: u32| number >= 1000;
    let is_no_month = |number: u32| number > 12;
    let date = match numbers {
        [0, 0, 0] => return Err("is a zero date, which stands for none".into()),
        [year, month, day] if is_year(year) => NaiveDate::from_ymd_opt(year as i32, month, day),
        [day, month, year] if is_year(year) && is_no_month(day) => {
            NaiveDate::from_ymd_opt(year as i32, month, day)
        }
        [month, day, year] if is_year(year) && (is_no_month(day) || day == month) => {
            NaiveDate::from_ymd_opt(year as i32, month, day)
        }
        _ => return Err("is ambiguous; write the year first and in full, as in 2027-08-14".into()),
    };
    date.ok_or_else(|| "is not in the calendar".into())
}

/// A spreadsheet's count of days, such as `46613`.
fn from_serial_number(text: &str) -> Option<NaiveDate> {
    let found = pattern!(r"^([0-9]{5})(?:\.0+)?$").captures(text)?;
    let days = found[1].parse().ok()?;
    SPREADSHEET_EPOCH.checked_add_days(Days::new(days))
}

fn with_month_name(text: &str) -> Option<NaiveDate> {
    ["%d %B %Y", "%B %d, %Y", "%B %d %Y", "%d-%B-%Y"]
        .iter()
        .find_map(|form| NaiveDate::parse_from_str(text, form).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_date_is_read_back_however_it_is_written() {
        const FORMS: [&str; 8] = [
            "%F",
            "%Y.%-m.%-d",
            "%Y. %-m. %-d.",
            "%Y%m%d",
            "%Y/%m/%d (%a)",
            "%Y년 %-m월 %-d일",
            "%F 00:00:00",
            "%-d %b %Y",
        ];
        let mut random = fastrand::Rng::with_seed(2);
        let first = NaiveDate::from_ymd_opt(2000, 1, 1).unwrap();
        let serial_of_first = 36_526;
        for _ in 0..1000 {
            let offset = random.u64(..60_000);
            let day = first + Days::new(offset);
            for form in FORMS {
                let text = day.format(form).to_string();
                assert_eq!(date(&text), Ok((day, None)), "{text}");
            }

            let serial = (serial_of_first + offset).to_string();
            assert_eq!(date(&serial), Ok((day, None)), "{serial}");

            let year_last = day.format("%m/%d/%Y").to_string();
            match date(&year_last) {
                Ok(read) => assert_eq!(read, (day, None)),
                Err(why) => assert!(day.day() <= 12 && why.contains("ambiguous"), "{year_last}"),
            }
        }
    }

    #[test]
    fn what_is_not_clearly_a_day_of_these_years_is_refused() {
        for wrong in ["2027-02-30", "27.8.14", "8/14", "1999-12-31", "soon"] {
            assert!(date(wrong).is_err(), "{wrong}");
        }
    }
}
