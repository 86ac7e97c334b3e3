//! The panes of one view: their frames, their tables, and which of them has the focus.

use std::ops::{Index, IndexMut};

use ratatui::{
    Frame,
    layout::Rect,
    style::{Style, Stylize},
    text::Line,
    widgets::{Block, BorderType, Borders, Padding, Paragraph, Wrap},
};
use unicode_width::UnicodeWidthStr;
use waypost_shared::text::{harmless, span};

use super::{
    style,
    table::{Column, Row, Table},
};
use crate::{
    report::{Tone, fit},
    state::{Context, Freshness},
};

/// A narrower pane needs its top line for its title and its age.
const NARROWEST_WITH_REMARKS: u16 = 40;

pub struct Pane {
    pub title: String,
    /// What it shows, for the help.
    pub about: &'static str,
    pub freshness: Freshness,
    /// It has no columns in a pane that its view draws.
    pub table: Table,
    pub when_empty: String,
    /// A hidden pane cannot have the focus.
    pub is_shown: bool,
    /// The filter goes to a worker, or is not for this pane at all.
    ignores_filter: bool,
}

impl Pane {
    pub fn new(title: &str, about: &'static str, columns: &'static [Column]) -> Self {
        Self {
            title: title.into(),
            about,
            freshness: Freshness::default(),
            table: Table::new(columns),
            when_empty: "None.".into(),
            is_shown: true,
            ignores_filter: false,
        }
    }

    pub fn or_saying(mut self, when_empty: &str) -> Self {
        self.when_empty = when_empty.into();
        self
    }

    pub fn ignoring_filter(mut self) -> Self {
        self.ignores_filter = true;
        self
    }

    pub fn fill(&mut self, freshness: Freshness, rows: impl IntoIterator<Item = Row>) {
        self.freshness = freshness;
        self.table.set_rows(rows);
    }

    /// The height at which all of it is seen.
    pub fn height_at(&self, width: u16, context: &Context) -> u16 {
        let inside = self.table.height_at(width.saturating_sub(2)).min(1000) as u16;
        let trouble = u16::from(self.freshness.trouble.is_some() && !self.table.is_empty());
        inside + trouble + frame_height(context)
    }

    /// Draws its frame and its table, and returns the room inside the frame.
    pub fn draw(&self, frame: &mut Frame, area: Rect, has_focus: bool, context: &Context) -> Rect {
        let block = block(has_focus, context);
        let mut inside = block.inner(area);
        if let Some(trouble) = &self.freshness.trouble {
            let text = Paragraph::new(harmless(trouble)).style(style(Tone::Bad));
            let has_nothing_else = self.freshness.made_at.is_none();
            let height = if has_nothing_else {
                inside.height
            } else {
                inside.height.min(1)
            };
            frame.render_widget(text.wrap(Wrap { trim: true }), Rect { height, ..inside });
            inside.y += height;
            inside.height -= height;
        }

        let mut remarks = self.table.remarks();
        if !self.table.is_empty() {
            let below = self.table.draw(frame, inside, has_focus);
            remarks.extend((below > 0).then(|| format!("↓{below} more")));
        } else if self.table.has_columns() && self.freshness.made_at.is_some() {
            let why = match self.table.rows() {
                [] => &self.when_empty,
                _ => "The filter hides every row.",
            };
            let text = Paragraph::new(format!("  {why}")).dim();
            frame.render_widget(text.wrap(Wrap { trim: false }), inside);
        }

        let (tone, age) = self.age(context);
        if area.width < NARROWEST_WITH_REMARKS {
            remarks.clear();
        }
        remarks.push(age);
        let right = format!(" {} ", remarks.join(" · "));
        let room = usize::from(area.width).saturating_sub(right.width() + 4);
        let sign = if has_focus { "▸" } else { "" };
        let title = fit(&harmless(&format!("{sign}{}", self.title)), room);
        let block = block
            .title(format!(" {} ", title.trim_end()).bold().not_dim())
            .title(Line::styled(right, style(tone)).right_aligned());
        frame.render_widget(block, area);
        inside
    }

    fn age(&self, context: &Context) -> (Tone, String) {
        let Some(made_at) = self.freshness.made_at else {
            return (Tone::Quiet, "no data".into());
        };
        let age = context.now() - made_at;
        let text = format!("{} old", span(age.num_seconds()));
        match self.freshness.is_late(age) {
            true => (Tone::Warning, format!("LATE: {text}")),
            false => (Tone::Quiet, text),
        }
    }
}

/// On a small screen a pane has only its top line.
fn block(has_focus: bool, context: &Context) -> Block<'static> {
    let block = match context.is_roomy() {
        true => Block::bordered().border_type(BorderType::Rounded),
        false => Block::new()
            .borders(Borders::TOP)
            .padding(Padding::right(1)),
    };
    block.border_style(match has_focus {
        true => Style::new().cyan(),
        false => Style::new().dim(),
    })
}

