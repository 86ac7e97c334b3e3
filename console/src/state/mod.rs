//! What the console knows and what each event does to it. It is pure: I/O comes in as events and goes out as effects.

pub mod actions;
mod keys;
mod pages;

use std::collections::{HashMap, HashSet, VecDeque};

pub use actions::question;
use crossterm::event::KeyEvent;
use serde_json::Value;
use tui_input::Input;
use waypost_shared::{
    Instant,
    command::{Command, Permission},
    named_enum,
    queues::LetterFilter,
    status::{SILENCE_SECS, Summary},
};

use crate::{link::LinkError, report::Tone};

const HISTORY: usize = 60;

named_enum! {
    View {
        Overview = "overview", Locks = "locks", Holds = "holds", Queues = "queues", Index = "index", Plans = "plans",
        Activity = "activity",
    }
}

#[expect(clippy::large_enum_variant, reason = "a few events a second")]
pub enum Event {
    Key(KeyEvent),
    Paste(String),
    Resize(u16, u16),
    Tick,
    Connected { now: Instant, permission: Permission },
    Disconnected(String),
    Summary(Box<Summary>),
    Progress(String),
    Answer { purpose: Purpose, command: Command, result: Result<Value, LinkError> },
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    Ask { purpose: Purpose, command: Command, reason: Option<String> },
    Copy(String),
    Quit,
}

/// Why a command was sent, and so where its answer goes.
#[derive(Debug, Clone, PartialEq)]
pub enum Purpose {
    /// The list that a view keeps fresh.
    List(View),
    /// What was typed into a view's box.
    Typed(View),
    /// How many dead letters this command would touch, before asking to confirm it.
    Count(Box<Command>),
    Show,
}

/// Who has the keyboard. A dialog keeps its command, so its target stays the same as rows move behind it.
#[derive(Debug, Clone, Default)]
pub enum Mode {
    #[default]
    Browse,
    Type(Prompt),
    Confirm {
        question: String,
        command: Command,
    },
    Menu {
        entries: Vec<(&'static actions::Action, actions::Deed)>,
        at: usize,
    },
    Read {
        what: Reading,
        scroll: usize,
    },
}

#[derive(Debug, Clone)]
pub enum Prompt {
    /// The box of the Plans or Index view.
    Box,
    Filter,
    Command,
    Reason {
        question: String,
        command: Command,
    },
}

#[derive(Debug, Clone)]
pub enum Reading {
    Help,
    Note(String),
    Reply(Box<Command>, Value),
}

/// What each view remembers.
#[derive(Default)]
pub struct Pane {
    pub selected: Option<String>,
    /// The first line shown.
    pub scroll: usize,
    pub filter: String,
    pub list: Option<(Command, Result<Value, String>)>,
    pub typed: Option<(Command, Value)>,
}

pub struct State {
    pub view: View,
    pub mode: Mode,
    pub input: Input,
    pub panes: HashMap<View, Pane>,
    pub summary: Option<Summary>,
    /// Holds, outbox backlog and indexing backlog, once for each summary.
    pub history: VecDeque<[u64; 3]>,
    pub permission: Option<Permission>,
    pub unreachable: Option<String>,
    pub toast: Option<(Tone, String)>,
    /// The stages of the plan being made.
    pub stages: Option<Vec<String>>,
    pub frozen_at: Option<Instant>,
    pub size: (usize, usize),
    pub local_now: Instant,
    /// Redis's clock minus ours.
    skew: chrono::Duration,
    fetching: HashSet<View>,
}

impl State {
    pub fn new(view: View, local_now: Instant) -> Self {
        Self {
            view,
            mode: if view == View::Plans { Mode::Type(Prompt::Box) } else { Mode::Browse },
            input: Input::default(),
            panes: View::ALL.iter().map(|view| (*view, Pane::default())).collect(),
            summary: None,
            history: VecDeque::new(),
            permission: None,
            unreachable: None,
            toast: None,
            stages: None,
            frozen_at: None,
            size: (80, 24),
            local_now,
            skew: chrono::Duration::zero(),
            fetching: HashSet::new(),
        }
    }

    pub fn now(&self) -> Instant {
        self.local_now + self.skew
    }

    pub fn pane(&self) -> &Pane {
        &self.panes[&self.view]
    }

    fn pane_of(&mut self, view: View) -> &mut Pane {
        self.panes.entry(view).or_default()
    }

    pub fn has_worker(&self) -> bool {
        let now = self.frozen_at.unwrap_or(self.now());
        self.summary
            .as_ref()
            .is_some_and(|summary| !summary.workers.is_empty() && (now - summary.at).num_seconds() < SILENCE_SECS)
    }

