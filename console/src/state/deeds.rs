//! Carries out what an action, a choice or a typed command asks for.

use waypost_shared::{
    command::{Command, Permission},
    payments::{PaymentFilter, Scope},
    topic::Topic,
};

use super::{
    Choice, Completion, Deed, Dialog, Effect, Mode, Proposal, State, Step, View,
    actions::Common,
    errands::{After, Errand},
};
use crate::{
    friction::{Question, preview, question, typed_name},
    report::{Tone, payments::Export},
    views::Details,
};

/// How far going back can lead.
const MOST_DETAILS: usize = 20;

impl State {
    pub(super) fn carry_out(&mut self, deed: Deed) {
        if let Err(why) = self.context.allows(deed.permission()) {
            return self.context.say(Tone::Warning, why);
        }
        match deed {
            Deed::Propose(proposal) => self.propose(proposal),
            Deed::Read(command) => self.read(command),
            Deed::ReadEvent(event) => self.show(Details::of_event(*event, self.context.now())),
            Deed::ReadLines(title, lines) => {
                self.show(Details::of_lines(&title, lines, self.context.now()))
            }
            Deed::Open(topic) => self.open(topic),
            Deed::List(view, filter) => {
                self.switch(view);
                self.screen_mut().panes_mut().set_filter(&filter);
            }
            Deed::ListPayments(filter) => {
                self.switch(View::Payments);
                self.views.payments.list(filter);
            }
            Deed::Begin(text) => {
                self.command_line.set(&text);
                self.mode = Mode::Command(Completion::default());
            }
            Deed::Copy { what, text } => {
                self.context.say(Tone::Good, format!("Copied {what}"));
                self.context.effects.push(Effect::Copy(text));
            }
            Deed::Save { name, contents } => {
                self.context.effects.push(Effect::Save { name, contents })
            }
            Deed::Export(filter) => self.export(Export::new(filter)),
            Deed::Own(key) => match self.details.last_mut().filter(|_| self.is_reading) {
                Some(details) => details.act(key),
                None => self.views.get_mut(self.view).act(key, &mut self.context),
            },
            Deed::Common(what) => self.do_common(what),
        }
    }

    fn do_common(&mut self, what: Common) {
        let table = self.views.get_mut(self.view).panes_mut().table_mut();
        match what {
            Common::Mark => table.toggle_mark(),
            Common::MarkAll => table.toggle_all_marks(),
            Common::Sort => table.sort_by_next_column(),
            Common::Reverse => table.reverse(),
            Common::Group => table.group_by_next_column(),
            Common::Follow => {
                let topics = self.topics().into_iter();
                let choices = topics.map(|topic| Choice::of_topic(topic, String::new()));
                self.offer("Follow or copy", choices.collect());
            }
            Common::Filter => {
                let filter = match self.reading() {
                    Some(_) => "",
                    None => self.screen().panes().filter(),
                };
                let filter = filter.to_owned();
                self.input.set(&filter);
                self.mode = Mode::Filter;
            }
            Common::NextPane => self.turn(1),
            Common::Freeze => {
                self.context.frozen_at = self.context.frozen_at.xor(Some(self.context.now()));
            }
        }
    }

    /// With details open, the focus goes between them and the list.
    pub(super) fn turn(&mut self, step: isize) {
        if !self.details.is_empty() {
            self.is_reading = !self.is_reading;
        } else if !self.screen_mut().panes_mut().turn(step) {
            self.context.say(Tone::Plain, "This view has one pane.");
        }
    }

    pub(super) fn offer(&mut self, title: &str, choices: Vec<Choice>) {
        self.mode = Mode::Menu {
            title: title.into(),
            choices,
            at: 0,
        };
    }

    pub(super) fn show(&mut self, details: Details) {
        if !self.is_reading {
            self.details.clear();
        }
        self.details
            .drain(..self.details.len().saturating_sub(MOST_DETAILS));
        self.details.push(details);
        self.is_reading = true;
    }

    pub(super) fn open(&mut self, topic: Topic) {
        if let Some(details) = Details::of_topic(&topic, &self.context) {
            return self.show(details);
        }
        match topic {
            Topic::Showing { id } => {
                self.switch(View::Showing);
                self.views.showing.open(id, None);
            }
            Topic::Seat { sku_id, seat } => {
                self.switch(View::Showing);
                self.views.showing.open(sku_id, Some(seat));
            }
            Topic::Payer { id } => self.carry_out(Deed::ListPayments(PaymentFilter {
                text: id,
                ..PaymentFilter::default()
            })),
            Topic::Refunds => {
                self.switch(View::Payments);
                self.views.payments.list(PaymentFilter {
                    scope: Scope::Owed,
                    ..PaymentFilter::default()
                });
            }
            Topic::PlanRun { id } => match (id.parse(), self.context.allows(Permission::Support)) {
                (Ok(id), Ok(())) => {
                    self.switch(View::Plans);
                    self.views.plans.load(id, &mut self.context);
                }
                (_, Err(why)) => self.context.say(Tone::Warning, why),
                (Err(_), _) => self.context.say(Tone::Bad, format!("{id} is no run's id.")),
            },
            Topic::Job { id } => {
                self.switch(View::Overview);
                self.views.overview.show_job(Some(&id));
            }
            Topic::Workers => {
                self.switch(View::Overview);
                self.views.overview.show_job(None);
            }
            Topic::Letters => {
                self.switch(View::Queues);
                self.views.queues.show_letters();
            }
            Topic::Queues => self.switch(View::Queues),
            Topic::Index => self.switch(View::Index),
            _ => self
                .context
                .say(Tone::Warning, "To open that, upgrade waypost."),
        }
    }

    /// A question goes to the view that shows its answer best.
    fn read(&mut self, command: Command) {
        match command {
            Command::Showing { sku_id }
            | Command::Hall { sku_id }
            | Command::Availability { sku_id } => self.open(Topic::Showing { id: sku_id }),
            Command::Holder { holder: id, .. } => self.open(Topic::Holder { id }),
            Command::Find { text, .. } => self.find(&text, &text),
            Command::Plan { .. } | Command::Revise { .. } => {
                self.switch(View::Plans);
                self.views.plans.send(command, &mut self.context);
            }
            Command::Why { .. } | Command::CompareProduct { .. } => {
                let pending = self.context.ask(command.clone());
                self.errands.push(Errand::Naming { command, pending });
            }
            _ => self.show(Details::of_command(command)),
        }
    }

    fn propose(&mut self, proposal: Proposal) {
        let first = &proposal.commands[0];
        if let (None, Some(query)) = (&proposal.question, preview(first)) {
            let pending = self.context.ask(query);
            let command = first.clone();
            return self.errands.push(Errand::Previewing { command, pending });
        }
        let question = proposal
            .question
            .or_else(|| question(first, &serde_json::Value::Null));
        self.confirm(proposal.commands, question, After::Nothing);
    }

    pub(super) fn confirm(
        &mut self,
        commands: Vec<Command>,
        question: Option<Question>,
        after: After,
    ) {
        let first = &commands[0];
        let step = match (typed_name(first), first.needs_reason()) {
            (Some(name), _) => Step::Name(name),
            (None, true) => Step::Reason,
            (None, false) if question.is_some() => Step::YesOrNo,
            (None, false) => return self.change(commands, None, after),
        };
        self.input.set("");
        self.mode = Mode::Confirm(Dialog {
            question: question.unwrap_or_default(),
            commands,
            step,
            scroll: 0,
            after,
        });
    }
}
