//! The parts that every view is built from. They know nothing of the shop but its figures.
//!
//! Every state is said in words or symbols as well as colour, and only the terminal's own palette
//! is used. Text from outside becomes harmless as it enters a cell or a line.

pub mod bar;
pub mod field;
pub mod graph;
pub mod panes;
pub mod table;

use crossterm::event::KeyCode;
use ratatui::{style::Style, text::Line};

use crate::report::{Page, Tone};

pub fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Heading => Style::new().bold(),
        Tone::Quiet => Style::new().dim(),
        Tone::Good => Style::new().green(),
        // Yellow cannot be read on a light background.
        Tone::Warning => Style::new().magenta(),
        Tone::Bad => Style::new().red().bold(),
    }
}

pub fn lines(page: &Page) -> Vec<Line<'static>> {
    let lines = page.lines.iter();
    let styled = lines.map(|line| Line::styled(line.text().to_owned(), style(line.tone)));
    styled.collect()
}

/// How many lines a key moves, if it is one that moves.
pub fn motion(key: KeyCode, page: usize) -> Option<isize> {
    Some(match key {
        KeyCode::Down | KeyCode::Char('j') => 1,
        KeyCode::Up | KeyCode::Char('k') => -1,
        KeyCode::PageDown => page.max(2) as isize,
        KeyCode::PageUp => -(page.max(2) as isize),
        KeyCode::End => isize::MAX / 2,
        KeyCode::Home => isize::MIN / 2,
        _ => return None,
    })
}

/// The first line to show: where it was, moved only as far as keeps `wanted` in sight.
pub fn scrolled(top: usize, wanted: std::ops::Range<usize>, height: usize, all: usize) -> usize {
    let top = top.max(wanted.end.saturating_sub(height)).min(wanted.start);
    top.min(all.saturating_sub(height))
}
