//! Times of day and durations.

use super::{Read, folded, number_in, pattern, whole};
use crate::catalog::{
    Minute,
    hours::{DAY, HOUR},
};

/// A duration in minutes, as in `90`, `1시간 30분`, `1.5h` or `1:30`.
pub fn minutes(text: &str) -> Read<i64> {
    let text = folded(text);
    let form = pattern!(concat!(
        r"^(?:(?<hours>[0-9]{1,2}(?:\.[0-9]+)?)\s*(?:시간|hours?|h|:))?",
        r"\s*(?:(?<minutes>[0-9]{1,5})\s*(?:분|min(?:ute)?s?|m|:00)?)?$",
    ));
    let Some(parts) = form.captures(&text) else {
        return whole(&text).map_err(|_| "is not a duration, such as 90 or 1시간 30분".into());
    };
    let hours: f64 = number_in(&parts, "hours").unwrap_or(0.0);
    let minutes: f64 = number_in(&parts, "minutes").unwrap_or(0.0);
    Ok((hours * f64::from(HOUR) + minutes).round() as i64)
}

/// A time of day before 24:00.
pub fn time(text: &str) -> Read<Minute> {
    let text = folded(text);
    fraction_of_day(&text)
        .or_else(|| on_the_clock(&text))
        .ok_or_else(|| "is not a time; expected 00:00 to 23:59".into())
}

/// How a spreadsheet keeps a time. Of the short fractions only noon and 18:00 are taken, since one
/// such as `0.25` may be meant as 00:25.
fn fraction_of_day(text: &str) -> Option<Minute> {
    if !pattern!(r"^0\.[0-9]{3,}$|^0\.(5|75)$").is_match(text) {
        return None;
    }
    let fraction: f64 = text.parse().ok()?;
    let minute = (fraction * f64::from(DAY)).round() as i32;
    Some(Minute(minute % DAY))
}

fn on_the_clock(text: &str) -> Option<Minute> {
    let form = pattern!(concat!(
        r"^(?<half_before>오전|오후)?\s*(?<hour>[0-9]{1,2})(?:",
        r":(?<after_colon>[0-9]{2})(?::00(?:\.0+)?)?", // 19:30, 19:30:00
        r"|\s*시\s*(?:(?<in_korean>[0-9]{1,2})\s*분)?", // 19시, 19시 30분
        r"|(?<joined>[0-9]{2})",                       // 1930
        r")\s*(?<half_after>am|pm)?$",
    ));
    let parts = form.captures(text)?;
    let hour: i32 = number_in(&parts, "hour")?;
    let minute: i32 = number_in(&parts, "after_colon")
        .or_else(|| number_in(&parts, "in_korean"))
        .or_else(|| number_in(&parts, "joined"))
        .unwrap_or(0);
    let half_of_day = parts.name("half_before").or(parts.name("half_after"));
    let hour = match half_of_day.map(|half| half.as_str()) {
        Some("오후" | "pm") if hour < 12 => hour + 12,
        Some("오전" | "am") if hour == 12 => 0,
        _ => hour,
    };
    (hour < 24 && minute < HOUR).then_some(Minute(hour * HOUR + minute))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_in_its_usual_forms() {
        for text in [
            "19:30",
            "19:30:00",
            "7:30 PM",
            "오후 7:30",
            "19시 30분",
            "1930",
            "0.8125",
        ] {
            assert_eq!(time(text), Ok(Minute(19 * HOUR + 30)), "{text}");
        }
        assert!(time("25:00").is_err());
    }

    #[test]
    fn a_duration_is_read_in_its_usual_forms() {
        for text in ["90", "90분", "1시간 30분", "1.5시간", "1:30"] {
            assert_eq!(minutes(text), Ok(90), "{text}");
        }
    }
}
