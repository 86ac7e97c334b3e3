//! One showing: its seats as they go, who has the most of them, and how its payments end.

mod actions;
mod draw;
mod floor;
mod map;
mod zoom;

use crossterm::event::KeyCode;
use ratatui::{Frame, layout::Rect};
use waypost_shared::{
    command::Command,
    holds::Availability,
    past::Past,
    payments::{Grouping, PaymentFilter, Total, Totals},
    sales::{Board, Hall, Occupant, SeatNames, TopHolders},
    topic::Topic,
};

pub use self::actions::sale_actions;
use self::map::{SeatMap, Use};
use super::{Screen, opening_of_row, topics_of_row, travel_in_table};
use crate::{
    report::Tone,
    state::{Action, Context, Deed, Feed},
    widgets::{
        panes::{Pane, Panes},
        table::{Cell, Column, Kind, Row},
    },
};

const MAP: usize = 0;
const HOLDERS: usize = 1;
const OUTCOMES: usize = 2;
const GRADES: usize = 3;

const GRAPH_MINUTES: u32 = 60;
/// Seats' names are asked for again only when a map no longer fits them.
const NAMES_LAST_SECS: i64 = 86_400;

const HOLDER_COLUMNS: &[Column] = &[
    Kind::Text.column("HOLDER"),
    Kind::Count.column("HELD"),
    Kind::Count.column("BOUGHT"),
    Kind::Fixed.optional("SHARE"),
];
const OUTCOME_COLUMNS: &[Column] = &[
    Kind::Text.column("OUTCOME"),
    Kind::Count.column("COUNT"),
    Kind::Count.column("OWED"),
    Kind::Money.optional("AMOUNT"),
];
const GRADE_COLUMNS: &[Column] = &[
    Kind::Label.column("GRADE"),
    Kind::Fixed.optional("PRICE"),
    Kind::Count.column("SOLD"),
    Kind::Count.column("HELD"),
    Kind::Count.column("FREE"),
    Kind::Id.optional("SKU"),
];

pub struct Showing {
    panes: Panes,
    graphs: Pane,
    /// Until one is opened, the busiest is looked for on the board.
    sku_id: Option<String>,
    board: Feed<Board>,
    hall: Feed<Hall>,
    names: Feed<Vec<SeatNames>>,
    holders: Feed<TopHolders>,
    outcomes: Feed<Totals>,
    past: Feed<Past>,
    occupant: Feed<Occupant>,
    map: Option<SeatMap>,
    /// The seat to put the cursor on, once there is a map.
    wanted_seat: Option<String>,
    /// The state of the cursor's seat, when its occupant was asked for.
    pointed_use: Option<Use>,
}

impl Default for Showing {
    fn default() -> Self {
        let map = "Every seat, live. The arrows move the cursor, which names the seat's holder, \
                   and / goes to a seat by its name. Zoomed out, a cell is several seats.";
        let holders = "Those who have the most of this showing. In a large hall, somebody new may \
                       take up to a minute to appear.";
        let outcomes =
            "How this showing's payments ended, and its cancellations. Enter lists them.";
        let grades = "The showing's SKUs. Those that share seats each count them.";
        Self {
            panes: Panes::new([
                Pane::new("Seats", map, &[]),
                Pane::new("Top holders", holders, HOLDER_COLUMNS).or_saying("Nobody yet."),
                Pane::new("Payments", outcomes, OUTCOME_COLUMNS).or_saying("None yet."),
                Pane::new("Grades", grades, GRADE_COLUMNS),
            ]),
            graphs: Pane::new("The last hour", "", &[]),
            sku_id: None,
            board: Feed::default(),
            hall: Feed::default(),
            names: Feed::default(),
            holders: Feed::default(),
            outcomes: Feed::default(),
            past: Feed::default(),
            occupant: Feed::default(),
            map: None,
            wanted_seat: None,
            pointed_use: None,
        }
    }
}

impl Showing {
    pub fn open(&mut self, sku_id: String, seat: Option<String>) {
        if self.sku_id.as_ref() != Some(&sku_id) {
            *self = Self::default();
        }
        self.sku_id = Some(sku_id);
        self.wanted_seat = seat;
        self.panes.focus = MAP;
    }

