//! A question that a pane keeps asking, and its latest answer.

use std::time::Duration;

use chrono::TimeDelta;
use serde::de::DeserializeOwned;
use waypost_shared::{Instant, command::Command};

use super::{Context, Pending};
use crate::link::Ask;

/// A tick that comes a little early still finds the question due.
const SLACK: TimeDelta = TimeDelta::milliseconds(150);
/// The next question waits this many times as long as the last one took, so that a costly one takes
/// only a small share of a server's time.
const REST_PER_WORK: i32 = 4;
const LONGEST_REST: TimeDelta = TimeDelta::seconds(20);
const RETRY_AFTER: TimeDelta = TimeDelta::seconds(2);

/// How old a pane's data is, and why it is no newer.
#[derive(Debug, Clone, Default)]
pub struct Freshness {
    pub made_at: Option<Instant>,
    /// `None` for data that is not renewed.
    pub every: Option<TimeDelta>,
    pub trouble: Option<String>,
}

impl Freshness {
    /// That of data which is not renewed.
    pub fn fixed(made_at: Instant) -> Self {
        Self {
            made_at: Some(made_at),
            ..Self::default()
        }
    }

    pub fn is_late(&self, age: TimeDelta) -> bool {
        let usual = self.every.map(|every| every * 2 + TimeDelta::seconds(3));
        usual.is_some_and(|usual| age > usual)
    }
}

pub struct Feed<T> {
    /// What `data` answers.
    command: Option<Command>,
    data: Option<T>,
    freshness: Freshness,
    /// With when it was sent.
    pending: Option<(Pending<T>, Instant)>,
    due: Instant,
    changes_seen: u64,
}

impl<T> Default for Feed<T> {
    fn default() -> Self {
        Self {
            command: None,
            data: None,
            freshness: Freshness::default(),
            pending: None,
            due: Instant::MIN_UTC,
            changes_seen: 0,
        }
    }
}

impl<T: DeserializeOwned> Feed<T> {
    pub fn data(&self) -> Option<&T> {
        self.data.as_ref()
    }

    pub fn freshness(&self) -> Freshness {
        self.freshness.clone()
    }

    /// Takes in the answer if it has come, and asks again when that is due. Returns whether the
    /// data has changed. The answer to another command is never kept.
    pub fn watch(&mut self, context: &mut Context, command: Command, every_secs: i64) -> bool {
        let had_data = self.data.is_some();
        let is_new = self.command.as_ref() != Some(&command);
        if is_new || !context.has_worker() {
            *self = Self::default();
            self.command = Some(command.clone());
        }
        let every = TimeDelta::seconds(every_secs);
        self.freshness.every = Some(every);
        let is_lost = had_data && self.data.is_none();
        if let Err(why) = context.allows(command.permission()) {
            self.freshness.trouble = Some(why.replace("That", "This"));
            return is_lost;
        }
        // A frozen screen still fills a pane that has nothing yet.
        if context.frozen_at.is_some() && self.data.is_some() {
            return false;
        }

        let has_news = self.receive(context.now());
        let is_outdated = self.changes_seen != context.changes;
        let is_due = is_outdated || self.pending.is_none() && context.now() >= self.due;
        if is_due && context.has_worker() && context.unreachable.is_none() {
            // Somebody who has just opened a pane expects it to be new.
            let usual = if self.data.is_some() { every_secs } else { 1 };
            let shared_for = Duration::from_millis(800 * usual as u64);
            let ask = Ask {
                max_age: Some(if is_outdated {
                    Duration::ZERO
                } else {
                    shared_for
                }),
                ..command.into()
            };
            self.pending = Some((context.ask(ask), context.now()));
            self.due = context.now() + every - SLACK;
            self.changes_seen = context.changes;
        }
        has_news || is_lost
    }

    /// Has the next [`Self::watch`] ask at once, unless a question is out.
    pub fn hasten(&mut self) {
        self.due = Instant::MIN_UTC;
    }

    fn receive(&mut self, now: Instant) -> bool {
        let Some((pending, sent_at)) = &self.pending else {
            return false;
        };
        let sent_at = *sent_at;
        let Some(outcome) = pending.take() else {
            return false;
        };
        self.pending = None;
        match outcome {
            Ok(received) => {
                let took = (received.arrived_at - sent_at).max(TimeDelta::zero());
                let rest = (took * REST_PER_WORK).min(LONGEST_REST);
                self.due = self.due.max(received.arrived_at + rest);
                self.data = Some(received.reply);
                self.freshness.made_at = Some(received.made_at);
                self.freshness.trouble = None;
                true
            }
            Err(error) => {
                self.due = now + RETRY_AFTER;
                self.freshness.trouble = Some(error.to_string());
                false
            }
        }
    }
}
