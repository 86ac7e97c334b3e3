//! A plan as iCalendar.

use chrono::{Duration, FixedOffset, NaiveDate, NaiveTime};
use icalendar::{Calendar, Component, Event, EventLike};
use waypost_shared::{
    Instant,
    plan::{Plan, PlanRun},
    text::harmless,
};

use super::words::Words;

/// A visit is an event at its time, and a night's lodging an event of that whole day.
pub fn icalendar(run: &PlanRun, plan: &Plan, zone: FixedOffset) -> String {
    let words = Words(run.reply.language);
    let mut calendar = Calendar::new();
    calendar.name(&harmless(&plan.title));
    for day in &plan.days {
        for item in &day.items {
            let moment = |time: &Option<String>| moment(day.date, time.as_ref()?, zone);
            let mut event = Event::new();
            match moment(&item.start).zip(moment(&item.end)) {
                Some((start, end)) => event.starts(start).ends(end),
                None => event.starts(day.date).ends(day.date + Duration::days(1)),
            };
            let description = [words.remarks(item), words.cost(item), words.map_link(item)];
            event
                .uid(&harmless(&format!("{}-{}", run.reply.id, item.sku_id)))
                .timestamp(run.at)
                .summary(&harmless(&item.name))
                .description(&description.map(|line| harmless(&line)).join("\n"))
                .location(&harmless(&item.district))
                .add_property("GEO", format!("{};{}", item.lat, item.lng));
            calendar.push(event.done());
        }
    }
    calendar.to_string()
}

/// `time` is `HH:MM`, which may be `24:00`.
fn moment(date: NaiveDate, time: &str, zone: FixedOffset) -> Option<Instant> {
    let (hours, minutes) = time.split_once(':')?;
    let hours = Duration::hours(hours.parse::<u8>().ok()?.into());
    let minutes = Duration::minutes(minutes.parse::<u8>().ok()?.into());
    Some((date.and_time(NaiveTime::MIN) + hours + minutes - zone).and_utc())
}
