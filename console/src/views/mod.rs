//! The views. Each file keeps one view's state, asks for its data, lists its actions and draws it.

mod activity;
mod details;
mod dialogs;
mod frame;
mod holds;
mod index;
mod jobs;
mod locks;
mod overview;
mod past;
mod payments;
mod plans;
mod queues;
mod showing;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{Frame, layout::Rect};
use waypost_shared::topic::Topic;

pub(crate) use self::details::Details;
pub use self::frame::draw;
use crate::{
    state::{Action, Context, Deed, View},
    widgets::{motion, panes::Panes},
};

/// What the console asks of a view. Those that are only tables need little of it.
pub(crate) trait Screen {
    fn panes(&self) -> &Panes;
    fn panes_mut(&mut self) -> &mut Panes;

    /// Takes in what has arrived, and asks for what is due. It follows every event.
    fn refresh(&mut self, context: &mut Context);

    fn draw(&self, frame: &mut Frame, area: Rect, context: &Context);

    /// Those of the pane in focus, also the ones that cannot be done now.
    fn actions(&self, _: &Context) -> Vec<Action> {
        Vec::new()
    }

    /// Carries out a [`Deed::Own`].
    fn act(&mut self, _key: char, _: &mut Context) {}

    /// Returns whether the key is one that moves within the view.
    fn travel(&mut self, key: KeyCode, _: &Context) -> bool {
        travel_in_table(self.panes_mut(), key)
    }

    /// Everything with an id in what is selected.
    fn topics(&self) -> Vec<Topic> {
        topics_of_row(self.panes())
    }

    /// What Enter does.
    fn opening(&self) -> Option<Deed> {
        opening_of_row(self.panes())
    }

    /// What Esc does.
    fn go_back(&mut self) {
        let_go(self.panes_mut());
    }

    /// Whether a box of the view has the keyboard.
    fn is_typing(&self) -> bool {
        false
    }

    fn type_key(&mut self, _: KeyEvent, _: &mut Context) {}

    /// Returns whether the view has a box for the text.
    fn paste(&mut self, _text: &str) -> bool {
        false
    }
}

fn travel_in_table(panes: &mut Panes, key: KeyCode) -> bool {
    let entries = motion(key, panes.table().page_height());
    entries.map(|entries| panes.travel(entries)).is_some()
}

fn topics_of_row(panes: &Panes) -> Vec<Topic> {
    let row = panes.table().selected();
    row.map(|row| row.topics.clone()).unwrap_or_default()
}

/// A row that leads nowhere is shown with nothing cut short.
fn opening_of_row(panes: &Panes) -> Option<Deed> {
    let pane = panes.focused();
    Some(match pane.table.selected()?.topics.first() {
        Some(topic) => Deed::Open(topic.clone()),
        None => Deed::ReadLines(pane.title.clone(), pane.table.in_full()),
    })
}

fn let_go(panes: &mut Panes) {
    panes.table_mut().let_go();
    panes.set_filter("");
}

#[derive(Default)]
pub(crate) struct Views {
    pub overview: overview::Overview,
    locks: locks::Locks,
    holds: holds::Holds,
    pub queues: queues::Queues,
    index: index::Index,
    pub plans: plans::Plans,
    activity: activity::Activity,
    pub payments: payments::Payments,
    past: past::Past,
    pub showing: showing::Showing,
}

impl Views {
    pub fn get(&self, view: View) -> &dyn Screen {
        match view {
            View::Overview => &self.overview,
            View::Locks => &self.locks,
            View::Holds => &self.holds,
            View::Queues => &self.queues,
            View::Index => &self.index,
            View::Plans => &self.plans,
            View::Activity => &self.activity,
            View::Payments => &self.payments,
            View::Past => &self.past,
            View::Showing => &self.showing,
        }
    }

    pub fn get_mut(&mut self, view: View) -> &mut dyn Screen {
        match view {
            View::Overview => &mut self.overview,
            View::Locks => &mut self.locks,
            View::Holds => &mut self.holds,
            View::Queues => &mut self.queues,
            View::Index => &mut self.index,
            View::Plans => &mut self.plans,
            View::Activity => &mut self.activity,
            View::Payments => &mut self.payments,
            View::Past => &mut self.past,
            View::Showing => &mut self.showing,
        }
    }
}
