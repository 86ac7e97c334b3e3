//! Replies as lines of text, for the command line and the console's pane of details. It is pure.
//!
//! All text from outside becomes harmless as it enters a [`Line`], and is measured and cut by display width.

pub mod catalog;
pub mod conditions;
pub mod export;
pub mod holds;
pub mod index;
pub mod letters;
mod orders;
pub mod past;
pub mod payments;
pub mod plans;
pub mod route;
pub mod sales;
pub mod status;

use chrono::FixedOffset;
use serde::de::DeserializeOwned;
use serde_json::Value;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};
use waypost_shared::{
    Instant,
    command::{Command, Receipt},
    text::{harmless, span},
    topic::{Match, Matches, Topic},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Tone {
    #[default]
    Plain,
    Heading,
    Quiet,
    Good,
    Warning,
    Bad,
}

#[derive(Debug, Clone, Default)]
pub struct Line {
    text: String,
    pub tone: Tone,
    /// Where the line leads, on the screen.
    pub target: Option<Topic>,
}

impl Line {
    pub fn new(tone: Tone, text: impl AsRef<str>) -> Self {
        Self {
            text: harmless(text.as_ref()),
            tone,
            target: None,
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

pub struct Row {
    pub cells: Vec<String>,
    pub tone: Tone,
    pub target: Option<Topic>,
}

impl Row {
    pub fn new(cells: impl Into<Vec<String>>) -> Self {
        Self {
            cells: cells.into(),
            tone: Tone::Plain,
            target: None,
        }
    }

    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    pub fn about(self, topic: Topic) -> Self {
        Self {
            target: Some(topic),
            ..self
        }
    }
}

/// Lines being written for a given width and clock.
#[derive(Debug, Clone)]
pub struct Page {
    pub lines: Vec<Line>,
    pub width: usize,
    pub now: Instant,
    pub zone: FixedOffset,
}

/// Exactly `width` columns: padded, or cut with an ellipsis.
pub fn fit(text: &str, width: usize) -> String {
    let (mut fitted, mut used) = (String::new(), 0);
    let room = if text.width() > width {
        width.saturating_sub(1)
    } else {
        width
    };
    for c in text.chars() {
        if used + c.width().unwrap_or(0) > room {
            fitted.extend((width > 0).then_some('…'));
            used += usize::from(width > 0);
            break;
        }
        used += c.width().unwrap_or(0);
        fitted.push(c);
    }
    fitted + &" ".repeat(width.saturating_sub(used))
}

impl Page {
    pub fn new(width: usize, now: Instant, utc_offset_secs: i32) -> Self {
        let zone =
            FixedOffset::east_opt(utc_offset_secs).unwrap_or(chrono::Offset::fix(&chrono::Utc));
        Self {
            lines: Vec::new(),
            width: width.max(8),
            now,
            zone,
        }
    }

    pub fn blank(&self, width: usize) -> Self {
        Self {
            lines: Vec::new(),
            width: width.max(8),
            now: self.now,
            zone: self.zone,
        }
    }

    /// Wrapped to the page's width.
    pub fn say(&mut self, tone: Tone, text: impl AsRef<str>) {
        let text = harmless(text.as_ref());
        let indent = text.len() - text.trim_start_matches(' ').len();
        let indent = &text[..indent.min(self.width / 2)];
        let options = textwrap::Options::new(self.width)
            .subsequent_indent(indent)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        self.lines.extend(
            textwrap::wrap(&text, options)
                .iter()
                .map(|line| Line::new(tone, line)),
        );
    }

    pub fn heading(&mut self, text: impl AsRef<str>) {
        self.lines
            .extend((!self.lines.is_empty()).then(Line::default));
        self.lines.push(Line::new(Tone::Heading, text));
    }

    /// `header` has the columns' names between bars. The widest columns give way when the page is narrow.
    pub fn table(&mut self, header: &str, rows: impl IntoIterator<Item = Row>, when_empty: &str) {
        let mut rows: Vec<_> = [
            Row::new(header.split('|').map(String::from).collect::<Vec<_>>()).toned(Tone::Quiet),
        ]
        .into_iter()
        .chain(rows)
        .collect();
        if rows.len() == 1 {
            return self.say(Tone::Quiet, when_empty);
        }
        rows.iter_mut()
            .flat_map(|row| &mut row.cells)
            .for_each(|cell| *cell = harmless(cell));
        let widest = |column: usize| {
            rows.iter()
                .filter_map(|row| row.cells.get(column))
                .map(|cell| cell.width())
                .max()
                .unwrap_or(0)
                .min(self.width)
        };
        let mut widths: Vec<_> = (0..rows[0].cells.len()).map(widest).collect();
        let excess =
            (widths.iter().sum::<usize>() + 2 * (widths.len() - 1)).saturating_sub(self.width);
        for _ in 0..excess {
            widths
                .iter_mut()
                .max()
                .into_iter()
                .for_each(|width| *width = width.saturating_sub(1));
        }
        for Row {
            cells,
            tone,
            target,
        } in rows
        {
            let text = cells
                .iter()
                .zip(&widths)
                .map(|(cell, width)| fit(cell, *width))
                .collect::<Vec<_>>()
                .join("  ");
            self.lines.push(Line {
                text: text.trim_end().into(),
                tone,
                target,
            });
        }
    }

    /// The value as indented JSON if it is that, and otherwise as it is.
    pub fn payload(&mut self, text: &str) {
        let json = serde_json::from_str::<Value>(text);
        let text = json.map_or_else(|_| text.to_owned(), |json| format!("{json:#}"));
        text.lines().for_each(|line| self.say(Tone::Plain, line));
    }

    /// Says which other things a name fits, if it fits several.
    fn namesakes(&mut self, matches: &[Match]) {
        if let [_, others @ ..] = matches {
            self.heading("The name also fits these. Give an id to choose one.");
            self.matches(others);
        }
    }

    fn matches(&mut self, matches: &[Match]) {
        let row = |it: &Match| {
            let id = it.topic.id().unwrap_or_default();
            Row::new([it.topic.kind().into(), id.into(), it.detail.clone()]).about(it.topic.clone())
        };
        self.table(
            "KIND|ID|DETAIL",
            matches.iter().map(row),
            "Nothing matches.",
        );
    }

    /// In the shop's zone.
    pub fn time(&self, at: Instant) -> String {
        at.with_timezone(&self.zone)
            .format("%m-%d %H:%M:%S")
            .to_string()
    }

    pub fn since(&self, at: Instant) -> String {
        span((self.now - at).num_seconds())
    }

    pub fn until(&self, at: Instant) -> String {
        span((at - self.now).num_seconds())
    }

    /// Writes the reply to any command.
    pub fn reply(&mut self, command: &Command, reply: &Value) -> serde_json::Result<()> {
        fn read<T: DeserializeOwned>(reply: &Value) -> serde_json::Result<T> {
            T::deserialize(reply)
        }
        match command {
            Command::Status => status::all(self, &read(reply)?),
            Command::Activity { .. } => status::activity(self, &read::<Vec<_>>(reply)?),
            Command::Past { .. } => past::graphs(self, &read(reply)?),
            Command::Events { .. } => past::events(self, &read(reply)?),
            Command::Find { .. } => {
                let found: Matches = read(reply)?;
                self.matches(&found.matches);
                if found.has_more {
                    self.say(Tone::Quiet, "There are more. Give more of the text.");
                }
            }
            Command::Sales => sales::board(self, &read(reply)?),
            Command::Hall { .. } => sales::hall(self, &read(reply)?),
            Command::SeatNames { .. } => sales::seat_names(self, &read::<Vec<_>>(reply)?),
            Command::Occupant { seat, .. } => sales::occupant(self, seat, &read(reply)?),
            Command::TopHolders { .. } => sales::top_holders(self, &read(reply)?),
            Command::Payments { .. } => payments::list(self, &read(reply)?),
            Command::PaymentTotals { .. } => payments::totals(self, &read(reply)?),
            Command::Holds { offset, .. } => holds::list(self, &read(reply)?, *offset),
            Command::Availability { .. } => holds::availability(self, &read(reply)?),
            Command::Showing { .. } => holds::showing(self, &read(reply)?),
            Command::Order { .. } => orders::order(self, &read(reply)?),
            Command::Holder { .. } => orders::holdings(self, &read(reply)?),
            Command::Refunds { .. } => orders::refunds(self, &read(reply)?),
            Command::Trace { .. } => holds::trace(self, &read(reply)?),
            Command::DeadLetters { .. } => letters::list(self, &read(reply)?),
            Command::DeadLetter { .. } => letters::one(self, &read(reply)?),
            Command::Rebuilds { .. } => index::history(self, &read::<Vec<_>>(reply)?),
            Command::CompareProduct { .. } => index::comparison(self, &read(reply)?),
            Command::Search { .. } => index::hits(self, &read(reply)?),
            Command::Suggest { .. } => index::suggestions(self, &read(reply)?),
            Command::Plan { .. } | Command::Revise { .. } | Command::Understand { .. } => {
                plans::reply(self, &read(reply)?)
            }
            Command::Plans { .. } => plans::history(self, &read::<Vec<_>>(reply)?),
            Command::PlanRun { .. } => plans::run(self, &read(reply)?),
            Command::Why { .. } | Command::Recheck { .. } => plans::finding(self, &read(reply)?),
            _ => {
                let receipt: Receipt = read(reply)?;
                self.say(Tone::Good, receipt.message);
                receipt
                    .token
                    .iter()
                    .for_each(|token| self.say(Tone::Plain, format!("Token: {token}")));
            }
        }
        Ok(())
    }
}

pub use index::{progress_bar, state as index_state};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_character_at_the_edge_never_overflows() {
        for width in 0..12 {
            assert_eq!(fit("해운대 국밥", width).width(), width);
        }
        assert_eq!(fit("해운대", 4), "해… ");
    }
}
