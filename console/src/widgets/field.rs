//! A line to type in, which remembers what was entered before.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Style, Stylize},
    text::Span,
    widgets::Paragraph,
};
use tui_input::{Input, InputRequest, backend::crossterm::EventHandler};
use unicode_width::UnicodeWidthStr;
use waypost_shared::text::harmless;

/// Longer than any request that a worker takes, so that it is the worker who says "too long".
const LONGEST: usize = 4000;
const MOST_REMEMBERED: usize = 100;
/// Stands for the end of a line in what was pasted.
const LINE_END: &str = "↵";

#[derive(Debug, Clone, Default)]
pub struct Field {
    input: Input,
    /// The oldest first.
    history: Vec<String>,
    /// Which of those is shown, and what had been typed before it was.
    recalled: Option<(usize, String)>,
    /// The text is the last that was entered. Typing replaces it, and any other key edits it.
    is_selected: bool,
}

impl Field {
    pub fn text(&self) -> String {
        self.input.value().trim().replace(LINE_END, "\n")
    }

    /// With its spaces as they were typed.
    pub fn typed(&self) -> &str {
        self.input.value()
    }

    /// Whether it shows an earlier entry.
    pub fn is_recalling(&self) -> bool {
        self.recalled.is_some()
    }

    pub fn set(&mut self, text: &str) {
        self.input = Input::default();
        self.is_selected = false;
        self.paste(text);
    }

    /// Shows a text as the last that was entered.
    pub fn show(&mut self, text: &str) {
        self.set(text);
        self.enter();
    }

    /// Returns the text, and keeps it for editing.
    pub fn enter(&mut self) -> String {
        let text = self.text();
        self.history.retain(|earlier| *earlier != text);
        self.history
            .extend((!text.is_empty()).then(|| text.clone()));
        self.history
            .drain(..self.history.len().saturating_sub(MOST_REMEMBERED));
        self.recalled = None;
        self.is_selected = !text.is_empty();
        text
    }

    pub fn paste(&mut self, text: &str) {
        if std::mem::take(&mut self.is_selected) {
            self.input.reset();
        }
        let text = text.replace("\r\n", "\n").replace(['\r', '\n'], LINE_END);
        let room = LONGEST.saturating_sub(self.input.value().chars().count());
        for c in harmless(&text).chars().take(room) {
            self.input.handle(InputRequest::InsertChar(c));
        }
    }

    pub fn press(&mut self, key: KeyEvent) {
        let is_plain = (key.modifiers - KeyModifiers::SHIFT).is_empty();
        match key.code {
            KeyCode::Char(c) if is_plain => {
                // No sentence begins with either, so they go on from the last.
                self.is_selected &= !matches!(c, ' ' | ',');
                self.paste(&c.to_string())
            }
            KeyCode::Up => self.recall(-1),
            KeyCode::Down => self.recall(1),
            _ => {
                self.is_selected = false;
                self.input.handle_event(&Event::Key(key));
            }
        }
    }

    fn recall(&mut self, step: isize) {
        // The last entry is on the screen already if it is selected.
        let newest = self.history.len() - usize::from(self.is_selected);
        let (at, draft) = self.recalled.take().unwrap_or((newest, self.text()));
        let at = at.saturating_add_signed(step);
        match self.history.get(at).cloned() {
            Some(entry) => {
                self.set(&entry);
                self.recalled = Some((at, draft));
            }
            None => self.set(&draft),
        }
    }

    /// Puts the real cursor at the caret, since that is where an input method shows the syllable
    /// being composed.
    pub fn draw(&self, frame: &mut Frame, area: Rect, label: &str) {
        let field = labelled(frame, area, label.bold());
        let scroll = self
            .input
            .visual_scroll(usize::from(field.width).saturating_sub(2));
        let style = match self.is_selected {
            true => Style::new().underlined(),
            false => Style::new(),
        };
        let text = Paragraph::new(Span::styled(self.input.value(), style));
        frame.render_widget(text.scroll((0, scroll as u16)), field);
        let caret = self.input.visual_cursor().saturating_sub(scroll) as u16;
        frame.set_cursor_position((field.x + caret, field.y));
    }

    /// As it looks while the keyboard is elsewhere.
    pub fn draw_idle(&self, frame: &mut Frame, area: Rect, label: &str, when_empty: &str) {
        let field = labelled(frame, area, label.into());
        let text = match self.input.value() {
            "" => when_empty,
            text => text,
        };
        frame.render_widget(text.dim(), field);
    }
}

/// Draws the label, and returns the room beside it.
fn labelled(frame: &mut Frame, area: Rect, label: Span) -> Rect {
    let width = Constraint::Length(label.content.width() as u16);
    let [name, field] = Layout::horizontal([width, Constraint::Fill(1)]).areas(area);
    frame.render_widget(label, name);
    field
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(field: &mut Field, key: KeyCode) -> String {
        field.press(key.into());
        field.text()
    }

    #[test]
    fn the_last_entry_is_replaced_by_typing_and_kept_by_editing() {
        let mut field = Field::default();
        field.show("부산 2박");
        assert_eq!(after(&mut field.clone(), KeyCode::Char('q')), "q");
        assert_eq!(after(&mut field, KeyCode::Backspace), "부산 2");
    }

    #[test]
    fn going_through_the_history_loses_no_draft() {
        let mut field = Field::default();
        field.show("first");
        field.show("second");
        field.set("dra");
        assert_eq!(after(&mut field, KeyCode::Up), "second");
        assert_eq!(after(&mut field, KeyCode::Up), "first");
        assert_eq!(after(&mut field, KeyCode::Down), "second");
        assert_eq!(after(&mut field, KeyCode::Down), "dra");
    }

    #[test]
    fn pasted_lines_stay_lines() {
        let mut field = Field::default();
        field.paste("필수:\r\n- 밀면\x1b");
        assert_eq!(field.text(), "필수:\n- 밀면␛");
    }
}
