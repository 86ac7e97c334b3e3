//! Requests that are made once, and what is done with their answers.

use std::collections::VecDeque;

use serde::Deserialize;
use serde_json::Value;
use waypost_shared::{
    command::{Blame, Command, Permission, Receipt},
    holds::Trace,
    payments::PaymentPage,
    queues::{DeadLetter, DeadLetters},
    topic::{Match, Matches},
};

use super::{Choice, Deed, Mode, Pending, State, retries::RetryWatch};
use crate::{
    friction::{as_previewed, question},
    link::{Ask, LinkError},
    report::{Tone, payments::Export},
    views::Details,
};

pub enum Errand {
    /// Learns what a command would touch, before asking about it.
    Previewing {
        command: Command,
        pending: Pending<Value>,
    },
    Changing(Box<Changes>),
    /// A command with a product's name, which may fit several.
    Naming {
        command: Command,
        pending: Pending<Value>,
    },
    Finding {
        text: String,
        /// As it was typed, to be given back if nothing is found.
        line: String,
        pending: Pending<Matches>,
    },
    /// What no search finds may still be an event's key, or a SKU and a seat.
    Tracing {
        line: String,
        command: Command,
        pending: Pending<Trace>,
    },
    Exporting {
        export: Export,
        pending: Pending<PaymentPage>,
    },
    Retrying(Box<RetryWatch>),
}

/// What follows a change.
pub enum After {
    Nothing,
    /// See whether these fail again.
    Retry(Vec<DeadLetter>),
}

/// Commands that are sent one after another.
pub struct Changes {
    pending: Pending<Receipt>,
    unsent: VecDeque<Command>,
    reason: Option<String>,
    done: usize,
    failures: Vec<String>,
    after: After,
}

impl State {
    pub(super) fn run_errands(&mut self) {
        for errand in std::mem::take(&mut self.errands) {
            match self.run(errand) {
                Ok(unfinished) => self.errands.extend(unfinished),
                Err(error) => self.context.say(Tone::Bad, error.to_string()),
            }
        }
    }

    /// Gives the errand back if its answer has yet to come.
    fn run(&mut self, mut errand: Errand) -> Result<Option<Errand>, LinkError> {
        // A dialog must not open under the fingers of somebody who is typing something else.
        let is_free = matches!(self.mode, Mode::Browse);
        match &mut errand {
            Errand::Previewing { command, pending } => {
                if let Some(preview) = pending.take().transpose()? {
                    if is_free {
                        self.previewed(command.clone(), &preview.reply);
                    }
                    return Ok(None);
                }
            }
            Errand::Naming { command, pending } => {
                if let Some(answer) = pending.take().transpose()? {
                    if is_free {
                        self.named(command, &answer.reply);
                    }
                    return Ok(None);
                }
            }
            Errand::Finding {
                text,
                line,
                pending,
            } => {
                if let Some(found) = pending.take() {
                    match found {
                        _ if !is_free => {}
                        Ok(found) => self.found(text, line, found.reply),
                        Err(error) => self.give_back(line, error.to_string()),
                    }
                    return Ok(None);
                }
            }
            Errand::Tracing {
                line,
                command,
                pending,
            } => {
                if let Some(traced) = pending.take() {
                    match traced {
                        _ if !is_free => {}
                        Ok(_) => self.show(Details::of_command(command.clone())),
                        Err(error) if is_of_the_request(&error) => self.not_found(line),
                        Err(error) => self.give_back(line, error.to_string()),
                    }
                    return Ok(None);
                }
            }
            Errand::Exporting { export, pending } => {
                if let Some(page) = pending.take().transpose()? {
                    let mut export = std::mem::take(export);
                    match export.add(page.reply) {
                        Ok(()) => self.export(export),
                        Err(why) => self.context.say(Tone::Bad, why),
                    }
                    return Ok(None);
                }
            }
            Errand::Changing(changes) => {
                if self.go_on_changing(changes) {
                    return Ok(None);
                }
            }
            Errand::Retrying(watch) => {
                if watch.look(&mut self.context) {
                    return Ok(None);
                }
            }
        }
        Ok(Some(errand))
    }

    fn previewed(&mut self, command: Command, preview: &Value) {
        let question = question(&command, preview);
        let is_for_letters = matches!(command, Command::Retry { .. } | Command::Discard { .. });
        let letters = DeadLetters::deserialize(preview)
            .unwrap_or_default()
            .letters;
        if is_for_letters && letters.is_empty() {
            return self.context.say(Tone::Plain, "No dead letter matches.");
        }
        if let Command::ReleaseHolder { holder } = &command
            && preview["holds"].as_array().is_some_and(Vec::is_empty)
        {
            let why = format!("{holder} has no live hold.");
            return self.context.say(Tone::Plain, why);
        }
        let command = as_previewed(command, &letters);
        let after = match command {
            Command::Retry { .. } => After::Retry(letters),
            _ => After::Nothing,
        };
        self.confirm(vec![command], question, after);
    }

