//! What every view may know, and its way to ask for more.

use std::{
    cell::RefCell,
    collections::HashMap,
    marker::PhantomData,
    rc::{Rc, Weak},
};

use chrono::{FixedOffset, TimeDelta};
use serde::de::DeserializeOwned;
use waypost_shared::{
    Instant,
    command::{Command, Permission},
    status::{SILENCE_SECS, Summary},
    text::span,
};

use super::{Effect, Freshness};
use crate::{
    link::{Answer, Ask, LinkError},
    report::{Page, Tone},
};

const TOAST_LIFE: TimeDelta = TimeDelta::seconds(10);
/// Bad news stays longer.
const BAD_TOAST_LIFE: TimeDelta = TimeDelta::seconds(30);

/// Names one request, so that its answer finds whoever sent it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket(u64);

pub struct Context {
    pub namespace: String,
    pub summary: Option<Summary>,
    pub permission: Option<Permission>,
    pub unreachable: Option<LinkError>,
    pub frozen_at: Option<Instant>,
    /// Columns and rows.
    pub size: (u16, u16),
    pub local_now: Instant,
    /// Redis's clock minus ours.
    pub(super) skew: TimeDelta,
    pub toast: Option<Toast>,
    /// How many changes this console has made. After each, every pane asks afresh.
    pub(super) changes: u64,
    pub(super) effects: Vec<Effect>,
    tickets: u64,
    awaited: HashMap<Ticket, Weak<RefCell<Slot>>>,
}

pub struct Toast {
    pub tone: Tone,
    pub text: String,
    pub(super) until: Instant,
}

#[derive(Default)]
struct Slot {
    stages: Vec<String>,
    outcome: Option<Result<(Answer, Instant), LinkError>>,
}

/// A request whose reply is a `T`. If this is dropped, the reply goes nowhere.
pub struct Pending<T> {
    slot: Rc<RefCell<Slot>>,
    reply: PhantomData<T>,
}

pub struct Received<T> {
    pub reply: T,
    /// When the worker began to make it.
    pub made_at: Instant,
    pub arrived_at: Instant,
}

impl<T: DeserializeOwned> Pending<T> {
    /// The outcome, once.
    pub fn take(&self) -> Option<Result<Received<T>, LinkError>> {
        let outcome = self.slot.borrow_mut().outcome.take()?;
        Some(outcome.and_then(|(answer, arrived_at)| {
            Ok(Received {
                reply: serde_json::from_value(answer.value).map_err(LinkError::unreadable)?,
                made_at: arrived_at - answer.age,
                arrived_at,
            })
        }))
    }

    /// Those that the worker has reported so far.
    pub fn stages(&self) -> Vec<String> {
        self.slot.borrow().stages.clone()
    }
}

impl Context {
    pub(super) fn new(namespace: String, local_now: Instant) -> Self {
        Self {
            namespace,
            summary: None,
            permission: None,
            unreachable: None,
            frozen_at: None,
            size: (80, 24),
            local_now,
            skew: TimeDelta::zero(),
            toast: None,
            changes: 0,
            effects: Vec::new(),
            tickets: 0,
            awaited: HashMap::new(),
        }
    }

    pub fn ask<T>(&mut self, ask: impl Into<Ask>) -> Pending<T> {
        self.tickets += 1;
        let ticket = Ticket(self.tickets);
        let slot = Rc::default();
        self.awaited.insert(ticket, Rc::downgrade(&slot));
        self.effects.push(Effect::Ask(ticket, Box::new(ask.into())));
        Pending {
            slot,
            reply: PhantomData,
        }
    }

    pub(super) fn note_stage(&mut self, ticket: Ticket, stage: String) {
        if let Some(slot) = self.awaited.get(&ticket).and_then(Weak::upgrade) {
            let stages = &mut slot.borrow_mut().stages;
            stages.push(stage);
            stages.dedup();
        }
    }

    pub(super) fn deliver(&mut self, ticket: Ticket, result: Result<Answer, LinkError>) {
        if let Some(slot) = self.awaited.remove(&ticket).and_then(|it| it.upgrade()) {
            slot.borrow_mut().outcome = Some(result.map(|answer| (answer, self.now())));
        }
    }

    pub fn say(&mut self, tone: Tone, text: impl Into<String>) {
        let life = if tone == Tone::Bad {
            BAD_TOAST_LIFE
        } else {
            TOAST_LIFE
        };
        self.toast = Some(Toast {
            tone,
            text: text.into(),
            until: self.now() + life,
        });
    }

    /// By Redis's clock.
    pub fn now(&self) -> Instant {
        self.local_now + self.skew
    }

    /// The time that countdowns go by, which stands still while the screen is frozen.
    pub fn shown_now(&self) -> Instant {
        self.frozen_at.unwrap_or(self.now())
    }

    pub fn has_worker(&self) -> bool {
        self.live().is_some()
    }

    /// The summary. What a worker last said is no longer true once it has gone.
    pub fn live(&self) -> Option<&Summary> {
        let is_live = |summary: &&Summary| {
            let age = self.shown_now() - summary.at;
            !summary.workers.is_empty() && age.num_seconds() < SILENCE_SECS
        };
        self.summary.as_ref().filter(is_live)
    }

    /// That of whatever comes from the summary.
    pub fn freshness(&self) -> Freshness {
        Freshness {
            made_at: self.live().map(|summary| summary.at),
            every: Some(TimeDelta::seconds(1)),
            trouble: None,
        }
    }

    /// `Err` says what is lacking.
    pub fn allows(&self, needed: Permission) -> Result<(), String> {
        match self.permission {
            Some(own) if own < needed => Err(format!("That needs the {needed} permission.")),
            _ => Ok(()),
        }
    }

    pub fn may(&self, command: &Command) -> bool {
        self.allows(command.permission()).is_ok()
    }

    /// Whether there is room for whole frames around panes.
    pub fn is_roomy(&self) -> bool {
        self.size.1 >= 32
    }

    pub fn page(&self, width: usize) -> Page {
        let offset = self.summary.as_ref().map_or(0, |it| it.utc_offset_secs);
        Page::new(width, self.shown_now(), offset)
    }

    pub fn zone(&self) -> FixedOffset {
        self.page(0).zone
    }

    /// In the shop's zone, with its date unless that is today.
    pub fn time(&self, at: Instant) -> String {
        let [at, now] = [at, self.now()].map(|it| it.with_timezone(&self.zone()));
        match at.date_naive() == now.date_naive() {
            true => at.format("%T").to_string(),
            false => at.format("%m-%d %R").to_string(),
        }
    }

    pub fn minute(&self, at: Instant) -> String {
        at.with_timezone(&self.zone()).format("%R").to_string()
    }

    pub fn since(&self, at: Instant) -> String {
        span((self.shown_now() - at).num_seconds())
    }

    pub fn until(&self, at: Instant) -> String {
        span((at - self.shown_now()).num_seconds())
    }
}
