//! The `:` prompt: a view's name, a subcommand, or something to find.

use clap::{
    CommandFactory, Parser,
    error::{ContextKind, ErrorKind},
};
use crossterm::event::{KeyCode, KeyEvent};
use waypost_shared::command::{Command, Permission};

use super::{Completion, Deed, Effect, Mode, State, View};
use crate::{
    args::{Task, Typed, words},
    report::Tone,
};

impl State {
    pub(super) fn command_key(&mut self, key: KeyEvent, mut completion: Completion) {
        match key.code {
            KeyCode::Esc => {}
            KeyCode::Enter => {
                let line = self.command_line.enter().replace('\n', " ");
                self.run_line(&line);
            }
            KeyCode::Tab | KeyCode::BackTab => {
                if let Some(line) = completion.step(key.code == KeyCode::Tab) {
                    self.command_line.set(&line);
                }
                self.mode = Mode::Command(completion);
            }
            _ => {
                self.command_line.press(key);
                self.complete();
            }
        }
    }

    fn run_line(&mut self, line: &str) {
        if let Ok(view) = line.parse::<View>() {
            return self.switch(view);
        }
        let words = words(line);
        match (&words[..], Typed::try_parse_from(&words)) {
            ([], _) => {}
            (["q" | "quit"], _) => self.context.effects.push(Effect::Quit),
            (_, Ok(Typed { task })) => self.run_task(task),
            ([first, ..], Err(_)) if !is_a_subcommand(first) => self.find(&words.join(" "), line),
            (_, Err(error)) => {
                let text = error.to_string();
                if error.kind() == ErrorKind::DisplayHelp {
                    let lines = text.lines().map(String::from).collect();
                    return self.carry_out(Deed::ReadLines("Subcommands".into(), lines));
                }
                let said = text
                    .split("For more information")
                    .next()
                    .unwrap_or_default();
                self.give_back(line, Vec::from_iter(said.split_whitespace()).join(" "));
            }
        }
    }

    fn run_task(&mut self, task: Task) {
        let deed = match task {
            Task::Payments {
                filter, csv: true, ..
            } => Some(Deed::Export(filter.into())),
            Task::Payments { filter, .. } => Some(Deed::ListPayments(filter.into())),
            task => task.command().map(|command| match command.is_change() {
                true => Deed::change(command),
                false => Deed::Read(command),
            }),
        };
        match deed {
            Some(deed) => self.carry_out(deed),
            None => {
                let why = "That one writes a file, so run it from the shell.";
                self.context.say(Tone::Warning, why);
            }
        }
    }

    /// Opens the prompt again with a line that did nothing, so that it can be mended.
    pub(super) fn give_back(&mut self, line: &str, why: String) {
        self.command_line.show(line);
        self.mode = Mode::Command(Completion::default());
        self.context.say(Tone::Warning, why);
    }

    pub(super) fn not_found(&mut self, line: &str) {
        let mut why = String::from(match self.context.allows(Permission::Support) {
            Ok(()) => "That is no subcommand, and no show, customer or id has it.",
            Err(_) => {
                "That is no subcommand, and no show or product has it. To find a customer takes \
                 the support permission."
            }
        });
        let error = Typed::try_parse_from(words(line)).err();
        let like = error
            .as_ref()
            .and_then(|it| it.get(ContextKind::SuggestedSubcommand));
        if let Some(like) = like {
            why += &format!(" Did you mean: {like}?");
        } else if line.contains(' ') {
            why += " For a trip, put `plan` before it.";
        }
        self.give_back(line, why);
    }
}

pub fn is_a_subcommand(word: &str) -> bool {
    word == "help" || Typed::command().find_subcommand(word).is_some()
}

/// More words are a seat's name only if they have its number.
pub fn trace_of(line: &str) -> Command {
    match &words(line)[..] {
        [id, seat @ ..] if seat.concat().contains(char::is_numeric) => Command::Trace {
            id: (*id).into(),
            seat: Some(seat.join(" ")),
        },
        words => Command::Trace {
            id: words.join(" "),
            seat: None,
        },
    }
}