    pub(super) fn change(&mut self, commands: Vec<Command>, reason: Option<String>, after: After) {
        let mut unsent = VecDeque::from(commands);
        let Some(first) = unsent.pop_front() else {
            return;
        };
        self.screen_mut().panes_mut().table_mut().clear_marks();
        self.context.say(Tone::Plain, "Working…");
        let pending = self.send_change(first, &reason);
        self.errands.push(Errand::Changing(Box::new(Changes {
            pending,
            unsent,
            reason,
            done: 0,
            failures: Vec::new(),
            after,
        })));
    }

    fn send_change(&mut self, command: Command, reason: &Option<String>) -> Pending<Receipt> {
        self.context.ask(Ask {
            reason: reason.clone(),
            ..command.into()
        })
    }

    /// Returns whether the last of them has been answered.
    fn go_on_changing(&mut self, changes: &mut Changes) -> bool {
        let Some(outcome) = changes.pending.take() else {
            return false;
        };
        match &outcome {
            Ok(_) => changes.done += 1,
            Err(error) => changes.failures.push(error.to_string()),
        }
        let done = changes.done;
        let all = done + changes.failures.len() + changes.unsent.len();
        if let Some(next) = changes.unsent.pop_front() {
            self.context
                .say(Tone::Plain, format!("Working… {done} of {all}"));
            changes.pending = self.send_change(next, &changes.reason);
            return false;
        }

        self.context.changes += 1;
        match (outcome, changes.failures.first()) {
            (_, Some(why)) if all == 1 => self.context.say(Tone::Bad, why),
            (_, Some(why)) => {
                let message = format!("Only {done} of {all} were done. The first failure: {why}");
                self.context.say(Tone::Bad, message);
            }
            (Ok(received), None) if all == 1 => self.acknowledge(received.reply),
            _ => self.context.say(Tone::Good, format!("All {all} are done.")),
        }
        if let After::Retry(letters) = &mut changes.after
            && done > 0
        {
            let watch = RetryWatch::new(std::mem::take(letters), self.context.now());
            self.errands.push(Errand::Retrying(Box::new(watch)));
        }
        true
    }

    /// A token is given only once, so it stays on the screen until it is closed.
    fn acknowledge(&mut self, receipt: Receipt) {
        let Some(token) = receipt.token else {
            return self.context.say(Tone::Good, receipt.message);
        };
        self.context.toast = None;
        let lines = vec![receipt.message, format!("Token: {token}")];
        self.carry_out(Deed::ReadLines("Hold".into(), lines));
    }

    fn named(&mut self, command: &Command, answer: &Value) {
        let matches = Vec::<Match>::deserialize(&answer["matches"]).unwrap_or_default();
        if matches.is_empty() {
            return self.show(Details::of_command(command.clone()));
        }
        let choice = |it: Match| {
            let product = it.topic.id().unwrap_or_default().to_owned();
            let exact = match command {
                Command::Why { id, .. } => Command::Why {
                    id: *id,
                    product: product.clone(),
                },
                _ => Command::CompareProduct {
                    product_id: product.clone(),
                },
            };
            Choice {
                key: None,
                label: it.detail,
                detail: product,
                deed: Deed::Read(exact),
            }
        };
        self.offer("Which product?", matches.into_iter().map(choice).collect());
    }

    pub(super) fn find(&mut self, text: &str, line: &str) {
        let pending = self.context.ask(Command::Find {
            text: text.into(),
            customers: self.context.allows(Permission::Support).is_ok(),
        });
        self.errands.push(Errand::Finding {
            text: text.into(),
            line: line.into(),
            pending,
        });
    }

    fn found(&mut self, text: &str, line: &str, mut found: Matches) {
        match found.matches.len() {
            0 if self.context.allows(Permission::Support).is_err() => self.not_found(line),
            0 => {
                let command = super::prompt::trace_of(line);
                let pending = self.context.ask(command.clone());
                let line = line.into();
                self.errands.push(Errand::Tracing {
                    line,
                    command,
                    pending,
                });
            }
            1 => self.open(found.matches.remove(0).topic),
            count => {
                let more = if found.has_more { " or more" } else { "" };
                let matches = found.matches.into_iter();
                let choices = matches.map(|it| Choice::of_topic(it.topic, it.detail));
                self.offer(&format!("{count}{more} match {text}"), choices.collect());
            }
        }
    }

    pub(super) fn export(&mut self, export: Export) {
        let Some(command) = export.next_page() else {
            let time = self.context.now().with_timezone(&self.context.zone());
            return self.carry_out(Deed::Save {
                name: format!("payments-{}.csv", time.format("%Y%m%d-%H%M%S")),
                contents: export.csv(self.context.zone()),
            });
        };
        let progress = format!("Exporting… {} lines so far", export.lines.len());
        self.context.say(Tone::Plain, progress);
        let pending = self.context.ask(command);
        self.errands.push(Errand::Exporting { export, pending });
    }
}

fn is_of_the_request(error: &LinkError) -> bool {
    let LinkError::Failed(failure) = error else {
        return false;
    };
    matches!(failure.blame(), Blame::UnknownThing | Blame::BadRequest)
}
