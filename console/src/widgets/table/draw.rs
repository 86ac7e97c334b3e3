//! Fits a table's columns and rows into its pane.

use ratatui::{
    Frame,
    layout::Rect,
    style::Stylize,
    text::{Line, Span},
    widgets::Paragraph,
};
use unicode_width::UnicodeWidthStr;

use super::{Cell, Column, Entry, Kind, Row, Table};
use crate::{
    report::fit,
    widgets::{scrolled, style},
};

/// For the selection's sign and the mark.
const MARGIN: usize = 2;
const GAP: usize = 2;
/// Sooner than cut a text to less than this, an optional column is left out.
const LEAST_TEXT: usize = 16;
const LEAST_ID: usize = 9;

/// A column that is shown, and its width.
struct Fitted {
    index: usize,
    column: Column,
    width: usize,
}

impl Fitted {
    fn least(&self) -> usize {
        self.width.min(match self.column.kind {
            Kind::Text | Kind::Label | Kind::Wrapped => LEAST_TEXT,
            Kind::Id => LEAST_ID,
            Kind::Fixed | Kind::Count | Kind::Money => self.width,
        })
    }
}

impl Table {
    /// The lines that it would fill at this width.
    pub fn height_at(&self, width: u16) -> usize {
        let fitted = self.fit(width.into());
        let rows = self.entries.iter().map(|entry| self.row_of(*entry));
        let lines: usize = rows
            .map(|row| lines(row, &fitted, width.into()).len())
            .sum();
        (usize::from(self.has_header()) + lines).max(1)
    }

    fn has_header(&self) -> bool {
        !self.is_empty() && self.columns.iter().any(|column| !column.name.is_empty())
    }

    /// Returns how many entries are below the last that is drawn.
    pub fn draw(&self, frame: &mut Frame, area: Rect, has_focus: bool) -> usize {
        let width = usize::from(area.width);
        let fitted = self.fit(width);
        let mut drawn = Vec::new();
        if self.has_header() && area.height > 1 {
            let names = Vec::from_iter(self.columns.iter().map(|it| Cell::from(it.name)));
            drawn.push(lines(&Row::new("", names), &fitted, width).remove(0).dim());
        }
        let height = usize::from(area.height).saturating_sub(drawn.len());
        let lines_at = |place: usize| lines(self.row_of(self.entries[place]), &fitted, width);

        let place = self.place();
        let mut top = self.top.get().min(self.entries.len().saturating_sub(1));
        if let Some(place) = place {
            let is_tall = self.rows.iter().any(|row| row.note.is_some());
            let all = if is_tall {
                usize::MAX
            } else {
                self.entries.len()
            };
            top = scrolled(top, place..place + 1, height.max(1), all);
            while top < place && (top..=place).map(|it| lines_at(it).len()).sum::<usize>() > height
            {
                top += 1;
            }
        }
        self.top.set(top);
        self.height.set(height);

        let mut next = top;
        while next < self.entries.len() && drawn.len() < area.height.into() {
            let mut lines = lines_at(next);
            let is_selected = place == Some(next);
            let sign = if is_selected { '>' } else { ' ' };
            let mark = if self.is_marked(self.entries[next]) {
                '*'
            } else {
                ' '
            };
            lines[0].spans[0] = format!("{sign}{mark}").into();
            if is_selected && has_focus {
                lines[0].style = lines[0].style.reversed();
            }
            drawn.extend(lines);
            next += 1;
        }
        frame.render_widget(Paragraph::new(drawn), area);
        self.entries.len() - next
    }

    fn is_marked(&self, entry: Entry) -> bool {
        let is_marked = |index: &usize| self.marked.contains(&self.rows[*index].id);
        match entry {
            Entry::Row(index) => is_marked(&index),
            Entry::Group(index) => self.groups[index].members.iter().all(is_marked),
        }
    }

    fn fit(&self, width: usize) -> Vec<Fitted> {
        let natural = |(index, column): (usize, &Column)| {
            let widths = self
                .entries
                .iter()
                .map(|it| self.row_of(*it).cells[index].width);
            let width = widths.fold(column.name.width(), usize::max).min(width);
            Fitted {
                index,
                column: *column,
                width,
            }
        };
        let mut fitted = Vec::from_iter(self.columns.iter().enumerate().map(natural));
        let room = |fitted: &[Fitted]| (width + GAP).saturating_sub(MARGIN + GAP * fitted.len());

        let is_spare = |it: &Fitted| it.column.is_optional && self.grouped_by != Some(it.index);
        while fitted.iter().map(Fitted::least).sum::<usize>() > room(&fitted)
            && let Some(last) = fitted.iter().rposition(is_spare)
        {
            fitted.remove(last);
        }

        // Ids give way first, and then the widest texts.
        let used: usize = fitted.iter().map(|it| it.width).sum();
        for _ in 0..used.saturating_sub(room(&fitted)) {
            let is_cuttable = |it: &&mut Fitted| it.width > 1 && !it.column.kind.is_a_number();
            let widest = fitted.iter_mut().filter(is_cuttable).max_by_key(|it| {
                let has_slack = it.width > it.least();
                let kind = it.column.kind;
                (
                    has_slack,
                    has_slack && kind == Kind::Id,
                    kind != Kind::Fixed,
                    it.width,
                )
            });
            widest.into_iter().for_each(|it| it.width -= 1);
        }
        fitted
    }
}

/// At least one. The first span of each is its margin.
fn lines(row: &Row, fitted: &[Fitted], width: usize) -> Vec<Line<'static>> {
    let mut spans = vec![Span::raw(" ".repeat(MARGIN))];
    let mut further = Vec::new();
    let mut indent = MARGIN;
    for (place, it) in fitted.iter().enumerate() {
        if place > 0 {
            spans.push(" ".repeat(GAP).into());
            indent += fitted[place - 1].width + GAP;
        }
        let cell = &row.cells[it.index];
        match it.column.kind {
            _ if !cell.spans.is_empty() && cell.width == it.width => {
                spans.extend(cell.spans.clone())
            }
            Kind::Count | Kind::Money => {
                let padding = " ".repeat(it.width.saturating_sub(cell.width));
                spans.push(format!("{padding}{}", cell.text).into());
            }
            Kind::Id if cell.width > it.width => {
                let backwards: String = cell.text.chars().rev().collect();
                let tail: String = fit(&backwards, it.width).chars().rev().collect();
                spans.push(tail.into());
            }
            Kind::Wrapped => {
                further = wrapped(&cell.text, it.width);
                spans.push(fit(&further.remove(0), it.width).into());
            }
            _ => spans.push(fit(&cell.text, it.width).into()),
        }
    }

    let indented = |text: String| Line::raw(format!("{}{text}", " ".repeat(indent)));
    let mut lines = vec![Line::from(spans)];
    lines.extend(further.into_iter().map(indented));
    lines.iter_mut().for_each(|it| it.style = style(row.tone));
    if let Some(note) = &row.note {
        let note = wrapped(note, width.saturating_sub(indent));
        lines.extend(note.into_iter().map(indented));
    }
    lines
}

/// At least one line.
fn wrapped(text: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width.max(1))
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let lines = textwrap::wrap(text, options).into_iter();
    lines.map(String::from).collect()
}