    fn refresh_map(&mut self, sku_id: &str, has_news: bool, context: &mut Context) {
        let Some(hall) = self.hall.data().filter(|hall| !hall.maps.is_empty()) else {
            self.map = None;
            return;
        };
        let names = Command::SeatNames {
            sku_id: sku_id.into(),
        };
        let has_new_names = self.names.watch(context, names, NAMES_LAST_SECS);
        if has_news && self.map.as_mut().is_some_and(|map| !map.update(hall)) {
            self.map = None;
        }
        if self.map.is_none()
            && (has_news || has_new_names)
            && let Some(layouts) = self.names.data()
        {
            self.map = SeatMap::new(hall, layouts);
            if self.map.is_none() && has_news {
                self.names = Feed::default();
            }
        }

        let Some(map) = &mut self.map else {
            return;
        };
        // On the map, a filter names a seat to go to.
        if self.panes.focus == MAP && !self.panes.filter().is_empty() {
            self.wanted_seat = Some(self.panes.filter().into());
            self.panes.set_filter("");
        }
        if let Some(seat) = self.wanted_seat.take()
            && !map.go_to(sku_id, &seat)
        {
            context.say(
                Tone::Warning,
                format!("No seat here has {seat} in its name."),
            );
        }
    }

    fn refresh_occupant(&mut self, context: &mut Context) {
        let pointed = self.map.as_ref().and_then(SeatMap::pointed);
        let used = pointed.as_ref().map(|seat| seat.used);
        if std::mem::replace(&mut self.pointed_use, used) != used {
            self.occupant = Feed::default();
        }
        if let Some(seat) = pointed.filter(|it| matches!(it.used, Use::Held | Use::Sold)) {
            let command = Command::Occupant {
                sku_id: seat.sku_id.into(),
                seat: seat.name.into(),
            };
            self.occupant.watch(context, command, 3);
        }
    }

    fn fill_tables(&mut self) {
        let hall = self.hall.data();
        let capacity = hall.map_or(0, |hall| hall.selling.stock.capacity()).max(1);
        let holders = self.holders.data().into_iter().flat_map(|it| &it.holders);
        let holders = holders.map(|share| {
            let percent = 100.0 * share.units() as f64 / capacity as f64;
            let cells = [
                Cell::from(&share.holder),
                Cell::count(share.held),
                Cell::count(share.bought),
                Cell::ordered(format!("{percent:4.1}%"), share.units() as i64),
            ];
            let id = share.holder.clone();
            Row::new(&id, cells).about([Topic::Holder { id }])
        });
        self.panes[HOLDERS].fill(self.holders.freshness(), holders);

        let outcomes = self.outcomes.data().into_iter().flat_map(|it| &it.groups);
        self.panes[OUTCOMES].fill(self.outcomes.freshness(), outcomes.map(outcome_row));
        let grades = hall.into_iter().flat_map(|it| &it.selling.showing.grades);
        self.panes[GRADES].fill(self.hall.freshness(), grades.map(grade_row));
        self.panes[MAP].freshness = self.hall.freshness();
        if let Some(trouble) = self.names.freshness().trouble {
            self.panes[MAP].freshness.trouble.get_or_insert(trouble);
        }
        self.graphs.freshness = self.past.freshness();
    }
}

impl Screen for Showing {
    fn panes(&self) -> &Panes {
        &self.panes
    }

