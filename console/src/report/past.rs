//! Figures over time, and events.

use serde::Deserialize;
use serde_json::Value;
use waypost_shared::{
    holds::HeldItem,
    past::{Events, Measure, OutboxEvent, Past},
    text::{grouped, listed},
    topic::Topic,
};

use super::{Page, Row, Tone};

const SPARKS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const SPARKLINE_WIDTH: usize = 60;

/// One reading for each of so many equal parts of the time.
pub fn readings(past: &Past, measure: Measure, parts: usize) -> Vec<Option<u64>> {
    let values = past.values(measure);
    let reading = |part: usize| {
        let start = part * values.len() / parts;
        let end = (part + 1) * values.len() / parts;
        past.reading(measure, values.get(start..end.max(start + 1))?)
    };
    (0..parts).map(reading).collect()
}

pub fn graphs(page: &mut Page, past: &Past) {
    page.say(Tone::Heading, format!("Since {}", page.time(past.from)));
    let row = |measure: &Measure| {
        let readings = readings(past, *measure, SPARKLINE_WIDTH);
        let most = readings.iter().flatten().max()?;
        let spark = |reading: &Option<u64>| match reading {
            Some(value) => SPARKS[(value * 7).div_ceil(1.max(*most)) as usize],
            None => ' ',
        };
        let latest = readings.last()?.map(|value| grouped(value as i64));
        Some(Row::new([
            measure.title().into(),
            latest.unwrap_or_default(),
            grouped(*most as i64),
            readings.iter().map(spark).collect(),
        ]))
    };
    let rows = Measure::ALL.iter().filter_map(row);
    page.table(
        "MEASURE|LATEST|HIGHEST|GRAPH",
        rows,
        "Nothing is known yet.",
    );
}

/// What Waypost's own events say. Any of it may be missing from another's.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Facts {
    hold_id: Option<String>,
    holder: Option<String>,
    items: Vec<HeldItem>,
    order_no: Option<String>,
    payment_ref: Option<String>,
    reason: Option<String>,
    product_id: Option<String>,
    note: Option<String>,
}

impl Facts {
    pub fn of(event: &OutboxEvent) -> Self {
        let payload = event.payload.as_deref().filter(|_| event.source == "main");
        let facts = payload.and_then(|payload| serde_json::from_str(payload).ok());
        facts.unwrap_or_default()
    }

    /// In a line, or else the payload itself.
    pub fn gist(&self, event: &OutboxEvent) -> String {
        let items = Some(listed(&self.items)).filter(|items| !items.is_empty());
        let parts = [
            &self.holder,
            &self.reason,
            &items,
            &self.order_no,
            &self.note,
        ];
        let parts = Vec::from_iter(parts.into_iter().flatten().map(String::as_str));
        if !parts.is_empty() {
            return parts.join(" · ");
        }
        let payload = event.payload.clone().unwrap_or_default();
        serde_json::from_str::<Value>(&payload).map_or(payload, |json| json.to_string())
    }

    pub fn topics(&self) -> Vec<Topic> {
        let is_an_order = self.reason.is_none();
        let order_no = self.order_no.clone().filter(|_| is_an_order);
        let mut topics = Vec::from_iter(self.hold_id.clone().map(|id| Topic::Hold { id }));
        topics.extend(self.holder.clone().map(|id| Topic::Holder { id }));
        topics.extend(order_no.map(|id| Topic::Order { id }));
        topics.extend(self.payment_ref.clone().map(|id| Topic::Payment { id }));
        topics.extend(self.product_id.clone().map(|id| Topic::Product { id }));
        topics.extend(self.items.iter().flat_map(HeldItem::topics));
        topics
    }
}

pub fn events(page: &mut Page, found: &Events) {
    for source in &found.unreachable {
        page.say(Tone::Bad, format!("Outbox {source} could not be asked."));
    }
    let row = |event: &OutboxEvent| {
        let id = event.id.clone();
        let cells = [
            page.time(event.written_at),
            event.source.clone(),
            event.kind.clone(),
            if event.sent_at.is_some() {
                "sent"
            } else {
                "waiting"
            }
            .into(),
            Facts::of(event).gist(event),
            id.clone(),
        ];
        Row::new(cells).about(Topic::Event { id })
    };
    let rows = Vec::from_iter(found.events.iter().map(row));
    page.table("AT|SOURCE|TYPE|STATE|WHAT|EVENT", rows, "None match.");
}

pub fn event(page: &mut Page, event: &OutboxEvent) {
    let written = page.time(event.written_at);
    let sent = match event.sent_at {
        Some(at) => format!("sent {}", page.time(at)),
        None => "not sent yet".into(),
    };
    page.say(
        Tone::Heading,
        format!("{} in outbox {}", event.kind, event.source),
    );
    page.say(Tone::Plain, format!("Written {written}, and {sent}."));
    page.say(
        Tone::Plain,
        format!("Key: {} {}", event.aggregatetype, event.aggregateid),
    );
    page.heading("Payload");
    page.payload(event.payload.as_deref().unwrap_or("(none)"));
}
