//! What the console knows and what each event does to it. It is pure: I/O comes in as events and goes out as effects.

pub mod actions;
mod friction;
mod keys;
mod pages;

use std::collections::{HashMap, HashSet, VecDeque};

use crossterm::event::KeyEvent;
pub use friction::{informed_question, preview, question, typed_name};
use serde_json::Value;
use tui_input::Input;
use waypost_shared::{
    Instant,
    command::{Blame, Command, Permission},
    queues::LetterFilter,
    status::{SILENCE_SECS, Summary},
};

pub use crate::args::View;
use crate::{link::LinkError, report::Tone};

const HISTORY: usize = 60;
const HOLDS_A_PAGE: u32 = 200;

#[expect(clippy::large_enum_variant, reason = "a few events a second")]
pub enum Event {
    Key(KeyEvent),
    Paste(String),
    Resize(u16, u16),
    Tick,
    Connected {
        now: Instant,
        permission: Permission,
    },
    Disconnected(LinkError),
    Summary(Box<Summary>),
    Progress(String),
    Answer {
        purpose: Purpose,
        command: Command,
        result: Result<Value, LinkError>,
    },
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    Ask {
        purpose: Purpose,
        command: Command,
        reason: Option<String>,
    },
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
    /// How much this command would touch, before asking to confirm it.
    Count(Box<Command>),
    /// One reading of a pasted id, with the readings to try next.
    Guess(Vec<Command>),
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
        commands: Vec<Command>,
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
    Name {
        question: String,
        name: friction::Name,
        commands: Vec<Command>,
    },
    Reason {
        question: String,
        commands: Vec<Command>,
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
    pub marked: HashSet<String>,
    /// How many holds come before the page shown.
    pub offset: u32,
    pub list: Option<(Command, Result<Value, String>)>,
    pub typed: Option<(Command, Value)>,
}

pub struct State {
    pub view: View,
    pub mode: Mode,
    pub input: Input,
    pub panes: HashMap<View, Pane>,
    pub summary: Option<Summary>,
    /// Live holds, events a second, and the outboxes' and the index's lag in seconds, once for each summary.
    pub history: VecDeque<[u64; 4]>,
    pub permission: Option<Permission>,
    pub unreachable: Option<LinkError>,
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
            mode: if view == View::Plans {
                Mode::Type(Prompt::Box)
            } else {
                Mode::Browse
            },
            input: Input::default(),
            panes: View::ALL
                .iter()
                .map(|view| (*view, Pane::default()))
                .collect(),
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
        self.summary.as_ref().is_some_and(|summary| {
            !summary.workers.is_empty() && (now - summary.at).num_seconds() < SILENCE_SECS
        })
    }

    pub fn update(&mut self, event: Event) -> Vec<Effect> {
        match event {
            Event::Key(key) => return self.key(key),
            Event::Paste(text) => self.paste(&text),
            Event::Resize(width, height) => self.size = (width.into(), height.into()),
            Event::Tick => return self.refresh(),
            Event::Connected { now, permission } => {
                (self.skew, self.permission, self.unreachable) =
                    (now - self.local_now, Some(permission), None)
            }
            Event::Disconnected(why) => self.unreachable = Some(why),
            Event::Summary(_) if self.frozen_at.is_some() => {}
            Event::Summary(summary) => {
                let sources = || summary.sources.iter();
                self.history.push_back([
                    summary.holds.active,
                    sources()
                        .map(|source| source.out_per_sec)
                        .sum::<f64>()
                        .round() as u64,
                    sources()
                        .filter_map(|source| source.oldest_age_secs)
                        .fold(0.0, f64::max) as u64,
                    summary
                        .index
                        .behind_since
                        .map_or(0, |since| (summary.at - since).num_seconds().max(0) as u64),
                ]);
                self.history
                    .drain(..self.history.len().saturating_sub(HISTORY));
                if self.summary.replace(*summary).is_none() {
                    return self.refresh();
                }
            }
            Event::Progress(stage) => self
                .stages
                .iter_mut()
                .filter(|stages| stages.last() != Some(&stage))
                .for_each(|stages| stages.push(stage.clone())),
            Event::Answer {
                purpose,
                command,
                result,
            } => return self.answered(purpose, command, result),
        }
        Vec::new()
    }

