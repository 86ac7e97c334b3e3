//! A plan as a document to send to a customer, in the language of the request.

mod calendar;
mod words;

use std::fmt::Write;

use waypost_shared::{
    plan::{Item, Plan, PlanReply},
    text::harmless,
};

pub use self::calendar::icalendar;
use self::words::Words;

/// Plain text, since a messenger shows no markup.
pub fn message(reply: &PlanReply, plan: &Plan) -> String {
    let words = Words(reply.language);
    let mut lines = vec![format!("[{}]", plan.title), plan.reason.clone()];
    let mut linked = Vec::new();
    for (number, day) in (1..).zip(&plan.days) {
        lines.push(String::new());
        lines.push(format!("■ {}", words.day(number, day.date)));
        if day.items.is_empty() {
            lines.push(words.nothing_planned().into());
        }
        for item in &day.items {
            lines.extend(item.hop.map(|hop| format!("  ↓ {}", words.hop(hop))));
            lines.push(format!(
                "{} {} ({})",
                words.when(item),
                item.name,
                words.cost(item)
            ));
            // A lodging is described on its first night.
            if !linked.contains(&&item.product_id) {
                lines.push(format!("  {}", words.remarks(item)));
                lines.push(format!("  {}", words.map_link(item)));
                linked.push(&item.product_id);
            }
        }
    }

    lines.push(String::new());
    lines.push(words.total(plan.total));
    lines.push(plan.includes.clone());
    lines.extend(reply.warnings.iter().map(|it| format!("※ {it}")));
    // A run of an earlier release has no words for some of these.
    lines.retain(|line| line != "  ");
    Vec::from_iter(lines.iter().map(|line| harmless(line))).join("\n")
}

pub fn markdown(reply: &PlanReply, plan: &Plan) -> String {
    let words = Words(reply.language);
    let mut text = format!(
        "# {}\n\n{}\n\n{}\n\n{}\n",
        escaped(&plan.title),
        escaped(&plan.reason),
        words.total(plan.total),
        escaped(&plan.includes),
    );
    for warning in &reply.warnings {
        let _ = write!(text, "\n> {}\n", escaped(warning));
    }
    for (number, day) in (1..).zip(&plan.days) {
        let heading = words.day(number, day.date);
        let columns = words.columns();
        let _ = write!(
            text,
            "\n## {heading}\n\n{columns}\n|---|---|---|--:|---|---|---|\n"
        );
        for item in &day.items {
            text += &row(item, words);
        }
    }
    text
}

fn row(item: &Item, words: Words) -> String {
    let hop = item.hop.map(|hop| words.hop(hop)).unwrap_or_default();
    let cells = [
        words.when(item),
        item.name.clone(),
        item.district.clone(),
        words.cost(item),
        hop,
        words.remarks(item),
    ];
    let cells = cells.map(|cell| escaped(&cell)).join(" | ");
    format!(
        "| {cells} | [{}]({}) |\n",
        words.map(),
        words.map_link(item)
    )
}

fn escaped(text: &str) -> String {
    let is_markup = |c| "\\`*_[]<>|#&~!".contains(c);
    harmless(text)
        .chars()
        .flat_map(|c| is_markup(c).then_some('\\').into_iter().chain([c]))
        .collect()
}
