//! A console with no terminal and no Redis, whose commands are answered at once.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{Terminal, backend::TestBackend, buffer::Cell};
use serde_json::Value;
use unicode_width::UnicodeWidthStr;
use waypost::{
    link::Ask,
    state::{Effect, Event, State, Ticket, View},
};
use waypost_shared::command::{Command, Permission};

use crate::samples::{self, NOW};

/// A command that the console sent, with the reason that its user gave.
#[derive(Debug, PartialEq)]
pub struct Sent {
    pub command: Command,
    pub reason: Option<String>,
}

type Answers = Box<dyn Fn(&Command) -> Option<Value>>;

/// The console's state, driven by keys and events.
pub struct Console {
    state: State,
    summary: Option<Value>,
    /// The later come first, and the first has an answer to everything.
    answers: Vec<Answers>,
    /// Every command.
    pub asked: Vec<Command>,
    /// Those that only an operator may send.
    pub sent: Vec<Sent>,
    /// What it has copied or saved, and whether it has quit.
    pub effects: Vec<Effect>,
    /// While this is `Some`, requests wait in it.
    pub delayed: Option<Vec<(Ticket, Ask)>>,
}

impl Console {
    /// It is connected, and no worker has published a summary.
    pub fn empty(width: u16, height: u16, permission: Permission) -> Self {
        let now = NOW.parse().unwrap();
        let mut console = Self {
            state: State::new("shop".into(), View::Overview, now),
            summary: None,
            answers: vec![Box::new(|command| Some(samples::busy_answer(command)))],
            asked: Vec::new(),
            sent: Vec::new(),
            effects: Vec::new(),
            delayed: None,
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

    /// An operator's, on the smallest terminal.
    pub fn small() -> Self {
        Self::new(80, 24, Permission::Operate)
    }

    /// A worker is running, and has nothing to show.
    pub fn idle(width: u16, height: u16) -> Self {
        let mut console = Self::empty(width, height, Permission::Operate);
        console.answer(|command| Some(samples::idle_answer(command)));
        console.publish(samples::idle_summary());
        console
    }

    /// From now on, these answers come before the others.
    pub fn answer(&mut self, answers: impl Fn(&Command) -> Option<Value> + 'static) {
        self.answers.push(Box::new(answers));
    }

    fn publish(&mut self, mut summary: Value) {
        summary["at"] = self.state.context.local_now.to_rfc3339().into();
        self.summary = Some(summary.clone());
        self.feed(Event::Summary(serde_json::from_value(summary).unwrap()));
    }

    /// Lets time pass, with a summary each second.
    pub fn wait(&mut self, seconds: u32) -> &mut Self {
        for _ in 0..seconds {
            self.state.context.local_now += chrono::Duration::seconds(1);
            self.publish(self.summary.clone().unwrap());
        }
        self
    }

    /// Lets half a minute pass with no new summary.
    pub fn go_stale(&mut self) {
        self.state.context.local_now += chrono::Duration::seconds(30);
        self.feed(Event::Tick);
    }

    /// Gives the state an event, and then the answer to each command that this makes it send.
    pub fn feed(&mut self, event: Event) {
        for effect in self.state.update(event) {
            match (effect, &mut self.delayed) {
                (Effect::Ask(ticket, ask), Some(delayed)) => delayed.push((ticket, *ask)),
                (Effect::Ask(ticket, ask), None) => self.serve(ticket, *ask),
                (other, _) => self.effects.push(other),
            }
        }
    }

    pub fn serve(&mut self, ticket: Ticket, ask: Ask) {
        let Ask {
            command, reason, ..
        } = ask;
        let answer = self.answers.iter().rev().find_map(|it| it(&command));
        self.asked.push(command.clone());
        if command.permission() >= Permission::Operate {
            self.sent.push(Sent { command, reason });
        }
        self.feed(Event::Answer(ticket, Ok(answer.unwrap().into())));
    }

    /// Presses a key for each character. `↓` is the down arrow, `⏎` is Enter and `⎋` is Esc.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            self.burst(&key.to_string());
        }
        self
    }

    /// The keys arrive at one moment, as a paste does on a terminal that does not mark one.
    pub fn burst(&mut self, keys: &str) -> &mut Self {
        let keys = keys.chars().map(|key| KeyEvent::from(key_code(key)));
        self.feed(Event::Keys(keys.collect()));
        self
    }

    /// The texts of the trips that it has asked for.
    pub fn trips(&self) -> Vec<String> {
        let text = |command: &Command| match command {
            Command::Plan { text, .. } => Some(text.clone()),
            _ => None,
        };
        self.asked.iter().filter_map(text).collect()
    }

    /// Draws one frame on a new terminal.
    pub fn draw(&self) -> Terminal<TestBackend> {
        let (width, height) = self.state.context.size;
        let backend = TestBackend::new(width, height);
        let mut terminal = Terminal::new(backend).unwrap();
        terminal
            .draw(|frame| waypost::views::draw(frame, &self.state))
            .unwrap();
        terminal
    }

    /// The text of one frame.
    pub fn screen(&self) -> String {
        let (width, _) = self.state.context.size;
        let terminal = self.draw();
        let cells = &terminal.backend().buffer().content;
        let rows: Vec<_> = cells.chunks(width.max(1).into()).map(row_text).collect();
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
        '←' => KeyCode::Left,
        '→' => KeyCode::Right,
        '⌫' => KeyCode::Backspace,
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
