//! Instants, such as the opening of a sale.

use chrono::{Days, FixedOffset, NaiveDateTime, NaiveTime, TimeDelta, TimeZone};
use chrono_tz::Tz;
use waypost_shared::Instant;

use super::{Read, date, folded, number_in, pattern};

/// Which end of its day a date with no time stands for.
#[derive(Clone, Copy)]
pub enum Edge {
    Start,
    End,
}

/// A date, perhaps with a time and an offset. Without an offset it is read in `zone`.
pub fn instant(text: &str, edge: Edge, zone: Tz) -> Read<Instant> {
    let form = pattern!(concat!(
        r"^(?<minute>.*?[0-9]:[0-9]{2})(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))?",
        r"(?<half_of_day>\s*[ap]m)?",
        r"\s*(?<offset>z|utc|kst|[+-][0-9]{2}(?::?[0-9]{2})?)?$",
    ));
    let unreadable = |why: String| match why.starts_with("is not a date") {
        true => "is not a date and time; expected one such as 2027-08-14 20:00".into(),
        false => why,
    };

    let text = folded(text);
    // A spreadsheet's count of days has the time of day as its fraction.
    if let Some(serial) = pattern!(r"^([0-9]{5})(\.[0-9]*[1-9][0-9]*)$").captures(&text) {
        let (day, _) = date(&serial[1])?;
        let seconds = serial[2].parse().unwrap_or(0.0_f64) * 86_400.0;
        let local = day.and_time(NaiveTime::MIN) + TimeDelta::seconds(seconds.round() as i64);
        return located(local, zone);
    }
    let Some(parts) = form.captures(&text) else {
        let (day, _) = date(&text).map_err(unreadable)?;
        let day = match edge {
            Edge::Start => day,
            Edge::End => day + Days::new(1),
        };
        return located(day.and_time(NaiveTime::MIN), zone);
    };

    let half_of_day = parts.name("half_of_day").map_or("", |half| half.as_str());
    let (day, minute) = date(&format!("{}{half_of_day}", &parts["minute"])).map_err(unreadable)?;
    let seconds: f64 = number_in(&parts, "seconds").unwrap_or(0.0);
    let local = day.and_time(NaiveTime::MIN)
        + TimeDelta::minutes(minute.map_or(0, |minute| minute.0).into())
        + TimeDelta::microseconds((seconds * 1e6).round() as i64);

    match parts.name("offset").map(|offset| offset.as_str()) {
        None => located(local, zone),
        Some("z" | "utc") => Ok(local.and_utc()),
        Some("kst") => located(local, Tz::Asia__Seoul),
        Some(offset) => {
            // PostgreSQL writes whole hours without their minutes.
            let offset = format!("{:0<5}", offset.replace(':', "")).parse::<FixedOffset>();
            located(local, offset.map_err(|_| "has an offset that no zone has")?)
        }
    }
}

fn located(local: NaiveDateTime, zone: impl TimeZone) -> Read<Instant> {
    match zone.from_local_datetime(&local).single() {
        Some(instant) => Ok(instant.to_utc()),
        None => Err("falls in a change of the clocks; add its offset, as in +09:00".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, edge: Edge) -> Read<String> {
        instant(text, edge, Tz::Asia__Seoul).map(|instant| instant.to_rfc3339())
    }

    #[test]
    fn eight_in_the_evening_is_read_however_it_is_written() {
        for text in [
            "2027-08-14T20:00:00+09:00",
            "2027-08-14 20:00:00+09",
            "2027-08-14T06:00-0500",
            "2027-08-14T11:00:00.000Z",
            "2027-08-14 20:00",
            "2027.8.14 (토) 오후 8:00",
            "2027/08/14 8:00:00 PM",
            "2027년 8월 14일 20:00 KST",
            "46613.8333333333",
        ] {
            let expected = Ok("2027-08-14T11:00:00+00:00".into());
            assert_eq!(read(text, Edge::End), expected, "{text}");
        }
    }

    #[test]
    fn a_date_alone_covers_its_whole_day_and_midnight_is_midnight() {
        let midnight = Ok("2027-08-13T15:00:00+00:00".into());
        assert_eq!(read("2027-08-14", Edge::Start), midnight);
        assert_eq!(read("2027-08-13", Edge::End), midnight);
        assert_eq!(read("2027-08-14 00:00", Edge::End), midnight);
        let last_second = Ok("2027-08-13T14:59:59+00:00".into());
        assert_eq!(read("2027-08-13 23:59:59", Edge::End), last_second);
    }

    #[test]
    fn a_time_alone_and_one_that_the_clocks_skip_are_refused() {
        assert!(read("20:00", Edge::Start).is_err());
        assert!(instant("2027-03-28 02:30", Edge::Start, Tz::Europe__Berlin).is_err());
    }
}