    fn panes_mut(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn refresh(&mut self, context: &mut Context) {
        if self.sku_id.is_none() {
            self.board.watch(context, Command::Sales, 1);
            let busiest = self.board.data().and_then(|board| board.showings.first());
            self.sku_id = busiest.map(|selling| selling.sku_id().into());
        }
        let Some(id) = self.sku_id.clone() else {
            return;
        };
        let sku_id = || id.clone();
        let has_news = self
            .hall
            .watch(context, Command::Hall { sku_id: sku_id() }, 1);
        self.holders
            .watch(context, Command::TopHolders { sku_id: sku_id() }, 2);
        let outcomes = Command::PaymentTotals {
            filter: payments_of(&id),
            by: Grouping::Reason,
        };
        self.outcomes.watch(context, outcomes, 3);
        let past = Command::Past {
            sku_id: Some(sku_id()),
            minutes: GRAPH_MINUTES,
        };
        self.past.watch(context, past, 10);

        self.refresh_map(&id, has_news, context);
        self.refresh_occupant(context);
        self.fill_tables();
        let is_counted = self.hall.data().is_some_and(|hall| hall.maps.is_empty());
        self.panes[MAP].is_shown = !is_counted;
        if is_counted && self.panes.focus == MAP {
            self.panes.focus = HOLDERS;
        }
    }

    fn draw(&self, frame: &mut Frame, area: Rect, context: &Context) {
        draw::showing(self, frame, area, context);
    }

    fn actions(&self, _: &Context) -> Vec<Action> {
        actions::all(self)
    }

    fn act(&mut self, key: char, _: &mut Context) {
        match (&mut self.map, key) {
            (Some(map), '+') => map.zoom_in(),
            (Some(map), _) => map.zoom_out(),
            (None, _) => {}
        }
    }

    fn travel(&mut self, key: KeyCode, _: &Context) -> bool {
        match (&mut self.map, self.panes.focus) {
            (Some(map), MAP) => map.travel(key),
            _ => travel_in_table(&mut self.panes, key),
        }
    }

    fn topics(&self) -> Vec<Topic> {
        let mut topics = topics_of_row(&self.panes);
        let pointed = self.map.as_ref().and_then(SeatMap::pointed);
        if let Some(seat) = pointed.filter(|_| self.panes.focus == MAP) {
            topics.push(Topic::Seat {
                sku_id: seat.sku_id.into(),
                seat: seat.name.into(),
            });
            topics.extend(self.occupant.data().into_iter().flat_map(Occupant::topics));
        }
        if let Some(Hall { selling, .. }) = self.hall.data() {
            topics.push(Topic::Showing {
                id: selling.sku_id().into(),
            });
            topics.push(Topic::Product {
                id: selling.showing.product_id.clone(),
            });
        }
        topics
    }

    fn opening(&self) -> Option<Deed> {
        match self.panes.focus {
            MAP => {
                let occupant = self.occupant.data().into_iter().flat_map(Occupant::topics);
                let seat = self.map.as_ref()?.pointed()?;
                let story = Deed::Read(Command::Trace {
                    id: seat.sku_id.into(),
                    seat: Some(seat.name.into()),
                });
                Some(occupant.map(Deed::Open).next().unwrap_or(story))
            }
            OUTCOMES => {
                let label = self.panes.selected_in(OUTCOMES)?;
                let total = self
                    .outcomes
                    .data()?
                    .groups
                    .iter()
                    .find(|it| it.label == label)?;
                Some(Deed::ListPayments(total.filter.clone()))
            }
            _ => opening_of_row(&self.panes),
        }
    }
}

fn payments_of(sku_id: &str) -> PaymentFilter {
    PaymentFilter {
        sku_id: Some(sku_id.into()),
        ..PaymentFilter::default()
    }
}

fn outcome_row(total: &Total) -> Row {
    let cells = [
        Cell::from(&total.label),
        Cell::count(total.confirmed.count + total.refunds.count),
        Cell::count(total.owed.count),
        Cell::money(total.confirmed.amount + total.refunds.amount),
    ];
    let tone = if total.owed.count > 0 {
        Tone::Warning
    } else {
        Tone::Plain
    };
    Row::new(&total.label, cells).toned(tone)
}

fn grade_row(grade: &Availability) -> Row {
    let name = grade.grade.as_ref().or(grade.section.as_ref());
    let cells = [
        Cell::from(name.unwrap_or(&grade.sku_id)),
        Cell::money(grade.price),
        Cell::count(grade.sold),
        Cell::count(grade.held),
        Cell::count(grade.left),
        Cell::from(&grade.sku_id),
    ];
    let tone = if grade.off_sale {
        Tone::Quiet
    } else {
        Tone::Plain
    };
    Row::new(&grade.sku_id, cells).toned(tone)
}
