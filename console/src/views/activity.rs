//! Who changed what and why, and what the jobs did by themselves.

use ratatui::{Frame, layout::Rect};
use waypost_shared::command::{self, Command};

use super::Screen;
use crate::{
    state::{Context, Feed},
    widgets::{
        panes::{Pane, Panes},
        table::{Cell, Column, Kind, Row},
    },
};

const LINES: usize = 0;
const MOST_LISTED: u32 = 200;
const COLUMNS: &[Column] = &[
    Kind::Fixed.column("WHEN"),
    Kind::Label.column("WHO"),
    Kind::Text.column("WHAT"),
    Kind::Text.column("WHY"),
    Kind::Text.column("OUTCOME"),
];

pub struct Activity {
    panes: Panes,
    lines: Feed<Vec<command::Activity>>,
}

impl Default for Activity {
    fn default() -> Self {
        let about = "The audit, newest first. Names are as their consoles claimed them.";
        let pane = Pane::new("Activity", about, COLUMNS).or_saying("Nothing has been changed yet.");
        Self {
            panes: Panes::new([pane]),
            lines: Feed::default(),
        }
    }
}

impl Screen for Activity {
    fn panes(&self) -> &Panes {
        &self.panes
    }

    fn panes_mut(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn refresh(&mut self, context: &mut Context) {
        let limit = MOST_LISTED;
        self.lines.watch(context, Command::Activity { limit }, 1);
        let rows = self.lines.data().into_iter().flatten().map(|line| {
            let cells = [
                Cell::at(context.time(line.at), line.at),
                Cell::from(&line.actor),
                Cell::from(&line.action),
                Cell::from(line.reason.as_deref().unwrap_or_default()),
                Cell::from(&line.outcome),
            ];
            Row::new(&line.id, cells)
        });
        self.panes[LINES].fill(self.lines.freshness(), rows);
    }

    fn draw(&self, frame: &mut Frame, area: Rect, context: &Context) {
        self.panes.draw(LINES, frame, area, context);
    }
}
