//! Dead letters.

use waypost_shared::{
    catalog::source_of,
    past::OutboxEvent,
    queues::{Cause, DeadLetter, DeadLetters},
    text::counted,
    topic::Topic,
};

use super::{Page, Row, Tone};

/// An event's type, or else whatever is known of what the letter is.
pub fn kind(letter: &DeadLetter) -> &str {
    match letter.kind.as_str() {
        "" => &letter.family,
        kind => kind,
    }
}

pub fn topic(letter: &DeadLetter) -> Topic {
    Topic::Letter {
        queue: letter.queue.clone(),
        id: letter.id.clone(),
    }
}

pub fn list(page: &mut Page, letters: &DeadLetters) {
    page.heading(format!("Dead letters: {}", letters.total));
    for queue in &letters.unreachable {
        page.say(Tone::Bad, format!("{queue} could not be asked."));
    }
    let cause = |it: &Cause| Row::new([it.queue.clone(), it.cause.clone(), it.count.to_string()]);
    let causes = letters.causes.iter().map(cause);
    page.table("QUEUE|CAUSE|COUNT", causes, "None are parked.");

    let row = |letter: &DeadLetter| {
        let cells = [
            letter.id.clone(),
            letter.key.clone(),
            letter.held_back.to_string(),
            page.time(letter.parked_at),
            letter.cause.clone(),
            letter.detail.clone(),
        ];
        Row::new(cells).about(topic(letter))
    };
    let rows: Vec<_> = letters.letters.iter().map(row).collect();
    page.table("ID|KEY|HOLDS BACK|PARKED|CAUSE|DETAIL", rows, "");
}

pub fn one(page: &mut Page, letter: &DeadLetter) {
    let parked = page.time(letter.parked_at);
    let heading = format!("{} in {}, parked {parked}", letter.id, letter.queue);
    page.say(Tone::Heading, heading);
    page.say(
        Tone::Warning,
        format!("{}: {}", letter.cause, letter.detail),
    );
    for (name, value) in [
        ("Type", &letter.kind),
        ("Aggregate", &letter.family),
        ("Key", &letter.key),
    ] {
        if !value.is_empty() {
            page.say(Tone::Plain, format!("{name}: {value}"));
        }
    }
    if source_of(&letter.queue).is_some() {
        page.say(
            Tone::Plain,
            "Mending the row at its source clears this letter.",
        );
    }

    if letter.held_back > 0 {
        let later = counted(letter.held_back, "later event");
        page.heading(format!("Waiting behind it: {later}"));
        let row = |event: &OutboxEvent| {
            let id = event.id.clone();
            let cells = [page.time(event.written_at), event.kind.clone(), id.clone()];
            Row::new(cells).about(Topic::Event { id })
        };
        let rows = Vec::from_iter(letter.behind.iter().map(row));
        page.table("WRITTEN|TYPE|EVENT", rows, "");
    }
    page.heading("Payload");
    page.payload(letter.payload.as_deref().unwrap_or("(none)"));
}
