//! A plan as a document to send to a customer.

use chrono::{Duration, FixedOffset, NaiveTime};
use icalendar::{Calendar, Component, Event, EventLike};
use waypost_shared::{
    plan::{Item, Plan, PlanRun},
    text::{harmless, won},
};

fn escaped(text: &str) -> String {
    let is_markup = |c| "\\`*_[]<>|#&~!".contains(c);
    harmless(text)
        .chars()
        .flat_map(|c| is_markup(c).then_some('\\').into_iter().chain([c]))
        .collect()
}

fn remark(item: &Item) -> &'static str {
    if item.hours_unknown {
        " (opening hours unknown)"
    } else {
        ""
    }
}

pub fn markdown(plan: &Plan) -> String {
    let mut text = format!(
        "# {}\n\n{}\n\nTotal: {}\n",
        escaped(&plan.title),
        escaped(&plan.reason),
        won(plan.total)
    );
    for day in &plan.days {
        text += &format!(
            "\n## {}\n\n| Time | Place | District | Price |\n|---|---|---|--:|\n",
            day.date.format("%F (%a)")
        );
        for item in &day.items {
            let when = item
                .start
                .as_ref()
                .zip(item.end.as_ref())
                .map_or("Night".into(), |(start, end)| format!("{start}–{end}"));
            let [when, name, district] =
                [&when, &item.name, &item.district].map(|text| escaped(text));
            text += &format!(
                "| {when} | {name}{} | {district} | {} × {} |\n",
                remark(item),
                item.units,
                won(item.unit_price)
            );
        }
    }
    text
}

/// A visit is an event at its time, and a night's lodging an event of that whole day.
pub fn icalendar(run: &PlanRun, plan: &Plan, zone: FixedOffset) -> String {
    let mut calendar = Calendar::new();
    calendar.name(&harmless(&plan.title));
    for (day, item) in plan
        .days
        .iter()
        .flat_map(|day| day.items.iter().map(move |item| (day.date, item)))
    {
        let moment = |time: &Option<String>| {
            let (hours, minutes) = time.as_ref()?.split_once(':')?;
            let since_midnight = Duration::minutes(
                i64::from(hours.parse::<u8>().ok()?) * 60 + i64::from(minutes.parse::<u8>().ok()?),
            );
            Some((day.and_time(NaiveTime::MIN) + since_midnight - zone).and_utc())
        };
        let mut event = Event::new();
        match moment(&item.start).zip(moment(&item.end)) {
            Some((start, end)) => event.starts(start).ends(end),
            None => event.starts(day).ends(day + Duration::days(1)),
        };
        event
            .uid(&harmless(&format!("{}-{}", run.reply.id, item.sku_id)))
            .timestamp(run.at)
            .summary(&harmless(&item.name));
        event
            .description(&format!(
                "{} × {}{}",
                item.units,
                won(item.unit_price),
                remark(item)
            ))
            .location(&harmless(&item.district));
        calendar.push(
            event
                .add_property("GEO", format!("{};{}", item.lat, item.lng))
                .done(),
        );
    }
    calendar.to_string()
}