/// The lines that a pane's frame takes.
pub fn frame_height(context: &Context) -> u16 {
    1 + u16::from(context.is_roomy())
}

pub struct Panes {
    all: Vec<Pane>,
    pub focus: usize,
    filter: String,
    /// False while the keyboard is in the details, or in a box.
    pub has_keyboard: bool,
}

impl Panes {
    pub fn new(all: impl Into<Vec<Pane>>) -> Self {
        Self {
            all: all.into(),
            focus: 0,
            filter: String::new(),
            has_keyboard: true,
        }
    }

    pub fn focused(&self) -> &Pane {
        &self.all[self.focus]
    }

    pub fn table(&self) -> &Table {
        &self.focused().table
    }

    pub fn table_mut(&mut self) -> &mut Table {
        &mut self.all[self.focus].table
    }

    /// The id of the row that is selected in this pane, while the pane has the focus.
    pub fn selected_in(&self, pane: usize) -> Option<&str> {
        let row = self.table().selected().filter(|_| self.focus == pane)?;
        Some(&row.id)
    }

    /// The same for the rows that an action is for.
    pub fn chosen_in(&self, pane: usize) -> Vec<&str> {
        let rows = self.table().chosen().into_iter();
        let rows = rows.filter(|_| self.focus == pane);
        rows.map(|row| row.id.as_str()).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Pane> {
        self.all.iter()
    }

    pub fn filter(&self) -> &str {
        &self.filter
    }

    pub fn set_filter(&mut self, filter: &str) {
        self.filter = filter.into();
        for pane in self.all.iter_mut().filter(|pane| !pane.ignores_filter) {
            pane.table.set_filter(filter);
        }
    }

    /// Moves the focus one pane on or back, round the ends, and selects a row there.
    pub fn turn(&mut self, step: isize) -> bool {
        let count = self.all.len() as isize;
        let around = (1..count).map(|it| (self.focus as isize + it * step).rem_euclid(count));
        let next = around
            .map(|it| it as usize)
            .find(|it| self.all[*it].is_shown);
        let Some(next) = next else {
            return false;
        };
        self.focus = next;
        if !self.table().has_selection() {
            self.table_mut().travel(1);
        }
        true
    }

    /// Moves the selection. One step past a table's end goes on in the next that has rows.
    pub fn travel(&mut self, entries: isize) {
        if self.table_mut().travel(entries) || entries.abs() > 1 {
            return;
        }
        let has_rows = |pane: &usize| self.all[*pane].is_shown && !self.all[*pane].table.is_empty();
        let next = match entries {
            1 => (self.focus + 1..self.all.len()).find(has_rows),
            _ => (0..self.focus).rfind(has_rows),
        };
        if let Some(next) = next {
            self.table_mut().select(None);
            self.focus = next;
            self.table_mut().select(None);
            self.table_mut().travel(entries);
        }
    }

    pub fn draw(&self, pane: usize, frame: &mut Frame, area: Rect, context: &Context) -> Rect {
        let has_focus = self.has_keyboard && self.focus == pane;
        self.all[pane].draw(frame, area, has_focus, context)
    }

    /// Draws those of these panes that are shown, one above another. Each gets the height that it
    /// wants as far as that goes, the one in focus before the others. The last takes what is over.
    pub fn draw_stacked(&self, panes: &[usize], frame: &mut Frame, area: Rect, context: &Context) {
        let panes = Vec::from_iter(panes.iter().copied().filter(|it| self.all[*it].is_shown));
        let wanted = panes
            .iter()
            .map(|it| self.all[*it].height_at(area.width, context));
        let mut heights = Vec::from_iter(wanted);
        while heights.iter().sum::<u16>() > area.height {
            let weight = |at: &usize| heights[*at] * if panes[*at] == self.focus { 2 } else { 3 };
            let tallest = (0..panes.len()).max_by_key(weight).unwrap_or(0);
            heights[tallest] -= 1;
        }

        let mut y = area.y;
        for (pane, height) in panes.iter().zip(heights) {
            let is_last = panes.last() == Some(pane);
            let height = if is_last { area.bottom() - y } else { height };
            self.draw(*pane, frame, Rect { y, height, ..area }, context);
            y += height;
        }
    }
}

impl Index<usize> for Panes {
    type Output = Pane;

    fn index(&self, pane: usize) -> &Pane {
        &self.all[pane]
    }
}

impl IndexMut<usize> for Panes {
    fn index_mut(&mut self, pane: usize) -> &mut Pane {
        &mut self.all[pane]
    }
}
