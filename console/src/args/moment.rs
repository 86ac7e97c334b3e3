//! Times on the command line.

use chrono::{DateTime, Duration, Utc};
use waypost_shared::Instant;

/// Reads a time, or an age that counts back from now.
pub fn moment(text: &str) -> Result<Instant, &'static str> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Ok(time.to_utc());
    }
    let time = age(text).and_then(|age| Utc::now().checked_sub_signed(age));
    time.ok_or(
        "expected a time with its offset, such as 2027-08-14T02:00:00+09:00, or an age such as 90m",
    )
}

/// A whole number and a unit, such as `90m`.
fn age(text: &str) -> Option<Duration> {
    for (unit, seconds) in [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)] {
        if let Some(count) = text.strip_suffix(unit) {
            let count: u32 = count.parse().ok()?;
            return Duration::try_seconds(i64::from(count) * seconds);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_is_a_whole_number_and_a_unit() {
        assert_eq!(age("90m"), Some(Duration::minutes(90)));
        assert_eq!(age("2d"), Some(Duration::hours(48)));
        for text in ["90", "m", "-1h", "1.5h", "2일"] {
            assert_eq!(age(text), None, "{text}");
        }
    }

    #[test]
    fn a_time_needs_its_offset() {
        let time = moment("2027-08-14T02:00:00+09:00").unwrap();
        assert_eq!(time.to_rfc3339(), "2027-08-13T17:00:00+00:00");
        assert!(moment("2027-08-14T02:00:00").is_err());
    }

    #[test]
    fn an_age_beyond_the_calendar_is_refused() {
        assert!(moment("4000000000d").is_err());
    }
}
