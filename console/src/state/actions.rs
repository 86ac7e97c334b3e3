//! The one table of actions. Keys, the `.` menu, the footer and the help all come from it.

use waypost_shared::{command::Command, queues::LetterFilter};

use super::{State, View};
use crate::report::Subject;

#[derive(Debug, Clone)]
pub enum Deed {
    Send(Command),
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
        Action { key: $key, label: $label, deed: |state, _| (state.view == View::$view).then(|| Deed::Send($command)) }
    };
    ($key:literal, $label:literal, $state:ident, $row:pat $(if $guard:expr)? => $deed:expr) => {
        Action { key: $key, label: $label, deed: |$state, subject| match subject? { $row $(if $guard)? => Some($deed), _ => None } }
    };
}

fn letters(subject: &Subject) -> LetterFilter {
    match subject {
        Subject::Letter(letter) => {
            LetterFilter { queue: Some(letter.queue.clone()), ids: vec![letter.id.clone()], ..LetterFilter::default() }
        }
        Subject::Cause(cause) => LetterFilter {
            queue: Some(cause.queue.clone()),
            cause: Some(cause.cause.clone()),
            ..LetterFilter::default()
        },
        _ => LetterFilter::default(),
    }
}

fn is_paused(state: &State, job: &String) -> bool {
    state.summary.as_ref().is_some_and(|summary| summary.paused.contains(job))
}

use Deed::{Begin, Send};
use Subject::{Cause, Hold, Job, Letter, Lock, PlanRun, Product, Snapshot};

/// Enter does a row's first action if that changes nothing.
#[rustfmt::skip]
pub static ACTIONS: [Action; 22] = [
    action!('t', "trace", _s, Hold(hold) => Send(Command::Trace { id: hold.hold_id.to_string(), seat: None })),
    action!('s', "seat map", _s, Hold(hold) => Send(Command::Availability { sku_id: hold.items.first()?.sku_id.clone() })),
    action!('e', "extend", _s, Hold(hold) => Send(Command::ExtendHold { hold_id: hold.hold_id, ttl_secs: 900 })),
    action!('x', "release", _s, Hold(hold) => Send(Command::ReleaseHold { hold_id: hold.hold_id })),
    action!('x', "break lock", _s, Lock(lock) => Send(Command::ReleaseLock { lock: lock.clone() })),
    action!('z', "pause", state, Job(job) if !is_paused(state, job) => Send(Command::Pause { job: job.clone() })),
    action!('z', "resume", state, Job(job) if is_paused(state, job) => Send(Command::Resume { job: job.clone() })),
    action!('e', "replay", _s, Job(job) => Begin(format!("replay {} --from ", job.strip_prefix("outbox:")?))),
    action!('o', "payload", _s, Letter(letter) => Send(Command::DeadLetter { queue: letter.queue.clone(), id: letter.id.clone() })),
    action!('r', "retry", _s, row @ (Letter(_) | Cause(_)) => Send(Command::Retry { filter: letters(row) })),
    action!('x', "discard", _s, row @ (Letter(_) | Cause(_)) => Send(Command::Discard { filter: letters(row) })),
    action!('o', "compare", _s, Product(id) => Send(Command::CompareProduct { product_id: id.clone() })),
    action!('e', "index again", _s, Product(id) => Send(Command::ReindexProduct { product_id: id.clone() })),
    action!('s', "restore snapshot", _s, Snapshot(name) => Send(Command::Restore { snapshot: name.clone() })),
    action!('t', "plans and trace", _s, PlanRun(id) => Send(Command::PlanRun { id: *id })),
    action!('c', "still bookable?", _s, PlanRun(id) => Send(Command::Recheck { id: *id })),
    action!('w', "why this product?", _s, PlanRun(id) => Begin(format!("why {id} "))),
    action!('h', "hold a plan", _s, PlanRun(id) => Begin(format!("hold-plan {id} 1 "))),
    action!('r', "reindex", when Index => Command::Reindex),
    action!('c', "cancel rebuild", when Index => Command::CancelRebuild),
    action!('b', "roll back", when Index => Command::Rollback),
    action!('a', "audit", when Index => Command::Audit { repair: true }),
];

impl State {
    /// The actions that apply now and that this user may take.
    pub fn actions(&self, subject: Option<&Subject>) -> Vec<(&'static Action, Deed)> {
        let applying = ACTIONS.iter().filter_map(|action| Some((action, (action.deed)(self, subject)?)));
        applying.filter(|(_, deed)| !matches!(deed, Send(command) if !self.may(command))).collect()
    }
}

/// What to ask before a command that is costly or cannot be undone. `count` is how many dead letters it touches.
pub fn question(command: &Command, count: Option<u64>) -> Option<String> {
    let count = count.map_or("these".into(), |count| count.to_string());
    Some(match command {
        Command::Reindex => "Rebuild the search index now?".into(),
        Command::CancelRebuild => "Cancel the running rebuild?".into(),
        Command::Rollback => "Move search back to the previous index?".into(),
        Command::Restore { snapshot } => format!("Replace the live index with one restored from {snapshot}?"),
        Command::Retry { .. } => format!("Retry {count} dead letters?"),
        Command::Discard { .. } => format!("Delete {count} dead letters for good?"),
        Command::Replay { source, .. } => format!("Send events of {source} again? Consumers will see them twice."),
        Command::ReleaseHold { hold_id } => format!("Release hold {hold_id}? The customer loses its items."),
        Command::ReleaseLock { lock } => format!("Take {lock} away from its owner?"),
        Command::CancelOrder { order_no } => format!("Cancel order {order_no} and put its stock back on sale?"),
        _ => return None,
    })
}
