//! The one table of actions. Keys, the `.` menu, the footer and the help all come from it.

use waypost_shared::{catalog::source_of, command::Command, queues::LetterFilter};

use super::{State, View};
use crate::report::{Page, Subject};

#[derive(Debug, Clone)]
pub enum Deed {
    /// One command, or one for each marked row.
    Send(Vec<Command>),
    /// Opens the `:` prompt with this typed, for a command that needs more words.
    Begin(String),
}

#[derive(Debug)]
pub struct Action {
    pub key: char,
    pub label: &'static str,
    /// What it would do to this row of this view, if it applies there.
    deed: fn(&State, Option<&Subject>) -> Option<Deed>,
}

/// `when VIEW` is an action of the whole view; a pattern makes it one of the rows that match.
macro_rules! action {
    ($key:literal, $label:literal, when $view:ident => $command:expr) => {
        Action { key: $key, label: $label, deed: |state, _| (state.view == View::$view).then(|| send($command)) }
    };
    ($key:literal, $label:literal, $state:ident, $row:pat $(if $guard:expr)? => $deed:expr) => {
        Action { key: $key, label: $label, deed: |$state, subject| match subject? { $row $(if $guard)? => Some($deed), _ => None } }
    };
}

fn letters(subject: &Subject) -> LetterFilter {
    match subject {
        Subject::Letter(letter) => LetterFilter {
            queue: Some(letter.queue.clone()),
            ids: vec![letter.id.clone()],
            ..LetterFilter::default()
        },
        Subject::Cause(cause) => LetterFilter {
            queue: Some(cause.queue.clone()),
            cause: Some(cause.cause.clone()),
            ..LetterFilter::default()
        },
        _ => LetterFilter::default(),
    }
}

fn send(command: Command) -> Deed {
    Send(vec![command])
}

fn is_paused(state: &State, job: &String) -> bool {
    state
        .summary
        .as_ref()
        .is_some_and(|summary| summary.paused.contains(job))
}

use Deed::{Begin, Send};
use Subject::{Cause, Hold, Job, Letter, Lock, PlanRun, Product, Snapshot};

/// Enter does a row's first action if that changes nothing.
#[rustfmt::skip]
pub static ACTIONS: [Action; 26] = [
    action!('t', "trace", _s, Hold(hold) => send(Command::Trace { id: hold.hold_id.to_string(), seat: None })),
    action!('s', "seat map", _s, Hold(hold) => send(Command::Availability { sku_id: hold.items.first()?.sku_id.clone() })),
    action!('e', "extend", _s, Hold(hold) => send(Command::ExtendHold { hold_id: hold.hold_id, ttl_secs: 900 })),
    action!('x', "release", _s, Hold(hold) => send(Command::ReleaseHold { hold_id: hold.hold_id })),
    action!('x', "break lock", _s, Lock(lock) => send(Command::ReleaseLock { lock: lock.clone() })),
    action!('z', "pause", state, Job(job) if !is_paused(state, job) => send(Command::Pause { job: job.clone() })),
    action!('z', "resume", state, Job(job) if is_paused(state, job) => send(Command::Resume { job: job.clone() })),
    action!('e', "replay", _s, Job(job) => Begin(format!("replay {} --from ", waypost_shared::ids::JobName::from(job.as_str()).source()?))),
    action!('c', "compare source", _s, Job(job) => send(Command::CompareSource { source: source_of(job)?.into(), allow_removals: false })),
    action!('o', "payload", _s, Letter(letter) => send(Command::DeadLetter { queue: letter.queue.clone(), id: letter.id.clone() })),
    action!('r', "retry", _s, row @ (Letter(_) | Cause(_)) => send(Command::Retry { filter: letters(row) })),
    action!('n', "retry recent", _s, Cause(cause) => Begin(format!("retry --queue {} --cause {} --since 12h", cause.queue, cause.cause))),
    action!('x', "discard", _s, row @ (Letter(_) | Cause(_)) => send(Command::Discard { filter: letters(row) })),
    action!('o', "compare", _s, Product(id) => send(Command::CompareProduct { product_id: id.clone() })),
    action!('e', "index again", _s, Product(id) => send(Command::ReindexProduct { product_id: id.clone() })),
    action!('s', "restore snapshot", _s, Snapshot(name) => send(Command::Restore { snapshot: name.clone() })),
    action!('t', "plans and trace", _s, PlanRun(id) => send(Command::PlanRun { id: *id })),
    action!('c', "still bookable?", _s, PlanRun(id) => send(Command::Recheck { id: *id })),
    action!('w', "why this product?", _s, PlanRun(id) => Begin(format!("why {id} "))),
    action!('v', "revise a plan", _s, PlanRun(id) => Begin(format!("revise {id} 1 "))),
    action!('h', "hold a plan", _s, PlanRun(id) => Begin(format!("hold-plan {id} 1 "))),
    action!('r', "reindex", when Index => Command::Reindex),
    action!('c', "cancel rebuild", when Index => Command::CancelRebuild),
    action!('b', "roll back", when Index => Command::Rollback),
    Action { key: 'w', label: "why missing?", deed: |state, _| (state.view == View::Index).then(|| Begin("compare ".into())) },
    action!('a', "audit", when Index => Command::Audit { repair: true }),
];

impl State {
    /// The actions that apply now and that this user may take. With rows marked, those are the changes that apply to all.
    pub fn actions(&self, page: &Page) -> Vec<(&'static Action, Deed)> {
        let rows = page.lines.iter().filter_map(|line| line.target.as_ref());
        let marked: Vec<_> = rows
            .filter(|(id, _)| self.pane().marked.contains(id))
            .map(|(_, subject)| subject)
            .collect();
        let just_planned = self
            .pane()
            .typed
            .as_ref()
            .and_then(|(_, reply)| reply["id"].as_str()?.parse().ok())
            .map(PlanRun);
        let subject = self
            .selection(page)
            .map(|(.., subject)| subject)
            .or(just_planned.filter(|_| self.pane().selected.is_none()));
        let deed = |action: &Action| match &marked[..] {
            [] if self.pane().marked.is_empty() => (action.deed)(self, subject.as_ref()),
            // The marked rows have gone, and the selected one was never meant.
            [] => (action.deed)(self, None),
            marked => {
                let change = |row: &&Subject| match (action.deed)(self, Some(row))? {
                    Send(mut commands) if (action.deed)(self, None).is_none() => {
                        commands.pop().filter(Command::is_change)
                    }
                    _ => None,
                };
                marked.iter().map(change).collect::<Option<_>>().map(Send)
            }
        };
        let applying = ACTIONS
            .iter()
            .filter_map(|action| Some((action, deed(action)?)));
        applying
            .filter(|(_, deed)| !matches!(deed, Send(commands) if !self.may(&commands[0])))
            .collect()
    }
}
