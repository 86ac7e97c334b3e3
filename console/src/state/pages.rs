//! The lines of the current view and of the open dialog. Keys move over exactly what is drawn.

use waypost_shared::command::Command;

use super::{Reading, State, View, actions::ACTIONS};
use crate::report::{self, Line, Page, Row, Subject, Tone, status};

const SPARKS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const KEYS: [(&str, &str); 13] = [
    ("1-7, Tab", "switch view"),
    ("↑ ↓, j k", "move; PgUp, PgDn, Home and End go further"),
    (
        "Enter",
        "open the row; in Plans and Index with no row selected, type in the box",
    ),
    ("Esc", "go back, or clear the selection and filter"),
    (".", "list every action for this row and view"),
    ("/", "filter"),
    (
        ":",
        "run any subcommand, or paste the id of an order, hold, payment, plan, SKU or product",
    ),
    (
        "Space",
        "mark the row; an action then applies to all that are marked",
    ),
    ("[ ]", "the previous and next 200 holds"),
    ("y", "copy the row's id"),
    ("p", "freeze the screen"),
    ("?", "this help"),
    ("q, Ctrl-C", "quit"),
];

impl State {
    fn blank_page(&self, width: usize) -> Page {
        Page::new(
            width,
            self.frozen_at.unwrap_or(self.now()),
            self.summary
                .as_ref()
                .map_or(0, |summary| summary.utc_offset_secs),
        )
    }

    /// Rows left for the view after the header, the tabs, the footer and any box.
    pub fn body_height(&self) -> usize {
        self.size
            .1
            .saturating_sub(if self.has_box() { 5 } else { 4 })
            .max(1)
    }

    pub fn has_box(&self) -> bool {
        matches!(self.view, View::Plans | View::Index)
    }

    pub fn page(&self) -> Page {
        let (mut page, pane) = (self.blank_page(self.size.0.saturating_sub(2)), self.pane());
        match (&self.unreachable, &self.summary) {
            (Some(why), _) => page.say(Tone::Bad, format!("{why}. Reconnecting…")),
            (None, None) if self.permission.is_none() => page.say(Tone::Quiet, "Connecting…"),
            _ if !self.has_worker() => page.say(
                Tone::Bad,
                "No worker is running. Start one with `waypost-worker run`.",
            ),
            _ => {}
        }
        if let Some(stages) = self.stages.as_ref().filter(|_| self.view == View::Plans) {
            page.say(Tone::Good, format!("Planning: {}…", stages.join(" → ")));
        }
        let write = |page: &mut Page, command: &Command, reply| {
            if let Err(error) = page.reply(command, reply) {
                page.say(
                    Tone::Bad,
                    crate::link::LinkError::unreadable(error).to_string(),
                );
            }
        };
        pane.typed
            .iter()
            .for_each(|(command, reply)| write(&mut page, command, reply));
        // What a worker last said is no longer true once it has gone, so it is not shown as if it were.
        let Some(summary) = self.summary.as_ref().filter(|_| self.has_worker()) else {
            return page;
        };
        match self.view {
            View::Overview => {
                // An old summary says nothing of whether all is well now.
                if (self.has_worker() && self.unreachable.is_none()) || !summary.problems.is_empty()
                {
                    status::problems(&mut page, summary);
                }
                status::totals(&mut page, summary);
                self.sparklines(&mut page);
                status::workers(&mut page, summary);
                status::jobs(&mut page, summary);
            }
            View::Locks => status::locks(&mut page, summary),
            View::Queues => status::queues(&mut page, summary),
            View::Index => report::index_state(&mut page, &summary.index),
            View::Plans if pane.typed.is_none() => page.say(
                Tone::Quiet,
                "For example: 8월에 부산, 아이랑 느긋하게, 회는 빼고",
            ),
            _ => {}
        }
        match &pane.list {
            Some((command, Ok(reply))) => write(&mut page, command, reply),
            Some((_, Err(why))) => page.say(Tone::Bad, why),
            None => {}
        }
        let filter = pane.filter.to_lowercase();
        page.lines.retain(|line| {
            self.view == View::Holds
                || line.target.is_none()
                || line.text().to_lowercase().contains(&filter)
        });
        page
    }

    fn sparklines(&self, page: &mut Page) {
        let room = (page.width / 2).saturating_sub(24);
        let spark = |(index, name): (usize, &str)| {
            let values = self
                .history
                .iter()
                .skip(self.history.len().saturating_sub(room))
                .map(|sample| sample[index]);
            let most = values.clone().max().unwrap_or(0).max(1);
            let line: String = values
                .map(|value| SPARKS[(value * 7).div_ceil(most) as usize])
                .collect();
            let now = self.history.back().map_or(0, |sample| sample[index]);
            report::fit(&format!("{name:<13} {now:>7} {line}"), page.width / 2)
        };
        let lines: Vec<_> = ["live holds", "events/s", "outbox lag, s", "index lag, s"]
            .into_iter()
            .enumerate()
            .map(spark)
            .collect();
        page.lines.extend(
            lines
                .chunks(2)
                .map(|pair| Line::new(Tone::Plain, pair.concat().trim_end())),
        );
    }

    /// The selected row's line number, id and subject. A row that has gone selects nothing, never its neighbour.
    pub fn selection(&self, page: &Page) -> Option<(usize, String, Subject)> {
        let selected = self.pane().selected.as_ref()?;
        page.lines.iter().enumerate().find_map(|(index, line)| {
            line.target
                .clone()
                .filter(|(id, _)| id == selected)
                .map(|(id, subject)| (index, id, subject))
        })
    }

    /// The first line shown: where it was left, moved only as far as keeps the selection in sight.
    pub fn top(&self, page: &Page) -> usize {
        let (height, top) = (self.body_height(), self.pane().scroll);
        let top = self.selection(page).map_or(top, |(line, ..)| {
            top.clamp((line + 1).saturating_sub(height), line)
        });
        top.min(page.lines.len().saturating_sub(height))
    }

    pub fn reading_page(&self, what: &Reading) -> Page {
        let mut page = self.blank_page(self.size.0.saturating_sub(6));
        match what {
            Reading::Note(text) => text.lines().for_each(|line| page.say(Tone::Plain, line)),
            Reading::Reply(command, reply) => page
                .reply(command, reply)
                .unwrap_or_else(|error| page.say(Tone::Bad, error.to_string())),
            Reading::Help => {
                page.table(
                    "KEY|DOES",
                    KEYS.map(|(key, does)| Row::new([key.into(), does.into()])),
                    "",
                );
                page.heading("Actions, where they apply. In Hangul mode, reach them through `.`");
                page.table(
                    "KEY|DOES",
                    ACTIONS
                        .iter()
                        .map(|action| Row::new([action.key.into(), action.label.into()])),
                    "",
                );
            }
        }
        page
    }
}
