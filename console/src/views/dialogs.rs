//! Questions, menus and replies, drawn over the view.

use ratatui::{
    Frame,
    layout::{Constraint, Rect},
    style::Stylize,
    text::Line,
    widgets::{Block, Clear, Padding, Paragraph},
};

use super::{draw_input, style};
use crate::state::{Mode, Prompt, Reading, State};

pub fn draw(frame: &mut Frame, state: &State, area: Rect) {
    let written = |what: &Reading| -> Vec<Line> {
        state
            .reading_page(what)
            .lines
            .iter()
            .map(|line| Line::styled(line.text().to_owned(), style(line.tone)))
            .collect()
    };
    let (title, mut lines, scroll) = match &state.mode {
        Mode::Confirm { question, .. } => (
            " Are you sure? ",
            written(&Reading::Note(question.clone())),
            0,
        ),
        Mode::Type(Prompt::Reason { question, .. }) => (
            " This goes in the audit ",
            written(&Reading::Note(format!("{question}\n "))),
            0,
        ),
        Mode::Type(Prompt::Name { question, name, .. }) => (
            " This cannot be undone ",
            written(&Reading::Note(format!(
                "{question}\nType `{name}` to go on.\n "
            ))),
            0,
        ),
        Mode::Read { what, scroll } => ("", written(what), *scroll),
        Mode::Menu { entries, at } => {
            let entry =
                |(index, (action, _)): (usize, &(&crate::state::actions::Action, _))| match index
                    == *at
                {
                    true => Line::raw(format!("> {} {}", index + 1, action.label)).reversed(),
                    false => Line::raw(format!("  {} {}", index + 1, action.label)),
                };
            (
                " Actions ",
                entries.iter().enumerate().map(entry).collect(),
                0,
            )
        }
        _ => return,
    };
    lines.drain(..scroll.min(lines.len()));
    // Whole rows are cleared, so no wide character behind is left half covered at the border.
    let band = area.centered_vertically(Constraint::Length(lines.len().min(1000) as u16 + 2));
    frame.render_widget(Clear, band);
    let frame_area = band.inner(ratatui::layout::Margin::new(1, 0));
    let block = Block::bordered()
        .title(title)
        .padding(Padding::horizontal(1));
    let inside = block.inner(frame_area);
    frame.render_widget(Paragraph::new(lines).block(block), frame_area);
    if matches!(state.mode, Mode::Type(_)) && inside.height > 0 {
        draw_input(
            frame,
            state,
            if matches!(state.mode, Mode::Type(Prompt::Name { .. })) {
                "> "
            } else {
                "Reason: "
            },
            Rect {
                y: inside.bottom() - 1,
                height: 1,
                ..inside
            },
        );
    }
}
