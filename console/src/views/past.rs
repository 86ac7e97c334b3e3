//! The past: graphs of the last hours, and the events of any moment in them.

use chrono::{DurationRound, TimeDelta};
use crossterm::event::KeyCode;
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
};
use waypost_shared::{
    Instant,
    command::Command,
    past::{self, Events, KEPT_MINUTES, Measure, OutboxEvent},
    text::listed,
    topic::Topic,
};

use super::{Screen, let_go, travel_in_table};
use crate::{
    report::{Tone, past::Facts},
    state::{Action, Context, Deed, Feed},
    widgets::{
        graph::Graph,
        panes::{Pane, Panes},
        table::{Cell, Column, Kind, Row},
    },
};

const GRAPHS: usize = 0;
const EVENTS: usize = 1;

const WINDOW_MINUTES: [u32; 3] = [60, 15, KEPT_MINUTES];
const LEAP_MINUTES: i64 = 10;
const MOST_EVENTS: u32 = 200;
const GRAPH_WIDTH: u16 = 38;
const GRAPH_HEIGHT: u16 = 5;
/// What is sold and what goes wrong come first, for a screen that has room for only a few.
const MEASURES: [Measure; 8] = [
    Measure::Sold,
    Measure::Refused,
    Measure::Refunds,
    Measure::LiveHolds,
    Measure::Held,
    Measure::Events,
    Measure::OutboxLag,
    Measure::IndexLag,
];

const COLUMNS: &[Column] = &[
    Kind::Fixed.column("AT"),
    Kind::Label.column("TYPE"),
    Kind::Text.column("WHAT"),
    Kind::Label.optional("SOURCE"),
    Kind::Label.optional("STATE"),
    Kind::Id.optional("EVENT"),
];

pub struct Past {
    panes: Panes,
    figures: Feed<past::Past>,
    events: Feed<Events>,
    /// A place in [`WINDOW_MINUTES`].
    window: usize,
    /// Where not all graphs fit, the first that is shown.
    first_graph: usize,
    /// The moment that is looked at, unless that is now.
    cursor: Option<Instant>,
    is_paused: bool,
    /// What the events were last asked for.
    asked: Option<Command>,
}

impl Default for Past {
    fn default() -> Self {
        let graphs = "The workers keep these for three hours. ← and → move a minute in time, and \
                      the events below are then those of that moment. A gap is a time with no worker.";
        let events = "The events of every outbox, newest first. Selecting one pauses the tail. The \
                      filter searches ids, types, payloads and shows' names, some thousands back.";
        Self {
            panes: Panes::new([
                Pane::new("", graphs, &[]),
                Pane::new("", events, COLUMNS).ignoring_filter(),
            ]),
            figures: Feed::default(),
            events: Feed::default(),
            window: 0,
            first_graph: 0,
            cursor: None,
            is_paused: false,
            asked: None,
        }
    }
}

impl Past {
    fn move_cursor(&mut self, minutes: i64, now: Instant) {
        let this_minute = now.duration_trunc(TimeDelta::minutes(1)).unwrap_or(now);
        let moved = self.cursor.unwrap_or(this_minute) + TimeDelta::minutes(minutes);
        let moved = moved.max(this_minute - TimeDelta::minutes(KEPT_MINUTES.into()));
        self.cursor = Some(moved).filter(|at| *at < this_minute);
        // The graphs widen to keep the cursor in them.
        while (this_minute - moved).num_minutes() > WINDOW_MINUTES[self.window].into() {
            self.window = if self.window == 1 { 0 } else { 2 };
        }
        self.panes[EVENTS].table.let_go();
    }

    fn selected_event(&self) -> Option<&OutboxEvent> {
        let id = self.panes.selected_in(EVENTS)?;
        self.events.data()?.events.iter().find(|it| id_of(it) == id)
    }

    /// How many graphs fit across, and how many down.
    fn grid(inside: Rect) -> (usize, usize) {
        let down = usize::from(inside.height / GRAPH_HEIGHT).clamp(1, 4);
        let most_across = MEASURES.len().div_ceil(down).max(2);
        (
            usize::from(inside.width / GRAPH_WIDTH).clamp(1, most_across),
            down,
        )
    }
}

impl Screen for Past {
    fn panes(&self) -> &Panes {
        &self.panes
    }

