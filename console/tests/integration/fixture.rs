//! A console with no terminal and no Redis, whose commands are answered at once.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{Terminal, backend::TestBackend, buffer::Cell};
use serde_json::Value;
use unicode_width::UnicodeWidthStr;
use waypost::state::{Effect, Event, Purpose, State, View};
use waypost_shared::command::{Command, Permission};

use crate::samples::{self, NOW};

/// A command that the console sent, with the reason that its user gave.
#[derive(Debug, PartialEq)]
pub struct Sent {
    pub command: Command,
    pub reason: Option<String>,
}

/// The console's state, driven by keys and events.
pub struct Console {
    state: State,
    /// Everything sent but the views' own lists.
    pub sent: Vec<Sent>,
    answer: fn(&Command) -> Value,
}

impl Console {
    /// It is connected, and no worker has published a summary.
    pub fn empty(width: u16, height: u16, permission: Permission) -> Self {
        let now = NOW.parse().unwrap();
        let mut console = Self {
            state: State::new(View::Overview, now),
            sent: Vec::new(),
            answer: samples::busy_answer,
        };
        console.feed(Event::Resize(width, height));
        console.feed(Event::Connected { now, permission });
        console
    }

    /// Every view has something in it.
    pub fn new(width: u16, height: u16, permission: Permission) -> Self {
        let mut console = Self::empty(width, height, permission);
        console.publish(samples::busy_summary());
        console
    }

    /// A worker is running, and has nothing to show.
    pub fn idle(width: u16, height: u16) -> Self {
        let mut console = Self::empty(width, height, Permission::Operate);
        console.answer = samples::idle_answer;
        console.publish(samples::idle_summary());
        console
    }

    fn publish(&mut self, summary: Value) {
        self.feed(Event::Summary(serde_json::from_value(summary).unwrap()));
    }

    /// Lets half a minute pass with no new summary.
    pub fn go_stale(&mut self) {
        self.state.local_now += chrono::Duration::seconds(30);
    }

    /// Gives the state an event, and then the answer to each command that this makes it send.
    pub fn feed(&mut self, event: Event) {
        for effect in self.state.update(event) {
            if let Effect::Ask {
                purpose,
                command,
                reason,
            } = effect
            {
                self.serve(purpose, command, reason);
            }
        }
    }

    fn serve(&mut self, purpose: Purpose, command: Command, reason: Option<String>) {
        if let Purpose::Show | Purpose::Typed(_) | Purpose::Guess(_) = purpose {
            let command = command.clone();
            self.sent.push(Sent { command, reason });
        }
        let result = Ok((self.answer)(&command));
        self.feed(Event::Answer {
            purpose,
            command,
            result,
        });
    }

    /// Presses a key for each character. `↓` is the down arrow, `⏎` is Enter and `⎋` is Esc.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            self.feed(Event::Key(KeyEvent::from(key_code(key))));
        }
        self
    }

    /// Draws one frame on a new terminal.
    pub fn draw(&self) -> Terminal<TestBackend> {
        let (width, height) = self.state.size;
        let backend = TestBackend::new(width as u16, height as u16);
        let mut terminal = Terminal::new(backend).unwrap();
        terminal
            .draw(|frame| waypost::views::draw(frame, &self.state))
            .unwrap();
        terminal
    }

    /// The text of one frame.
    pub fn screen(&self) -> String {
        let (width, _) = self.state.size;
        let terminal = self.draw();
        let cells = &terminal.backend().buffer().content;
        let rows: Vec<_> = cells.chunks(width.max(1)).map(row_text).collect();
        rows.join("\n")
    }

    /// Asserts that the text is on the screen.
    #[track_caller]
    pub fn assert_shows(&self, text: &str) {
        let screen = self.screen();
        assert!(screen.contains(text), "{text:?} is not in\n{screen}");
    }

    /// Asserts that the text is not on the screen.
    #[track_caller]
    pub fn assert_hides(&self, text: &str) {
        let screen = self.screen();
        assert!(!screen.contains(text), "{text:?} is in\n{screen}");
    }
}

fn key_code(key: char) -> KeyCode {
    match key {
        '↓' => KeyCode::Down,
        '↑' => KeyCode::Up,
        '⇟' => KeyCode::PageDown,
        '⏎' => KeyCode::Enter,
        '⎋' => KeyCode::Esc,
        '\t' => KeyCode::Tab,
        other => KeyCode::Char(other),
    }
}

fn row_text(cells: &[Cell]) -> String {
    let mut row = String::new();
    for (column, cell) in cells.iter().enumerate() {
        // The cell behind a wide character is not drawn.
        if row.width() <= column {
            row.push_str(cell.symbol());
        }
    }
    row.trim_end().to_owned()
}
