//! What a view puts into a table.

use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;
use waypost_shared::{
    Instant,
    text::{grouped, harmless, won},
    topic::Topic,
};

use crate::report::Tone;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    /// Text that many rows share, so that they can be grouped by it.
    Label,
    /// It is never cut. A time or a span is one.
    Fixed,
    /// Its end tells it from others, so it is cut at its start.
    Id,
    /// A count, which a group sums.
    Count,
    /// Won, which a group sums.
    Money,
    /// Text that goes on in further lines. Only the last column can be this.
    Wrapped,
}

#[derive(Debug, Clone, Copy)]
pub struct Column {
    pub name: &'static str,
    pub kind: Kind,
    /// It is left out where it does not fit, the last of its kind first.
    pub is_optional: bool,
}

impl Kind {
    pub const fn column(self, name: &'static str) -> Column {
        Column {
            name,
            kind: self,
            is_optional: false,
        }
    }

    pub const fn optional(self, name: &'static str) -> Column {
        Column {
            is_optional: true,
            ..self.column(name)
        }
    }

    pub fn is_a_number(self) -> bool {
        matches!(self, Self::Count | Self::Money)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Cell {
    pub(super) text: String,
    pub(super) width: usize,
    /// What it sorts by, if that is not its text.
    pub(super) number: Option<i64>,
    /// The text again, if it is in colours of its own.
    pub(super) spans: Vec<Span<'static>>,
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        let text = harmless(text.as_ref());
        Self {
            width: text.width(),
            text,
            ..Self::default()
        }
    }
}

impl Cell {
    pub fn ordered(text: impl AsRef<str>, number: i64) -> Self {
        Self {
            number: Some(number),
            ..text.into()
        }
    }

    pub fn count(count: impl Into<u64>) -> Self {
        let count = count.into() as i64;
        Self::ordered(grouped(count), count)
    }

    pub fn money(amount: i64) -> Self {
        Self::ordered(won(amount), amount)
    }

    /// A text that stands for this instant.
    pub fn at(text: impl AsRef<str>, at: Instant) -> Self {
        Self::ordered(text, at.timestamp_micros())
    }

    pub fn coloured(spans: Vec<Span<'static>>, number: i64) -> Self {
        let text: String = spans.iter().map(|span| &*span.content).collect();
        Self {
            spans,
            ..Self::ordered(text, number)
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Row {
    /// It stays the same as rows move.
    pub id: String,
    pub(super) cells: Vec<Cell>,
    pub(super) tone: Tone,
    /// Said under the row.
    pub(super) note: Option<String>,
    /// Everything in it that has an id. Enter opens the first.
    pub topics: Vec<Topic>,
}

impl Row {
    pub fn new(id: impl ToString, cells: impl Into<Vec<Cell>>) -> Self {
        Self {
            id: id.to_string(),
            cells: cells.into(),
            ..Self::default()
        }
    }

    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    pub fn noting(self, note: &str) -> Self {
        let note = Some(harmless(note));
        Self { note, ..self }
    }

    pub fn about(mut self, topics: impl IntoIterator<Item = Topic>) -> Self {
        self.topics.extend(topics);
        self
    }

    pub(super) fn mentions(&self, lowercase: &str) -> bool {
        let mut texts = self.cells.iter().map(|cell| &cell.text).chain([&self.id]);
        texts.any(|text| text.to_lowercase().contains(lowercase))
    }
}
