//! What the console knows, and what each event does to it.
//!
//! It is pure: I/O comes in as events and goes out as effects. This folder has what all views
//! share, and each view keeps its own state in `views`.

mod actions;
mod completion;
mod context;
mod deeds;
mod errands;
mod feed;
mod keys;
mod prompt;
mod retries;
mod typing;

use std::path::PathBuf;

use crossterm::event::KeyEvent;
use waypost_shared::{
    Instant,
    command::{Command, Permission},
    status::Summary,
};

pub use self::{
    actions::{Action, Choice, Deed, Proposal},
    completion::Completion,
    context::{Context, Pending, Ticket},
    feed::{Feed, Freshness},
};
use self::{errands::Errand, typing::Digits};
pub use crate::args::View;
use crate::{
    friction::{Name, Question},
    link::{Answer, Ask, LinkError},
    report::Tone,
    views::{Details, Screen, Views},
    widgets::field::Field,
};

pub enum Event {
    /// The keys that arrived at one moment.
    Keys(Vec<KeyEvent>),
    Paste(String),
    Resize(u16, u16),
    Tick,
    Connected {
        now: Instant,
        permission: Permission,
    },
    Disconnected(LinkError),
    Summary(Box<Summary>),
    Progress(Ticket, String),
    Answer(Ticket, Result<Answer, LinkError>),
    Saved(Result<PathBuf, String>),
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    Ask(Ticket, Box<Ask>),
    Copy(String),
    /// Writes a new file in the current folder.
    Save {
        name: String,
        contents: Vec<u8>,
    },
    Quit,
}

/// Who has the keyboard. A dialog keeps its commands, so its target stays the same as rows move
/// behind it.
#[derive(Default)]
pub(crate) enum Mode {
    /// The view, or the details.
    #[default]
    Browse,
    Filter,
    Command(Completion),
    Confirm(Dialog),
    Menu {
        title: String,
        choices: Vec<Choice>,
        at: usize,
    },
    /// `q` was pressed where it may have been the start of a sentence.
    Quitting,
}

pub(crate) struct Dialog {
    pub question: Question,
    pub commands: Vec<Command>,
    pub step: Step,
    /// The first line shown of what it touches.
    pub scroll: usize,
    pub after: errands::After,
}

/// What a dialog waits for.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    YesOrNo,
    Name(Name),
    Reason,
}

pub struct State {
    pub context: Context,
    pub(crate) view: View,
    pub(crate) views: Views,
    pub(crate) mode: Mode,
    /// The last is shown, and going back leads to the one before it.
    pub(crate) details: Vec<Details>,
    /// The keyboard is in the details, and not in the view.
    pub(crate) is_reading: bool,
    /// For a filter or a dialog.
    pub(crate) input: Field,
    pub(crate) command_line: Field,
    errands: Vec<Errand>,
    digits: Digits,
}

impl State {
    pub fn new(namespace: String, view: View, local_now: Instant) -> Self {
        let mut state = Self {
            context: Context::new(namespace, local_now),
            view,
            views: Views::default(),
            mode: Mode::Browse,
            details: Vec::new(),
            is_reading: false,
            input: Field::default(),
            command_line: Field::default(),
            errands: Vec::new(),
            digits: Digits::default(),
        };
        state.switch(view);
        state
    }

    pub fn update(&mut self, event: Event) -> Vec<Effect> {
        let context = &mut self.context;
        match event {
            Event::Keys(keys) => self.keys(&keys),
            Event::Paste(text) => self.paste(&text),
            Event::Resize(columns, rows) => context.size = (columns, rows),
            Event::Tick => {
                let now = context.now();
                context.toast.take_if(|toast| toast.until < now);
            }
            Event::Connected { now, permission } => {
                context.skew = now - context.local_now;
                context.permission = Some(permission);
                context.unreachable = None;
            }
            Event::Disconnected(why) => context.unreachable = Some(why),
            Event::Summary(_) if context.frozen_at.is_some() => {}
            Event::Summary(summary) => context.summary = Some(*summary),
            Event::Progress(ticket, stage) => context.note_stage(ticket, stage),
            Event::Answer(ticket, result) => context.deliver(ticket, result),
            Event::Saved(Ok(path)) => context.say(Tone::Good, format!("Saved {}", path.display())),
            Event::Saved(Err(why)) => context.say(Tone::Bad, why),
        }
        self.run_errands();
        self.refresh();
        std::mem::take(&mut self.context.effects)
    }

    /// Only what is on the screen asks for anything.
    fn refresh(&mut self) {
        let screen = self.views.get_mut(self.view);
        screen.refresh(&mut self.context);
        let has_keyboard = !self.is_reading && !screen.is_typing();
        screen.panes_mut().has_keyboard = has_keyboard;
        if let Some(details) = self.details.last_mut() {
            details.refresh(&mut self.context);
        }
    }

    pub(crate) fn screen(&self) -> &dyn Screen {
        self.views.get(self.view)
    }

    fn screen_mut(&mut self) -> &mut dyn Screen {
        self.views.get_mut(self.view)
    }

    /// The details, while they have the keyboard.
    pub(crate) fn reading(&self) -> Option<&Details> {
        self.details.last().filter(|_| self.is_reading)
    }

    fn switch(&mut self, view: View) {
        self.view = view;
        self.details.clear();
        self.is_reading = false;
        if view == View::Plans {
            self.views.plans.start_typing();
        }
    }
}
