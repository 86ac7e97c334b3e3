//! Who holds each lock, and how the work under it is going.

use ratatui::{Frame, layout::Rect};
use waypost_shared::command::Command;

use super::Screen;
use crate::{
    friction::Question,
    report::status,
    state::{Action, Context, Deed},
    widgets::{
        panes::{Pane, Panes},
        table::{Cell, Column, Kind, Row},
    },
};

const LOCKS: usize = 0;
const COLUMNS: &[Column] = &[
    Kind::Text.column("LOCK"),
    Kind::Label.column("OWNER"),
    Kind::Fixed.column("HELD"),
    Kind::Fixed.column("LEASE"),
    Kind::Text.column("PROGRESS"),
    Kind::Text.optional("WAITING"),
];

pub struct Locks {
    panes: Panes,
}

impl Default for Locks {
    fn default() -> Self {
        let about =
            "Work that only one worker may do. A lock lapses by itself when its lease ends.";
        let pane = Pane::new("Locks", about, COLUMNS).or_saying("No lock is held.");
        Self {
            panes: Panes::new([pane]),
        }
    }
}

impl Screen for Locks {
    fn panes(&self) -> &Panes {
        &self.panes
    }

    fn panes_mut(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn refresh(&mut self, context: &mut Context) {
        let mut rows = Vec::new();
        if let Some(summary) = context.live() {
            for lock in &summary.locks {
                let (tone, progress) = status::progress(lock, summary);
                let cells = [
                    Cell::from(&lock.name),
                    Cell::from(&lock.owner),
                    Cell::at(context.since(lock.since), lock.since),
                    Cell::at(context.until(lock.expires_at), lock.expires_at),
                    Cell::from(progress),
                    Cell::from(&lock.waiting),
                ];
                rows.push(Row::new(&lock.name, cells).toned(tone));
            }
        }
        self.panes[LOCKS].fill(context.freshness(), rows);
    }

    fn draw(&self, frame: &mut Frame, area: Rect, context: &Context) {
        self.panes.draw(LOCKS, frame, area, context);
    }

    fn actions(&self, _: &Context) -> Vec<Action> {
        let chosen = self.panes.chosen_in(LOCKS);
        let release = |lock: &&str| Command::ReleaseLock {
            lock: (*lock).into(),
        };
        let deed = Deed::for_each(chosen.iter().map(release).collect(), |count| {
            let question = Question::new(format!("Take {count} locks away from their owners?"));
            question.touching(chosen.iter().map(|lock| lock.to_string()))
        });
        vec![Action::given(
            'x',
            "break lock",
            deed,
            "Select a lock with the arrows first.",
        )]
    }
}