    pub fn update(&mut self, event: Event) -> Vec<Effect> {
        match event {
            Event::Key(key) => return self.key(key),
            Event::Paste(text) => self.paste(&text),
            Event::Resize(width, height) => self.size = (width.into(), height.into()),
            Event::Tick => return self.refresh(),
            Event::Connected { now, permission } => {
                (self.skew, self.permission, self.unreachable) = (now - self.local_now, Some(permission), None)
            }
            Event::Disconnected(why) => self.unreachable = Some(why),
            Event::Summary(_) if self.frozen_at.is_some() => {}
            Event::Summary(summary) => {
                self.history.push_back([
                    summary.holds.active,
                    summary.queues.outbox.unwrap_or(0),
                    summary.queues.indexing.unwrap_or(0),
                ]);
                self.history.drain(..self.history.len().saturating_sub(HISTORY));
                if self.summary.replace(*summary).is_none() {
                    return self.refresh();
                }
            }
            Event::Progress(stage) => self.stages.iter_mut().for_each(|stages| stages.push(stage.clone())),
            Event::Answer { purpose, command, result } => return self.answered(purpose, command, result),
        }
        Vec::new()
    }

    /// Asks for the current view's list, unless the last request is still out.
    fn refresh(&mut self) -> Vec<Effect> {
        let command = match self.view {
            View::Overview | View::Locks => return Vec::new(),
            View::Holds => Command::Holds { filter: self.pane().filter.clone(), offset: 0, limit: 200 },
            View::Queues => Command::DeadLetters { filter: LetterFilter::default(), limit: 100 },
            View::Index => Command::Rebuilds { limit: 20 },
            View::Plans => Command::Plans { limit: 30 },
            View::Activity => Command::Activity { limit: 200 },
        };
        let possible =
            self.has_worker() && self.unreachable.is_none() && self.frozen_at.is_none() && self.may(&command);
        let ask = Effect::Ask { purpose: Purpose::List(self.view), command, reason: None };
        Vec::from_iter((possible && self.fetching.insert(self.view)).then_some(ask))
    }

    pub fn may(&self, command: &Command) -> bool {
        self.permission.is_none_or(|permission| command.permission() <= permission)
    }

    fn answered(&mut self, purpose: Purpose, command: Command, result: Result<Value, LinkError>) -> Vec<Effect> {
        if matches!(command, Command::Plan { .. }) {
            self.stages = None;
        }
        match (purpose, result) {
            (Purpose::List(view), result) => {
                self.fetching.remove(&view);
                if self.frozen_at.is_none() {
                    self.pane_of(view).list = Some((command, result.map_err(|error| error.to_string())));
                }
            }
            (_, Err(error)) => self.toast = Some((Tone::Bad, error.to_string())),
            (Purpose::Typed(view), Ok(reply)) => {
                let pane = self.pane_of(view);
                (pane.typed, pane.scroll, pane.selected) = (Some((command, reply)), 0, None);
            }
            (Purpose::Count(command), Ok(reply)) if matches!(self.mode, Mode::Browse) => {
                return self.confirm(*command, reply["total"].as_u64());
            }
            (Purpose::Count(_), Ok(_)) => {}
            (Purpose::Show, Ok(reply)) if command.is_change() && reply["token"].is_null() => {
                self.toast = Some((Tone::Good, reply["message"].as_str().unwrap_or_default().into()));
                return self.refresh();
            }
            (Purpose::Show, Ok(reply)) => {
                self.mode = Mode::Read { what: Reading::Reply(Box::new(command), reply), scroll: 0 }
            }
        }
        Vec::new()
    }

    /// Sends a command, with as much friction first as its harm calls for.
    fn attempt(&mut self, command: Command) -> Vec<Effect> {
        if !self.may(&command) {
            self.toast = Some((Tone::Bad, format!("That needs the {} permission.", command.permission())));
            return Vec::new();
        }
        match &command {
            Command::Retry { filter } | Command::Discard { filter } => {
                let count = Command::DeadLetters { filter: filter.clone(), limit: 0 };
                vec![Effect::Ask { purpose: Purpose::Count(Box::new(command)), command: count, reason: None }]
            }
            _ => self.confirm(command, None),
        }
    }

    fn confirm(&mut self, command: Command, count: Option<u64>) -> Vec<Effect> {
        match (question(&command, count), command.needs_reason()) {
            (None, false) => return vec![Effect::Ask { purpose: Purpose::Show, command, reason: None }],
            (Some(question), false) => self.mode = Mode::Confirm { question, command },
            (question, true) => self.prompt(Prompt::Reason { question: question.unwrap_or_default(), command }, ""),
        }
        Vec::new()
    }

    fn prompt(&mut self, prompt: Prompt, text: &str) {
        (self.mode, self.input) = (Mode::Type(prompt), Input::new(text.into()));
    }
}