    fn panes_mut(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn refresh(&mut self, context: &mut Context) {
        let minutes = WINDOW_MINUTES[self.window];
        self.figures.watch(
            context,
            Command::Past {
                sku_id: None,
                minutes,
            },
            5,
        );
        self.panes[GRAPHS].freshness = self.figures.freshness();
        self.panes[GRAPHS].title = format!("The last {minutes} minutes");

        let command = Command::Events {
            filter: self.panes.filter().into(),
            until: self.cursor,
            limit: MOST_EVENTS,
        };
        let is_held = self.is_paused || self.panes[EVENTS].table.has_selection();
        let has_its_answer = self.asked.as_ref() == Some(&command) && self.events.data().is_some();
        let every_secs = if self.cursor.is_some() { 30 } else { 1 };
        if !(is_held && has_its_answer) {
            self.asked = Some(command.clone());
            self.events.watch(context, command, every_secs);
        }

        let found = self.events.data();
        let mut freshness = self.events.freshness();
        freshness.every.take_if(|_| is_held);
        if let Some(found) = found.filter(|it| !it.unreachable.is_empty()) {
            freshness.trouble = Some(format!(
                "Outbox {} could not be asked.",
                listed(&found.unreachable)
            ));
        }
        let rows = found.into_iter().flat_map(|it| &it.events);
        self.panes[EVENTS].fill(freshness, rows.map(|event| row(event, context)));
        self.panes[EVENTS].title = match self.cursor {
            Some(at) => format!("Events up to {}", context.minute(at)),
            None if is_held => "Events, PAUSED".into(),
            None => "Events, live".into(),
        };
    }

    fn draw(&self, frame: &mut Frame, area: Rect, context: &Context) {
        let share = Constraint::Percentage(if self.panes.focus == GRAPHS { 60 } else { 35 });
        let [graphs, events] = Layout::vertical([share, Constraint::Fill(1)]).areas(area);
        self.panes.draw(EVENTS, frame, events, context);
        let inside = self.panes.draw(GRAPHS, frame, graphs, context);
        let Some(past) = self.figures.data() else {
            return;
        };
        let (across, down) = Self::grid(inside);
        let rows = Layout::vertical(vec![Constraint::Fill(1); down]).split(inside);
        let columns = Layout::horizontal(vec![Constraint::Fill(1); across]);
        let cells = rows.iter().flat_map(|row| columns.split(*row).to_vec());
        let measures = MEASURES.into_iter().cycle().skip(self.first_graph);
        for (measure, cell) in measures.take(MEASURES.len()).zip(cells) {
            let cursor = self.cursor;
            Graph {
                past,
                measure,
                cursor,
            }
            .draw(frame, cell, context);
        }
    }

    fn actions(&self, _: &Context) -> Vec<Action> {
        const IS_NOW: &str = "This is now. ← and [ go back in time.";

        let is_held = self.is_paused || self.panes[EVENTS].table.has_selection();
        vec![
            Action::own('[', "10 min back"),
            Action::own(']', "10 min on").only_if(self.cursor.is_some(), IS_NOW),
            Action::own('n', "now").only_if(self.cursor.is_some(), IS_NOW),
            Action::own(
                'z',
                if is_held {
                    "resume the tail"
                } else {
                    "pause the tail"
                },
            ),
            Action::own('w', "time window"),
            Action::own('m', "more graphs"),
        ]
    }

    fn act(&mut self, key: char, context: &mut Context) {
        match key {
            '[' => self.move_cursor(-LEAP_MINUTES, context.now()),
            ']' => self.move_cursor(LEAP_MINUTES, context.now()),
            'n' => self.move_cursor(KEPT_MINUTES.into(), context.now()),
            'z' => self.is_paused = !(self.panes[EVENTS].table.let_go() || self.is_paused),
            'w' => {
                self.window = (self.window + 1) % WINDOW_MINUTES.len();
                self.move_cursor(0, context.now());
            }
            _ => self.first_graph = (self.first_graph + MEASURES.len() / 4) % MEASURES.len(),
        }
    }

    fn travel(&mut self, key: KeyCode, context: &Context) -> bool {
        match key {
            KeyCode::Left => self.move_cursor(-1, context.now()),
            KeyCode::Right => self.move_cursor(1, context.now()),
            _ => return travel_in_table(&mut self.panes, key),
        }
        true
    }

    fn opening(&self) -> Option<Deed> {
        let event = self.selected_event()?;
        Some(Deed::ReadEvent(Box::new(event.clone())))
    }

    fn go_back(&mut self) {
        if !self.panes[EVENTS].table.let_go() {
            let_go(&mut self.panes);
            self.cursor = None;
            self.is_paused = false;
        }
        self.panes.focus = GRAPHS;
    }
}

/// An event that was replayed is there more than once.
fn id_of(event: &OutboxEvent) -> String {
    let sent = event.sent_at.map_or(0, |at| at.timestamp_micros());
    format!("{} {} {sent}", event.source, event.id)
}

fn row(event: &OutboxEvent, context: &Context) -> Row {
    let facts = Facts::of(event);
    let cells = [
        Cell::at(context.time(event.written_at), event.written_at),
        Cell::from(&event.kind),
        Cell::from(facts.gist(event)),
        Cell::from(&event.source),
        Cell::from(if event.sent_at.is_some() {
            "sent"
        } else {
            "waiting"
        }),
        Cell::from(&event.id),
    ];
    let tone = match event.kind.as_str() {
        "RefundRequired" | "OrderCancelled" | "OrderPartlyCancelled" => Tone::Warning,
        "OrderConfirmed" => Tone::Good,
        _ => Tone::Plain,
    };
    Row::new(id_of(event), cells)
        .toned(tone)
        .about([Topic::Event {
            id: event.id.clone(),
        }])
        .about(facts.topics())
}