    /// Asks for the current view's list, unless the last request is still out.
    fn refresh(&mut self) -> Vec<Effect> {
        let command = match self.view {
            View::Overview | View::Locks => return Vec::new(),
            View::Holds => Command::Holds {
                filter: self.pane().filter.clone(),
                offset: self.pane().offset,
                limit: HOLDS_A_PAGE,
            },
            View::Queues => Command::DeadLetters {
                filter: LetterFilter::default(),
                limit: 100,
            },
            View::Index => Command::Rebuilds { limit: 20 },
            View::Plans => Command::Plans { limit: 30 },
            View::Activity => Command::Activity { limit: 200 },
        };
        let possible = self.has_worker()
            && self.unreachable.is_none()
            && self.frozen_at.is_none()
            && self.may(&command);
        let ask = Effect::Ask {
            purpose: Purpose::List(self.view),
            command,
            reason: None,
        };
        Vec::from_iter((possible && self.fetching.insert(self.view)).then_some(ask))
    }

    pub fn may(&self, command: &Command) -> bool {
        self.permission
            .is_none_or(|permission| command.permission() <= permission)
    }

    fn answered(
        &mut self,
        purpose: Purpose,
        command: Command,
        result: Result<Value, LinkError>,
    ) -> Vec<Effect> {
        if matches!(command, Command::Plan { .. }) {
            self.stages = None;
        }
        match (purpose, result) {
            (Purpose::List(view), result) => {
                self.fetching.remove(&view);
                if self.frozen_at.is_none() {
                    self.pane_of(view).list =
                        Some((command, result.map_err(|error| error.to_string())));
                }
            }
            (Purpose::Guess(rest), Err(LinkError::Failed(failure)))
                if matches!(failure.blame(), Blame::UnknownThing | Blame::BadRequest) =>
            {
                return self.guess(rest);
            }
            (_, Err(error)) => self.toast = Some((Tone::Bad, error.to_string())),
            (Purpose::Typed(view), Ok(reply)) => {
                let pane = self.pane_of(view);
                (pane.typed, pane.scroll, pane.selected) = (Some((command, reply)), 0, None);
            }
            (Purpose::Count(command), Ok(reply)) if matches!(self.mode, Mode::Browse) => {
                return self.confirm(vec![*command], &reply);
            }
            (Purpose::Count(_), Ok(_)) => {}
            (Purpose::Show, Ok(reply)) if command.is_change() && reply["token"].is_null() => {
                self.toast = Some((
                    Tone::Good,
                    reply["message"].as_str().unwrap_or_default().into(),
                ));
                return self.refresh();
            }
            (Purpose::Show | Purpose::Guess(_), Ok(reply)) => {
                self.mode = Mode::Read {
                    what: Reading::Reply(Box::new(command), reply),
                    scroll: 0,
                }
            }
        }
        Vec::new()
    }

    fn guess(&mut self, mut readings: Vec<Command>) -> Vec<Effect> {
        readings.retain(|reading| self.may(reading));
        if readings.is_empty() {
            let seen = if self.permission == Some(Permission::View) {
                "SKU or product"
            } else {
                "order, hold, payment, plan run, SKU or product"
            };
            self.toast = Some((
                Tone::Warning,
                format!("That is no command, and no {seen} that is known."),
            ));
            return Vec::new();
        }
        vec![Effect::Ask {
            command: readings.remove(0),
            purpose: Purpose::Guess(readings),
            reason: None,
        }]
    }

    fn prompt(&mut self, prompt: Prompt, text: &str) {
        (self.mode, self.input) = (Mode::Type(prompt), Input::new(text.into()));
    }
}
